"""Checks of the machine, the state and the workflows. None uses the network."""

import os
import re
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from msgspec import Struct

from reach_flow.control.installing import schedules_of
from reach_flow.control.requests import Place
from reach_flow.control.requirements import leaves_of, model_keys, programs
from reach_flow.core.errors import ReachFlowError, WorkflowError, how_to_install
from reach_flow.core.source import Fault
from reach_flow.steps.registry import Kinds
from reach_flow.store.database import Database
from reach_flow.workflow.loader import load_workflow
from reach_flow.workflow.project import Project
from reach_flow.workflow.settings import settings_from_files, with_overrides
lazy from reach_flow.system import sandbox

_LITTLE_SPACE = 200_000_000
_EXTRAS = {
    "mcp": ("mcp",),
    "sql": ("psycopg", "pymysql"),
    "cluster": ("distributed",),
    "otel": ("opentelemetry", "opentelemetry.sdk", "opentelemetry.exporter"),
}
_HAS_STEPS = re.compile(rb"""^steps\s*:|\A\s*\{.*\bsteps"?\s*:""", re.MULTILINE)


class Finding(Struct, frozen=True):
    level: Literal["ok", "warning", "fault"]
    subject: str
    message: str
    fix: str = ""


def examine(place: Place) -> list[Finding]:
    project = place.project()
    findings = list(_machine(project))
    for subject, check in (("state", _state), ("settings", _settings), ("schedules", _schedules)):
        findings += _caught(subject, check, project)
    for path in _workflow_files(project):
        findings += _caught(str(path.relative_to(project.root)), _workflow, project, path)
    return findings


def _caught(subject: str, check: Callable[..., Iterator[Finding]], *arguments: object) -> Iterator[Finding]:
    try:
        yield from check(*arguments)
    except ReachFlowError as error:
        yield from (Finding("fault", subject, fault.headline(), fault.fix) for fault in error.faults)
    except OSError as error:
        yield Finding("fault", subject, str(error))


def _machine(project: Project) -> Iterator[Finding]:
    yield Finding("ok", "python", sys.version.split()[0])
    if sqlite3.sqlite_version_info < (3, 35):
        yield Finding("fault", "sqlite", f"{sqlite3.sqlite_version} is too old", "use 3.35 or later")
    else:
        yield Finding("ok", "sqlite", sqlite3.sqlite_version)
    wanted = project.environment.get("REACH_FLOW_SANDBOX")
    if usable := [each for each in sandbox.available() if not wanted or each == wanted]:
        yield Finding("ok", "sandbox", usable[0])
    else:
        message = f"{wanted or 'a sandbox'} is not available, so sandboxed steps and tools will fail"
        yield Finding("warning", "sandbox", message, "install bubblewrap")
    for extra, modules in _EXTRAS.items():
        yield Finding(
            "ok", f"extra {extra}", "installed" if all(map(find_spec, modules)) else "not installed"
        )


def _state(project: Project) -> Iterator[Finding]:
    folder = next(each for each in (project.state, *project.state.parents) if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        yield Finding("fault", "state", f"cannot write in {folder}", "change its owner, or use --state DIR")
        return
    free = shutil.disk_usage(folder).free
    space = f"{free // 1_000_000:,} MB free for {project.state}"
    if free < _LITTLE_SPACE:
        yield Finding("warning", "disk", f"only {space}", "make room, as with `reach-flow gc`")
    else:
        yield Finding("ok", "disk", space)
    for path in (project.database, project.root / ".env"):
        if path.exists() and path.stat().st_mode & 0o077:
            yield Finding("warning", "permissions", f"{path} is open to other users", "chmod 600 it")
    if not project.database.exists():
        yield Finding("ok", "state", "no database yet")
        return
    with Database(project.database) as database:
        (verdict,) = database.row("PRAGMA integrity_check(1)")
    if verdict == "ok":
        yield Finding("ok", "state", "the database is intact")
    else:
        yield Finding("fault", "state", f"{project.database} is damaged: {verdict}", "restore a backup")


def _settings(project: Project) -> Iterator[Finding]:
    faults: list[Fault] = []
    settings = with_overrides(settings_from_files(project, faults), project.environment, None)
    if faults:
        raise WorkflowError(faults)
    yield Finding("ok", "settings", f"default model: {settings.model or 'none'}")


def _schedules(project: Project) -> Iterator[Finding]:
    for row in schedules_of(project):
        subject = f"schedule {row['name']}"
        if row["stopped"]:
            message = f"not called since {row['called_at'] or 'it was installed'}"
            fix = f"see that cron runs{', and read ' + row['log'] if row['log'] else ''}"
            if row["installed"]:
                yield Finding("fault", subject, message, fix)
            else:
                yield Finding(
                    "warning", subject, message, "if it is still wanted: reach-flow schedule install"
                )
        elif row["status"] in ("failed", "waiting"):
            yield Finding("warning", subject, f"last tick: {row['status']}", f"reach-flow show {row['last']}")
        else:
            yield Finding("ok", subject, f"the next tick is {row['next']}")


def _workflow_files(project: Project) -> Iterator[Path]:
    """YAML files with `steps` at the top, outside hidden folders, environments and the state."""
    for folder, inner, names in os.walk(project.root):
        inner[:] = sorted(
            name
            for name in inner
            if not (name.startswith(".") or name == "node_modules" or Path(folder, name) == project.state)
            and not os.path.exists(Path(folder, name, "pyvenv.cfg"))
        )
        for path in (Path(folder, name) for name in sorted(names) if name.endswith((".yaml", ".yml"))):
            if os.path.isfile(path) and os.access(path, os.R_OK) and _HAS_STEPS.search(path.read_bytes()):
                yield path


def _workflow(project: Project, path: Path) -> Iterator[Finding]:
    subject, environment = str(path.relative_to(project.root)), project.environment
    try:
        workflow = load_workflow(path, project, Kinds(), None)
    except WorkflowError as error:
        # Sound, if it is meant to be run with --model.
        if not all(fault.message.endswith("no model is set") for fault in error.faults):
            raise
        yield Finding("warning", subject, "no model is set", "set `defaults.model`, or run it with --model")
        return
    secrets = {name for each in workflow.with_those_called() for name in each.secrets}
    wants = [
        (f"the {what} {name} is not set", f"add it to {project.root / '.env'}")
        for what, names in (("secret", secrets), ("model key", model_keys(workflow) - secrets))
        for name in sorted(names)
        if not environment.get(name)
    ]
    wants += [
        (f"the program {name} is not on PATH", "install it")
        for name in sorted(programs(workflow))
        if not shutil.which(name, path=environment.get("PATH"))
    ]
    if any(leaf.name == "mcp" for leaf in leaves_of(workflow)) and not find_spec("mcp"):
        wants.append(("the extra mcp is not installed", how_to_install("mcp")))
    yield from [Finding("warning", subject, *want) for want in wants] or [Finding("ok", subject, "valid")]
