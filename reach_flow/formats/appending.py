"""Appends to a file exactly once, whenever the process is killed and whoever else appends.

The file alone cannot say whose text it holds: two items may append the same line. So an appender, holding
the file's lock, first saves its *intent* (token, offset and bytes) beside the file, then appends, then
renames the intent to a *receipt* under its token. Whoever takes the lock next settles an intent that a crash
left. An append has landed exactly if its receipt exists, until the step has noted that and discards it.
"""

import fcntl
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from msgspec import DecodeError, Struct, msgpack

from reach_flow.core.fault_points import fault_point
from reach_flow.core.values import digest
from reach_flow.formats.saving import (
    companion,
    copy_access,
    make_folders,
    open_companion,
    sync_folder,
    write_synced,
)

# Our own items queue here; only another process makes one poll for the file's lock.
_TURN = threading.Lock()


class Landing(Struct, frozen=True):
    """Where an append went."""

    offset: int
    length: int
    digest: str

    def is_in(self, file: BinaryIO) -> bool:
        return digest(os.pread(file.fileno(), self.length, self.offset)) == self.digest


class _Intent(Struct, frozen=True):
    token: str
    offset: int
    addition: bytes

    def landing(self) -> Landing:
        return Landing(self.offset, len(self.addition), digest(self.addition))


class Append(Struct, frozen=True):
    path: Path
    """With its links resolved."""
    token: str
    """The same in every attempt at this append, and in no other."""
    address: str

    def land(self, addition_to: Callable[[BinaryIO | None], bytes], noted: Landing | None) -> Landing | None:
        """Appends unless an earlier attempt did. None if another process holds the file."""
        if not self.path.exists():
            addition_to(None)  # Data that cannot be written must not leave an empty file.
            make_folders(self.path.parent)
        with _TURN, self.path.open("a+b", buffering=0) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            self._settle(file)
            receipt = _load(self._receipt(self.token))
            earlier = receipt.landing() if receipt else noted
            # What landed is gone if the file has been rewritten since.
            if earlier and earlier.is_in(file):
                return earlier
            with self.path.open("rb") as buffered:
                addition = addition_to(buffered)
            return self._append(file, addition)

    def discard_receipt(self) -> None:
        self._receipt(self.token).unlink(missing_ok=True)

    def _append(self, file: BinaryIO, addition: bytes) -> Landing:
        status = os.fstat(file.fileno())
        intent, intent_path = _Intent(self.token, status.st_size, addition), companion(self.path, "intent")
        with open_companion(intent_path) as intent_file:
            try:
                copy_access(status, intent_file)
                write_synced(intent_file, msgpack.encode(intent))
                sync_folder(self.path.parent)
                fault_point("before_write", self.address)
                write_synced(file, addition)
            except OSError:
                file.truncate(intent.offset)
                intent_path.unlink()
                raise
        fault_point("after_write", self.address)
        intent_path.replace(self._receipt(self.token))
        return intent.landing()

    def _settle(self, file: BinaryIO) -> None:
        """Finishes an append that a crash cut short, or forgets one that had not begun."""
        intent_path = companion(self.path, "intent")
        if intent := _load(intent_path):
            found = os.pread(file.fileno(), len(intent.addition), intent.offset)
            # Anything else there is someone else's, and stays.
            if found and intent.addition.startswith(found):
                write_synced(file, intent.addition[len(found) :])
                intent_path.replace(self._receipt(intent.token))
        intent_path.unlink(missing_ok=True)

    def _receipt(self, token: str) -> Path:
        return companion(self.path, f"{token}.receipt")


def _load(path: Path) -> _Intent | None:
    """None also for an intent that was only half saved: its append had not begun."""
    try:
        return msgpack.decode(path.read_bytes(), type=_Intent)
    except FileNotFoundError, DecodeError:
        return None
