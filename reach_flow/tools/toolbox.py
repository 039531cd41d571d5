"""Finds tools by name: entries of `tools` first, then the project's functions, built-in ones and packages."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from reach_flow.core.errors import StepError
from reach_flow.core.kind import LoadContext, SettingFault
from reach_flow.core.names import suggest
from reach_flow.core.settings import Settings
from reach_flow.core.values import Json, as_text
from reach_flow.steps.packages import TOOLS, offered, package_of
from reach_flow.tools.builtin import BUILT_IN
from reach_flow.tools.discovery import find_functions
from reach_flow.tools.functions import Function, function_tool
from reach_flow.tools.permissions import Grant
from reach_flow.tools.schemas import schema_of
from reach_flow.tools.tool import Call, HostContext, Tool
from reach_flow.workflow.definition import DeclaredTool
lazy from reach_flow.tools.servers import server_tools

NOTE_TOOLS = ("remember", "recall")
CONVERSATION_TOOLS = (*NOTE_TOOLS, "read_result")


def tool_names(root: Path, settings: Settings) -> dict[str, str]:
    """Every name that can be listed, and where it comes from. Starts no server and imports no function."""
    names = {name: f"package {package_of(point)}" for name, point in offered(TOOLS).items()}
    names |= dict.fromkeys(BUILT_IN, "built in")
    names |= {name: ", ".join(places) for name, places in find_functions(root).references.items()}
    names |= {
        name: "MCP server" if _is_server(name, settings) else "`tools` entry" for name in settings.tools
    }
    return dict(sorted(names.items()))


def tool_faults(field: str, names: Iterable[str], ctx: LoadContext) -> Iterator[SettingFault]:
    for name in names:
        try:
            _source_of(name, ctx.root, ctx.settings)
        except StepError as error:
            yield SettingFault(field, error.message, error.fix)


def tools_fingerprint(names: Iterable[str], ctx: HostContext) -> dict[str, Json]:
    parts: dict[str, Json] = {}
    for name in names:
        source = _source_of(name, ctx.root, ctx.settings)
        if isinstance(source, Function):
            parts[f"its tool {name}"] = source.basis(ctx).fingerprint
        elif source != "built in":
            parts[f"its tool {name}"] = ctx.render(ctx.declared_tools[name.partition(".")[0]].fingerprint)
    return parts


async def open_tools(names: Iterable[str], grant: Grant, ctx: HostContext) -> dict[str, Tool]:
    """By the names that the model sees."""
    tools, of_servers = {}, []
    for name in names:
        source = _source_of(name, ctx.root, ctx.settings)
        if isinstance(source, Function):
            tools[name] = await function_tool(name, source, ctx)
        elif source == "entry":
            tools[name] = _declared(name, ctx.declared_tools[name])
        elif source == "built in":
            tools[name] = BUILT_IN[name](grant)
        else:
            of_servers.append(name)
    if of_servers:
        tools |= await server_tools(of_servers, [*tools, *CONVERSATION_TOOLS], ctx)
    return tools


def _source_of(
    name: str, root: Path, settings: Settings
) -> Function | Literal["server", "entry", "built in"]:
    if _is_server(name.partition(".")[0], settings):
        return "server"
    if name in settings.tools:
        return "entry"
    functions = find_functions(root)
    if reference := functions.reference(name):
        return Function(function=reference)
    if name in BUILT_IN:
        return "built in"
    if point := offered(TOOLS).get(name):
        return Function(function=f"{point.module}:{point.attr}", package=package_of(point))
    if name in CONVERSATION_TOOLS:
        fix = "list it in an agent's `tools`, or give it to `ask` with --tool"
        raise StepError(f'the tool "{name}" works only in a conversation', fix=fix, permanent=True)
    known = sorted({*tool_names(root, settings), *NOTE_TOOLS})
    fix = "; ".join([*functions.faults, suggest(name, known, "tools")])
    raise StepError(f'unknown tool "{name}"', fix=fix, permanent=True)


def _is_server(name: str, settings: Settings) -> bool:
    """An `mcp` step that names its `tool` is an entry like any other."""
    keys = settings.tools[name].node.value if name in settings.tools else None
    if not isinstance(keys, dict) or "mcp" not in keys:
        return False
    return not (isinstance(keys["mcp"].value, dict) and "tool" in keys["mcp"].value)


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
