"""One run: hold a session, take it to its next outcome, and record that."""

import time

from msgspec import structs

from reach_flow.control.opening import Opened, opened_session
from reach_flow.control.requests import RunRequest, RunResult
from reach_flow.core.events import Listener, RunEnded, RunStarted
from reach_flow.core.fault_points import fault_point
from reach_flow.engine.driver import Stopper, drive
from reach_flow.engine.run import Run
from reach_flow.engine.services import Services
from reach_flow.store.journal import Journal
from reach_flow.store.sessions import save_session


async def run_session(request: RunRequest, listener: Listener, stopper: Stopper) -> RunResult:
    began, services = time.monotonic(), Services()
    try:
        with opened_session(request, services) as opened:
            result = await _advance(opened, services, listener, stopper)
    finally:
        await services.close()
    result.duration_ms = round((time.monotonic() - began) * 1000)
    listener(
        RunEnded("", result.status, result.counts, result.usage, result.duration_ms / 1000, result.error)
    )
    return result


async def _advance(opened: Opened, services: Services, listener: Listener, stopper: Stopper) -> RunResult:
    database, session = opened.database, opened.session
    was = session.status
    session.status, session.error = "running", None
    save_session(database, session)
    fault_point("after_start")
    listener(RunStarted("", session.id, session.workflow, was))
    journal = Journal(database, session.number)
    run = Run(
        opened.project, structs.replace(session, status=was), journal, opened.secrets, listener, services
    )
    ending = await drive(run, opened.workflow, opened.inputs, stopper)
    session.status, session.error = ending.status, ending.error
    save_session(database, session)
    return RunResult(session.id, ending.status, ending.output, run.counts, run.spending, error=ending.error)
