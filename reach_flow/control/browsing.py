"""Sessions a page at a time, for a front end that must answer at once. Secrets come out masked."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from reach_flow.control import reading
from reach_flow.control.reading import SessionReader, checkpoint_shown, log_shown, shown_status, summary_of
from reach_flow.core import addresses
from reach_flow.core.secrets import masked
from reach_flow.core.values import encode
from reach_flow.store.database import Database
from reach_flow.store.pages import DAILY_COLUMNS, Pages
from reach_flow.store.queries import Row, Unfinished, stored_extras
from reach_flow.store.sessions import find_session, true_status
from reach_flow.workflow.project import Project

_STEP_BYTES = 64_000
_LOOP_BYTES = 400
_PART_BYTES = 8000


def session_page(
    project: Project, status: str | None, workflow: str | None, text: str, limit: int, before: str | None
) -> list[Row]:
    """Newest first. `before` is the id of the last session of the page before."""
    with Database(project.database) as database:
        last = find_session(database, before) if before else None
        if before and not last:
            return []
        sessions = Pages(database).sessions(status, workflow, text, last.number if last else 2**62)
        summaries = (summary_of(database, session) for session in sessions)
        return list(islice((each for each in summaries if status in (None, each["status"])), limit))


def usage_totals(project: Project, by: Sequence[str], since: float) -> list[Row]:
    if set(by) <= set(DAILY_COLUMNS):
        with Database(project.database) as database:
            rows = Pages(database).daily_spending(by, since)
    else:
        rows = reading.usage(project, by, None, since)
    return [row | {"tokens": row["input_tokens"] + row["output_tokens"]} for row in rows]


def one_step(reader: SessionReader, name: str) -> Row:
    pages, number, address = Pages(reader.database), reader.session.number, reader.address_of(name)
    status, row = _status(reader), pages.checkpoint(number, address)
    own = (
        checkpoint_shown(row, status) if row else {"step": address, "status": shown_status("running", status)}
    )
    return own | _result(reader, address, row, _STEP_BYTES) | {"usage": pages.usage(number, address)}


def parts_of(reader: SessionReader, name: str, offset: int, limit: int) -> Row:
    pages, number, address = Pages(reader.database), reader.session.number, reader.address_of(name)
    item = f"{addresses.pattern_of(address)}[]"
    is_loop = any(row["pattern"] == item for row in pages.totals(number))
    rows, total = (pages.items if is_loop else pages.inside)(number, address, offset, limit)
    status = _status(reader)
    parts = [
        checkpoint_shown(row, status) | _result(reader, row["address"], row, _PART_BYTES) for row in rows
    ]
    return {"step": address, "total": total, "offset": offset, "parts": parts}


def log_page(reader: SessionReader, name: str, after: int, limit: int) -> list[Row]:
    pages, number, address = Pages(reader.database), reader.session.number, reader.address_of(name)
    is_wide = any(row["pattern"].startswith(f"{address}[") for row in pages.totals(number))
    rows = pages.logs(number, address, is_wide, after, limit)
    return [{"number": row["number"]} | log_shown(row) for row in rows]


def conversation(reader: SessionReader) -> Row:
    """The questions of `ask`, each with its answer once there is one."""
    summary, pages = summary_of(reader.database, reader.session), Pages(reader.database)
    questions: list[Row] = []
    while (step := f"q{len(questions) + 1}") in summary["inputs"]:
        row = pages.checkpoint(reader.session.number, step)
        answer = reader.output(step) if row and row["status"] == "succeeded" else None
        status = "succeeded" if answer is not None else summary["status"]
        questions.append(
            {"step": step, "question": summary["inputs"][step], "answer": answer, "status": status}
        )
    return summary | {"questions": questions}


def _status(reader: SessionReader) -> str:
    return true_status(reader.database, reader.session.id, reader.session.status)


def _result(reader: SessionReader, address: str, row: Row | None, most: int) -> Row:
    """An output that is cut is the start of its JSON, as text."""
    database, number = reader.database, reader.session.number
    # Each item is a read of its own, and `parts_of` shows them better.
    most = _LOOP_BYTES if row and row["role"] == "loop" else most
    data, result = bytearray(), {"output": None, "output_cut": False}
    with suppress(Unfinished):
        for piece in Pages(database).output_pieces(number, address, most):
            data += piece
            if len(data) > most:
                start = data[:most].decode(errors="ignore")
                result = {"output": masked(encode(start)), "output_cut": True}
                break
        else:
            result["output"] = masked(bytes(data))
    extras = stored_extras(database, number, address)
    return (masked(extras) if len(extras) <= _STEP_BYTES else {}) | result
