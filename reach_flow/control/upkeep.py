"""Clearing old sessions away."""

from reach_flow.store.database import Database
from reach_flow.workflow.project import Project


def prune_schedule(project: Project, database: Database, name: str, before: float) -> None:
    """Drop this schedule's finished ticks from before this time. The caller holds the schedule."""
    raise NotImplementedError
