"""Takes a held session from where it is to its next outcome."""

import asyncio
import signal
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from msgspec import Struct, structs

from reach_flow.core.events import Counts
from reach_flow.core.fault_points import fault_point
from reach_flow.core.units import format_duration
from reach_flow.core.values import Json
from reach_flow.engine.results import Last, Result
from reach_flow.engine.run import Run
from reach_flow.engine.stopper import Stopper
from reach_flow.engine.tracker import VOUCH_SECONDS
from reach_flow.engine.whole import walk_whole
from reach_flow.store.sessions import is_asked_to_stop, saving
from reach_flow.workflow.definition import Workflow
lazy from reach_flow.engine.hooks import note_outcome, run_hooks

GRACE_SECONDS = 5
_TICK_SECONDS = 0.2


class Ending(Struct):
    status: str
    output: Json = None
    error: str | None = None
    pause: str | None = None
    """Where and why a flag or an answer paused it."""


async def drive(run: Run, workflow: Workflow, inputs: dict[str, Json], stopper: Stopper) -> Ending:
    cancelled = asyncio.Event()
    result = await _attend(run, walk_whole(run, workflow, inputs), workflow.timeout, stopper, cancelled)
    if run.verdict:
        ending = Ending(run.verdict[0], error=run.verdict[1])
    elif result is not None and result.lets_pass and not run.steering.paused:
        ending = Ending("succeeded", _shown(run, result))
    elif cancelled.is_set():
        ending = Ending("cancelled")
    elif stopper.signal_number:
        ending = Ending("paused" if stopper.signal_number == signal.SIGINT else "interrupted")
    elif result is None:
        limit = format_duration(workflow.timeout or 0)
        ending = Ending("failed", error=f"the run timed out after {limit} (the workflow's `timeout`)")
    else:
        ending = _short_of_success(run, result)
    session = run.journal.session
    wake_times = [waits.wake_at for waits in run.waiting.values() if waits.wake_at is not None]
    # A wait that is only worth another try counts as a failure does, and gets as few.
    session.runs += (ending.status == "failed" and not run.verdict) or 0 in wake_times
    wake_times = [each for each in wake_times if each or session.runs < run.most_runs]
    if workflow.hooks and run.root and ending.status in ("succeeded", "failed", "waiting"):
        if (next_try := await _tell(run, workflow, ending, stopper, cancelled)) is not None:
            wake_times.append(next_try)
        if run.stopping.is_set():
            ending = Ending("cancelled" if cancelled.is_set() else "interrupted")
    _record(run, ending, min(wake_times, default=None))
    return ending


async def _attend[T](
    run: Run, work: Coroutine[Any, Any, T], timeout: float | None, stopper: Stopper, cancelled: asyncio.Event
) -> T | None:
    """None if the work had to be cut off."""
    working = asyncio.create_task(work)
    helpers = [
        asyncio.create_task(_keep_time(run, cancelled)),
        asyncio.create_task(_stop_when_asked(run, stopper, cancelled)),
    ]
    try:
        finished, _ = await asyncio.wait(
            [working, *helpers], timeout=timeout, return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        for task in (working, *helpers):
            task.cancel()
        await asyncio.wait([working, *helpers])
        await run.close()
    for task in finished:
        task.result()
    return working.result() if working in finished else None


async def _tell(
    run: Run, workflow: Workflow, ending: Ending, stopper: Stopper, cancelled: asyncio.Event
) -> float | None:
    """When to try again, if a hook failed. The session stays `running`, so a crash cannot lose them."""
    journal, outcomes = run.journal, note_outcome(run, ending.status, ending.output, ending.error)
    journal.queue(saving(structs.replace(journal.session, status="running")))
    journal.commit()
    fault_point("before_hooks")
    own = run.counts, run.waiting
    run.counts, run.waiting, run.halted, run.vault.mode = Counts(), {}, False, "reveal"
    run.busy.clear()
    await _attend(run, run_hooks(run, workflow, outcomes), workflow.timeout, stopper, cancelled)
    run.counts, run.waiting = own
    fault_point("after_hooks")
    return outcomes[-1].next_try


def _short_of_success(run: Run, result: Result) -> Ending:
    error = f"{result.failure.address or 'outputs'}: {result.error}" if result.failure else None
    # An unknown effect or a spent budget is more pressing than a failure, which the next run tries again.
    if any(waits.action != "approve" or not error for waits in run.waiting.values()):
        return Ending("waiting", error=error)
    if error:
        return Ending("failed", error=error)
    latest = result.furthest if isinstance(result, Last) else result
    return Ending("paused", _shown(run, latest) if latest is not None else None, pause=run.steering.paused)


def _shown(run: Run, result: Result) -> Json:
    run.vault.mode = "mask"
    return run.secrets.hide(result.output)


def _record(run: Run, ending: Ending, wake_at: float | None) -> None:
    """In one commit, so that the status never tells of a `--rerun` that the journal has forgotten."""
    journal, session = run.journal, run.journal.session
    run.files.finish()
    run.files.report_excuses()
    run.leftovers.report_new(run.notice)
    for checkpoint in journal.checkpoints.values():
        if checkpoint.status == "running":
            checkpoint.status = "unfinished"
            journal.save_state(checkpoint)
    if ending.status == "succeeded":
        run.effects.forgive_orphans()
    if ending.status in ("succeeded", "failed") or ending.pause:
        run.steering.close_reruns(ending.status == "succeeded")
    session.status, session.error = ending.status, ending.error
    session.wake_at = wake_at
    journal.end_run(ending.status)
    journal.queue(saving(session))
    fault_point("before_end")
    journal.commit()


async def _keep_time(run: Run, cancelled: asyncio.Event) -> None:
    """Lets others see logs and slow steps while the run is going, at no cost to quick steps."""
    journal = run.journal
    while True:
        await asyncio.sleep(_TICK_SECONDS)
        busy, now = run.busy, time.time()
        run.busy = {address: visit for address, visit in busy.items() if visit.vouches_at}
        for visit in busy.values():
            if visit.vouches_at <= now:
                journal.save_state(visit.row(visit.role, "running"))
                visit.vouches_at = visit.vouches_at and now + VOUCH_SECONDS
        journal.commit()
        if is_asked_to_stop(journal.database, journal.session.id):
            cancelled.set()


async def _stop_when_asked(run: Run, stopper: Stopper, cancelled: asyncio.Event) -> None:
    causes = [asyncio.ensure_future(event.wait()) for event in (stopper.asked, cancelled)]
    try:
        await asyncio.wait(causes, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for cause in causes:
            cause.cancel()
    run.interrupt(stopper.signal_number or signal.SIGTERM)
    with suppress(TimeoutError):
        await asyncio.wait_for(stopper.insisted.wait(), GRACE_SECONDS)
