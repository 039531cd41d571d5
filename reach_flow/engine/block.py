"""Runs sibling steps, each as soon as the steps that it needs have ended."""

import asyncio
from collections.abc import Awaitable, Callable, Collection

from reach_flow.core import addresses
from reach_flow.engine.results import Last, Result, Steps, Unforeseen
from reach_flow.engine.upstream import joined
from reach_flow.engine.visit import Visit
from reach_flow.workflow.definition import Block, Step


async def walk_block(outer: Visit, block: Block, walk_step: Callable[[Visit], Awaitable[Result]]) -> Result:
    """`outer.scope` has the `steps` that the results go into."""
    steps = block.steps
    visible: Steps = outer.scope["steps"]
    results: dict[int, Result] = {}
    waiting_for = [len(step.needs) for step in steps]
    readers_left = list(map(len, block.followers))
    ready = [place for place, step in enumerate(steps) if not step.needs]
    steering, pinned = outer.run.steering, _pinned(outer, block)
    running: dict[asyncio.Future[Result], int] = {}

    def start(place: int, is_alone: bool) -> Awaitable[Result]:
        step = steps[place]
        if len(step.needs) == 1:
            upstream = results[step.needs[0]].upstream
        else:
            upstream = joined([results[need].upstream for need in step.needs] or [outer.upstream])
        address, pattern = (
            addresses.of_step(outer.address, step.id),
            addresses.of_step(outer.pattern, step.id),
        )
        visit = outer.inner(address, pattern, outer.scope, upstream)
        visit.step, visit.block, visit.is_alone = step, block, is_alone
        if step.id in pinned:
            visit.rerun, visit.is_pinned = "never", True
        return walk_step(visit)

    def end(place: int, result: Result) -> None:
        results[place] = visible.own[steps[place].id] = result
        for need in steps[place].needs:
            readers_left[need] -= 1
            if not readers_left[need]:
                results[need].release()
        if not result.lets_pass:
            outer.halted = outer.halted or result.failure is not None
            return
        if steering.flags.until and steering.stops_after(addresses.of_step(outer.pattern, steps[place].id)):
            if len(results) < len(steps):
                steering.paused = steering.paused or f"after {steering.flags.until}, as --until says"
            ready.clear()
            waiting_for[:] = [-1] * len(steps)
        if steps[place].shares_steps:
            _fill_in_skipped(steps[place], visible, result)
        for follower in block.followers[place]:
            waiting_for[follower] -= 1
            if not waiting_for[follower]:
                ready.append(follower)

    try:
        while running or (ready and outer.may_start()):
            if len(ready) == 1 and not running:
                # The usual case, one step after another, needs no task.
                place = ready.pop()
                end(place, await start(place, outer.is_alone))
                continue
            while ready and outer.may_start():
                place = ready.pop(0)
                running[asyncio.ensure_future(start(place, False))] = place
            finished, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in sorted(finished, key=running.__getitem__):
                end(running.pop(task), task.result())
    finally:
        await cancel_all(list(running))
    outer.halted = False
    return _block_result(outer, block, results)


def _pinned(outer: Visit, block: Block) -> Collection[str]:
    """Within a tick, what an effect was made from stays, or the cursor would pass unsent data."""
    journal = outer.run.journal
    spent = (
        outer.run.effects.steps_with_spent(outer.address)
        if journal.session.schedule and journal.effects
        else ()
    )
    return (
        {before.id for step in block.steps if step.id in spent for before in block.needed_by(step)}
        if spent
        else ()
    )


async def cancel_all(tasks: list[asyncio.Future[Result]] | list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.gather(*tasks, return_exceptions=True)


def _fill_in_skipped(step: Step, visible: Steps, result: Result) -> None:
    if step.shares_steps and isinstance(step.body, Block):
        for inner in step.body.steps:
            visible.own.setdefault(
                inner.id,
                result if isinstance(result, Unforeseen) else Result(result.run, "skipped", result.upstream),
            )
            _fill_in_skipped(inner, visible, result)


def _block_result(outer: Visit, block: Block, results: dict[int, Result]) -> Result:
    failure = next(
        (result.failure for result in results.values() if result.failure and not result.lets_pass), None
    )
    is_whole = len(results) == len(block.steps) and all(result.lets_pass for result in results.values())
    ends = [
        result.upstream for place, result in results.items() if not is_whole or not block.followers[place]
    ]
    status = "succeeded" if is_whole else "failed" if failure else "unfinished"
    result = Last(outer.run, status, joined(ends or [outer.upstream]), failure)
    finished = (
        []
        if is_whole and outer.parent
        else [place for place in results if results[place].status == "succeeded"]
    )
    result.furthest = results[max(finished)] if finished else None
    result.parts = [results[len(block.steps) - 1] if is_whole else outer.unfinished()]
    return result
