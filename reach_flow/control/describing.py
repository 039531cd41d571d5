"""Workflows as other programs read them."""

from pathlib import Path

from reach_flow.control.requests import Place
from reach_flow.core.values import Json
from reach_flow.steps.packages import KINDS, offered
from reach_flow.steps.registry import Kinds
from reach_flow.workflow.loader import load_workflow
lazy from reach_flow.workflow.file_schema import workflow_schema
lazy from reach_flow.workflow.graph import mermaid


def graph(workflow: Path, place: Place, model: str | None = None) -> str:
    return mermaid(load_workflow(workflow, place.project(workflow), Kinds(), model))


def file_schema() -> dict[str, Json]:
    kinds = Kinds()
    return workflow_schema({name: kinds[name] for name in (*kinds, *offered(KINDS))})
