"""The files that hold a SQLite database."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote


def open_file(path: str, mode: str, wait: float) -> sqlite3.Connection:
    uri = f"file:{'//' if path.startswith('/') else ''}{quote(os.fsencode(path))}?mode={mode}"
    return sqlite3.connect(uri, uri=True, timeout=wait, isolation_level=None)


class SqliteFiles:
    """A run's memory of the databases that it has looked at."""

    def __init__(self) -> None:
        self._without_log: dict[str, int] = {}

    def to_write(self, root: Path, name: str) -> list[str]:
        path = os.path.join(root, name)
        return [name, (os.path.realpath(path) if os.path.islink(path) else name) + "-wal"]

    def to_read(self, root: Path, name: str) -> list[str]:
        """An empty log comes and goes with any reader. So that this is no change, it is always made."""
        files = self.to_write(root, name)
        path, log = (os.path.join(root, file) for file in files)
        with suppress(OSError, sqlite3.Error):
            changed_at = os.stat(path).st_ctime_ns
            if self._without_log.get(path) != changed_at and not os.path.exists(log) and os.path.isfile(path):
                with closing(open_file(path, "ro", wait=0)) as database:
                    database.execute("PRAGMA schema_version")
                if not os.path.exists(log):
                    self._without_log[path] = changed_at
        return files

    def interrupt(self, signal_number: int) -> None:
        pass

    async def close(self) -> None:
        pass
