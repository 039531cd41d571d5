"""All that a front end calls."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

lazy from reach_flow.control import reading
lazy from reach_flow.control.asking import Question, request_to_ask
lazy from reach_flow.control.catalog import describe_workflow, list_workflows
lazy from reach_flow.control.deciding import cancel, decide, resolve
lazy from reach_flow.control.describing import file_schema, graph
lazy from reach_flow.control.doctor import examine
lazy from reach_flow.control.exporting import Selection, back_up, export_audit, export_results, export_step
lazy from reach_flow.control.forking import fork
lazy from reach_flow.control.generated import Access
lazy from reach_flow.control.installing import install_schedule, list_schedules, remove_schedule
lazy from reach_flow.control.plans import plan_session
lazy from reach_flow.control.reading import SessionReader
lazy from reach_flow.control.requests import Place, RunRequest, RunResult
lazy from reach_flow.control.running import run_session
lazy from reach_flow.control.scaffold import create_project
lazy from reach_flow.control.tool_calls import request_to_call
lazy from reach_flow.control.tool_listing import AGENTS_ONLY, describe_tools
lazy from reach_flow.control.tool_paths import path_parameters
lazy from reach_flow.control.undoing import undo
lazy from reach_flow.control.upkeep import Retention, collect_garbage
lazy from reach_flow.engine.steering import Flags
lazy from reach_flow.engine.stopper import Stopper
lazy from reach_flow.steps.registry import Kinds
lazy from reach_flow.store.decisions import Decision
lazy from reach_flow.store.queries import Row
lazy from reach_flow.workflow.loader import load_workflow

__all__ = [
    "AGENTS_ONLY",
    "Access",
    "Decision",
    "Flags",
    "Place",
    "Question",
    "Retention",
    "RunRequest",
    "RunResult",
    "Selection",
    "SessionReader",
    "Stopper",
    "back_up",
    "cancel",
    "collect_garbage",
    "create_project",
    "decide",
    "describe_tools",
    "describe_workflow",
    "examine",
    "export_audit",
    "export_results",
    "export_step",
    "file_schema",
    "fork",
    "graph",
    "install_schedule",
    "list_schedules",
    "list_sessions",
    "list_workflows",
    "path_parameters",
    "plan_session",
    "read_session",
    "remove_schedule",
    "request_to_ask",
    "request_to_call",
    "request_to_resume",
    "resolve",
    "root_if_elsewhere",
    "run_session",
    "undo",
    "unknown_workflow",
    "usage",
    "validate",
]


def validate(workflow: Path, place: Place, model: str | None = None) -> None:
    """Raises `UsageError` with every fault."""
    load_workflow(workflow, place.project(workflow), Kinds(), model)


def root_if_elsewhere(workflow: Path, place: Place) -> Path | None:
    """The workflow's root, unless a command without a workflow would find the same state."""
    project = place.project(workflow)
    return None if project.state == place.project().state else project.root


def list_sessions(place: Place, status: str | None = None, workflow: str | None = None) -> Iterator[Row]:
    return reading.list_sessions(place.project(), status, workflow)


def unknown_workflow(place: Place, name: str) -> str | None:
    return reading.unknown_workflow(place.project(), name)


def usage(place: Place, by: Sequence[str], session_id: str | None = None, since: float = 0) -> list[Row]:
    return reading.usage(place.project(), by, session_id, since)


def read_session(place: Place, session_id: str) -> SessionReader:
    return SessionReader(place.project(), session_id)


def request_to_resume(request: RunRequest) -> RunRequest:
    """The request with the workflow and the root that its session last ran with."""
    with read_session(request.place, request.session or "") as reader:
        place = Place(reader.root, reader.database.path.parent)
        return structs.replace(
            request, workflow=reader.root / reader.session.path, place=place, revives=True, is_direct=True
        )
