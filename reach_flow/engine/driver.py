"""Takes a held session from where it is to its next outcome."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from reach_flow.core import addresses
from reach_flow.core.errors import StepError
from reach_flow.core.fault_points import fault_point
from reach_flow.core.source import Position, Source
from reach_flow.core.units import format_duration
from reach_flow.core.values import Json
from reach_flow.engine.results import Result
from reach_flow.engine.run import Run
from reach_flow.engine.upstream import Upstream
from reach_flow.engine.visit import Surroundings, Visit, enter_workflow
from reach_flow.engine.walk import record_group, walk_workflow
from reach_flow.workflow.definition import Block, Call, Leaf, Step, Workflow
from reach_flow.workflow.policy import Policy

GRACE_SECONDS = 5
_TICK_SECONDS = 0.2


class Stopper:
    """Lets a front end stop a run. Call it on the run's event loop."""

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self.asked = asyncio.Event()
        self.insisted = asyncio.Event()

    def stop(self, signal_number: int) -> None:
        """The first call lets steps tidy up; a second ends them at once."""
        (self.insisted if self.signal_number else self.asked).set()
        self.signal_number = self.signal_number or signal_number


class Ending(Struct):
    status: str
    output: Json = None
    error: str | None = None


async def drive(run: Run, workflow: Workflow, inputs: dict[str, Json], stopper: Stopper) -> Ending:
    walking = asyncio.create_task(_walk(run, workflow, inputs))
    helpers = [asyncio.create_task(_keep_time(run)), asyncio.create_task(_stop_when_asked(run, stopper))]
    try:
        finished, _ = await asyncio.wait(
            [walking, *helpers], timeout=workflow.timeout, return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        for task in (walking, *helpers):
            task.cancel()
        await asyncio.wait([walking, *helpers])
        await run.close()
    for task in finished:
        task.result()
    run.files.finish()
    run.files.report_excuses()
    for checkpoint in run.journal.checkpoints.values():
        if checkpoint.status == "running":
            checkpoint.status = "unfinished"
            run.journal.save_state(checkpoint)
    fault_point("before_end")
    run.journal.commit()
    result = walking.result() if walking in finished else None
    if result is not None and result.lets_pass:
        return Ending("succeeded", run.secrets.hide(result.output))
    if stopper.signal_number:
        return Ending("paused" if stopper.signal_number == signal.SIGINT else "interrupted")
    if result is not None and result.failure:
        return Ending("failed", error=f"{result.failure.address or 'outputs'}: {result.error}")
    return Ending(
        "failed",
        error=f"the run timed out after {format_duration(workflow.timeout or 0)} (the workflow's `timeout`)",
    )


async def _walk(run: Run, workflow: Workflow, inputs: dict[str, Json]) -> Result:
    await _retire_vanished_steps(run, workflow)
    outermost = Surroundings(workflow.settings, run.project.environment, {})
    whole = Step("", Position(Source(workflow.path.name, ""), 0), workflow.block, (), Policy())
    while True:
        run.files.start_walk()
        run.counts.reused = run.counts.skipped = 0
        visit = Visit(
            run, outermost, None, whole, Policy(), addresses.ROOT, addresses.ROOT, {}, Upstream(), made=[]
        )
        try:
            visit.surroundings, visit.scope = enter_workflow(run, workflow, inputs, outermost)
            result = await walk_workflow(visit, workflow)
        except StepError as error:
            result = Result(run, "failed", visit.upstream, visit.report(error))
        if not await _void_makers(run, result):
            record_group(visit, workflow.block, result)
            return result


async def _void_makers(run: Run, result: Result) -> bool:
    """Void the steps whose files are needed as they made them. If there are any, the walk starts over."""
    files, journal = run.files, run.journal
    if result.lets_pass:
        files.to_restore.update(
            entry.maker for entry in result.upstream.altered if files.is_pending(entry.changer)
        )
        for checkpoint in journal.shelved() if files.makers else ():
            files.to_restore.update(files.makers_before(checkpoint))
    for address in files.to_restore:
        checkpoint = journal.checkpoints[address]
        checkpoint.status, checkpoint.reason = (
            "unfinished",
            "later steps changed a file that it made, which is needed again",
        )
        journal.save_state(checkpoint)
    if files.to_restore:
        await journal.synced()
    return bool(files.to_restore) and not run.stopping.is_set()


async def _retire_vanished_steps(run: Run, workflow: Workflow) -> None:
    if not run.journal.checkpoints:
        return
    patterns = {addresses.ROOT, *_patterns(workflow.block, addresses.ROOT)}
    vanished = [
        row
        for row in run.journal.checkpoints.values()
        if row.pattern not in patterns and row.shelved != "retired"
    ]
    for checkpoint in vanished:
        checkpoint.shelved = "retired"
        run.journal.save_state(checkpoint)
    if vanished:
        await run.journal.synced()


def _patterns(block: Block, outer: str) -> Iterator[str]:
    for step in block.steps:
        yield (pattern := addresses.of_step(outer, step.id))
        if step.loop:
            yield (pattern := addresses.of_item(pattern, ""))
        if step.until is not None:
            yield (pattern := addresses.of_round(pattern, ""))
        if not isinstance(step.body, Leaf):
            yield from _patterns(
                step.body.workflow.block if isinstance(step.body, Call) else step.body, pattern
            )


async def _keep_time(run: Run) -> None:
    """Lets others see logs and slow steps while the run is going, at no cost to quick steps."""
    while True:
        await asyncio.sleep(_TICK_SECONDS)
        busy, run.busy = run.busy, {}
        for visit in busy.values():
            run.journal.save_state(visit.row(visit.role, "running"))
        run.journal.commit()


async def _stop_when_asked(run: Run, stopper: Stopper) -> None:
    await stopper.asked.wait()
    run.interrupt(stopper.signal_number or signal.SIGTERM)
    with suppress(TimeoutError):
        await asyncio.wait_for(stopper.insisted.wait(), GRACE_SECONDS)
