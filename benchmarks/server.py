"""The median time of each API call on a small database and on a large one.

python benchmarks/server.py [SESSIONS] [ITEMS]
"""

import json
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

COMMAND = Path(sys.executable).with_name("reach-flow")
WORKFLOW = """
inputs: {count: 1}
steps:
  - {id: keys, run: "seq {{ inputs.count }}", parse: lines}
  - id: each
    for_each: "{{ steps.keys.output }}"
    max_concurrent: 100
    set: "{{ item }}"
    fail_if: output == '77'
    on_error: continue
  - {id: check, approval: Go on?}
"""
READS = """workflows schedules inbox sessions sessions?status=succeeded sessions?status=queued
    sessions?workflow=old&status=failed sessions?q=old sessions?q=nothing sessions?before=old-100
    usage?by=day&since=30d usage?by=model&since=30d sessions/loop sessions/loop/events sessions/loop/graph
    sessions/loop/step?step=each sessions/loop/step?step=each[99] sessions/loop/output?step=each[99]
    sessions/loop/parts?step=each sessions/loop/parts?step=each&offset=100 sessions/loop/logs
    sessions/loop/logs?step=each sessions/loop/logs?step=each[99]"""
MORE_ROWS = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {sessions})
INSERT INTO sessions (id, workflow, path, root, named, inputs, status, started_at, updated_at, outcomes, runs)
    SELECT 'old-' || i, 'old', 'old.yaml', '..', 1, '{{}}', 'succeeded', i, i, '[]', 0 FROM n;
INSERT INTO model_calls SELECT NULL, number, 'a', 'a', strftime('%s') - number % 30 * 86400, 'm', 9, 9, 0.1, 0
    FROM sessions;
INSERT INTO model_calls SELECT NULL, session, address, pattern, started_at, 'm', 9, 9, 0.1, 0
    FROM checkpoints;
INSERT INTO logs SELECT NULL, session, address, started_at, 'stderr', 'a line' FROM checkpoints;
"""


def served(stack: ExitStack, sessions: int, items: int) -> tuple[HTTPConnection, str]:
    root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    (root / "workflows").mkdir()
    (root / "workflows/loop.yaml").write_text(WORKFLOW)
    run = [COMMAND, "run", "workflows/loop.yaml", "-s", "loop", "-i", f"count={items}", "-q"]
    ran = subprocess.run(run, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert ran.returncode == 3, ran.stderr
    with closing(sqlite3.connect(root / "var/reach-flow.db")) as database:
        database.executescript(MORE_ROWS.format(sessions=sessions))
    server = subprocess.Popen([COMMAND, "serve", "--port", "0"], cwd=root, stdout=subprocess.PIPE, text=True)
    stack.enter_context(server)
    stack.callback(server.terminate)
    assert server.stdout
    address, token = server.stdout.readline().strip().removeprefix("http://").split("/?token=")
    return HTTPConnection(address), token


def milliseconds(site: tuple[HTTPConnection, str], path: str, body: str | None) -> float:
    (connection, token), began = site, time.perf_counter()
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    connection.request("POST" if body else "GET", f"/api/{path}", body, headers)
    answer = connection.getresponse()
    text = answer.read()
    assert answer.status < 300, (path, text)
    return (time.perf_counter() - began) * 1000


def main(sessions: int = 100_000, items: int = 200_000) -> None:
    with ExitStack() as stack:
        sites = [served(stack, 200, 300), served(stack, sessions, items)]
        start = json.dumps({"workflow": "loop", "session": "loop"})
        for path, body in [*((path, None) for path in READS.split()), ("sessions", start)]:
            pairs = [[milliseconds(site, path, body) for site in sites] for _ in range(41)]
            small, large = map(statistics.median, zip(*pairs, strict=True))
            print(
                f"{'POST' if body else 'GET':5}{path:45}{small:7.1f} ms{large:7.1f} ms{large / small:6.2f}x"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
