"""Watches the files that steps read and write, and remembers what the session itself did to them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse
from pathlib import Path

from msgspec import structs

from reach_flow.core import addresses
from reach_flow.core.kind import Basis
from reach_flow.core.names import counted
from reach_flow.core.secrets import Secrets
from reach_flow.core.values import digest, encode
from reach_flow.engine.file_notes import Sketches, Watch
from reach_flow.engine.reuse import Touched, touched_by
from reach_flow.engine.upstream import Mark
from reach_flow.engine.writers import Writers
from reach_flow.store.checkpoint import Checkpoint, OwnChange
from reach_flow.store.journal import Journal
from reach_flow.system.file_states import FileStates, Signature

_RESTARTED = "restarted"
"""A state that no file matches."""
VOUCH_SECONDS = 2
"""How often a step that may change files records that it is alive. A much later change is not its work."""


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
        self.writers = Writers(journal.own_changes)
        self._listed = False
        self._excused: dict[str, set[str]] = {}
        self._removed: set[str] = set()
        self._contested: set[str] = set()
        """Steps named them while running beside others, so a change is likelier theirs than an effect's."""
        for checkpoint in journal.checkpoints.values():
            if checkpoint.files and checkpoint.status == "running":
                self.settle_cut_off(checkpoint)

    def exists(self, path: str) -> bool:
        return self._states.signature(path) is not None

    def own_change(self, path: str) -> OwnChange | None:
        change = self._journal.own_changes.get(path)
        return change if change and self.matches(path, change.state) else None

    def reuse(
        self,
        checkpoint: Checkpoint,
        touched: Touched,
        excused: Sequence[str],
        adds_to: Sequence[str],
        made: list[str],
    ) -> None:
        for path in excused:
            self._excused.setdefault(addresses.plain(checkpoint.address), set()).add(path)
            self._own_up_if_gone(path)
        self._follow(checkpoint, touched, adds_to, made)

    def as_now(self, touched: Touched, basis: Basis) -> Touched:
        """The record of a step's files, as if it had found and left them as they are."""
        content = self._states.content
        named = (
            path for path in self._names(basis.names) if path not in touched.changed and self.exists(path)
        )
        return Touched(
            read={path: content(path) for path in self._names(basis.reads)},
            named={path: content(path) for path in named if path not in touched.made},
            made={
                path: state if self.exists(path) or self.own_change(path) else None
                for path, state in touched.made.items()
            },
            appended={
                path: tail if tail and self.still_holds(path, tail) else None
                for path, tail in touched.appended.items()
            },
            changed=touched.changed,
            replaced=touched.replaced,
            left=touched.left,
        )

    def sketches(self, touched: Touched) -> Sketches:
        return {path: self._states.sketch(path, touched.made.get(path)) for path in touched.written}

    def as_left(
        self, watch: Watch, touched: Touched, sketches: Sketches, fingerprint: bytes, may_ask: bool
    ) -> dict[str, str | None]:
        left: dict[str, str | None] = {}
        for path in touched.changed:
            if path in touched.replaced and not touched.removed:
                # An approval that is added later makes do with the sketch, which at worst has it asked again.
                left[path] = self._states.sharpen(path, sketches[path]) if may_ask else sketches[path]
            elif path not in watch.adds_to:
                left[path] = sketches[path]
            elif self.writers.is_written_whole(path):
                # What it added is known by what it was made from. Any other such file is a log.
                left[path] = digest(fingerprint + encode([touched.read, touched.named]))
        return left

    def add_made(self, watch: Watch, paths: Iterable[str]) -> None:
        new = set(self._names(list(paths))).difference(watch.makes)
        watch.makes += sorted(new)
        watch.absent |= new

    def watch(self, basis: Basis, is_for_good: bool = False, further_out: Sequence[str] = ()) -> Watch:
        read = {path: self._states.content(path) for path in self._names(basis.reads)}
        named = {path: self._states.signature(path) for path in self._names(basis.names)}
        makes = self._names(basis.makes)
        if basis.appends:
            self.restart([path for path in makes if self._went_missing(path)])
        absent = {path for path, signature in named.items() if not signature}
        absent.update(filterfalse(self.exists, makes))
        murky = {
            path
            for path in (*named, *makes)
            if path in self.writers.rewrites and (is_for_good or not self.own_change(path))
        }
        replaces, adds_to = self._names(basis.replaces), self._names(basis.adds_to)
        murky.difference_update(replaces)
        outer = {path: self._states.signature(path) for path in further_out}
        return Watch(read, named, makes, basis.appends, absent, replaces, adds_to, murky, outer)

    def intent(self, watch: Watch, is_alone: bool) -> dict[str, str | None]:
        """The files whose change must be put down to this step even if it is cut off."""
        paths = [path for path in watch.makes if path in self._seen or self._listed]
        paths += filter(self.writers.is_written_whole, (*watch.named, *watch.makes))
        paths += [path for path in watch.replaces if path in self._journal.own_changes]
        self._contested.update(() if is_alone else paths)
        return {path: self._states.sketch(path) for path in paths}

    def restart(self, paths: Sequence[str]) -> None:
        for path in paths:
            now = self._journal.tick()
            self._journal.save_own_change(OwnChange(path, _RESTARTED, "", 0, 0, False, now, False))

    def compare(self, watch: Watch, writes: bool, nearby: Sequence[str]) -> Touched:
        """What a step did to its files, and to those made `nearby` if it does not say what it writes."""
        touched = Touched(dict(watch.read))
        for path, before in watch.named.items():
            if writes and (now := self._states.signature(path)) != before:
                touched.read.pop(path, None)
                touched.changed.append(path)
                touched.removed += [path] * (now is None)
                touched.replaced += [path] * (path in watch.replaces and path not in watch.makes)
            elif (before or path in self.writers.makers) and path not in watch.read:
                touched.named[path] = self._states.content(path)
        for path in watch.makes:
            if watch.appends:
                touched.appended[path] = self._states.tail(path)
            else:
                touched.made[path] = self._states.content(path)
            touched.named.pop(path, None)
            touched.read.pop(path, None)
        if writes:
            outer = (
                path
                for path, before in watch.further_out.items()
                if path not in self._contested and self._states.signature(path) != before
            )
            touched.changed = [
                path
                for path in dict.fromkeys((*touched.changed, *self._differing(nearby), *outer))
                if path not in touched.made and path not in touched.appended
            ]
        return touched

    def record(
        self, checkpoint: Checkpoint, watch: Watch, touched: Touched, sketches: Sketches, made: list[str]
    ) -> None:
        # An input that was moved away and turns up again is a new input. Anything else is somebody's output.
        self._removed.update(path for path in touched.removed if path not in self._seen)
        for path, state in sketches.items():
            is_made = checkpoint.is_finished and path in touched.made
            is_afresh = is_made and path not in self.writers.touched
            change = OwnChange(
                path,
                state,
                checkpoint.address,
                checkpoint.sequence,
                checkpoint.mark,
                created=path in watch.absent,
                restarted=checkpoint.sequence if is_afresh else 0,
                murky=path in watch.murky,
            )
            is_remade = (
                is_made and path not in watch.adds_to and self.writers.takes_over(checkpoint.address, path)
            )
            is_replaced = path in touched.replaced and path not in self.writers.makers
            self._record(change, is_whole=is_afresh or is_remade or is_replaced)
        if checkpoint.is_finished:
            self._follow(checkpoint, touched, watch.adds_to, made)

    def undoes_unknown_work(self, address: str, paths: Iterable[str]) -> bool:
        """Whether making these files again wipes out changes whose steps would not notice."""
        changes = (self._journal.own_changes.get(path) for path in paths)
        return any(
            change and (change.murky or (change.address != address and change.path in self.writers.touched))
            for change in changes
        )

    def sweep(self, address: str, made: Sequence[str], may_be_effects: bool) -> None:
        """Put down to a loop, or to a step that was cut off, what became of files made before it."""
        for path in self._differing(made):
            self._record_unseen(path, address, may_be_effects)
        self.writers.pass_by(address)

    def finish(self) -> None:
        """A file that went away during the run is the session's own doing, whichever step removed it."""
        for path, signature in list(self._seen.items()):
            if signature:
                self._own_up_if_gone(path)
        for path in self._removed:
            if self.exists(path) and not self.own_change(path):
                self._record_unseen(path)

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

    def own_up_after_crash(self, paths: Iterable[str]) -> None:
        for path in paths if self.interrupted else ():
            self._own_up_if_gone(self.name(path))

    def without_own_changes(
        self, found: list[str], before: Sequence[str], latest: Mark, step: str
    ) -> list[str]:
        self._listed = True
        kept = [path for path in found if not self._is_made_later(self.name(path))]
        self._seen.update((name, self._states.signature(name)) for name in map(self.name, kept))
        for path in set(before).difference(found):
            change = self.own_change(self.name(path))
            if change and change.state is None and not self.writers.is_upstream(change, latest):
                kept.append(path)
                self._excused.setdefault(step, set()).add(path)
        return kept

    def without_later_ones(self, names: list[str]) -> list[str]:
        self._listed = True
        return [name for name in names if not self._is_made_later(name)]

    def _is_made_later(self, path: str) -> bool:
        change = self.own_change(path)
        maker = self._journal.checkpoints.get(change.address) if change and change.created else None
        return maker is not None and not maker.shelved and self.writers.is_pending(maker.address)

    def _own_up_if_gone(self, path: str) -> None:
        if not self.exists(path) and not self.own_change(path):
            self._record_unseen(path)

    def _names(self, paths: Sequence[str]) -> list[str]:
        return [self.name(path) for path in paths if path and not path.startswith(self._untracked)]

    def _went_missing(self, path: str) -> bool:
        change = self._journal.own_changes.get(path)
        return change is not None and change.state not in (None, _RESTARTED) and not self.exists(path)

    def _differing(self, paths: Sequence[str]) -> list[str]:
        return [path for path in paths if self._states.signature(path) != self._seen[path]]

    def _follow(
        self, checkpoint: Checkpoint, touched: Touched, adds_to: Sequence[str], made: list[str]
    ) -> None:
        for path in (*touched.read, *touched.named, *touched.made, *touched.appended):
            self._seen[path] = self._states.signature(path)
        self.writers.follow(checkpoint, touched, self._names(adds_to), made)

    def _record_unseen(self, path: str, address: str = "", holds_effect: bool = False) -> None:
        """A change that no step was seen to make."""
        sketch, now = self._states.sketch(path), self._journal.tick()
        self._record(OwnChange(path, sketch, address, now, 0, False, 0, True, holds_effect))

    def _record(self, change: OwnChange, is_whole: bool = False) -> None:
        """What is known of the file's past carries over, apart from what writing it whole has wiped."""
        is_effect = change.holds_effect or change.address in self._journal.effects
        if earlier := self._journal.own_changes.get(change.path):
            change.created, change.restarted = earlier.created, change.restarted or earlier.restarted
            change.murky, change.holds_effect = change.murky or earlier.murky, earlier.holds_effect
        if is_whole:
            change.murky = change.holds_effect = False
        change.holds_effect = change.state is not None and (is_effect or change.holds_effect)
        self._journal.save_own_change(change)
        self.writers.changers.add(change.address)
        if change.path in self._seen:
            self._seen[change.path] = self._states.signature(change.path)

    def settle_cut_off(self, checkpoint: Checkpoint, is_answerable: bool = True) -> None:
        """Its changes may have landed. A declared file that is gone is left for its maker to miss.

        Beside other steps it is not answerable for a file that is still as one of them left it.
        """
        touched = touched_by(checkpoint)
        if not touched.intended:
            return
        remains = set(touched.remains)
        dead_by = checkpoint.started_at + checkpoint.seconds + 2.5 * VOUCH_SECONDS
        for path, before in touched.intended.items():
            change = self._journal.own_changes.get(path)
            is_undeclared = change is not None and not change.restarted
            signature = self._states.signature(path)
            could_be_its_work = signature[1] / 1e9 < dead_by if signature else is_undeclared
            if could_be_its_work and not self.matches(path, before):
                sketch, now = self._states.sketch(path), self._journal.tick()
                if is_answerable or not self.own_change(path):
                    murky = path in touched.murky
                    self._record(OwnChange(path, sketch, checkpoint.address, now, 0, not before, 0, murky))
                checkpoint.sequence = now
                remains.add(path)
        checkpoint.files = encode(structs.replace(touched, intended={}, murky=[], remains=sorted(remains)))
        self._journal.save_state(checkpoint)
