"""Child processes that cannot outlive the run: the run's side of `standalone.supervisor`."""

import asyncio
import errno
import os
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from reach_flow.system import standalone
from reach_flow.system.standalone import wire
from reach_flow.system.streams import Channel, Reader

# A process stuck in the kernel (a dead network disk) must not hang the run.
_KILL_WAIT_SECONDS = 2


class Child:
    def __init__(self, number: int, files: Iterable[int], on_end: Callable[[], None]) -> None:
        self.number = number
        self.pid: int | None = None
        self.exit_code = 0
        """Negative for a signal."""
        self.start_error: OSError | None = None
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Await it through `asyncio.wait`, which does not cancel it."""
        self._files = list(files)
        self._on_end = on_end

    def close_files(self) -> None:
        while self._files:
            os.close(self._files.pop())

    def end(self) -> None:
        self.close_files()
        self.ended.set_result(None)
        self._on_end()


class Children:
    """Each child leads a session of its own. All in it die with `close`, or with this process."""

    def __init__(self) -> None:
        self._supervisor: subprocess.Popen[bytes] | None = None
        self._channel: Channel | None = None
        self._supervisor_ended = asyncio.Event()
        self._numbers = count(1)
        self._running: dict[int, Child] = {}
        self._signals_on_their_way: deque[asyncio.Future[None]] = deque()
        self._left_open: set[Reader] = set()
        self._last_env: tuple[dict[str, str], dict[bytes, bytes]] = {}, {}

    def warm_up(self) -> None:
        # If it cannot start now, the first child's start says why.
        with suppress(OSError):
            self._channel = self._channel or self._start_supervisor()

    def start(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        files: Mapping[int, int],
        on_end: Callable[[], None],
    ) -> Child:
        """Start a child without waiting. `files[n]` becomes its descriptor n, and is closed here."""
        child = Child(next(self._numbers), files.values(), on_end)
        try:
            request = (wire.START, child.number, *self._as_bytes(argv, cwd, env), list(files))
            (self._channel or self._start_supervisor()).send(request, list(files.values()))
        except OSError as error:
            child.start_error = error
            asyncio.get_running_loop().call_soon(child.end)
        else:
            self._running[child.number] = child
        return child

    def signal(self, children: Iterable[Child], signal_number: int) -> asyncio.Future[None]:
        """Signal these children and all that they started. The future is done once they have been."""
        sent = asyncio.get_running_loop().create_future()
        if self._channel:
            self._signals_on_their_way.append(sent)
            self._channel.send((wire.SIGNAL, {child.number for child in children}, int(signal_number)))
        else:
            sent.set_result(None)
        return sent

    async def kill(self, child: Child) -> None:
        await asyncio.wait([self.signal([child], signal.SIGKILL), child.ended], timeout=_KILL_WAIT_SECONDS)

    def discard_output(self, pipe: Reader) -> None:
        """Keep reading for a background process, which would otherwise block or die of SIGPIPE."""

        def discard(chunk: bytes) -> None:
            if not chunk:
                self._left_open.discard(pipe)

        if pipe.is_open:
            pipe.on_chunk = discard
            self._left_open.add(pipe)

    async def close(self) -> None:
        try:
            if self._channel:
                self._channel.hang_up()
                await self._supervisor_ended.wait()
        finally:
            while self._left_open:
                self._left_open.pop().close()

    def _as_bytes(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]
    ) -> tuple[list[bytes], bytes, dict[bytes, bytes]]:
        encode = os.fsencode
        if not argv:
            raise OSError(errno.ENOENT, "no program was named")
        try:
            if env != self._last_env[0]:
                self._last_env = dict(env), {encode(name): encode(value) for name, value in env.items()}
            return [encode(word) for word in argv], encode(cwd.absolute()), self._last_env[1]
        except UnicodeEncodeError as error:
            raise OSError(errno.EINVAL, f"text cannot be passed in the {error.encoding} encoding") from None

    def _start_supervisor(self) -> Channel:
        channel = Channel(self._on_event, self._on_supervisor_end)
        try:
            self._supervisor = subprocess.Popen(
                # Lazy imports halve what `subprocess` costs it.
                standalone.command("supervisor", "-S", "-P", "-Xlazy_imports=all"),
                stdin=channel.far_end,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
                # Out of reach of whatever kills the run's process group.
                start_new_session=True,
            )
        except OSError:
            channel.close()
            raise
        finally:
            os.close(channel.far_end)
        self._supervisor_ended.clear()
        self._channel = channel
        return channel

    def _on_event(self, message: tuple[int, int, Any]) -> None:
        event, number, detail = message
        if event == wire.SIGNALLED:
            self._signals_on_their_way.popleft().set_result(None)
        elif event == wire.STARTED:
            self._running[number].pid = detail
            self._running[number].close_files()
        else:
            child = self._running.pop(number)
            if event == wire.EXITED:
                child.exit_code = detail
            else:
                code, reason, path = detail
                child.start_error = OSError(code, reason, os.fsdecode(path))
            child.end()

    def _on_supervisor_end(self) -> None:
        assert self._supervisor
        was_killed = self._supervisor.wait() < 0
        orphans, self._running, self._channel = self._running, {}, None
        while self._signals_on_their_way:
            self._signals_on_their_way.popleft().set_result(None)
        for child in orphans.values():
            child.exit_code = -signal.SIGKILL
            if child.pid is None:
                child.start_error = OSError(errno.ECHILD, "the process that starts programs has died")
            elif was_killed:
                with suppress(OSError):
                    os.killpg(child.pid, signal.SIGKILL)
            child.end()
        self._supervisor_ended.set()
