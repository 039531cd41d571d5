"""The `mcp` step: a call to a tool of an MCP server."""

import shlex
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from typing import Any, ClassVar

from msgspec import field

from reach_flow.core.errors import StepError, how_to_install
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind
from reach_flow.core.limits import output_too_large
from reach_flow.core.units import parse_duration
from reach_flow.core.values import Json, encode
lazy from reach_flow.steps.mcp_client import Connection, Connections, Endpoint
lazy from reach_flow.steps.mcp_stdio import Program

_SCHEMES = ("http://", "https://")
_PLACES = ("server", "command", "url")
# Enough for a program to start and to find its own files.
_INHERITED = (
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
)


class Mcp(StepKind, frozen=True, kw_only=True):
    """Call `tool` with the arguments in `with`, and output its result. Without `tool`, list the tools."""

    shorthand: ClassVar[str] = "server"
    beside: ClassVar[tuple[str, ...]] = ("with",)
    changes_world: ClassVar[bool] = True
    default_timeout: ClassVar[float | None] = 300

    server: str = ""
    """A command line or a URL."""
    command: str | list[str] = ""
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = "."
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    start_timeout: str = "60s"
    tool: str | None = None
    arguments: dict[str, Json] = field(name="with", default_factory=dict)

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterable[SettingFault]:
        if find_spec("mcp") is None:
            yield SettingFault("server", "MCP needs the extra `mcp`", how_to_install("mcp"))
        if sum(map(ctx.is_written, _PLACES)) != 1:
            fix = "write `mcp: {command: ...}` or `mcp: {url: ...}`"
            yield SettingFault("url", "`mcp` needs either a `command` or a `url`", fix)
        for key, owner, other in (
            ("env", "command", "url"),
            ("cwd", "command", "url"),
            ("headers", "url", "command"),
        ):
            if ctx.is_written(key) and ctx.is_written(other):
                yield SettingFault(key, f"`{key}` is for a server with a `{owner}`", "remove it")
        if ctx.is_written("with") and not ctx.is_written("tool"):
            yield SettingFault("with", "`with` needs a `tool`", "write `mcp: {command: ..., tool: NAME}`")
        if not known.get("url", _SCHEMES[0]).startswith(_SCHEMES):
            yield SettingFault("url", "`url` must start with http:// or https://")
        try:
            parse_duration(known.get("start_timeout", 1))
        except ValueError as error:
            yield SettingFault("start_timeout", f"`start_timeout`: {error}")

    def basis(self, ctx: StepContext) -> Basis:
        server = [self.server or self.command or self.url, self.env, self.cwd, self.headers]
        return Basis({"its server": server, "its tool": self.tool, "`with`": self.arguments})

    async def run(self, ctx: StepContext) -> Outcome:
        if self.tool is None:
            return Outcome(await self.tools(ctx))
        output = await (await self._connection(ctx)).call(self.tool, self.arguments)
        if len(encode(output)) > ctx.max_output:
            raise output_too_large(ctx.max_output)
        return Outcome(output)

    async def tools(self, ctx: StepContext) -> list[Json]:
        """Each with its `name`, `description` and `parameters`."""
        return (await self._connection(ctx)).tools

    async def _connection(self, ctx: StepContext) -> Connection:
        server: Endpoint | Program
        try:
            seconds = parse_duration(self.start_timeout)
            if self.url or self.server.startswith(_SCHEMES):
                server = Endpoint(self.url or self.server, self.headers)
            else:
                command = self.command or self.server
                inherited = {name: ctx.environment[name] for name in _INHERITED if name in ctx.environment}
                words = shlex.split(command) if isinstance(command, str) else command
                server = Program(words, str(ctx.root / self.cwd), inherited | self.env)
        except ValueError as error:
            raise StepError(f"`mcp` has a bad setting: {error}", permanent=True, happened=False) from None
        return await ctx.service(Connections).to(server, seconds, ctx.log)
