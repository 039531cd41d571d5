"""The same jobs on DBOS, LangGraph and reach-flow, as whole processes on new SQLite databases.

    python -m venv PEERS && PEERS/bin/pip install -r benchmarks/requirements-peers.txt
    python benchmarks/peers.py PEERS/bin/python [--runs N] [--only TEXT]

A cell is seconds / peak MiB, each the median of the runs, in which the engines take turns. All three use WAL
with `synchronous=FULL`. Databases go in $TMPDIR, which should be a real disk.
"""

import argparse
import json
import os
import shutil
import signal
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from measuring import COMMAND, Measured, head, row, timed_process
from mock_model import serving
from peer_jobs.bodies import AT_ONCE

PROGRAMS = Path(__file__).resolve().with_name("peer_jobs")
PEERS = {"DBOS": "on_dbos.py", "LangGraph": "on_langgraph.py"}
ENGINES = [*PEERS, "reach-flow"]
LEFT_AT_THE_KILL = 10
NO_TRACING = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}


class Job(NamedTuple):
    title: str
    name: str
    size: int

    @property
    def expected(self) -> int:
        if self.name == "squares":
            return sum(x * x for x in range(self.size))
        return self.size * 10_000 if self.name == "outputs" else self.size


JOBS = [
    Job("3 steps in a chain, each adding 1", "chain", 3),
    Job("1,000 such steps", "chain", 1000),
    Job("10,000 such steps", "chain", 10_000),
    Job(f"resuming 1,000 steps, killed {LEFT_AT_THE_KILL} from the end", "resume", 1000),
    Job("200 steps that each return 10 kB", "outputs", 200),
    Job("200 shell steps", "shell", 200),
    Job(f"10,000 items, {AT_ONCE} at once", "squares", 10_000),
    Job(f"1,000 sleeps of 50 ms, {AT_ONCE} at once", "naps", 1000),
    Job(f"2,000 model calls, {AT_ONCE} at once", "model", 2000),
]


def steps_of(job: Job) -> list[dict]:
    """Every step of a chain is written out, so the time includes loading a long file."""
    before = ["0", *(f"steps.s{place}.output" for place in range(job.size - 1))]
    each = {"for_each": f"{{{{ range({job.size}) }}}}", "max_concurrent": AT_ONCE}
    total = {"python": "bodies.py:total", "with": {"numbers": "{{ steps.s0.output }}"}}
    match job.name:
        case "chain" | "resume":
            return [{"python": "bodies.py:add_one", "with": {"x": f"{{{{ {x} }}}}"}} for x in before]
        case "shell":
            return [{"run": f"echo $(({{{{ {x} | int }}}} + 1))"} for x in before]
        case "outputs":
            lengths = ", ".join(f"steps.s{place}.output | length" for place in range(job.size))
            return [
                *[{"python": "bodies.py:ten_kilobytes"}] * job.size,
                {"set": f"{{{{ [{lengths}] | sum }}}}"},
            ]
        case "model":
            numbers = "{{ steps.s0.output | map('int') | list }}"
            return [each | {"llm": "row {{ item }}"}, total | {"with": {"numbers": numbers}}]
    body = {"squares": "square", "naps": "nap"}[job.name]
    return [each | {"python": f"bodies.py:{body}", "with": {"x": "{{ item }}"}}, total]


def write_workflow(root: Path, job: Job, url: str) -> None:
    model = {"model": "openai/mock", "api_base": url}
    lines = ["defaults: {model: mock}", f"models: {json.dumps({'mock': model})}", "steps:"]
    lines += [f"  - {json.dumps({'id': f's{place}', **step})}" for place, step in enumerate(steps_of(job))]
    (root / "w.yaml").write_text("\n".join(lines))
    shutil.copy(PROGRAMS / "bodies.py", root)


def measure(engine: str, job: Job, python: str, url: str) -> Measured:
    def words(name: str) -> list[str]:
        if engine in PEERS:
            return [python, str(PROGRAMS / PEERS[engine]), name, str(job.size)]
        return [COMMAND, "run", "w.yaml", "-s", "job"]

    env = NO_TRACING | {"MODEL_URL": url}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_workflow(root, job, url)
        if job.name == "resume":
            place = str(job.size - LEFT_AT_THE_KILL)
            # Our step bodies run in a worker, and it is the engine that must die.
            kill = (
                {"KILLED_AT": place}
                if engine in PEERS
                else {"REACH_FLOW_FAULT": f"before_checkpoint:s{place}"}
            )
            timed_process(words("chain"), root, [-signal.SIGKILL], env | kill)
            env["RESUMED_AT"] = place
        measured = timed_process(words(job.name), root, env=env)
    assert int(measured.result) == job.expected, (engine, job, measured.result)
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", help="an interpreter that has requirements-peers.txt")
    parser.add_argument("--runs", type=int, default=3, help="of each job; 3 by default")
    parser.add_argument("--only", default="", metavar="TEXT", help="the jobs whose title has this")
    given = parser.parse_args()
    # Not resolved, since a virtual environment's interpreter is a link out of it.
    python = os.path.abspath(shutil.which(given.python) or parser.error(f"cannot run {given.python}"))
    url = serving(lambda body: {"content": "1"})
    for engine in ENGINES:
        # Fills the caches of files and bytecode.
        measure(engine, Job("", "model", 1), python, url)
    head("job", *ENGINES, "lead over the faster")
    for job in (job for job in JOBS if given.only in job.title):
        turns = [[measure(engine, job, python, url) for engine in ENGINES] for _ in range(given.runs)]
        seconds = [statistics.median(run.seconds for run in runs) for runs in zip(*turns, strict=True)]
        peaks = [statistics.median(run.peak_mib for run in runs) for runs in zip(*turns, strict=True)]
        cells = (f"{time:.2f} / {peak:.0f}" for time, peak in zip(seconds, peaks, strict=True))
        row(job.title, *cells, f"{min(seconds[:-1]) / seconds[-1]:.1f}")


if __name__ == "__main__":
    main()
