"""Reads whose cost depends on the size of the page, not on that of the session or the database."""

from collections.abc import Iterator, Sequence
from typing import Any

from reach_flow.core import addresses
from reach_flow.core.values import decode
from reach_flow.store.database import Database
from reach_flow.store.queries import SHOWN, Row, Unfinished
from reach_flow.store.sessions import SELECT_SESSIONS, Session
from reach_flow.store.totals import REPEATED, STATUS

SEARCHED_IN_FULL = 1000
DAILY_COLUMNS = ("day", "workflow", "model")
_CURRENT = "session = :session AND shelved IS NOT 'retired'"
# As in the index `checkpoints_in_trouble`.
_IN_TROUBLE = "(status = 'failed' OR status = 'tolerated' OR status = 'waiting')"
_SUMS = "coalesce(sum(calls), 0) AS calls, coalesce(sum(tokens), 0) AS tokens, total(usd) AS usd"
_CALLS = "1 AS calls, input_tokens + output_tokens AS tokens, usd"
_TOTAL = ("pattern", "status", "count", "seconds", "error", "reason")
_LAST = "\U0010ffff"


def _within(column: str) -> str:
    """With a range, which an index can serve."""
    return f"""{column} >= :outer AND {column} < :outer || '\\'
        AND substr({column}, length(:outer) + 1, 1) IN ('', '.', '[', '#')"""


