"""The one decision: is a finished checkpoint still good, and if not, why not."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct, json, structs

from reach_flow.core import addresses
from reach_flow.engine.fingerprints import describe_change
from reach_flow.engine.upstream import OVERTAKEN, Altered, Mark
from reach_flow.store.checkpoint import Checkpoint, OwnChange


class Touched(Struct, omit_defaults=True):
    """A checkpoint's files, each with its state when the step ran."""

    read: dict[str, str | None] = {}
    named: dict[str, str | None] = {}
    """Arguments that were files and that the step left alone."""
    made: dict[str, str | None] = {}
    appended: dict[str, str | None] = {}
    changed: list[str] = []
    """Other files that it is known to have changed or removed."""
    removed: list[str] = []
    """The arguments among those that it removed."""
    replaced: list[str] = []
    """Those that it wrote whole."""
    left: dict[str, str | None] = {}
    """How it left them, for an approval to cover."""
    intended: dict[str, str | None] = {}
    """What an attempt that is under way set out to write, as it was before."""
    murky: list[str] = []
    """Those among them that held a person's edit, which after a crash would pass for the attempt's work."""
    remains: list[str] = []
    """What an attempt that failed or was cut off had changed."""

    @property
    def written(self) -> tuple[str, ...]:
        return (*self.made, *self.appended, *self.changed)


decode_touched = json.Decoder(Touched).decode
NO_FILES = Touched()


def touched_by(checkpoint: Checkpoint | None) -> Touched:
    return decode_touched(checkpoint.files) if checkpoint and checkpoint.files else NO_FILES


class Order(Protocol):
    """Where the session's changes lie in this walk."""

    def restarted(self, path: str, replaces: bool) -> int:
        """When the file was last begun afresh. Of one that a step `replaces`, only a declared one counts."""

    def is_upstream(self, change: OwnChange, latest: Mark) -> bool: ...

    def has_passed(self, changer: str) -> bool: ...

    def is_in_turn(self, change: OwnChange) -> bool:
        """Whether the walk has met the change, and no step since that writes the file whole."""


class World(Protocol):
    """The files as they are now."""

    interrupted: bool

    @property
    def writers(self) -> Order: ...

    def exists(self, path: str) -> bool: ...

    def matches(self, path: str, state: str | None) -> bool: ...

    def still_holds(self, path: str, tail: str) -> bool: ...

    def own_change(self, path: str) -> OwnChange | None:
        """The session's last change to the file, if nobody has touched it since."""


class Present(Struct, gc=False):
    """A step as it is now."""

    fingerprint: bytes
    latest: Mark
    """The last write by the steps before it."""
    follows_writers: bool
    sources: Sequence[str] = ()
    """The files that its `sources` match, apart from those that later steps made."""
    is_due: bool = False
    """It runs in every run, or its secret is needed, and it has not yet run in this one."""
    is_alone: bool = False
    """Whatever the walk has met comes before it, earlier items too."""


class Verdict(Struct, frozen=True, gc=False):
    reason: str | None = None
    """Why it runs again; None to reuse it."""
    rests_on_files: bool = False
    """The reason would fall away if a file were put back."""
    follows_writer: bool = False
    excused: Sequence[str] = ()
    """Data files that changed and do not count."""
    altered: Sequence[Altered] = ()
    lost_appends: Sequence[str] = ()


REUSE = Verdict()
DUE = "it runs anew in each run"


def decide(checkpoint: Checkpoint, touched: Touched | None, now: Present, world: World) -> Verdict:
    """Changes nothing."""
    if checkpoint.void:
        return Verdict(checkpoint.void)
    if checkpoint.fingerprint != now.fingerprint:
        # A result that was set by hand for a step that could not even be rendered fits what comes first.
        is_open = checkpoint.by_hand and checkpoint.fingerprint is None
        return REUSE if is_open else Verdict(describe_change(checkpoint.fingerprint, now.fingerprint))
    if checkpoint.by_hand:
        return REUSE
    verdict = _check_files(checkpoint, touched or NO_FILES, now, world) if touched or now.sources else REUSE
    if verdict.reason:
        return verdict
    if now.is_due:
        return Verdict(DUE)
    # An append is never repeated just in case.
    is_append = touched is not None and bool(touched.appended)
    if (
        now.follows_writers
        and not is_append
        and now.latest.at > max(checkpoint.sequence, checkpoint.accepted)
    ):
        reason = f"{addresses.plain(now.latest.address)} ran after it, and may have changed what it reads"
        return Verdict(reason, follows_writer=True)
    return verdict


