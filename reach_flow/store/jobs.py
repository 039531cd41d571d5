"""The server's queue. A job stays until its run has had an outcome, so a crash loses none."""

import time

from msgspec import Struct

from reach_flow.store.database import Database, Statement
from reach_flow.store.sessions import Session


class Job(Struct):
    number: int
    session: int
    session_id: str
    status: str
    """The session's, as stored."""
    starts: int


_SELECT = """SELECT jobs.number, session, id, status, starts
    FROM jobs CROSS JOIN sessions ON session = sessions.number"""


def queuing(session_id: str) -> Statement:
    """One job that has not started is enough: its run sees all that was decided until then."""
    sql = """INSERT INTO jobs (session) SELECT number FROM sessions WHERE id = ?
        AND NOT EXISTS (SELECT 1 FROM jobs WHERE session = sessions.number AND started_at IS NULL)"""
    return sql, (session_id,)


def starting(job: Job) -> Statement:
    return "UPDATE jobs SET starts = starts + 1, started_at = ? WHERE number = ?", (time.time(), job.number)


def putting_back(job: Job) -> Statement:
    return "UPDATE jobs SET starts = 0, started_at = NULL WHERE number = ?", (job.number,)


def ending(job: Job) -> Statement:
    return "DELETE FROM jobs WHERE number = ?", (job.number,)


def dropping_all(session: int) -> Statement:
    return "DELETE FROM jobs WHERE session = ?", (session,)


def find_job(database: Database, number: int) -> Job | None:
    row = database.row(f"{_SELECT} WHERE jobs.number = ?", (number,))
    return Job(*row) if row else None


def oldest_jobs(database: Database, most: int) -> list[Job]:
    return [Job(*row) for row in database.rows(f"{_SELECT} ORDER BY jobs.number LIMIT ?", (most,))]


def sessions_with_jobs(database: Database) -> set[int]:
    return {session for (session,) in database.rows("SELECT session FROM jobs")}


def is_queued(database: Database, session: Session) -> bool:
    """It has a job whose run has not yet taken it up."""
    sql = "SELECT 1 FROM jobs WHERE session = ? AND (started_at IS NULL OR started_at > ?)"
    return database.row(sql, (session.number, session.updated_at)) is not None
