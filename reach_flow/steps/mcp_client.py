"""A run's connections to MCP servers: one for each, made on first use and again if it is lost."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json, encode_sorted
from reach_flow.steps.mcp_stdio import Program, StdioServer
from reach_flow.system.children import Children

_CLOSING_SECONDS = 3
# Or the SDK prints tracebacks for failures that the step reports anyway.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Endpoint(Struct, frozen=True):
    url: str
    headers: dict[str, str]

    def __str__(self) -> str:
        """Without the parts that may hold a key."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class Connection:
    """The SDK must be entered and left by one task, so each connection has its own."""

    def __init__(
        self, server: Endpoint | Program, children: Children, seconds: float, log: Callable[[str], None]
    ) -> None:
        self.log = log
        """That of the step which used it last."""
        self.tools: list[Json] = []
        self._server = server
        self._process = (
            StdioServer(server, children, lambda text: self.log(text))
            if isinstance(server, Program)
            else None
        )
        self._client: Client | None = None
        self._failure: str | None = None
        self._refusal: str | None = None
        self._settled, self._leaving = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(self._hold(seconds))

    @property
    def is_lost(self) -> bool:
        has_ended = self._client is not None and self._process is not None and not self._process.is_listening
        return has_ended or self._task.done() or self._leaving.is_set()

    async def ready(self) -> None:
        await self._settled.wait()
        if self._client is None:
            fix = "try its command in a terminal" if self._process else "check its `url` and `headers`"
            message = f"the MCP server `{self._server}` did not start: {self._failure}"
            if not self._process:
                message = f"cannot connect to the MCP server `{self._server}`: {self._failure}"
            raise StepError(message, fix=fix, detail=self._last_words(), happened=False)

    async def call(self, tool: str, arguments: dict[str, Json]) -> Json:
        assert self._client
        try:
            result = await self._client.call_tool(tool, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED:
                raise StepError(f"{tool} failed: {error.message}") from None
            self._leaving.set()
            message = f"the MCP server `{self._server}` gave no result for {tool}: {self._why(error)}"
            raise StepError(message, detail=self._last_words()) from None
        text = "\n".join(map(_as_text, result.content))
        if result.is_error:
            raise StepError(text or f"{tool} failed")
        data = result.structured_content
        # The SDK's servers wrap whatever is not a mapping.
        return text if data is None else data["result"] if _is_wrapped(data) else data

    async def close(self) -> None:
        self._leaving.set()
        if self._client:
            await asyncio.wait([self._task], timeout=_CLOSING_SECONDS)
        self._task.cancel()
        await asyncio.wait([self._task], timeout=_CLOSING_SECONDS)

    async def _hold(self, seconds: float) -> None:
        transport = self._process.streams() if self._process else self._http_streams()
        deadline = asyncio.timeout(seconds)
        try:
            async with deadline, Client(transport, cache=None) as client:
                self.tools = [tool async for tool in _listed(client)]
                deadline.reschedule(None)
                self._client = client
                self._settled.set()
                await self._leaving.wait()
        except Exception as error:
            too_slow = f"it did not answer within its `start_timeout` of {seconds:g} s"
            self._failure = too_slow if deadline.expired() else self._why(error)
        finally:
            self._settled.set()

    @asynccontextmanager
    async def _http_streams(self) -> AsyncIterator[Any]:
        async def note_refusal(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._refusal = (
                    f"HTTP {response.status_code} {response.reason_phrase}" if response.is_error else None
                )

        assert isinstance(self._server, Endpoint)
        # Steps have their own timeouts.
        http = httpx2.AsyncClient(
            headers=self._server.headers, timeout=None, event_hooks={"response": [note_refusal]}
        )
        async with http, streamable_http_client(self._server.url, http_client=http) as streams:
            yield streams

    def _why(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        is_answer = isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED
        ending = self._process.ending if self._process and not is_answer else None
        return ending or self._refusal or str(error) or type(error).__name__

    def _last_words(self) -> str:
        return "\n".join(self._process.last_words) if self._process else ""


class Connections:
    def __init__(self) -> None:
        self._children = Children()
        self._current: dict[bytes, Connection] = {}
        self._all: list[Connection] = []

    async def to(self, server: Endpoint | Program, seconds: float, log: Callable[[str], None]) -> Connection:
        key = encode_sorted(server)
        if key not in self._current or self._current[key].is_lost:
            self._current[key] = Connection(server, self._children, seconds, log)
            self._all.append(self._current[key])
        connection = self._current[key]
        connection.log = log
        await connection.ready()
        return connection

    def interrupt(self, signal_number: int) -> None:
        """A call may still finish. One that is cancelled is cancelled on its server too."""

    async def close(self) -> None:
        try:
            await asyncio.gather(*(connection.close() for connection in self._all))
        finally:
            await self._children.close()


async def _listed(client: Client) -> AsyncIterator[Json]:
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            yield {"name": tool.name, "description": tool.description or "", "parameters": tool.input_schema}
        if not (cursor := page.next_cursor):
            return


def _is_wrapped(data: Json) -> bool:
    return isinstance(data, dict) and data.keys() == {"result"}


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case (
            types.ResourceLink(uri=uri) | types.EmbeddedResource(resource=types.BlobResourceContents(uri=uri))
        ):
            return f"[resource: {uri}]"
    return f"[{block.type} left out]"
