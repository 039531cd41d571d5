"""Times each command, through each front end that offers it, on states of three sizes."""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from fronts import FRONTS, CommandLine, Front, Http, Library, Mcp, clocked
from measuring import COMMAND, Measured, head, row, timed_process
from operations import OPERATIONS, Operation
from projects import add_history, make_project
from workloads import EACH, HOURS_IN_A_YEAR, SMALL

import reach_flow

# Items in each loop, and hours of history.
STATES = [(SMALL, SMALL), (1000, HOURS_IN_A_YEAR), (10_000, HOURS_IN_A_YEAR * 10)]
ITEMS_TO_AN_EDIT = 10
SERVERS = {"serve", "mcp"}
WORKFLOWS = {
    "loop": [EACH | {"llm": "row {{ item }}"}],
    "asking": [EACH | {"approval": "row {{ item }}?"}],
    "failing": [EACH | {"set": "{{ item }}", "fail_if": "output % 2 == 0", "on_error": "continue"}],
    "editing": [
        EACH
        | {"tool": {"name": "write_file", "allow": {"write": ["out"]}, "approve": False}}
        | {"with": {"path": "out/{{ item }}.txt", "content": "x"}}
    ],
}
SESSIONS = {"edits": "editing", "loop": "loop", "failed": "failing"}
SESSIONS |= dict.fromkeys(("yes", "no", "unwanted"), "asking")
# Stands in for the real program, so that the crontab of whoever runs this is never touched.
CRONTAB = '#!/bin/sh\ntouch "$0.txt"\nif [ "$1" = -l ]; then cat "$0.txt"; else cat > "$0.txt"; fi\n'


@contextmanager
def folder_with_own_crontab() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "crontab").write_text(CRONTAB)
        Path(folder, "crontab").chmod(0o755)
        with patch.dict(os.environ, PATH=folder + os.pathsep + os.environ["PATH"]):
            assert shutil.which("crontab") == f"{folder}/crontab", "programs cannot run from $TMPDIR"
            yield folder


def make_state(root: Path, url: str, items: int, hours: int) -> None:
    make_project(root, url, WORKFLOWS)
    add_history(root, hours)
    for session, workflow in SESSIONS.items():
        size = max(items // ITEMS_TO_AN_EDIT, 1) if workflow == "editing" else items
        status = CommandLine(root).run(workflow, session, size).result["status"]
        assert status == ("waiting" if workflow == "asking" else "succeeded"), f"{session} is {status}"


def offered(operation: Operation, front: type[Front]) -> object:
    return {
        CommandLine: operation.line,
        Library: operation.library,
        Http: operation.http,
        Mcp: operation.mcp,
    }[front]


def perform(operation: Operation, front: Front) -> Measured:
    if isinstance(front, CommandLine):
        return timed_process([COMMAND, *operation.line.split()], front.root)
    call = offered(operation, type(front))
    return clocked(lambda: call(front.root if isinstance(front, Library) else front))


def check(operation: Operation, front: Front, items: int, answer: object) -> None:
    where = f"`{operation.line}` through {front.name}, with {items} items"
    assert operation.shows.format(last=items - 1) in str(answer), f"{where}: {str(answer)[:500]}"
    assert operation.effect(front.root), where
    if operation.leaves:
        session, expected = operation.leaves
        # The server queues the run that follows a decision; elsewhere it is the caller's to start.
        if isinstance(front, Http):
            status = front.ended(session)["status"]
        else:
            status = reach_flow.resume(session, root=front.root).status
        assert status == expected, f"{where}: {session} is {status}"


def measure(operation: Operation, front: Front, items: int) -> Measured:
    """The better of two where it can be repeated, since a long-lived process imports on first use."""
    runs = [perform(operation, front) for _ in range(1 + operation.repeatable)]
    check(operation, front, items, runs[-1].result)
    return min(runs, key=lambda run: run.seconds)._replace(result=None)


def untimed_commands() -> set[str]:
    listing = timed_process([COMMAND, "--help"], Path.cwd()).result.partition("Commands:")[2]
    timed = {operation.line.split()[0] for operation in OPERATIONS}
    return set(re.findall(r"^  (\S+)", listing, re.MULTILINE)) - timed - SERVERS


def commands(url: str, only: str) -> None:
    assert not (missing := untimed_commands()), f"no operation has {missing}"
    # `schedule list` and `remove` need what `install` made, so a command's forms go together.
    names = {operation.line.split()[0] for operation in OPERATIONS if only in operation.line}
    chosen = [operation for operation in OPERATIONS if operation.line.split()[0] in names]
    figures: dict[tuple[str, type[Front]], list[Measured]] = defaultdict(list)
    for items, hours in STATES:
        with folder_with_own_crontab() as folder:
            root, saved = Path(folder, "project"), Path(folder, "saved")
            make_state(root, url, items, hours)
            shutil.copytree(root, saved)
            for front_type in FRONTS:
                # Or else the first command to sync would pay for writing the copy.
                os.sync()
                with front_type(root) as front:
                    for operation in (each for each in chosen if offered(each, front_type)):
                        figures[operation.line, front_type].append(measure(operation, front, items))
                shutil.rmtree(root)
                shutil.copytree(saved, root)
    others = (f"{front.name}, ms" for front in FRONTS[1:])
    head("command", "small", "usual", "10 times", "growth", "peak MiB", *others)
    for operation in chosen:
        (small, usual, large), *others = (figures[operation.line, front] for front in FRONTS)
        times = small.seconds, usual.seconds, large.seconds
        growth = f"{large.seconds / usual.seconds:.1f}"
        cells = (" / ".join(f"{run.seconds * 1000:.0f}" for run in runs) for runs in others)
        row(f"`{operation.line.replace('workflows/', '')}`", *times, growth, round(large.peak_mib), *cells)
