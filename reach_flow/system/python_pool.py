"""The service that calls the user's Python functions in worker processes."""

import asyncio
import marshal
import os
import signal
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from reach_flow.core.errors import StepError, Stopped
from reach_flow.core.limits import output_too_large
from reach_flow.core.values import Json, decode, encode
from reach_flow.system.children import Children
from reach_flow.system.python_worker import DIED, LOST, Log, PythonWorker, Reply
from reach_flow.system.standalone import wire

# A function that computes for longer than this gains from more processes; threads only help it to wait.
_HEAVY_CPU_SECONDS = 0.005
# How long `atexit` handlers and threads may take when the run ends.
_EXIT_SECONDS = 2
# Marshalled data and its JSON differ in size by less than this factor, either way.
_SIZE_FACTOR = 8
# Variables that a process reads only as it starts.
_START_UP_VARIABLES = ("PYTHON", "LD_", "DYLD_", "LC_", "LANG", "TZ", "HOME", "MALLOC_", "GLIBC_")


class Function(Struct, frozen=True, gc=False):
    reference: str
    """`file.py:name` or `module:name`."""
    root: Path
    folder: Path
    """Importable, as the root is."""
    environment: Mapping[str, str]
    code: Mapping[str, str]
    """The digests of its files as they are now."""


class _Team:
    """The workers for one folder and environment, which can share what they have imported."""

    def __init__(self, function: Function) -> None:
        self.environment = function.environment
        self.shared: list[PythonWorker] = []
        self.idle_loners: list[PythonWorker] = []
        self.code = dict(function.code)

    def has_other_version(self, code: Mapping[str, str]) -> bool:
        return any(self.code.setdefault(name, digest) != digest for name, digest in code.items())


class PythonPool:
    def __init__(self) -> None:
        self._children = Children()
        self._teams: dict[Path, list[_Team]] = {}
        self._workers: set[PythonWorker] = set()
        self._spare: tuple[PythonWorker, dict[str, str]] | None = None
        self._heavy_functions: set[str] = set()
        self._moving_functions: set[str] = set()
        self._cores = os.process_cpu_count() or 1

    def warm_up(self) -> None:
        """Start a worker now, so that it is ready by the first call."""
        # Relative folders in PYTHONPATH start at the root, which is not known yet.
        if not self._workers and all(map(os.path.isabs, os.environ.get("PYTHONPATH", "/").split(os.pathsep))):
            self._spare = self._start(Path(os.sep), os.environ), _start_up_variables(os.environ)

    async def call(
        self,
        function: Function,
        arguments: dict[str, Json],
        *,
        isolated: bool,
        max_output: int,
        log: Log,
        is_alone: bool = False,
    ) -> Json:
        """Return what the function does, or raise `StepError` or `Stopped`. Cancelling kills its worker."""
        packed = _marshalled(arguments)
        isolated = isolated or function.reference in self._moving_functions
        while True:
            team = self._team(function)
            worker = self._loner(team, function) if isolated else self._shared(team, function)
            replied = worker.call(function.reference, packed, _SIZE_FACTOR * max_output, log)
            if is_alone:
                worker.wait_a_moment()
            try:
                reply = await replied
            except asyncio.CancelledError:
                await worker.kill()
                raise
            if isolated and worker.takes_calls:
                team.idle_loners.append(worker)
            if reply.cpu_seconds > _HEAVY_CPU_SECONDS:
                self._heavy_functions.add(function.reference)
            elif self._heavy_functions:
                self._heavy_functions.discard(function.reference)
            if reply.kind == LOST:
                log(
                    "its Python process died with several calls in it; this one runs again, alone\n", "stderr"
                )
            elif reply.kind == wire.WOULD_MOVE:
                self._moving_functions.add(function.reference)
                log("its os.chdir would have moved other calls too; it runs again, alone\n", "stderr")
            elif reply.kind != wire.NOT_CALLED:
                return _output(reply, worker, function.reference, max_output)
            isolated = True

    def interrupt(self, signal_number: int) -> None:
        busy = [worker for worker in self._workers if worker.calls]
        for worker in busy:
            worker.expect_interrupt()
        self._children.signal([worker.child for worker in busy], signal_number)

    async def close(self) -> None:
        try:
            for worker in self._workers:
                worker.retire()
            unused = self._spare and self._spare[0]
            exits = [worker.child.ended for worker in self._workers if not (worker.calls or worker is unused)]
            if exits:
                await asyncio.wait(exits, timeout=_EXIT_SECONDS)
        finally:
            await self._children.close()

    def _team(self, function: Function) -> _Team:
        teams = self._teams.setdefault(function.folder, [])
        for team in teams:
            if team.environment is function.environment or team.environment == function.environment:
                if function.code.items() <= team.code.items() or not team.has_other_version(function.code):
                    return team
                teams.remove(team)
                for worker in team.shared + team.idle_loners:
                    worker.retire()
                break
        teams.append(_Team(function))
        return teams[-1]

    def _loner(self, team: _Team, function: Function) -> PythonWorker:
        while team.idle_loners:
            if (worker := team.idle_loners.pop()).takes_calls:
                return worker
        return self._new_worker(function)

    def _shared(self, team: _Team, function: Function) -> PythonWorker:
        is_heavy = function.reference in self._heavy_functions
        if team.shared and team.shared[0].takes_calls and not is_heavy:
            return team.shared[0]
        workers = team.shared = [worker for worker in team.shared if worker.takes_calls]
        if not workers or (is_heavy and len(workers) < self._cores and all(each.calls for each in workers)):
            workers.append(self._new_worker(function))
        return min(workers, key=lambda worker: len(worker.calls))

    def _new_worker(self, function: Function) -> PythonWorker:
        spare, variables = self._spare or (None, None)
        if spare and spare.takes_calls and variables == _start_up_variables(function.environment):
            worker, self._spare = spare, None
        else:
            worker = self._start(function.root, function.environment)
        worker.set_up(function.root, function.folder, function.environment)
        return worker

    def _start(self, cwd: Path, environment: Mapping[str, str]) -> PythonWorker:
        worker = PythonWorker(self._children, cwd, environment)
        self._workers.add(worker)
        worker.child.ended.add_done_callback(lambda _: self._workers.discard(worker))
        return worker


