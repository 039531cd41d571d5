"""`--cluster`. Without it, nothing of Dask is imported."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec

from reach_flow.core.errors import UsageError
from reach_flow.workflow.project import Project
lazy from reach_flow.cluster.connection import connected
lazy from reach_flow.cluster.dispatch import Dispatcher
lazy from reach_flow.engine.run import Cluster


@asynccontextmanager
async def cluster_at(address: str | None, project: Project) -> AsyncIterator[Cluster | None]:
    if address is None:
        yield None
        return
    if find_spec("distributed") is None:
        raise UsageError("--cluster needs Dask", fix="install reach-flow with its `cluster` extra")
    async with connected(address, project) as connection:
        dispatcher = Dispatcher(connection)
        try:
            yield dispatcher
        finally:
            await dispatcher.close()
