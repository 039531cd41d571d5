"""A file with a name of its own, by which a worker finds out whether it sees the project's folder."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from reach_flow.system.locks import FileLock
from reach_flow.workflow.project import Project

_PREFIX = ".reach-flow-"
_RANDOM_BYTES = 8


@contextmanager
def placed_probe(project: Project) -> Iterator[Path]:
    """Locked while it is in use, which tells it from one that a killed run has left."""
    _folder_of(project).mkdir(exist_ok=True)
    remove_abandoned_probes(project)
    while True:
        probe = _folder_of(project) / f"{_PREFIX}{os.urandom(_RANDOM_BYTES).hex()}"
        with closing(FileLock(probe)) as lock, lock:
            # Another run may have removed it in the instant before it was locked.
            if probe.exists():
                try:
                    yield probe
                finally:
                    probe.unlink(missing_ok=True)
                return


def remove_abandoned_probes(project: Project) -> None:
    for probe in _folder_of(project).glob(_PREFIX + "[0-9a-f]" * 2 * _RANDOM_BYTES):
        with suppress(OSError), closing(FileLock(probe)) as lock:
            if lock.try_take():
                probe.unlink()


def _folder_of(project: Project) -> Path:
    if project.state.is_relative_to(project.root) or not os.access(project.root, os.W_OK):
        return project.state / "holds"
    return project.root
