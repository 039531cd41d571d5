"""Declared files whose maker has left the workflow. They may be results that people keep, so they stay."""

from collections.abc import Callable

from reach_flow.core.names import counted
from reach_flow.engine.reuse import touched_by
from reach_flow.engine.tracker import FileTracker
from reach_flow.store.journal import Journal


class Leftovers:
    def __init__(self, files: FileTracker, journal: Journal) -> None:
        self._files = files
        self._journal = journal
        self._known = self._find()

    def report_new(self, notice: Callable[[str], None]) -> None:
        if not self._journal.own_changes:
            return
        self._journal.shelved()
        new = sorted(filter(self._files.exists, self._find() - self._known))
        if new:
            others = f", like {counted(len(new) - 1, 'other such file')}" if new[1:] else ""
            notice(
                f"{new[0]} is still there{others}, although {self._journal.own_changes[new[0]].address}, "
                "which made it, is now left out; delete it if later steps should not find it"
            )

    def _find(self) -> set[str]:
        return {
            path
            for path, change in self._journal.own_changes.items()
            if (maker := self._journal.checkpoints.get(change.address))
            and maker.shelved
            and path in touched_by(maker).made
        }
