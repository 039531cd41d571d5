"""The `set` kind."""

from typing import Any

from reach_flow.core.kind import Basis, Outcome, StepContext, StepKind


class Set(StepKind, frozen=True):
    """Output a value."""

    shorthand = "value"
    always_shorthand = True
    is_foreseeable = True
    sees_world = False

    value: Any

    def basis(self, ctx: StepContext) -> Basis:
        return Basis({"its value": self.value})

    async def run(self, ctx: StepContext) -> Outcome:
        return Outcome(self.value)
