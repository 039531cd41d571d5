"""Reading sessions from outside a run, also while one is going."""

from collections.abc import Iterator, Sequence
from typing import Any

from reach_flow.core import addresses
from reach_flow.core.values import decode
from reach_flow.store.database import Database
from reach_flow.store.schema import with_utils
from reach_flow.store.totals import REPEATED

type Row = dict[str, Any]

SHOWN = """address, pattern, role, attempts, started_at, seconds, coalesce(void, reason) AS reason, error,
    by_hand, worker, rowid AS place, CASE
        WHEN shelved IS NOT NULL THEN shelved
        WHEN void IS NOT NULL AND status = 'succeeded' THEN 'unfinished'
        WHEN status = 'tolerated' THEN 'failed'
        WHEN by_hand = 'skipped' THEN 'skipped'
        ELSE status END AS status"""
_CURRENT = "session = :session AND shelved IS NOT 'retired'"
_WITHIN = """(:outer = '' OR address = :outer
    OR substr(address, 1, length(:outer) + 1) IN (:outer || '.', :outer || '[', :outer || '#'))"""
_SPENDING_BY = {
    "session": "id",
    "workflow": "workflow",
    "step": "replace(replace(pattern, '[]', ''), '#', '')",
    "model": "spending.model",
    "day": "date(at, 'unixepoch', 'localtime')",
}


class Queries:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._utils = with_utils(database.connection)

    def checkpoints(self, session: int, outer: str) -> Iterator[Row]:
        """This address and all inside it, in the order that they started."""
        sql = f"SELECT {SHOWN} FROM checkpoints WHERE {_CURRENT} AND {_WITHIN} ORDER BY place"
        return self._query(sql, session=session, outer=outer)

    def notes(self, session: int, outer: str) -> Iterator[Row]:
        """What unfinished steps have left for their next attempts."""
        sql = f"""SELECT address, CAST(note AS BLOB) AS note FROM checkpoints WHERE session = :session
            AND shelved IS NULL AND note IS NOT NULL AND role = 'work' AND {_WITHIN} ORDER BY rowid"""
        return self._query(sql, session=session, outer=outer)

    def has_address(self, session: int, address: str) -> bool:
        sql = f"""SELECT 1 FROM checkpoints WHERE {_CURRENT} AND {_WITHIN} AND address >= :outer
            UNION ALL SELECT 1 FROM effects WHERE session = :session AND {_WITHIN} LIMIT 1"""
        return any(self._query(sql, session=session, outer=address))

    def addresses_of(self, session: int, pattern: str) -> Iterator[str]:
        match = (
            f"pattern = :pattern AND {REPEATED}" if addresses.past_repeats(pattern) else "address = :pattern"
        )
        sql = f"SELECT address FROM checkpoints WHERE {_CURRENT} AND {match}"
        return (row["address"] for row in self._query(sql, session=session, pattern=pattern))

    def usage(self, session: int, outer: str = "") -> Row:
        sql = f"""SELECT count(*) AS calls, coalesce(sum(input_tokens + output_tokens), 0) AS tokens,
            total(usd) AS usd FROM spending WHERE session = :session AND {_WITHIN}"""
        return next(self._query(sql, session=session, outer=outer))

    def spending(self, by: Sequence[str], session: int | None, since: float) -> Iterator[Row]:
        """One row for each combination of the columns named in `by`."""
        groups = ", ".join(f'{_SPENDING_BY[name]} AS "{name}"' for name in by)
        sql = f"""SELECT {groups}, count(*) AS calls, sum(input_tokens) AS input_tokens,
                sum(output_tokens) AS output_tokens, sum(usd) AS usd, count(*) - count(usd) AS unpriced_calls,
                sum(presumed) AS presumed_calls
            FROM spending JOIN sessions ON spending.session = number
            WHERE at >= :since {"AND spending.session = :session" * (session is not None)}
            GROUP BY {", ".join(str(place + 1) for place in range(len(by)))} ORDER BY min(at)"""
        return self._query(sql, session=session, since=since)

    def logs(self, session: int, outer: str, after: int) -> Iterator[Row]:
        sql = f"""SELECT number, address, at, stream, text FROM logs
            WHERE session = :session AND number > :after AND {_WITHIN} ORDER BY number"""
        return self._query(sql, session=session, outer=outer, after=after)

    def _query(self, sql: str, **values: Any) -> Iterator[Row]:
        with self._database.explaining():
            yield from self._utils.query(sql, values)


class Unfinished(Exception):
    """Its arguments are the address that has no output, and its status."""


def stored_output(database: Database, session: int, address: str) -> bytes:
    """Sealed JSON. A loop's and a group's is put together from what is inside it."""
    sql = """SELECT role, coalesce(shelved, status), CAST(output AS BLOB), note FROM checkpoints
        WHERE session = ? AND address = ?"""
    role, status, output, tried = database.row(sql, (session, address)) or ("work", "not started", b"", None)
    if status in ("skipped", "tolerated"):
        return b"null"
    if status != "succeeded":
        raise Unfinished(address, status)
    if role == "link":
        return stored_output(database, session, decode(output))
    if role == "loop":
        keys = decode(output)[: int(tried) if tried else None]
        items = (stored_output(database, session, addresses.of_item(address, key)) for key in keys)
        return b"[" + b",".join(items) + b"]"
    return bytes(output)


def stored_extras(database: Database, session: int, address: str) -> bytes:
    row = database.row(
        "SELECT CAST(extras AS BLOB) FROM checkpoints WHERE session = ? AND address = ?", (session, address)
    )
    return (row and row[0]) or b"{}"
