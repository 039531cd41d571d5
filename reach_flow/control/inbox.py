"""What waits for a person, across sessions. Secrets come out masked."""

from itertools import islice

from reach_flow.control.reading import summary_of
from reach_flow.core import addresses
from reach_flow.core.secrets import masked
from reach_flow.core.units import format_time
from reach_flow.store.database import Database
from reach_flow.store.decisions import answer_to
from reach_flow.store.pages import Pages
from reach_flow.store.queries import Row
from reach_flow.store.sessions import Session
from reach_flow.workflow.inputs import inputs_from_data
from reach_flow.workflow.project import Project
lazy from reach_flow.tools.schemas import schema_of

_MOST_IN_INBOX = 200


def inbox(project: Project) -> list[Row]:
    """What waits for a person, newest session first. `action` is `approve`, `resolve` or `budget`."""
    with Database(project.database) as database:
        sessions = Pages(database).sessions_that_wait()
        entries = (entry for session in sessions for entry in _waits_in(database, session))
        return list(islice(entries, _MOST_IN_INBOX))


def _waits_in(database: Database, session: Session) -> list[Row]:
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
