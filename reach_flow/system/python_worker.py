"""The run's side of one `standalone.worker`: its calls, what they print, and its death."""

import asyncio
import select
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from reach_flow.system import standalone
from reach_flow.system.children import Children
from reach_flow.system.descriptors import ensure_room
from reach_flow.system.standalone import wire
from reach_flow.system.streams import Channel, Pipe, Reader

Log = Callable[[str, str], None]
"""Takes whole lines and the name of their stream."""

# Besides the kinds in `wire`: this call killed its worker, or was in one that another may have killed.
DIED, LOST = -1, -2
_LAST_WORDS = 10
_MOMENT_MILLISECONDS = 1


class Reply(Struct, gc=False):
    kind: int
    content: Any = None
    cpu_seconds: float = 0.0


class PythonWorker:
    def __init__(self, children: Children, cwd: Path, environment: Mapping[str, str]) -> None:
        ensure_room()
        self.calls: dict[int, tuple[asyncio.Future[Reply], Log]] = {}
        self.takes_calls = True
        self.last_words: deque[str] = deque(maxlen=_LAST_WORDS)
        """The end of what reached stderr past `sys.stderr`, such as a C library's reason to abort."""
        self._children = children
        self._loop = asyncio.get_running_loop()
        self._last_number = 0
        self._on_main_thread = 0
        self._overflowing: list[tuple[int, str, bytes, int]] = []
        self._last_log: Log | None = None
        self._is_interrupted = False
        self._was_killed = False
        self._has_printed = False
        self._main = Channel(self._on_replies)
        self._overflow = Channel(self._on_replies)
        self._lines = {"stdout": wire.LineBuffer(), "stderr": wire.LineBuffer()}
        self._pipes = [Pipe(partial(self._on_output, stream)) for stream in self._lines]
        self._replies, self._printed = _watching([self._main]), _watching(self._pipes)
        files = {1: self._pipes[0].far_end, 2: self._pipes[1].far_end}
        files |= {wire.MAIN_DESCRIPTOR: self._main.far_end, wire.OVERFLOW_DESCRIPTOR: self._overflow.far_end}
        # `-u` also unbuffers C's stdout, whose lines would otherwise come long after their call.
        self.child = children.start(
            standalone.command("worker", "-P", "-u"), cwd, environment, files, self._on_end
        )

    def set_up(self, root: Path, folder: Path, environment: Mapping[str, str]) -> None:
        self._main.send(
            (str(root), str(folder), {str(name): str(value) for name, value in environment.items()})
        )

    def call(self, function: str, arguments: bytes, most_bytes: int, log: Log) -> asyncio.Future[Reply]:
        number = self._last_number = self._last_number + 1
        reply = self._loop.create_future()
        self.calls[number] = reply, log
        self._last_log = log
        request = (number, function, arguments, most_bytes)
        if self._on_main_thread not in self.calls:
            self._on_main_thread = number
            self._main.send(request)
        else:
            if not self._overflowing:
                self._loop.call_soon(self._send_overflow)
            self._overflowing.append(request)
        return reply

    def wait_a_moment(self) -> None:
        """Blocks the event loop, since going round it takes longer than a quick call."""
        if self._replies.poll(_MOMENT_MILLISECONDS):
            self._main.read()

    def retire(self) -> None:
        """Let it exit as a Python program does, once its calls are over."""
        self.takes_calls = False
        if not self.calls:
            self._main.hang_up()

    def expect_interrupt(self) -> None:
        """Whatever has not finished by now is cut off, however it ends."""
        self._main.drain()
        self._is_interrupted = True
        self.retire()

    async def kill(self) -> None:
        self.takes_calls = False
        self._was_killed = True
        await self._children.kill(self.child)

    def _send_overflow(self) -> None:
        requests, self._overflowing = self._overflowing, []
        self._overflow.send(requests)

    def _on_replies(self, replies: list[tuple[int, int, Any, float]]) -> None:
        self._read_output(to_the_end=len(replies) == len(self.calls))
        for number, kind, content, cpu_seconds in replies:
            if kind == wire.INTERRUPTED:
                self.takes_calls = False
            self._settle(number, Reply(kind, content, cpu_seconds))
        if not self.takes_calls:
            self.retire()

    def _settle(self, number: int, reply: Reply) -> None:
        future, _ = self.calls.pop(number)
        if not future.done():
            if self._is_interrupted:
                reply.kind = wire.INTERRUPTED
            elif reply.kind == wire.INTERRUPTED:
                reply = Reply(wire.FAILED, ("the Python process was sent SIGINT or SIGTERM", "", "", False))
            future.set_result(reply)

    def _on_end(self) -> None:
        self.takes_calls = False
        self._main.drain()
        self._read_output(to_the_end=True)
        self._main.close()
        self._overflow.close()
        for pipe in self._pipes:
            self._children.discard_output(pipe)
        kind = DIED if len(self.calls) == 1 and not self._was_killed else LOST
        for number in list(self.calls):
            self._settle(number, Reply(kind))

    def _read_output(self, *, to_the_end: bool) -> None:
        if self._printed.poll(0):
            for pipe in self._pipes:
                pipe.drain()
        if to_the_end and self._has_printed:
            self._has_printed = False
            for stream, lines in self._lines.items():
                if rest := lines.take_rest():
                    self._log_lines(stream, rest)

    def _on_output(self, stream: str, chunk: bytes) -> None:
        self._has_printed = True
        if lines := self._lines[stream].feed(chunk):
            self._log_lines(stream, lines[:-1])

    def _log_lines(self, stream: str, lines: bytes) -> None:
        by_call: dict[int, list[str]] = {}
        for line in lines.split(b"\n"):
            unmarked, mark, marked = line.rpartition(wire.PRINTED_BY)
            number, _, text = marked.partition(b" ")
            if mark and number.isdigit() and len(number) < 20:
                by_call.setdefault(int(number), []).append((unmarked + text).decode(errors="replace"))
            else:
                # Nothing tells whose it is, so it goes to the call that has run longest.
                by_call.setdefault(next(iter(self.calls), 0), []).append(line.decode(errors="replace"))
                if stream == "stderr":
                    self.last_words.append(line.decode(errors="replace"))
        for call, texts in by_call.items():
            if log := self.calls[call][1] if call in self.calls else self._last_log:
                log("\n".join(texts) + "\n", stream)


def _watching(readers: Sequence[Reader]) -> select.poll:
    poll = select.poll()
    for reader in readers:
        poll.register(reader.descriptor, select.POLLIN)
    return poll
