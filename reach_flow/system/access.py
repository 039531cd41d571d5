"""Which paths may be read or written. File tools and the sandbox both ask here."""

import os
from collections.abc import Iterable, Sequence
from enum import IntEnum
from fnmatch import fnmatchcase
from pathlib import Path

from reach_flow.system.globbing import is_glob

_PUBLIC_ENV_FILES = (".env.example", ".env.sample", ".env.template")


class Level(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Rule:
    """A path or a glob, and all that is in the folders it matches."""

    def __init__(self, root: Path, pattern: str) -> None:
        parts = (root / os.path.expanduser(pattern.replace("\0", ""))).parts
        fixed = len(parts)
        # A name that only looks like a glob, such as `[2027]`, is taken as named.
        while not os.path.lexists(Path(*parts[:fixed])) and any(map(is_glob, parts[:fixed])):
            fixed -= 1
        self.base = os.path.realpath(Path(*parts[:fixed]))
        self.glob = parts[fixed:]

    def covers(self, path: str) -> bool:
        if not is_within(path, self.base):
            return False
        return not self.glob or _starts_with(path[len(self.base) :].split("/")[self.base != "/" :], self.glob)

    def names(self, path: str) -> bool:
        return not self.glob and path == self.base


def _starts_with(parts: Sequence[str], glob: Sequence[str]) -> bool:
    if not glob:
        return True
    if glob[0] == "**":
        return any(_starts_with(parts[start:], glob[1:]) for start in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], glob[0]) and _starts_with(parts[1:], glob[1:])


class Access:
    def __init__(
        self,
        root: Path,
        state: Path,
        session_dir: Path,
        read: Iterable[str],
        write: Iterable[str],
        deny_read: Iterable[str] = (),
        deny_write: Iterable[str] = (),
    ) -> None:
        self.root, self.state, self.session_dir = (
            os.path.realpath(root / each) for each in (root, state, session_dir)
        )
        self.read, self.write, self._deny_read, self._deny_write = (
            [Rule(Path(self.root), pattern) for pattern in patterns if pattern.strip()]
            for patterns in (read, write, deny_read, deny_write)
        )
        self._env_file = os.path.realpath(root / ".env")

    def level(self, path: str) -> Level:
        """Of an absolute path whose links are resolved."""
        if any(rule.covers(path) for rule in self._deny_read):
            return Level.NONE
        level = self._allowed(path)
        if level == Level.WRITE and any(rule.covers(path) for rule in self._deny_write):
            return Level.READ
        return level

    def _allowed(self, path: str) -> Level:
        if is_within(path, self.session_dir):
            return Level.WRITE
        if is_within(path, self.state):
            return Level.NONE
        # Some file systems ignore case.
        parts = path.lower().split("/")
        is_env = path == self._env_file or (
            f"{parts[-1]}.".startswith(".env.") and parts[-1] not in _PUBLIC_ENV_FILES
        )
        if any(rule.names(path) if is_env else rule.covers(path) for rule in self.write):
            return Level.READ if ".git" in parts else Level.WRITE
        is_readable = any(rule.names(path) if is_env else rule.covers(path) for rule in self.read)
        return Level.READ if is_readable else Level.NONE

    def may_hold_allowed(self, folder: str) -> bool:
        """Whether it is worth looking inside."""
        if self.level(folder) or is_within(self.session_dir, folder):
            return True
        if is_within(folder, self.state) or any(rule.covers(folder) for rule in self._deny_read):
            return False
        return any(
            is_within(rule.base, folder) or (rule.glob and is_within(folder, rule.base))
            for rule in (*self.read, *self.write)
        )

    def shown(self, path: str) -> str:
        return os.path.relpath(path, self.root) if is_within(path, self.root) else path
