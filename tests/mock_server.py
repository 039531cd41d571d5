"""A loopback HTTP server that records requests and gives scripted replies."""

import json
import socket
import threading
import time
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

KEY = "sk-made-up-0123456789"
# A reply that closes the connection without answering.
DROP = object()


class Request(NamedTuple):
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def prompt(self):
        """The last user message of a chat request."""
        return [message for message in self.json["messages"] if message["role"] == "user"][-1]["content"]


def chat(content, finish="stop", **message):
    """An OpenAI chat completion that cost 30 input and 12 output tokens."""
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}}
    return {
        "id": "chat-1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [choice | {"finish_reason": finish}],
        "usage": {"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42},
    }


def failure(status, message, headers=None):
    """An error as OpenAI words one."""
    return status, headers or {}, {"error": {"message": message}}


@pytest.fixture
def closed_url():
    """A loopback address that refuses connections: the port is held, but nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


class Server:
    """`reply(request)` gives a body, `(status, headers, body)` or `DROP`. A body is bytes or goes as JSON."""

    def __init__(self):
        self.requests = []
        self.reply = lambda request: chat("ok")
        self.release = threading.Event()
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner = self
        self.url = f"http://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies):
        """Give these replies in turn, and the last one from then on."""
        left = list(replies)
        self.reply = lambda request: left.pop(0) if len(left) > 1 else left[0]

    def hang(self, request=None):
        """A `reply` that never comes."""
        self.release.wait(60)
        return DROP

    def close(self):
        self.release.set()
        self._listener.shutdown()
        self._listener.server_close()


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        request = Request(self.command, self.path, self.headers, body)
        self.server.owner.requests.append(request)
        reply = self.server.owner.reply(request)
        if reply is DROP:
            return
        status, headers, payload = reply if isinstance(reply, tuple) else (200, {}, reply)
        if not isinstance(payload, bytes):
            headers, payload = {"Content-Type": "application/json", **headers}, json.dumps(payload).encode()
        try:
            self.send_response(status)
            for name, value in {"Content-Length": str(len(payload)), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)
        except ConnectionError:
            pass  # Clients are killed on purpose.

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(project):
    """A server at `env.URL`, which is also the project's default model, `mock`."""
    running = Server()
    project.env |= {"URL": running.url, "MOCK_KEY": KEY}
    project.write(
        "reach-flow.yaml",
        f"""
        defaults: {{model: mock}}
        models:
          mock: {{model: openai/m, api_base: "{running.url}/v1", api_key_env: MOCK_KEY}}
        """,
    )
    yield running
    running.close()


class RateLimit:
    """A `reply` that echoes `per_second` prompts a second, `burst` at once, and answers the rest with 429."""

    def __init__(self, per_second, burst, headers=None):
        self.per_second, self.burst, self.headers = per_second, burst, headers
        self._allowance, self._checked_at = burst, time.monotonic()
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            now = time.monotonic()
            self._allowance = min(self.burst, self._allowance + (now - self._checked_at) * self.per_second)
            self._checked_at = now
            if self._allowance < 1:
                return failure(429, "slow down", self.headers)
            self._allowance -= 1
        return chat(request.prompt)
