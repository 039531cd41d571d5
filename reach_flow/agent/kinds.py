"""The settings of an `agent` step, and of a `tool` step, which makes one call with no model."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, cast

from msgspec import Meta, field

from reach_flow.agent.calling import ToolCaller
from reach_flow.agent.conversation import Conversation
from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind, Usage
from reach_flow.core.settings import Retry
from reach_flow.core.values import Json
from reach_flow.steps.llm import Llm
from reach_flow.tools.permissions import Grant, Permissions
from reach_flow.tools.tool import HostContext
from reach_flow.tools.toolbox import CONVERSATION_TOOLS, open_tools, tool_faults, tools_fingerprint

_BYTES_PER_TOKEN = 3


class Agent(Llm, frozen=True, kw_only=True):
    """As `llm`, and the model may call tools until it has an answer."""

    extras: ClassVar[tuple[str, ...]] = ("usage", "turns", "prompt")
    default_concurrency: ClassVar[int] = 1
    default_timeout: ClassVar[float | None] = None
    default_retry: ClassVar[Retry | None] = None
    sees_world: ClassVar[bool] = True
    changes_world: ClassVar[bool] = True
    tools_field: ClassVar[str | None] = "tools"

    tools: list[str] = field(default_factory=list)
    max_iterations: Annotated[int, Meta(ge=1)] = 10
    compact_at: Annotated[int, Meta(ge=100)] = 60_000
    keep_prompt: bool = False
    allow: Permissions = field(default_factory=Permissions)
    deny: Permissions = field(default_factory=Permissions)
    approve: bool = True

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterable[SettingFault]:
        names = _outer_tools(known.get("tools", ()), ctx.settings.tools)
        return [*super().check(known, ctx), *tool_faults("tools", names, ctx)]

    def basis(self, ctx: StepContext) -> Basis:
        basis, host = super().basis(ctx), cast(HostContext, ctx)
        basis.fingerprint |= {"its `tools`": sorted(self.tools), "its `compact_at`": self.compact_at}
        basis.fingerprint |= {"its permissions": [self.allow, self.deny]}
        basis.fingerprint |= {"its `keep_prompt`": True} if self.keep_prompt else {}
        basis.fingerprint |= tools_fingerprint(_outer_tools(self.tools, ctx.settings.tools), host)
        return basis

    def estimate(self, ctx: StepContext) -> Usage | None:
        return None

    async def run(self, ctx: StepContext) -> Outcome:
        host, request = cast(HostContext, ctx), await self.loaded_request(ctx)
        await host.begin_inner()
        grant = Grant(self.allow, self.deny, self.approve, ctx)
        tools = await open_tools(_outer_tools(self.tools, ctx.settings.tools), grant, host)
        conversation = Conversation(host, request, tools, self.tools, self.compact_at * _BYTES_PER_TOKEN)
        kept = {"prompt": request.messages[-1].content} if self.keep_prompt else {}
        return await conversation.hold(self.max_iterations, kept)


def _outer_tools(names: Iterable[str], declared: Mapping[str, object]) -> list[str]:
    return [name for name in names if name not in CONVERSATION_TOOLS or name in declared]


class Tool(StepKind, frozen=True, kw_only=True):
    """Call one tool with the arguments in `with`. With `describe`, output what a model is told of it."""

    shorthand: ClassVar[str] = "name"
    beside: ClassVar[tuple[str, ...]] = ("with",)
    changes_world: ClassVar[bool] = True
    tools_field: ClassVar[str | None] = "name"

    name: str
    arguments: dict[str, Json] = field(name="with", default_factory=dict)
    describe: bool = False
    allow: Permissions = field(default_factory=Permissions)
    deny: Permissions = field(default_factory=Permissions)
    approve: bool = True

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterable[SettingFault]:
        return tool_faults("name", [known["name"]] if "name" in known else [], ctx)

    def basis(self, ctx: StepContext) -> Basis:
        parts = {
            "its tool": [self.name, self.describe],
            "`with`": self.arguments,
            "its permissions": [self.allow, self.deny],
        }
        return Basis(parts | tools_fingerprint([self.name], cast(HostContext, ctx)))

    async def run(self, ctx: StepContext) -> Outcome:
        host = cast(HostContext, ctx)
        await host.begin_inner()
        tools = await open_tools([self.name], Grant(self.allow, self.deny, self.approve, ctx), host)
        if self.describe:
            return Outcome([tool.described() for tool in tools.values()])
        if len(tools) != 1:
            fix = f"name one of them, as in {self.name}.{next(iter(tools), 'TOOL')}"
            raise StepError(f"{self.name} is a server with {len(tools)} tools", fix=fix, permanent=True)
        (name,), caller = tools, ToolCaller(host, tools)
        ended = await caller.call(name, caller.key_of(name, self.arguments), self.arguments)
        host.end_inner()
        if ended.error is not None:
            raise StepError(ended.error)
        return Outcome(ended.output)
