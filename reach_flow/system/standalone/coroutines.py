"""One event loop for all of a worker's async functions, so that they can share clients and locks."""

import asyncio
import threading
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

_loop = asyncio.new_event_loop()
_tasks: set[asyncio.Task[Any] | None] = set()


def wait_for(awaitable: Awaitable[Any]) -> Any:
    value, error = asyncio.run_coroutine_threadsafe(_outcome(awaitable), _loop).result()
    if error is not None:
        raise error
    return value


def cancel_all() -> None:
    for task in filter(None, list(_tasks)):
        _loop.call_soon_threadsafe(task.cancel)


async def _outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    _tasks.add(asyncio.current_task())
    try:
        return await awaitable, None
    except BaseException as error:
        return None, error
    finally:
        _tasks.discard(asyncio.current_task())


def _serve() -> None:
    while True:
        # `sys.exit` in a task stops the loop, as well as reaching whoever awaits the task.
        with suppress(SystemExit, KeyboardInterrupt):
            _loop.run_forever()


threading.Thread(target=_serve, name="async functions", daemon=True).start()
