"""Files that cannot be restored, because the step that wrote them is not run again: above all, an effect."""

import shlex

from reach_flow.core import addresses
from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis
from reach_flow.engine.context import Context
from reach_flow.engine.reuse import Verdict, touched_by
from reach_flow.engine.visit import Visit
from reach_flow.store.checkpoint import Checkpoint, OwnChange

_NOTHING = Basis({})


def note_lasting(visit: Visit, checkpoint: Checkpoint, basis: Basis = _NOTHING) -> None:
    """`basis` tells of an effect that was settled after a crash, and so has no record of its files."""
    if visit.since is not None or not (checkpoint.files or basis.replaces or basis.makes):
        return
    files, touched = visit.run.files, touched_by(checkpoint)
    whole = {*touched.replaced, *touched.made, *map(files.name, basis.replaces)}
    whole.update(map(files.name, () if basis.appends else basis.makes))
    whole.difference_update(map(files.name, basis.adds_to))
    files.writers.follow_lasting(checkpoint, whole, touched.written)
    is_for_good = visit.rerun == "never" and not checkpoint.address.startswith(addresses.HOOKS)
    for path in touched.written if is_for_good or visit.run.effects.spent(checkpoint.address) else ():
        first = files.writers.rewrites.get(path) or files.writers.makers.get(path)
        if not first or path in whole:
            continue
        if first.sequence < checkpoint.sequence:
            files.writers.with_kept_work.add(path)
        elif first.sequence > visit.run.began:
            step = addresses.plain(checkpoint.address)
            text = f"{path} was made afresh, and lacks what this step did to it, which is not repeated"
            visit.run.notice(text, step)


def is_undone_by_this_run(visit: Visit, checkpoint: Checkpoint) -> bool:
    """It ran in an earlier walk of this very run, and a file that it changed has been made afresh since."""
    if checkpoint.sequence <= visit.run.began or visit.is_pinned:
        return False
    touched, restarted = touched_by(checkpoint), visit.run.files.writers.restarted
    added_to = {*touched.changed, *touched.appended}.difference(touched.replaced)
    return any(restarted(path, replaces=False) > checkpoint.sequence for path in added_to)


def lost_file(ctx: Context, verdict: Verdict) -> StepError | None:
    """Why the step must not run, if it would find other data than a clean run would show it."""
    run, basis = ctx.visit.run, ctx.basis
    files = run.files
    # Hooks tell of things as they are.
    if ctx.address.startswith(addresses.HOOKS) or (run.plan and run.plan.is_unsure(ctx, verdict)):
        return None
    replaced = set(map(files.name, basis.replaces))
    for path in map(files.name, (*basis.reads, *basis.names, *(basis.makes if basis.appends else ()))):
        found = None if path in replaced else files.writers.lasting_writer(path, ctx.address)
        change = run.journal.own_changes.get(path)
        if found and change and files.exists(path) and _is_overwritten(ctx, change, *found):
            return _refusal(ctx, change, found[0].address)
    return None


def _is_overwritten(ctx: Context, change: OwnChange, writer: Checkpoint, item: str) -> bool:
    run, path, changer = ctx.visit.run, change.path, change.address
    if changer in (writer.address, ctx.address):
        return False
    is_fellow_item = addresses.past_repeats(changer) == addresses.past_repeats(
        item
    ) and not addresses.is_within(changer, item)
    theirs, own = touched_by(run.journal.checkpoints.get(changer)), touched_by(writer)
    is_replaced = path in theirs.replaced or path in theirs.made
    if not (is_fellow_item or (is_replaced and not run.files.writers.carries_state)):
        return False
    # The same bytes may have been written again.
    return not run.files.matches(path, own.made.get(path) or own.left.get(path))


def _refusal(ctx: Context, change: OwnChange, writer: str) -> StepError:
    what = "an effect, which is not repeated" if ctx.visit.run.effects.spent(writer) else "kept as it is"
    session, step = shlex.quote(ctx.session_id), shlex.quote(ctx.address)
    return StepError(
        f"it needs {change.path} as {writer} left it, but {change.address} has overwritten it, "
        f"and {writer} is {what}",
        fix=f"if that step may happen again, add --rerun {shlex.quote(writer)}, "
        f"or give this one's result with `reach-flow resolve {session} {step} --done --output JSON`; "
        "for the future, give each step and item a file of its own",
        permanent=True,
    )
