"""A whole process's time and memory, and the Markdown tables that figures go in."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

COMMAND = str(Path(sys.executable).with_name("reach-flow"))
# A child's peak starts at its parent's, so the parent must be a process that holds next to nothing.
_LAUNCHER = """
import os, sys, time
began = time.monotonic()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.monotonic() - began
with open(sys.argv[1], "w") as report:
    print(seconds, used.ru_maxrss, os.waitstatus_to_exitcode(status), file=report)
"""
_RSS_UNITS_IN_A_MIB = 2**20 if sys.platform == "darwin" else 2**10


class Measured(NamedTuple):
    seconds: float
    result: object
    peak_mib: float = 0


def timed_process(
    words: Sequence[str], root: Path, codes: Sequence[int] = (0,), env: Mapping[str, str] | None = None
) -> Measured:
    """The result is its stdout. The peak is that of its largest process, and not a sum."""
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _LAUNCHER, report.name, *words],
            cwd=root,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        assert not done.returncode, done.stderr
        seconds, peak, code = map(float, report.read().split())
    assert code in codes, f"{' '.join(words)} exited with {code:.0f}:\n{done.stderr[-2000:]}"
    return Measured(seconds, done.stdout, peak / _RSS_UNITS_IN_A_MIB)


def row(*cells: object) -> None:
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def head(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))
