"""What people have decided. Rows are only ever added, so they are also the record of who did what."""

import getpass
import os
import time
from collections.abc import Iterator

from msgspec import Struct, field, structs

from reach_flow.store.database import Database, Statement


def current_user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:
        return f"user {os.getuid()}"


class Decision(Struct):
    address: str
    verb: str
    """`approve`, `reject`, `done`, `retry`, `skip` or `cancel`."""
    person: str = field(default_factory=current_user)
    at: float = field(default_factory=time.time)
    comment: str | None = None
    question: str | None = None
    """Which asking of an approval it answers."""
    inputs: str | None = None
    """Sealed JSON."""

    @classmethod
    def made(cls, verb: str, by: str | None = None, comment: str | None = None) -> Decision:
        return cls("", verb, by or current_user(), comment=comment)


_SELECT = f"SELECT {', '.join(Decision.__struct_fields__)} FROM decisions WHERE session = ?"


def recording(session: int, decision: Decision) -> Statement:
    return "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", (
        session,
        *structs.astuple(decision),
    )


def answer_to(database: Database, session: int, address: str, question: str) -> Decision | None:
    sql = f"{_SELECT} AND address = ? AND question = ? ORDER BY number DESC LIMIT 1"
    row = database.row(sql, (session, address, question))
    return Decision(*row) if row else None


def decisions_of(database: Database, session: int) -> Iterator[Decision]:
    return (Decision(*row) for row in database.rows(f"{_SELECT} ORDER BY number", (session,)))
