"""`--cluster local`: a scheduler in this process, and a worker for each core."""

import asyncio
import logging
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import dask
from distributed import LocalCluster

from reach_flow.core.errors import UsageError

_START_SECONDS = 120
_GOODBYE_SECONDS = 3
_QUIET = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


@asynccontextmanager
async def local_cluster() -> AsyncIterator[str]:
    """Gives the scheduler's address, once every worker has joined."""
    cores = os.process_cpu_count() or 1
    with dask.config.set(_QUIET):
        config = dask.config.serialize(dask.config.config)
        cluster = await LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            asynchronous=True,
        )
    workers = None
    try:
        workers = _start_workers(cluster.scheduler_address, cores, config)
        while len(cluster.scheduler.workers) < cores:
            if workers.poll() is not None:
                fix = "run `dask scheduler` and `dask worker` yourself, which say why"
                raise UsageError("the workers of the local cluster did not start", fix=fix)
            await asyncio.sleep(0.02)
        yield cluster.scheduler_address
    finally:
        try:
            await cluster.close()
        finally:
            if workers:
                await asyncio.to_thread(_stop, workers)


def _start_workers(scheduler: str, count: int, config: str) -> subprocess.Popen[bytes]:
    """Dask's own would import the caller's script again, and get the terminal's Ctrl-C before their steps."""
    options = f"--nworkers {count} --nthreads 1 --death-timeout {_START_SECONDS} --no-dashboard"
    options += " --host 127.0.0.1 --dashboard-address 127.0.0.1:0"
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "distributed.cli.dask_worker", scheduler, *options.split()],
        env={**os.environ, "DASK_INTERNAL_INHERIT_CONFIG": config},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _stop(workers: subprocess.Popen[bytes]) -> None:
    try:
        workers.wait(_GOODBYE_SECONDS)
    except subprocess.TimeoutExpired:
        # Its leader has not been reaped, so the group is still the one made above.
        os.killpg(workers.pid, signal.SIGKILL)
        workers.wait()
