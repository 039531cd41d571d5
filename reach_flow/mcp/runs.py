"""The runs that calls have started. One outlives its cancelled call for as long as pausing takes."""

import asyncio
import signal
from collections.abc import Awaitable, Callable

from msgspec import structs

from reach_flow import api
from reach_flow.core import events
from reach_flow.core.errors import SessionBusy

_REPORT_SECONDS = 0.2


class Watcher:
    """Keeps what a client wants to know of a run's events."""

    def __init__(self) -> None:
        self.session: str | None = None
        self.waits: list[events.Waits] = []
        self.count = 0
        self.message = ""
        self._loops: dict[str, events.LoopProgress] = {}

    def hear(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self.session, text = event.session, "started"
            case events.RunEnded():
                text = event.status
            case events.Started():
                text = f"{event.address} started"
            case events.LoopStarted(in_loop=False):
                self._loops[event.address], text = event.progress, f"{event.address} started"
            case events.LoopEnded(in_loop=False):
                self._loops.pop(event.address, None)
                text = f"{event.address} ended"
            case events.Finished():
                text = f"{event.address} {event.how}"
            case events.Failed():
                text = f"{event.address} failed"
            case events.Waits():
                self.waits.append(event)
                text = f"{event.address} waits"
            case _:
                return
        loops = "".join(f"; {name}: {loop.done} of {loop.total} done" for name, loop in self._loops.items())
        self.count, self.message = self.count + 1, f"session {self.session}: {text}{loops}"


class Runs:
    def __init__(self) -> None:
        self._going: dict[asyncio.Task[api.RunResult], api.Stopper] = {}

    async def run(
        self, request: api.RunRequest, watcher: Watcher, report: Callable[[int, str], Awaitable[None]]
    ) -> api.RunResult:
        # A call that is made again at once must find its session paused, not busy.
        if pausing := [task for task, stopper in self._going.items() if stopper.signal_number]:
            await asyncio.wait(pausing)
        stopper, reported = api.Stopper(), 0
        task = asyncio.create_task(_run(request, watcher.hear, stopper))
        self._going[task] = stopper
        task.add_done_callback(self._going.pop)
        try:
            while True:
                done, _ = await asyncio.wait([task], timeout=_REPORT_SECONDS)
                if watcher.count > reported:
                    await report(reported := watcher.count, watcher.message)
                if done:
                    return task.result()
        finally:
            if not (task.done() or stopper.signal_number):
                stopper.stop(signal.SIGINT)

    async def stop(self, signal_number: int) -> None:
        for stopper in self._going.values():
            if not stopper.signal_number:
                stopper.stop(signal_number)
        if self._going:
            await asyncio.wait(self._going)


async def _run(request: api.RunRequest, listener: events.Listener, stopper: api.Stopper) -> api.RunResult:
    try:
        return await api.run_session(request, listener, stopper)
    except SessionBusy:
        if request.session:
            raise
        # Another call with the same arguments is still going.
        return await api.run_session(structs.replace(request, new=True), listener, stopper)
