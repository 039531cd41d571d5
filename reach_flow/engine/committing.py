"""Writing a plain step's checkpoint: before its work starts, and when it has ended."""

from msgspec import structs

from reach_flow.core.errors import StepError, Waiting
from reach_flow.core.events import Finished
from reach_flow.core.fault_points import fault_point
from reach_flow.core.values import encode
from reach_flow.engine.context import Context
from reach_flow.engine.performing import Sealed
from reach_flow.engine.results import Result, Stored
from reach_flow.engine.reuse import NO_FILES, touched_by
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.store.recall import save_in_cache


async def void(ctx: Context, intent: dict[str, str | None]) -> None:
    """Before the work starts: once it has, the old checkpoint no longer describes the world."""
    journal = ctx.visit.run.journal
    is_edited = ctx.is_periodic and not _is_refresh(ctx)
    checkpoint = ctx.visit.row("work", "running")
    if is_edited:
        # Even if it is cut off, and so looks unedited next time.
        checkpoint.mark = journal.tick() if ctx.writes else 0
    checkpoint.fingerprint, checkpoint.note, checkpoint.reason = ctx.fingerprint, ctx.note, ctx.reason
    if intent and ctx.watch:
        murky = sorted(ctx.watch.murky.intersection(intent))
        checkpoint.files = encode(structs.replace(touched_by(checkpoint), intended=intent, murky=murky))
    journal.save_state(checkpoint)
    fault_point("before_void", ctx.address)
    await journal.synced(ctx.is_alone)
    fault_point("after_void", ctx.address)


async def commit(ctx: Context, outcome: Sealed | StepError | None) -> Result:
    """An outcome of None is an attempt that was cut off."""
    visit, run = ctx.visit, ctx.visit.run
    run.busy.pop(visit.address, None)
    error = outcome if isinstance(outcome, StepError) else None
    failure = visit.report(error) if error and not isinstance(error, Waiting) else None
    if failure:
        status = "tolerated" if visit.tolerant and not failure.final else "failed"
    else:
        status = "waiting" if error else "succeeded" if outcome else "unfinished"
    was_finished = ctx.old is not None and ctx.old.is_finished and visit.since is None
    changes_nothing = (ctx.is_recalled and not ctx.once) or (ctx.is_periodic and _came_out_same(ctx, outcome))
    checkpoint = visit.row("work", status)
    checkpoint.fingerprint, checkpoint.attempts, checkpoint.reason = ctx.fingerprint, ctx.attempts, ctx.reason
    checkpoint.note, checkpoint.worker = None if checkpoint.is_finished else ctx.note, ctx.worker
    # Reading an effect's reply anew changes nothing in the world.
    if not (ctx.is_recalled and ctx.once and was_finished):
        checkpoint.sequence = run.journal.tick()
        _record_files(ctx, checkpoint, changes_nothing)
    if failure:
        checkpoint.error, failure.causes = failure.fault.message, [checkpoint]
    elif isinstance(error, Waiting):
        checkpoint.error = visit.wait(error, ctx.attempts > 0)
    if checkpoint.is_finished:
        _save_finished(ctx, checkpoint, outcome)
    else:
        run.journal.save_state(checkpoint)
    fault_point("before_checkpoint", visit.address)
    await run.journal.synced(visit.is_alone)
    fault_point("after_checkpoint", visit.address)
    if isinstance(error, Waiting):
        run.settled[visit.address] = run.plan.wait(ctx, error) if run.plan else visit.unfinished()
        return run.settled[visit.address]
    if outcome is None:
        return visit.unfinished()
    upstream = visit.upstream.after(checkpoint.mark, visit.address)
    result = Stored(
        run, "failed" if failure else "skipped" if ctx.by_hand == "skipped" else status, upstream, failure
    )
    result.checkpoint = checkpoint
    if failure:
        run.settled[visit.address] = result
    else:
        visit.counts.reused += ctx.is_recalled
        visit.counts.ran += not ctx.is_recalled
        run.emit(
            Finished(visit.address, visit.in_loop, "reused" if ctx.is_recalled else "ran", checkpoint.seconds)
        )
    return result


def _is_refresh(ctx: Context) -> bool:
    old = ctx.old
    return (
        old is not None
        and old.size > 0
        and not old.shelved
        and not old.void
        and old.fingerprint == ctx.fingerprint
    )


def _came_out_same(ctx: Context, outcome: Sealed | StepError | None) -> bool:
    if not (ctx.old and _is_refresh(ctx) and isinstance(outcome, tuple)):
        return False
    return ctx.visit.step.conduct.secret or outcome[0] == ctx.visit.run.journal.read(ctx.old, "output")


def _save_finished(ctx: Context, checkpoint: Checkpoint, outcome: Sealed | StepError | None) -> None:
    run, is_secret = ctx.visit.run, ctx.visit.step.conduct.secret
    if isinstance(outcome, tuple):
        checkpoint.output, checkpoint.extras = outcome
        checkpoint.revivable = ctx.leaf.kind.calls_model and not (is_secret or ctx.writes)
    else:
        extras = outcome and not is_secret and outcome.extras
        checkpoint.output, checkpoint.extras = None, run.secrets.seal(extras) if extras else None
    checkpoint.void, checkpoint.by_hand = None, ctx.by_hand
    run.journal.save(checkpoint)
    run.files.writers.pass_by(ctx.address)
    if is_secret:
        run.vault.meet(checkpoint)
    if ctx.cache_key and checkpoint.status == "succeeded" and not ctx.is_recalled:
        save_in_cache(run.journal, ctx.cache_key, checkpoint)


def _record_files(ctx: Context, checkpoint: Checkpoint, changes_nothing: bool) -> None:
    visit, files, watch = ctx.visit, ctx.visit.run.files, ctx.watch
    if watch is None:
        if checkpoint.is_finished:
            checkpoint.files = None
            if not changes_nothing:
                has_acted = ctx.attempts > 0 or (ctx.once and ctx.is_recalled and ctx.by_hand != "skipped")
                checkpoint.mark = checkpoint.sequence if ctx.writes and has_acted else 0
        return
    nearby = visit.made_nearby()
    touched = files.compare(watch, ctx.writes, nearby)
    sketches = files.sketches(touched)
    before = touched_by(checkpoint)
    if checkpoint.is_finished:
        if touched.made:
            # A step that says what it writes changes nothing for later steps if the same came out again.
            changes_nothing = touched.made == before.made
            changes_nothing = changes_nothing and not files.undoes_unknown_work(visit.address, touched.made)
        if not changes_nothing:
            checkpoint.mark = checkpoint.sequence if ctx.writes else 0
        if touched.changed and not ctx.is_periodic:
            touched.left = files.as_left(watch, touched, sketches, ctx.fingerprint or b"", visit.run.may_ask)
        checkpoint.files = None if touched == NO_FILES else encode(touched)
    elif checkpoint.files or touched.changed:
        checkpoint.files = encode(structs.replace(before, intended={}, murky=[], remains=touched.changed))
    files.record(checkpoint, watch, touched, sketches, nearby)
