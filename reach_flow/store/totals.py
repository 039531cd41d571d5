"""Totals that triggers keep, so that reading them takes no longer with more items or sessions."""

REPEATED = "pattern GLOB '*[[#]*'"
"""In a loop or a round. Other steps are their own totals, which saves each of their commits two pages."""
STATUS = """CASE
    WHEN {0}.shelved IS NOT NULL THEN {0}.shelved
    WHEN {0}.void IS NOT NULL AND {0}.status = 'succeeded' THEN 'unfinished'
    WHEN {0}.status = 'tolerated' THEN 'failed'
    WHEN {0}.by_hand = 'skipped' THEN 'skipped'
    ELSE {0}.status END"""
_ADD_STEP = f"""INSERT INTO step_totals VALUES (new.session, new.pattern, {STATUS.format("new")}, 1,
        new.seconds, new.rowid, new.error, coalesce(new.void, new.reason))
    ON CONFLICT (session, pattern, status) DO UPDATE SET count = count + 1,
        seconds = excluded.seconds + iif(count, seconds, 0),
        place = iif(count, min(place, excluded.place), excluded.place),
        error = coalesce(excluded.error, iif(count, error, NULL)),
        reason = coalesce(excluded.reason, iif(count, reason, NULL))"""
_REMOVE_STEP = f"""UPDATE step_totals SET count = count - 1, seconds = seconds - old.seconds
    WHERE session = old.session AND pattern = old.pattern AND status = {STATUS.format("old")}"""
_DAY = "date({0}.at, 'unixepoch', 'localtime')"
_WORKFLOW = "coalesce((SELECT workflow FROM sessions WHERE number = {0}.session), '')"

TOTALS = (
    """CREATE TABLE step_totals (
    session INTEGER NOT NULL REFERENCES sessions,
    pattern TEXT NOT NULL,
    status TEXT NOT NULL,
    count INTEGER NOT NULL,
    seconds REAL NOT NULL,
    place INTEGER NOT NULL,
    error TEXT,
    reason TEXT,
    PRIMARY KEY (session, pattern, status)
) WITHOUT ROWID""",
    """CREATE TABLE step_spending (
    session INTEGER NOT NULL REFERENCES sessions,
    pattern TEXT NOT NULL,
    calls INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    usd REAL NOT NULL,
    PRIMARY KEY (session, pattern)
) WITHOUT ROWID""",
    """CREATE TABLE daily_spending (
    day TEXT NOT NULL,
    workflow TEXT NOT NULL,
    model TEXT NOT NULL,
    calls INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    usd REAL NOT NULL,
    unpriced_calls INTEGER NOT NULL,
    presumed_calls INTEGER NOT NULL,
    PRIMARY KEY (day, workflow, model)
) WITHOUT ROWID""",
    f"""CREATE TRIGGER checkpoint_added AFTER INSERT ON checkpoints WHEN new.{REPEATED}
    BEGIN {_ADD_STEP}; END""",
    f"""CREATE TRIGGER checkpoint_changed AFTER UPDATE ON checkpoints WHEN new.{REPEATED}
    BEGIN {_REMOVE_STEP}; {_ADD_STEP}; END""",
    f"""CREATE TRIGGER checkpoint_dropped AFTER DELETE ON checkpoints WHEN old.{REPEATED}
    BEGIN {_REMOVE_STEP}; END""",
    f"""CREATE TRIGGER call_added AFTER INSERT ON model_calls BEGIN
    INSERT INTO step_spending
        VALUES (new.session, new.pattern, 1, new.input_tokens + new.output_tokens, coalesce(new.usd, 0))
    ON CONFLICT (session, pattern) DO UPDATE
        SET calls = calls + 1, tokens = tokens + excluded.tokens, usd = usd + excluded.usd;
    INSERT INTO daily_spending VALUES ({_DAY.format("new")}, {_WORKFLOW.format("new")}, new.model, 1,
        new.input_tokens, new.output_tokens, coalesce(new.usd, 0), new.usd IS NULL, new.presumed)
    ON CONFLICT (day, workflow, model) DO UPDATE SET calls = calls + 1, usd = usd + excluded.usd,
        input_tokens = input_tokens + excluded.input_tokens,
        output_tokens = output_tokens + excluded.output_tokens,
        unpriced_calls = unpriced_calls + excluded.unpriced_calls,
        presumed_calls = presumed_calls + excluded.presumed_calls;
END""",
)
