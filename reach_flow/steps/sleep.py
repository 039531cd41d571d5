"""The `sleep` kind."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind
from reach_flow.core.units import parse_duration


class Sleep(StepKind, frozen=True):
    """Wait. The deadline is stored, so a resumed run waits only for the rest."""

    shorthand = "duration"
    always_shorthand = True
    sees_world = False
    takes_default_timeout = False

    duration: str

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterator[SettingFault]:
        try:
            parse_duration(known.get("duration", 0))
        except ValueError as error:
            yield SettingFault("duration", f"`sleep`: {error}")

    def basis(self, ctx: StepContext) -> Basis:
        return Basis({"its duration": self._seconds()})

    async def run(self, ctx: StepContext) -> Outcome:
        deadline = ctx.remembered
        if deadline is None:
            deadline = time.time() + self._seconds()
            await ctx.remember(deadline)
        # In short naps by the wall clock, since a timer stands still while a laptop is shut.
        while (left := deadline - time.time()) > 0:
            await ctx.sleep(min(left, 10))
        return Outcome(None)

    def _seconds(self) -> float:
        try:
            return parse_duration(self.duration)
        except ValueError as error:
            raise StepError(f"`sleep`: {error}", permanent=True) from None
