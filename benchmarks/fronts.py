"""The four front ends, each of which can run a workflow to its end and say how long its caller waited."""

import itertools
import json
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

from measuring import COMMAND, Measured, timed_process

import reach_flow

WAITING_EXIT_CODE = 3


def clocked(work: Callable[[], object]) -> Measured:
    began = time.monotonic()
    result = work()
    return Measured(time.monotonic() - began, result)


class Front:
    name: str

    def __init__(self, root: Path) -> None:
        self.root = root

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def run(self, workflow: str, session: str, size: int) -> Measured:
        """The result has the session's `status` and `output`."""
        return clocked(lambda: self.outcome(workflow, session, size))

    def outcome(self, workflow: str, session: str, size: int) -> dict:
        raise NotImplementedError


class CommandLine(Front):
    name = "the command line"

    def run(self, workflow: str, session: str, size: int) -> Measured:
        words = [COMMAND, "run", f"workflows/{workflow}.yaml", "-s", session, "-i", f"n={size}", "--json"]
        measured = timed_process(words, self.root, (0, WAITING_EXIT_CODE))
        return measured._replace(result=json.loads(measured.result))


class Library(Front):
    name = "Python API"

    def outcome(self, workflow: str, session: str, size: int) -> dict:
        result = reach_flow.run(self.root / f"workflows/{workflow}.yaml", session, inputs={"n": size})
        return {"status": result.status, "output": result.output}


class Server(Front):
    words: tuple[str, ...]

    def __enter__(self) -> Self:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([COMMAND, *self.words, "-q"], cwd=self.root, **pipes)
        try:
            self.connect()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.stdin.close()
        self.process.terminate()
        self.process.wait()

    def connect(self) -> None:
        raise NotImplementedError


class Http(Server):
    name = "HTTP"
    words = ("serve", "--port", "0")

    def connect(self) -> None:
        link = self.process.stdout.readline().decode().split()[-1]
        self.address, _, token = link.partition("/?token=")
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def request(self, path: str, body: dict | None = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        with self.opener.open(
            urllib.request.Request(f"{self.address}/api/{path}", data, self.headers)
        ) as reply:
            return reply.read()

    def get(self, path: str) -> Any:
        return json.loads(self.request(path))

    def post(self, path: str, body: dict | None = None) -> Any:
        return json.loads(self.request(path, body or {}))

    def ended(self, session: str) -> dict:
        """Waits for the session's run."""
        last_event = json.loads(self.request(f"sessions/{session}/events").rpartition(b"data: ")[2])
        has_output = last_event["status"] == "succeeded"
        return last_event | {"output": self.get(f"sessions/{session}/output") if has_output else None}

    def finish(self, path: str, body: dict | None = None) -> dict:
        """Posts what queues a run, and waits for that."""
        return self.ended(self.post(path, body)["session"])

    def outcome(self, workflow: str, session: str, size: int) -> dict:
        return self.finish("sessions", {"workflow": workflow, "session": session, "inputs": {"n": size}})


class Mcp(Server):
    """Speaks the protocol itself, so that a client library's cost is not counted as the server's."""

    name = "MCP"
    words = ("mcp",)

    def connect(self) -> None:
        self.numbers, self.writing = itertools.count(), threading.Lock()
        self.replies: dict[int, Future] = {}
        threading.Thread(target=self._read_replies, daemon=True).start()
        client = {"name": "benchmark", "version": "1"}
        self.request(
            "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        )
        self._send({"method": "notifications/initialized"})

    def _send(self, message: dict) -> None:
        with self.writing:
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.process.stdin.flush()

    def _read_replies(self) -> None:
        for message in map(json.loads, self.process.stdout):
            if "method" not in message:
                self.replies.pop(message["id"]).set_result(message)
        for reply in self.replies.values():
            reply.set_exception(EOFError("the MCP server ended"))

    def request(self, method: str, parameters: dict) -> dict:
        number = next(self.numbers)
        reply = self.replies[number] = Future()
        self._send({"id": number, "method": method, "params": parameters})
        message = reply.result()
        assert "result" in message, message
        return message["result"]

    def call(self, tool: str, **arguments: object) -> dict:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return result["structuredContent"]

    def outcome(self, workflow: str, session: str, size: int) -> dict:
        return self.call(workflow, session=session, n=size)


FRONTS = (CommandLine, Library, Http, Mcp)
