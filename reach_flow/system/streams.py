"""The run's ends of pipes and sockets, read straight from the event loop: no threads, no transports."""

import asyncio
import errno
import os
import socket
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from reach_flow.system.descriptors import socket_pair
from reach_flow.system.standalone import wire

# More than a pipe or socket holds, so that `drain` ends even if the writer never pauses.
_MOST_READS = 32


class Reader:
    """Passes on each chunk that comes, and then an empty one at the end."""

    def __init__(self, descriptor: int, on_chunk: Callable[[bytes], None]) -> None:
        self.descriptor = descriptor
        self.on_chunk = on_chunk
        self.is_open = True
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(descriptor, self.read)

    def drain(self) -> None:
        """Pass on what has been written so far, without waiting for the loop to notice it."""
        for _ in range(_MOST_READS):
            if not self.read():
                return

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._loop.remove_reader(self.descriptor)
            self._release()

    def _release(self) -> None:
        os.close(self.descriptor)

    def read(self) -> bool:
        """Whether there was anything."""
        if not self.is_open:
            return False
        try:
            chunk = os.read(self.descriptor, wire.READ_SIZE)
        except BlockingIOError:
            return False
        except ConnectionError:
            chunk = b""
        if not chunk:
            self.close()
        self.on_chunk(chunk)
        return True


class Pipe(Reader):
    """A child's stdout or stderr. `far_end` is for the child."""

    def __init__(self, on_chunk: Callable[[bytes], None]) -> None:
        ours, self.far_end = os.pipe()
        os.set_blocking(ours, False)
        super().__init__(ours, on_chunk)


class Channel(Reader):
    """Messages to and from a standalone program. `far_end` is for the program."""

    def __init__(self, on_message: Callable[[Any], None], on_end: Callable[[], None] = lambda: None) -> None:
        self._socket, self.far_end = socket_pair()
        self._on_message = on_message
        self._on_end = on_end
        self._incoming = wire.MessageBuffer()
        self._outgoing: deque[tuple[memoryview, Sequence[int]]] = deque()
        self._is_blocked = False
        super().__init__(self._socket.fileno(), self._receive)

    def send(self, message: Any, descriptors: Sequence[int] = ()) -> None:
        """Never waits. The descriptors must stay open until the other side has answered."""
        if self.is_open:
            self._outgoing.append((memoryview(wire.pack(message)), descriptors))
            if not self._is_blocked:
                self._write()

    def hang_up(self) -> None:
        """Let the other side read an end, and go on listening."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def _receive(self, chunk: bytes) -> None:
        for message in self._incoming.feed(chunk):
            self._on_message(message)
        if not chunk:
            self._on_end()

    def _write(self) -> None:
        outgoing = self._outgoing
        try:
            while outgoing:
                data, descriptors = outgoing[0]
                if descriptors:
                    sent = socket.send_fds(self._socket, [data], descriptors)
                else:
                    sent = self._socket.send(data)
                if sent == len(data):
                    outgoing.popleft()
                else:
                    outgoing[0] = (data[sent:], ())
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.ENOBUFS, errno.EMSGSIZE, errno.ETOOMANYREFS):
                # The other side is gone, which the reading half reports.
                outgoing.clear()
                self.hang_up()
        if outgoing or self._is_blocked:
            self._set_blocked(bool(outgoing))

    def _set_blocked(self, is_blocked: bool) -> None:
        if is_blocked and not self._is_blocked:
            self._loop.add_writer(self.descriptor, self._write)
        elif self._is_blocked and not is_blocked:
            self._loop.remove_writer(self.descriptor)
        self._is_blocked = is_blocked

    def _release(self) -> None:
        self._set_blocked(False)
        self._outgoing.clear()
        self._socket.close()
