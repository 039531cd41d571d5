"""The protocol, on stdin and stdout."""

import asyncio
import os
import signal
import sys
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from reach_flow import api
from reach_flow.core.errors import ReachFlowError, UsageError
from reach_flow.core.values import as_text
from reach_flow.mcp import results
from reach_flow.mcp.offers import STATUS_TOOL, Offers
from reach_flow.mcp.runs import Runs, Watcher

_STATUS = types.Tool(
    name=STATUS_TOOL,
    description="A session's status, its steps and its output. Runs nothing.",
    input_schema={
        "type": "object",
        "properties": {
            "session": {"type": "string"},
            "step": {"type": "string", "description": "Give this step's output instead of the workflow's."},
        },
        "required": ["session"],
    },
    annotations=types.ToolAnnotations(read_only_hint=True),
)


class _Handlers:
    def __init__(self, offers: Offers, runs: Runs, command: results.Command) -> None:
        self._offers = offers
        self._runs = runs
        self._command = command

    async def list_tools(self, context: Any, params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=name, description=offer.description, input_schema=offer.schema)
            for name, offer in sorted((await self._offers.all()).items())
        ]
        return types.ListToolsResult(tools=[*tools, _STATUS])

    async def call_tool(self, context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        arguments, watcher = params.arguments or {}, Watcher()

        async def report(count: int, message: str) -> None:
            await context.session.report_progress(count, message=message)

        try:
            if params.name == STATUS_TOOL:
                return await self._status(arguments)
            offer = await self._offers.named(params.name)
            request = self._offers.request(offer, arguments)
            watcher.session = request.session
            result = await self._runs.run(request, watcher, report)
        except ReachFlowError as error:
            return results.of_error(error, watcher.session)
        again = f'call {offer.name} with the same arguments and {offer.session_argument} "{result.session}"'
        return results.of_run(result, watcher.waits, again, self._command)

    async def _status(self, arguments: dict[str, Any]) -> types.CallToolResult:
        if not arguments.get("session"):
            raise UsageError('the argument "session" is required', fix="give that of an earlier result")
        session, step = as_text(arguments["session"]), as_text(arguments.get("step") or "")
        return await asyncio.to_thread(results.of_session, self._offers.place, session, step)


async def serve(place: api.Place, access: api.Access, command: results.Command) -> None:
    """Until the client closes stdin. What still runs then is paused."""
    runs, loop = Runs(), asyncio.get_running_loop()
    offers = Offers(place, access, lambda text: print(text, file=sys.stderr, flush=True))
    handlers = _Handlers(offers, runs, command)
    server: Server[Any] = Server(
        "reach-flow",
        version=version("reach-flow"),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )

    def leave(number: int) -> None:
        # The thread that reads stdin cannot be cancelled, and would keep the process alive.
        loop.create_task(runs.stop(number)).add_done_callback(lambda _: os._exit(128 + number))

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, leave, number)
    try:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
    finally:
        await runs.stop(signal.SIGINT)
