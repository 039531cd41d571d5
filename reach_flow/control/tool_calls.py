"""Calling or describing tools, as a workflow of `tool` steps."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import structs

from reach_flow.control.generated import Access, literal, saved
from reach_flow.control.requests import RunRequest
from reach_flow.core.values import Json
from reach_flow.formats.yaml_tree import load_yaml
from reach_flow.workflow.project import Project
from reach_flow.workflow.reader import read_source


def request_to_call(
    name: str,
    arguments: Mapping[str, Json],
    access: Access,
    request: RunRequest,
    tools_of: Path | None = None,
) -> RunRequest:
    """`tools_of` is a workflow whose `tools` can be named too."""
    project = request.place.project(tools_of)
    step = {
        "id": "call",
        "tool": {"name": literal(name), "allow": access.as_allow()},
        "with": "{{ inputs.arguments }}",
    }
    workflow = {
        "name": "tool",
        "inputs": {"arguments": {"type": "object"}},
        **_tools_in(tools_of, [name]),
        "steps": [step],
    }
    return saved(workflow, structs.replace(request, inputs={"arguments": dict(arguments)}), project)


def request_to_describe(names: Sequence[str], project: Project, tools_of: Path | None) -> RunRequest:
    """Its output has each name's tools, or what kept them from being found."""
    steps = [
        {
            "id": f"t{place}",
            "tool": {"name": literal(name), "describe": True},
            "needs": [],
            "on_error": "continue",
        }
        for place, name in enumerate(names)
    ]
    outputs = [{key: f"{{{{ steps.{step['id']}.{key} }}}}" for key in ("output", "error")} for step in steps]
    workflow = {**_tools_in(tools_of, names), "steps": steps, "outputs": outputs}
    return saved(workflow, RunRequest(workflow=Path()), project)


def _tools_in(workflow: Path | None, names: Sequence[str]) -> dict[str, Json]:
    if workflow is None:
        return {}
    source = read_source(workflow)
    data = load_yaml(source.text, source.name)
    return {key: data[key] for key in ("secrets", "defaults", "models", "tools", "budget") if key in data}
