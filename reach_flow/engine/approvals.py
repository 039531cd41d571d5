"""An approval: what it was asked about, and the decision on exactly that."""

import os
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping

from reach_flow.core import addresses
from reach_flow.core.errors import StepError, Waiting
from reach_flow.core.names import listed
from reach_flow.core.secrets import Unreadable
from reach_flow.core.units import format_time
from reach_flow.core.values import Json, digest
from reach_flow.engine.covered_files import Earlier, covered_files
from reach_flow.engine.results import Result
from reach_flow.store.decisions import Decision, answer_to, recording
from reach_flow.workflow.definition import Step
from reach_flow.workflow.inputs import Input, inputs_from_data
lazy from reach_flow.engine.context import Context
lazy from reach_flow.engine.visit import Visit


def earlier_outputs(visit: Visit) -> dict[str, Json]:
    """An item stands for the list that it came from, so that a corrected row leaves the others approved."""
    parts: dict[str, Json] = {}
    feeders: set[str] = set()
    items: list[Visit] = []
    earlier: list[Earlier] = []
    inner: Visit | None = visit
    while inner is not None:
        step, outer = inner.step, inner.parent
        parts.setdefault("an input", []).append(inner.scope.get("inputs"))
        if step.loop and inner.pattern.endswith("]") and step.loop.name in inner.scope:
            parts[f"the item of {step.id}"] = inner.scope[step.loop.name]
            feeders |= step.loop.feeders
            items.append(inner)
        if inner.block and outer:
            nearer, earlier = earlier, []
            for each, address in _nameable(inner.block.needed_by(step), outer.address):
                result = outer.scope["steps"][each.id]
                if each.id not in feeders:
                    parts.setdefault(f"the output of {each.id}", []).append(_state(result))
                if not each.shares_steps and result.status != "skipped":
                    earlier.append(Earlier(each, address, result, each.id in feeders))
            earlier += nearer
        inner = outer
    for step_id, state in covered_files(earlier, items):
        parts.setdefault(f"a file of {step_id}", []).append(state)
    return parts | {"an input": list({id(inputs): inputs for inputs in parts["an input"] if inputs}.values())}


def _nameable(steps: Iterable[Step], outer: str) -> Iterator[tuple[Step, str]]:
    for step in steps:
        yield step, (address := addresses.of_step(outer, step.id))
        if step.shares_steps and step.block:
            yield from _nameable(step.block.steps, address)


def _state(result: Result) -> str:
    try:
        return result.view(
            "digest", lambda: digest(result.run.secrets.neutral([result.output, result.status]))
        )
    except Unreadable:
        return "unreadable"


async def decided(
    ctx: Context, message: str, declarations: Mapping[str, Json], expires: float | None
) -> Json:
    run, declared = ctx.visit.run, inputs_from_data(declarations)
    message += _about_spent_effects(ctx.visit)
    asked = ctx.remembered or {
        "id": os.urandom(8).hex(),
        "at": time.time(),
        "inputs": run.secrets.hide(declarations),
    }
    asked["message"] = run.secrets.mask(message)
    asked["deadline"] = None if expires is None else asked["at"] + expires
    if asked != ctx.remembered:
        await ctx.remember(asked)
    decision = answer_to(run.journal.database, run.journal.session.number, ctx.address, asked["id"])
    if decision is None and not _has_expired(asked):
        decision = await _ask_now(ctx, asked, declared)
    if decision is None and _has_expired(asked):
        ctx.note = None
        raise StepError(
            f"nobody decided by {format_time(asked['deadline'])}", fix="run again to ask anew", permanent=True
        )
    if decision is None:
        required = [name for name, spec in declared.items() if spec.required]
        waiting = Waiting(f"it needs approval: {message}", action="approve", asks_for=required)
        waiting.wake_at = asked["deadline"]
        raise waiting
    if decision.verb == "reject":
        comment = f": {decision.comment}" if decision.comment else ""
        raise StepError(
            f"rejected by {decision.person}{comment}",
            fix=f"to be asked again, add --rerun {shlex.quote(ctx.address)}",
            permanent=True,
        )
    try:
        values = run.unsealed((decision.inputs or "{}").encode())
    except Unreadable as error:
        raise Unreadable(
            error.name, "the answer", f"to be asked again, add --rerun {shlex.quote(ctx.address)}"
        ) from None
    return {
        "by": decision.person,
        "at": format_time(decision.at),
        "comment": decision.comment,
        "inputs": values,
    }


def _about_spent_effects(visit: Visit) -> str:
    """A yes does not send the changed data, and a no takes nothing back, so the person must be told."""
    spent = list(_spent_after(visit)) if visit.run.journal.effects and visit.since is None else []
    if not spent:
        return ""
    return f" (already done, and not repeated without --rerun, whatever you decide: {listed(spent)})"


def _spent_after(visit: Visit) -> Iterator[str]:
    """The steps that wait for this one and hold an effect that has happened; of a loop, the same item."""
    with_spent = visit.run.effects.steps_with_spent
    for inner in visit.and_those_around():
        if not (inner.block and inner.parent):
            continue
        ids, rest = with_spent(inner.parent.address), visit.address.removeprefix(inner.address)
        item = addresses.keys_of(rest)[0] if rest.startswith("[") else None
        for step in inner.block.steps:
            if step.id in ids and any(each is inner.step for each in inner.block.needed_by(step)):
                address = addresses.of_step(inner.parent.address, step.id)
                if not step.loop:
                    yield f"the effects in {address}" if step.block else address
                elif item is None:
                    yield f"the finished items of {address}"
                elif item in with_spent(address):
                    yield address + item


def _has_expired(asked: Json) -> bool:
    return asked["deadline"] is not None and time.time() > asked["deadline"]


async def _ask_now(ctx: Context, asked: Json, declared: Mapping[str, Input]) -> Decision | None:
    run = ctx.visit.run
    answer = await run.person.decide(ctx.address, asked["message"], declared) if run.person else None
    if answer is None or _has_expired(asked):
        return None
    decision, values = answer
    decision.question, decision.inputs = asked["id"], run.secrets.seal(values).decode()
    run.journal.queue(recording(run.journal.session.number, decision))
    return decision
