"""What is known about a schedule beyond its ticks, which are sessions."""

import time
from collections.abc import Iterator

from msgspec import Struct, structs

from reach_flow.store.database import Database, Statement
from reach_flow.store.sessions import SELECT_SESSIONS, Session


class ScheduleState(Struct):
    name: str
    workflow: str
    path: str = ""
    root: str = ""
    cron: str = ""
    timezone: str | None = None
    called_at: float = 0
    last_tick: float | None = None
    """The newest that has started. No earlier one starts by itself, even once its session is gone."""
    dropped_until: float = 0
    """The newest tick whose session was cleared away."""
    inputs: str = "{}"
    """Those that new ticks take over, as sealed JSON."""
    model: str | None = None


_COLUMNS = ", ".join(ScheduleState.__struct_fields__)


def find_schedule(database: Database, name: str) -> ScheduleState | None:
    row = database.row(f"SELECT {_COLUMNS} FROM schedules WHERE name = ?", (name,))
    return ScheduleState(*row) if row else None


def all_schedules(database: Database) -> Iterator[ScheduleState]:
    return (ScheduleState(*row) for row in database.rows(f"SELECT {_COLUMNS} FROM schedules ORDER BY name"))


def saving_schedule(state: ScheduleState) -> Statement:
    values = structs.astuple(state)
    return f"REPLACE INTO schedules ({_COLUMNS}) VALUES ({', '.join('?' * len(values))})", values


def find_tick(database: Database, name: str, tick: float | None) -> Session | None:
    row = database.row(f"{SELECT_SESSIONS} WHERE schedule = ? AND tick = ?", (name, tick))
    return Session(*row) if row else None


def unfinished_ticks(database: Database, name: str) -> list[Session]:
    sql = f"""{SELECT_SESSIONS} INDEXED BY ticks_by_status
        WHERE schedule = ? AND status IN ('running', 'interrupted', 'paused', 'waiting')"""
    return [Session(*row) for row in database.rows(sql, (name,))]


def late_failures(database: Database, name: str) -> list[Session]:
    """Ticks that failed when a newer one was already due, and which that one may have overtaken."""
    sql = f"""{SELECT_SESSIONS} INDEXED BY ticks_by_status
        WHERE schedule = ? AND status = 'failed' AND due_seen > tick"""
    return [Session(*row) for row in database.rows(sql, (name,))]


def woken_ticks(database: Database, name: str) -> list[Session]:
    sql = f"{SELECT_SESSIONS} INDEXED BY ticks_to_wake WHERE schedule = ? AND wake_at <= ?"
    return [Session(*row) for row in database.rows(sql, (name, time.time()))]


def count_crashes(database: Database, session: Session) -> int:
    """The runs that never ended, since the last one that did."""
    sql = """SELECT count(*) FROM runs WHERE session = ?1
        AND started_at > (SELECT coalesce(max(ended_at), 0) FROM runs WHERE session = ?1)"""
    return int(database.row(sql, (session.number,))[0])


def last_success(database: Database, name: str, before: float) -> Session | None:
    sql = f"""{SELECT_SESSIONS} INDEXED BY ticks_by_status
        WHERE schedule = ? AND status = 'succeeded' AND tick < ? ORDER BY tick DESC LIMIT 1"""
    row = database.row(sql, (name, before))
    return Session(*row) if row else None


def has_started_effects(database: Database, session: Session) -> bool:
    sql = """SELECT 1 FROM effects WHERE session = ? AND state IN ('unknown', 'happened', 'done')
        AND NOT (pattern GLOB 'on_success#*' OR pattern GLOB 'on_failure#*' OR pattern GLOB 'on_waiting#*'
            OR pattern GLOB 'finally#*')"""
    return database.row(sql, (session.number,)) is not None


def was_decided(database: Database, session: Session) -> bool:
    """Since its last run began."""
    sql = """SELECT 1 FROM decisions WHERE session = ?1
        AND at > (SELECT coalesce(max(started_at), 0) FROM runs WHERE session = ?1)"""
    return database.row(sql, (session.number,)) is not None
