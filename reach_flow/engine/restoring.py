"""Finds the steps that must make their files again, so that later steps meet what a clean run would."""

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cache

from reach_flow.core import addresses
from reach_flow.engine.file_notes import Touch
from reach_flow.engine.reuse import touched_by
from reach_flow.engine.tracker import FileTracker
from reach_flow.engine.upstream import DISORDERED, Altered, Upstream
from reach_flow.store.checkpoint import Checkpoint, OwnChange
from reach_flow.store.journal import Journal
lazy from reach_flow.engine.context import Context

ANY_FILE = ""
"""The path of a planned step's write."""


class Restoring:
    def __init__(self, files: FileTracker, journal: Journal) -> None:
        self._files = files
        self._writers = files.writers
        self._journal = journal
        self._due: dict[str, str] = {}
        """The makers to void, each with a file that is needed."""
        self._reordered: set[tuple[str, str]] = set()
        """A loop's file is put in order only once, unless other restoring may have upset it since."""
        self._voided: dict[str, str] = {}
        """All that this run has voided."""
        self.has_held_up = False
        """A step of this walk was left for the next."""
        self._checked: set[str] = set()
        self._left_out: list[Checkpoint] = []
        self._shelvings = -1
        self._caught_up: set[str] = set()
        """What runs again only so that unfinished work finds its files."""

    def is_needed(self, ctx: Context) -> bool:
        """Whether a file must be made again before this step can run."""
        kind, files = ctx.leaf.kind, self._files
        if not (self._writers.has_whole_files or self._writers.producers):
            return False
        # Hooks tell of things as they are, and are walked only once.
        if not (kind.sees_world or kind.asks_person or ctx.basis.reads) or ctx.address.startswith(
            addresses.HOOKS
        ):
            return False
        touched = touched_by(ctx.old)
        data = [*map(files.name, ctx.basis.reads), *touched.named]
        due = self._makers_needed(ctx, data) | self._producers_needed(ctx, [*data, *touched.removed])
        if self._writers.rewrites:
            due |= self._rewriters_needed(ctx)
        if ctx.resumes:
            # Better its own part twice than the loss of one that is never redone.
            due = self._sparing_effects(due, self._writers.with_kept_work)
        if ctx.visit.pattern not in self._checked:
            self._checked.add(ctx.visit.pattern)
            # Its own loop is judged when that has ended, unless this step cannot be done again.
            is_last_chance = ctx.once or kind.asks_person
            due |= self._undoing_left_out(None if is_last_chance else addresses.past_repeats(ctx.address))
        self._due |= (due := self._sparing_effects(due))
        self.has_held_up = self.has_held_up or bool(due)
        return bool(due)

    def _makers_needed(self, ctx: Context, data: list[str]) -> dict[str, str]:
        old, basis, writers = ctx.old, ctx.basis, self._writers
        makes, added_to = set(map(self._files.name, basis.makes)), set(map(self._files.name, basis.adds_to))
        # A `write` that was cut off copes with its own remains.
        coped_with = makes if ctx.resumes and not ctx.creates else ()
        due = {
            entry.maker: entry.path
            for entry in ctx.visit.upstream.altered
            if writers.is_pending(entry.changer)
            and not (entry.changer == ctx.address and entry.path in coped_with)
        }
        # An item that makes a scratch file has no use for that of the item before it.
        scratch = {
            path for path in makes - added_to if not basis.appends and writers.takes_over(ctx.address, path)
        }
        if old and old.files:
            # One that resumes would add its part again. Beside other items, that may have been theirs.
            is_repeating = ctx.resumes and ctx.is_alone and not ctx.is_retried
            own = self._remains_of(old) if is_repeating else self._outdated_work(ctx)
            due |= {
                maker.address: path
                for maker, path in self._makers_of(old, own)
                if maker.sequence < old.sequence and path not in scratch and path not in coped_with
            }
        if ctx.visit.in_loop and all(
            each.policy.max_concurrent == 1 for each in ctx.visit.and_those_around() if each.step.loop
        ):
            read = {*data, *set(map(self._files.name, basis.names)).difference(added_to)}
            for path in read.difference(scratch, map(self._files.name, basis.replaces)):
                if path in writers.makers and self._was_changed_out_of_turn(ctx, path):
                    due[writers.makers[path].address] = path
            # An append that resumes keeps the place where it landed, which must be after this step's.
            for path in (makes if basis.appends else added_to).intersection(writers.makers):
                if self._holds_remains(path) and self._was_changed_out_of_turn(ctx, path):
                    due[writers.makers[path].address] = path
        return due

    def _holds_remains(self, path: str) -> bool:
        change = self._journal.own_changes.get(path)
        changer = self._journal.checkpoints.get(change.address) if change else None
        return changer is not None and not changer.is_finished and path in touched_by(changer).remains

    def _was_changed_out_of_turn(self, ctx: Context, path: str) -> bool:
        """By a later item, or by an earlier one after the file was written for this one."""
        change = self._files.own_change(path)
        if not change or change.address == ctx.address or change.address in ctx.visit.run.settled:
            return False
        return self._writers.is_pending(change.address) or self._writers.is_overtaking(change)

    def _producers_needed(self, ctx: Context, paths: list[str]) -> dict[str, str]:
        files, due = self._files, {}
        for path in paths:
            change = (
                files.own_change(path)
                if path in self._writers.producers and path not in self._writers.rewrites
                else None
            )
            # Making it again over this step's own work might add to it, unless that removed the file.
            if (
                change
                and self._writers.is_pending(change.address)
                and not (change.address == ctx.address and change.state)
            ):
                due[self._writers.producers[path].address] = path
        return due

    def _sparing_effects(self, due: dict[str, str], also: Container[str] = ()) -> dict[str, str]:
        return {
            maker: path
            for maker, path in due.items()
            if self._is_scratch(maker, path)
            or not (self._holds_effect(path) or (path in also and self._files.exists(path)))
        }

    def _is_scratch(self, maker: str, path: str) -> bool:
        """Each item writes it anew, and another had it last."""
        change, keys = self._journal.own_changes.get(path), addresses.keys_of(maker)
        return (
            change is not None
            and addresses.past_repeats(change.address) == addresses.past_repeats(maker)
            and addresses.keys_of(change.address)[: len(keys)] != keys
        )

    def _holds_effect(self, path: str) -> bool:
        change = self._journal.own_changes.get(path)
        return bool(change and change.holds_effect) and self._files.exists(path)

    def _rewriters_needed(self, ctx: Context) -> dict[str, str]:
        """What an unedited step did before it failed or was cut off stays: steps run at least once."""
        old, basis, files = ctx.old, ctx.basis, self._files
        own = set(self._outdated_work(ctx))
        is_edited = old is not None and (
            old.fingerprint != ctx.fingerprint if old.is_finished else not ctx.resumes
        )
        seen = set(map(files.name, (*basis.reads, *basis.names)))
        added_to = set(map(files.name, basis.adds_to))
        if not is_edited and ctx.visit.upstream.latest.address in self._caught_up:
            self._caught_up.add(ctx.address)
        due = {}
        for path in (seen | own).difference(map(files.name, basis.replaces)):
            if not (found := self._overwritten(path)):
                continue
            rewrite, change = found
            if old and path in own and rewrite.sequence < old.sequence:
                is_due = is_edited or not (
                    ctx.is_periodic or (path in added_to and ctx.address in self._caught_up)
                )
            elif change.address == ctx.address:
                is_due = is_edited
            else:
                is_due = self._is_out_of_turn(ctx, change, rewrite, path in added_to)
            if is_due:
                due[rewrite.address] = path
        if not (is_edited or (old and old.is_finished)):
            self._caught_up.update(due)
        return due

    def _is_out_of_turn(self, ctx: Context, change: OwnChange, rewrite: Checkpoint, only_adds: bool) -> bool:
        """Whether a clean run would not show this step what the changer did."""
        changer, row = change.address, self._journal.checkpoints.get(change.address)
        if not (self._writers.is_pending(changer) or (ctx.is_alone and self._writers.is_overtaking(change))):
            return False
        loop = addresses.past_repeats(ctx.address)
        if loop and addresses.past_repeats(rewrite.address) == loop:
            # A scratch file costs only this item's own step.
            return True
        if changer in ctx.visit.run.settled or (only_adds and not ctx.is_alone):
            return False
        is_fellow_item = loop and addresses.past_repeats(changer) == loop and not (row and row.shelved)
        return not is_fellow_item or bool(ctx.old and ctx.old.is_finished)

    def _overwritten(self, path: str) -> tuple[Checkpoint, OwnChange] | None:
        """With the step that changed the file last, if writing it anew would lose only what runs again."""
        rewrite = self._writers.rewrites.get(path)
        change = self._files.own_change(path) if rewrite else None
        if not (rewrite and change) or change.murky or change.address == rewrite.address:
            return None
        return (rewrite, change) if self._can_run_again(rewrite) else None

    def _can_run_again(self, checkpoint: Checkpoint) -> bool:
        files, touched = self._files, touched_by(checkpoint)
        return all(
            files.exists(path) or self._writers.is_written_whole(path) or path in self._writers.producers
            for path in (*touched.read, *touched.named, *touched.removed)
        )

    def tell_of_remains(self, ctx: Context, old: Checkpoint) -> None:
        """For a step that runs again on a file which still holds its earlier work."""
        files, touched = self._files, touched_by(old)
        paths = (*touched.appended, *touched.changed) if old.is_finished else self._added_again(ctx, old)
        for path in paths:
            first = self._writers.rewrites.get(path) or self._writers.producers.get(path)
            if path in touched.replaced or not files.exists(path):
                continue
            if self._holds_effect(path) and (first or path in self._writers.makers):
                fix = "it is not made afresh, because an effect wrote to it too"
            elif ctx.resumes and path in self._writers.with_kept_work:
                fix = "it is not made afresh, because a step with `rerun: never` wrote to it too"
            elif path in self._writers.makers:
                continue
            elif first and first.sequence < old.sequence:
                step = addresses.plain(first.address)
                fix = f"to have it made afresh first, list it in the `creates` of {step}"
            elif not first and path in touched.appended:
                fix = "to have it made afresh, let an earlier step write it"
            else:
                continue
            ctx.notice(f"{path} still holds what this step did to it before; {fix}")

    def _added_again(self, ctx: Context, old: Checkpoint) -> list[str]:
        """The files that an attempt added to before it failed or was cut off, and this one adds to anew."""
        basis = ctx.basis
        again = basis.makes if basis.appends and not ctx.resumes else basis.adds_to
        # Beside other items, the change may have been theirs.
        remains = self._remains_of(old) if ctx.is_alone else ()
        return [path for path in map(self._files.name, again) if path in remains]

    def may_be_needed(self, upstream: Upstream) -> None:
        """In a plan, for a step that may run, or whose files are not known."""
        files = self._files
        self._due |= {
            each.maker: each.path for each in upstream.altered if self._writers.is_pending(each.changer)
        }
        for path, producer in self._writers.producers.items():
            if (change := files.own_change(path)) and self._writers.is_pending(change.address):
                self._due[producer.address] = path
        for path in self._writers.rewrites:
            if (found := self._overwritten(path)) and self._writers.is_pending(found[1].address):
                self._due[found[0].address] = path

    def check_order(self, touches: Iterable[Touch], places: Mapping[str, int], loop: str) -> list[Altered]:
        """After a loop of one item at a time: a file that several write must show their present order."""
        by_path: dict[str, list[tuple[int, Touch]]] = {}
        for touch in touches:
            if touch.checkpoint.address.startswith(f"{loop}["):
                item = addresses.item_around(touch.checkpoint.address, len(loop) + 1)
                by_path.setdefault(touch.path, []).append((places[item], touch))
        foreseen = [place for place, _ in by_path.pop(ANY_FILE, ())]
        first_foreseen = min(foreseen, default=len(places))
        if foreseen != sorted(foreseen):
            # Items that failed before go last, so they upset even a file that only planned items add to.
            first_foreseen, makers = 0, self._writers.makers
            self._due |= {makers[path].address: path for path in self._writers.to_grow if path in makers}
        disordered = []
        for path, placed in by_path.items():
            if first_foreseen <= max(place for place, _ in placed) and (loop, path) not in self._reordered:
                last = max(reversed(placed), key=lambda pair: pair[0])[1]
                self._due[(last.checkpoint if last.replaces else self._writers.makers[path]).address] = path
            ordered = [touch for _, touch in sorted(placed, key=lambda pair: pair[0])]
            if (loop, path) not in self._reordered and (maker := self._to_reorder(path, ordered)):
                self._due[maker.address] = path
                self._reordered.add((loop, path))
                disordered.append(Altered(path, maker.address, DISORDERED))
        return disordered

    def _to_reorder(self, path: str, ordered: list[Touch]) -> Checkpoint | None:
        """The step to start again from, unless it and those after it were the last to write, in order."""
        first = ordered[-1].checkpoint if ordered[-1].replaces else self._writers.makers[path]
        start = next((place for place, touch in enumerate(ordered) if touch.checkpoint is first), 0)
        sequences = [touch.checkpoint.sequence for touch in ordered]
        return None if sequences[start:] == sorted(sequences)[start:] else first

    def check_end(self, upstream: Upstream) -> None:
        """After a whole walk: files may still hold the work of steps that are no longer part of it."""
        self._due |= {
            each.maker: each.path for each in upstream.altered if self._writers.is_pending(each.changer)
        }
        self._due |= self._undoing_left_out()

    def _undoing_left_out(self, spared_loop: str | None = None) -> dict[str, str]:
        due = {}
        if self._shelvings != self._journal.shelvings and self._writers.has_whole_files:
            self._shelvings = self._journal.shelvings
            self._left_out = [row for row in self._journal.shelved() if row.files]
        left_out = [
            row
            for row in self._left_out
            if row.shelved and not (spared_loop and addresses.past_repeats(row.address) == spared_loop)
        ]
        writing = (
            {(touch.path, touch.checkpoint.pattern) for touch in self._writers.touches} if left_out else ()
        )
        for checkpoint in left_out:
            for maker, path in self._makers_of(checkpoint, self._changed_by(checkpoint)):
                if self._holds_effect(path):
                    continue
                # The other items of its loop write anew, and so tell later steps. Otherwise the maker must.
                if (path, checkpoint.pattern) not in writing and maker.mark < checkpoint.sequence:
                    maker.files, due[maker.address] = None, path
                elif maker.sequence < checkpoint.sequence:
                    due[maker.address] = path
            for path in self._changed_by(checkpoint):
                rewriter = found[0] if (found := self._overwritten(path)) else None
                if rewriter and rewriter.sequence < checkpoint.sequence:
                    due[rewriter.address] = path
        return due | self._undoing_in_scratch_files(left_out)

    def _undoing_in_scratch_files(self, left_out: list[Checkpoint]) -> dict[str, str]:
        """Later items have wiped the work itself, but the steps after it in its own item have read it."""
        by_item, due = cache(self._writers.by_item), {}
        for checkpoint in left_out:
            for path in self._changed_by(checkpoint):
                for item in addresses.outer_addresses(checkpoint.address) if by_item(path) else ():
                    writer = by_item(path).get(item)
                    if writer and 0 < writer.mark < checkpoint.sequence and self._may_redo(writer, path):
                        writer.files, due[writer.address] = None, path
        return due

    def _may_redo(self, writer: Checkpoint, path: str) -> bool:
        is_spared = not self._sparing_effects({writer.address: path})
        return not is_spared and writer.address not in self._journal.effects and self._can_run_again(writer)

    def need(self, maker: str, path: str) -> None:
        self._due[maker] = path

    def add_if_any(self, due: Mapping[str, str]) -> None:
        self._due = {**due, **self._due} if self._due else {}

    def void_makers(self, is_planned: bool) -> list[str]:
        """If there are any, the walk must start over."""
        due, self._due = self._sparing_effects(self._due), {}
        if not self._voided.keys().isdisjoint(due):
            # One restoring has undone another. They would take turns for ever, unless one walk does them all.
            due = self._sparing_effects(self._voided) | due
        if not due.keys() <= self._voided.keys():
            self._reordered.clear()
        self._voided |= due
        self._checked.clear()
        changed = "may change" if is_planned else "changed"
        for address, path in due.items():
            checkpoint = self._journal.checkpoints[address]
            checkpoint.void = f"later steps {changed} {path}, and a step needs it as this one made it"
            self._journal.save_state(checkpoint)
        return list(due)

    def _makers_of(self, changer: Checkpoint, paths: Iterable[str]) -> Iterable[tuple[Checkpoint, str]]:
        for path in paths:
            if (maker := self._writers.makers.get(path)) and maker is not changer:
                yield maker, path

    def _changed_by(self, checkpoint: Checkpoint) -> tuple[str, ...]:
        return (*touched_by(checkpoint).written, *self._remains_of(checkpoint))

    def _remains_of(self, checkpoint: Checkpoint) -> list[str]:
        """Apart from the files that a person has since mended."""
        return [path for path in touched_by(checkpoint).remains if self._files.own_change(path)]

    def _outdated_work(self, ctx: Context) -> Sequence[str]:
        """The files that hold what a step did last time, if it is now to start from the beginning."""
        if ctx.old is None or ctx.resumes:
            return ()
        return touched_by(ctx.old).written if ctx.old.is_finished else self._remains_of(ctx.old)
