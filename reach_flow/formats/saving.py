"""Saves a file so that a crash leaves the old content or the new, never a part."""

import errno
import fcntl
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from reach_flow.core.fault_points import fault_point
from reach_flow.core.values import digest


def save_whole(path: Path, content: bytes, address: str) -> None:
    """`path` has its links resolved. `address` names the step, for the fault points."""
    make_folders(path.parent)
    old = path.stat() if path.exists() else None
    # A rename needs only the folder's permission, and would replace a file that was made read-only.
    if old and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    draft = companion(path, "draft")
    with _claim(draft) as file:
        try:
            if old:
                copy_access(old, file)
            file.truncate(0)
            write_synced(file, content)
            fault_point("before_write", address)
            draft.replace(path)
        except OSError:
            draft.unlink()
            raise
    sync_folder(path.parent)
    fault_point("after_write", address)


def companion(path: Path, purpose: str) -> Path:
    """A hidden file beside `path`. Its name is fixed, so that the attempt after a crash finds it."""
    return path.with_name(f".reach-flow-{digest(os.fsencode(path.name))}.{purpose}")


def open_companion(path: Path) -> BinaryIO:
    return open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "wb", buffering=0)


def _claim(draft: Path) -> BinaryIO:
    """Opens the draft once no other writer of the same file is using it."""
    while True:
        file = open_companion(draft)
        fcntl.flock(file, fcntl.LOCK_EX)
        with suppress(FileNotFoundError):
            # Otherwise the writer that we waited for has renamed this one into place.
            if os.path.samestat(os.fstat(file.fileno()), draft.stat()):
                return file
        file.close()


def copy_access(model: os.stat_result, file: BinaryIO) -> None:
    # Only root may give a file away, and some file systems have no modes.
    with suppress(PermissionError):
        os.fchown(file.fileno(), model.st_uid, model.st_gid)
    with suppress(PermissionError):
        os.fchmod(file.fileno(), stat.S_IMODE(model.st_mode))


def write_synced(file: BinaryIO, content: bytes) -> None:
    """The file is unbuffered, so that nothing more reaches it after a failure."""
    rest = memoryview(content)
    while rest:
        rest = rest[file.write(rest) :]
    os.fsync(file.fileno())


def make_folders(folder: Path) -> None:
    if not folder.is_dir():
        make_folders(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
