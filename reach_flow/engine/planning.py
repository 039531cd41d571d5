"""A plan is the same walk and the same decisions, with nothing done and nothing saved."""

from collections.abc import Iterable

from msgspec import Struct

from reach_flow.core import addresses
from reach_flow.core.errors import StepError, Waiting
from reach_flow.engine.estimates import Estimate, Estimator
from reach_flow.engine.file_notes import Touch
from reach_flow.engine.restoring import ANY_FILE, Restoring
from reach_flow.engine.results import Result, Stored, Unforeseen
from reach_flow.engine.reuse import DUE, Touched, Verdict
from reach_flow.engine.tracker import FileTracker
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.store.journal import Journal
from reach_flow.workflow.definition import Leaf
lazy from reach_flow.engine.context import Context
lazy from reach_flow.engine.visit import Visit

RUNS, MAY_RUN, WAITS, FAILS = "runs", "may run", "waits", "fails"
# Marks beyond any that a session reaches, so that rule 3 sees a planned write as the latest.
_PERHAPS, _SURELY = 2**60, 2**61


class Entry(Struct, gc=False):
    pattern: str
    action: str
    reason: str
    cost: Estimate | None = None
    """Set if it calls a model."""
    is_redone: bool = False
    """It has a finished model call, which would be made again."""


