"""Watches the files that steps read and write, and remembers what the session itself did to them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse
from pathlib import Path

from msgspec import Struct, structs

from reach_flow.core import addresses
from reach_flow.core.kind import Basis
from reach_flow.core.names import counted
from reach_flow.core.secrets import Secrets
from reach_flow.core.values import encode
from reach_flow.engine.reuse import Touched, decode_touched
from reach_flow.engine.upstream import Mark, Upstream
from reach_flow.store.checkpoint import Checkpoint, OwnChange
from reach_flow.store.journal import Journal
from reach_flow.system.files import FileStates, Signature

_RESTARTED = "restarted"
"""A state that no file matches."""


class Watch(Struct, gc=False):
    """A step's files just before it runs."""

    read: dict[str, str | None]
    named: dict[str, Signature | None]
    makes: list[str]
    appends: bool
    absent: set[str]


class FileTracker:
    """Also the `World` of the reuse decision."""

    def __init__(
        self,
        root: Path,
        journal: Journal,
        secrets: Secrets,
        interrupted: bool,
        untracked: tuple[str, ...],
        notice: Callable[[str], None],
    ) -> None:
        self.interrupted = interrupted
        self._journal = journal
        self._untracked = untracked
        self._notice = notice
        self._states = FileStates(str(root), secrets, journal.recall_digest, journal.keep_digest)
        self.matches = self._states.matches
        self.still_holds = self._states.still_holds
        self.name = self._states.name
        self._seen: dict[str, Signature | None] = {}
        """The files that this run's checkpoints rest on, as last seen."""
        self._changers = {change.address for change in journal.own_changes.values()}
        self._passed: set[str] = set()
        self._listed = False
        self._excused: dict[str, set[str]] = {}
        self.makers: dict[str, Checkpoint] = {}
        """The first step of this walk to make each file."""
        self.to_restore: set[str] = set()
        """Makers that must run again before the walk can go on."""
        for checkpoint in journal.checkpoints.values():
            if checkpoint.files and checkpoint.status == "running":
                self._settle_cut_off(checkpoint, decode_touched(checkpoint.files))

    def exists(self, path: str) -> bool:
        return self._states.signature(path) is not None

    def own_change(self, path: str) -> OwnChange | None:
        change = self._journal.own_changes.get(path)
        return change if change and self.matches(path, change.state) else None

    def restarted(self, path: str) -> int:
        change = self._journal.own_changes.get(path)
        return change.restarted if change else 0

    def is_upstream(self, change: OwnChange, latest: Mark) -> bool:
        return change.address in self._passed and change.mark <= latest.at

    def is_pending(self, changer: str) -> bool:
        """Whether a known step's change lies ahead of this walk."""
        return bool(changer) and changer not in self._passed

    def pass_by(self, address: str) -> None:
        if address in self._changers:
            self._passed.add(address)

    def start_walk(self) -> None:
        self._passed.clear()
        self.makers.clear()
        self.to_restore.clear()

    def reuse(
        self, checkpoint: Checkpoint, touched: Touched, excused: Sequence[str], made: list[str]
    ) -> None:
        for path in excused:
            self._excused.setdefault(addresses.plain(checkpoint.address), set()).add(path)
            self._own_up_if_gone(path)
        self._follow(checkpoint, touched, made)

    def require_restored(
        self, address: str, old: Checkpoint | None, upstream: Upstream, makes: Sequence[str]
    ) -> bool:
        """Whether a file must first be made again for this step to meet what a clean run would."""
        makers = {
            entry.maker
            for entry in upstream.altered
            # A `write` that was cut off copes with its own remains.
            if self.is_pending(entry.changer)
            and not (entry.changer == address and entry.path in makes and old and not old.is_finished)
        }
        if old and old.files and old.is_finished:
            makers.update(self.makers_before(old))
        self.to_restore |= makers
        return bool(makers)

    def makers_before(self, discarded: Checkpoint) -> Iterable[str]:
        """The makers of the files that still hold what a checkpoint, now void, did to them."""
        touched = decode_touched(discarded.files or b"{}")
        for path in (*touched.made, *touched.appended, *touched.changed):
            maker = self.makers.get(path)
            if maker and maker is not discarded and maker.sequence < discarded.sequence:
                yield maker.address

    def watch(self, basis: Basis) -> Watch:
        read = {path: self._states.content(path) for path in self._names(basis.reads)}
        named = {path: self._states.signature(path) for path in self._names(basis.names) if path not in read}
        makes = self._names(basis.makes)
        if basis.appends:
            self.restart([path for path in makes if self._went_missing(path)])
        absent = {path for path, signature in named.items() if not signature}
        return Watch(read, named, makes, basis.appends, absent.union(filterfalse(self.exists, makes)))

    def intent(self, watch: Watch) -> dict[str, str | None]:
        """The files whose change must be put down to this step even if it is cut off."""
        return {path: self._states.sketch(path) for path in watch.makes if path in self._seen or self._listed}

    def restart(self, paths: Sequence[str]) -> None:
        for path in paths:
            now = self._journal.tick()
            self._journal.save_own_change(OwnChange(path, _RESTARTED, "", 0, 0, False, now))

    def compare(self, watch: Watch, writes: bool, nearby: Sequence[str]) -> Touched:
        """What a step did to its files, and to those made `nearby` if it does not say what it writes."""
        touched = Touched(watch.read)
        for path, before in watch.named.items():
            if writes and self._states.signature(path) != before:
                touched.changed.append(path)
            elif before:
                touched.named[path] = self._states.content(path)
        for path in watch.makes:
            if watch.appends:
                touched.appended[path] = self._states.tail(path)
            else:
                touched.made[path] = self._states.content(path)
            touched.named.pop(path, None)
        if writes and not watch.makes:
            touched.changed += [path for path in self._differing(nearby) if path not in touched.changed]
        return touched

    def record(self, checkpoint: Checkpoint, watch: Watch, touched: Touched, made: list[str]) -> None:
        for path in {*touched.changed, *touched.made, *touched.appended}:
            self._record(path, checkpoint.address, checkpoint.sequence, checkpoint.mark, path in watch.absent)
        if checkpoint.is_finished:
            self._follow(checkpoint, touched, made)

    def was_changed_by_others(self, address: str, paths: Iterable[str]) -> bool:
        changes = (self._journal.own_changes.get(path) for path in paths)
        return any(change and change.address != address for change in changes)

    def sweep(self, address: str, made: Sequence[str]) -> None:
        """Put down to a loop what its items did to files made before it."""
        for path in self._differing(made):
            self._record(path, address, self._journal.tick(), 0)
        self.pass_by(address)

    def finish(self) -> None:
        """A file that went away during the run is the session's own doing, whichever step removed it."""
        for path, signature in list(self._seen.items()):
            if signature:
                self._own_up_if_gone(path)

    def report_excuses(self) -> None:
        for step, paths in self._excused.items():
            what = (
                next(iter(paths))
                if len(paths) == 1
                else f"{counted(len(paths), 'file')} such as {min(paths)}"
            )
            cause = (
                "the session is being finished, or changed it itself"
                if self.interrupted
                else "the session did that itself"
            )
            self._notice(
                f"{step} is kept although {what} changed: {cause}; to run it again, add --rerun {step}"
            )
        self._excused.clear()

    def without_own_changes(
        self, found: list[str], before: Sequence[str], latest: Mark, step: str
    ) -> list[str]:
        self._listed = True
        kept = [path for path in found if not self._is_made_later(self.name(path))]
        self._seen.update((name, self._states.signature(name)) for name in map(self.name, kept))
        for path in set(before).difference(found):
            name = self.name(path)
            if self.interrupted:
                self._own_up_if_gone(name)
            change = self.own_change(name)
            if change and change.state is None and not self.is_upstream(change, latest):
                kept.append(path)
                self._excused.setdefault(step, set()).add(path)
        return kept

    def _is_made_later(self, path: str) -> bool:
        change = self.own_change(path)
        maker = self._journal.checkpoints.get(change.address) if change and change.created else None
        return maker is not None and not maker.shelved and self.is_pending(maker.address)

    def _own_up_if_gone(self, path: str) -> None:
        if not self.exists(path) and not self.own_change(path):
            self._record(path, "", self._journal.tick(), 0)

    def _names(self, paths: Sequence[str]) -> list[str]:
        return [self.name(path) for path in paths if path and not path.startswith(self._untracked)]

    def _went_missing(self, path: str) -> bool:
        change = self._journal.own_changes.get(path)
        return change is not None and change.state not in (None, _RESTARTED) and not self.exists(path)

    def _differing(self, paths: Sequence[str]) -> list[str]:
        return [path for path in paths if self._states.signature(path) != self._seen[path]]

    def _follow(self, checkpoint: Checkpoint, touched: Touched, made: list[str]) -> None:
        for path in (*touched.read, *touched.named, *touched.made, *touched.appended):
            self._seen[path] = self._states.signature(path)
        for path in touched.made:
            if self.makers.setdefault(path, checkpoint) is checkpoint:
                made.append(path)

    def _record(self, path: str, address: str, sequence: int, mark: int, created: bool = False) -> None:
        earlier = self._journal.own_changes.get(path)
        created = earlier.created if earlier else created
        change = OwnChange(
            path, self._states.sketch(path), address, sequence, mark, created, self.restarted(path)
        )
        self._journal.save_own_change(change)
        self._changers.add(address)
        if path in self._seen:
            self._seen[path] = self._states.signature(path)

    def _settle_cut_off(self, checkpoint: Checkpoint, touched: Touched) -> None:
        """A write that was cut off may have landed."""
        if touched.intended:
            for path, before in touched.intended.items():
                if not self.matches(path, before):
                    self._record(path, checkpoint.address, self._journal.tick(), 0, before is None)
            checkpoint.files = encode(structs.replace(touched, intended={}))
            self._journal.save_state(checkpoint)
