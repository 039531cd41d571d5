"""Running a program to its end, with its output collected and passed on as it comes."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from reach_flow.core import limits
from reach_flow.core.errors import Stopped
from reach_flow.system.children import Child, Children
from reach_flow.system.descriptors import ensure_room, unnamed_file
from reach_flow.system.standalone.wire import LineBuffer
from reach_flow.system.streams import Pipe

_ATTACHMENT_DESCRIPTORS = (3, 4, 5)
# When the main process has exited and another still holds its pipes, that may be a `tee` about to finish
# or a server that never will. It is heard until it falls quiet, and no longer than the limit.
_QUIET_SECONDS = 0.25
_AFTERMATH_SECONDS = 1.0


class Finished(Struct, frozen=True):
    exit_code: int
    """Negative for a signal."""
    stdout: bytes
    stderr: bytes


class Processes:
    """The service that runs programs. Whatever they leave in the background lives until it closes."""

    def __init__(self) -> None:
        self._children = Children()
        self._running: set[Child] = set()
        self._interrupted: set[Child] = set()

    def warm_up(self) -> None:
        self._children.warm_up()

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdin: bytes = b"",
        attachments: Sequence[bytes] = (),
        max_output: int,
        on_stdout: Callable[[bytes], None],
        on_stderr: Callable[[bytes], None],
    ) -> Finished:
        """Run a program, which reads its attachments from descriptors 3, 4 and 5.

        The callbacks get one or more whole lines at a time, and an unfinished last one at the end.
        Raises OSError if it cannot start, `Stopped` if it was interrupted, and `StepError` past a limit.
        Cancelling kills it, with all that it started.
        """
        ensure_room()
        files = _input_files(stdin, attachments)
        progress = asyncio.Event()
        stdout = _Capture("the output", max_output, on_stdout, progress)
        stderr = _Capture("stderr", max_output, on_stderr, progress)
        files |= {1: stdout.pipe.far_end, 2: stderr.pipe.far_end}
        child = self._children.start(argv, cwd, env, files, progress.set)
        self._running.add(child)
        try:
            await _wait_for_end(child, stdout, stderr, progress)
        except BaseException:
            await self._children.kill(child)
            raise
        finally:
            was_interrupted = child in self._interrupted
            self._running.discard(child)
            self._interrupted.discard(child)
            self._children.discard_output(stdout.pipe)
            self._children.discard_output(stderr.pipe)
            stdout.pass_on_last_line()
            stderr.pass_on_last_line()
        if child.start_error:
            raise child.start_error
        if was_interrupted:
            raise Stopped
        return Finished(child.exit_code, stdout.take(), stderr.take())

    def interrupt(self, signal_number: int) -> None:
        unfinished = {child for child in self._running if not child.ended.done()}
        self._interrupted |= unfinished
        self._children.signal(unfinished, signal_number)

    async def close(self) -> None:
        await self._children.close()


class _Capture:
    def __init__(
        self, name: str, max_size: int, on_lines: Callable[[bytes], None], progress: asyncio.Event
    ) -> None:
        self.pipe = Pipe(self._on_chunk)
        self.chunks: list[bytes] = []
        self.size = 0
        self._name = name
        self._max_size = max_size
        self._on_lines = on_lines
        self._progress = progress
        self._lines = LineBuffer()
        self._error: Exception | None = None

    def take(self) -> bytes:
        """Its pipe refers back to it, so the chunks would stay until the next garbage collection."""
        chunks, self.chunks = self.chunks, []
        return b"".join(chunks)

    def raise_any_error(self) -> None:
        if self._error:
            raise self._error

    def pass_on_last_line(self) -> None:
        if not self._error and (rest := self._lines.take_rest()):
            self._on_lines(rest)

    def _on_chunk(self, chunk: bytes) -> None:
        if self._error:
            return
        self.size += len(chunk)
        try:
            if self.size > self._max_size:
                raise limits.output_too_large(self._max_size, self._name)
            self.chunks.append(chunk)
            if lines := self._lines.feed(chunk):
                self._on_lines(lines)
        except Exception as error:
            # Raised here, it would reach the event loop and not the caller of `run`.
            self._error = error
        if self._error or not chunk:
            self._progress.set()


def _input_files(stdin: bytes, attachments: Sequence[bytes]) -> dict[int, int]:
    contents = dict(zip(_ATTACHMENT_DESCRIPTORS[: len(attachments)], attachments, strict=True))
    if stdin:
        contents[0] = stdin
    files: dict[int, int] = {}
    try:
        for target, content in contents.items():
            files[target] = unnamed_file(content)
    except OSError:
        for descriptor in files.values():
            os.close(descriptor)
        raise
    return files


async def _wait_for_end(child: Child, stdout: _Capture, stderr: _Capture, progress: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()

    async def wait_until(is_over: Callable[[], bool]) -> None:
        while True:
            stdout.raise_any_error()
            stderr.raise_any_error()
            if is_over():
                return
            progress.clear()
            await progress.wait()

    def pipes_are_closed() -> bool:
        return not (stdout.pipe.is_open or stderr.pipe.is_open)

    await wait_until(child.ended.done)
    deadline = loop.time() + _AFTERMATH_SECONDS
    while not pipes_are_closed() and loop.time() < deadline:
        size = stdout.size + stderr.size
        try:
            async with asyncio.timeout(_QUIET_SECONDS):
                await wait_until(pipes_are_closed)
        except TimeoutError:
            stdout.pipe.drain()
            stderr.pipe.drain()
            if size == stdout.size + stderr.size:
                break
    stdout.raise_any_error()
    stderr.raise_any_error()
