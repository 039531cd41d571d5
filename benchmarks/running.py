"""Times each workload through each front end at three sizes, and checks what comes back."""

import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from fronts import FRONTS, CommandLine, Front, clocked
from measuring import Measured, head, row
from projects import add_history, make_project
from workloads import WORKLOADS, Workload

from reach_flow.steps.registry import Kinds

SHORT_SESSION_ITEMS = 20
CALLERS = 8


def check(front: Front, workload: Workload, session: str, items: int, result: dict) -> None:
    where = f"{front.name}, {items} items of {workload.steps}: {str(result)[:500]}"
    assert result["status"] == ("succeeded" if workload.output else "waiting"), where
    if workload.output:
        assert result["output"] == workload.output(items), where
        return
    with closing(sqlite3.connect(front.root / "var/reach-flow.db")) as database:
        query = "SELECT count(*) FROM v_steps WHERE session = ? AND status = 'waiting'"
        assert database.execute(query, [session]).fetchone() == (items,), where


def measure(front: Front, workload: Workload, size: int) -> Measured:
    items = size if workload.counts == "n" else SHORT_SESSION_ITEMS
    sessions = [f"s{size}-{place}" for place in range(size if workload.counts == "sessions" else 1)]
    if len(sessions) == 1:
        runs = [front.run("w", sessions[0], items)]
        seconds = runs[0].seconds
    else:
        with ThreadPoolExecutor(CALLERS) as callers:
            seconds, runs, _ = clocked(
                lambda: list(callers.map(lambda id: front.run("w", id, items), sessions))
            )
    for session, run in zip(sessions, runs, strict=True):
        check(front, workload, session, items, run.result)
    return Measured(seconds, None, max(run.peak_mib for run in runs))


def through(front_type: type[Front], workload: Workload, url: str) -> list[Measured]:
    """At each size and, for the command line, at the largest once more with nothing to do."""
    figures, has_history = [], workload.counts == "hours"
    for sizes in [[size] for size in workload.sizes] if has_history else [workload.sizes]:
        with tempfile.TemporaryDirectory() as folder:
            root = make_project(Path(folder), url, {"w": workload.steps})
            if has_history:
                add_history(root, sizes[0])
            with front_type(root) as front:
                # Untimed: it makes the database, and has a long-lived process import what the workload needs.
                front.run("w", "first", 1)
                figures += [measure(front, workload, size) for size in sizes]
                if front_type is CommandLine and sizes[-1] == workload.sizes[-1]:
                    figures.append(measure(front, workload, sizes[-1]))
    return figures


def workloads(url: str, only: str) -> None:
    used = {key for workload in WORKLOADS.values() for step in workload.steps for key in step}
    assert not (missing := set(Kinds()) - used), f"no workload has {missing}"
    others = (front.name for front in FRONTS[1:])
    head("workload", "usual size", "3", "usual", "10 times", "growth", "again", "peak MiB", *others)
    for name, workload in WORKLOADS.items():
        if only not in name:
            continue
        (*line, again), *others = (through(front, workload, url) for front in FRONTS)
        small, usual, large = line
        ratios = (
            " / ".join(f"{own.seconds / base.seconds:.1f}" for own, base in zip(other, line, strict=True))
            for other in others
        )
        growth, peaks = f"{large.seconds / usual.seconds:.1f}", f"{usual.peak_mib:.0f} / {large.peak_mib:.0f}"
        times = small.seconds, usual.seconds, large.seconds
        row(name, f"{workload.usual:,}", *times, growth, again.seconds, peaks, *ratios)
