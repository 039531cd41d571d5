"""A plain step's attempts, up to an output that is fit to be stored."""

import asyncio
from collections.abc import Awaitable, Callable

from reach_flow.core import limits
from reach_flow.core.errors import Detour, ReachFlowError, StepError, Stopped
from reach_flow.core.kind import Outcome, StepKind
from reach_flow.engine.attempts import checked_output, retried, within
from reach_flow.engine.context import Context
from reach_flow.engine.sealing import seal_from
from reach_flow.system.globbing import files_under, is_glob

_TO_SEE = "to see what it printed, take `secret: true` off for one run"
type Sealed = tuple[bytes, bytes | None]
"""The output and the extras, as they will be stored."""


type Attempt = Callable[[Context], Awaitable[Sealed]]


async def perform(ctx: Context, attempt: Attempt) -> Sealed | StepError | None:
    """None if it was cut off."""
    try:
        try:
            ctx.attempts = 1
            return await attempt(ctx)
        except StepError as error:
            return await retried(ctx.visit, error, lambda: _attempt_again(ctx, attempt))
    except StepError as error:
        if error.extras and (use := ctx.visit.run.vault.uses.get(ctx.address)):
            with ctx.visit.run.secrets.also(use.parts):
                error.extras = ctx.visit.run.secrets.hide(error.extras)
        # Its frames hold it in turn, and would keep the attempt's data until a garbage collection.
        return error.with_traceback(None)
    except Stopped:
        return None


async def _attempt_again(ctx: Context, attempt: Attempt) -> Sealed:
    await ctx.visit.wait_for_turn()
    ctx.attempts += 1
    return await attempt(ctx)


async def attempt_plainly(ctx: Context) -> Sealed:
    return sealed(ctx, await run_kind(ctx, ctx.rendered))


async def run_kind(ctx: Context, settings: StepKind) -> Outcome:
    try:
        travels = ctx.visit.run.cluster and settings.travels and settings is ctx.rendered
        work = ctx.afar(type(settings).run, settings) if travels else settings.run(ctx)
        if (seconds := ctx.timeout) is None:
            return await work
        ctx.deadline = asyncio.timeout(seconds)
        return await within(ctx.deadline, seconds, work)
    except StepError as error:
        if ctx.visit.step.conduct.secret and error.detail:
            error.detail, error.fix = "", error.fix or _TO_SEE
        raise
    except ReachFlowError, Detour:
        raise
    except Exception as error:
        # Whatever one item's data sets off, the other items must still get their turn.
        raise StepError(f"{type(error).__name__}: {error}") from error


def sealed(ctx: Context, outcome: Outcome) -> Sealed:
    visit = ctx.visit
    rules, seal, is_secret = visit.step.rules, visit.run.secrets.seal, visit.step.conduct.secret
    needs_care = visit.run.secrets.has_short or visit.run.vault.uses
    try:
        output = checked_output(visit, rules, outcome.output) if rules else outcome.output
        if ctx.creates and not ctx.is_recalled:
            _find_creations(ctx)
        if is_secret:
            return visit.run.vault.keep(visit.address, output, outcome.extras)
        stored = seal_from(ctx, output, is_output=True) if needs_care else seal(output)
    except StepError as error:
        if is_secret:
            message = "the secret output failed `parse`, `output_schema`, `fail_if` or `creates`"
            raise StepError(message, fix=_TO_SEE) from None
        error.extras = outcome.extras
        raise
    except (ValueError, RecursionError) as error:
        raise StepError(f"the output cannot be stored as JSON: {error}", permanent=True) from None
    if len(stored) > visit.policy.max_output:
        raise limits.output_too_large(visit.policy.max_output)
    if not outcome.extras:
        return stored, None
    return stored, seal_from(ctx, outcome.extras) if needs_care else seal(outcome.extras)


def _find_creations(ctx: Context) -> None:
    assert ctx.watch
    for pattern in ctx.creates:
        if not (is_glob(pattern) or (ctx.root / pattern).exists()):
            fix = f"correct the step or `creates`; paths start at the project root, {ctx.root}"
            raise StepError(f"it did not make {pattern}, which `creates` names", fix=fix)
        ctx.visit.run.files.add_made(ctx.watch, files_under(ctx.root, pattern))