def _start_up_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name.startswith(_START_UP_VARIABLES)}


def _marshalled(arguments: dict[str, Json]) -> bytes:
    # Each call's arguments are packed apart and without back-references, so no two values are one object.
    try:
        return marshal.dumps(arguments, wire.FLAT_MARSHAL)
    except ValueError:
        return marshal.dumps(decode(encode(arguments)), wire.FLAT_MARSHAL)


def _output(reply: Reply, worker: PythonWorker, reference: str, max_output: int) -> Json:
    if reply.kind == wire.RETURNED:
        output = marshal.loads(reply.content)
        if len(reply.content) * _SIZE_FACTOR <= max_output or len(encode(output)) <= max_output:
            return output
    elif reply.kind == wire.FAILED:
        message, fix, detail, permanent = reply.content
        raise StepError(message, fix=fix, detail=detail, permanent=permanent)
    elif reply.kind == wire.INTERRUPTED:
        raise Stopped
    elif reply.kind == DIED:
        raise _death(worker, reference)
    raise output_too_large(max_output)


def _death(worker: PythonWorker, reference: str) -> StepError:
    code, detail = worker.child.exit_code, "\n".join(worker.last_words)
    if worker.child.start_error:
        return StepError(f"cannot start Python for {reference}: {worker.child.start_error}")
    if code >= 0:
        message = f"{reference} ended its Python process with exit code {code}"
        return StepError(
            message, fix="return a value to succeed, or raise an exception to fail", detail=detail
        )
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    if code == -signal.SIGKILL:
        fix = "it may have run out of memory: lower `max_concurrent`, or work on less at a time"
    else:
        fix = 'to see where, set `PYTHONFAULTHANDLER: "1"` in the workflow\'s `env`'
    message = f"the Python process of {reference} was killed by {name} ({signal.strsignal(-code)})"
    return StepError(message, fix=fix, detail=detail)
