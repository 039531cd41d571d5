"""What a run would do, and what that would cost."""

from collections import Counter
from collections.abc import Iterable

from msgspec import structs

from reach_flow.control.opening import Opened, database_of, load, opened_session, schedule_of
from reach_flow.control.requests import RunRequest
from reach_flow.core import addresses
from reach_flow.core.events import Counts, Event, Listener, Notice, Spared
from reach_flow.engine.planning import MAY_RUN, RUNS, Entry, Plan
from reach_flow.engine.reasons import summarise
from reach_flow.engine.run import Run
from reach_flow.engine.services import Services
from reach_flow.engine.steering import Flags, Steering
from reach_flow.engine.whole import walk_whole
from reach_flow.store.journal import Journal
from reach_flow.store.queries import Row
lazy from reach_flow.control.agenda import Agenda
lazy from reach_flow.control.ticking import foresee_ticks


async def plan_session(request: RunRequest) -> Row:
    """Under a schedule, the steps are those of the first tick that is due."""
    loaded = load(request)
    with database_of(loaded, dry=True) as database:
        schedule, tick, about = schedule_of(loaded, database, request), None, {}
        if schedule:
            agenda = Agenda(schedule, loaded, database, request, dry=True)
            due, ticks = foresee_ticks(agenda)
            about = {"schedule": ticks | {"remarks": agenda.remarks}}
            if not due:
                return _as_row(None, {}, Counts(), None, []) | about
            request, loaded = agenda.request_for(tick := due[0])
        with opened_session(loaded, database, request, dry=True, tick=tick) as opened:
            return await _plan(opened, request) | about


async def _plan(opened: Opened, request: RunRequest) -> Row:
    remarks: list[Event] = []
    services = Services()
    try:
        run = _dry_run(opened, request.flags, services, remarks.append)
        run.steering.apply()
        plan = await _foresee(opened, run)
    finally:
        await services.close()
    run.files.report_excuses()
    session_id = opened.session.id if opened.session.number or request.session else None
    return _as_row(session_id, plan.entries, run.counts, run.steering.paused, remarks)


def _as_row(
    session_id: str | None, entries: dict[str, Entry], counts: Counts, pause: str | None, remarks: list[Event]
) -> Row:
    return {
        "session": session_id,
        "steps": _by_step(entries),
        "reused": counts.reused,
        "skipped": counts.skipped,
        "estimate": total_cost(entries.values()),
        "pause": pause,
        "notes": [str(event) for event in remarks if isinstance(event, Spared | Notice)],
    }


async def foresee_rest(opened: Opened, run: Run, flags: Flags) -> Plan:
    """From where a run is now."""
    run.journal.commit()
    dry_run = _dry_run(opened, flags, run.services, lambda event: None)
    dry_run.began, dry_run.vault = run.began, run.vault.for_plan()
    return await _foresee(opened, dry_run)


def total_cost(entries: Iterable[Entry]) -> Row | None:
    """None if no model would be called."""
    costs = [entry.cost for entry in entries if entry.cost]
    if not costs:
        return None
    known = [cost for cost in costs if cost.tokens is not None]
    is_priced = known and all(cost.usd is not None for cost in known)
    return {
        "calls": len(known),
        "tokens": round(sum(cost.tokens or 0 for cost in known)),
        "usd": round(sum(cost.usd or 0 for cost in known), 8) if is_priced else None,
        "measured": all(cost.is_measured for cost in known),
        "complete": len(known) == len(costs),
    }


def _dry_run(opened: Opened, flags: Flags, services: Services, listener: Listener) -> Run:
    journal = Journal(opened.database, structs.replace(opened.session), dry=True)
    steering = Steering(flags, opened.workflow.block.patterns(), journal)
    return Run(opened.project, journal, opened.secrets, steering, services, listener)


async def _foresee(opened: Opened, dry_run: Run) -> Plan:
    plan = dry_run.plan = Plan(dry_run.journal)
    await walk_whole(dry_run, opened.workflow, opened.inputs)
    return plan


def _by_step(entries: dict[str, Entry]) -> list[Row]:
    """A row for each action that a step's items or rounds have, and a step's rows together."""
    repeats = {
        outer
        for address in entries
        if "#" in address
        for outer in addresses.outer_addresses(address)
        if address[len(outer)] == "#"
    }
    groups: dict[str, dict[str, dict[str, Entry]]] = {}
    for address, entry in entries.items():
        if address in repeats and entry.action in (RUNS, MAY_RUN):
            # Beside the rounds that are foreseen, the step's own entry stands for those after them.
            entry = structs.replace(entry, action=MAY_RUN, reason="more rounds, if `until` does not hold yet")
        groups.setdefault(addresses.plain(entry.pattern), {}).setdefault(entry.action, {})[address] = entry
    return [
        {
            "step": step,
            "action": action,
            "reason": summarise(Counter(entry.reason for entry in members.values())),
            "estimate": total_cost(members.values()),
            "addresses": list(members),
        }
        for step, actions in groups.items()
        for action, members in actions.items()
    ]
