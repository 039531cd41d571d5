"""MCP's stdio transport. The SDK's own starts a process that would survive a killed run."""

import asyncio
import math
import os
import shlex
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter
from msgspec import Struct

from reach_flow.system.children import Child, Children
from reach_flow.system.standalone.wire import LineBuffer
from reach_flow.system.streams import Pipe

# How long a server may take to tidy up once its input has ended.
_EXIT_SECONDS = 2


class Program(Struct, frozen=True):
    argv: list[str]
    cwd: str
    env: dict[str, str]

    def __str__(self) -> str:
        return shlex.join(self.argv)


class StdioServer:
    def __init__(self, program: Program, children: Children, log: Callable[[str], None]) -> None:
        self._program = program
        self._children = children
        self._log = log
        self._child: Child | None = None
        self._stdout, self._stderr = LineBuffer(), LineBuffer()
        self._received, self._incoming = anyio.create_memory_object_stream[SessionMessage](math.inf)
        self.last_words: deque[str] = deque(maxlen=20)
        self.is_listening = True

    @property
    def ending(self) -> str | None:
        """Why the process is not there, if it is not."""
        if self._child is None or not self._child.ended.done():
            return None
        code, error = self._child.exit_code, self._child.start_error
        if error:
            return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
        return f"it exited with code {code}" if code >= 0 else f"it was killed by signal {-code}"

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](math.inf)
        far_end, ours = os.pipe()
        stdin, _ = await asyncio.get_running_loop().connect_write_pipe(
            asyncio.Protocol, os.fdopen(ours, "wb", 0)
        )
        stdout, stderr = Pipe(self._on_stdout), Pipe(self._on_stderr)

        def on_end() -> None:
            # A process that it started may still hold the pipes.
            stdout.drain()
            stderr.drain()
            self._hang_up()

        program, files = self._program, {0: far_end, 1: stdout.far_end, 2: stderr.far_end}
        child = self._child = self._children.start(
            program.argv, Path(program.cwd), program.env, files, on_end
        )
        sending = asyncio.create_task(_send(to_send, stdin))
        try:
            yield self._incoming, outgoing
        finally:
            sending.cancel()
            stdin.close()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([child.ended], timeout=_EXIT_SECONDS)
                await self._children.kill(child)
            stdout.close()
            stderr.close()

    def _hang_up(self) -> None:
        self.is_listening = False
        self._received.close()

    def _on_stdout(self, chunk: bytes) -> None:
        for line in self._stdout.feed(chunk or b"\n").splitlines():
            try:
                message = jsonrpc_message_adapter.validate_json(line)
            except ValueError:
                self._note(line)
            else:
                with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    self._received.send_nowait(SessionMessage(message))

    def _on_stderr(self, chunk: bytes) -> None:
        self._note(self._stderr.feed(chunk or b"\n"))

    def _note(self, lines: bytes) -> None:
        if text := lines.decode(errors="replace").rstrip():
            self.last_words += text.splitlines()
            self._log(f"{text}\n")


async def _send(messages: ObjectReceiveStream[SessionMessage], stdin: asyncio.WriteTransport) -> None:
    async with messages:
        async for each in messages:
            if not stdin.is_closing():
                stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
