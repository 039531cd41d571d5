"""The one primitive: return an address's checkpoint if it is still good; else do the work and commit it."""

import asyncio

from msgspec import structs

from reach_flow.core import limits
from reach_flow.core.errors import StepError, Stopped
from reach_flow.core.events import Finished, Started
from reach_flow.core.fault_points import fault_point
from reach_flow.core.kind import Basis, StepKind
from reach_flow.core.source import Fault
from reach_flow.core.values import Json, digest, encode
from reach_flow.engine.attempts import checked_output, retried, within
from reach_flow.engine.context import Context
from reach_flow.engine.results import Failure, Result, Stored
from reach_flow.engine.reuse import Touched, Verdict, decide, decode_touched
from reach_flow.engine.tracker import Watch
from reach_flow.engine.visit import Visit
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.workflow.definition import Leaf, render

_NO_FILES = Touched()


async def checkpointed(visit: Visit, leaf: Leaf) -> Result:
    run, ctx = visit.run, Context(visit)
    if visit.address in run.failures:
        return run.failures[visit.address]
    try:
        settings: StepKind = render(leaf.settings, visit.scope).resolve(ctx)
        basis = settings.basis(ctx)
        ctx.fingerprint = _fingerprint(visit, basis)
    except StepError as error:
        return await _commit(ctx, None, None, error, None)
    old = run.journal.checkpoints.get(visit.address)
    reason = None
    if old and old.role == "work" and not old.shelved:
        if old.status == "succeeded" or (old.status == "tolerated" and visit.tolerant):
            touched = decode_touched(old.files) if old.files else None
            verdict = decide(
                old, ctx.fingerprint, touched, visit.upstream.latest, settings.sees_world, run.files
            )
            if verdict.reason is None:
                return _reuse(visit, old, touched, verdict)
            reason = verdict.reason
            run.files.restart(verdict.lost_appends)
        elif old.fingerprint == ctx.fingerprint:
            ctx.note = old.note
    return await _execute(ctx, settings, basis, old, reason)


def _fingerprint(visit: Visit, basis: Basis) -> bytes:
    """A digest for each part, so that a change can be named. Sealed, so that a new secret is no change."""
    seal, rules = visit.run.secrets.seal, visit.step.rules
    parts = basis.fingerprint | rules.fingerprint if rules else basis.fingerprint
    try:
        return encode({name: digest(seal(parts[name])) for name in sorted(parts)})
    except (ValueError, RecursionError) as error:
        raise StepError(f"a setting cannot be stored as JSON: {error}", permanent=True) from None


def _reuse(visit: Visit, checkpoint: Checkpoint, touched: Touched | None, verdict: Verdict) -> Result:
    run = visit.run
    if touched:
        run.files.reuse(checkpoint, touched, verdict.excused, visit.made_nearby())
    run.files.pass_by(visit.address)
    # A second walk meets what the first one ran.
    if checkpoint.sequence <= run.began:
        run.counts.reused += 1
        if not visit.in_loop:
            run.emit(Finished(visit.address, False, "reused"))
    failure = None
    if checkpoint.status == "tolerated":
        failure = Failure(
            Fault(visit.step.position, checkpoint.error or ""), [checkpoint], False, address=visit.address
        )
    result = Stored(
        run,
        "failed" if failure else "succeeded",
        visit.upstream.after(checkpoint.mark, visit.address, verdict.altered),
        failure,
    )
    result.checkpoint = checkpoint
    return result


async def _execute(
    ctx: Context, settings: StepKind, basis: Basis, old: Checkpoint | None, reason: str | None
) -> Result:
    visit, run = ctx.visit, ctx.visit.run
    if (visit.upstream.altered or old) and (settings.sees_world or basis.reads):
        makes = [run.files.name(path) for path in basis.makes]
        if run.files.require_restored(visit.address, old, visit.upstream, makes):
            return visit.unfinished()
    try:
        if visit.paced:
            await visit.wait_for_turn()
    except Stopped:
        return visit.unfinished()
    if reason:
        run.explain(visit, reason)
    watch = run.files.watch(basis) if settings.changes_world or basis.reads or basis.names else None
    intent = run.files.intent(watch) if watch and watch.makes else None
    visit.begin("work")
    if intent or (old and old.is_finished):
        await _void(ctx, intent or {}, reason)
    if not visit.in_loop:
        run.emit(Started(visit.address))
    fault_point("before_work", visit.address)
    outcome: tuple[bytes, bytes | None] | StepError | None
    try:
        try:
            outcome = await _attempt(ctx, settings)
        except StepError as error:
            outcome = await retried(visit, error, lambda: _attempt_again(ctx, settings))
    except StepError as error:
        outcome = error
    except Stopped:
        outcome = None
    return await _commit(ctx, settings, watch, outcome, reason)


