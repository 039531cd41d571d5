"""A worker's side: the same step code as at home, on an event loop that lasts as long as the run."""

import asyncio
import hashlib
import os
import pickle
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from distributed import Queue, get_worker, secede
from distributed.worker import thread_state
from msgspec import Struct

from reach_flow.cluster.jobs import Answer, Batch, Done, Job, Setting, Thrown
from reach_flow.core.errors import Detour, ReachFlowError, StepError, Stopped
from reach_flow.core.kind import Service
from reach_flow.core.secrets import Secrets, guess_secrets
from reach_flow.engine.services import Services
from reach_flow.models.chat import TransportError

_POLL_SECONDS = 0.1
_IDLE_SECONDS = 30
_TICKET_SECONDS = 1


class _Guest:
    """What a worker keeps for one run."""

    def __init__(self, setting: Setting, scratch: str) -> None:
        self.is_shared = os.path.exists(setting.probe)
        self.root = Path(setting.root) if self.is_shared else Path(scratch, "reach-flow", setting.run)
        self.services = Services()
        self.tasks: dict[int, asyncio.Task[Done]] = {}
        self.cancelled: set[int] = set()
        self.is_interrupted = False
        self.used_at = time.monotonic()
        self._environments: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}

    def environment(self, setting: Setting) -> dict[str, str]:
        """The same object each time, by which pools know it again."""
        key = tuple(setting.environment.items())
        if key not in self._environments:
            self._environments[key] = {**os.environ, **setting.environment}
        return self._environments[key]


_guests: dict[str, _Guest] = {}


class _Context(Struct):
    """As much of a `StepContext` as the work that travels asks for."""

    guest: _Guest
    setting: Setting
    job: Job
    logs: list[tuple[str, str]]
    fresh_code: None = None
    is_alone: bool = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.job if name in ("address", "idempotency_key") else self.setting, name)

    @property
    def root(self) -> Path:
        return self.guest.root

    @property
    def state(self) -> Path:
        return Path(self.setting.state) if self.guest.is_shared else self.root / "var"

    @property
    def session_dir(self) -> Path:
        (folder := self.state / "sessions" / self.setting.session_id).mkdir(
            0o700, parents=True, exist_ok=True
        )
        return folder

    @property
    def environment(self) -> dict[str, str]:
        return self.guest.environment(self.setting)

    def service[S: Service](self, factory: Callable[[], S]) -> S:
        return self.guest.services.get(factory)

    def log(self, text: str, stream: str = "stderr") -> None:
        self.logs.append((stream, text))

    def notice(self, text: str) -> None:
        self.log(text, "notice")

    def hide(self, text: str) -> str:
        return Secrets(guess_secrets(self.environment)).mask(text)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="reach-flow", daemon=True).start()
    return loop


@cache
def own_version() -> str:
    return version("reach-flow")


_starting = threading.Lock()


def perform(packed: bytes) -> bytes:
    """The Dask task. Its argument is opaque, so the scheduler needs no reach-flow."""
    batch: Batch = pickle.loads(packed)
    worker, key, began = get_worker(), thread_state.key, time.monotonic()
    with _starting:
        loop = _loop()
        if (guest := _guests.get(batch.setting.run)) is None:
            guest = _guests[batch.setting.run] = _Guest(batch.setting, worker.local_directory)
        guest.used_at = time.monotonic()
        has_code = guest.is_shared or _lay_out_code(guest.root, batch)
    name = str(worker.name) if isinstance(worker.name, str) else worker.address
    if not has_code:
        return pickle.dumps(Answer(name, 0, None))
    if refusal := _refusal(batch, guest, name):
        return pickle.dumps(Answer(name, 0, [Done(None, Thrown.of(refusal), []) for _ in batch.jobs]))
    if batch.makes_room:
        secede()
    running = asyncio.run_coroutine_threadsafe(_run_batch(guest, batch), loop)
    while not wait([running], _POLL_SECONDS).done:
        # Dask cannot stop a thread. It marks the task when the run lets go of it, or dies.
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled" or worker.status.name.startswith("clos"):
            cancel(batch.setting.run, [job.id for job in batch.jobs])
    return pickle.dumps(Answer(name, time.monotonic() - began, running.result()))


