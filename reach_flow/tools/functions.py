"""A `@tool` function, of the project or of a package, as a tool. Only the Python workers import it."""

from msgspec import structs

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, Outcome, StepContext
from reach_flow.core.values import Json, as_text
from reach_flow.steps.python import Python
from reach_flow.tools.tool import Call, Tool, as_step
from reach_flow.workflow.policy import POLICY_KEYS, Policy


class Function(Python, frozen=True, kw_only=True):
    """A call through the adapter that `@tool` puts on a function."""

    package: str = ""
    """With its version, which stands for its code."""
    method: str = "call"

    def basis(self, ctx: StepContext) -> Basis:
        basis = super().basis(ctx)
        if self.package:
            basis.fingerprint["its package"] = self.package
        return basis

    async def run(self, ctx: StepContext) -> Outcome:
        adapter = f"{self.function}.as_tool.{self.method}"
        try:
            return await Python(function=adapter, arguments=self.arguments).run(ctx)
        except StepError as error:
            if f"has no function `{adapter.rpartition(':')[2]}`" in error.message:
                fix = "define it, with `@tool` from `reach_flow` above it"
                raise StepError(f"{self.function} is not a tool", fix=fix, permanent=True) from None
            error.message = error.message.replace(adapter, self.function)
            raise


async def function_tool(name: str, function: Function, ctx: StepContext) -> Tool:
    about = (await structs.replace(function, method="describe").run(ctx)).output
    policy = _policy(function.function, about, ctx)

    def prepare(arguments: dict[str, Json]) -> Call:
        step = as_step(structs.replace(function, arguments=arguments), once=about["once"])
        approval = f"Call {name} with {as_text(arguments)}?" if about["approve"] else None
        return Call(structs.replace(step, policy=policy), approval=approval)

    return Tool(name, about["description"], about["parameters"], prepare)


def _policy(reference: str, about: Json, ctx: StepContext) -> Policy:
    given: dict[str, Json] = {"timeout": ctx.settings.timeout, "retry": ctx.settings.retry}
    for key, value in about["policy"].items():
        try:
            if value is not None:
                given[key] = POLICY_KEYS[key](value)
        except ValueError as error:
            raise StepError(f"`{key}` of the tool {reference}: {error}", permanent=True) from None
    if about["once"] and "cache" in given:
        raise StepError(f"the tool {reference} has both `once` and `cache`", fix="remove one", permanent=True)
    return Policy(**given)
