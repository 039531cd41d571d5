"""A tool, wherever it comes from."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from msgspec import Struct

from reach_flow.core.kind import StepContext, StepKind
from reach_flow.core.source import Position, Source
from reach_flow.core.values import Json
from reach_flow.workflow.definition import Conduct, DeclaredTool, Leaf, Once, Step
from reach_flow.workflow.policy import Policy

_NOWHERE = Position(Source("", ""), 0)


class Footprint(Struct, frozen=True):
    """The file or folder that a call works on, with its links resolved."""

    path: str
    changes: bool


class Call(Struct, frozen=True):
    """What one use of a tool runs."""

    step: Step
    names: Mapping[str, Json] = {}
    """For the step's templates."""
    approval: str | None = None
    """What a person must agree to first."""
    footprint: Footprint | None = None


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: Json
    """The JSON Schema of its arguments."""
    prepare: Callable[[dict[str, Json]], Call]
    """Takes arguments that fit the schema, and does nothing yet. A `StepError` goes back to the model."""

    def described(self) -> dict[str, Json]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


class Ended(Struct, frozen=True):
    """An inner step's checkpoint."""

    output: Json
    error: str | None = None
    extras: Mapping[str, Json] = {}
    is_new: bool = False
    """It ran just now."""


class HostContext(StepContext, Protocol):
    """The context of a kind that runs steps inside itself."""

    @property
    def declared_tools(self) -> Mapping[str, DeclaredTool]:
        """The entries of `tools` that the step lists."""

    def render(self, value: Any) -> Any:
        """Something from a declared tool, with the step's own names."""

    async def begin_inner(self) -> None:
        """Go on with the inner steps of an unfinished attempt with these settings, or else start afresh."""

    def end_inner(self) -> None:
        """If this attempt still fails, the next starts afresh."""

    async def run_round(self, number: int, step: Step) -> Ended:
        """At `STEP#number`. Raises its failure, and `Stopped` if it waits or is cut off."""

    async def run_inner(
        self, name: str, key: str, step: Step, names: Mapping[str, Json], part: str = ""
    ) -> Ended:
        """At `STEP.name[key]`, or its `.part`. A failure is its result."""

    def inner_key(self, value: Json) -> str:
        """Short, printable and free of secrets."""

    def stream(self) -> Callable[[str], None] | None:
        """Takes a reply's text as it comes, if anybody is watching."""


def as_step(settings: StepKind, once: bool = False, timeout: float | None = None) -> Step:
    kind = type(settings)
    policy = Policy(retry=kind.default_retry, timeout=timeout or kind.default_timeout)
    body = Leaf(kind.__name__.lower(), kind, settings, settings.is_effect())
    return Step("", _NOWHERE, body, (), policy, conduct=Conduct(Once() if once else None))
