"""Which of the files that earlier steps left a decision covers."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from msgspec import Struct

from reach_flow.core.values import Json, digest, encode_sorted
from reach_flow.engine.left_files import LeftFiles
from reach_flow.engine.results import Looped, Result
from reach_flow.engine.vault import text_in
from reach_flow.engine.visit import Visit
from reach_flow.workflow.definition import Step


class Earlier(Struct, gc=False):
    step: Step
    address: str
    result: Result
    is_feeder: bool
    """It reaches the approval only by way of a loop's items."""

    @property
    def left(self) -> LeftFiles:
        make = partial(LeftFiles, self.result.run, self.step, self.address)
        return self.result.view(f"files of {self.address}", make)


def covered_files(earlier: Sequence[Earlier], items: Sequence[Visit]) -> Iterator[tuple[str, Json]]:
    """Step ids, each with what stands for its files. An item stands for those that its list came from."""
    behind_list: list[Collection[str]] = []
    feeders = [each.address for each in earlier if each.is_feeder]
    for each in reversed(earlier):
        left, rest = each.left, None
        if left.states and not (each.is_feeder and left.by_item):
            rest = each.result.view(f"files beside {feeders}", partial(_digest_without, left, behind_list))
        if each.is_feeder or (left.states and rest is None):
            behind_list.append(left.read)
        own = {path for item in items for path in _of_item(item, each)} if left.states else set()
        if (states := [[path, left.states[path]] for path in sorted(own) if path in left.states]) or rest:
            yield each.step.id, [rest, states]


def _digest_without(left: LeftFiles, excluded: list[Collection[str]]) -> str | None:
    rest = {path: state for path, state in left.states.items() if not any(path in each for each in excluded)}
    return digest(encode_sorted(rest)) if rest else None


def _of_item(visit: Visit, earlier: Earlier) -> Iterator[str]:
    """The paths that the item holds, and the files of the item that it was made from."""
    assert visit.step.loop
    item, place, loop = visit.scope[visit.step.loop.name], visit.scope["index"], earlier.result
    yield from map(visit.run.files.name, text_in(item).splitlines())
    if earlier.is_feeder and isinstance(loop, Looped) and place < len(loop.parts):
        views = (loop.elements, loop.output, loop.made_view("rows"), loop.made_view("results"))
        if any(view and view[place] == item for view in views):
            yield from earlier.left.by_item.get(loop.names[place], ())
