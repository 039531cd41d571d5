"""Session rows, and the hold that gives a session to one run at a time."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct, structs

from reach_flow.core.errors import SessionBusy
from reach_flow.core.values import digest
from reach_flow.store.database import Database, Statement
from reach_flow.system.locks import FileLock


class Session(Struct):
    number: int
    id: str
    workflow: str
    path: str
    """From the root, if it is inside it."""
    root: str
    """From the state folder, so that a project can be moved."""
    named: bool
    inputs: str
    """Those that were given, as sealed JSON."""
    model: str | None
    status: str
    error: str | None
    started_at: float
    updated_at: float
    outcomes: str = "[]"
    """For `hooks`, as JSON."""
    version: str | None = None
    """Of the workflow that last ran."""
    runs: int = 0
    """How many ended short of success, or with a hook left."""
    wake_at: float | None = None
    """When another run may get further with no decision and no edit."""
    schedule: str | None = None
    tick: float | None = None
    tick_text: str | None = None
    due_seen: float | None = None
    """The newest tick that was due when it last ran."""
    previous: str | None = None
    """What templates read under that name, as sealed JSON."""
    had_short_secrets: bool = False
    """In any run: only then can a changed secret make what is stored unreadable."""


_HOLDS = "holds"
_COLUMNS = ", ".join(Session.__struct_fields__)
SELECT_SESSIONS = f"SELECT {_COLUMNS} FROM sessions"


def find_session(database: Database, session_id: str) -> Session | None:
    row = database.row(f"{SELECT_SESSIONS} WHERE id = ?", (session_id,))
    return Session(*row) if row else None


def newest_sessions(
    database: Database, statuses: Sequence[str] = (), workflow: str | None = None
) -> Iterator[Session]:
    conditions = [f"status IN ({', '.join('?' * len(statuses))})"] if statuses else []
    values = [*statuses]
    if workflow:
        conditions.append("workflow = ?")
        values.append(workflow)
    sql = f"{SELECT_SESSIONS} WHERE {' AND '.join(conditions) or 'true'} ORDER BY number DESC"
    return (Session(*row) for row in database.rows(sql, values))


def last_unnamed_session(database: Database, workflow: str) -> Session | None:
    row = database.row(
        f"{SELECT_SESSIONS} WHERE workflow = ? AND NOT named ORDER BY number DESC LIMIT 1", (workflow,)
    )
    return Session(*row) if row else None


def saving(session: Session) -> Statement:
    session.updated_at = time.time()
    values = (session.number or None, *structs.astuple(session)[1:])
    return f"REPLACE INTO sessions ({_COLUMNS}) VALUES ({', '.join('?' * len(values))})", values


def save_session(database: Database, session: Session, also: Sequence[Statement] = ()) -> None:
    database.commit([saving(session), *also])
    (session.number,) = database.row("SELECT number FROM sessions WHERE id = ?", (session.id,))


def copy_session(database: Database, original: Session, copy: Session) -> None:
    """With its progress and decisions, but not its logs or its spending. One commit."""
    statements = [saving(copy)]
    for table in ("checkpoints", "own_changes", "effects", "history", "decisions"):
        names = [row[1] for row in database.rows(f"PRAGMA table_info({table})")]
        columns = ", ".join(name for name in names if name not in ("session", "number"))
        sql = f"""INSERT INTO {table} (session, {columns})
            SELECT (SELECT number FROM sessions WHERE id = ?), {columns} FROM {table} WHERE session = ?"""
        statements.append((sql + " ORDER BY rowid" * (table != "own_changes"), (copy.id, original.number)))
    database.commit(statements)


class Hold:
    """Taken, tested and dropped under the database's lock, so that a look never gets in a run's way."""

    def __init__(self, database: Database, session_id: str) -> None:
        self._database = database
        path = _hold_path(database, session_id)
        with database.explaining(), database.lock:
            path.parent.mkdir(0o700, exist_ok=True)
            self._lock = FileLock(path)
            if not self._lock.try_take():
                self._lock.close()
                message = f'another run holds the session "{session_id}"'
                raise SessionBusy(message, fix="wait for it to end, or use another --session")
            os.truncate(path, 0)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        with self._database.lock:
            self._lock.path.unlink(missing_ok=True)
            self._lock.close()


def possibly_held(database: Database, session_ids: Iterable[str]) -> set[str]:
    """Also those whose holder died. While the database's lock is held, nobody can take any of the others."""
    with database.explaining(), suppress(FileNotFoundError):
        names = set(os.listdir(database.path.parent / _HOLDS))
        return {each for each in session_ids if _hold_name(each) in names}
    return set()


def ask_to_stop(database: Database, session_id: str) -> None:
    """Leaves word in the hold, which goes away with the run."""
    with database.explaining(), database.lock:
        if (path := _hold_path(database, session_id)).exists():
            path.write_text("stop")


def is_asked_to_stop(database: Database, session_id: str) -> bool:
    with suppress(FileNotFoundError):
        return _hold_path(database, session_id).stat().st_size > 0
    return False


def true_status(database: Database, session_id: str, stored_status: str) -> str:
    """A dead run leaves `running` behind. `database` must have no query under way: it would see the past."""
    if stored_status != "running":
        return stored_status
    path = _hold_path(database, session_id)
    with database.explaining(), database.lock:
        if path.exists():
            with closing(FileLock(path)) as lock:
                if not lock.try_take():
                    return "running"
        # The run may have ended since its status was read.
        row = database.row("SELECT status FROM sessions WHERE id = ? AND status != 'running'", (session_id,))
    return row[0] if row else "interrupted"


def _hold_path(database: Database, session_id: str) -> Path:
    return database.path.parent / _HOLDS / _hold_name(session_id)


def _hold_name(session_id: str) -> str:
    return digest(session_id.encode())
