"""A project's workflows, as a form or a model needs to know them."""

import os
from pathlib import Path

from reach_flow.control.exposure import exposed_path
from reach_flow.control.requests import Place
from reach_flow.core.errors import NotFound, UsageError
from reach_flow.steps.registry import Kinds
from reach_flow.store.queries import Row
from reach_flow.workflow.loader import load_workflow
from reach_flow.workflow.project import Project
lazy from reach_flow.tools.schemas import schema_of


def workflow_files(project: Project) -> list[Path]:
    """Those in the root's `workflows/` that a caller from afar may name."""
    paths = sorted((project.root / "workflows").glob("*.y*ml"))
    return [path for path in paths if exposed_path(project.root, project.state, str(path))]


def workflow_file(project: Project, name: str) -> Path:
    """By its path from the root, or by its file's name in `workflows/`."""
    for candidate in (name, f"workflows/{name}.yaml", f"workflows/{name}.yml"):
        path = exposed_path(project.root, project.state, candidate)
        if path and path.suffix in (".yaml", ".yml") and os.path.isfile(path):
            return path
    raise NotFound(f"there is no workflow {name!r} under the root", fix="name one like workflows/hello.yaml")


def describe_workflow(path: Path, place: Place, model: str | None = None) -> Row:
    """Its `name`, `path`, `description`, and `inputs` as a JSON Schema. Raises `UsageError`."""
    project = place.project(path)
    workflow = load_workflow(path, project, Kinds(), model)
    is_inside = workflow.path.is_relative_to(project.root)
    return {
        "name": workflow.name,
        "path": str(workflow.path.relative_to(project.root) if is_inside else workflow.path),
        "description": workflow.description,
        "inputs": schema_of(workflow.inputs),
        "path_inputs": [name for name, spec in workflow.inputs.items() if spec.type == "path"],
        "schedule": workflow.schedule.cron if workflow.schedule else None,
        "error": None,
    }


def list_workflows(place: Place) -> list[Row]:
    """Those in the root's `workflows/`. One that does not load has only its `name`, `path` and `error`."""
    project = place.project()
    rows = []
    for path in workflow_files(project):
        try:
            rows.append(describe_workflow(path, Place(project.root, project.state)))
        except UsageError as error:
            rows.append({"name": path.stem, "path": f"workflows/{path.name}", "error": error.message})
    return rows
