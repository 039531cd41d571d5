"""The content of the files that finished steps made or changed, as they left them."""

from collections.abc import Iterator
from itertools import count

from reach_flow.core import addresses
from reach_flow.core.errors import Unforeseeable
from reach_flow.core.values import decode, digest
from reach_flow.engine.reuse import touched_by
from reach_flow.engine.run import Run
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.workflow.definition import Step


class LeftFiles:
    def __init__(self, run: Run, step: Step, address: str) -> None:
        """Those of a step with all that is in it."""
        self.states: dict[str, list[str | None]] = {}
        """By path: what each step that wrote the file left in it."""
        self.by_item: dict[str, list[str]] = {}
        """Of a loop: the paths by the item's key."""
        self.read: set[str] = set()
        self._run = run
        if step.loop is None:
            self._add(self._of_rounds(step, address))
        for key in self._keys(address) if step.loop else ():
            self.by_item[key] = self._add(self._of_rounds(step, addresses.of_item(address, key)))

    def _add(self, checkpoints: Iterator[Checkpoint]) -> list[str]:
        paths = []
        for checkpoint in checkpoints:
            if self._run.plan and checkpoint.address in self._run.plan.entries:
                raise Unforeseeable(checkpoint.address)
            touched = touched_by(checkpoint)
            self.read.update(touched.read, touched.named)
            # What an append added is in its settings. The rest of the file is not its work.
            appended = dict.fromkeys(touched.appended, digest(checkpoint.fingerprint or b""))
            for path, state in (touched.left | appended | touched.made).items():
                self.states.setdefault(path, []).append(state)
                paths.append(path)
        return paths

    def _row(self, address: str) -> Checkpoint | None:
        row = self._run.journal.checkpoints.get(address)
        return row if row and not row.shelved else None

    def _keys(self, address: str) -> list[str]:
        row = self._row(address)
        return (decode(self._run.journal.read(row, "output")) or []) if row and row.role == "loop" else []

    def _of_step(self, step: Step, address: str) -> Iterator[Checkpoint]:
        if step.loop is None:
            yield from self._of_rounds(step, address)
        for key in self._keys(address) if step.loop else ():
            yield from self._of_rounds(step, addresses.of_item(address, key))

    def _of_rounds(self, step: Step, address: str) -> Iterator[Checkpoint]:
        if step.until is None:
            yield from self._of_body(step, address)
        elif self._row(address):
            for number in count(1):
                if not self._row(this_round := addresses.of_round(address, number)):
                    break
                yield from self._of_body(step, this_round)

    def _of_body(self, step: Step, address: str) -> Iterator[Checkpoint]:
        row = self._row(address)
        if row and step.block:
            for inner in step.block.steps:
                yield from self._of_step(inner, addresses.of_step(address, inner.id))
        elif row and row.files and row.is_finished:
            yield row
