"""Steps that a kind runs inside itself, such as an agent's turns and tool calls.

They belong to one go at their host. Within it they are never judged again: what the host does next rests on
what they gave, whatever has become of the files since.
"""

from collections.abc import Mapping

from msgspec import structs

from reach_flow.core import addresses
from reach_flow.core.errors import StepError, Stopped
from reach_flow.core.values import Json
from reach_flow.engine.results import Result, Steps, Stored
from reach_flow.engine.upstream import Upstream
from reach_flow.engine.walk import walk_step
from reach_flow.tools.tool import Ended
from reach_flow.workflow.definition import Step
lazy from reach_flow.engine.context import Context


async def begin(ctx: Context) -> None:
    journal = ctx.visit.run.journal
    if ctx.note is None:
        if ctx.old or ctx.attempts > 1:
            journal.retire(ctx.address, itself=False)
        await ctx.remember({"since": journal.clock})
    ctx.since = ctx.remembered["since"]
    journal.clock = max(journal.clock, ctx.since)
    ctx.visit.run.effects.note_earlier_go(ctx.address, ctx.since)


async def run_round(ctx: Context, number: int, step: Step) -> Ended:
    visit = ctx.visit
    address = addresses.of_round(visit.address, number)
    result, ended = await _walk(ctx, address, addresses.of_round(visit.pattern, ""), step, {}, tolerant=False)
    if result.failure:
        raise _as_error(result)
    return ended


async def run_inner(
    ctx: Context, name: str, key: str, step: Step, names: Mapping[str, Json], part: str
) -> Ended:
    address = addresses.of_item(addresses.of_step(ctx.address, name), key)
    pattern = addresses.of_item(addresses.of_step(ctx.visit.pattern, name), "")
    if part:
        address, pattern = addresses.of_step(address, part), addresses.of_step(pattern, part)
    result, ended = await _walk(ctx, address, pattern, step, names, tolerant=True)
    if result.failure and result.failure.final:
        raise _as_error(result)
    return ended


async def _walk(
    ctx: Context, address: str, pattern: str, step: Step, names: Mapping[str, Json], tolerant: bool
) -> tuple[Result, Ended]:
    host, run = ctx.visit, ctx.visit.run
    if not host.may_start():
        raise Stopped
    scope = host.scope | {**names, "steps": Steps(host.scope["steps"])}
    visit = host.inner(address, pattern, scope, Upstream(is_trial=host.upstream.is_trial))
    visit.step = structs.replace(step, position=host.step.position)
    visit.since, visit.rerun, visit.is_pinned, visit.made = ctx.since, "never", True, []
    visit.in_loop, visit.tolerant, visit.timed = True, tolerant, ctx.isolated
    visit.is_alone = False
    clock = run.journal.clock
    result = await walk_step(visit)
    if result.failure:
        # The host's own `retry` may come back to it.
        run.settled.pop(address, None)
    elif result.status == "unfinished":
        raise Stopped
    extras = (
        run.stored(result.checkpoint, "extras")
        if isinstance(result, Stored) and result.checkpoint.is_finished
        else None
    )
    is_new = (result.checkpoint.sequence if isinstance(result, Stored) else run.journal.clock) > clock
    return result, Ended(result.output, result.error, extras or {}, is_new)


def _as_error(result: Result) -> StepError:
    assert result.failure
    fault = result.failure.fault
    return StepError(fault.message, fix=fault.fix, detail=fault.detail, fatal=result.failure.final)
