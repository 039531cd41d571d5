"""The one primitive: return an address's checkpoint if it is still good; else do the work and commit it."""

import asyncio
from contextlib import suppress

from reach_flow.core import addresses
from reach_flow.core.errors import StepError, Stopped, Unforeseeable
from reach_flow.core.events import Finished, Spared, Started
from reach_flow.core.fault_points import fault_point
from reach_flow.core.source import Fault
from reach_flow.core.values import encode
from reach_flow.engine.committing import commit, void
from reach_flow.engine.context import Context
from reach_flow.engine.fingerprints import with_rules_of
from reach_flow.engine.lost_files import is_undone_by_this_run, lost_file, note_lasting
from reach_flow.engine.once import attempt_once, read_again
from reach_flow.engine.performing import attempt_plainly, perform
from reach_flow.engine.preparing import prepare, reveal
from reach_flow.engine.recalling import recall
from reach_flow.engine.results import Failure, Result, Stored
from reach_flow.engine.reuse import NO_FILES, REUSE, Present, Touched, Verdict, decide, decode_touched
from reach_flow.engine.tracker import VOUCH_SECONDS
from reach_flow.engine.upstream import Mark
from reach_flow.engine.visit import Visit
from reach_flow.store.checkpoint import Checkpoint, Effect
from reach_flow.workflow.definition import Leaf

_UNFINISHED = {"failed": "it failed last time", "tolerated": "it failed last time", "waiting": None}
_FIRST_TIME = Verdict()


async def checkpointed(visit: Visit, leaf: Leaf) -> Result:
    run = visit.run
    old = run.journal.checkpoints.get(visit.address)
    if visit.address in run.settled:
        if not (old and old.status == "tolerated" and visit.tolerant):
            return run.settled[visit.address]
        # A failure that was let pass is a result like any other, which this walk may have outdated.
        del run.settled[visit.address]
    ctx = Context(visit, leaf, old if old and old.role == "work" else None)
    finished = _finished(ctx)
    kept = finished if finished and not finished.void else None
    is_final = visit.since is not None or not leaf.kind.asks_person
    is_for_good = visit.rerun == "never" and is_final and not visit.step.conduct.secret
    if kept and is_for_good and not is_undone_by_this_run(visit, kept):
        note_lasting(visit, kept)
        return reuse(visit, kept)
    if run.verdict and not visit.address.startswith(addresses.HOOKS):
        return reuse(visit, kept) if kept else visit.unfinished()
    try:
        prepare(ctx)
        if run.effects.renew_key(ctx):
            prepare(ctx)
    except (StepError, Unforeseeable) as error:
        is_spent = visit.step.may_be_effect and run.effects.spent(visit.address)
        if kept and (is_spent or (kept.by_hand and isinstance(error, StepError))):
            return reuse(visit, kept)
        if isinstance(error, Unforeseeable):
            raise
        return await commit(ctx, error)
    if ctx.once and (effect := run.effects.find_spent(ctx, kept)):
        result = await _without_repeating(ctx, effect, kept)
        note_lasting(visit, run.journal.checkpoints[visit.address], ctx.basis)
        return result
    if finished is None:
        return await _execute(ctx, _why_unfinished(ctx) if visit.since is None else _FIRST_TIME)
    touched = decode_touched(finished.files) if finished.files else None
    verdict = decide(finished, touched, _present(ctx, finished), run.files)
    if verdict.reason and kept and run.steering.keeps(visit) and not leaf.kind.asks_person:
        touched, verdict = _accept(ctx, finished, touched), REUSE
    if verdict.reason:
        return await _execute(ctx, verdict)
    if finished.fingerprint is None:
        _accept(ctx, finished, touched)
    if run.plan and (unsure := run.plan.doubt_reuse(ctx, touched)):
        return unsure
    if finished.by_hand:
        note_lasting(visit, finished)
    elif touched:
        run.files.reuse(finished, touched, verdict.excused, ctx.basis.adds_to, visit.made_nearby())
    return reuse(visit, finished, verdict)


