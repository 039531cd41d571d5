"""A schedule with many stored ticks, against one with a single tick.

python benchmarks/history.py [TICKS [ROUNDS]]
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

MINUTE, HOUR = 60, 3600
WORKFLOW = """
schedule: {cron: "* * * * *", timezone: UTC, keep: 3650d}
steps:
  - {id: count, set: "{{ previous.outputs.n + 1 if previous else 0 }}"}
outputs: {n: "{{ steps.count.output }}"}
"""


def timed(root: Path, *arguments: str) -> tuple[float, float]:
    """Seconds on the clock and of CPU, for one whole process."""
    command = [Path(sys.executable).with_name("reach-flow"), *arguments, "-q"]
    began = time.monotonic()
    process = subprocess.Popen(command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime


def call(minute: int) -> tuple[str, ...]:
    return "run", "w.yaml", "--at", f"2024-01-01T00:{minute:02}"


def prepare(root: Path, ticks: int) -> None:
    """Runs one tick, and stores copies of it as the ticks before."""
    root.mkdir()
    (root / "w.yaml").write_text(WORKFLOW)
    timed(root, *call(0))
    store_earlier_ticks(root, ticks, MINUTE)


def store_earlier_ticks(root: Path, ticks: int, seconds_apart: int) -> None:
    """Copies the state's only session back in time, since running so many would take hours."""
    times = ("tick", "at", "started_at", "updated_at", "ended_at")
    changes = {name: f"{name} - {seconds_apart} * n" for name in times} | {"session": "1 - n"}
    changes["id"] = f"workflow || strftime('@%Y-%m-%dT%H:%M', {changes['tick']}, 'unixepoch')"
    with closing(sqlite3.connect(root / "var/reach-flow.db")) as database, database:
        for table in ("sessions", "runs", "checkpoints", "model_calls", "logs") if ticks else ():
            changes["number"] = "1 - n" if table == "sessions" else "NULL"
            names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            database.execute(f"""WITH RECURSIVE back(n) AS (SELECT {ticks} UNION ALL SELECT n - 1 FROM back
                WHERE n > 1) INSERT INTO {table}
                SELECT {", ".join(changes.get(name, name) for name in names)} FROM back, {table}""")


def main() -> None:
    ticks, rounds = map(int, [*sys.argv[1:], *["100000", "7"][len(sys.argv) - 1 :]])
    figures: dict[str, tuple[list[tuple[float, float]], ...]] = {}
    with tempfile.TemporaryDirectory() as folder:
        roots = Path(folder, "empty"), Path(folder, "full")
        for root, count in zip(roots, (0, ticks), strict=True):
            prepare(root, count)
        for minute in range(1, rounds + 1):
            commands = {"a new tick": call(minute), "nothing to do": call(minute), "sessions": ("sessions",)}
            for name, arguments in commands.items():
                for root, times in zip(roots, figures.setdefault(name, ([], [])), strict=True):
                    times.append(timed(root, *arguments))
    print(f"| call | measure | empty | {ticks:,} ticks | ratio |\n" + "| --- " * 5 + "|")
    for name, sides in figures.items():
        for place, measure in enumerate(("seconds", "CPU seconds")):
            empty, full = (min(each[place] for each in times) for times in sides)
            print(f"| {name} | {measure} | {empty:.3f} | {full:.3f} | {full / empty:.2f} |")


if __name__ == "__main__":
    main()
