"""Has cron call a schedule, says how each one is doing, and takes one out again."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from reach_flow.control.opening import Loaded, database_of, hold_schedule, load, place_of, schedule_of
from reach_flow.control.requests import Place, RunRequest
from reach_flow.control.requirements import model_keys
from reach_flow.core.errors import ReachFlowError, UsageError
from reach_flow.core.names import suggest
from reach_flow.core.values import decode, encode
from reach_flow.schedule import crontab
from reach_flow.schedule.launcher import CARRIED, Launcher
from reach_flow.store.database import Database
from reach_flow.store.queries import Row
from reach_flow.store.schedules import (
    ScheduleState,
    all_schedules,
    find_tick,
    saving_schedule,
    unfinished_ticks,
)
from reach_flow.store.sessions import true_status
from reach_flow.workflow.inputs import bind_inputs
from reach_flow.workflow.project import Project, read_dotenv
from reach_flow.workflow.schedule import Schedule
lazy from reach_flow.control.agenda import Agenda
lazy from reach_flow.schedule.ticks import Ticks

_GRACE_SECONDS = 600
_SET_BY_CRON = ("HOME", "LOGNAME", "SHELL")
_READ_BY_A_TEMPLATE = re.compile(r"""\benv(?:\.|\[["'])(\w+)""")


def install_schedule(request: RunRequest, target: Literal["crontab", "print", "systemd"]) -> Row:
    """Inputs and the model are kept with the schedule's state, so no script holds them."""
    loaded = load(request)
    project, workflow = loaded.project, loaded.workflow
    if workflow.schedule is None and request.schedule is None:
        raise UsageError(
            f"{workflow.path.name} has no schedule", fix='add `schedule: "@daily"` or --schedule'
        )
    with database_of(loaded) as database:
        schedule = schedule_of(loaded, database, request)
        if schedule is None:
            raise UsageError(f'"{request.session}" is one tick', fix="give -s the name before the @")
        agenda = Agenda(schedule, loaded, database, request, dry=True)
        launcher = Launcher(project.state, agenda.name)
        line = None if target == "systemd" else crontab.line_for(launcher.script, launcher.key)
        if target == "crontab":
            # Nothing is changed if it cannot be read.
            crontab.installed_keys()
        with hold_schedule(database, agenda.name):
            state = _updated(agenda, loaded, request.model)
            database.commit([saving_schedule(state)])
    arguments = ["run", str(workflow.path), f"--session={state.name}", "-C", str(project.root)]
    arguments += ["--state", str(project.state), *["--schedule", schedule.cron] * bool(request.schedule)]
    launcher.write(project.root, arguments)
    return {
        "name": state.name,
        "changed": target == "crontab" and crontab.put(launcher.key, line),
        "line": line,
        "units": launcher.systemd_units() if target == "systemd" else {},
        "log": str(launcher.log),
        "next": agenda.ticks.label(next(agenda.ticks.after(agenda.now))),
        "only_in_shell": _only_in_shell(loaded, state),
        "env_file": str(project.root / ".env"),
    }


def _updated(agenda: Agenda, loaded: Loaded, model: str | None) -> ScheduleState:
    state, declared = agenda.read_state(), loaded.workflow.inputs
    given = {name: value for name, value in decode(state.inputs).items() if name in declared}
    given |= decode(loaded.secrets.seal(loaded.given))
    bind_inputs(declared, given, "-i NAME=VALUE")
    state.inputs, state.model = encode(given).decode(), model or state.model
    state.cron, state.timezone = agenda.schedule.cron, agenda.schedule.timezone
    state.path, state.root = place_of(loaded)
    return state


def _only_in_shell(loaded: Loaded, state: ScheduleState) -> list[str]:
    """The variables that the workflow seems to need, and that cron will not have."""
    needed = {name for name in os.environ if name.startswith("REACH_FLOW_") and name != "REACH_FLOW_STATE"}
    needed.update(re.findall(r"⟦secret:(\w+)", state.inputs), model_keys(loaded.workflow))
    for workflow in loaded.workflow.with_those_called():
        needed.update(
            workflow.secrets, _READ_BY_A_TEMPLATE.findall(workflow.path.read_text(errors="replace"))
        )
        # A template may choose any of them.
        needed.update(entry.api_key_env for entry in workflow.settings.models.values() if entry.api_key_env)
    from_file = read_dotenv(loaded.project.root / ".env")
    return sorted(
        name for name in needed & os.environ.keys() - {*CARRIED, *_SET_BY_CRON} if not from_file.get(name)
    )


def remove_schedule(place: Place, name: str) -> bool:
    """Whether the crontab had it. Its ticks and its log stay."""
    project = place.project()
    launcher = Launcher(project.state, name)
    if was_there := crontab.put(launcher.key, None):
        launcher.script.unlink(missing_ok=True)
    elif name not in (names := [row["name"] for row in schedules_of(project)]):
        raise UsageError(f'there is no schedule "{name}" here', fix=suggest(name, names, "schedules"))
    return was_there


def list_schedules(place: Place) -> list[Row]:
    return list(schedules_of(place.project()))


def schedules_of(project: Project) -> Iterator[Row]:
    if not project.database.exists():
        return
    keys = None
    with suppress(ReachFlowError):
        keys = crontab.installed_keys()
    with Database(project.database) as database:
        for state in list(all_schedules(database)):
            launcher = Launcher(project.state, state.name)
            ticks, now = Ticks(Schedule(state.cron, state.timezone)), time.time()
            last = find_tick(database, state.name, state.last_tick)
            yield {
                "name": state.name,
                "workflow": state.path,
                "cron": state.cron,
                "timezone": str(ticks.zone),
                "installed": None if keys is None else launcher.key in keys,
                "last": last and last.id,
                "status": last and true_status(database, last.id, last.status),
                "next": ticks.label(next(ticks.after(now))),
                "called_at": ticks.with_offset(int(state.called_at)) if state.called_at else None,
                "stopped": _has_stopped(database, state, launcher, ticks, now),
                "log": str(launcher.log) if launcher.log.exists() else None,
            }


def _has_stopped(
    database: Database, state: ScheduleState, launcher: Launcher, ticks: Ticks, now: float
) -> bool:
    """A tick came and no call followed. Calls during a run are turned away, and leave no trace."""
    last = find_tick(database, state.name, state.last_tick)
    written_at = launcher.script.stat().st_mtime if launcher.script.exists() else 0
    since = max(state.called_at, last.updated_at if last else 0) or written_at
    if not since or next(ticks.after(since)) + _GRACE_SECONDS > now:
        return False
    unfinished = unfinished_ticks(database, state.name)
    return all(true_status(database, each.id, each.status) != "running" for each in unfinished)