def reuse(visit: Visit, checkpoint: Checkpoint, verdict: Verdict = REUSE) -> Result:
    run = visit.run
    if checkpoint.shelved:
        checkpoint.shelved = None
        run.journal.save_state(checkpoint)
    if visit.step.conduct.secret:
        run.vault.meet(checkpoint)
    run.files.writers.pass_by(visit.address)
    status, failure = "skipped" if checkpoint.by_hand == "skipped" else "succeeded", None
    # A second walk meets what the first one ran.
    if checkpoint.sequence <= run.began:
        visit.counts.reused += status != "skipped"
        visit.counts.skipped += status == "skipped"
        if not visit.in_loop:
            run.emit(Finished(visit.address, False, "reused"))
    if checkpoint.status == "tolerated":
        fault = Fault(visit.step.position, checkpoint.error or "")
        status, failure = "failed", Failure(fault, [checkpoint], False, address=visit.address)
    result = Stored(
        run, status, visit.upstream.after(checkpoint.mark, visit.address, verdict.altered), failure
    )
    result.checkpoint = checkpoint
    return result


def _finished(ctx: Context) -> Checkpoint | None:
    old, visit = ctx.old, ctx.visit
    if old is None or not (old.status == "succeeded" or (old.status == "tolerated" and visit.tolerant)):
        return None
    if visit.since is not None and (old.sequence <= visit.since or old.shelved):
        return None
    # While a step was out of the workflow, others may have undone what it did to the world.
    outlasts_shelving = old.revivable or old.by_hand or visit.rerun == "never" or ctx.leaf.kind.asks_person
    if old.shelved and not (
        outlasts_shelving or (visit.step.may_be_effect and visit.run.effects.spent(old.address))
    ):
        return None
    return old


def _why_unfinished(ctx: Context) -> Verdict:
    old = ctx.old
    if old is None or old.shelved:
        return _FIRST_TIME
    # An agent is left unfinished while one of its calls waits.
    agent_waited = ctx.leaf.tools is not None and ctx.visit.run.journal.session.status == "waiting"
    if not old.void and (old.status == "waiting" or (old.status == "unfinished" and agent_waited)):
        return _FIRST_TIME
    return Verdict(old.void or _UNFINISHED.get(old.status, "it was cut off"))


def _present(ctx: Context, checkpoint: Checkpoint) -> Present:
    visit = ctx.visit
    is_due = checkpoint.sequence <= visit.run.began and (
        visit.rerun == "always" or visit.address in visit.run.vault.wanted
    )
    if visit.rerun == "never":
        return Present(checkpoint.fingerprint or b"", Mark(), False, is_due=is_due)
    return Present(
        ctx.fingerprint or b"",
        visit.upstream.latest,
        ctx.follows_writers,
        ctx.sources,
        is_due,
        visit.is_alone,
    )


async def _without_repeating(ctx: Context, effect: Effect, kept: Checkpoint | None) -> Result:
    """An effect that has happened. At most its stored reply is read anew."""
    visit, run, now = ctx.visit, ctx.visit.run, ctx.fingerprint or b""
    touched = decode_touched(kept.files) if kept and kept.files else None
    ctx.fingerprint = with_rules_of(effect.fingerprint, now)
    as_it_was = Checkpoint("", "", "work", "succeeded", None, ctx.fingerprint, kept.sequence if kept else 0)
    reason = decide(as_it_was, touched, Present(now, visit.upstream.latest, False), run.files).reason
    if reason and run.steering.keeps(visit):
        effect.fingerprint = ctx.fingerprint = now
        run.journal.save_effect_state(effect)
        if kept and with_rules_of(kept.fingerprint, now) == kept.fingerprint:
            _accept(ctx, kept, touched)
    elif reason:
        run.explain(visit, reason, Spared)
    if kept and (kept.by_hand or kept.fingerprint == ctx.fingerprint):
        return reuse(visit, kept)
    ctx.is_recalled = True
    try:
        return await commit(ctx, read_again(ctx, effect))
    except StepError as error:
        return await commit(ctx, error)


