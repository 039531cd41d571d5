"""Runs the engine on a thread and an event loop of its own, so that it disturbs no caller's."""

import asyncio
import queue
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from reach_flow.api import Stopper
from reach_flow.core.events import Event, Listener

type Work[T] = Callable[[Listener, Stopper], Coroutine[Any, Any, T]]


class _Background[T]:
    def __init__(self, work: Work[T], listener: Listener) -> None:
        self.result: Future[T] = Future()
        self._stopper = Stopper()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run, args=(work, listener), name="reach-flow").start()

    def _run(self, work: Work[T], listener: Listener) -> None:
        self.result.set_running_or_notify_cancel()
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                value = runner.run(work(listener, self._stopper))
        except BaseException as error:
            self.result.set_exception(error)
        else:
            self.result.set_result(value)

    def stop(self) -> None:
        """As Ctrl-C would: the session is paused, with what has finished."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._stopper.stop, signal.SIGINT)


def _ignore(event: Event) -> None:
    pass


def blocking[T](work: Work[T], on_event: Listener | None = None) -> T:
    """`on_event` is called on the caller's thread. If it raises, or on Ctrl-C, the run is stopped first."""
    events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
    background = _Background(work, events.put if on_event else _ignore)
    background.result.add_done_callback(lambda _: events.put(None))
    try:
        while (event := events.get()) is not None:
            (on_event or _ignore)(event)
    except BaseException:
        background.stop()
        try:
            background.result.exception()
        finally:
            # A second Ctrl-C ends the steps at once.
            background.stop()
        raise
    return background.result.result()


async def awaiting[T](work: Work[T], on_event: Listener | None = None) -> T:
    """`on_event` is called on the caller's loop. If it raises, or on cancelling, the run is stopped first."""
    loop = asyncio.get_running_loop()
    events: asyncio.Queue[Event | None] = asyncio.Queue()

    def pass_on(event: Event | None) -> None:
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(events.put_nowait, event)

    background = _Background(work, pass_on if on_event else _ignore)
    background.result.add_done_callback(lambda _: pass_on(None))
    try:
        while (event := await events.get()) is not None:
            (on_event or _ignore)(event)
    except Exception, asyncio.CancelledError, KeyboardInterrupt:
        background.stop()
        await asyncio.gather(asyncio.wrap_future(background.result), return_exceptions=True)
        raise
    return background.result.result()
