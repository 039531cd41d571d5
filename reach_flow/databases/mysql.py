"""MySQL and MariaDB, through PyMySQL."""

from contextlib import closing, suppress
from typing import Any

import pymysql
from pymysql.cursors import SSCursor

from reach_flow.core.errors import StepError
from reach_flow.core.names import listed
from reach_flow.core.values import Json
from reach_flow.databases.connection import NO_CONNECTION_FIX, READ_ONLY_FIX, Connection
from reach_flow.databases.rows import Rows
from reach_flow.databases.statements import Statement

_OPTIONS = (
    "charset",
    "unix_socket",
    "ssl_ca",
    "ssl_cert",
    "ssl_key",
    "ssl_verify_cert",
    "ssl_verify_identity",
)
_READING = ("SELECT", "WITH", "SHOW", "EXPLAIN", "DESCRIBE", "DESC", "VALUES", "TABLE")
_UNDOABLE = (*_READING, "INSERT", "UPDATE", "DELETE", "REPLACE")
_READ_ONLY = 1792
_CLIENT_ERRORS = range(2000, 3000)


class Mysql(Connection):
    _server: Any = None
    _may_have_committed = False
    _has_written = False

    def begin(self) -> None:
        self._may_have_committed = self._has_written = False
        if self._server:
            with suppress(pymysql.Error):
                self._start()
                return
            self.abandon()
        self._server = self._connect()
        self._start()

    def _start(self) -> None:
        # For the session, since a statement such as DROP would first end a read-only transaction.
        self._server.query(f"SET SESSION TRANSACTION READ {'WRITE' if self.write else 'ONLY'}")
        self._server.begin()

    def _connect(self) -> Any:
        at = self.location
        if unknown := at.options.keys() - _OPTIONS:
            raise StepError(f"the URL has an unknown option, {min(unknown)}", fix=f"use {listed(_OPTIONS)}")
        options: dict[str, Any] = {
            name: value.lower() not in ("false", "0") if "verify" in name else value
            for name, value in at.options.items()
        }
        return pymysql.connect(
            host=at.host or None,
            port=at.port or 3306,
            user=at.user or None,
            password=at.password.encode(),
            database=at.name or None,
            connect_timeout=30,
            **options,
        )

    def execute(self, statement: Statement, values: list[Json], rows: Rows) -> int:
        if not self.write and statement.verb not in _READING:
            raise StepError(f"a read-only step cannot run {statement.verb}", fix=READ_ONLY_FIX)
        # Any other statement may commit what came before it, even if it then fails.
        is_undoable = statement.verb in _UNDOABLE
        self._may_have_committed |= not is_undoable and (self._has_written or statement.verb == "CALL")
        self._has_written |= self.write
        cursor = self._server.cursor(SSCursor)
        count = cursor.execute("%s".join(piece.replace("%", "%%") for piece in statement.pieces), values)
        self._may_have_committed |= not is_undoable
        if cursor.description:
            try:
                rows.add([column[0] for column in cursor.description], cursor)
            except StepError:
                # Otherwise the library reads the rest of the result before it lets go.
                self.interrupt()
                raise
            count = 0 if statement.verb in _READING else cursor.rownumber
        cursor.close()
        return int(count)

    def finish(self) -> None:
        if self.write:
            self._server.commit()
        else:
            self._server.rollback()

    def abandon(self) -> bool:
        server, self._server = self._server, None
        is_undone = not self._has_written
        if server:
            with suppress(pymysql.Error), closing(server):
                cursor = server.cursor()
                cursor.execute("ROLLBACK")
                # A table without transactions keeps its changes, with a warning.
                is_undone = not cursor.warning_count
        return is_undone and not self._may_have_committed

    def interrupt(self) -> None:
        if server := self._server:
            with suppress(pymysql.Error), closing(self._connect()) as other:
                other.query(f"KILL QUERY {server.thread_id():d}")

    def explain(self, error: Exception) -> StepError:
        code, message = error.args if len(error.args) == 2 else (0, error)
        if not self._server:
            return StepError(str(message), fix=NO_CONNECTION_FIX, transient=True, happened=False)
        is_lost = not code or code in _CLIENT_ERRORS
        fix = READ_ONLY_FIX if code == _READ_ONLY and not self.write else ""
        return StepError(str(message), fix=fix, transient=is_lost, happened=None if is_lost else False)
