"""A run's query workers: as many as there are queries at once, each kept for the next."""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections import defaultdict

from msgspec import json, structs

from reach_flow.core.errors import StepError, Stopped
from reach_flow.core.kind import StepContext
from reach_flow.core.units import format_duration
from reach_flow.core.values import encode
from reach_flow.databases.messages import LENGTH, Query, Reply

_SECONDS_TO_STOP = 4
_decode_reply = json.Decoder(Reply).decode


class Pool:
    def __init__(self) -> None:
        self._idle: defaultdict[int, list[Process]] = defaultdict(list)
        """By the environment that they were started with."""
        self._workers: set[Process] = set()
        self._is_interrupted = False

    async def ask(self, query: Query, ctx: StepContext) -> Reply:
        message = encode(query)
        # The worker gets time to say whether it rolled back, before the engine's own timeout cuts in.
        ctx.extend_timeout(_SECONDS_TO_STOP)
        worker = await self._take(ctx)
        assert worker.stdin
        worker.stdin.write(LENGTH.pack(len(message)) + message)
        if self._is_interrupted:
            _stop(worker)
        timer = asyncio.get_running_loop().call_later(ctx.timeout, _stop, worker) if ctx.timeout else None
        try:
            reply = await _reply_of(worker)
        except asyncio.CancelledError:
            await self._retire(worker)
            raise
        finally:
            if timer:
                timer.cancel()
        was_stopped = worker.stdin.is_closing()
        if reply and not was_stopped:
            self._idle[id(ctx.environment)].append(worker)
        else:
            await self._retire(worker)
        if reply and not reply.failure:
            return reply
        if reply and reply.failure:
            error = StepError(**structs.asdict(reply.failure))
        else:
            error = StepError(f"{query.location}: the query's process ended without a reply")
        if self._is_interrupted:
            if not ctx.idempotency_key or error.happened is not False:
                raise Stopped
            # As a failure, the effect is known not to have happened; `fatal` keeps it from being a result.
            raise StepError("it was stopped, and rolled back", fatal=True, happened=False)
        if timer and ctx.timeout and asyncio.get_running_loop().time() >= timer.when() and was_stopped:
            cause = f"timed out after {format_duration(ctx.timeout)}"
            fix = error.fix if error.transient and error.fix else "raise `timeout`"
            raise StepError(cause, fix=fix, transient=True, happened=error.happened)
        raise error

    async def _take(self, ctx: StepContext) -> Process:
        idle = self._idle[id(ctx.environment)]
        while idle:
            if (worker := idle.pop()).returncode is None:
                return worker
        try:
            worker = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "reach_flow.databases.worker"),
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                cwd=ctx.root,
                env=ctx.environment,
                start_new_session=True,
                limit=2**20,
            )
        except OSError as error:
            message = f"cannot start a process for the query: {error.strerror}"
            raise StepError(message, fix="lower `max_concurrent`", transient=True, happened=False) from None
        self._workers.add(worker)
        return worker

    async def _retire(self, worker: Process) -> None:
        assert worker.stdout
        _stop(worker)
        await worker.stdout.read()
        await worker.wait()
        self._workers.discard(worker)

    def interrupt(self, signal_number: int) -> None:
        self._is_interrupted = True
        self._idle.clear()
        for worker in self._workers:
            _stop(worker)

    async def close(self) -> None:
        await asyncio.gather(*map(self._retire, self._workers))


def _stop(worker: Process) -> None:
    assert worker.stdin
    worker.stdin.close()


async def _reply_of(worker: Process) -> Reply | None:
    assert worker.stdout
    try:
        (size,) = LENGTH.unpack(await worker.stdout.readexactly(LENGTH.size))
        return _decode_reply(await worker.stdout.readexactly(size))
    except asyncio.IncompleteReadError:
        return None
