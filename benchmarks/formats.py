"""`read`, `write` and `http` as whole processes, each against a bare script with the same library.

python benchmarks/formats.py [REPEATS]
"""

import asyncio
import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from aiohttp import web

# A `write` needs rows, so both sides of that comparison first load them from JSON.
WRITE = """
  - {id: rows, read: SOURCE}
  - {id: work, write: {path: TARGET, data: "{{ steps.rows.output }}"}}
"""
BARE_WRITE_CSV = """
import csv, json
rows = json.load(open("long.json"))
with open("rows.csv", "w", newline="", encoding="utf-8-sig") as file:
    writer = csv.DictWriter(file, rows[0])
    writer.writeheader()
    writer.writerows(rows)
"""
BARE_WRITE_XLSX = """
import json, xlsxwriter
rows = json.load(open("short.json"))
with xlsxwriter.Workbook("rows.xlsx") as book:
    sheet = book.add_worksheet()
    sheet.write_row(0, 0, rows[0])
    for at, row in enumerate(rows, 1):
        sheet.write_row(at, 0, row.values())
"""
BARE_READ_CSV = """
import csv
rows = list(csv.DictReader(open("rows.csv", newline="", encoding="utf-8-sig")))
"""
BARE_READ_XLSX = """
import python_calamine
book = python_calamine.load_workbook("rows.xlsx")
header, *body = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
rows = [dict(zip(header, row)) for row in body]
"""
CALLS = """
  - {id: work, for_each: "{{ range(2000) | list }}", max_concurrent: 20, http: "URL/{{ item }}"}
"""
BARE_CALLS = """
import asyncio, aiohttp
async def main():
    slots = asyncio.Semaphore(20)
    async with aiohttp.ClientSession() as session:
        async def call(n):
            async with slots, session.get(f"URL/{n}") as response:
                return await response.json()
        await asyncio.gather(*map(call, range(2000)))
asyncio.run(main())
"""
CASES = {
    "write 200,000 CSV rows": (
        WRITE.replace("SOURCE", "long.json").replace("TARGET", "out.csv"),
        BARE_WRITE_CSV,
    ),
    "read 200,000 CSV rows": ("\n  - {id: work, read: rows.csv}\n", BARE_READ_CSV),
    "write 50,000 xlsx rows": (
        WRITE.replace("SOURCE", "short.json").replace("TARGET", "out.xlsx"),
        BARE_WRITE_XLSX,
    ),
    "read 50,000 xlsx rows": ("\n  - {id: work, read: rows.xlsx}\n", BARE_READ_XLSX),
    "2,000 http calls": (CALLS, BARE_CALLS),
}


def serve(listener: socket.socket) -> None:
    async def answer(request: web.Request) -> web.Response:
        return web.json_response({"n": request.match_info["n"]})

    application = web.Application()
    application.router.add_get("/{n}", answer)
    web.run_app(application, sock=listener, print=None, access_log=None, loop=asyncio.new_event_loop())


def timed(command: list[str], root: Path) -> tuple[float, float]:
    """Wall and CPU seconds of one whole process, with no checkpoint to reuse."""
    shutil.rmtree(root / "var", ignore_errors=True)
    began = time.monotonic()
    process = subprocess.Popen(command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime


def compare(steps: str, script: str, root: Path, repeats: int) -> str:
    (root / "w.yaml").write_text(f"outputs: {{done: true}}\nsteps:{steps}")
    engine = [str(Path(sys.executable).with_name("reach-flow")), "run", "w.yaml", "-q"]
    runs = [(*timed([sys.executable, "-c", script], root), *timed(engine, root)) for _ in range(repeats)]
    bare_wall, bare_cpu, wall, cpu = map(min, zip(*runs, strict=True))
    pairs = (wall, bare_wall), (cpu, bare_cpu)
    return " | ".join(f"{ours:.2f} | {bare:.2f} | {ours / bare:.1f}" for ours, bare in pairs)


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=512)
    multiprocessing.get_context("fork").Process(target=serve, args=(listener,), daemon=True).start()
    url, repeats = f"http://127.0.0.1:{listener.getsockname()[1]}", int((sys.argv[1:] or ["3"])[0])
    rows = [
        {
            "id": f"T-{n}",
            "team": "客服部",
            "count": n % 97,
            "amount": n / 4,
            "text": f"Invoice {n} is wrong, again",
        }
        for n in range(200_000)
    ]
    print("| job | seconds | bare | ratio | CPU seconds | bare | ratio |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "long.json").write_text(json.dumps(rows))
        (root / "short.json").write_text(json.dumps(rows[:50_000]))
        for name, (steps, script) in CASES.items():
            figures = compare(steps.replace("URL", url), script.replace("URL", url), root, repeats)
            print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
