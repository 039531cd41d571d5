"""`ask`: a conversation, as a workflow that grows by one step for each question."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field, structs

from reach_flow.control.generated import Access, literal, saved
from reach_flow.control.opening import peek
from reach_flow.control.reading import SessionReader
from reach_flow.control.requests import RunRequest
from reach_flow.core.errors import UsageError
from reach_flow.core.values import Json, as_text, decode
from reach_flow.store.sessions import Session
from reach_flow.workflow.inputs import type_of
from reach_flow.workflow.project import Project

_ASK = "ask"
_MOST_TURNS = 25
_OWN_INPUT = re.compile(r"q[0-9]+(__.*)?")


class Question(Struct, kw_only=True):
    task: str
    tools: Sequence[str] = ()
    access: Access = field(default_factory=Access)
    prompt_file: Path | None = None
    max_iterations: int | None = None


def request_to_ask(question: Question, request: RunRequest) -> RunRequest:
    """Each question is one more step, which sees the earlier questions and answers."""
    project = request.place.project()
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
        "tools": literal(list(question.tools)) or last.get("tools", []),
        "allow": question.access.as_allow() or last.get("allow", {}),
        "max_iterations": question.max_iterations or last.get("max_iterations", _MOST_TURNS),
    }
    task = f"{{{{ inputs.{step_id} }}}}"
    if question.prompt_file:
        if name := next(filter(_OWN_INPUT.fullmatch, given), None):
            raise UsageError(f'`ask` keeps the input name "{name}" for itself', fix="use another name")
        agent |= {"prompt_file": literal(os.path.abspath(question.prompt_file)), "with": {"task": task}}
    else:
        # Each question has its own, or a later value would show in the earlier questions too.
        own = {name: f"{step_id}__{name}" for name in given}
        agent["prompt"] = task + "".join(
            f"\n\n{literal(name)}:\n{{{{ inputs[{as_text([own[name]])[1:-1]}] }}}}" for name in given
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
    return saved(workflow, request, project)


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
