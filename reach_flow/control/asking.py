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
    if not question.task.strip() and not question.prompt_file:
        raise UsageError("the task is empty", fix="say what the agent is to do")
    project = request.place.project()
    session = peek(request, project)
    steps, inputs, last = _so_far(project, session, question.task) if session else ([], {}, {})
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
        agent["keep_prompt"] = True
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
        "steps": [*map(_settled, steps), {"id": step_id, "agent": agent}],
    }
    request = structs.replace(request, inputs=request.inputs | {step_id: question.task}, revives=True)
    return saved(workflow, request, project)


def _so_far(project: Project, session: Session, task: str) -> tuple[list[Json], Json, Json]:
    """The answered steps, the declared inputs, and the settings that this task inherits."""
    if session.workflow != _ASK:
        raise UsageError(f'the session "{session.id}" is not a conversation', fix="use another --session")
    earlier, stored = decode((project.root / session.path).read_bytes()), decode(session.inputs)
    steps = earlier["steps"]
    with SessionReader(project, session.id) as reader:
        unanswered = [] if reader.has_succeeded(steps[-1]["id"]) else [steps.pop()]
    # Its settings may be why it has no answer, so only another try at the same task keeps them.
    heeded = steps + [step for step in unanswered if stored.get(step["id"]) == task]
    inputs = {name: declared for name, declared in earlier["inputs"].items() if name in stored}
    return steps, inputs, heeded[-1]["agent"] if heeded else {}


def _settled(step: Json) -> Json:
    """An answered step no longer needs its prompt file, which may have changed or gone."""
    agent = {key: value for key, value in step["agent"].items() if key not in ("prompt_file", "with")}
    return step | {"agent": agent | {"prompt": _prompt_of(step)}, "rerun": "never"}


def _prompt_of(step: Json) -> Json:
    return step["agent"].get("prompt") or step["agent"]["with"]["task"]


def _as_messages(step: Json) -> list[Json]:
    asked = _prompt_of(step)
    if step["agent"].get("keep_prompt"):
        # A result that was set by hand has no prompt.
        asked = f"{{{{ steps.{step['id']}.prompt or inputs.{step['id']} }}}}"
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