def _lay_out_code(root: Path, batch: Batch) -> bool:
    root.mkdir(parents=True, exist_ok=True)
    for name, (content, mode) in (batch.files or {}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (draft := root / f"{name}.draft").write_bytes(content)
        draft.chmod(mode)
        draft.replace(root / name)
    return batch.files is not None or all(
        (root / name).is_file() and hashlib.sha256((root / name).read_bytes()).hexdigest() == digest
        for name, digest in batch.setting.code.items()
    )


def _refusal(batch: Batch, guest: _Guest, worker: str) -> StepError | None:
    if own_version() != batch.setting.version:
        return wrong_version(worker, own_version(), batch.setting.version)
    for job in () if guest.is_shared else batch.jobs:
        if job.data_file:
            return not_shared(worker, job.data_file, batch.setting.root)
    if batch.ticket:
        try:
            Queue(batch.ticket).get(timeout=_TICKET_SECONDS)
        except TimeoutError:
            # Dask is running the task again, which an effect must not allow.
            return StepError("the worker that it had started on was lost")
    return None


def wrong_version(worker: str, theirs: str | None, ours: str) -> StepError:
    has = f"reach-flow {theirs}" if theirs else "no reach-flow"
    return StepError(
        f"the worker {worker} has {has}", fix=f"install reach-flow {ours} there", fatal=True, happened=False
    )


def not_shared(worker: str, data_file: str, root: str) -> StepError:
    message = f"it needs {data_file}, but the worker {worker} does not see the project's folder"
    fix = f"share {root} with the workers under that path, or give the step `cluster: false`"
    return StepError(message, fix=fix, fatal=True, happened=False)


async def _run_batch(guest: _Guest, batch: Batch) -> list[Done]:
    for job in batch.jobs:
        guest.tasks[job.id] = asyncio.create_task(_run_job(_Context(guest, batch.setting, job, [])))
    ends = await asyncio.gather(*(guest.tasks[job.id] for job in batch.jobs), return_exceptions=True)
    for job in batch.jobs:
        guest.tasks.pop(job.id, None)
    guest.used_at = time.monotonic()
    asyncio.get_running_loop().call_later(_IDLE_SECONDS + 1, _leave_if_idle, batch.setting.run)
    return [end if isinstance(end, Done) else Done(None, Thrown.of(Stopped()), []) for end in ends]


async def _run_job(ctx: _Context) -> Done:
    try:
        if ctx.job.id in ctx.guest.cancelled or ctx.guest.is_interrupted:
            raise Stopped
        return Done(await ctx.job.work(*ctx.job.arguments, ctx), None, ctx.logs)
    except (ReachFlowError, Detour, TransportError) as error:
        return Done(None, Thrown.of(error), ctx.logs)
    except asyncio.CancelledError:
        return Done(None, Thrown.of(Stopped()), ctx.logs)
    except Exception as error:
        return Done(None, Thrown.of(StepError(f"{type(error).__name__}: {error}")), ctx.logs)


def cancel(run: str, jobs: list[int]) -> None:
    def cancel_tasks(guest: _Guest) -> None:
        for job in set(jobs) - guest.cancelled:
            guest.cancelled.add(job)
            if task := guest.tasks.get(job):
                task.cancel()

    if guest := _guests.get(run):
        _loop().call_soon_threadsafe(cancel_tasks, guest)


def interrupt(run: str, signal_number: int) -> None:
    if guest := _guests.get(run):
        guest.is_interrupted = True
        _loop().call_soon_threadsafe(guest.services.interrupt, signal_number)


def leave(run: str) -> None:
    if guest := _guests.pop(run, None):
        asyncio.run_coroutine_threadsafe(_close(guest), _loop())


def _leave_if_idle(run: str) -> None:
    """A run that was killed says no goodbye."""
    with _starting:
        if (
            (guest := _guests.get(run))
            and not guest.tasks
            and time.monotonic() - guest.used_at > _IDLE_SECONDS
        ):
            leave(run)


async def _close(guest: _Guest) -> None:
    for task in guest.tasks.values():
        task.cancel()
    await asyncio.gather(*guest.tasks.values(), return_exceptions=True)
    await guest.services.close()
    if not guest.is_shared:
        shutil.rmtree(guest.root, ignore_errors=True)
