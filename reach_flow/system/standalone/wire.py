"""Messages and lines on a byte stream. Both ends are the same Python, so `marshal` is the format."""

import marshal
lazy from typing import Any

READ_SIZE = 1 << 16
# The last version of the format that writes a repeated value in full each time.
FLAT_MARSHAL = 2
_HEADER = 8

# To the supervisor.
START, SIGNAL = range(2)
# From the supervisor.
STARTED, NOT_STARTED, SIGNALLED, EXITED = range(4)
# From a Python worker.
RETURNED, FAILED, TOO_LARGE, INTERRUPTED, NOT_CALLED, WOULD_MOVE = range(6)
# A worker's sockets: calls for its main thread, with all replies, and calls for its other threads.
MAIN_DESCRIPTOR, OVERFLOW_DESCRIPTOR = 3, 4
# In a worker's stdout and stderr: the rest of the line is a call's number, a space, and what it printed.
PRINTED_BY = b"\0\x1e"


def pack(message: Any) -> bytes:
    body = marshal.dumps(message)
    return len(body).to_bytes(_HEADER) + body


class MessageBuffer:
    def __init__(self) -> None:
        self._bytes = bytearray()

    def feed(self, chunk: bytes) -> list[Any]:
        """The messages that this chunk completes."""
        waiting = self._bytes
        if not waiting and len(chunk) == _HEADER + int.from_bytes(chunk[:_HEADER]):
            return [marshal.loads(chunk[_HEADER:])]
        waiting += chunk
        messages = []
        while len(waiting) >= (end := _HEADER + int.from_bytes(waiting[:_HEADER])):
            messages.append(marshal.loads(memoryview(waiting)[_HEADER:end]))
            del waiting[:end]
        return messages


class LineBuffer:
    def __init__(self) -> None:
        self._unfinished: list[bytes] = []

    def feed(self, chunk: bytes) -> bytes:
        """The lines that this chunk completes, with their newlines."""
        end = chunk.rfind(b"\n") + 1
        lines = self.take_rest() + chunk[:end] if end else b""
        if end < len(chunk):
            self._unfinished.append(chunk[end:])
        return lines

    def take_rest(self) -> bytes:
        parts, self._unfinished = self._unfinished, []
        return b"".join(parts)
