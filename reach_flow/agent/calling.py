"""From a tool's name and arguments to its result: checked, approved, and run as a step."""

from collections import Counter
from collections.abc import Mapping

from reach_flow.agent.ordering import Claims
from reach_flow.core.errors import StepError
from reach_flow.core.names import suggest
from reach_flow.core.values import Json, encode_sorted
from reach_flow.steps.approval import Approval
from reach_flow.tools.schemas import argument_fault, from_text
from reach_flow.tools.tool import Ended, HostContext, Tool, as_step


class ToolCaller:
    def __init__(self, ctx: HostContext, tools: Mapping[str, Tool]) -> None:
        self._ctx = ctx
        self._tools = tools
        self._times: Counter[tuple[str, str]] = Counter()
        self._claims = Claims()

    def key_of(self, name: str, arguments: Json) -> str:
        """By content, so that an effect is known again when the conversation starts afresh."""
        values = list(arguments.values()) if isinstance(arguments, dict) else [arguments]
        is_simple = len(values) == 1 and isinstance(values[0], str | int) and "#" not in str(values[0])
        key = self._ctx.inner_key(values[0] if is_simple else [encode_sorted(arguments).decode()])
        self._times[name, key] += 1
        return key if self._times[name, key] == 1 else f"{key}#{self._times[name, key]}"

    async def call(self, name: str, key: str, arguments: Json) -> Ended:
        ctx, tool = self._ctx, self._tools.get(name)
        if tool is None:
            return Ended(None, f'there is no tool "{name}": {suggest(name, self._tools, "tools")}')
        arguments = from_text(arguments, tool.parameters)
        if fault := argument_fault(tool.parameters, arguments, ctx):
            return Ended(None, f"the arguments do not fit: {fault}")
        try:
            call = tool.prepare(arguments)
        except StepError as error:
            return Ended(None, f"{error.message}; {error.fix}" if error.fix else error.message)
        with self._claims.taken(call.footprint) as claim:
            if call.approval is not None:
                decision = await ctx.run_inner(name, key, as_step(Approval(call.approval)), {}, "approval")
                if decision.error:
                    return Ended(None, f"not run: {decision.error}", is_new=decision.is_new)
            await claim.wait_for_earlier()
            return await ctx.run_inner(name, key, call.step, call.names)
