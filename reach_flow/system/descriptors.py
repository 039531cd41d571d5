"""Pipes, sockets and unnamed files for children, within the limit on open files."""

import os
import resource
import socket
import sys
from contextlib import suppress
lazy from ctypes import CDLL, get_errno
lazy from tempfile import TemporaryFile

from reach_flow.core.errors import StepError

# Left for the database, the log and the files of other steps.
_RESERVE = 48
_MFD_CLOEXEC = 1


def ensure_room() -> None:
    """Make room for one more child, raising the soft limit if need be, or say that there is none."""
    lowest_free = os.open(os.devnull, os.O_RDONLY)
    os.close(lowest_free)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or lowest_free + _RESERVE < soft:
        return
    wanted = 2 * soft if hard == resource.RLIM_INFINITY else min(2 * soft, hard)
    if wanted > soft:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return
    raise StepError(
        f"too many processes at once for the limit of {soft} open files",
        fix="lower `max_concurrent`, or raise the limit with `ulimit -n`",
    )


def unnamed_file(content: bytes) -> int:
    """A descriptor at the start of a file that no folder lists."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("reach-flow")
    elif sys.platform == "linux":
        # conda's and uv's Pythons lack the call, and a sandbox would not let a shell open a file in /tmp.
        if (descriptor := CDLL(None, use_errno=True).memfd_create(b"reach-flow", _MFD_CLOEXEC)) < 0:
            raise OSError(get_errno(), os.strerror(get_errno()))
    else:
        with TemporaryFile() as temporary:
            descriptor = os.dup(temporary.fileno())
    try:
        unwritten = memoryview(content)
        while unwritten:
            unwritten = unwritten[os.write(descriptor, unwritten) :]
        os.lseek(descriptor, 0, os.SEEK_SET)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def socket_pair() -> tuple[socket.socket, int]:
    """Our end, which never blocks, and a descriptor for the child's."""
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    return ours, theirs.detach()