async def _void(ctx: Context, intent: dict[str, str | None], reason: str | None) -> None:
    """Before the work starts: once it has, the old checkpoint no longer describes the world."""
    journal = ctx.visit.run.journal
    checkpoint = ctx.visit.row("work", "running")
    checkpoint.fingerprint, checkpoint.note, checkpoint.reason = (
        ctx.fingerprint,
        ctx.note,
        reason or checkpoint.reason,
    )
    if intent:
        checkpoint.files = encode(structs.replace(decode_touched(checkpoint.files or b"{}"), intended=intent))
    journal.save_state(checkpoint)
    fault_point("before_void", ctx.address)
    await journal.synced()
    fault_point("after_void", ctx.address)


async def _attempt_again(ctx: Context, settings: StepKind) -> tuple[bytes, bytes | None]:
    await ctx.visit.wait_for_turn()
    return await _attempt(ctx, settings)


async def _attempt(ctx: Context, settings: StepKind) -> tuple[bytes, bytes | None]:
    """The output and the extras, as they will be stored."""
    visit = ctx.visit
    policy, rules, seal = visit.policy, visit.step.rules, visit.run.secrets.seal
    ctx.attempts += 1
    if policy.timeout is None:
        outcome = await settings.run(ctx)
    else:
        ctx.deadline = asyncio.timeout(policy.timeout)
        outcome = await within(ctx.deadline, policy.timeout, settings.run(ctx))
    try:
        output = seal(checked_output(visit, rules, outcome.output) if rules else outcome.output)
    except StepError as error:
        error.extras = outcome.extras
        raise
    except (ValueError, RecursionError) as error:
        raise StepError(f"the output cannot be stored as JSON: {error}", permanent=True) from None
    if len(output) > policy.max_output:
        raise limits.output_too_large(policy.max_output)
    return output, seal(outcome.extras) if outcome.extras else None


async def _commit(
    ctx: Context,
    settings: StepKind | None,
    watch: Watch | None,
    outcome: tuple[bytes, bytes | None] | StepError | None,
    reason: str | None,
) -> Result:
    visit, run = ctx.visit, ctx.visit.run
    run.busy.pop(visit.address, None)
    failure = visit.report(outcome) if isinstance(outcome, StepError) else None
    status = (
        "unfinished"
        if outcome is None
        else "succeeded"
        if not failure
        else "tolerated"
        if visit.tolerant and not failure.final
        else "failed"
    )
    checkpoint = visit.row("work", status)
    checkpoint.fingerprint, checkpoint.attempts = ctx.fingerprint, ctx.attempts
    checkpoint.note = None if checkpoint.is_finished else ctx.note
    checkpoint.sequence, checkpoint.reason = (
        run.journal.tick(),
        reason or (checkpoint.reason if not checkpoint.sequence else None),
    )
    if watch and settings:
        _record_files(visit, checkpoint, watch, settings.changes_world)
    elif checkpoint.is_finished:
        checkpoint.files, checkpoint.mark = None, 0
    if failure:
        checkpoint.error, failure.causes = failure.fault.message, [checkpoint]
    if checkpoint.is_finished:
        checkpoint.output, checkpoint.extras = (
            outcome if isinstance(outcome, tuple) else (None, _extras_of(visit, outcome))
        )
        run.journal.save(checkpoint)
        run.files.pass_by(visit.address)
    else:
        run.journal.save_state(checkpoint)
    fault_point("before_checkpoint", visit.address)
    await run.journal.synced()
    fault_point("after_checkpoint", visit.address)
    if outcome is None:
        return visit.unfinished()
    result = Stored(
        run,
        "failed" if failure else "succeeded",
        visit.upstream.after(checkpoint.mark, visit.address),
        failure,
    )
    result.checkpoint = checkpoint
    if failure:
        run.failures[visit.address] = result
    else:
        run.counts.ran += 1
        run.emit(Finished(visit.address, visit.in_loop, "ran", checkpoint.seconds))
    return result


def _extras_of(visit: Visit, error: Json) -> bytes | None:
    return visit.run.secrets.seal(error.extras) if error.extras else None


def _record_files(visit: Visit, checkpoint: Checkpoint, watch: Watch, writes: bool) -> None:
    files, nearby = visit.run.files, visit.made_nearby()
    touched = files.compare(watch, writes, nearby)
    before = decode_touched(checkpoint.files) if checkpoint.files else _NO_FILES
    if checkpoint.is_finished:
        # A step that says what it writes changes nothing for later steps if the same came out again.
        came_out_same = touched.made and touched.made == before.made and not touched.changed
        if not came_out_same or files.was_changed_by_others(visit.address, touched.made):
            checkpoint.mark = checkpoint.sequence if writes else 0
        checkpoint.files = None if touched == _NO_FILES else encode(touched)
    elif checkpoint.files:
        checkpoint.files = encode(structs.replace(before, intended={}))
    files.record(checkpoint, watch, touched, nearby)
