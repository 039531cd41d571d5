"""What a front end asks for, and what it gets back."""

from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct, field, to_builtins

from reach_flow.core.events import Counts, Spending
from reach_flow.core.values import Json
from reach_flow.engine.steering import Flags
from reach_flow.workflow.project import Project, locate_project


class Place(Struct, frozen=True):
    """Overrides for where the project and its state are."""

    root: Path | None = None
    state: Path | None = None

    def project(self, workflow: Path | None = None) -> Project:
        """The project of this workflow or, without one, of the caller's folder."""
        return locate_project(workflow, self.root, self.state)


class RunRequest(Struct, kw_only=True):
    workflow: Path
    place: Place = Place()
    session: str | None = None
    new: bool = False
    flags: Flags = field(default_factory=Flags)
    schedule: str | None = None
    cluster: str | None = None
    at: str | None = None
    """Under a schedule: act as if it were this time."""
    verdict: tuple[str, str | None] | None = None
    """Run only its hooks, for this status and error."""
    is_direct: bool = False
    """The session is meant itself, even if the workflow has a schedule."""
    streams: bool = False
    """Send an agent's replies to the listener as they come."""
    revives: bool = False
    """Go on even if the session was cancelled."""
    model: str | None = None
    inputs: dict[str, Json] = field(default_factory=dict)
    """Text is read as a person would type the input's type. Paths start at the caller's folder."""
    inputs_file: Path | None = None
    inputs_from: dict[str, str] = field(default_factory=dict)
    """`SESSION` or `SESSION/STEP` for each name."""


class RunResult(Struct):
    session: str | None
    status: str
    output: Json = None
    counts: Counts = field(default_factory=Counts)
    usage: Spending = field(default_factory=Spending)
    duration_ms: int = 0
    error: str | None = None
    waiting: list[dict[str, str]] = field(default_factory=list)
    estimate: Json = UNSET
    """After a trial: what the rest will cost."""

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        return dict(to_builtins(self))
