"""A worker's `sys.stdout` and `sys.stderr`, which mark each line with the call that printed it.

The lines share a pipe with what C code and child processes write, so all keep their order.
"""

import _thread
import io
import posix
import sys
from _contextvars import ContextVar

from . import wire

current_call: ContextVar[int] = ContextVar("current_call", default=0)
"""Zero in a thread that the function started itself."""


class MarkedLines(io.BufferedIOBase):
    def __init__(self, name: str, descriptor: int) -> None:
        self.name = f"<{name}>"
        self._descriptor = descriptor
        # A copy of our own, so that marks never land in a file to which the user points the descriptor.
        self._pipe = posix.dup(descriptor)
        self._start_afresh()
        posix.register_at_fork(after_in_child=self._start_afresh)
        # Kept here because a wrapper closes its buffer once it is dropped.
        self._text = io.TextIOWrapper(self, "utf-8", "backslashreplace", write_through=True)
        setattr(sys, name, self._text)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        """Later calls still need it."""

    def write(self, data: bytes) -> int:  # type: ignore[override]
        call, chunk = current_call.get(), bytes(data)
        with self._lock:
            if call not in self._unfinished:
                self._unfinished[call] = wire.LineBuffer()
            self._send(call, self._unfinished[call].feed(chunk))
        return len(chunk)

    def finish(self, call: int) -> None:
        """Pass on a last line that has no newline."""
        if self._unfinished:
            with self._lock:
                for number in (call, 0):
                    if (lines := self._unfinished.pop(number, None)) and (rest := lines.take_rest()):
                        self._send(number, rest + b"\n")

    def _send(self, call: int, lines: bytes) -> None:
        if lines:
            mark = b"%s%d " % (wire.PRINTED_BY, call)
            write_all(self._pipe, mark + lines[:-1].replace(b"\n", b"\n" + mark) + b"\n")

    def _start_afresh(self) -> None:
        self._unfinished: dict[int, wire.LineBuffer] = {}
        self._lock = _thread.RLock()


def write_all(descriptor: int, data: bytes) -> None:
    unwritten = memoryview(data)
    while unwritten:
        unwritten = unwritten[posix.write(descriptor, unwritten) :]
