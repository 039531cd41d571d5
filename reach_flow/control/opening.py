"""From a request to a session that this process holds, with all that a run of it needs."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import Struct

from reach_flow.control.given_inputs import given_inputs
from reach_flow.control.requests import RunRequest
from reach_flow.core.errors import SessionCancelled, StepError, UsageError
from reach_flow.core.names import listed
from reach_flow.core.secrets import Secrets, guess_secrets
from reach_flow.core.values import Json, decode, encode
from reach_flow.engine.services import Services
from reach_flow.steps.registry import Kinds
from reach_flow.store.database import Database
from reach_flow.store.sessions import Hold, Session, find_session, last_unnamed_session
from reach_flow.workflow.definition import Workflow
from reach_flow.workflow.inputs import bind_inputs
from reach_flow.workflow.loader import load_workflow
from reach_flow.workflow.project import Project, locate_project

_LONGEST_ID_BYTES = 200
_HOW_TO_GIVE = "-i NAME=VALUE"


class Opened(Struct):
    project: Project
    database: Database
    session: Session
    """Not yet saved. Its status is the one that the last run left; `new` if there was none."""
    workflow: Workflow
    inputs: dict[str, Json]
    secrets: Secrets


@contextmanager
def opened_session(request: RunRequest, services: Services, dry: bool = False) -> Iterator[Opened]:
    """A dry one is neither held nor, if there is no state yet, given any."""
    if request.session is not None:
        check_session_id(request.session)
    project = locate_project(request.workflow, request.place.root, request.place.state)
    known = peek(request, project)
    likely_idle = dry or (known is not None and known.status == "succeeded")
    kinds = Kinds(lambda kind: None if likely_idle else kind.warm_up(services.get))
    workflow = load_workflow(
        request.workflow, project, kinds, request.model or (known.model if known else None)
    )
    secrets = secrets_of(project, workflow)
    given = given_inputs(request, workflow, project, secrets)
    with ExitStack() as stack:
        path = project.database
        if not path.exists():
            # A run that is refused leaves no state behind.
            bind_inputs(workflow.inputs, given, _HOW_TO_GIVE)
            if dry:
                from tempfile import TemporaryDirectory

                path = Path(stack.enter_context(TemporaryDirectory()), path.name)
        database = stack.enter_context(Database(path))
        session_id = request.session or _unnamed_id(request, database, workflow, given, secrets)
        if not dry:
            stack.enter_context(Hold(database, session_id))
        session = find_session(database, session_id) or _new_session(session_id, request, workflow)
        _check_session(session, request, workflow)
        given = _stored_inputs(session, workflow, given, secrets) | given
        inputs = bind_inputs(workflow.inputs, given, _HOW_TO_GIVE)
        if session.model and not request.model and workflow.settings.model != session.model:
            workflow = load_workflow(request.workflow, project, kinds, session.model)
        session.inputs, session.model = secrets.seal(given).decode(), request.model or session.model
        session.path = str(workflow.path).removeprefix(os.path.join(project.root, ""))
        session.root = os.path.relpath(project.root, project.state)
        if session.status == "running":
            session.status = "interrupted"
        yield Opened(project, database, session, workflow, inputs, secrets)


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
    return Secrets({name: environment[name] for name in declared} | guess_secrets(environment, key_names))


def _unnamed_id(
    request: RunRequest, database: Database, workflow: Workflow, given: dict[str, Json], secrets: Secrets
) -> str:
    last = None if request.new else last_unnamed_session(database, workflow.name)
    if last and last.status not in ("succeeded", "cancelled"):
        defaults = {name: spec.default for name, spec in workflow.inputs.items()}
        if defaults | decode(last.inputs) == defaults | decode(secrets.seal(given)):
            return last.id
    return fresh_id(workflow.name)


def fresh_id(workflow_name: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", workflow_name)[:40].lstrip("-.")
    return f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}".lstrip("-")


def _new_session(session_id: str, request: RunRequest, workflow: Workflow) -> Session:
    named, now = request.session is not None, time.time()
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
    try:
        return secrets.unseal(
            encode({name: stored[name] for name in stored.keys() & workflow.inputs - given.keys()})
        )
    except StepError as error:
        raise UsageError(f"the session's inputs: {error.message}", fix=error.fix) from None
