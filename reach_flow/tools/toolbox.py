"""Finds tools by name: entries of `tools` first, then the project's functions, packages and built-in ones."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from reach_flow.core.errors import StepError
from reach_flow.core.kind import LoadContext, SettingFault
from reach_flow.core.names import suggest
from reach_flow.core.settings import Settings
from reach_flow.core.values import Json, as_text
from reach_flow.steps.packages import TOOLS, offered, package_of
from reach_flow.tools.builtin import BUILT_IN
from reach_flow.tools.discovery import find_functions
from reach_flow.tools.permissions import Grant
from reach_flow.tools.schemas import schema_of
from reach_flow.tools.tool import Call, HostContext, Tool
from reach_flow.workflow.definition import DeclaredTool


def tool_names(root: Path, settings: Settings) -> dict[str, str]:
    """Every name that can be listed, and where it comes from. No server starts, and no function's file runs."""
    names = {name: f"package {package_of(point)}" for name, point in offered(TOOLS).items()}
    names |= dict.fromkeys(BUILT_IN, "built in")
    names |= {name: ", ".join(places) for name, places in find_functions(root).references.items()}
    names |= {
        name: "MCP server" if _is_server(name, settings) else "`tools` entry" for name in settings.tools
    }
    return dict(sorted(names.items()))


def _is_server(name: str, settings: Settings) -> bool:
    entry = settings.tools.get(name)
    return entry is not None and isinstance(entry.node.value, dict) and "mcp" in entry.node.value


def tool_faults(field: str, names: Iterable[str], ctx: LoadContext) -> Iterator[SettingFault]:
    known = [*ctx.settings.tools, *BUILT_IN]
    for name in names:
        if name not in known:
            yield SettingFault(field, f'unknown tool "{name}"', suggest(name, known, "tools"))


def tools_fingerprint(names: Iterable[str], ctx: HostContext) -> dict[str, Json]:
    declared = ctx.declared_tools
    return {f"its tool {name}": ctx.render(declared[name].fingerprint) for name in names if name in declared}


async def open_tools(names: Iterable[str], grant: Grant, ctx: HostContext) -> dict[str, Tool]:
    """By the names that the model sees."""
    tools = {}
    for name in names:
        if name in ctx.declared_tools:
            tools[name] = _declared(name, ctx.declared_tools[name])
        elif name in BUILT_IN:
            tools[name] = BUILT_IN[name](grant)
        else:
            raise StepError(f'unknown tool "{name}"', permanent=True)
    return tools


def _declared(name: str, declared: DeclaredTool) -> Tool:
    def prepare(arguments: dict[str, Json]) -> Call:
        values = {
            key: spec.typed(arguments[key]) if key in arguments else spec.default
            for key, spec in declared.parameters.items()
        }
        return Call(
            declared.step, values, f"Call {name} with {as_text(values)}?" if declared.approve else None
        )

    return Tool(name, declared.description, schema_of(declared.parameters), prepare)
