"""Backups, and results and the audit trail as rows. Secrets come out masked in rows."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct

from reach_flow.control.reading import NAME_THE_PROJECT, SessionReader
from reach_flow.core.errors import NotFound, ReachFlowError, UsageError
from reach_flow.core.secrets import masked
from reach_flow.core.source import without_passwords
from reach_flow.core.units import format_time
from reach_flow.core.values import Json
from reach_flow.store import extracts
from reach_flow.store.database import Database
from reach_flow.store.queries import Row, Unfinished, stored_output
from reach_flow.store.sessions import true_status
from reach_flow.workflow.project import Project


class Selection(Struct, frozen=True):
    session: str | None = None
    workflow: str | None = None
    since: float = 0


def back_up(project: Project, target: Path) -> int:
    """Whole or absent. Gives its size."""
    if target.exists():
        raise UsageError(f"{target} already exists", fix="name a new file")
    with _existing(project) as database:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as folder:
                draft = Path(folder, "draft")
                draft.touch(0o600)
                extracts.copy_database(database, draft)
                os.replace(draft, target)
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise ReachFlowError(f"cannot back up to {target}: {cause}", fix="name another place") from None
    return target.stat().st_size


def export_results(project: Project, chosen: Selection) -> Iterator[Row]:
    """As they were when the export began."""
    with _existing(project, chosen.session) as database, Database(project.database) as present:
        for session in extracts.chosen_sessions(database, chosen.session, chosen.workflow, chosen.since):
            is_dead = true_status(present, session.id, session.status) == "interrupted"
            output = None
            if session.status == "succeeded":
                with suppress(Unfinished):
                    output = masked(stored_output(database, session.number, ""))
            yield {
                "session": session.id,
                "workflow": session.workflow,
                "status": "interrupted" if is_dead else session.status,
                "tick": session.tick_text,
                "started_at": format_time(session.started_at),
                "updated_at": format_time(session.updated_at),
                "inputs": _shown(session.inputs),
                "output": output,
                "error": session.error,
            }


def export_step(project: Project, session_id: str, step: str) -> Iterator[Row]:
    """A row for each element of a list."""
    with SessionReader(project, session_id) as reader:
        output = reader.output(step)
    for value in output if isinstance(output, list) else [output]:
        yield value if isinstance(value, dict) else {"value": value}


def export_audit(project: Project, chosen: Selection) -> Iterator[Row]:
    with _existing(project, chosen.session) as database:
        trail = extracts.audit_trail(database, chosen.session, chosen.workflow, chosen.since)
        for at, session, workflow, person, action, step, comment, details, ended_at, status in trail:
            yield {
                "at": format_time(at),
                "session": session,
                "workflow": workflow,
                "by": person,
                "action": action,
                "step": step or None,
                "comment": comment,
                "details": _shown(details) if details else None,
                "ended_at": ended_at and format_time(ended_at),
                "status": status,
            }


def _shown(stored: str | bytes) -> Json:
    text = without_passwords(stored if isinstance(stored, str) else stored.decode())
    try:
        return masked(text.encode())
    except DecodeError:
        return text


def _existing(project: Project, session_id: str | None = None) -> Database:
    if session_id is not None:
        return SessionReader(project, session_id).database
    if not project.database.exists():
        raise NotFound(f"{project.database} does not exist", fix=NAME_THE_PROJECT)
    return Database(project.database)
