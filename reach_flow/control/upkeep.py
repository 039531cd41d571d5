"""Clearing old sessions away."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from reach_flow.cluster.probes import remove_abandoned_probes
from reach_flow.control.opening import hold_schedule
from reach_flow.core.errors import SessionBusy
from reach_flow.core.values import digest
from reach_flow.store import clearing
from reach_flow.store.clearing import Needless
from reach_flow.store.database import Database
from reach_flow.store.sessions import Hold, possibly_held, true_status
from reach_flow.workflow.project import Project

# Runs wait for the commit that drops a batch, so a batch is measured in small sessions.
_BATCH = 1000
_ITEMS_IN_A_SMALL_SESSION = 10
# Each is an open file, and macOS allows 256.
_MOST_HELD = 100
_MOST_UNATTENDED = 1000
_DAY = 86400


class Retention(Struct, frozen=True):
    before: float | None = None
    keep: int | None = None
    workflow: str | None = None
    cache_before: float | None = None


class _Batch(Struct):
    sessions: list[Needless] = []
    to_hold: set[str] = set()
    size: int = 0


class Cleared(Struct):
    sessions: list[str] = []
    cache_entries: int = 0
    database_bytes: int = 0


def collect_garbage(project: Project, retention: Retention, dry: bool = False) -> Cleared:
    cleared = Cleared()
    if not project.database.exists():
        return cleared
    with Database(project.database) as database:
        before = time.time() if retention.before is None else retention.before
        if retention.before is not None or retention.keep is not None:
            old = clearing.old_sessions(database, before, retention.keep or 0, retention.workflow)
            for schedule, sessions in groupby(old, attrgetter("schedule")):
                for batch in _batches(project, database, list(sessions)):
                    # A call in progress would write its own `dropped_until` back.
                    with suppress(SessionBusy), ExitStack() as stack:
                        if schedule:
                            stack.enter_context(hold_schedule(database, schedule))
                        cleared.sessions += _drop(project, database, batch, dry)
        if retention.cache_before is not None:
            cleared.cache_entries = clearing.count_cached(database, retention.cache_before)
            if not dry:
                clearing.drop_cached(database, retention.cache_before)
        if not dry:
            cleared.database_bytes = _tidy(project, database, retention.before or time.time() - _DAY)
    return cleared


def prune_schedule(project: Project, database: Database, name: str, before: float) -> None:
    """Drop this schedule's finished ticks from before this time. The caller holds the schedule."""
    old = clearing.old_ticks(database, name, before, _MOST_UNATTENDED)
    for batch in _batches(project, database, old):
        _drop(project, database, batch, dry=False)
    if old:
        _tidy(project, database, before)


def _batches(project: Project, database: Database, sessions: Sequence[Needless]) -> Iterator[_Batch]:
    # Only taking such a hold tells whether its holder is alive.
    claimed = possibly_held(database, (each.id for each in sessions))
    batch, state = _Batch(), str(project.state)
    for session in sessions:
        if batch.size >= _BATCH or len(batch.to_hold) >= _MOST_HELD:
            yield batch
            batch = _Batch()
        batch.sessions.append(session)
        batch.size += 1 + session.items // _ITEMS_IN_A_SMALL_SESSION
        if session.id in claimed or any(
            os.access(f"{state}/{name}", os.F_OK) for name in _file_names(session)
        ):
            batch.to_hold.add(session.id)
    if batch.sessions:
        yield batch


def _drop(project: Project, database: Database, batch: _Batch, dry: bool) -> list[str]:
    """Most sessions are only rows, and go in one commit. Those with files are held until theirs are gone."""
    with ExitStack() as holds:
        held = set()
        for session_id in batch.to_hold:
            with suppress(SessionBusy):
                holds.enter_context(Hold(database, session_id))
                held.add(session_id)
        if not dry:
            # Files first: after a crash, the rows still say what is left to remove.
            for session in clearing.untouched(database, [each for each in batch.sessions if each.id in held]):
                _remove_files(project, database, session)
        ready = [each for each in batch.sessions if each.id in held or each.id not in batch.to_hold]
        return clearing.drop_unused(database, ready, held, dry)


def _file_names(session: Needless) -> tuple[str, str, str]:
    """From the state folder."""
    return f"sessions/{session.id}", f"undo/{digest(session.id.encode())}", f"generated/{session.id}.yaml"


def _remove_files(project: Project, database: Database, session: Needless) -> None:
    *folders, workflow = _file_names(session)
    for folder in folders:
        shutil.rmtree(project.state / folder, ignore_errors=True)
    with suppress(OSError):
        path = project.state / workflow
        if path.exists() and not clearing.is_workflow_shared(database, session, workflow):
            path.unlink()


def _tidy(project: Project, database: Database, before: float) -> int:
    _remove_outputs(project, database, before)
    remove_abandoned_probes(project)
    gone = [path for path in clearing.digested_paths(database) if not (project.root / path).exists()]
    clearing.drop_digests(database, gone)
    return clearing.shrink(database)


def _remove_outputs(project: Project, database: Database, before: float) -> None:
    """A run writes one again when it needs it, but a step in progress may be about to open an old one."""
    running = clearing.running_sessions(database)
    dead = {each for each in running if true_status(database, each, "running") != "running"}
    with database.lock:
        if clearing.running_sessions(database) <= dead:
            for path in project.state.glob("outputs/*"):
                with suppress(OSError):
                    if path.stat().st_mtime < before:
                        path.unlink()
