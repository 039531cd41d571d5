"""PostgreSQL, through psycopg."""

import os
from contextlib import closing, suppress
from itertools import chain
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.types.string import TextLoader

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json
from reach_flow.databases.connection import NO_CONNECTION_FIX, READ_ONLY_FIX, Connection
from reach_flow.databases.rows import Rows
from reach_flow.databases.statements import Statement

_CHANGING = ("INSERT", "UPDATE", "DELETE", "MERGE")


class Postgresql(Connection):
    _server: psycopg.Connection[Any] | None = None

    def begin(self) -> None:
        start = "BEGIN" if self.write else "BEGIN READ ONLY"
        if self._server:
            with suppress(psycopg.Error):
                self._server.execute(start)
                return
            self.abandon()
        at = self.location
        given = {
            "host": at.host,
            "port": at.port,
            "user": at.user,
            "password": at.password,
            "dbname": at.name,
        }
        settings: dict[str, Any] = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 30)}
        settings |= {"fallback_application_name": "reach-flow", "client_encoding": "utf8"}
        settings |= {name: value for name, value in given.items() if value} | at.options
        self._server = psycopg.connect(make_conninfo(**settings), autocommit=True, prepare_threshold=None)
        # Python's own type has no months.
        self._server.adapters.register_loader("interval", TextLoader)
        self._server.execute(start)

    def execute(self, statement: Statement, values: list[Json], rows: Rows) -> int:
        assert self._server
        first, *rest = statement.pieces
        text = first + "".join(f" ${number} {piece}" for number, piece in enumerate(rest, 1))
        cursor = psycopg.RawCursor(self._server)
        if self.write:
            cursor.execute(text, values)
            if cursor.description:
                rows.add([column.name for column in cursor.description], cursor)
            return cursor.rowcount if (cursor.statusmessage or "").startswith(_CHANGING) else 0
        # A stream keeps a huge result out of memory, and the server takes only one statement for it.
        size = 500 if psycopg.capabilities.has_stream_chunked() else 1
        records: Any = cursor.stream(text, values, size=size)
        with closing(records):
            if (record := next(records, None)) is not None:
                rows.add([column.name for column in cursor.description or ()], chain([record], records))
        return 0

    def finish(self) -> None:
        assert self._server
        self._server.execute("COMMIT" if self.write else "ROLLBACK")
        if self.write:
            # The next step must not meet this one's settings or temporary tables.
            try:
                self._server.execute("DISCARD ALL")
            except psycopg.Error:
                self.abandon()

    def abandon(self) -> bool:
        server, self._server = self._server, None
        if server:
            server.close()
        return True

    def interrupt(self) -> None:
        if server := self._server:
            server.cancel_safe(timeout=1)

    def explain(self, error: Exception) -> StepError:
        message, _, detail = str(error).strip().partition("\n")
        if not self._server:
            return StepError(message, fix=NO_CONNECTION_FIX, detail=detail, transient=True, happened=False)
        is_read_only = isinstance(error, psycopg.errors.ReadOnlySqlTransaction) and not self.write
        return StepError(
            message,
            fix=READ_ONLY_FIX if is_read_only else "",
            detail=detail,
            transient=isinstance(error, psycopg.OperationalError),
            happened=None if self._server.broken else False,
        )
