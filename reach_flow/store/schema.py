"""The tables, their version, and the way from older versions to this one."""

import sqlite3
from collections.abc import Callable

lazy from sqlite_utils import Database

from reach_flow.store.totals import REPEATED, TOTALS

APPLICATION_ID = 0x52464C57

MIGRATIONS: list[Callable[[Database], None]] = []
"""Entry N takes version N + 1 to N + 2. Change SCHEMA to match in the same commit."""

SCHEMA = f"""
CREATE TABLE sessions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    workflow TEXT NOT NULL,
    path TEXT NOT NULL,
    root TEXT NOT NULL,
    named INTEGER NOT NULL,
    inputs TEXT NOT NULL,
    model TEXT,
    status TEXT NOT NULL CONSTRAINT known_status
        CHECK (status IN ('running', 'succeeded', 'failed', 'waiting', 'paused', 'interrupted', 'cancelled')),
    error TEXT,
    started_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    outcomes TEXT NOT NULL,
    version TEXT,
    runs INTEGER NOT NULL,
    wake_at REAL,
    schedule TEXT,
    tick REAL,
    tick_text TEXT,
    due_seen REAL,
    previous TEXT,
    had_short_secrets INTEGER NOT NULL DEFAULT 0,
    CONSTRAINT tick_of_a_schedule CHECK ((schedule IS NULL) = (tick IS NULL))
);
CREATE INDEX ticks ON sessions (schedule, tick) WHERE schedule IS NOT NULL;
CREATE INDEX ticks_to_wake ON sessions (schedule, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX ticks_by_status ON sessions (schedule, status, tick);
CREATE INDEX sessions_by_status ON sessions (status);
CREATE INDEX sessions_by_workflow ON sessions (workflow);
CREATE INDEX sessions_by_both ON sessions (workflow, status);
CREATE INDEX unnamed_sessions ON sessions (workflow) WHERE NOT named;

CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    workflow TEXT NOT NULL,
    path TEXT NOT NULL,
    root TEXT NOT NULL,
    cron TEXT NOT NULL,
    timezone TEXT,
    called_at REAL NOT NULL,
    last_tick REAL,
    dropped_until REAL NOT NULL,
    inputs TEXT NOT NULL,
    model TEXT
);

CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions,
    starts INTEGER NOT NULL DEFAULT 0,
    started_at REAL
);
CREATE INDEX jobs_by_session ON jobs (session);

CREATE TABLE runs (
    session INTEGER NOT NULL REFERENCES sessions,
    started_at REAL NOT NULL,
    person TEXT NOT NULL,
    flags TEXT NOT NULL,
    ended_at REAL,
    status TEXT,
    PRIMARY KEY (session, started_at)
) WITHOUT ROWID;

CREATE TABLE checkpoints (
    session INTEGER NOT NULL REFERENCES sessions,
    address TEXT NOT NULL,
    pattern TEXT NOT NULL,
    role TEXT NOT NULL CONSTRAINT known_role
        CHECK (role = 'work' OR role = 'loop' OR role = 'link' OR role = 'value'),
    status TEXT NOT NULL CONSTRAINT known_status
        CHECK (status = 'succeeded' OR status = 'running' OR status = 'failed' OR status = 'tolerated'
            OR status = 'unfinished' OR status = 'waiting'),
    shelved TEXT CONSTRAINT known_shelf CHECK (shelved IS NULL OR shelved = 'skipped' OR shelved = 'retired'),
    fingerprint TEXT,
    sequence INTEGER NOT NULL,
    mark INTEGER NOT NULL,
    accepted INTEGER NOT NULL,
    void TEXT,
    by_hand TEXT,
    revivable INTEGER NOT NULL,
    files TEXT,
    note TEXT,
    attempts INTEGER NOT NULL,
    started_at REAL NOT NULL,
    seconds REAL NOT NULL,
    reason TEXT,
    error TEXT,
    worker TEXT,
    size INTEGER NOT NULL DEFAULT 0,
    extras TEXT,
    output TEXT,
    PRIMARY KEY (session, address)
);
CREATE INDEX checkpoints_by_pattern ON checkpoints (session, pattern) WHERE {REPEATED};
CREATE INDEX checkpoints_in_trouble ON checkpoints (session, pattern)
    WHERE (status = 'failed' OR status = 'tolerated' OR status = 'waiting');
CREATE INDEX waiting_checkpoints ON checkpoints (session) WHERE status = 'waiting';

CREATE TABLE own_changes (
    session INTEGER NOT NULL REFERENCES sessions,
    path TEXT NOT NULL,
    state TEXT,
    address TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    mark INTEGER NOT NULL,
    created INTEGER NOT NULL,
    restarted INTEGER NOT NULL,
    murky INTEGER NOT NULL,
    holds_effect INTEGER NOT NULL,
    PRIMARY KEY (session, path)
) WITHOUT ROWID;

CREATE TABLE effects (
    session INTEGER NOT NULL REFERENCES sessions,
    address TEXT NOT NULL,
    pattern TEXT NOT NULL,
    state TEXT NOT NULL CONSTRAINT known_state
        CHECK (state IN ('unknown', 'happened', 'refused', 'cleared', 'done', 'skipped')),
    key TEXT NOT NULL,
    fingerprint TEXT,
    doubt TEXT,
    orphaned TEXT,
    reply TEXT,
    PRIMARY KEY (session, address)
);

CREATE TABLE history (
    session INTEGER NOT NULL REFERENCES sessions,
    address TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    by_hand TEXT,
    extras TEXT,
    output TEXT,
    PRIMARY KEY (session, address, fingerprint)
);

CREATE TABLE cache (
    key TEXT NOT NULL,
    at REAL NOT NULL,
    files TEXT NOT NULL,
    extras TEXT,
    output TEXT NOT NULL,
    PRIMARY KEY (key, files)
);

CREATE TABLE reruns (
    session INTEGER NOT NULL REFERENCES sessions,
    target TEXT NOT NULL,
    PRIMARY KEY (session, target)
) WITHOUT ROWID;

CREATE TABLE decisions (
    number INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions,
    address TEXT NOT NULL,
    verb TEXT NOT NULL CONSTRAINT known_verb
        CHECK (verb IN ('approve', 'reject', 'done', 'retry', 'skip', 'cancel')),
    person TEXT NOT NULL,
    at REAL NOT NULL,
    comment TEXT,
    question TEXT,
    inputs TEXT
);
CREATE INDEX decisions_by_address ON decisions (session, address);

CREATE TABLE file_digests (
    path TEXT PRIMARY KEY,
    signature TEXT NOT NULL,
    digest TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE model_calls (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions,
    address TEXT NOT NULL,
    pattern TEXT NOT NULL,
    at REAL NOT NULL,
    model TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    usd REAL,
    presumed INTEGER NOT NULL
);
CREATE INDEX model_calls_by_session ON model_calls (session, address);
CREATE INDEX model_calls_by_time ON model_calls (at);

CREATE TABLE reservations (
    number INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions,
    address TEXT NOT NULL,
    pattern TEXT NOT NULL,
    at REAL NOT NULL,
    model TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    usd REAL
);

CREATE VIEW spending AS
    SELECT session, address, pattern, at, model, input_tokens, output_tokens, usd, presumed FROM model_calls
    UNION ALL
    SELECT session, address, pattern, at, model, input_tokens, output_tokens, usd, 1 FROM reservations;

CREATE VIEW v_sessions AS
    SELECT id AS session, workflow, status, schedule, tick_text AS tick,
        datetime(started_at, 'unixepoch') AS started_at, datetime(updated_at, 'unixepoch') AS updated_at,
        inputs, error
    FROM sessions;

CREATE VIEW v_steps AS
    SELECT id AS session, workflow, address AS step, pattern, coalesce(shelved, c.status) AS status, attempts,
        datetime(c.started_at, 'unixepoch') AS started_at, seconds, c.error, CAST(output AS TEXT) AS output
    FROM checkpoints AS c JOIN sessions ON c.session = number
    WHERE role = 'work' AND shelved IS NOT 'retired';

CREATE VIEW v_usage AS
    SELECT id AS session, workflow, address AS step, datetime(at, 'unixepoch') AS at, s.model,
        input_tokens, output_tokens, usd, presumed
    FROM spending AS s JOIN sessions ON s.session = number;

CREATE VIEW v_audit AS
    SELECT id AS session, workflow, datetime(r.started_at, 'unixepoch') AS at, person, 'run' AS action,
        NULL AS step, NULL AS comment
    FROM runs AS r JOIN sessions ON r.session = number
    UNION ALL
    SELECT id, workflow, datetime(at, 'unixepoch'), person, verb, nullif(address, ''), comment
    FROM decisions AS d JOIN sessions ON d.session = sessions.number;

CREATE TABLE logs (
    number INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions,
    address TEXT NOT NULL,
    at REAL NOT NULL,
    stream TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX logs_by_address ON logs (session, address);
CREATE INDEX logs_by_session ON logs (session)
"""


def current_version() -> int:
    return len(MIGRATIONS) + 1


def upgrade(connection: sqlite3.Connection, version: int) -> None:
    """Inside the caller's transaction, so that a crash leaves the old version whole."""
    if version == 0:
        for statement in (*SCHEMA.split(";"), *TOTALS):
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    else:
        for migrate in MIGRATIONS[version - 1 :]:
            migrate(with_utils(connection))
    connection.execute(f"PRAGMA user_version = {current_version()}")


def with_utils(connection: sqlite3.Connection) -> Database:
    return Database(connection, execute_plugins=False, recursive_triggers=False)
