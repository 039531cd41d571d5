"""One run: hold a session, take it to its next outcome, and record that. Or only foresee it."""

import time
from collections import Counter

from msgspec import structs

from reach_flow.control.opening import Opened, opened_session
from reach_flow.control.requests import RunRequest, RunResult
from reach_flow.core import addresses
from reach_flow.core.errors import UsageError
from reach_flow.core.events import Ask, Event, Listener, Notice, RunEnded, RunStarted, Spared
from reach_flow.core.fault_points import fault_point
from reach_flow.engine.driver import Stopper, drive
from reach_flow.engine.person import Person
from reach_flow.engine.planning import Entry, Plan
from reach_flow.engine.reasons import summarise
from reach_flow.engine.run import Run
from reach_flow.engine.services import Services
from reach_flow.engine.steering import Flags, Steering
from reach_flow.engine.whole import walk_whole
from reach_flow.store.journal import Journal
from reach_flow.store.queries import Row
from reach_flow.store.sessions import save_session


async def run_session(
    request: RunRequest, listener: Listener, stopper: Stopper, ask: Ask | None = None
) -> RunResult:
    """With `ask`, questions go to a person at once. Without it, the run ends `waiting` for approvals."""
    if request.flags.step and ask is None:
        raise UsageError("--step needs somebody to ask", fix="use --until ID instead")
    began, services = time.monotonic(), Services()
    try:
        with opened_session(request, services) as opened:
            run = _start(opened, request.flags, services, listener)
            if ask:
                run.person = Person(run, ask, lambda: _foresee_rest(opened, run))
            ending = await drive(run, opened.workflow, opened.inputs, stopper)
    finally:
        await services.close()
    seconds = time.monotonic() - began
    listener(RunEnded("", ending.status, run.counts, run.spending, seconds, ending.error, ending.pause))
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
    )


def _start(opened: Opened, flags: Flags, services: Services, listener: Listener) -> Run:
    session = opened.session
    journal = Journal(opened.database, session)
    steering = Steering(flags, opened.workflow.block.patterns(), journal)
    running = structs.replace(session, status="running", error=None)
    save_session(opened.database, running)
    session.number = running.number
    fault_point("after_start")
    listener(RunStarted("", session.id, session.workflow, session.status))
    run = Run(opened.project, journal, opened.secrets, steering, services, listener)
    for name in steering.apply():
        run.notice(f"--rerun {name} goes on from where an earlier run left it")
    journal.commit()
    fault_point("after_steering")
    return run


async def plan_session(request: RunRequest) -> Row:
    remarks: list[Event] = []
    services = Services()
    try:
        with opened_session(request, services, dry=True) as opened:
            run = _dry_run(opened, request.flags, services, remarks.append)
            run.steering.apply()
            plan = await _foresee(opened, run)
    finally:
        await services.close()
    run.files.report_excuses()
    return {
        "session": opened.session.id if opened.session.number or request.session else None,
        "steps": _by_step(plan.entries),
        "reused": run.counts.reused,
        "skipped": run.counts.skipped,
        "pause": run.steering.paused,
        "notes": [str(event) for event in remarks if isinstance(event, Spared | Notice)],
    }


def _dry_run(opened: Opened, flags: Flags, services: Services, listener: Listener) -> Run:
    journal = Journal(opened.database, structs.replace(opened.session), dry=True)
    steering = Steering(flags, opened.workflow.block.patterns(), journal)
    return Run(opened.project, journal, opened.secrets, steering, services, listener)


async def _foresee(opened: Opened, dry_run: Run) -> Plan:
    plan = dry_run.plan = Plan()
    await walk_whole(dry_run, opened.workflow, opened.inputs)
    return plan


async def _foresee_rest(opened: Opened, run: Run) -> Plan:
    run.journal.commit()
    dry_run = _dry_run(opened, run.steering.flags, run.services, lambda event: None)
    dry_run.began, dry_run.vault = run.began, run.vault.for_plan()
    return await _foresee(opened, dry_run)


def _by_step(entries: dict[str, Entry]) -> list[Row]:
    groups: dict[tuple[str, str], list[str]] = {}
    for address, entry in entries.items():
        groups.setdefault((addresses.plain(entry.pattern), entry.action), []).append(address)
    rows = []
    for (step, action), members in groups.items():
        redone = [tokens for address in members if (tokens := entries[address].redone_tokens) is not None]
        reason = summarise(Counter(entries[address].reason for address in members))
        calls = {"calls": len(redone), "tokens": sum(redone)} if redone else None
        rows.append({"step": step, "action": action, "reason": reason, "redoes": calls, "addresses": members})
    return rows
