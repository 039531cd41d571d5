"""An approval: what it was asked about, and the decision on exactly that."""

import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from reach_flow.core.errors import StepError, Waiting
from reach_flow.core.units import format_time
from reach_flow.core.values import Json, digest
from reach_flow.engine.results import Result
from reach_flow.store.decisions import Decision, answer_to, recording
from reach_flow.workflow.definition import Block
from reach_flow.workflow.inputs import Input, inputs_from_data

if TYPE_CHECKING:
    from reach_flow.engine.context import Context
    from reach_flow.engine.visit import Visit


def earlier_outputs(visit: "Visit") -> dict[str, Json]:
    """An item stands for the list that it came from, so that a corrected row leaves the others approved."""
    parts: dict[str, Json] = {}
    feeders: set[str] = set()
    inner: Visit | None = visit
    while inner is not None:
        step, outer = inner.step, inner.parent
        parts.setdefault("an input", []).append(inner.scope.get("inputs"))
        if step.loop and inner.pattern.endswith("]") and step.loop.name in inner.scope:
            parts[f"the item of {step.id}"] = inner.scope[step.loop.name]
            feeders |= step.loop.feeders
        if inner.block and outer:
            for each in Block(inner.block.needed_by(step)).with_shared_steps():
                if each.id not in feeders:
                    parts.setdefault(f"the output of {each.id}", []).append(
                        _state(outer.scope["steps"][each.id])
                    )
        inner = outer
    return parts | {"an input": list({id(inputs): inputs for inputs in parts["an input"] if inputs}.values())}


def _state(result: Result) -> str:
    return result.view("digest", lambda: digest(result.run.secrets.seal([result.output, result.status])))


async def decided(
    ctx: "Context", message: str, declarations: Mapping[str, Json], expires: float | None
) -> Json:
    run, declared = ctx.visit.run, inputs_from_data(declarations)
    asked = ctx.remembered or {
        "id": os.urandom(8).hex(),
        "at": time.time(),
        "message": message,
        "inputs": declarations,
    }
    asked["deadline"] = None if expires is None else asked["at"] + expires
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
            fix=f"to be asked again, add --rerun {ctx.address}",
            permanent=True,
        )
    values = run.unsealed((decision.inputs or "{}").encode())
    return {
        "by": decision.person,
        "at": format_time(decision.at),
        "comment": decision.comment,
        "inputs": values,
    }


def _has_expired(asked: Json) -> bool:
    return asked["deadline"] is not None and time.time() > asked["deadline"]


async def _ask_now(ctx: "Context", asked: Json, declared: Mapping[str, Input]) -> Decision | None:
    run = ctx.visit.run
    answer = await run.person.decide(ctx.address, asked["message"], declared) if run.person else None
    if answer is None or _has_expired(asked):
        return None
    decision, values = answer
    decision.question, decision.inputs = asked["id"], run.secrets.seal(values).decode()
    run.journal.queue(recording(run.journal.session.number, decision))
    return decision
