"""Drives the installed `reach-flow` command in a scratch project, as a user would."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

BIN = Path(sys.executable).parent
REPOSITORY = Path(__file__).parent.parent
# A script that logs that it started, then waits until the test makes the file `go`.
GATE = "echo gate >> log; until [ -e go ]; do sleep 0.02; done"


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


class Project:
    """A project root whose workflow is `w.yaml`."""

    def __init__(self, folder):
        self.root = folder / "project"
        self.root.mkdir()
        self.env = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "HOME": str(folder), "LANG": "C.UTF-8"}
        self.stderr = ""
        self.started = []

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
        return path

    def flow(self, workflow):
        """Write `w.yaml` from YAML text or from a mapping."""
        self.write(
            "w.yaml", workflow if isinstance(workflow, str) else json.dumps(workflow, ensure_ascii=False)
        )

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def lines(self, name="log"):
        path = self.root / name
        return path.read_text().splitlines() if path.exists() else []

    def stored(self):
        return b"".join(file.read_bytes() for file in (self.root / "var").rglob("*") if file.is_file())

    def cli(self, *arguments, code=0, cwd=None, env=None):
        done = subprocess.run(
            [BIN / "reach-flow", *arguments],
            cwd=cwd or self.root,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        self.stderr = done.stderr
        assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stderr[-3000:]}"
        return done

    def json(self, *arguments, code=0):
        return json.loads(self.cli(*arguments, "--json", code=code).stdout)

    def run(self, *arguments, code=0, session="abc"):
        """Run `w.yaml` and return what `--json` prints."""
        return self.json("run", "w.yaml", "-s", session, *arguments, code=code)

    def start(self, *arguments, session="abc"):
        process = subprocess.Popen(
            [BIN / "reach-flow", "run", "w.yaml", "-s", session, *arguments],
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.started.append(process)
        return process

    def crash(self, when, *arguments):
        """Start a run and SIGKILL it as soon as `when()` holds."""
        process = self.start(*arguments)
        wait_for(when)
        process.kill()
        assert process.wait() == -9, "the run had already ended"

    def crash_at(self, fault, *arguments):
        """Run until the process SIGKILLs itself at `POINT` or `POINT:ADDRESS`."""
        self.cli("run", "w.yaml", "-s", "abc", *arguments, code=-9, env={"REACH_FLOW_FAULT": fault})
