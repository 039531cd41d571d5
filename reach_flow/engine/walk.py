"""The way down through a step: `when`, then `for_each`, then `repeat`, then its body."""

import asyncio
from collections.abc import Awaitable, Coroutine
from contextlib import nullcontext
from functools import partial
from typing import Any

from msgspec import structs

from reach_flow.core import addresses
from reach_flow.core.errors import SecretNeeded, StepError, Stopped, Unforeseeable, WorkflowError
from reach_flow.core.events import Finished
from reach_flow.core.names import counted
from reach_flow.core.values import encode
from reach_flow.engine.attempts import checked_output, retried, within
from reach_flow.engine.block import walk_block
from reach_flow.engine.checkpointing import checkpointed, reuse
from reach_flow.engine.containers import record_container, reopen
from reach_flow.engine.loop import LoopWalk
from reach_flow.engine.results import Last, Result, Steps
from reach_flow.engine.tracing import traced
from reach_flow.engine.visit import Visit, enter_workflow
from reach_flow.templates.template import Scope
from reach_flow.workflow.definition import Block, Call, Leaf, Workflow, render
from reach_flow.workflow.inputs import bind_inputs


class _InnerFailure(StepError):
    """Carries a failed group through `retried`."""

    def __init__(self, result: Result) -> None:
        assert result.failure
        super().__init__(
            result.failure.fault.message, permanent=result.failure.final or not result.failure.fresh
        )
        self.result = result


def walk_step(visit: Visit) -> Coroutine[Any, Any, Result]:
    return traced(visit, "step", _walk_step) if visit.run.trace else _walk_step(visit)


async def _walk_step(visit: Visit) -> Result:
    step = visit.step
    try:
        policy = visit.policy = render(step.policy, visit.scope)
        visit.tolerant = visit.tolerant or policy.on_error == "continue"
        visit.paced = visit.paced or policy.rate_limit is not None
        if policy.rerun and not visit.is_pinned:
            visit.rerun = policy.rerun
        if not render(step.when, visit.scope):
            return _skip(visit)
        if visit.rerun == "always":
            visit.run.files.writers.carries_state = True
        if step.loop is None:
            return await _walk_once(visit)
        if (cluster := visit.run.cluster) and not (policy.has_own_width or visit.in_loop) and _travels(visit):
            visit.policy = structs.replace(policy, max_concurrent=max(policy.max_concurrent, cluster.slots))
        walk_item = partial(traced, part="item", walk=_walk_item) if visit.run.trace else _walk_item
        return await LoopWalk(visit, step.loop, walk_item).walk()
    except (StepError, SecretNeeded, Unforeseeable) as error:
        return _turn_back(visit, error)


def _travels(visit: Visit) -> bool:
    kinds = [plain.body.kind for plain in visit.step.plain_steps() if isinstance(plain.body, Leaf)]
    is_allowed = all(each.policy.cluster for each in visit.and_those_around())
    return is_allowed and any(kind.travels or (kind.calls_model and not kind.tools_field) for kind in kinds)


async def walk_workflow(visit: Visit, workflow: Workflow) -> Result:
    """Its steps, then its `outputs`. `visit` is already inside the workflow."""
    work = walk_block(visit, workflow.block, walk_step)
    if workflow.timeout is not None and visit.parent:
        visit.timed = True
        work = within(asyncio.timeout(workflow.timeout), workflow.timeout, work)
    result = await work
    if workflow.outputs is None or not result.lets_pass:
        return result
    if visit.parent is None:
        if visit.run.plan:
            return result
        # They are only shown, so they are no reason to fetch a secret.
        visit.run.vault.mode = "mask"
    try:
        return Result(visit.run, "succeeded", result.upstream, output=render(workflow.outputs, visit.scope))
    finally:
        visit.run.vault.mode = "reveal"


def record_group(visit: Visit, block: Block, result: Result) -> None:
    if isinstance(result, Last) or not result.lets_pass:
        record_container(visit, "link", result, encode(addresses.of_step(visit.address, block.steps[-1].id)))
    else:
        record_container(visit, "value", result, visit.run.secrets.seal(result.output))


async def _walk_item(visit: Visit) -> Result:
    assert visit.step.loop
    try:
        if not render(visit.step.loop.when, visit.scope):
            return _skip(visit)
        return await _walk_once(visit)
    except (StepError, SecretNeeded, Unforeseeable) as error:
        return _turn_back(visit, error)


def _turn_back(visit: Visit, error: StepError | SecretNeeded | Unforeseeable) -> Result:
    visit.run.busy.pop(visit.address, None)
    if isinstance(error, StepError):
        return _settle(visit, _fail(visit, error))
    if isinstance(error, Unforeseeable) and visit.run.plan:
        return visit.run.plan.give_up(visit, error.args[0])
    return visit.unfinished()


async def _walk_once(visit: Visit) -> Result:
    if visit.step.block or visit.step.until is not None:
        old = visit.run.journal.checkpoints.get(visit.address)
        if old and old.by_hand and old.fingerprint is None:
            return reuse(visit, old)
    result = await (_walk_body(visit) if visit.step.until is None else _walk_rounds(visit))
    return _settle(visit, result) if result.failure else result


def _walk_body(visit: Visit) -> Awaitable[Result]:
    body = visit.step.body
    return checkpointed(visit, body) if isinstance(body, Leaf) else _walk_group(visit, body)


