"""From a request to a session that this process holds, with all that a run of it needs."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from msgspec import Struct, structs

from reach_flow.control.given_inputs import given_inputs
from reach_flow.control.requests import RunRequest
from reach_flow.core.errors import SessionBusy, SessionCancelled, StepError, UsageError
from reach_flow.core.names import listed
from reach_flow.core.secrets import Secrets, Unreadable, guess_secrets
from reach_flow.core.values import Json, decode, digest, encode
from reach_flow.engine.services import Services
from reach_flow.steps.registry import Kinds
from reach_flow.store.database import Database, Statement
from reach_flow.store.queries import stored_output
from reach_flow.store.schedules import all_schedules, find_schedule
from reach_flow.store.sessions import Hold, Session, find_session, last_unnamed_session
from reach_flow.workflow.definition import Workflow
from reach_flow.workflow.inputs import bind_inputs
from reach_flow.workflow.loader import load_workflow
from reach_flow.workflow.project import Project
from reach_flow.workflow.schedule import Schedule, parse_cron

_LONGEST_ID_BYTES = 200
_HOW_TO_GIVE = "-i NAME=VALUE"


class Loaded(Struct):
    project: Project
    workflow: Workflow
    secrets: Secrets
    given: dict[str, Json]


class Opened(Struct):
    project: Project
    database: Database
    session: Session
    """Not yet saved. Its status is the one that the last run left; `new` if there was none."""
    workflow: Workflow
    inputs: dict[str, Json]
    secrets: Secrets
    also_save: Sequence[Statement] = ()
    """In the commit that starts the run."""


def load(request: RunRequest, services: Services | None = None) -> Loaded:
    """With `services`, those that the steps will need start meanwhile."""
    if request.session is not None:
        check_session_id(request.session)
    project = request.place.project(request.workflow)
    known = peek(request, project)
    is_busy = known is None or known.status != "succeeded"
    kinds = Kinds(lambda kind: kind.warm_up(services.get) if services and is_busy else None)
    model = request.model or (known.model if known else _model_of_schedule(request, project))
    workflow = load_workflow(request.workflow, project, kinds, model)
    secrets = secrets_of(project, workflow)
    return Loaded(project, workflow, secrets, given_inputs(request, workflow, project, secrets))


@contextmanager
def database_of(loaded: Loaded, dry: bool = False) -> Iterator[Database]:
    """A run that is refused, or only planned, leaves no state behind."""
    with ExitStack() as stack:
        path = loaded.project.database
        if not path.exists():
            bind_inputs(loaded.workflow.inputs, loaded.given, _HOW_TO_GIVE)
            if dry:
                path = Path(stack.enter_context(TemporaryDirectory()), path.name)
        yield stack.enter_context(Database(path))


def schedule_of(loaded: Loaded, database: Database, request: RunRequest) -> Schedule | None:
    """None if the request is about one session."""
    schedule = loaded.workflow.schedule
    if request.schedule is not None:
        try:
            schedule = structs.replace(schedule or Schedule(""), cron=parse_cron(request.schedule))
        except ValueError as error:
            raise UsageError(f"--schedule: {error}") from None
    if schedule and request.session and (named := find_session(database, request.session)) and named.schedule:
        schedule = None
    if request.at and (schedule is None or request.new):
        raise UsageError(
            "--at chooses a tick of a schedule",
            fix="add `schedule` or --schedule, and name no single session",
        )
    return None if request.new or request.is_direct else schedule


@contextmanager
def opened_session(
    loaded: Loaded, database: Database, request: RunRequest, dry: bool = False, tick: Session | None = None
) -> Iterator[Opened]:
    """A dry one is not held. `tick` comes from a caller that holds its schedule."""
    project, workflow, secrets = loaded.project, loaded.workflow, loaded.secrets
    session_id = request.session or _unnamed_id(request, database, workflow, loaded.given, secrets)
    with ExitStack() as holds:
        if not dry:
            holds.enter_context(Hold(database, session_id))
        session = (
            find_session(database, session_id)
            or tick
            or new_session(session_id, workflow, request.session is not None)
        )
        if tick:
            session.due_seen, session.previous, session.runs = tick.due_seen, tick.previous, tick.runs
        elif session.schedule and not dry:
            holds.enter_context(hold_schedule(database, session.schedule))
        _check_session(session, request, workflow)
        given = _stored_inputs(session, workflow, loaded.given, secrets) | loaded.given
        inputs = bind_inputs(workflow.inputs, given, _HOW_TO_GIVE)
        if session.model and not request.model and workflow.settings.model != session.model:
            workflow = load_workflow(request.workflow, project, Kinds(), session.model)
        session.inputs, session.model = secrets.seal(given).decode(), request.model or session.model
        (session.path, session.root), session.version = place_of(loaded), workflow.version
        session.had_short_secrets = session.had_short_secrets or secrets.has_short
        if session.previous and secrets.changed_in(session.previous.encode()):
            session.previous = _previous_anew(database, session.previous)
        if session.status == "running":
            session.status = "interrupted"
        yield Opened(project, database, session, workflow, inputs, secrets)


def _previous_anew(database: Database, stored: str) -> str:
    """The earlier tick may have run again since, to make its outputs readable."""
    previous = decode(stored)
    if (before := find_session(database, previous["id"])) and before.status == "succeeded":
        previous["outputs"] = decode(stored_output(database, before.number, ""))
    return encode(previous).decode()


def hold_schedule(database: Database, name: str) -> Hold:
    try:
        return Hold(database, f"{name}/")
    except SessionBusy:
        raise SessionBusy(
            f'a tick of "{name}" is still running', fix="none is needed: a later call goes on"
        ) from None


def place_of(loaded: Loaded) -> tuple[str, str]:
    """The workflow from the root, and the root from the state, so that a project can be moved."""
    root = loaded.project.root
    return str(loaded.workflow.path).removeprefix(os.path.join(root, "")), os.path.relpath(
        root, loaded.project.state
    )


def _model_of_schedule(request: RunRequest, project: Project) -> str | None:
    if not project.database.exists():
        return None
    with Database(project.database) as database:
        if request.session:
            state = find_schedule(database, request.session)
        else:
            # The workflow's name is not known before it is loaded, and need not be that of its file.
            named = [each for each in all_schedules(database) if each.name == each.workflow]
            path = request.workflow.resolve()
            own = (each for each in named if (project.root / each.path).resolve() == path)
            state = next(own, None) or find_schedule(database, request.workflow.stem)
    return state.model if state and not request.new else None


def check_session_id(session_id: str) -> None:
    if not session_id.strip(". ") or "/" in session_id or not session_id.isprintable():
        message = f"{session_id!r} cannot be a session id"
        raise UsageError(message, fix='use printable text without "/", such as report-2027-01')
    if len(session_id.encode()) > _LONGEST_ID_BYTES:
        raise UsageError(f"a session id is limited to {_LONGEST_ID_BYTES} bytes", fix="use a shorter one")


def peek(request: RunRequest, project: Project) -> Session | None:
    """The session before it is held: its model is needed to check a workflow that has no other."""
    if request.session is None or not project.database.exists():
        return None
    with Database(project.database) as database:
        return find_session(database, request.session)


def secrets_of(project: Project, workflow: Workflow) -> Secrets:
    workflows, environment = list(workflow.with_those_called()), project.environment
    declared = list(dict.fromkeys(name for each in workflows for name in each.secrets))
    if missing := [name for name in declared if not environment.get(name)]:
        message = (
            f"the workflow lists {listed(missing)} under `secrets`, but the environment has no value for it"
        )
        raise UsageError(message, fix=f"export it, or add {missing[0]}=... to {project.root / '.env'}")
    key_names = (entry.api_key_env for each in workflows for entry in each.settings.models.values())
    values = {name: environment[name] for name in declared} | guess_secrets(environment, key_names)
    return Secrets(values, salt=digest(bytes(project.database), 6))


def _unnamed_id(
    request: RunRequest, database: Database, workflow: Workflow, given: dict[str, Json], secrets: Secrets
) -> str:
    last = None if request.new else last_unnamed_session(database, workflow.name)
    if last and last.status not in ("succeeded", "cancelled"):
        defaults = {name: spec.default for name, spec in workflow.inputs.items()}
        then, now, sealed = defaults | decode(last.inputs), defaults | given, decode(secrets.seal(given))
        if then.keys() == now.keys() and all(
            value == (defaults | sealed)[name] or secrets.stands_for(value, now[name])
            for name, value in then.items()
        ):
            return last.id
    return fresh_id(workflow.name)


def fresh_id(workflow_name: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", workflow_name)[:40].lstrip("-.")
    return f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}".lstrip("-")


def new_session(session_id: str, workflow: Workflow, named: bool) -> Session:
    now = time.time()
    return Session(0, session_id, workflow.name, "", "", named, "{}", None, "new", None, now, now)


def _check_session(session: Session, request: RunRequest, workflow: Workflow) -> None:
    if session.workflow != workflow.name:
        raise UsageError(
            f'the session "{session.id}" belongs to the workflow "{session.workflow}", not "{workflow.name}"',
            fix=f"use another --session; if the file was only renamed, give it `name: {session.workflow}`",
        )
    if session.status == "cancelled" and not request.revives:
        fix = f"use another --session, or take it up again with: reach-flow resume {session.id}"
        raise SessionCancelled(f'the session "{session.id}" was cancelled', fix=fix)
    if request.new and session.number:
        message = f'--new starts a session, but "{session.id}" exists'
        raise UsageError(message, fix="use another --session, or leave out --new to continue it")


def _stored_inputs(session: Session, workflow: Workflow, given: dict[str, Json], secrets: Secrets) -> Json:
    stored = decode(session.inputs)
    kept = {name: stored[name] for name in stored.keys() & workflow.inputs - given.keys()}
    for name, value in kept.items():
        if secret := secrets.changed_in(encode(value)):
            lost = Unreadable(secret, f"the stored input {name}")
            raise UsageError(lost.message, fix=f"give it again, with -i {name}=VALUE")
    try:
        return secrets.unseal(encode(kept))
    except StepError as error:
        raise UsageError(f"the session's inputs: {error.message}", fix=error.fix) from None
