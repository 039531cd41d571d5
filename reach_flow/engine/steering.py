"""The flags that steer one run, and the steps and items that they name."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from reach_flow.core import addresses
from reach_flow.core.errors import UsageError
from reach_flow.core.names import listed, nearest, suggest
lazy from reach_flow.engine.effects import new_key
lazy from reach_flow.engine.results import Result
lazy from reach_flow.engine.visit import Visit
lazy from reach_flow.store.checkpoint import Checkpoint, Effect
lazy from reach_flow.store.journal import Journal
lazy from reach_flow.store.recall import forget_history


class Flags(Struct, frozen=True, kw_only=True, omit_defaults=True):
    rerun: Sequence[str] = ()
    keep: Sequence[str] = ()
    retry_failed: bool = False
    until: str | None = None
    step: bool = False
    limit: int | None = None
    yes: bool = False


class Target(Struct, frozen=True):
    """A step with all of its items, or one item, and all that is inside."""

    name: str
    patterns: frozenset[str] = frozenset()
    address: str | None = None

    def covers(self, address: str, pattern: str) -> bool:
        return (
            addresses.is_within(address, self.address)
            if self.address
            else addresses.fits(pattern, self.patterns)
        )


def find_target(name: str, patterns: Collection[str], journal: Journal) -> Target:
    if addresses.plain(name) == name:
        steps = {
            step for pattern in patterns if f".{(step := addresses.plain(pattern))}".endswith(f".{name}")
        }
        if not name or not steps:
            ids = dict.fromkeys(
                addresses.plain(pattern).rpartition(".")[2] for pattern in patterns if pattern
            )
            raise UsageError(f'the workflow has no step "{name}"', fix=suggest(name, ids, "steps"))
        steps = {name} if name in steps else steps
        inside = (
            each
            for each in patterns
            if any(addresses.is_within(addresses.plain(each), step) for step in steps)
        )
        return Target(name, frozenset(inside))
    known = {*journal.checkpoints, *journal.effects}
    for spelling in addresses.spellings(name):
        found = (
            [spelling]
            if spelling in known
            else sorted(each for each in known if each.endswith(f".{spelling}"))
        )
        if len(found) == 1:
            return Target(name, address=found[0])
        if found:
            raise UsageError(
                f'"{name}" is in the session {len(found):,} times', fix=f"name one of {listed(found)}"
            )
    alike = [
        each for each in known if f".{addresses.pattern_of(each)}".endswith(f".{addresses.pattern_of(name)}")
    ]
    closest = nearest(name, alike, 3)
    fix = (
        f"did you mean {' or '.join(closest)}?"
        if closest
        else "`reach-flow show SESSION STEP` lists a loop's items"
    )
    raise UsageError(f'the session has no item "{name}"', fix=fix)


def void_checkpoint(journal: Journal, checkpoint: Checkpoint, reason: str) -> None:
    checkpoint.void, checkpoint.by_hand, checkpoint.note, checkpoint.revivable = reason, None, None, False
    if checkpoint.status == "waiting":
        checkpoint.status, checkpoint.error = "unfinished", None
    journal.save_state(checkpoint)


def clear_effect(journal: Journal, effect: Effect) -> None:
    """Let it start again. One that did happen gets a new key, or the service would ignore it."""
    key = effect.key if effect.state == "unknown" else new_key()
    journal.save_effect(Effect(effect.address, effect.pattern, "cleared", key))


class Steering:
    def __init__(self, flags: Flags, patterns: Collection[str], journal: Journal) -> None:
        """Raises `UsageError` for a wrong name, and changes nothing."""
        self.flags = flags
        self.paused: str | None = None
        """Where and why the run is to end early."""
        self._journal = journal
        self._patterns = patterns
        self._rerun = [find_target(name, patterns, journal) for name in flags.rerun]
        self._keep = [find_target(name, patterns, journal) for name in flags.keep]
        self._until: set[str] = set()
        if flags.until is not None:
            if (target := find_target(flags.until, patterns, journal)).address:
                raise UsageError("--until takes a step, not an item", fix="to try a few items, use --limit N")
            step = min(target.patterns, key=len)
            self._until = {step, *addresses.outer_addresses(step)}

    def apply(self) -> list[str]:
        """Queues all for one commit. Returns the `--rerun` targets that an earlier run had already voided."""
        journal = self._journal
        continued = [target.name for target in self._rerun if target.name in journal.reruns]
        for target in self._rerun:
            if target.name not in continued:
                self._void(target)
        journal.save_reruns(journal.reruns | {target.name for target in self._rerun})
        for checkpoint in journal.checkpoints.values() if self.flags.retry_failed else ():
            if checkpoint.status == "tolerated":
                checkpoint.status = "failed"
                journal.save_state(checkpoint)
        return continued

    def _void(self, target: Target) -> None:
        journal = self._journal
        rows = [
            row
            for row in journal.checkpoints.values()
            if row.role == "work" and target.covers(row.address, row.pattern)
        ]
        for checkpoint in rows:
            void_checkpoint(journal, checkpoint, f"--rerun {target.name}")
        for checkpoint in rows:
            forget_history(journal, checkpoint.address)
        for effect in list(journal.effects.values()):
            if target.covers(effect.address, effect.pattern):
                clear_effect(journal, effect)

    def close_reruns(self, succeeded: bool) -> None:
        """At an end after which the same `--rerun` means another rerun, unless its own is unfinished."""
        rows = () if succeeded or not self._journal.reruns else self._journal.checkpoints.values()
        unfinished = {row.void for row in rows if row.void and not row.shelved}
        self._journal.save_reruns({name for name in self._journal.reruns if f"--rerun {name}" in unfinished})

    def keeps(self, visit: Visit) -> bool:
        return any(target.covers(visit.address, visit.pattern) for target in self._keep)

    def stops_after(self, pattern: str) -> bool:
        return pattern in self._until

    def pause(self, visit: Visit, why: str) -> Result:
        self.paused = self.paused or f"before {addresses.plain(visit.address)}, {why}"
        return visit.unfinished()