class Pages:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sessions(self, status: str | None, workflow: str | None, text: str, before: int) -> Iterator[Session]:
        """Newest first, and perhaps some whose true status is another. An old id must start with `text`."""
        conditions = ["number < :before", *["workflow = :workflow"] * bool(workflow)]
        if status == "queued":
            conditions.append("number IN (SELECT session FROM jobs)")
        elif status == "interrupted":
            conditions.append("status IN ('interrupted', 'running')")
        elif status:
            conditions.append("status = :status")
        sql = f"{SELECT_SESSIONS} WHERE {' AND '.join(conditions)}"
        queries = [sql]
        if text:
            recent = f"(SELECT max(number) FROM sessions) - {SEARCHED_IN_FULL}"
            by_start = f"SELECT number FROM sessions WHERE id >= :text AND id < :text || '{_LAST}'"
            queries = [
                f"{sql} AND number > {recent} AND instr(lower(id), lower(:text))",
                f"{sql} AND +number <= {recent} AND number IN ({by_start})",
            ]
        values: Any = {"before": before, "status": status, "workflow": workflow, "text": text}
        for query in queries:
            yield from (Session(*row) for row in self._database.rows(f"{query} ORDER BY number DESC", values))

    def totals(self, session: int) -> list[Row]:
        """One row for each step and status, with how many items or rounds have it."""
        sql = f"SELECT place, {', '.join(_TOTAL)} FROM step_totals WHERE session = ? AND count > 0"
        rows = sorted([*self._single_steps(session), *self._database.rows(sql, (session,))])
        return [dict(zip(_TOTAL, row[1:], strict=True)) for row in rows if row[2] != "retired"]

    def _single_steps(self, session: int) -> Iterator[Any]:
        """As rows of `step_totals`. It jumps over each loop's items."""
        sql = f"""SELECT rowid, address, {STATUS.format("own")}, 1, seconds, error, coalesce(void, reason)
            FROM checkpoints AS own WHERE session = ? AND address > ? ORDER BY address"""
        after: str | None = addresses.ROOT
        while after is not None:
            rows, after = self._database.rows(sql, (session, after)), None
            for row in rows:
                if after := addresses.past_repeats(row[1]):
                    break
                yield row

    def checkpoint(self, session: int, address: str) -> Row | None:
        sql = f"SELECT {SHOWN} FROM checkpoints WHERE {_CURRENT} AND address = :address"
        return next(iter(self._rows(sql, session=session, address=address)), None)

    def items(self, session: int, loop: str, offset: int, limit: int) -> tuple[list[Row], int]:
        """Those that failed or wait come first."""
        pattern = f"{addresses.pattern_of(loop)}[]"
        values = {"session": session, "pattern": pattern, "outer": loop}
        if addresses.keys_of(loop):
            rows = f"checkpoints WHERE {_CURRENT} AND +pattern = :pattern AND {_within('address')}"
            return self._page(rows, f"NOT {_IN_TROUBLE}, rowid", values, offset, limit)
        where = f"WHERE {_CURRENT} AND pattern = :pattern"
        troubled = f"checkpoints INDEXED BY checkpoints_in_trouble {where} AND {_IN_TROUBLE}"
        others = f"checkpoints INDEXED BY checkpoints_by_pattern {where} AND {REPEATED} AND NOT {_IN_TROUBLE}"
        page = self._slice(troubled, "rowid", values, offset, limit)
        if len(page) < limit:
            rest = max(0, offset - self._count(troubled, values))
            page += self._slice(others, "rowid", values, rest, limit - len(page))
        return page, sum(row["count"] for row in self.totals(session) if row["pattern"] == pattern)

    def inside(self, session: int, outer: str, offset: int, limit: int) -> tuple[list[Row], int]:
        """All that is in this address, in the order that it started."""
        rows = f"checkpoints WHERE {_CURRENT} AND address != :outer"
        rows += f" AND {_within('address')}" * bool(outer)
        return self._page(rows, "rowid", {"session": session, "outer": outer}, offset, limit)

    def output_pieces(self, session: int, address: str, most: int) -> Iterator[bytes]:
        """Sealed JSON, piece by piece. It is right for the first `most` bytes, where the caller stops."""
        sql = """SELECT rowid, role, coalesce(shelved, status), note, typeof(output) FROM checkpoints
            WHERE session = ? AND address = ?"""
        row = self._database.row(sql, (session, address))
        place, role, status, tried, stored_as = row or (0, "work", "not started", None, "null")
        if status not in ("succeeded", "skipped", "tolerated"):
            raise Unfinished(address, status)
        if status != "succeeded" or stored_as == "null":
            yield b"null"
        elif role == "link":
            yield from self.output_pieces(session, decode(self._start_of(place, -1)), most)
        elif role == "loop":
            keys = self._first_keys(place, most)
            yield b"["
            for number, key in enumerate(keys[: int(tried) if tried else None]):
                yield b"," * bool(number)
                yield from self.output_pieces(session, addresses.of_item(address, key), most)
            yield b"]"
        else:
            yield self._start_of(place, most + 1)

    def usage(self, session: int, outer: str = "") -> Row:
        within = f"AND {_within('address')}" * bool(outer)
        if addresses.keys_of(outer):
            settled = f"SELECT {_CALLS} FROM model_calls WHERE session = :session {within}"
        else:
            settled = "SELECT calls, tokens, usd FROM step_spending WHERE session = :session "
            settled += f"AND {_within('pattern')}" * bool(outer)
        reserved = f"SELECT {_CALLS} FROM reservations WHERE session = :session {within}"
        sql = f"SELECT {_SUMS} FROM ({settled} UNION ALL {reserved})"
        return self._rows(sql, session=session, outer=outer)[0]

    def daily_spending(self, by: Sequence[str], since: float) -> list[Row]:
        """`by` is of `DAILY_COLUMNS`. From the start of the day of `since`."""
        groups = ", ".join(name for name in DAILY_COLUMNS if name in by)
        sql = f"""SELECT {groups}, sum(calls) AS calls, sum(input_tokens) AS input_tokens,
                sum(output_tokens) AS output_tokens,
                iif(sum(calls) > sum(unpriced_calls), sum(usd), NULL) AS usd,
                sum(unpriced_calls) AS unpriced_calls, sum(presumed_calls) AS presumed_calls
            FROM daily_spending WHERE day >= coalesce(date(:since, 'unixepoch', 'localtime'), '')
            GROUP BY {groups} ORDER BY min(day)"""
        return self._rows(sql, since=since)

    def logs(self, session: int, outer: str, is_wide: bool, after: int, limit: int) -> list[Row]:
        """A wide address has most of the session's lines, so they are found sooner in their own order."""
        index = "logs_by_session" if is_wide or not outer else "logs_by_address"
        sql = f"""SELECT number, address, at, stream, text FROM logs INDEXED BY {index}
            WHERE session = :session AND number > :after {f"AND {_within('address')}" * bool(outer)}
            ORDER BY number LIMIT :limit"""
        return self._rows(sql, session=session, outer=outer, after=after, limit=limit)

    def sessions_that_wait(self) -> Iterator[Session]:
        """Newest first. One may run or have failed while an approval in it waits."""
        sql = f"""{SELECT_SESSIONS} WHERE number IN (
                SELECT session FROM checkpoints INDEXED BY waiting_checkpoints WHERE status = 'waiting'
                UNION SELECT number FROM sessions WHERE status = 'waiting')
            AND +status NOT IN ('succeeded', 'cancelled') ORDER BY number DESC"""
        return (Session(*row) for row in self._database.rows(sql))

    def waiting_steps(self, session: int, limit: int) -> list[Row]:
        sql = """SELECT address, CAST(note AS BLOB) AS note, coalesce(error, reason) AS reason, started_at
            FROM checkpoints INDEXED BY waiting_checkpoints WHERE status = 'waiting' AND session = :session
            AND shelved IS NULL AND role = 'work' ORDER BY rowid LIMIT :limit"""
        return self._rows(sql, session=session, limit=limit)

    def unknown_effects(self, session: int, limit: int) -> list[Row]:
        sql = """SELECT address, doubt FROM effects
            WHERE session = :session AND state = 'unknown' AND orphaned IS NOT 'forgiven' LIMIT :limit"""
        return self._rows(sql, session=session, limit=limit)

    def _start_of(self, place: int, size: int) -> bytes:
        database = self._database
        with (
            database.explaining(),
            database.connection.blobopen("checkpoints", "output", place, readonly=True) as blob,
        ):
            return blob.read(size)

    def _first_keys(self, place: int, most: int) -> Any:
        """Enough of a loop's keys for their outputs to fill `most` bytes, at two bytes each."""
        size = most * 8
        while len(data := self._start_of(place, size)) == size:
            # A quote in a key is escaped, so this can only be the end of one key and the start of the next.
            if data.count(b'","') > most // 2:
                whole = data[: data.rindex(b'","') + 1] + b"]"
                try:
                    return decode(whole)
                except ValueError:
                    pass
            size *= 4
        return decode(data)

    def _page(self, rows: str, order: str, values: Row, offset: int, limit: int) -> tuple[list[Row], int]:
        return self._slice(rows, order, values, offset, limit), self._count(rows, values)

    def _slice(self, rows: str, order: str, values: Row, offset: int, limit: int) -> list[Row]:
        sql = f"SELECT {SHOWN} FROM {rows} ORDER BY {order} LIMIT :limit OFFSET :offset"
        return self._rows(sql, **values, offset=offset, limit=limit)

    def _count(self, rows: str, values: Row) -> int:
        return int(self._rows(f"SELECT count(*) AS count FROM {rows}", **values)[0]["count"])

    def _rows(self, sql: str, **values: Any) -> list[Row]:
        with self._database.explaining():
            cursor = self._database.connection.execute(sql, values)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]
