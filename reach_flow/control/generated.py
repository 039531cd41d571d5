"""Workflows that are written for the user: a conversation, or one tool call. They run as any other."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field, structs

from reach_flow.control.opening import check_session_id, fresh_id, peek
from reach_flow.control.reading import SessionReader
from reach_flow.control.requests import Place, RunRequest
from reach_flow.core.errors import UsageError
from reach_flow.core.values import Json, as_text, decode, pretty
from reach_flow.formats.yaml_tree import load_yaml
from reach_flow.store.database import Database
from reach_flow.store.sessions import Hold, Session
from reach_flow.templates.template import is_template
from reach_flow.workflow.inputs import type_of
from reach_flow.workflow.project import Project, locate_project
from reach_flow.workflow.reader import read_source

_ASK = "ask"
_MOST_TURNS = 25
_OWN_INPUT = re.compile(r"q[0-9]+(__.*)?")


class Access(Struct, frozen=True):
    """Paths start at the caller's folder."""

    read: Sequence[str] = ()
    write: Sequence[str] = ()
    hosts: Sequence[str] = ()
    commands: Sequence[str] = ()

    def as_allow(self) -> dict[str, Json]:
        paths = {"read": self.read, "write": self.write}
        allow = {key: [os.path.abspath(os.path.expanduser(path)) for path in paths[key]] for key in paths}
        allow |= {"hosts": list(self.hosts), "commands": list(self.commands)}
        return {key: _literal(values) for key, values in allow.items() if values}


class Question(Struct, kw_only=True):
    task: str
    tools: Sequence[str] = ()
    access: Access = field(default_factory=Access)
    prompt_file: Path | None = None
    max_iterations: int | None = None


def request_to_ask(question: Question, request: RunRequest) -> RunRequest:
    """Each question is one more step, which sees the earlier questions and answers."""
    project = locate_project(None, request.place.root, request.place.state)
    session = peek(request, project)
    if session and session.workflow != _ASK:
        raise UsageError(f'the session "{session.id}" is not a conversation', fix="use another --session")
    earlier = decode((project.root / session.path).read_bytes()) if session else {"inputs": {}, "steps": []}
    steps, inputs = earlier["steps"], earlier["inputs"]
    last = steps[-1]["agent"] if steps else {}
    if session and _is_unanswered(project, session, steps[-1]["id"]):
        steps.pop()
    step_id, given = f"q{len(steps) + 1}", _input_types(request, project)
    agent = {
        "messages": [message for step in steps for message in _as_messages(step)],
        "tools": _literal(list(question.tools)) or last.get("tools", []),
        "allow": question.access.as_allow() or last.get("allow", {}),
        "max_iterations": question.max_iterations or last.get("max_iterations", _MOST_TURNS),
    }
    task = f"{{{{ inputs.{step_id} }}}}"
    if question.prompt_file:
        if name := next(filter(_OWN_INPUT.fullmatch, given), None):
            raise UsageError(f'`ask` keeps the input name "{name}" for itself', fix="use another name")
        agent |= {"prompt_file": _literal(os.path.abspath(question.prompt_file)), "with": {"task": task}}
    else:
        # Each question has its own, or a later value would show in the earlier questions too.
        own = {name: f"{step_id}__{name}" for name in given}
        agent["prompt"] = task + "".join(
            f"\n\n{_literal(name)}:\n{{{{ inputs[{as_text([own[name]])[1:-1]}] }}}}" for name in given
        )
        given = {own[name]: kind for name, kind in given.items()}
        request = structs.replace(
            request,
            inputs={own[name]: value for name, value in request.inputs.items()},
            inputs_from={own[name]: source for name, source in request.inputs_from.items()},
        )
    workflow = {
        "name": _ASK,
        "inputs": inputs | {name: {"type": kind} for name, kind in {**given, step_id: "string"}.items()},
        "steps": [*(step | {"rerun": "never"} for step in steps), {"id": step_id, "agent": agent}],
    }
    request = structs.replace(request, inputs=request.inputs | {step_id: question.task}, revives=True)
    return _saved(workflow, request, project)


def _is_unanswered(project: Project, session: Session, step_id: str) -> bool:
    with SessionReader(project, session.id) as reader:
        return not reader.has_succeeded(step_id)


def _as_messages(step: Json) -> list[Json]:
    asked = step["agent"].get("prompt") or step["agent"]["with"]["task"]
    return [
        {"role": "user", "content": asked},
        {"role": "assistant", "content": f"{{{{ steps.{step['id']}.output }}}}"},
    ]


def _input_types(request: RunRequest, project: Project) -> dict[str, str]:
    types = {}
    for name, source in request.inputs_from.items():
        session_id, _, step = source.partition("/")
        with SessionReader(project, session_id) as reader:
            types[name] = type_of(reader.output(step))
    return types | {name: type_of(value) for name, value in request.inputs.items()}


def request_to_call(
    name: str,
    arguments: Mapping[str, Json],
    access: Access,
    request: RunRequest,
    tools_of: Path | None = None,
) -> RunRequest:
    """`tools_of` is a workflow whose `tools` can be named too."""
    project = locate_project(tools_of, request.place.root, request.place.state)
    step = {
        "id": "call",
        "tool": {"name": _literal(name), "allow": access.as_allow()},
        "with": "{{ inputs.arguments }}",
    }
    workflow = {
        "name": "tool",
        "inputs": {"arguments": {"type": "object"}},
        **_tools_in(tools_of, [name]),
        "steps": [step],
    }
    return _saved(workflow, structs.replace(request, inputs={"arguments": dict(arguments)}), project)


def request_to_describe(names: Sequence[str], project: Project, tools_of: Path | None) -> RunRequest:
    """Its output has each name's tools, or what kept them from being found."""
    steps = [
        {
            "id": f"t{place}",
            "tool": {"name": _literal(name), "describe": True},
            "needs": [],
            "on_error": "continue",
        }
        for place, name in enumerate(names)
    ]
    outputs = [{key: f"{{{{ steps.{step['id']}.{key} }}}}" for key in ("output", "error")} for step in steps]
    workflow = {**_tools_in(tools_of, names), "steps": steps, "outputs": outputs}
    return _saved(workflow, RunRequest(workflow=Path()), project)


def _tools_in(workflow: Path | None, names: Sequence[str]) -> dict[str, Json]:
    if workflow is None:
        return {}
    source = read_source(workflow)
    data = load_yaml(source.text, source.name)
    return {key: data[key] for key in ("secrets", "defaults", "models", "tools", "budget") if key in data}


def _saved(workflow: Json, request: RunRequest, project: Project) -> RunRequest:
    """Beside the database, where no agent can rewrite its own permissions."""
    session_id = request.session or fresh_id(workflow.get("name", "tools"))
    check_session_id(session_id)
    path = project.state / "generated" / f"{session_id}.yaml"
    with Database(project.database) as database, Hold(database, session_id), database.explaining():
        path.parent.mkdir(0o700, exist_ok=True)
        (draft := path.with_suffix(".draft")).write_text(pretty(workflow), encoding="utf-8")
        draft.replace(path)
    return structs.replace(
        request, workflow=path, session=session_id, place=Place(project.root, project.state)
    )


def _literal(value: Json) -> Json:
    """Text that is no template, whatever it holds."""
    if isinstance(value, list):
        return [_literal(element) for element in value]
    return f"{{{{ {as_text([value])[1:-1]} }}}}" if is_template(value) else value
