"""One job on DBOS: `on_dbos.py JOB SIZE`. It prints the result."""

import asyncio
import os
import sqlite3
import sys
import time

import bodies
import sqlalchemy
from dbos import DBOS, SetWorkflowID

JOB, SIZE = sys.argv[1], int(sys.argv[2])
WORKFLOW_ID = "job"
RECOVERY_QUEUE = "_dbos_internal_queue"
POLL_SECONDS = 0.025


@DBOS.workflow()
def chain(size: int) -> int:
    x = 0
    for _ in range(size):
        x = DBOS.run_step(None, bodies.add_one_in_shell if JOB == "shell" else bodies.add_one, x)
    return x


@DBOS.workflow()
def outputs(size: int) -> int:
    return sum(len(DBOS.run_step(None, bodies.ten_kilobytes)) for _ in range(size))


@DBOS.workflow()
async def fan_out(size: int) -> int:
    """Plain steps on threads, which are quicker than async steps."""
    body, slots = bodies.item_body(JOB), asyncio.Semaphore(bodies.AT_ONCE)

    async def item(x: int) -> int:
        async with slots:
            return await DBOS.run_step_async(None, body, x)

    return await DBOS.run_step_async(None, bodies.total, await asyncio.gather(*map(item, range(size))))


def launch() -> None:
    # With one connection, writers queue in the pool and do not contend for SQLite's lock.
    url = "sqlite:///peer.db"
    engine = sqlalchemy.create_engine(url, pool_size=1, max_overflow=0)

    @sqlalchemy.event.listens_for(engine, "connect")
    def make_durable(connection: sqlite3.Connection, record: object) -> None:
        connection.isolation_level = "IMMEDIATE"
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"
        )

    settings = {"system_database_url": url, "system_database_engine": engine, "enable_otlp": False}
    DBOS(config={"name": "peer", "log_level": "ERROR", "max_executor_threads": bodies.AT_ONCE, **settings})
    DBOS.launch()


def recovered() -> int:
    # Left alone, the recovered workflow would wait a second for its queue's next poll.
    while DBOS.get_workflow_status(WORKFLOW_ID).status in ("PENDING", "ENQUEUED"):
        DBOS.wake_queue(RECOVERY_QUEUE)
        time.sleep(POLL_SECONDS)
    return DBOS.retrieve_workflow(WORKFLOW_ID).get_result()


def result() -> int:
    if JOB == "resume":
        return recovered()
    with SetWorkflowID(WORKFLOW_ID):
        if JOB in ("chain", "shell"):
            return chain(SIZE)
        if JOB == "outputs":
            return outputs(SIZE)
        # Closing the loop would wait for DBOS's threads.
        return asyncio.new_event_loop().run_until_complete(fan_out(SIZE))


if __name__ == "__main__":
    launch()
    print(result(), flush=True)
    # All is committed, and `DBOS.destroy()` would idle for up to a second.
    os._exit(0)
