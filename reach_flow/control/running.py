"""One run: hold a session, take it to its next outcome, and record that."""

import os
import time

from msgspec import UNSET, structs

from reach_flow.control.clustering import cluster_at
from reach_flow.control.opening import Opened, database_of, load, opened_session, schedule_of
from reach_flow.control.requests import RunRequest, RunResult
from reach_flow.core.errors import UsageError
from reach_flow.core.events import Ask, Listener, RunEnded, RunStarted
from reach_flow.core.fault_points import fault_point
from reach_flow.core.values import encode
from reach_flow.engine.services import Services
from reach_flow.engine.steering import Flags, Steering
from reach_flow.engine.stopper import Stopper
from reach_flow.store.decisions import current_user
from reach_flow.store.sessions import save_session
from reach_flow.store.spending import forfeit_leftovers
lazy from reach_flow.control.agenda import Agenda
lazy from reach_flow.control.plans import foresee_rest, total_cost
lazy from reach_flow.control.ticking import run_due
lazy from reach_flow.control.tracing import start_tracing
lazy from reach_flow.engine.driver import drive
lazy from reach_flow.engine.person import Person
lazy from reach_flow.engine.run import Run
lazy from reach_flow.store.journal import Journal

_COLLECTORS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


async def run_session(
    request: RunRequest, listener: Listener, stopper: Stopper, ask: Ask | None = None
) -> RunResult:
    """With `ask`, questions go to a person at once. Without it, the run ends `waiting` for approvals."""
    if request.flags.step and ask is None:
        raise UsageError("--step needs somebody to ask", fix="use --until ID instead")
    services, tracing = Services(), None
    if any(map(os.environ.get, _COLLECTORS)):
        tracing = start_tracing(listener)
    try:
        # The engine is imported after this, while the steps' processes start.
        loaded = load(request, services)
        with database_of(loaded) as database:
            schedule = schedule_of(loaded, database, request)

            async def run_one(opened: Opened, request: RunRequest) -> RunResult:
                async with cluster_at(request.cluster, opened.project) as cluster:
                    run = _start(opened, request.flags, services, listener)
                    run.cluster, run.streams, run.verdict = cluster, request.streams, request.verdict
                    run.most_runs = schedule.max_runs if schedule else 0
                    if ask:
                        run.person = Person(run, ask, lambda: foresee_rest(opened, run, request.flags))
                    if tracing:
                        tracing.follow(run)
                    return await _advance(opened, run, stopper)

            if schedule is None:
                with opened_session(loaded, database, request) as opened:
                    return await run_one(opened, request)
            agenda = Agenda(schedule, loaded, database, request, dry=False)
            return await run_due(agenda, loaded, database, request, listener, run_one)
    finally:
        await services.close()
        if tracing:
            await tracing.close()


async def _advance(opened: Opened, run: Run, stopper: Stopper) -> RunResult:
    began, rest, listener = time.monotonic(), None, run.emit
    ending = await drive(run, opened.workflow, opened.inputs, stopper)
    if run.steering.flags.limit and ending.pause:
        rest = total_cost((await foresee_rest(opened, run, Flags())).entries.values())
    seconds = time.monotonic() - began
    listener(RunEnded("", ending.status, run.counts, run.spending, seconds, ending.error, ending.pause, rest))
    waiting = [{"step": each.address, "reason": each.reason} for each in run.waiting.values()]
    return RunResult(
        opened.session.id,
        ending.status,
        ending.output,
        run.counts,
        run.spending,
        round(seconds * 1000),
        ending.error,
        waiting,
        rest or UNSET,
    )


def _start(opened: Opened, flags: Flags, services: Services, listener: Listener) -> Run:
    session = opened.session
    journal = Journal(opened.database, session)
    steering = Steering(flags, opened.workflow.block.patterns(), journal)
    running = structs.replace(session, status="running", error=None)
    save_session(opened.database, running, opened.also_save)
    session.number = running.number
    fault_point("after_start")
    listener(RunStarted("", session.id, session.workflow, session.status))
    run = Run(opened.project, journal, opened.secrets, steering, services, listener)
    journal.begin_run(current_user(), encode(flags))
    forfeit_leftovers(journal)
    for name in steering.apply():
        run.notice(f"--rerun {name} goes on from where an earlier run left it")
    journal.commit()
    fault_point("after_steering")
    return run
