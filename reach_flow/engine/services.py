"""What the steps of a run share, such as pools and clients."""

from collections.abc import Callable
from typing import Any

from reach_flow.core.kind import Service


class Services:
    def __init__(self) -> None:
        self._made: dict[Callable[[], Service], Any] = {}

    def get[S: Service](self, factory: Callable[[], S]) -> S:
        service: S | None = self._made.get(factory)
        if service is None:
            service = self._made[factory] = factory()
        return service

    def interrupt(self, signal_number: int) -> None:
        for service in self._made.values():
            service.interrupt(signal_number)

    async def close(self) -> None:
        while self._made:
            await self._made.popitem()[1].close()
