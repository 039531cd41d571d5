"""SQLite files. Each step opens the file anew, since another may have replaced it."""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress

from reach_flow.core.errors import StepError
from reach_flow.core.names import listed
from reach_flow.core.values import Json
from reach_flow.databases.connection import READ_ONLY_FIX, Connection
from reach_flow.databases.rows import Rows
from reach_flow.databases.sqlite_files import open_file
from reach_flow.databases.statements import Statement

_LONGEST_WAIT = 300
_BEFORE_TRANSACTION = ("PRAGMA", "VACUUM", "ATTACH")
_ASKING_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list"}
_ASKING_PRAGMAS |= {"foreign_key_list", "foreign_key_check", "integrity_check", "quick_check"}
_ACTING_PRAGMAS = {"wal_checkpoint", "optimize", "incremental_vacuum"}


class Sqlite(Connection):
    _database: sqlite3.Connection | None = None

    def begin(self) -> None:
        path = self.location.name
        if self.write:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        self._database = open_file(path, "rwc" if self.write else "ro", wait=0.1)
        self._database.text_factory = _text
        if not self.write:
            self._run("PRAGMA query_only = ON")
            self._database.set_authorizer(_only_reading)

    def execute(self, statement: Statement, values: list[Json], rows: Rows) -> int:
        assert self._database
        if self.write and not self._database.in_transaction and statement.verb not in _BEFORE_TRANSACTION:
            self._run("BEGIN IMMEDIATE")
        # SQLite's integers have 64 bits.
        values = [
            str(each) if type(each) is int and not -(2**63) <= each < 2**63 else each for each in values
        ]
        before = self._database.total_changes
        cursor = self._run(" ? ".join(statement.pieces), values)
        if cursor.description:
            rows.add([column[0] for column in cursor.description], cursor)
        if cursor.rowcount >= 0 or self._database.total_changes == before:
            return max(cursor.rowcount, 0)
        # Python does not count for a statement that starts with WITH.
        return int(self._run("SELECT changes()").fetchone()[0])

    def _run(self, text: str, values: Sequence[Json] = ()) -> sqlite3.Cursor:
        """Waits for a lock in short turns, because SQLite's own waiting cannot be interrupted."""
        assert self._database
        deadline = time.monotonic() + _LONGEST_WAIT
        while True:
            try:
                return self._database.execute(text, values)
            except sqlite3.OperationalError as error:
                if (
                    _code(error) != sqlite3.SQLITE_BUSY
                    or self.stopping.wait(0.005)
                    or time.monotonic() > deadline
                ):
                    raise

    def finish(self) -> None:
        assert self._database
        if self._database.in_transaction:
            self._run("COMMIT")
        self.abandon()

    def abandon(self) -> bool:
        database, self._database = self._database, None
        if database:
            database.close()
        return True

    def interrupt(self) -> None:
        if database := self._database:
            database.interrupt()

    def explain(self, error: Exception) -> StepError:
        message, code, fix = str(error), _code(error), ""
        if not self.write and code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY):
            message, fix = f"the database is open read-only ({message})", READ_ONLY_FIX
        elif code == sqlite3.SQLITE_BUSY:
            fix = "another program holds the database; run again once it has finished"
        elif code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            fix = "check that it is a whole SQLite file, and not encrypted"
        elif code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY) or isinstance(error, OSError):
            fix = "check that the path names a file, and the permissions of the file and its folder"
        elif message.startswith("no such table") and self._database:
            with suppress(sqlite3.Error):
                found = self._database.execute(
                    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
                )
                tables = [name for (name,) in found]
                fix = f"it has {listed(tables)}" if tables else "it has no tables"
        happened = None if code == sqlite3.SQLITE_IOERR else False
        return StepError(message, fix=fix, transient=code == sqlite3.SQLITE_BUSY, happened=happened)


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _text(data: bytes) -> str | bytes:
    """SQLite does not check that text is UTF-8. What is not counts as binary, so that no byte is lost."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _only_reading(action: int, name: str | None, argument: str | None, *_: str | None) -> int:
    """Closes the ways around a read-only file. VACUUM INTO is an ATTACH."""
    is_refused = action == sqlite3.SQLITE_ATTACH
    if action == sqlite3.SQLITE_PRAGMA:
        pragma = (name or "").lower()
        is_refused = pragma in _ACTING_PRAGMAS or (argument is not None and pragma not in _ASKING_PRAGMAS)
    return sqlite3.SQLITE_DENY if is_refused else sqlite3.SQLITE_OK
