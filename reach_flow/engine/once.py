"""An effect's attempt: the intent goes to disk first, and doubt is never taken for a no."""

from typing import NoReturn

from msgspec import structs

from reach_flow.core.errors import StepError, Waiting
from reach_flow.core.fault_points import fault_point
from reach_flow.core.kind import Outcome
from reach_flow.core.values import decode, encode
from reach_flow.engine.context import Context
from reach_flow.engine.effects import Effects
from reach_flow.engine.fingerprints import with_rules_of
from reach_flow.engine.performing import Sealed, run_kind, sealed
from reach_flow.engine.sealing import seal_from
from reach_flow.store.checkpoint import Effect
from reach_flow.workflow.definition import Leaf, render


async def attempt_once(ctx: Context) -> Sealed:
    assert ctx.once
    effect = ctx.visit.run.journal.effects.get(ctx.address)
    if effect and effect.state == "unknown" and ctx.once.check:
        if found := await _check(ctx, effect):
            return _accept_found(ctx, found)
        _ledger(ctx).record(ctx, "refused")
    was_in_doubt = _ledger(ctx).is_in_doubt(ctx.address)
    _ledger(ctx).record(ctx, "unknown")
    fault_point("before_intent", ctx.address)
    await ctx.visit.run.journal.synced()
    fault_point("before_effect", ctx.address)
    try:
        outcome = await run_kind(ctx, ctx.rendered)
    except StepError as error:
        return await _after_failure(ctx, error, was_in_doubt)
    fault_point("after_effect", ctx.address)
    _record_reply(ctx, outcome)
    try:
        return sealed(ctx, outcome)
    except StepError as error:
        if error.happened is not False:
            raise _not_again(error) from None
        return await _after_failure(ctx, error, was_in_doubt)


async def _after_failure(ctx: Context, error: StepError, was_in_doubt: bool) -> Sealed:
    assert ctx.once
    if error.happened:
        _ledger(ctx).record(ctx, "happened", doubt=error.message)
        raise _not_again(error)
    # That a second sending was turned away says nothing about the first.
    if error.happened is False and not was_in_doubt:
        await _refuse(ctx, error)
    effect = _ledger(ctx).record(ctx, "unknown", doubt=error.message)
    if ctx.once.check:
        if found := await _check(ctx, effect):
            return _accept_found(ctx, found)
        # A service that was too slow may still be at work, so its "not yet" is no "no" until the next run.
        if not (error.transient and ctx.leaf.name == "http"):
            await _refuse(ctx, error)
    waiting = _ledger(ctx).waiting(ctx, effect, error.detail)
    waiting.permanent, waiting.retry_after = error.permanent or not ctx.once.idempotent, error.retry_after
    raise waiting


async def _check(ctx: Context, effect: Effect) -> Outcome | None:
    """What `check` printed if it happened; None if it did not."""
    assert ctx.once and isinstance(ctx.once.check, Leaf)
    try:
        script = structs.replace(render(ctx.once.check.settings, ctx.visit.scope), ok_codes=[0, 1])
        outcome = await run_kind(ctx, script)
    except StepError as error:
        waiting = _ledger(ctx).waiting(ctx, effect, error.detail)
        raise Waiting(
            f"{waiting.message}, which now failed: {error.message}", action="resolve", detail=error.detail
        ) from None
    if outcome.extras and outcome.extras["exit_code"] == 0:
        # What happened was the step as it was then.
        ctx.fingerprint = with_rules_of(effect.fingerprint, ctx.fingerprint or b"")
        return Outcome(outcome.output)
    return None


async def _refuse(ctx: Context, error: StepError) -> NoReturn:
    _ledger(ctx).record(ctx, "refused")
    await ctx.visit.run.journal.synced()
    raise error


def _record_reply(ctx: Context, outcome: Outcome) -> None:
    """The effect's new state shares a commit with its checkpoint."""
    try:
        _ledger(ctx).record(ctx, "happened", reply=seal_from(ctx, [outcome.output, outcome.extras]))
    except (ValueError, RecursionError) as error:
        _ledger(ctx).record(ctx, "happened", doubt=f"its output cannot be stored as JSON: {error}")


def _accept_found(ctx: Context, outcome: Outcome) -> Sealed:
    """`check` has said that it happened, which `fail_if` cannot overrule."""
    _record_reply(ctx, outcome)
    try:
        return sealed(ctx, outcome)
    except StepError as error:
        raise _not_again(error) from None


def read_again(ctx: Context, effect: Effect) -> Sealed:
    reply = ctx.visit.run.journal.read_reply(effect)
    if reply is None:
        raise _not_again(StepError(effect.doubt or "its reply was lost"))
    if effect.state != "happened":
        ctx.by_hand = effect.state
        return encode(decode(reply)[0]), None
    try:
        return sealed(ctx, Outcome(*ctx.visit.run.unsealed(reply)))
    except StepError as error:
        raise _not_again(error) from None


def _not_again(error: StepError) -> StepError:
    error.permanent, error.fatal = True, False
    error.fix = "it has happened, and is not repeated: correct how its reply is read, or use `resolve --done`"
    return error


def _ledger(ctx: Context) -> Effects:
    return ctx.visit.run.effects
