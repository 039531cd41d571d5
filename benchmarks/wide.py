"""Every step kind and every reading command at three sizes, and one workflow through each front end.

    python benchmarks/wide.py [kinds] [commands] [fronts] [crowd] [million]

Times are those of whole processes or requests. Growth is the large size's time over the usual one's, which
has a tenth of the work: over 10 means that something grows faster than its job.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from mock_model import serving

import reach_flow

COMMAND = str(Path(sys.executable).with_name("reach-flow"))
EACH = {"for_each": "{{ range(inputs.n) }}", "max_concurrent": 8}
FILES = {
    "job.py": "def upper(text): return text.upper()",
    "child.yaml": "inputs: {x: 0}\nsteps: [{id: a, set: '{{ inputs.x }}'}]",
    "prompt.j2": "{% for n in range(5) %}{% if n % 2 %}row {{ item }}: {{ n }}\n{% endif %}{% endfor %}",
    "note.txt": "一行文字\n",
}
WIDE_ROW = "{" + ", ".join(f'"c{n}": "值 {n}"' for n in range(60)) + "}"
# Each with its usual size.
KINDS = {
    "set": (2000, [EACH | {"set": {"twice": "{{ item * 2 }}"}}]),
    "run": (100, [EACH | {"run": "echo {{ item }}"}]),
    "python": (2000, [EACH | {"python": "job.py:upper", "with": {"text": "row {{ item }}"}}]),
    "llm, a prompt file with logic": (500, [EACH | {"llm": {"prompt_file": "prompt.j2"}}]),
    "agent": (200, [EACH | {"agent": {"prompt": "row {{ item }}", "tools": ["recall"]}}]),
    "tool": (
        200,
        [EACH | {"tool": {"name": "read_file", "allow": {"read": ["."]}}, "with": {"path": "note.txt"}}],
    ),
    "http": (500, [EACH | {"http": {"url": "{{ env.URL }}/chat/completions", "json": "{{ item }}"}}]),
    "sql": (
        500,
        [EACH | {"sql": {"database": "empty.db", "query": "SELECT :n AS n", "params": {"n": "{{ item }}"}}}],
    ),
    "read": (1000, [EACH | {"read": "note.txt"}]),
    "write, then files": (
        200,
        [EACH | {"write": {"path": "out/{{ item }}.txt", "data": "x"}}, {"files": "out/*"}],
    ),
    "append": (200, [EACH | {"write": {"path": "all.jsonl", "data": {"n": "{{ item }}"}, "append": True}}]),
    "sleep": (500, [EACH | {"sleep": 0}]),
    "approval": (500, [EACH | {"approval": "row {{ item }}?"}]),
    "nested steps": (
        1000,
        [EACH | {"steps": [{"id": "a", "set": "{{ item }}"}, {"id": "b", "set": "{{ steps.a.output }}"}]}],
    ),
    "workflow": (1000, [EACH | {"workflow": "child.yaml", "with": {"x": "{{ item }}"}}]),
    "repeat": (
        500,
        [{"repeat": {"until": "output == inputs.n", "max": 10**6}, "set": "{{ (last or 0) + 1 }}"}],
    ),
    "wide rows": (
        2000,
        [
            {"set": f"{{{{ [{WIDE_ROW}] * inputs.n }}}}"},
            {"write": {"path": "t.csv", "data": "{{ steps.s0.output }}"}},
            {"read": "t.csv"},
        ],
    ),
    "big output, in 10 kB": (
        500,
        [
            {"run": "head -c {{ inputs.n }}0000 /dev/zero | tr '\\0' x"},
            {"run": "wc -c", "stdin": "{{ steps.s0.output }}"},
        ],
    ),
}
COMMANDS = [
    "run workflows/w.yaml -s s", "plan workflows/w.yaml -s s", "validate workflows/w.yaml",
    "graph workflows/w.yaml", "sessions", "show s", "show s s0", "output s", "logs s", "usage", "export s",
    "fork s copy", "backup copy.db", "gc --older-than 0s",
]  # fmt: skip


def project(folder: str, url: str, steps: list[dict]) -> Path:
    root = Path(tempfile.mkdtemp(dir=folder))
    (root / "workflows").mkdir()
    settings = {"defaults": {"model": "m"}, "models": {"m": {"model": "openai/mock", "api_base": url}}}
    workflow = {
        "inputs": {"n": 1},
        "steps": [{"id": f"s{place}", **step} for place, step in enumerate(steps)],
    }
    texts = {
        "reach-flow.yaml": json.dumps(settings),
        "workflows/w.yaml": json.dumps(workflow),
        ".env": f"URL={url}",
        "empty.db": "",
    }
    for name, text in (FILES | texts).items():
        (root / name).write_text(text)
    return root


def start(root: Path, line: str, **options) -> subprocess.Popen:
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([COMMAND, *line.split()], cwd=root, **quiet | options)


def timed(root: Path, line: str, **options) -> tuple[float, float]:
    """Seconds and peak MiB."""
    began = time.monotonic()
    _, status, used = os.wait4(start(root, line, **options).pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 3, -9), line
    return time.monotonic() - began, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def head(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def kinds(folder: str, url: str) -> None:
    head("kind", "usual size", "3", "usual", "10 times", "growth", "again, with nothing to do", "peak MiB")
    for name, (usual, steps) in KINDS.items():
        roots = {size: project(folder, url, steps) for size in (3, usual, usual * 10)}
        small, middle, large = (
            timed(root, f"run workflows/w.yaml -s s -i n={size}") for size, root in roots.items()
        )
        again = timed(roots[usual * 10], "run workflows/w.yaml -s s")[0]
        row(
            name,
            f"{usual:,}",
            small[0],
            middle[0],
            large[0],
            f"{large[0] / middle[0]:.1f}",
            again,
            round(large[1]),
        )


def commands(folder: str, url: str) -> None:
    head("command", "3 items", "2,000", "20,000", "growth")
    roots = {size: project(folder, url, [EACH | {"llm": "row {{ item }}"}]) for size in (3, 2000, 20_000)}
    for size, root in roots.items():
        timed(root, f"run workflows/w.yaml -s s -i n={size}")
    for line in COMMANDS:
        times = [timed(root, line)[0] for root in roots.values()]
        row(f"`{line.replace('workflows/', '')}`", *times, f"{times[2] / times[1]:.1f}")


def fronts(folder: str, url: str) -> None:
    head("`python` items through", "3", "2,000", "20,000")
    root, sizes = project(folder, url, KINDS["python"][1]), (3, 2000, 20_000)
    row("the command line", *(timed(root, f"run workflows/w.yaml -i n={size}")[0] for size in sizes))
    row(
        "the Python API",
        *(_seconds(reach_flow.run, root / "workflows/w.yaml", inputs={"n": size}) for size in sizes),
    )
    server = start(root, "serve --port 0", stdout=subprocess.PIPE, text=True)
    try:
        address, _, token = server.stdout.readline().split()[-1].partition("/?token=")
        row("HTTP", *(_seconds(_over_http, address, token, size) for size in sizes))
    finally:
        server.terminate()
    row("MCP", *asyncio.run(_over_mcp(root, sizes)))


def _seconds(work, *arguments, **options) -> float:
    began = time.monotonic()
    work(*arguments, **options)
    return time.monotonic() - began


def _over_http(address: str, token: str, size: int) -> None:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    body = json.dumps({"workflow": "w", "session": f"h{size}", "inputs": {"n": size}}).encode()
    for path, data in (("", body), (f"/h{size}/events", None), (f"/h{size}/output", None)):
        urllib.request.urlopen(urllib.request.Request(f"{address}/api/sessions{path}", data, headers)).read()


async def _over_mcp(root: Path, sizes: tuple[int, ...]) -> list[float]:
    from mcp import Client, StdioServerParameters

    times = []
    async with Client(StdioServerParameters(command=COMMAND, args=["mcp", "-C", str(root)])) as client:
        for size in sizes:
            began = time.monotonic()
            assert not (await client.call_tool("w", {"n": size})).is_error
            times.append(time.monotonic() - began)
    return times


def crowd(folder: str, url: str) -> None:
    head("sessions at once, of 20 items each", "seconds")
    root = project(folder, url, KINDS["set"][1])
    for count in (4, 40):
        began, runs = (
            time.monotonic(),
            [start(root, "run workflows/w.yaml --new -i n=20") for _ in range(count)],
        )
        assert not any(run.wait() for run in runs)
        row(count, time.monotonic() - began)


def million(folder: str, url: str) -> None:
    head("1,000,000 `python` items", "seconds", "peak MiB")
    step = KINDS["python"][1][0] | {"max_concurrent": 50}
    root, line = project(folder, url, [step]), "run workflows/w.yaml -s s -i n=1000000"
    halfway = os.environ | {"REACH_FLOW_FAULT": "after_checkpoint:s0[500000]"}
    for name, options in (("until killed halfway", {"env": halfway}), ("resumed", {}), ("nothing to do", {})):
        seconds, peak = timed(root, line, **options)
        row(name, seconds, round(peak))


def main() -> None:
    url, parts = serving(), {part.__name__: part for part in (kinds, commands, fronts, crowd, million)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](folder, url)


if __name__ == "__main__":
    main()
