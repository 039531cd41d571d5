"""Which sessions may go, dropping them, and giving the space back."""

import sqlite3
from collections.abc import Container, Iterator, Sequence

from msgspec import Struct

from reach_flow.store.database import Database
from reach_flow.store.sessions import possibly_held
from reach_flow.store.spending import midnight

_PAGES_AT_ONCE = 2000
# Only a schedule's last tick can hold up others by failing, so an older failed one is abandoned.
_IS_FINISHED = "(status IN ('succeeded', 'cancelled') OR status = 'failed' AND schedule IS NOT NULL)"
_IS_NEEDLESS = f"""{_IS_FINISHED}
    AND (schedule IS NULL OR tick < (SELECT last_tick FROM schedules WHERE name = old.schedule)
        AND tick IS NOT (SELECT max(tick) FROM sessions INDEXED BY ticks_by_status
            WHERE schedule = old.schedule AND status = 'succeeded'))
    AND NOT EXISTS (SELECT 1 FROM model_calls WHERE session = old.number AND +at >= ?1)
    AND NOT EXISTS (SELECT 1 FROM reservations WHERE session = old.number AND at >= ?1)"""
_SELECT = f"""SELECT number, id, schedule, tick, updated_at,
        (SELECT coalesce(sum(count), 0) FROM step_totals WHERE session = old.number)
    FROM sessions AS old WHERE {_IS_NEEDLESS}"""


class Needless(Struct, frozen=True, gc=False):
    number: int
    id: str
    schedule: str | None
    tick: float | None
    updated_at: float
    items: int


def old_sessions(database: Database, before: float, keep: int, workflow: str | None) -> list[Needless]:
    """Those beyond the newest `keep` finished ones of their schedule, or else of their workflow."""
    sql = f"""{_SELECT} AND updated_at < ?2 AND (?4 IS NULL OR workflow = ?4) AND number IN (
        SELECT number FROM (
            SELECT number, row_number() OVER (
                PARTITION BY workflow, schedule ORDER BY coalesce(tick, updated_at) DESC) AS place
            FROM sessions WHERE {_IS_FINISHED})
        WHERE place > ?3) ORDER BY schedule, number"""
    return [Needless(*row) for row in database.rows(sql, (midnight(), before, keep, workflow))]


def old_ticks(database: Database, name: str, before: float, most: int) -> list[Needless]:
    sql = f"{_SELECT} AND schedule = ?2 AND tick < ?3 ORDER BY tick LIMIT ?4"
    return [Needless(*row) for row in database.rows(sql, (midnight(), name, before, most))]


def untouched(database: Database, sessions: Sequence[Needless]) -> list[Needless]:
    marks, numbers = _numbers(sessions)
    now = dict(database.rows(f"SELECT number, updated_at FROM sessions WHERE number IN ({marks})", numbers))
    return [each for each in sessions if now.get(each.number) == each.updated_at]


def is_workflow_shared(database: Database, session: Needless, path_end: str) -> bool:
    """A fork runs its original's file."""
    sql = "SELECT 1 FROM sessions WHERE number != ?1 AND substr(path, -length(?2)) = ?2"
    return database.row(sql, (session.number, path_end)) is not None


def drop_unused(
    database: Database, sessions: Sequence[Needless], own_holds: Container[str], dry: bool
) -> list[str]:
    """The ids of those that went. The commit's lock keeps holds from being taken between look and drop."""
    unused: list[Needless] = []

    def drop(connection: sqlite3.Connection) -> None:
        busy = possibly_held(database, (each.id for each in sessions if each.id not in own_holds))
        unused.extend(each for each in untouched(database, sessions) if each.id not in busy)
        if unused and not dry:
            _delete(connection, unused)

    database.commit([], drop)
    return [each.id for each in unused]


def _delete(connection: sqlite3.Connection, sessions: Sequence[Needless]) -> None:
    marks, numbers = _numbers(sessions)
    sql = "UPDATE schedules SET dropped_until = max(dropped_until, ?) WHERE name = ?"
    connection.executemany(sql, [(each.tick, each.schedule) for each in sessions if each.schedule])
    sql = """SELECT tables.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.type = 'table' AND columns.name = 'session'"""
    for (table,) in connection.execute(sql).fetchall():
        connection.execute(f'DELETE FROM "{table}" WHERE session IN ({marks})', numbers)
    connection.execute(f"DELETE FROM sessions WHERE number IN ({marks})", numbers)


def _numbers(sessions: Sequence[Needless]) -> tuple[str, list[int]]:
    return ", ".join("?" * len(sessions)), [each.number for each in sessions]


def running_sessions(database: Database) -> set[str]:
    """As stored: some may be dead."""
    return {row[0] for row in database.rows("SELECT id FROM sessions WHERE status = 'running'")}


def count_cached(database: Database, before: float) -> int:
    return int(database.row("SELECT count(*) FROM cache WHERE at < ?", (before,))[0])


def drop_cached(database: Database, before: float) -> None:
    database.commit([("DELETE FROM cache WHERE at < ?", (before,))])


def digested_paths(database: Database) -> Iterator[str]:
    return (row[0] for row in database.rows("SELECT path FROM file_digests"))


def drop_digests(database: Database, paths: Sequence[str]) -> None:
    if paths:
        database.commit([("DELETE FROM file_digests WHERE path = ?", (path,)) for path in paths])


def shrink(database: Database) -> int:
    """The bytes given back. In short turns, so that runs get to write in between."""
    connection = database.connection
    with database.explaining():
        pages = _pragma(connection, "page_count")
        for _ in range(0, _pragma(connection, "freelist_count"), _PAGES_AT_ONCE):
            with database.lock:
                # `execute` would stop after the first page.
                connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
        with database.lock:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        return max(0, pages - _pragma(connection, "page_count")) * _pragma(connection, "page_size")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])
