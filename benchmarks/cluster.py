"""Loops on two Dask workers, beside bare Dask's `map` with a task for each item.

    python benchmarks/cluster.py

Both sides are timed from the first item to the last, without the start of their process.
"""

import json
import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster

CODE = """
def small(n):
    return n * n

def heavy(n):
    return sum(i * i for i in range(6_000_000)) % 7
"""
JOBS = {"small": (10_000, "max_concurrent: 50,"), "heavy": (40, "")}


def ours(address: str, name: str) -> float:
    items, width = JOBS[name]
    step = (
        f"for_each: '{{{{ range({items}) }}}}', {width} python: job.py:{name}, with: {{n: '{{{{ item }}}}'}}"
    )
    with tempfile.TemporaryDirectory() as root:
        Path(root, "job.py").write_text(CODE)
        Path(root, "w.yaml").write_text(f"steps: [{{id: each, {step}}}]")
        command = [
            Path(sys.executable).with_name("reach-flow"),
            "run",
            "w.yaml",
            "--cluster",
            address,
            "--json",
        ]
        done = subprocess.run(command, cwd=root, capture_output=True, check=True)
    return items / json.loads(done.stdout)["duration_ms"] * 1000


def bare(client: Client, name: str) -> float:
    functions: dict = {}
    exec(CODE, functions)
    items, began = JOBS[name][0], time.monotonic()
    client.gather(client.map(functions[name], range(items), pure=False))
    return items / (time.monotonic() - began)


def main() -> None:
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        print("| items | a second | bare Dask | ratio |\n" + "| --- " * 4 + "|")
        for name, (items, _) in JOBS.items():
            rate, theirs = ours(cluster.scheduler_address, name), bare(client, name)
            print(f"| {items:,} {name} | {rate:,.1f} | {theirs:,.1f} | {rate / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
