"""Which steps wrote which files, in the order that one walk meets them: that of a clean run."""

from collections.abc import Collection, Iterable, Mapping

from reach_flow.core import addresses
from reach_flow.engine.file_notes import Touch
from reach_flow.engine.reuse import Touched
from reach_flow.engine.upstream import OVERTAKEN, Altered, Mark
from reach_flow.store.checkpoint import Checkpoint, OwnChange


class Writers:
    def __init__(self, own_changes: Mapping[str, OwnChange]) -> None:
        self._own_changes = own_changes
        self.changers = {change.address for change in own_changes.values()}
        self._changers_by_outer: dict[str, list[str]] | None = None
        self.start_walk()

    def start_walk(self) -> None:
        self.makers: dict[str, Checkpoint] = {}
        """The first step to make each file; for a scratch file, the first of the latest item."""
        self.producers: dict[str, Checkpoint] = {}
        """The first for each file that the session created with a step that only names it."""
        self.rewrites: dict[str, Checkpoint] = {}
        """The latest step to write each file whole, if that has no maker."""
        self.lasting: dict[str, dict[str, Checkpoint]] = {}
        """The writers that are never run again for a file's sake, by file and by the item that it is for."""
        self.with_kept_work: set[str] = set()
        """The files that still hold what such a writer added."""
        self.carries_state = False
        """The walk has met `rerun: always`, so steps are meant to find what the last run left: a cursor."""
        self.foreseen: set[str] = set()
        """In a plan: the files that steps are expected to write whole."""
        self.to_grow: set[str] = set()
        """In a plan: the files that steps are expected to add to."""
        self.touches: list[Touch] = []
        self.touched: set[str] = set()
        self._scratch: set[str] = set()
        """The declared files that more than one item makes."""
        self._earlier: dict[str, list[Checkpoint]] = {}
        """The makers and rewrites that others have taken the place of."""
        self._passed: dict[str, int] = {}
        """Each changer with the number of those passed before it."""
        self._whole_at: dict[str, int] = {}
        """How many had been passed when the walk last met a step that wrote the file whole."""
        self._whole_since: dict[str, int] = {}
        """When that step finished."""

    @property
    def has_whole_files(self) -> bool:
        return bool(self.makers or self.rewrites)

    def is_written_whole(self, path: str) -> bool:
        return path in self.makers or path in self.rewrites

    def pass_by(self, address: str) -> None:
        if address in self.changers:
            self._passed.setdefault(address, len(self._passed))

    def pass_by_all(self, outer: str) -> None:
        """For a plan, which does not always go inside."""
        if self._changers_by_outer is None:
            self._changers_by_outer = {}
            for address in self.changers:
                for each in (*addresses.outer_addresses(address), address):
                    self._changers_by_outer.setdefault(each, []).append(address)
        for address in self._changers_by_outer.get(outer, ()):
            self.pass_by(address)

    def has_passed(self, changer: str) -> bool:
        return changer in self._passed

    def is_pending(self, changer: str) -> bool:
        """Whether a known step's change lies ahead of this walk."""
        return bool(changer) and changer not in self._passed

    def is_upstream(self, change: OwnChange, latest: Mark) -> bool:
        return change.address in self._passed and change.mark <= latest.at

    def is_in_turn(self, change: OwnChange) -> bool:
        return self._passed.get(change.address, -1) >= self._whole_at.get(change.path, len(self._passed))

    def is_overtaking(self, change: OwnChange) -> bool:
        """Whether the walk met the change before a step that writes the file whole, and yet it came last."""
        return change.address in self._passed and not self.is_in_turn(change)

    def restarted(self, path: str, replaces: bool) -> int:
        change = self._own_changes.get(path)
        afresh = change.restarted if change else 0
        if path in self._scratch:
            # What is stored tells only of the first item.
            afresh = self.makers[path].sequence
        if replaces:
            return afresh if path in self.makers else 0
        return max(afresh, self._whole_since.get(path, 0))

    def takes_over(self, address: str, path: str) -> bool:
        """Whether an item that makes this file makes anew what another item made before it."""
        maker = self.makers.get(path)
        if maker is None or not addresses.past_repeats(address):
            return False
        return not addresses.is_within(address, _item_of(maker.address))

    def by_item(self, path: str) -> dict[str, Checkpoint]:
        """For a file that is written whole again and again: the step that does so in each item."""
        earlier, latest = self._earlier.get(path), self.makers.get(path) or self.rewrites.get(path)
        everyone = (*earlier, latest) if earlier and latest else ()
        return {item: writer for writer in everyone if (item := _item_of(writer.address))}

    def outlives_item(self, entry: Altered) -> bool:
        """Whether the steps after a loop need it put right. Of a scratch file they see the last item's."""
        if entry.path in self._scratch and self.makers[entry.path].address != entry.maker:
            return False
        return entry.changer != OVERTAKEN

    def follow(
        self, checkpoint: Checkpoint, touched: Touched, adds_to: Collection[str], made: list[str]
    ) -> None:
        """Note a finished step's writes, and add the files that it is the maker of to `made`."""
        for path in (*touched.replaced, *touched.made):
            self._note_whole(checkpoint.address, path)
            if path in touched.replaced or path not in adds_to:
                self._whole_since[path] = checkpoint.sequence
        for path in touched.replaced:
            if path not in self.makers:
                if path in self.rewrites:
                    self._earlier.setdefault(path, []).append(self.rewrites[path])
                self.rewrites[path] = checkpoint
        for path in touched.made:
            self.rewrites.pop(path, None)
            if path not in adds_to and self.takes_over(checkpoint.address, path):
                self._scratch.add(path)
                self._earlier.setdefault(path, []).append(self.makers.pop(path))
            if self.makers.setdefault(path, checkpoint) is checkpoint:
                made.append(path)
        for path in touched.changed:
            change = self._own_changes.get(path)
            if path not in self.touched and change and change.created and path not in adds_to:
                self.producers[path] = checkpoint
        self.touched.update(touched.written)
        self.note_touches(checkpoint, touched)

    def note_touches(self, checkpoint: Checkpoint, touched: Touched) -> None:
        for path in touched.written:
            if path in self.makers:
                self.touches.append(Touch(path, checkpoint, path in touched.made))

    def follow_lasting(self, checkpoint: Checkpoint, whole: Collection[str], written: Iterable[str]) -> None:
        """The same for a step that is kept whatever becomes of its files."""
        address = checkpoint.address
        for path in whole:
            self._note_whole(address, path)
            self.lasting.setdefault(path, {})[_item_of(address)] = checkpoint
        for path in written:
            first = None if path in whole else self.rewrites.get(path) or self.makers.get(path)
            if first and (item := _item_of(first.address)) and addresses.is_within(address, item):
                self.lasting.setdefault(path, {})[item] = checkpoint

    def lasting_writer(self, path: str, reader: str) -> tuple[Checkpoint, str] | None:
        """The one whose work a step is to find in the file, and the item that both are in."""
        by_item = self.lasting.get(path)
        items = reversed(_around(reader)) if by_item else ()
        return next(((by_item[item], item) for item in items if by_item and item in by_item), None)

    def foresee_whole(self, address: str, path: str) -> None:
        """For a step that a plan only expects to write the file whole."""
        self.rewrites.pop(path, None)
        self.foreseen.add(path)
        self._note_whole(address, path)

    def _note_whole(self, address: str, path: str) -> None:
        """The steps after one that writes the file whole have no need of what it held before."""
        self._whole_at[path] = len(self._passed)
        self.with_kept_work.discard(path)
        if by_item := self.lasting.get(path):
            for item in _around(address):
                by_item.pop(item, None)


def _around(address: str) -> tuple[str, ...]:
    return (addresses.ROOT, *addresses.outer_addresses(address), address)


def _item_of(address: str) -> str:
    """The innermost item or round that a step is in; outside any, the root."""
    keys = addresses.keys_of(address)
    return next(each for each in _around(address) if addresses.keys_of(each) == keys)
