"""The one decision: is a finished checkpoint still good, and if not, why not."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct, json, structs

from reach_flow.core import addresses
from reach_flow.core.values import decode
from reach_flow.engine.upstream import Altered, Mark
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
    intended: dict[str, str | None] = {}
    """What an attempt that is under way set out to write, as it was before."""


decode_touched = json.Decoder(Touched).decode


class World(Protocol):
    """The files as they are now."""

    interrupted: bool

    def exists(self, path: str) -> bool: ...

    def matches(self, path: str, state: str | None) -> bool: ...

    def still_holds(self, path: str, tail: str) -> bool: ...

    def own_change(self, path: str) -> OwnChange | None:
        """The session's last change to the file, if nobody has touched it since."""

    def restarted(self, path: str) -> int: ...

    def is_upstream(self, change: OwnChange, latest: Mark) -> bool: ...


class Verdict(Struct, frozen=True, gc=False):
    reason: str | None = None
    """Why it runs again; None to reuse it."""
    excused: Sequence[str] = ()
    """Data files that changed and do not count."""
    altered: Sequence[Altered] = ()
    lost_appends: Sequence[str] = ()


REUSE = Verdict()


def decide(
    checkpoint: Checkpoint,
    fingerprint: bytes,
    touched: Touched | None,
    latest: Mark,
    follows_writers: bool,
    world: World,
) -> Verdict:
    """Changes nothing. `latest` is the last write by the steps before this one."""
    if checkpoint.fingerprint != fingerprint:
        return Verdict(_changed_settings(checkpoint.fingerprint, fingerprint))
    verdict = REUSE
    if touched:
        verdict = _check_data(checkpoint, touched, latest, world)
        if not verdict.reason:
            check = _check_appended if touched.appended else _check_made
            verdict = structs.replace(check(checkpoint, touched, latest, world), excused=verdict.excused)
        # An append is never repeated just in case.
        if verdict.reason or touched.appended:
            return verdict
    if follows_writers and latest.at > checkpoint.sequence:
        return Verdict(f"{addresses.plain(latest.address)} ran after it, and may have changed what it reads")
    return verdict


def _changed_settings(before: bytes | None, now: bytes) -> str:
    old, new = decode(before or b"{}"), decode(now)
    changed = [part for part in new | old if old.get(part) != new.get(part)]
    return (
        f"{' and '.join(changed[:3])} changed"
        if old.keys() & new.keys() or len(changed) == 1
        else "its settings changed"
    )


def _later_change(checkpoint: Checkpoint, path: str, latest: Mark, world: World) -> OwnChange | None:
    """What a step after this one did to the file, if that is how it still is."""
    change = world.own_change(path)
    return (
        change
        if change and change.sequence > checkpoint.sequence and not world.is_upstream(change, latest)
        else None
    )


def _check_data(checkpoint: Checkpoint, touched: Touched, latest: Mark, world: World) -> Verdict:
    excused = []
    for path, state in (touched.named | touched.read).items():
        if world.matches(path, state):
            continue
        exists = world.exists(path)
        # An interrupted run may have removed a file without living to record it.
        left_for_later = (
            world.interrupted and not world.own_change(path) and (path in touched.named or not exists)
        )
        if not (left_for_later or _later_change(checkpoint, path, latest, world)):
            return Verdict(f"{path} {'changed' if exists else 'is gone'}")
        excused.append(path)
    return Verdict(excused=excused)


def _check_made(checkpoint: Checkpoint, touched: Touched, latest: Mark, world: World) -> Verdict:
    altered = []
    for path, state in touched.made.items():
        if state is None or world.matches(path, state):
            continue
        if change := _later_change(checkpoint, path, latest, world):
            altered.append(Altered(path, checkpoint.address, change.address))
        elif not world.exists(path):
            return Verdict(f"{path} is gone")
        elif (change := world.own_change(path)) and change.sequence > checkpoint.sequence:
            return Verdict(f"{addresses.plain(change.address)} rewrote {path}")
    return Verdict(altered=altered)


def _check_appended(checkpoint: Checkpoint, touched: Touched, latest: Mark, world: World) -> Verdict:
    altered = []
    for path, tail in touched.appended.items():
        if world.restarted(path) > checkpoint.sequence:
            return Verdict(f"{path} was started afresh")
        if tail is None or world.still_holds(path, tail):
            continue
        if latest.at > checkpoint.sequence:
            return Verdict(f"{path} was started afresh", lost_appends=[path])
        if change := _later_change(checkpoint, path, latest, world):
            altered.append(Altered(path, checkpoint.address, change.address))
        elif not world.exists(path):
            return Verdict(f"{path} was started afresh", lost_appends=[path])
    return Verdict(altered=altered)
