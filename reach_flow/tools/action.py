"""The step that a built-in tool call runs as, and the parts of its schema."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from reach_flow.core.kind import Basis, Outcome, StepContext, StepKind
from reach_flow.core.values import Json


class Action(StepKind, frozen=True, kw_only=True):
    """It rests on its arguments alone: a resumed agent must see the result that it saw before."""

    changes_world: ClassVar[bool] = True

    arguments: dict[str, Json]
    work: Callable[[StepContext], Awaitable[Json]]
    """Checks the permissions, then acts."""
    changes: bool = False
    effect: bool = False

    def is_effect(self) -> bool:
        return self.effect

    def writes(self) -> bool:
        return self.changes

    def basis(self, ctx: StepContext) -> Basis:
        return Basis({"its arguments": sorted(self.arguments.items())})

    async def run(self, ctx: StepContext) -> Outcome:
        return Outcome(await self.work(ctx))


def parameters(required: dict[str, Json], optional: dict[str, Json] | None = None) -> Json:
    return {
        "type": "object",
        "properties": required | (optional or {}),
        "required": list(required),
        "additionalProperties": False,
    }


def text(description: str) -> Json:
    return {"type": "string", "description": description}


def flag(description: str) -> Json:
    return {"type": "boolean", "description": description}


def count(description: str) -> Json:
    return {"type": "integer", "minimum": 1, "description": description}


PATH = text("From the project root, or absolute.")
