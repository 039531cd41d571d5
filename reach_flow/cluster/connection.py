"""A run's connection to a cluster, and what it has learned about the workers."""

import asyncio
import logging
import warnings
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from distributed import Client
from msgspec import Struct

from reach_flow.cluster.local import local_cluster
from reach_flow.cluster.probes import placed_probe
from reach_flow.cluster.remote import own_version, wrong_version
from reach_flow.core.errors import UsageError
from reach_flow.workflow.project import Project

_CONNECT_SECONDS = 10


class Connection(Struct):
    client: Any
    address: str
    probe: Path
    slots: int
    resources: list[dict[str, float]]
    """Those of each worker."""
    unshared: list[str]
    """The workers that do not see the project's folder."""
    is_private: bool
    """Nothing that is sent leaves this machine unencrypted."""


@asynccontextmanager
async def connected(address: str, project: Project) -> AsyncIterator[Connection]:
    # What Dask would say, the run says better.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module=r"distributed\b")
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(_client(address))
        probe = stack.enter_context(placed_probe(project))
        yield await _surveyed(client, address, probe)


@asynccontextmanager
async def _client(address: str) -> AsyncIterator[Any]:
    async with AsyncExitStack() as stack:
        target = await stack.enter_async_context(local_cluster()) if address == "local" else address
        try:
            client = await Client(target, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError, TypeError) as error:
            fix = "give `local`, or the address of a running scheduler, such as tcp://scheduler:8786"
            raise UsageError(f"cannot join the cluster at {address}: {error}", fix=fix) from None
        try:
            yield client
        finally:
            with suppress(OSError, TimeoutError):
                await asyncio.wait_for(client.close(), 3)


async def _surveyed(client: Any, address: str, probe: Path) -> Connection:
    try:
        await client.wait_for_workers(1, timeout=_CONNECT_SECONDS * 3)
    except TimeoutError:
        raise UsageError(
            f"the cluster at {address} has no workers", fix=f"start some: dask worker {address}"
        ) from None

    # Defined here so that it travels by value, to workers that may have no reach-flow.
    def look(path: str) -> tuple[str | None, bool]:
        from importlib.metadata import version
        from importlib.util import find_spec
        from os.path import exists

        return version("reach-flow") if find_spec("reach_flow") else None, exists(path)

    seen = await client.run(look, str(probe))
    for worker, (their_version, _) in seen.items():
        if their_version != own_version():
            error = wrong_version(worker, their_version, own_version())
            raise UsageError(error.message, fix=error.fix)
    workers = (await client.scheduler.identity(n_workers=-1))["workers"]
    ends = [client.scheduler.address, *workers]
    return Connection(
        client,
        address,
        probe,
        slots=sum(worker["nthreads"] for worker in workers.values()),
        resources=[worker["resources"] for worker in workers.values()],
        unshared=[worker for worker, (_, is_shared) in seen.items() if not is_shared],
        is_private=all(map(is_private, ends)),
    )


def is_private(address: str) -> bool:
    parts = urlsplit(address)
    with suppress(ValueError):
        return (
            parts.scheme in ("tls", "wss")
            or parts.hostname == "localhost"
            or ip_address(parts.hostname or "").is_loopback
        )
    return False