def _accept(ctx: Context, checkpoint: Checkpoint, touched: Touched | None) -> Touched | None:
    """Make the checkpoint say that it rests on things as they are now."""
    run = ctx.visit.run
    touched = run.files.as_now(touched or NO_FILES, ctx.basis)
    checkpoint.fingerprint, checkpoint.accepted = ctx.fingerprint, run.journal.tick()
    checkpoint.files = encode(touched) if touched != NO_FILES else None
    run.journal.save_state(checkpoint)
    return touched


async def _execute(ctx: Context, verdict: Verdict) -> Result:
    visit, run, old = ctx.visit, ctx.visit.run, ctx.old
    is_current = (
        old is not None and not old.shelved and (visit.since is None or not 0 < old.sequence <= visit.since)
    )
    if old and is_current and not old.is_finished and old.fingerprint == ctx.fingerprint:
        ctx.note = old.note
    if visit.upstream.is_trial and ctx.is_lasting:
        return run.steering.pause(visit, "which follows a loop that --limit tries out")
    if visit.since is None and run.files.writers.lasting and (error := lost_file(ctx, verdict)):
        return await _refuse(ctx, error)
    if visit.since is None and run.restoring.is_needed(ctx):
        return visit.unfinished()
    if (old or visit.policy.cache is not None) and (recalled := recall(ctx)):
        return await commit(ctx, recalled)
    try:
        if ctx.is_concealed:
            with suppress(Unforeseeable):
                reveal(ctx)
        if run.plan and (foreseen := run.plan.foresee(ctx, verdict)):
            return foreseen
        if ctx.once:
            run.effects.check_may_start(ctx)
        if run.person and visit.since is None and not await run.person.allows(ctx):
            return visit.unfinished()
        if visit.paced and not run.plan:
            await visit.wait_for_turn()
        if verdict.reason:
            ctx.reason = verdict.reason
            run.explain(visit, verdict.reason)
            run.files.restart(verdict.lost_appends)
            if old and old.files and not verdict.lost_appends:
                run.restoring.tell_of_remains(ctx, old)
        if visit.policy.lock:
            async with visit.holding_lock():
                return await _work(ctx)
        return await _work(ctx)
    except Stopped:
        return visit.unfinished()
    except StepError as error:
        return await commit(ctx, error)


async def _refuse(ctx: Context, error: StepError) -> Result:
    visit = ctx.visit
    if not (ctx.old and ctx.old.is_finished):
        return await commit(ctx, error)
    # Its checkpoint cannot be made again, so it stays for when the edit is undone.
    error.fix = f"to keep the result that it has, add --keep {addresses.plain(ctx.address)}; {error.fix}"
    result = visit.run.settled[ctx.address] = Result(visit.run, "failed", visit.upstream, visit.report(error))
    return result


async def _work(ctx: Context) -> Result:
    visit, run, basis = ctx.visit, ctx.visit.run, ctx.basis
    is_marked_once = visit.step.conduct.once is not None
    further_out = visit.made_further_out() if is_marked_once else ()
    may_change_made = ctx.writes and (further_out or visit.made_nearby())
    has_files = basis.reads or basis.names or basis.makes or ctx.creates or may_change_made
    if has_files and (visit.since is None or ctx.cache_key):
        ctx.watch = run.files.watch(basis, visit.rerun == "never", further_out)
    intent = (
        run.files.intent(ctx.watch, ctx.is_alone)
        if ctx.watch and ctx.writes and (ctx.watch.makes or ctx.watch.named)
        else None
    )
    visit.begin("work")
    visit.vouches_at = visit.started_at + VOUCH_SECONDS if intent else 0
    if intent or (ctx.old and ctx.old.is_finished):
        await void(ctx, intent or {})
    if not visit.in_loop:
        run.emit(Started(visit.address))
    fault_point("before_work", visit.address)
    try:
        outcome = await perform(ctx, attempt_once if ctx.once else attempt_plainly)
    except asyncio.CancelledError:
        # By a timeout around it, or a stop that would not wait.
        if intent:
            visit.vouches_at = 0
            run.files.settle_cut_off(run.journal.checkpoints[visit.address], ctx.is_alone)
        nearby = visit.made_nearby() if ctx.watch and ctx.writes and ctx.is_alone else ()
        run.files.sweep(visit.address, nearby, is_marked_once)
        raise
    return await commit(ctx, outcome)
