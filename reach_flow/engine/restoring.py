"""Finds the steps that must make their files again, so that later steps meet what a clean run would."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from reach_flow.core import addresses
from reach_flow.engine.reuse import decode_touched
from reach_flow.engine.tracker import FileTracker, Touch
from reach_flow.engine.upstream import Upstream
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.store.journal import Journal

if TYPE_CHECKING:
    from reach_flow.engine.context import Context


ANY_FILE = ""
"""The path of a planned step's write."""


class Restoring:
    def __init__(self, files: FileTracker, journal: Journal) -> None:
        self._files = files
        self._journal = journal
        self._due: dict[str, str] = {}
        """The makers to void, each with a file that is needed."""
        self._reordered: set[str] = set()

    def is_needed(self, ctx: "Context") -> bool:
        """Whether a file must be made again before this step can run."""
        old, basis, files = ctx.old, ctx.basis, self._files
        if not (ctx.leaf.kind.sees_world or basis.reads) or not (files.makers or files.producers):
            return False
        # A `write` that was cut off copes with its own remains.
        remains = (
            [files.name(path) for path in basis.makes]
            if old and not old.is_finished and not ctx.creates
            else []
        )
        due = {
            entry.maker: entry.path
            for entry in ctx.visit.upstream.altered
            if files.is_pending(entry.changer)
            and not (entry.changer == ctx.address and entry.path in remains)
        }
        data = [files.name(path) for path in basis.reads]
        if old and old.files:
            data += decode_touched(old.files).named
            for maker, path in self._makers_of(old) if old.is_finished else ():
                # The file still holds what this step did to it last time.
                if maker.sequence < old.sequence:
                    due[maker.address] = path
        if ctx.visit.in_loop and all(
            each.policy.max_concurrent == 1 for each in ctx.visit.and_those_around() if each.step.loop
        ):
            # Items that come later in the list may have left their mark on a file that this one reads.
            for path in (*data, *(files.name(name) for name in basis.names if name not in basis.adds_to)):
                change = files.own_change(path)
                if (
                    path in files.makers
                    and change
                    and files.is_pending(change.address)
                    and change.address != ctx.address
                ):
                    due[files.makers[path].address] = path
        for path in data:
            producer, change = files.producers.get(path), files.own_change(path)
            if producer and change and files.is_pending(change.address) and change.address != ctx.address:
                due[producer.address] = path
        self._due |= due
        return bool(due)

    def may_be_needed(self, upstream: Upstream) -> None:
        """In a plan, for a step that may run, or whose files are not known."""
        files = self._files
        self._due |= {each.maker: each.path for each in upstream.altered if files.is_pending(each.changer)}
        for path, producer in files.producers.items():
            if (change := files.own_change(path)) and files.is_pending(change.address):
                self._due[producer.address] = path

    def check_order(self, touches: Iterable[Touch], places: Mapping[str, int], loop: str) -> None:
        """After a loop of one item at a time: a file that several write must show their present order."""
        by_path: dict[str, list[tuple[int, Touch]]] = {}
        for touch in touches:
            if touch.checkpoint.address.startswith(f"{loop}["):
                item = addresses.item_around(touch.checkpoint.address, len(loop) + 1)
                by_path.setdefault(touch.path, []).append((places[item], touch))
        first_foreseen = min((place for place, _ in by_path.pop(ANY_FILE, ())), default=len(places))
        for path, placed in by_path.items():
            if first_foreseen <= max(place for place, _ in placed) and path not in self._reordered:
                last = max(reversed(placed), key=lambda pair: pair[0])[1]
                self._due[(last.checkpoint if last.replaces else self._files.makers[path]).address] = path
            ordered = [touch for _, touch in sorted(placed, key=lambda pair: pair[0])]
            sequences, maker = [touch.checkpoint.sequence for touch in ordered], self._files.makers.get(path)
            if path in self._reordered or sequences == sorted(sequences):
                continue
            if ordered[-1].replaces:
                maker = ordered[-1].checkpoint if sequences[-1] < max(sequences) else None
            if maker:
                self._due[maker.address] = path
                self._reordered.add(path)

    def check_end(self, upstream: Upstream) -> None:
        """After a whole walk: files may still hold the work of steps that are no longer part of it."""
        self._due |= {
            each.maker: each.path for each in upstream.altered if self._files.is_pending(each.changer)
        }
        left_out = [row for row in self._journal.shelved() if row.files] if self._files.makers else []
        writing = (
            {(touch.path, touch.checkpoint.pattern) for touch in self._files.touches} if left_out else ()
        )
        for checkpoint in left_out:
            for maker, path in self._makers_of(checkpoint):
                # The other items of its loop write anew, and so tell later steps. Otherwise the maker must.
                if (path, checkpoint.pattern) not in writing and maker.mark < checkpoint.sequence:
                    maker.files, self._due[maker.address] = None, path
                elif maker.sequence < checkpoint.sequence:
                    self._due[maker.address] = path

    def add_if_any(self, due: Mapping[str, str]) -> None:
        self._due = {**due, **self._due} if self._due else {}

    def void_makers(self, is_planned: bool) -> list[str]:
        """If there are any, the walk must start over."""
        due, self._due = self._due, {}
        changed = "may change" if is_planned else "changed"
        for address, path in due.items():
            checkpoint = self._journal.checkpoints[address]
            checkpoint.void = f"later steps {changed} {path}, which is needed as it made it"
            self._journal.save_state(checkpoint)
        return list(due)

    def _makers_of(self, changer: Checkpoint) -> Iterable[tuple[Checkpoint, str]]:
        touched = decode_touched(changer.files or b"{}")
        for path in (*touched.made, *touched.appended, *touched.changed):
            if (maker := self._files.makers.get(path)) and maker is not changer:
                yield maker, path
