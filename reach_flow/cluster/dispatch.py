"""The run's side: sends attempts to workers, short ones in batches, and hands back what they gave."""

import asyncio
import math
import os
import pickle
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from distributed import KilledWorker, Queue
from msgspec import Struct, structs

from reach_flow.cluster import remote
from reach_flow.cluster.connection import Connection
from reach_flow.cluster.jobs import Answer, Batch, Done, Job, Setting
from reach_flow.core.errors import ReachFlowError, StepError
from reach_flow.core.values import encode
from reach_flow.engine.context import Context
from reach_flow.workflow.project import read_dotenv

_SHORT_SECONDS = 0.05
_BATCHES_PER_SLOT = 2
_WATCH_SECONDS = 0.5
_GOODBYE_SECONDS = 3


class _Sent(Struct, eq=False):
    job: Job
    answer: asyncio.Future[tuple[str, Done]]


class _Lane(Struct):
    """The items of one step."""

    setting: Setting
    resources: dict[str, float] | None
    width: int
    waiting: list[_Sent] = []
    batch_size: int = 1
    """Grows while a whole batch takes next to no time."""


class Dispatcher:
    """The engine's `Cluster`, for one run."""

    def __init__(self, connection: Connection) -> None:
        self.slots = connection.slots
        self._connection = connection
        self._client = connection.client
        self._run = os.urandom(8).hex()
        self._numbers = count()
        self._lanes: dict[bytes, _Lane] = {}
        self._errands: set[asyncio.Task[Any]] = set()

    async def perform(
        self, ctx: Context, work: Callable[..., Awaitable[Any]], arguments: tuple[Any, ...]
    ) -> Any:
        lane, data_file = self._lane_of(ctx), _data_file(ctx)
        if data_file and self._connection.unshared:
            raise remote.not_shared(self._connection.unshared[0], data_file, str(ctx.root))
        if not self._connection.is_private and ctx.visit.run.secrets.occur_in(encode(arguments)):
            raise self._secret_refused()
        job = Job(next(self._numbers), ctx.address, work, arguments, ctx.idempotency_key, data_file)
        sent = _Sent(job, asyncio.get_running_loop().create_future())
        if ctx.once or ctx.isolated or lane.batch_size == 1:
            self._errand(self._send(lane, [sent], is_effect=ctx.once is not None))
        else:
            if not lane.waiting:
                asyncio.get_running_loop().call_soon(self._flush, lane)
            lane.waiting.append(sent)
        try:
            ctx.worker, done = await sent.answer
        except asyncio.CancelledError:
            with suppress(Exception):
                await asyncio.wait_for(self._tell_workers(remote.cancel, [job.id]), _GOODBYE_SECONDS)
            raise
        for stream, text in done.logs:
            ctx.notice(text) if stream == "notice" else ctx.log(text, stream)
        if done.error:
            raise done.error.rebuilt()
        return done.value

    def interrupt(self, signal_number: int) -> None:
        self._errand(self._tell_workers(remote.interrupt, int(signal_number)))

    async def close(self) -> None:
        for errand in self._errands:
            errand.cancel()
        await asyncio.gather(*self._errands, return_exceptions=True)
        with suppress(Exception):
            await asyncio.wait_for(self._tell_workers(remote.leave), _GOODBYE_SECONDS)

    def _lane_of(self, ctx: Context) -> _Lane:
        around = list(ctx.visit.and_those_around())
        resources = next((visit.policy.resources for visit in around if visit.policy.resources), None)
        key = encode(
            [
                ctx.visit.pattern,
                ctx.basis.code,
                ctx.declared_env,
                ctx.max_output,
                ctx.timeout,
                ctx.isolated,
                resources,
            ]
        )
        if key not in self._lanes:
            if resources and not any(
                all(has.get(name, 0) >= resources[name] for name in resources)
                for has in self._connection.resources
            ):
                fix = "start one with `dask worker --resources`, or change the step's `resources`"
                raise StepError(
                    f"no worker has the resources {encode(resources).decode()}",
                    fix=fix,
                    fatal=True,
                    happened=False,
                )
            width = math.prod(
                visit.policy.max_concurrent for visit in around if visit.block and visit.step.loop
            )
            self._lanes[key] = _Lane(self._setting(ctx), resources, width)
        return self._lanes[key]

    def _setting(self, ctx: Context) -> Setting:
        secrets, is_private = ctx.visit.run.secrets, self._connection.is_private
        from_file = read_dotenv(ctx.root / ".env")
        environment = {
            name: value
            for name, value in ctx.environment.items()
            if name in from_file or secrets.is_named(name)
        }
        if not is_private:
            if secrets.occur_in(encode(ctx.declared_env)):
                raise self._secret_refused()
            if environment:
                ctx.notice("secrets and .env are not sent, since the cluster has no TLS")
            environment = {}
        return Setting(
            run=self._run,
            version=remote.own_version(),
            root=str(ctx.root),
            probe=str(self._connection.probe),
            state=str(ctx.state),
            session_id=ctx.session_id,
            settings=structs.replace(ctx.settings, tools={}, models={}),
            environment=environment | dict(ctx.declared_env),
            declared_env=dict(ctx.declared_env),
            code={name: digest for name, digest in ctx.basis.code.items() if not name.startswith("..")},
            max_output=ctx.max_output,
            timeout=ctx.timeout,
            isolated=ctx.isolated,
        )

    def _secret_refused(self) -> StepError:
        message = f"it holds a secret, which is not sent to {self._connection.address} without TLS"
        fix = "use a tls:// cluster, or the workers' own variables, or give the step `cluster: false`"
        return StepError(message, fix=fix, fatal=True, happened=False)

    def _flush(self, lane: _Lane) -> None:
        waiting, lane.waiting = lane.waiting, []
        for start in range(0, len(waiting), lane.batch_size):
            self._errand(self._send(lane, waiting[start : start + lane.batch_size]))

    async def _send(self, lane: _Lane, batch_of: list[_Sent], is_effect: bool = False) -> None:
        makes_room = lane.width > self.slots and not lane.resources and len(batch_of) == 1
        batch = Batch(lane.setting, [sent.job for sent in batch_of], makes_room)
        try:
            answer = await (
                self._with_ticket(lane, batch, batch_of) if is_effect else self._answer(lane, batch, batch_of)
            )
        except KilledWorker:
            self._fail(
                batch_of,
                StepError("several workers died while they ran it", fix="check their logs and memory"),
            )
        except Exception as error:
            is_lost = self._client.status != "running" or isinstance(error, OSError)
            self._fail(
                batch_of, self._lost() if is_lost else StepError(f"a worker could not run it: {error!r}")
            )
        else:
            widest = math.ceil(lane.width / (self.slots * _BATCHES_PER_SLOT))
            is_short = answer.seconds < _SHORT_SECONDS * max(1, len(batch_of) / 4) and not lane.resources
            lane.batch_size = widest if is_short else 1
            for sent, done in zip(batch_of, answer.results or (), strict=True):
                if not sent.answer.done():
                    sent.answer.set_result((answer.worker, done))

    async def _with_ticket(self, lane: _Lane, batch: Batch, batch_of: list[_Sent]) -> Answer:
        batch.ticket = f"reach-flow-{self._run}-{batch.jobs[0].id}"
        queue = await Queue(batch.ticket, client=self._client)
        try:
            await queue.put(True)
            return await self._answer(lane, batch, batch_of)
        finally:
            queue.close()

    async def _answer(self, lane: _Lane, batch: Batch, batch_of: list[_Sent]) -> Answer:
        key = f"reach-flow-{self._run}{next(self._numbers)}"
        future = self._client.submit(
            remote.perform, pickle.dumps(batch), key=key, pure=False, resources=lane.resources, retries=0
        )
        arrival = asyncio.ensure_future(future.result())
        try:
            while not (await asyncio.wait([arrival], timeout=_WATCH_SECONDS))[0]:
                if self._client.status != "running":
                    raise OSError
                if all(sent.answer.done() for sent in batch_of):
                    raise asyncio.CancelledError
            if arrival.cancelled():
                raise OSError
            answer: Answer = pickle.loads(arrival.result())
        finally:
            arrival.cancel()
            future.release()
        if answer.results is None:
            paths = {name: os.path.join(batch.setting.root, name) for name in batch.setting.code}
            batch.files = {
                name: (Path(path).read_bytes(), os.stat(path).st_mode & 0o777) for name, path in paths.items()
            }
            return await self._answer(lane, batch, batch_of)
        return answer

    def _lost(self) -> ReachFlowError:
        fix = "what had finished is saved; run the same command again, with or without --cluster"
        return ReachFlowError(
            f"the connection to the scheduler at {self._connection.address} was lost", fix=fix
        )

    def _fail(self, batch_of: list[_Sent], error: Exception) -> None:
        for sent in batch_of:
            if not sent.answer.done():
                sent.answer.set_exception(error)

    async def _tell_workers(self, function: Callable[..., None], *arguments: Any) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                await self._client.run(function, self._run, *arguments, on_error="ignore")

    def _errand(self, work: Awaitable[Any]) -> None:
        task = asyncio.ensure_future(work)
        self._errands.add(task)
        task.add_done_callback(self._errands.discard)


def _data_file(ctx: Context) -> str | None:
    basis, root = ctx.basis, ctx.root
    named = (
        name
        for name in basis.names
        if os.path.normpath(name) not in basis.code and os.path.isfile(root / name)
    )
    own = (
        name
        for name in named
        if (root / name).is_relative_to(root) or (root / name).is_relative_to(ctx.state)
    )
    # A model's images are read here, and travel in the request.
    reads = () if ctx.leaf.kind.calls_model else basis.reads
    return next(iter((*reads, *basis.makes)), None) or next(own, None)
