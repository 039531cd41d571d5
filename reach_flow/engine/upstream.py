"""What the steps before a step have done to the world. It flows along `needs`, item by item through loops."""

from collections.abc import Iterable, Sequence

from msgspec import Struct


class Mark(Struct, frozen=True, order=True, gc=False):
    """When a step that can write last did so, on the session's clock."""

    at: int = 0
    address: str = ""


class ItemMarks(Struct, frozen=True, eq=False, gc=False):
    """The marks that loops over one list left, by the item's place in it."""

    lineage: str
    marks: Sequence[Mark]
    latest: Mark


OVERTAKEN = "(an earlier item)"
"""In place of a changer that comes before the maker and ran after it. It matters only to the maker's item."""
DISORDERED = "(items out of order)"
"""In place of the changers, if a loop's items did not write in their present order."""


class Altered(Struct, frozen=True, gc=False):
    """A file that is no longer as the step that made it left it, because a later step changed it."""

    path: str
    maker: str
    changer: str


class Upstream(Struct, frozen=True, gc=False):
    mark: Mark = Mark()
    loops: tuple[ItemMarks, ...] = ()
    altered: tuple[Altered, ...] = ()
    is_trial: bool = False
    """A loop before it ran under `--limit`."""

    @property
    def latest(self) -> Mark:
        return max(self.mark, *(loop.latest for loop in self.loops)) if self.loops else self.mark

    def after(self, at: int, address: str, altered: Sequence[Altered] = ()) -> Upstream:
        if at <= self.mark.at and not altered:
            return self
        mark = Mark(at, address) if at > self.mark.at else self.mark
        return Upstream(mark, self.loops, (*self.altered, *altered), self.is_trial)


def joined(branches: Iterable[Upstream]) -> Upstream:
    branches = list(branches)
    if len(branches) == 1:
        return branches[0]
    mark = max(branch.mark for branch in branches)
    loops = {loop: None for branch in branches for loop in branch.loops if loop.latest > mark}
    altered = {entry: None for branch in branches for entry in branch.altered}
    return Upstream(mark, tuple(loops), tuple(altered), any(branch.is_trial for branch in branches))
