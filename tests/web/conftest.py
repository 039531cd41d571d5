import json
import subprocess

import httpx
import pytest
from harness import BIN, wait_for


class Served(httpx.Client):
    """A running `reach-flow serve`, and a client with its token."""

    def __init__(self, project, *arguments):
        self.process = subprocess.Popen(
            [BIN / "reach-flow", "serve", "--port", "0", "--json", *arguments],
            cwd=project.root,
            env=project.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        project.started.append(self.process)
        lines = ""
        while not lines.rstrip().endswith("}"):
            lines += (line := self.process.stdout.readline())
            assert line, "the server did not start"
        self.url, self.token, self.link = json.loads(lines).values()
        headers = {"authorization": f"Bearer {self.token}"}
        super().__init__(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def read(self, path, **query):
        answer = self.get(f"/api/{path}", params=query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def tell(self, path, code, **body):
        answer = self.post(f"/api/{path}", json=body)
        assert answer.status_code == code, answer.text
        return answer.json()

    def start(self, session="abc", code=202, workflow="w.yaml", **inputs):
        return self.tell("sessions", code, workflow=workflow, session=session, inputs=inputs)

    def settled(self, session="abc"):
        wait_for(lambda: self.read(f"sessions/{session}")["status"] not in ("queued", "running"), 120)
        return self.read(f"sessions/{session}")


@pytest.fixture
def serve(project):
    return lambda *arguments: Served(project, *arguments)