class Plan:
    def __init__(self, journal: Journal) -> None:
        self._estimator = Estimator(journal)
        self.entries: dict[str, Entry] = {}
        """By address. That of a loop or group stands for all that is in it."""
        self._perhaps_restored: set[str] = set()
        self._has_writers = False
        self._alterable: set[str] | None = set()
        """The files that planned steps may change. None for any."""

    def note_restored(self, makers: Iterable[str]) -> None:
        """What the files need is only sure as long as no planned step has had the chance to change them."""
        self._perhaps_restored.update(makers if self._has_writers else ())

    def foresee_alterations(self, restoring: Restoring, files: FileTracker) -> None:
        """If the walk starts over, the files that planned steps change will be needed as they were made."""
        makers = files.writers.rewrites | files.writers.makers
        paths = makers if self._alterable is None else self._alterable
        restoring.add_if_any({makers[path].address: path for path in paths if path in makers})

    def _note_alterable(self, ctx: Context) -> None:
        files = ctx.visit.run.files
        if self._alterable is not None and ctx.writes and files.writers.has_whole_files:
            self._alterable.update(map(files.name, (*ctx.basis.makes, *ctx.basis.names)))
        files.writers.to_grow.update(
            map(files.name, ctx.basis.makes if ctx.basis.appends else ctx.basis.adds_to)
        )
        replaced = set(map(files.name, ctx.basis.replaces))
        needed = files.writers.foreseen.intersection(map(files.name, (*ctx.basis.reads, *ctx.basis.names)))
        for path in needed - replaced:
            # This item's own writer was reused, but an earlier item will have written over its work.
            if writer := files.writers.rewrites.get(path):
                ctx.visit.run.restoring.need(writer.address, path)
        for path in replaced:
            files.writers.foresee_whole(ctx.address, path)
        for path in ctx.basis.makes if files.writers.lasting and not ctx.basis.appends else ():
            files.writers.foresee_whole(ctx.address, files.name(path))

    def is_unsure(self, ctx: Context, verdict: Verdict) -> bool:
        """Whether the planned steps before it decide if it runs, or what its files then hold."""
        if _follows_possible_writer(ctx, verdict):
            return True
        return self._alterable is None or (verdict.rests_on_files and self.may_have_changed_files(ctx))

    def may_have_changed_files(self, ctx: Context) -> bool:
        has_files = ctx.leaf.kind.sees_world or bool(ctx.basis.reads)
        if has_files and ctx.visit.upstream.latest.at >= _PERHAPS:
            return True
        # Items do not follow one another, but they can meet in a file.
        files, basis = ctx.visit.run.files, ctx.basis
        is_shared = self._has_writers and ctx.visit.in_loop and files.writers.has_whole_files
        paths = map(files.name, (*basis.reads, *basis.names))
        return is_shared and any(map(files.writers.is_written_whole, paths))

    def doubt_reuse(self, ctx: Context, touched: Touched | None) -> Result | None:
        """A checkpoint that is good now may no longer be when the steps before it have run."""
        if (
            (touched or ctx.basis.reads or ctx.creates or ctx.basis.fingerprint.get("`sources`"))
            and self.may_have_changed_files(ctx)
            and not (ctx.old and ctx.old.by_hand)
        ):
            self._note_alterable(ctx)
            if touched and ctx.old:
                # If it is reused after all, what it wrote may be out of order.
                ctx.visit.run.files.writers.note_touches(ctx.old, touched)
            ctx.visit.run.restoring.may_be_needed(ctx.visit.upstream)
            latest = ctx.visit.upstream.latest
            writer = addresses.plain(latest.address) if latest.at >= _PERHAPS else "an earlier item"
            return self._add(ctx.visit, MAY_RUN, f"if {writer} changes its files", _PERHAPS * ctx.writes)
        return None

    def foresee(self, ctx: Context, verdict: Verdict) -> Result | None:
        """None for a step that the plan is to run, for its output."""
        visit, kind, old = ctx.visit, ctx.leaf.kind, ctx.old
        action, reason, latest = RUNS, verdict.reason or "it has not run yet", visit.upstream.latest
        is_clouded = self.may_have_changed_files(ctx)
        self._note_alterable(ctx)
        if is_clouded and old and old.is_finished and not (old.void or old.shelved):
            if _follows_possible_writer(ctx, verdict):
                action, reason = MAY_RUN, f"if {addresses.plain(latest.address)} changes anything"
            elif verdict.follows_writer:
                reason = f"{addresses.plain(latest.address)} runs before it, and may change what it reads"
            elif verdict.rests_on_files or (kind.is_foreseeable and verdict.reason != DUE):
                action = MAY_RUN
        if (is_clouded and visit.policy.cache is not None) or ctx.address in self._perhaps_restored:
            action = MAY_RUN
        if ctx.once:
            try:
                visit.run.effects.check_may_start(ctx)
            except Waiting as waiting:
                return self.wait(ctx, waiting)
            if visit.run.effects.is_in_doubt(ctx.address) and ctx.once.check:
                action, reason = MAY_RUN, "if `check` finds that it did not happen"
        if kind.is_foreseeable and not (
            is_clouded or ctx.is_concealed or ctx.once or visit.step.conduct.secret
        ):
            self.entries[ctx.address] = Entry(visit.pattern, action, reason)
            return None
        is_sure = (
            action == RUNS
            and not ctx.is_periodic
            and (ctx.basis.appends or not (ctx.basis.makes or ctx.creates))
        )
        result = self._add(visit, action, reason, (_SURELY if is_sure else _PERHAPS) * ctx.writes)
        if kind.calls_model:
            entry = self.entries[ctx.address]
            entry.cost = self._estimator.of_call(ctx)
            entry.is_redone = (
                old is not None and old.revivable and old.status == "succeeded" and not old.shelved
            )
        if old and visit.step.conduct.secret and verdict.reason == DUE:
            return self._refreshed(visit, old)
        return result

    def wait(self, ctx: Context, waiting: Waiting) -> Result:
        """The plan goes on, to show what follows once a person has acted."""
        return self._add(ctx.visit, WAITS, waiting.message, _PERHAPS * ctx.writes)

    def fail(self, visit: Visit, error: StepError) -> None:
        self.entries[visit.address] = Entry(visit.pattern, FAILS, visit.run.secrets.mask(error.message))

    def give_up(self, visit: Visit, needed: str) -> Result:
        """For a step whose templates need an output that does not exist yet."""
        result = self._guess(visit, needed)
        if any(
            isinstance(plain.body, Leaf) and plain.body.kind.calls_model for plain in visit.step.plain_steps()
        ):
            self.entries[visit.address].cost = self._estimator.of_pattern(visit.pattern)
        return result

    def _guess(self, visit: Visit, needed: str) -> Result:
        step, old = visit.step, visit.run.journal.checkpoints.get(visit.address)
        leaves = [(plain, plain.body) for plain in step.plain_steps() if isinstance(plain.body, Leaf)]
        writes = any(
            leaf.kind.changes_world or plain.conduct.creates or plain.may_be_effect for plain, leaf in leaves
        )
        if any(leaf.kind.sees_world for _, leaf in leaves):
            self._has_writers, self._alterable = True, None if writes else self._alterable
            visit.run.restoring.may_be_needed(visit.upstream)
        is_plain = isinstance(step.body, Leaf) and (not step.loop or visit.pattern.endswith("]"))
        is_sure = is_plain and old is None and step.when is True and (not step.loop or step.loop.when is True)
        if is_sure and visit.policy.cache is None and not visit.run.effects.spent(visit.address):
            action = WAITS if leaves[0][1].kind.asks_person else RUNS
            return self._add(visit, action, "it has not run yet", _PERHAPS * writes)
        return self._add(
            visit, MAY_RUN, f"it depends on what {addresses.plain(needed)} gives", _PERHAPS * writes
        )

    def _add(self, visit: Visit, action: str, reason: str, mark: int) -> Result:
        self.entries[visit.address] = Entry(visit.pattern, action, visit.run.secrets.mask(reason))
        if mark:
            self._has_writers = True
            planned = Checkpoint(visit.address, visit.pattern, "work", "unfinished")
            visit.run.files.writers.touches.append(Touch(ANY_FILE, planned, False))
        visit.run.files.writers.pass_by_all(visit.address)
        result = Unforeseen(visit.run, "succeeded", visit.upstream.after(mark, visit.address))
        result.address = visit.address
        return result

    def _refreshed(self, visit: Visit, old: Checkpoint) -> Result:
        """A secret that is only fetched anew is no change to later steps."""
        visit.run.vault.meet(old)
        visit.run.vault.foreseen.add(old.address)
        result = Stored(visit.run, "succeeded", visit.upstream.after(old.mark, visit.address))
        result.checkpoint = old
        return result


def _follows_possible_writer(ctx: Context, verdict: Verdict) -> bool:
    return verdict.follows_writer and _PERHAPS <= ctx.visit.upstream.latest.at < _SURELY
