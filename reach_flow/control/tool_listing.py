"""The tools that a project has. Some are only known once their code or server has been asked."""

import re
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from msgspec import structs

from reach_flow.control.requests import Place
from reach_flow.control.running import run_session
from reach_flow.control.tool_calls import request_to_describe
from reach_flow.core.errors import UsageError, WorkflowError
from reach_flow.core.names import suggest
from reach_flow.core.source import Fault
from reach_flow.engine.stopper import Stopper
from reach_flow.steps.registry import Kinds
from reach_flow.store.queries import Row
from reach_flow.workflow.loader import load_workflow
from reach_flow.workflow.settings import settings_from_files
lazy from reach_flow.agent.history import History
lazy from reach_flow.agent.memory import Memory
lazy from reach_flow.tools.toolbox import NOTE_TOOLS, tool_names

AGENTS_ONLY = "built in, for agents"
"""The `source` of a tool that works on a conversation, and cannot be called without one."""


async def describe_tools(place: Place, name: str | None = None, workflow: Path | None = None) -> list[Row]:
    """All of them, or one. Each has its `name`, `source`, `description`, `parameters` and `error`."""
    project = place.project(workflow)
    faults: list[Fault] = []
    settings = (
        load_workflow(workflow, project, Kinds(), None).settings
        if workflow
        else settings_from_files(project, faults)
    )
    if faults:
        raise WorkflowError(faults)
    sources = tool_names(project.root, settings)
    of_agents = [
        tool.described() | {"source": AGENTS_ONLY, "error": None}
        for tool in Memory(History([], 0)).tools.values()
        if tool.name in NOTE_TOOLS and tool.name not in sources
    ]
    if named := [row for row in of_agents if row["name"] == name]:
        return named
    if name is not None and name.partition(".")[0] not in sources:
        raise UsageError(
            f'unknown tool "{name}"', fix=suggest(name, sorted({*sources, *NOTE_TOOLS}), "tools")
        )
    names = [name] if name else list(sources)
    with TemporaryDirectory() as scratch:
        request = request_to_describe(names, structs.replace(project, state=Path(scratch)), workflow)
        result = await run_session(request, lambda event: None, Stopper())
    if result.error:
        raise UsageError(result.error)
    scratch_folder = re.compile(rf"\S*/sessions/{request.session}")
    rows = []
    for listed, found in zip(names, result.output, strict=True):
        for tool in found["output"] or [{"name": listed, "description": "", "parameters": None}]:
            is_one_of_many = "." not in listed and tool["name"] != listed
            full_name = f"{listed}.{tool['name']}" if is_one_of_many else listed
            rows.append(
                tool
                | {"description": scratch_folder.sub("session.dir", tool["description"])}
                | {"name": full_name, "source": sources[listed.partition(".")[0]], "error": found["error"]}
            )
    return rows if name else sorted(rows + of_agents, key=lambda row: row["name"].partition(".")[0])
