"""Changes to files, each recorded before it lands: so it lands once, and can be taken back."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from msgspec import Struct, json

from reach_flow.core.values import digest
from reach_flow.formats.saving import companion, make_folders, save_whole, sync_folder, write_synced
from reach_flow.system.locks import FileLock


class Change(Struct, frozen=True):
    token: str
    order: int
    path: str
    """From the project root if it is inside it, since a project can move."""
    before: str | None
    """The digest of the content, or None for no file."""
    after: str | None
    size: int
    mode: int | None
    new_folders: int


class Undone(Struct):
    restored: list[str] = []
    removed: list[str] = []
    kept: list[str] = []
    """Somebody changed these afterwards."""


class ChangeLog:
    def __init__(self, root: Path, state: Path, session_id: str) -> None:
        self._root = root.resolve()
        self._folder = state / "undo" / digest(session_id.encode())
        self._pending = self._folder / "pending"

    def change(
        self, token: str, path: Path, revise: Callable[[bytes | None], bytes | None], address: str
    ) -> None:
        """Does nothing if the change with this token has landed. None stands for no file."""
        with self._settled():
            if self._record_of(token).exists():
                return
            old = _content(path)
            new = revise(old)
            if new == old:
                return
            if old is not None:
                self._store(self._folder / f"{_digest(old)}.content", old)
            name = path.relative_to(self._root) if path.is_relative_to(self._root) else path
            mode = None if old is None else stat.S_IMODE(path.stat().st_mode)
            missing = sum(not folder.exists() for folder in path.parents)
            change = Change(
                token, time.time_ns(), str(name), _digest(old), _digest(new), len(new or b""), mode, missing
            )
            self._store(self._pending, json.encode(change))
            _put(path, new, address)
            self._pending.replace(self._record_of(token))
            sync_folder(self._folder)

    def undo(self, force: bool) -> Undone:
        """Newest first, so that one which is cut off can go on."""
        outcomes: dict[str, str] = {}
        with self._settled():
            changes = [json.decode(file.read_bytes(), type=Change) for file in self._folder.glob("*.change")]
            for change in sorted(changes, key=lambda each: -each.order):
                if outcomes.get(change.path) != "kept":
                    outcomes[change.path] = self._take_back(change, force)
            needed = {change.before for change in changes if outcomes[change.path] == "kept"}
            for file in self._folder.glob("*.content"):
                if file.stem not in needed:
                    file.unlink()
        undone = Undone()
        for path, outcome in sorted(outcomes.items()):
            getattr(undone, outcome).append(path)
        return undone

    def _take_back(self, change: Change, force: bool) -> str:
        path = self._root / change.path
        if path.resolve() != path or (path.exists() and not path.is_file()):
            return "kept"
        current = _digest(_content(path))
        if current != change.before:
            if current != change.after and not force:
                return "kept"
            old = (self._folder / f"{change.before}.content").read_bytes() if change.before else None
            _put(path, old, "undo")
        if change.mode is not None and change.after is None:
            path.chmod(change.mode)
        with suppress(OSError):
            for folder in path.parents[: change.new_folders]:
                folder.rmdir()
        self._record_of(change.token).unlink()
        return "restored" if change.before else "removed"

    @contextmanager
    def _settled(self) -> Iterator[None]:
        """One change at a time, after finding out whether the last one, if it was cut off, landed."""
        make_folders(self._folder)
        self._folder.parent.chmod(0o700)
        with closing(FileLock(self._folder.parent / "lock")) as lock, lock:
            if self._pending.exists():
                change = json.decode(self._pending.read_bytes(), type=Change)
                path = self._root / change.path
                if _has_landed(change, _content(path) if path.is_file() else None):
                    self._pending.replace(self._record_of(change.token))
                else:
                    with suppress(OSError):
                        companion(path, "draft").unlink()
                    self._pending.unlink()
                sync_folder(self._folder)
            yield

    def _record_of(self, token: str) -> Path:
        return self._folder / f"{token}.change"

    def _store(self, file: Path, content: bytes) -> None:
        draft = self._folder / "draft"
        with draft.open("wb", buffering=0) as stream:
            write_synced(stream, content)
        draft.replace(file)
        sync_folder(self._folder)


def _has_landed(change: Change, content: bytes | None) -> bool:
    """Others may have added to the file since."""
    start = None if content is None else content[: change.size]
    return _digest(content) != change.before and _digest(start) == change.after


def _content(path: Path) -> bytes | None:
    if not path.exists():
        return None
    if not (path.is_file() or path.is_dir()):
        raise OSError("it is a pipe or a device, not a file")
    return path.read_bytes()


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _put(path: Path, content: bytes | None, address: str) -> None:
    if content is None:
        os.unlink(path)
        sync_folder(path.parent)
    else:
        save_whole(path, content, address)
