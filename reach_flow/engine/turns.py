"""`lock`: steps with the same name take turns, in this run and in others."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from reach_flow.core.errors import Stopped
from reach_flow.core.values import digest
from reach_flow.system.locks import FileLock
lazy from reach_flow.engine.run import Run

_POLL_SECONDS = 0.02


class Turns:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[None]:
        async with self._queues[name]:
            # A run locks the door while it waits, so that another's loop cannot keep it out for ever.
            with closing(self._file(name, "turn")) as turn:
                with closing(self._file(name, "door")) as door:
                    await self._take(door, name)
                    await self._take(turn, name)
                if self._run.stopping.is_set():
                    raise Stopped
                yield

    def _file(self, name: str, purpose: str) -> FileLock:
        folder = self._run.project.state / "locks"
        with self._run.journal.database.explaining():
            folder.mkdir(0o700, exist_ok=True)
            return FileLock(folder / f"{digest(name.encode())}.{purpose}")

    async def _take(self, lock: FileLock, name: str) -> None:
        while not lock.try_take():
            self._run.notice(f'waiting for the lock "{name}", which another run holds')
            await self._run.sleep(_POLL_SECONDS)
