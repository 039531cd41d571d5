"""What leaves the database: a whole copy, results, and the audit trail."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from reach_flow.store.database import Database
from reach_flow.store.sessions import SELECT_SESSIONS, Session

_CHOSEN = "(?1 IS NULL OR id = ?1) AND (?2 IS NULL OR workflow = ?2)"


def copy_database(database: Database, target: Path) -> None:
    """One read transaction, which in WAL mode keeps no writer waiting."""
    with closing(sqlite3.connect(target)) as copy:
        database.connection.backup(copy)
        # One file, which opens on read-only media too.
        copy.execute("PRAGMA journal_mode = DELETE")


def chosen_sessions(
    database: Database, session_id: str | None, workflow: str | None, since: float
) -> Iterator[Session]:
    sql = f"{SELECT_SESSIONS} WHERE {_CHOSEN} AND updated_at >= ?3 ORDER BY number"
    return (Session(*row) for row in database.rows(sql, (session_id, workflow, since)))


def audit_trail(
    database: Database, session_id: str | None, workflow: str | None, since: float
) -> Iterator[Any]:
    """Runs and decisions, oldest first."""
    sql = f"""SELECT at, id, workflow, person, verb, address, comment, details, ended_at, trail.status FROM (
            SELECT session, started_at AS at, person, 'run' AS verb, '' AS address, NULL AS comment,
                flags AS details, ended_at, status FROM runs
            UNION ALL SELECT session, at, person, verb, address, comment, inputs, NULL, NULL FROM decisions
        ) AS trail JOIN sessions ON number = session WHERE {_CHOSEN} AND at >= ?3 ORDER BY at"""
    return database.rows(sql, (session_id, workflow, since))
