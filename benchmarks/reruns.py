"""A table through a mock model: the first run, a run with nothing to do, a correction and an undone edit.

python benchmarks/reruns.py [ROWS ...]
"""

import asyncio
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from aiohttp import web

WORKFLOW = """
defaults: {model: mock}
models: {mock: {model: openai/mock, api_base: "http://127.0.0.1:PORT/v1"}}
steps:
  - {id: rows, read: rows.csv}
  - id: label
    for_each: "{{ steps.rows.output }}"
    key: "{{ item.id }}"
    max_concurrent: 50
    llm: "Label this ticket: {{ item.text }}"
  - {id: save, write: {path: out.csv, data: "{{ steps.label.rows }}"}}
"""
REPLY = {
    "choices": [{"message": {"content": "billing"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1, "completion_tokens": 0},
}


def serve(listener: socket.socket) -> None:
    async def answer(request: web.Request) -> web.Response:
        await request.read()
        return web.json_response(REPLY)

    application = web.Application()
    application.router.add_post("/v1/chat/completions", answer)
    web.run_app(application, sock=listener, print=None, access_log=None, loop=asyncio.new_event_loop())


def timed(root: Path) -> tuple[float, float, int]:
    """Seconds, peak MiB and model calls (each costs one token) of one whole process."""
    command = [Path(sys.executable).with_name("reach-flow"), "run", "w.yaml", "-s", "bench", "--json", "-q"]
    began = time.monotonic()
    process = subprocess.Popen(command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    result = json.load(process.stdout)
    peak = os.wait4(process.pid, 0)[2].ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    assert result["status"] == "succeeded", result["error"]
    return time.monotonic() - began, peak, result["usage"]["tokens"]


def measure(rows: int, port: int, root: Path) -> dict[str, tuple[float, float, int]]:
    table, workflow = root / "rows.csv", root / "w.yaml"
    text = "id,text\n" + "".join(
        f"T-{n},工单 {n}: the invoice for last month is wrong\n" for n in range(rows)
    )
    table.write_text(text)
    workflow.write_text(original := WORKFLOW.replace("PORT", str(port)))
    figures = {"first run": timed(root), "nothing to do": timed(root)}
    table.write_text(text.replace("wrong", "right", 5))
    figures["5 rows corrected"] = timed(root)
    workflow.write_text(original.replace("Label", "Classify"))
    figures["prompt edited"] = timed(root)
    workflow.write_text(original)
    return figures | {"edit undone": timed(root)}


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=512)
    multiprocessing.get_context("fork").Process(target=serve, args=(listener,), daemon=True).start()
    print("| rows | run | seconds | of the first run | peak MiB | model calls |\n" + "| --- " * 6 + "|")
    for rows in map(int, sys.argv[1:] or ["20000", "200000"]):
        with tempfile.TemporaryDirectory() as root:
            figures = measure(rows, listener.getsockname()[1], Path(root))
        for name, (seconds, peak, calls) in figures.items():
            share = seconds / figures["first run"][0]
            print(f"| {rows:,} | {name} | {seconds:.2f} | {share:.2f} | {peak:.0f} | {calls:,} |", flush=True)


if __name__ == "__main__":
    main()
