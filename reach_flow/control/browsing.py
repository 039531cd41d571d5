"""Sessions a page at a time, for a front end that must answer at once. Secrets come out masked."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from reach_flow.control import reading
from reach_flow.control.reading import SessionReader, checkpoint_shown, shown_status, summary_of
from reach_flow.core import addresses
from reach_flow.core.secrets import masked
from reach_flow.core.units import format_time
from reach_flow.core.values import encode
from reach_flow.store.database import Database
from reach_flow.store.decisions import answer_to
from reach_flow.store.pages import DAILY_COLUMNS, Pages
from reach_flow.store.queries import Row, Unfinished, stored_extras
from reach_flow.store.sessions import Session, find_session, true_status
from reach_flow.workflow.inputs import inputs_from_data
from reach_flow.workflow.project import Project

_STEP_BYTES = 64_000
_LOOP_BYTES = 400
_PART_BYTES = 8000
_MOST_IN_INBOX = 200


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
    return [
        {
            "number": row["number"],
            "at": format_time(row["at"]),
            "step": row["address"],
            "stream": row["stream"],
            "text": row["text"],
        }
        for row in pages.logs(number, address, is_wide, after, limit)
    ]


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


def inbox(project: Project) -> list[Row]:
    """What waits for a person, newest session first. `action` is `approve`, `resolve` or `budget`."""
    with Database(project.database) as database:
        sessions = Pages(database).sessions_that_wait()
        entries = (entry for session in sessions for entry in _waits_in(database, session))
        return list(islice(entries, _MOST_IN_INBOX))


def _waits_in(database: Database, session: Session) -> list[Row]:
    from reach_flow.tools.schemas import schema_of

    pages, status = Pages(database), summary_of(database, session)["status"]
    steps, found = pages.waiting_steps(session.number, _MOST_IN_INBOX * 10), {}
    for row in steps:
        note = masked(row["note"] or b"null")
        if isinstance(note, dict) and "message" in note:
            found[row["address"]] = not answer_to(database, session.number, row["address"], note["id"]) and {
                "action": "approve",
                "message": note["message"],
                "inputs": schema_of(inputs_from_data(note["inputs"])),
                "since": format_time(note["at"]),
                "expires_at": note["deadline"] and format_time(note["deadline"]),
            }
    if status == "waiting":
        reasons = {row["address"]: row["reason"] for row in steps}
        for row in pages.unknown_effects(session.number, _MOST_IN_INBOX):
            message = reasons.get(row["address"]) or row["doubt"] or "it is not known whether it happened"
            found[row["address"]] = {"action": "resolve", "message": message}
        if not found and not steps:
            found[""] = {"action": "budget", "message": "it cannot go on by itself; see its steps and logs"}
        # An agent waits as long as a call in it does.
        around = {outer for address in (*found, *reasons) for outer in addresses.outer_addresses(address)}
        for address in (each for each in reasons if each not in found and each not in around):
            message = reasons[address] or "it cannot go on by itself"
            found[address] = {"action": "budget" if "budget" in message else "resolve", "message": message}
    common = {"session": session.id, "workflow": session.workflow, "status": status, "inputs": None}
    common |= {"since": format_time(session.updated_at), "expires_at": None}
    return [common | {"step": address} | entry for address, entry in found.items() if entry]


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
