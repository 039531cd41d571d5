"""The open database: WAL mode, every commit synced, one writer at a time."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

from reach_flow.core.errors import StoreError
from reach_flow.core.fault_points import fault_point
from reach_flow.store import schema
from reach_flow.system.locks import FileLock

type Statement = tuple[str, Sequence[Any]]
_BUSY_SECONDS = 60


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self.explaining():
            _create_privately(path)
            # Taken around every write and the close. SQLite before 3.51.3 can corrupt a WAL that several
            # processes write and checkpoint at once; this also makes them queue instead of poll.
            self.lock = FileLock(path.with_suffix(".lock"))
            self.connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
            try:
                with self.lock:
                    self._prepare()
            except BaseException:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self.lock:
            self.connection.close()
        self.lock.close()

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        with self.explaining():
            # Not `yield from`, which closes the cursor of a dropped iterator, maybe after the connection.
            for row in self.connection.execute(sql, parameters):  # noqa: UP028
                yield row

    def row(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        try:
            return self.connection.execute(sql, parameters).fetchone()
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def commit(
        self, statements: Sequence[Statement], then: Callable[[sqlite3.Connection], None] | None = None
    ) -> None:
        """All of them or none, on disk when this returns. `then` reads and writes in the same transaction."""
        try:
            if len(statements) == 1 and not then:
                with self.lock:
                    self.connection.execute(*statements[0])
                return
            with self.lock, self.connection:
                self.connection.execute("BEGIN IMMEDIATE")
                for sql, group in groupby(statements, itemgetter(0)):
                    self.connection.executemany(sql, map(itemgetter(1), group))
                if then:
                    then(self.connection)
                fault_point("inside_commit")
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error) from error

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error) from error

    def _prepare(self) -> None:
        execute = self.connection.execute
        (version,), (owner,) = (
            execute("PRAGMA user_version").fetchone(),
            execute("PRAGMA application_id").fetchone(),
        )
        if owner != schema.APPLICATION_ID and execute("SELECT 1 FROM sqlite_master").fetchone():
            raise StoreError(
                f"{self.path} is not a reach-flow database", fix="move it away, or use --state DIR"
            )
        if version > schema.current_version():
            message = f"{self.path} was made by a newer reach-flow (format {version}; this one knows up to "
            raise StoreError(
                f"{message}{schema.current_version()})", fix="upgrade reach-flow; the file is untouched"
            )
        if execute("PRAGMA page_count").fetchone() == (0,):
            # There is nothing to roll back to yet, and a journal file would cost six more syncs.
            execute("PRAGMA journal_mode = MEMORY")
            # Lets old sessions' space go back a little at a time. Only an empty file can be given it.
            execute("PRAGMA auto_vacuum = INCREMENTAL")
        if execute("PRAGMA journal_mode = WAL").fetchone() != ("wal",):
            raise StoreError(
                f"{self.path} cannot use SQLite's WAL mode", fix="use --state DIR on a local disk"
            )
        execute("PRAGMA synchronous = FULL")
        # A log that is written over, instead of growing, needs no change to the file system to be synced.
        execute("PRAGMA wal_autocheckpoint = 200")
        # On macOS a plain fsync stops at the drive's cache.
        execute("PRAGMA fullfsync = ON")
        if version < schema.current_version():
            with self.connection:
                execute("BEGIN IMMEDIATE")
                schema.upgrade(self.connection, version)
                fault_point("inside_migration")

    def _explained(self, error: sqlite3.Error | OSError) -> StoreError:
        name = getattr(error, "sqlite_errorname", "")
        cause = error.strerror if isinstance(error, OSError) else error
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or "decode" in str(error):
            fix = "restore a backup, salvage it with sqlite3's .recover, or start afresh with --state DIR"
            return StoreError(f"{self.path} is damaged: {cause}", fix=fix)
        if name.startswith("SQLITE_BUSY"):
            return StoreError(
                f"{self.path} is locked by another program", fix="end its transaction and run again"
            )
        fix = "check that its disk is not full and that you may write there, then run again"
        return StoreError(f"cannot use {self.path}: {cause}. What was committed is safe", fix=fix)


def _create_privately(path: Path) -> None:
    with suppress(FileExistsError):
        path.parent.mkdir(0o700, parents=True)
        (path.parent / ".gitignore").write_text("*\n")
    # Never opened if it exists: closing any descriptor of a file drops this process's SQLite locks on it.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
