"""A table through a mock model: the first run, a run with nothing to do, a correction and an undone edit.

python benchmarks/reruns.py [ROWS ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mock_model import serving

WORKFLOW = """
defaults: {model: mock}
models: {mock: {model: openai/mock, api_base: "URL"}}
steps:
  - {id: rows, read: rows.csv}
  - id: label
    for_each: "{{ steps.rows.output }}"
    key: "{{ item.id }}"
    max_concurrent: 50
    llm: "Label this ticket: {{ item.text }}"
  - {id: save, write: {path: out.csv, data: "{{ steps.label.rows }}"}}
"""


def timed(root: Path) -> tuple[float, float, int]:
    """Seconds, peak MiB and model calls (each costs one token) of one whole process."""
    command = [Path(sys.executable).with_name("reach-flow"), "run", "w.yaml", "-s", "bench", "--json", "-q"]
    began = time.monotonic()
    process = subprocess.Popen(command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    result = json.load(process.stdout)
    peak = os.wait4(process.pid, 0)[2].ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    assert result["status"] == "succeeded", result["error"]
    return time.monotonic() - began, peak, result["usage"]["tokens"]


def measure(rows: int, url: str, root: Path) -> dict[str, tuple[float, float, int]]:
    table, workflow = root / "rows.csv", root / "w.yaml"
    text = "id,text\n" + "".join(
        f"T-{n},工单 {n}: the invoice for last month is wrong\n" for n in range(rows)
    )
    table.write_text(text)
    workflow.write_text(original := WORKFLOW.replace("URL", url))
    figures = {"first run": timed(root), "nothing to do": timed(root)}
    table.write_text(text.replace("wrong", "right", 5))
    figures["5 rows corrected"] = timed(root)
    workflow.write_text(original.replace("Label", "Classify"))
    figures["prompt edited"] = timed(root)
    workflow.write_text(original)
    return figures | {"edit undone": timed(root)}


def main() -> None:
    url = serving()
    print("| rows | run | seconds | of the first run | peak MiB | model calls |\n" + "| --- " * 6 + "|")
    for rows in map(int, sys.argv[1:] or ["20000", "200000"]):
        with tempfile.TemporaryDirectory() as root:
            figures = measure(rows, url, Path(root))
        for name, (seconds, peak, calls) in figures.items():
            share = seconds / figures["first run"][0]
            print(f"| {rows:,} | {name} | {seconds:.2f} | {share:.2f} | {peak:.0f} | {calls:,} |", flush=True)


if __name__ == "__main__":
    main()
