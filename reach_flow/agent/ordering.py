"""Keeps calls that meet in a file in the order in which the model made them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, field

from reach_flow.core.errors import Stopped
from reach_flow.system.access import is_within
from reach_flow.tools.tool import Footprint


class Claim(Struct, eq=False):
    footprint: Footprint | None
    earlier: list[Claim]
    is_over: asyncio.Event = field(default_factory=asyncio.Event)
    has_result: bool = False

    async def wait_for_earlier(self) -> None:
        """Raises `Stopped` behind a call that waits for a person or was cut off."""
        for claim in self.earlier:
            await claim.is_over.wait()
            if not claim.has_result:
                raise Stopped


class Claims:
    def __init__(self) -> None:
        self._without_result: list[Claim] = []

    @contextmanager
    def taken(self, footprint: Footprint | None) -> Iterator[Claim]:
        claim = Claim(footprint, [each for each in self._without_result if _clash(each.footprint, footprint)])
        self._without_result.append(claim)
        try:
            yield claim
            claim.has_result = True
            self._without_result.remove(claim)
        finally:
            claim.is_over.set()


def _clash(one: Footprint | None, other: Footprint | None) -> bool:
    if not (one and other and (one.changes or other.changes)):
        return False
    return is_within(one.path, other.path) or is_within(other.path, one.path)
