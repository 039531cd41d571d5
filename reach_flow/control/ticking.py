"""One call of a schedule: it does what is due, and is silent if nothing is."""

import time
from collections.abc import Awaitable, Callable
from itertools import islice

from reach_flow.control.agenda import Agenda
from reach_flow.control.opening import Loaded, Opened, hold_schedule, opened_session, place_of
from reach_flow.control.requests import RunRequest, RunResult
from reach_flow.core.events import Listener, Notice
from reach_flow.core.values import decode, encode
from reach_flow.store.database import Database
from reach_flow.store.queries import Row
from reach_flow.store.schedules import find_tick, saving_schedule
from reach_flow.store.sessions import Session
from reach_flow.workflow.inputs import bind_inputs
lazy from reach_flow.control.upkeep import prune_schedule

_COMING_TICKS = 3
_MOST_LISTED = 20
_GRAVITY = ("succeeded", "waiting", "failed", "paused", "cancelled", "interrupted")


async def run_due(
    agenda: Agenda,
    loaded: Loaded,
    database: Database,
    request: RunRequest,
    listener: Listener,
    run_one: Callable[[Opened, RunRequest], Awaitable[RunResult]],
) -> RunResult:
    """The gravest result of the ticks that ran, with the counts and usage of them all."""
    results: list[RunResult] = []
    with hold_schedule(database, agenda.name):
        state, workflow = agenda.read_state(), loaded.workflow
        kept = {name: value for name, value in decode(state.inputs).items() if name in workflow.inputs}
        given = kept | decode(loaded.secrets.seal(loaded.given))
        bind_inputs(workflow.inputs, given, "-i NAME=VALUE")
        state.inputs, state.model = encode(given).decode(), request.model or state.model
        state.cron, state.timezone, state.called_at = (
            agenda.schedule.cron,
            agenda.schedule.timezone,
            time.time(),
        )
        state.path, state.root = place_of(loaded)
        database.commit([saving_schedule(state)])
        for session in agenda.due(state):
            _pass_on_remarks(agenda, listener)
            for_tick, with_inputs = agenda.request_for(session)
            with opened_session(with_inputs, database, for_tick, tick=session) as opened:
                state.last_tick = max(state.last_tick or 0, session.tick or 0)
                opened.also_save = [saving_schedule(state)]
                results.append(await run_one(opened, for_tick))
            if results[-1].status in ("paused", "cancelled", "interrupted"):
                break
        # A call that runs nothing says nothing, since cron would mail it.
        if results:
            _pass_on_remarks(agenda, listener)
        if results and agenda.schedule.keep is not None:
            prune_schedule(loaded.project, database, agenda.name, agenda.now - agenda.schedule.keep)
    return _together(results) if results else _nothing_due(find_tick(database, agenda.name, state.last_tick))


def _pass_on_remarks(agenda: Agenda, listener: Listener) -> None:
    while agenda.remarks:
        listener(Notice("", agenda.remarks.pop()))


def _together(results: list[RunResult]) -> RunResult:
    gravest = max(reversed(results), key=lambda result: _GRAVITY.index(result.status))
    for other in (result for result in results if result is not gravest):
        for total, part in ((gravest.counts, other.counts), (gravest.usage, other.usage)):
            for name in total.__struct_fields__:
                setattr(total, name, getattr(total, name) + getattr(part, name))
        gravest.duration_ms += other.duration_ms
    return gravest


def _nothing_due(last: Session | None) -> RunResult:
    return RunResult(
        last.id if last else None, last.status if last else "succeeded", error=last.error if last else None
    )


def foresee_ticks(agenda: Agenda) -> tuple[list[Session], Row]:
    due = list(islice(agenda.due(agenda.read_state()), _MOST_LISTED))
    return due, {
        "name": agenda.name,
        "cron": agenda.schedule.cron,
        "timezone": str(agenda.ticks.zone),
        "due": [session.id for session in due],
        "next": [agenda.ticks.label(tick) for tick in islice(agenda.ticks.after(agenda.now), _COMING_TICKS)],
    }