def _check_files(checkpoint: Checkpoint, touched: Touched, now: Present, world: World) -> Verdict:
    data = _check_data(checkpoint, touched, now, world)
    if data.reason:
        return data
    for path in (*touched.changed, *touched.appended):
        if world.writers.restarted(path, path in touched.replaced) > max(
            checkpoint.sequence, checkpoint.accepted
        ):
            # In a plan, an item's own maker may yet turn out to be reused, and take the first item's place.
            return Verdict(f"{path} was made afresh", rests_on_files="[" in checkpoint.pattern)
    check = _check_appended if touched.appended else _check_made
    return structs.replace(check(checkpoint, touched, now.latest, world), excused=data.excused)


def _later_change(checkpoint: Checkpoint, path: str, latest: Mark, world: World) -> OwnChange | None:
    """What a step after this one did to the file, if that is how it still is."""
    change = world.own_change(path)
    is_later = (
        change and change.sequence > checkpoint.sequence and not world.writers.is_upstream(change, latest)
    )
    return change if is_later else None


def _check_data(checkpoint: Checkpoint, touched: Touched, now: Present, world: World) -> Verdict:
    excused = []
    for path, state in (touched.named | touched.read).items():
        if world.matches(path, state):
            continue
        exists = world.exists(path)
        # An interrupted run may have removed a file without living to record it.
        left_for_later = (
            world.interrupted and not world.own_change(path) and (path in touched.named or not exists)
        )
        change = _later_change(checkpoint, path, now.latest, world)
        if not (left_for_later or (change and not (now.is_alone and world.writers.is_in_turn(change)))):
            return Verdict(f"{path} {'changed' if exists else 'is gone'}", rests_on_files=True)
        excused.append(path)
    for path in now.sources:
        if path not in touched.read and path not in touched.made and path not in touched.changed:
            return Verdict(f"{path} is new", rests_on_files=True)
    for path in () if world.interrupted else touched.removed:
        if world.exists(path) and not _later_change(checkpoint, path, now.latest, world):
            return Verdict(f"{path}, which it removed, is back", rests_on_files=True)
    return Verdict(excused=excused)


def _check_made(checkpoint: Checkpoint, touched: Touched, latest: Mark, world: World) -> Verdict:
    altered = []
    for path, state in touched.made.items():
        if state is None or world.matches(path, state):
            continue
        if change := _later_change(checkpoint, path, latest, world):
            is_overtaken = "[" in checkpoint.pattern and world.writers.has_passed(change.address)
            altered.append(Altered(path, checkpoint.address, OVERTAKEN if is_overtaken else change.address))
        elif not world.exists(path):
            return Verdict(f"{path} is gone", rests_on_files=True)
        elif (change := world.own_change(path)) and change.sequence > checkpoint.sequence:
            return Verdict(f"{addresses.plain(change.address)} rewrote {path}", rests_on_files=True)
    return Verdict(altered=altered)


def _check_appended(checkpoint: Checkpoint, touched: Touched, latest: Mark, world: World) -> Verdict:
    altered = []
    for path, tail in touched.appended.items():
        if tail is None or world.still_holds(path, tail):
            continue
        change = None if latest.at > checkpoint.sequence else _later_change(checkpoint, path, latest, world)
        if change:
            altered.append(Altered(path, checkpoint.address, change.address))
        elif latest.at > checkpoint.sequence or not world.exists(path):
            return Verdict(f"{path} was made afresh", rests_on_files=True, lost_appends=[path])
    return Verdict(altered=altered)
