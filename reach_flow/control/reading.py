"""Sessions as people see them, also while a run is going. Secrets come out masked."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Self

from reach_flow.core import addresses
from reach_flow.core.errors import NotFound, ReachFlowError, UsageError
from reach_flow.core.names import listed, nearest
from reach_flow.core.secrets import masked
from reach_flow.core.source import without_passwords
from reach_flow.core.units import format_time
from reach_flow.core.values import Json
from reach_flow.store.database import Database
from reach_flow.store.decisions import decisions_of
from reach_flow.store.jobs import is_queued, sessions_with_jobs
from reach_flow.store.pages import Pages
from reach_flow.store.queries import Queries, Row, Unfinished, stored_extras, stored_output
from reach_flow.store.sessions import Session, find_session, newest_sessions, true_status
from reach_flow.workflow.project import Project

NAME_THE_PROJECT = "run this in the project's folder, or name it with -C DIR (or its state with --state DIR)"
_FOLLOW_SECONDS = 0.2
_MOST_COMPARED = 2000
# A queued session is stored with the status that it had before, which can be any.
_STORED_AS = {"interrupted": ("interrupted", "running"), "queued": ()}


def list_sessions(project: Project, status: str | None = None, workflow: str | None = None) -> Iterator[Row]:
    """Newest first."""
    if not project.database.exists():
        return
    stored_as = _STORED_AS.get(status, (status,)) if status else ()
    with Database(project.database) as database, Database(project.database) as listing:
        with_jobs = sessions_with_jobs(database)
        for session in newest_sessions(listing, stored_as, workflow):
            summary = summary_of(database, session, may_be_queued=session.number in with_jobs)
            if status in (None, summary["status"]):
                yield summary


def unknown_workflow(project: Project, name: str) -> str | None:
    """What to say if no session is of this workflow. It is no error: `gc` may have dropped them all."""
    if not project.database.exists():
        return None
    with Database(project.database) as database:
        if any(newest_sessions(database, workflow=name)):
            return None
        known = list(dict.fromkeys(each.workflow for each in newest_sessions(database)))
    return (
        f'no session is of the workflow "{name}"; {_nearest_of(name, known, "workflows")}' if known else None
    )


def usage(project: Project, by: Sequence[str], session_id: str | None, since: float) -> list[Row]:
    if session_id is not None:
        with SessionReader(project, session_id) as reader:
            return list(Queries(reader.database).spending(by, reader.session.number, since))
    if not project.database.exists():
        return []
    with Database(project.database) as database:
        return list(Queries(database).spending(by, None, since))


class SessionReader:
    def __init__(self, project: Project, session_id: str) -> None:
        if not project.database.exists():
            message = f'there is no session "{session_id}": {project.database} does not exist'
            raise NotFound(message, fix=NAME_THE_PROJECT)
        self.project = project
        self.database = Database(project.database)
        try:
            self.session = _session_named(self.database, session_id)
        except BaseException:
            self.database.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.database.close()

    @property
    def root(self) -> Path:
        return (self.project.state / self.session.root).resolve()

    def overview(self) -> Row:
        pages, summary = Pages(self.database), summary_of(self.database, self.session)
        steps: dict[str, Row] = {}
        for row in pages.totals(self.session.number):
            status = shown_status(row["status"], summary["status"])
            step = steps.setdefault(row["pattern"], {"step": row["pattern"], "counts": {}, "seconds": 0})
            step["counts"][status] = step["counts"].get(status, 0) + row["count"]
            step["seconds"] += row["seconds"]
            step |= {key: step.get(key) or row[key] for key in ("error", "reason")}
        for step in steps.values():
            step["status"] = min(step["counts"], key=_URGENCY.index)
        return summary | {
            "usage": pages.usage(self.session.number),
            "steps": _nested(steps),
            "decisions": self._decisions(),
        }

    def _decisions(self) -> list[Row]:
        return [
            {
                "step": each.address,
                "decision": each.verb,
                "by": each.person,
                "at": format_time(each.at),
                "comment": each.comment,
            }
            for each in decisions_of(self.database, self.session.number)
        ]

    def step(self, name: str) -> Row:
        """The step itself, and under `parts` all that is inside it."""
        queries, number, address = Queries(self.database), self.session.number, self.address_of(name)
        status = true_status(self.database, self.session.id, self.session.status)
        rows = {row["address"]: checkpoint_shown(row, status) for row in queries.checkpoints(number, address)}
        own = rows.pop(address, {"step": address, "status": shown_status("running", status)})
        try:
            own["output"] = masked(stored_output(self.database, number, address))
        except Unfinished:
            own["output"] = None
        own |= masked(stored_extras(self.database, number, address))
        return own | {"usage": queries.usage(number, address), "parts": list(rows.values())}

    def has_succeeded(self, address: str) -> bool:
        rows = Queries(self.database).checkpoints(self.session.number, address)
        return any(row["address"] == address and row["status"] == "succeeded" for row in rows)

    def output(self, name: str = "") -> Json:
        return masked(self.sealed_output(name))

    def sealed_output(self, name: str) -> bytes:
        address, session = self.address_of(name), self.session
        status = true_status(self.database, session.id, session.status)
        if not address and status != "succeeded":
            fix = f"name a finished step; `reach-flow show {session.id}` lists them"
            raise ReachFlowError(f'the session "{session.id}" has no output yet: it is {status}', fix=fix)
        try:
            return stored_output(self.database, session.number, address)
        except Unfinished as unfinished:
            where, state = unfinished.args
            subject = "it" if where == address else where
            message = f"{address} has no output: {subject} is {shown_status(state, status)}"
            raise ReachFlowError(message, fix=f"see `reach-flow show {session.id} {address}`") from None

    def logs(self, name: str = "", follow: bool = False) -> Iterator[Row]:
        """With `follow`, goes on until no run holds the session."""
        queries, after = Queries(self.database), 0
        address = self.address_of(name)
        while True:
            is_live = follow and true_status(self.database, self.session.id, "running") == "running"
            for row in queries.logs(self.session.number, address, after):
                after = row["number"]
                yield log_shown(row)
            if not is_live:
                return
            time.sleep(_FOLLOW_SECONDS)

    def address_of(self, name: str) -> str:
        """A step inside a group may be named by its id alone."""
        queries, number = Queries(self.database), self.session.number
        for address in addresses.spellings(name):
            if not address or queries.has_address(number, address):
                return address
        patterns = list(dict.fromkeys(row["pattern"] for row in Pages(self.database).totals(number)))
        wanted = addresses.pattern_of(name)
        alike = [pattern for pattern in patterns if f".{pattern}".endswith(f".{wanted}")]
        known = [address for pattern in alike for address in queries.addresses_of(number, pattern)]
        same = [address for address in known if address.endswith(f".{name}")]
        if len(same) == 1:
            return same[0]
        if same:
            raise UsageError(
                f'"{name}" is in the session {len(same):,} times', fix=f"name one of {listed(same)}"
            )
        known = known or [pattern for pattern in patterns if addresses.plain(pattern) == pattern]
        message = f'the session "{self.session.id}" has no step "{name}" that has started'
        raise NotFound(message, fix=_nearest_of(name, known, "steps"))


_URGENCY = ("failed", "waiting", "running", "unfinished", "succeeded", "skipped")


def _nested(steps: dict[str, Row]) -> list[Row]:
    """In the order that they started, with each loop or group just above what is in it."""
    first: dict[str, int] = {}
    places = {}
    for pattern in steps:
        outer = [*addresses.outer_addresses(pattern), pattern]
        places[pattern] = [first.setdefault(each, len(first)) for each in outer]
    return [steps[pattern] for pattern in sorted(steps, key=places.__getitem__)]


def _session_named(database: Database, session_id: str) -> Session:
    session = find_session(database, session_id) if session_id.isprintable() else None
    if session is None:
        known = [each.id for each in islice(newest_sessions(database), _MOST_COMPARED)]
        raise NotFound(f'there is no session "{session_id}"', fix=_nearest_of(session_id, known, "sessions"))
    return session


def _nearest_of(name: str, known: list[str], plural: str) -> str:
    if closest := nearest(name, known, 3):
        return f"did you mean {' or '.join(closest)}?"
    return f"the {plural} are {listed(known)}" if known else f"there are no {plural} yet"


def summary_of(database: Database, session: Session, may_be_queued: bool = True) -> Row:
    status = true_status(database, session.id, session.status)
    if status != session.status:
        # The run may have ended since the row was read.
        session = find_session(database, session.id) or session
    if may_be_queued and status != "running" and is_queued(database, session):
        status = "queued"
    return {
        "session": session.id,
        "workflow": session.workflow,
        "path": session.path,
        "status": status,
        "started_at": format_time(session.started_at),
        "updated_at": format_time(session.updated_at),
        "inputs": masked(without_passwords(session.inputs).encode()),
        "model": session.model,
        "error": session.error,
    }


def checkpoint_shown(row: Row, session_status: str) -> Row:
    return {
        "step": row["address"],
        "status": shown_status(row["status"], session_status),
        "started_at": format_time(row["started_at"]),
        **{key: row[key] for key in ("seconds", "attempts", "reason", "error", "by_hand", "worker")},
    }


def log_shown(row: Row) -> Row:
    return {
        "at": format_time(row["at"]),
        "step": row["address"],
        "stream": row["stream"],
        "text": row["text"],
    }


def shown_status(status: str, session_status: str) -> str:
    return "unfinished" if status == "running" and session_status != "running" else status
