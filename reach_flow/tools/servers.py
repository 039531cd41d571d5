"""The tools of a `tools` entry that is an MCP server."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from msgspec import structs

from reach_flow.core.errors import StepError
from reach_flow.core.names import suggest
from reach_flow.core.values import Json, as_text
from reach_flow.steps.mcp import Mcp
from reach_flow.tools.tool import Call, HostContext, Tool
from reach_flow.workflow.definition import Computed, DeclaredTool, Leaf, render

_LONGEST_NAME = 64


async def server_tools(names: list[str], taken: Collection[str], ctx: HostContext) -> dict[str, Tool]:
    """For each `server` or `server.tool`, by names that are not taken."""
    chosen: dict[tuple[str, str], Json] = {}
    for name in names:
        server, _, wanted = name.partition(".")
        settings: Mcp = ctx.render(_leaf(ctx.declared_tools[server]).settings)
        offered = {each["name"]: each for each in await settings.tools(ctx)}
        if wanted and wanted not in offered:
            fix = suggest(wanted, offered, "tools")
            raise StepError(f'the MCP server {server} has no tool "{wanted}"', fix=fix, permanent=True)
        chosen |= {(server, each): offered[each] for each in ([wanted] if wanted else offered)}
    return {
        name: _tool(name, server, chosen[server, own], ctx.declared_tools[server])
        for (server, own), name in _names_for_model(chosen, taken).items()
    }


def _names_for_model(
    chosen: Mapping[tuple[str, str], Json], taken: Collection[str]
) -> dict[tuple[str, str], str]:
    uses, used = Counter([*taken, *(_fit(own) for _, own in chosen)]), set(taken)
    names = {}
    for server, own in chosen:
        name = stem = _fit(own if uses[_fit(own)] == 1 else f"{server}_{own}")
        number = 1
        while name in used:
            number += 1
            name = f"{stem[: _LONGEST_NAME - 1 - len(str(number))]}_{number}"
        used.add(name)
        names[server, own] = name
    return names


def _fit(name: str) -> str:
    """Providers take fewer names than MCP does."""
    return re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]


def _leaf(entry: DeclaredTool) -> Leaf:
    assert isinstance(entry.step.body, Leaf)
    return entry.step.body


def _tool(name: str, server: str, about: Json, entry: DeclaredTool) -> Tool:
    leaf, own = _leaf(entry), about["name"]

    def prepare(arguments: dict[str, Json]) -> Call:
        # Rendered late like any step's, so that the engine can keep secrets out of the fingerprint.
        settings = Computed(
            lambda scope: structs.replace(render(leaf.settings, scope), tool=own, arguments=arguments)
        )
        step = structs.replace(entry.step, body=structs.replace(leaf, settings=settings))
        approval = f"Call {server}.{own} with {as_text(arguments)}?" if entry.approve else None
        return Call(step, approval=approval)

    description = "\n\n".join(filter(None, [entry.description, about["description"]]))
    return Tool(name, description, about["parameters"], prepare)