async def _walk_rounds(visit: Visit) -> Result:
    run, journal = visit.run, visit.run.journal
    visit.begin("link")
    rounds: list[Result] = []
    status, failure, upstream = "unfinished", None, visit.upstream
    while status == "unfinished" and visit.may_start():
        if len(rounds) == visit.policy.max_rounds:
            message = f"`until` is still false after {counted(len(rounds), 'round')}"
            status, failure = (
                "failed",
                visit.report(StepError(message, fix="raise `repeat.max` to go on from here")),
            )
            break
        scope = visit.scope | {"last": rounds[-1].output if rounds else None}
        address = addresses.of_round(visit.address, len(rounds) + 1)
        this_round = visit.inner(address, addresses.of_round(visit.pattern, ""), scope, upstream)
        result = await (traced(this_round, "round", _walk_body) if run.trace else _walk_body(this_round))
        upstream = result.upstream
        if not result.lets_pass:
            status, failure = result.status, result.failure
            break
        rounds.append(result)
        # A group has put its own steps into the round's scope.
        if render(visit.step.until, this_round.scope | {"output": result.output}):
            status = "succeeded"
    if status == "succeeded":
        number = len(rounds) + 1
        while (
            extra := journal.checkpoints.get(addresses.of_round(visit.address, number))
        ) and not extra.shelved:
            journal.retire(extra.address)
            number += 1
    result = Last(run, status, upstream, failure)
    result.furthest = None
    result.parts = rounds or [visit.unfinished()]
    record_container(visit, "link", result, encode(addresses.of_round(visit.address, len(rounds))))
    return result


async def _walk_group(visit: Visit, body: Block | Call) -> Result:
    visit.begin("link")
    outer_scope, last = visit.scope, visit.unfinished()

    async def attempt() -> Result:
        nonlocal last
        if last.failure:
            reopen(visit, last.failure.causes)
            # What they did to files stays: restoring would start the walk over, and the count of attempts.
            for cause in last.failure.causes:
                visit.run.files.writers.pass_by(cause.address)
            visit.counts.failed -= sum(cause.role == "work" for cause in last.failure.causes)
        last, seconds = visit.unfinished(), visit.policy.timeout
        work = _walk_inside(visit, body, outer_scope)
        last = await (work if seconds is None else within(asyncio.timeout(seconds), seconds, work))
        if last.failure:
            raise _InnerFailure(last)
        if visit.step.rules and last.lets_pass:
            return Result(
                visit.run,
                "succeeded",
                last.upstream,
                output=checked_output(visit, visit.step.rules, last.output),
            )
        return last

    try:
        async with visit.holding_lock() if visit.policy.lock else nullcontext():
            try:
                result = await attempt()
            except StepError as error:
                result = await retried(visit, error, attempt)
    except _InnerFailure, Stopped:
        result = last
    except StepError as error:
        result = Result(visit.run, "failed", last.upstream, visit.report(error))
    record_group(visit, body if isinstance(body, Block) else body.workflow.block, result)
    return result


async def _walk_inside(visit: Visit, body: Block | Call, scope: Scope) -> Result:
    visit.timed = visit.timed or visit.policy.timeout is not None
    visit.halted = False
    if isinstance(body, Block):
        visit.scope = scope if visit.step.shares_steps else scope | {"steps": Steps(scope["steps"])}
        return await walk_block(visit, body, walk_step)
    given = render(body.inputs, scope)
    try:
        inputs = bind_inputs(
            body.workflow.inputs, given if isinstance(given, dict) else {}, "`with: {NAME: ...}`"
        )
    except WorkflowError as error:
        raise StepError(
            "; ".join(fault.message for fault in error.faults), fix=error.faults[0].fix, permanent=True
        ) from None
    surroundings, inner_scope = enter_workflow(visit.run, body.workflow, inputs, visit.surroundings)
    inside = visit.inner(visit.address, visit.pattern, inner_scope, visit.upstream)
    inside.surroundings = surroundings
    return await walk_workflow(inside, body.workflow)


def _skip(visit: Visit) -> Result:
    run = visit.run
    checkpoint = run.journal.checkpoints.get(visit.address)
    if checkpoint is None or checkpoint.shelved != "skipped":
        if checkpoint and checkpoint.role != "work":
            run.journal.retire(visit.address, itself=False)
        checkpoint = checkpoint or visit.row("work", "unfinished")
        checkpoint.shelved = "skipped"
        run.journal.save_state(checkpoint)
    visit.counts.skipped += 1
    if not visit.in_loop:
        run.emit(Finished(visit.address, False, "skipped"))
    return Result(run, "skipped", visit.upstream)


def _fail(visit: Visit, error: StepError) -> Result:
    """For a fault in the keys around a step's body. Work that is already checkpointed stays good."""
    result = Result(visit.run, "failed", visit.upstream, visit.report(error))
    old = visit.run.journal.checkpoints.get(visit.address)
    if not (old and old.role == "work" and old.is_finished):
        record_container(visit, old.role if old else "link", result, None)
    return result


def _settle(visit: Visit, result: Result) -> Result:
    result.lets_pass = (
        result.failure is not None and visit.policy.on_error == "continue" and not result.failure.final
    )
    return result
