"""What model calls have cost, and what those in flight may still cost."""

import sqlite3
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any

from msgspec import Struct, structs

from reach_flow.core.kind import Usage
from reach_flow.store.journal import Journal

_COLUMNS = "session, address, pattern, at, model, input_tokens, output_tokens, usd"
_INSERT_CALL = f"INSERT INTO model_calls ({_COLUMNS}, presumed)"
_ADD_CALL = f"{_INSERT_CALL} VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_SUMS = "coalesce(sum(input_tokens + output_tokens), 0), total(usd)"


class Amount(Struct, gc=False):
    tokens: int = 0
    usd: float = 0

    def add(self, tokens: int, usd: float | None) -> None:
        self.tokens += tokens
        self.usd += usd or 0


class Booking(Struct, frozen=True, gc=False):
    address: str
    pattern: str
    at: float


def record_call(journal: Journal, booking: Booking, usage: Usage, presumed: bool = False) -> None:
    journal.add(_ADD_CALL, *structs.astuple(booking), *structs.astuple(usage), presumed)


def reserve(connection: sqlite3.Connection, session: int, booking: Booking, worst: Usage) -> int:
    sql = f"INSERT INTO reservations ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    return (
        connection.execute(sql, (session, *structs.astuple(booking), *structs.astuple(worst))).lastrowid or 0
    )


def release(journal: Journal, number: int) -> None:
    journal.write("DELETE FROM reservations WHERE session = ? AND number = ?", number)


def forfeit_leftovers(journal: Journal) -> None:
    """A dead run's calls may have been billed in full."""
    journal.write(f"{_INSERT_CALL} SELECT {_COLUMNS}, 1 FROM reservations WHERE session = ?")
    journal.write("DELETE FROM reservations WHERE session = ?")


class Account:
    """The total of one session or of today. Calls are only ever added, so each is summed once."""

    def __init__(self, per: str, session: int) -> None:
        self._per, self._session = per, session
        self._bound: float | None = None
        self._settled, self._last = Amount(), 0

    def read(self, connection: sqlite3.Connection) -> tuple[Amount, set[str]]:
        """Settled and reserved together, and the ids of the sessions that have reserved."""
        condition, bound = ("at >= ?", midnight()) if self._per == "day" else ("session = ?", self._session)
        if bound != self._bound:
            self._bound, self._settled, self._last = bound, Amount(), 0
        # At first by its index, and from then on by the rows that are new.
        news = f"number > {self._last} AND +" if self._last else ""
        self._settled.add(
            *connection.execute(
                f"SELECT {_SUMS} FROM model_calls WHERE {news}{condition}", (bound,)
            ).fetchone()
        )
        (self._last,) = connection.execute("SELECT coalesce(max(number), 0) FROM model_calls").fetchone()
        total, holders = structs.replace(self._settled), set()
        sql = f"""SELECT id, {_SUMS} FROM reservations JOIN sessions ON session = sessions.number
            WHERE {condition} GROUP BY id"""
        for session_id, tokens, usd in connection.execute(sql, (bound,)):
            total.add(tokens, usd)
            holders.add(session_id)
        return total, holders


def midnight(days_on: int = 0) -> float:
    return datetime.combine(date.today() + timedelta(days_on), datetime.min.time()).timestamp()


def usual_usage(journal: Journal) -> Iterator[Any]:
    """For each pattern and model, latest last: the mean tokens and USD of a call."""
    sql = """SELECT pattern, model, avg(input_tokens + output_tokens), avg(usd) FROM model_calls
        WHERE session = ? AND NOT presumed GROUP BY pattern, model ORDER BY max(number)"""
    return journal.database.rows(sql, (journal.session.number,))
