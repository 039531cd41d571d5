"""A model on loopback that answers at once, in a process of its own. Each call costs one token."""

import asyncio
import multiprocessing
import socket
from collections.abc import Callable

from aiohttp import web


def serving(reply: Callable[[bytes], dict] = lambda body: {"content": "billing"}) -> str:
    """Starts it, and returns its `api_base`. `reply` makes the message from the request's body."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=512)
    multiprocessing.get_context("fork").Process(target=_serve, args=(listener, reply), daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


def _serve(listener: socket.socket, reply: Callable[[bytes], dict]) -> None:
    async def answer(request: web.Request) -> web.Response:
        message = {"role": "assistant", **reply(await request.read())}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        usage = {"prompt_tokens": 1, "completion_tokens": 0, "total_tokens": 1}
        return web.json_response({"id": "1", "model": "mock", "choices": [choice], "usage": usage})

    application = web.Application(client_max_size=2**30)
    application.router.add_post("/v1/chat/completions", answer)
    web.run_app(application, sock=listener, print=None, access_log=None, loop=asyncio.new_event_loop())
