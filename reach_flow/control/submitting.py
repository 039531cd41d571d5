"""Requests from afar: checked, stored with their sessions, and queued for a run."""

import threading
from collections.abc import Mapping
from pathlib import Path

from msgspec import UNSET

from reach_flow.control import deciding
from reach_flow.control.asking import Question, request_to_ask
from reach_flow.control.catalog import workflow_file
from reach_flow.control.exposure import exposed_path, not_exposed
from reach_flow.control.generated import Access
from reach_flow.control.opening import check_session_id, fresh_id, load, opened_session, peek
from reach_flow.control.reading import SessionReader, summary_of
from reach_flow.control.requests import Place, RunRequest
from reach_flow.control.tool_calls import request_to_call
from reach_flow.core.errors import SessionBusy
from reach_flow.core.values import Json, as_text, encode
from reach_flow.steps.registry import Kinds
from reach_flow.store import jobs
from reach_flow.store.database import Database
from reach_flow.store.decisions import Decision, answer_to
from reach_flow.store.queries import Row
from reach_flow.store.sessions import Hold, find_session, save_session
from reach_flow.workflow.inputs import Input, inputs_from_data
from reach_flow.workflow.loader import load_workflow
from reach_flow.workflow.project import Project

# Of two like requests at one moment, the second should find the first's session, not its hold.
_ONE_AT_A_TIME = threading.Lock()


def start(
    project: Project, name: str, session: str | None, inputs: Mapping[str, Json], model: str | None = None
) -> Row:
    """A session that exists is left as it is, and `created` is false."""
    path = workflow_file(project, name)
    workflow = load_workflow(path, project, Kinds(), model)
    request = _request(project, fresh_id(workflow.name) if session is None else session, model)
    request.workflow, request.inputs = path, _with_exposed_paths(inputs, workflow.inputs, project)
    with _ONE_AT_A_TIME:
        return _existing(project, request, workflow.name) or _submit(request)


def call_tool(
    project: Project, name: str, arguments: Mapping[str, Json], access: Access, session: str | None
) -> Row:
    request = _request(project, session, None)
    with _ONE_AT_A_TIME:
        return _existing(project, request, "tool") or _submit(
            request_to_call(name, arguments, access, request)
        )


def ask(project: Project, question: Question, session: str | None, model: str | None) -> Row:
    request = _request(project, session, model)
    with _ONE_AT_A_TIME:
        if known := peek(request, project):
            with Database(project.database) as database:
                if jobs.is_queued(database, known):
                    raise SessionBusy("the last question has no answer yet", fix="wait for it, or cancel it")
        return _submit(request_to_ask(question, request))


def resume(reader: SessionReader) -> None:
    database = reader.database
    with Hold(database, reader.session.id):
        session = find_session(database, reader.session.id) or reader.session
        # A job passes over these, so that a late one cannot undo a `cancel`.
        if session.status in ("succeeded", "cancelled", "running"):
            session.status = "paused"
        save_session(database, session, [jobs.queuing(session.id)])


def decide(reader: SessionReader, step: str, decision: Decision, inputs: Mapping[str, Json]) -> list[Row]:
    session, asked = reader.session, deciding.open_questions(reader, step)
    if session.status == "cancelled":
        raise SessionBusy(f'the session "{session.id}" is cancelled', fix="resume it first")
    distinct = {encode(each["inputs"]): each["inputs"] for each in asked.values()}
    declared = (inputs_from_data(each).items() for each in distinct.values())
    paths = {name: spec for pairs in declared for name, spec in pairs if spec.type == "path"}
    given = _with_exposed_paths(inputs, paths, reader.project)
    with _ONE_AT_A_TIME:
        # Two people may look at one inbox. Only a rejection that has failed the session can be changed.
        for address, note in asked.items() if session.status != "failed" else ():
            if earlier := answer_to(reader.database, session.number, address, note["id"]):
                message = f"{earlier.person} has already decided {address}: {earlier.verb}"
                raise SessionBusy(message, fix="look at the session again")
        decided = deciding.decide(reader, step, decision, given)
    _queue_unless_cancelled(reader)
    return decided


def resolve(reader: SessionReader, step: str, decision: Decision, output: Json = UNSET) -> list[str]:
    resolved = deciding.resolve(reader, step, decision, output)
    _queue_unless_cancelled(reader)
    return resolved


def cancel(reader: SessionReader, decision: Decision) -> str:
    reader.database.commit([jobs.dropping_all(reader.session.number)])
    return deciding.cancel(reader, decision)


def _queue_unless_cancelled(reader: SessionReader) -> None:
    if reader.session.status != "cancelled":
        reader.database.commit([jobs.queuing(reader.session.id)])


def _request(project: Project, session: str | None, model: str | None) -> RunRequest:
    if session is not None:
        check_session_id(session)
    return RunRequest(workflow=Path(), place=Place(project.root, project.state), session=session, model=model)


def _existing(project: Project, request: RunRequest, workflow: str) -> Row | None:
    if (known := peek(request, project)) is None:
        return None
    if known.workflow != workflow:
        message = f'the session "{known.id}" belongs to the workflow "{known.workflow}", not "{workflow}"'
        raise SessionBusy(message, fix="use another session id")
    with Database(project.database) as database:
        return summary_of(database, known) | {"created": False}


def _submit(request: RunRequest) -> Row:
    loaded = load(request)
    with Database(loaded.project.database) as database, opened_session(loaded, database, request) as opened:
        session = opened.session
        session.status, session.error = "paused", None
        save_session(database, session, [jobs.queuing(session.id)])
        return summary_of(database, session) | {"created": True}


def _with_exposed_paths(
    given: Mapping[str, Json], declared: Mapping[str, Input], project: Project
) -> dict[str, Json]:
    values = dict(given)
    for name, value in given.items():
        if name in declared and declared[name].type == "path" and value not in (None, ""):
            path = exposed_path(project.root, project.state, as_text(value))
            if isinstance(value, list | dict) or not path:
                raise not_exposed(name)
            values[name] = str(path)
    return values
