"""The `approval` kind."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import field

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind
from reach_flow.core.units import parse_duration
from reach_flow.core.values import Json
from reach_flow.workflow.inputs import inputs_from_data


class Approval(StepKind, frozen=True):
    """Ask a person. Outputs `{by, at, comment, inputs}`; a rejection fails the step."""

    shorthand = "message"
    sees_world = False
    takes_default_timeout = False
    is_foreseeable = True
    asks_person = True

    message: str
    expires: str | None = None
    inputs: dict[str, Json] = field(default_factory=dict)

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterator[SettingFault]:
        for name, read in (("expires", _seconds), ("inputs", inputs_from_data)):
            try:
                if known.get(name):
                    read(known[name])
            except StepError as error:
                yield SettingFault(name, error.message, error.fix)

    def basis(self, ctx: StepContext) -> Basis:
        return Basis({"its message": self.message, "what it asks for": self.inputs, **ctx.earlier_outputs()})

    async def run(self, ctx: StepContext) -> Outcome:
        return Outcome(await ctx.approval(self.message, self.inputs, _seconds(self.expires)))


def _seconds(expires: Json) -> float | None:
    try:
        return None if expires is None else parse_duration(expires)
    except ValueError as error:
        raise StepError(f"`expires`: {error}", permanent=True) from None
