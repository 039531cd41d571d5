"""What a model is told: the outcome, and what must happen next."""

from typing import Any

from mcp.types import CallToolResult, TextContent

from reach_flow import api
from reach_flow.core.advice import Command as Command
from reach_flow.core.advice import ways_on
from reach_flow.core.errors import ReachFlowError
from reach_flow.core.events import Waits
from reach_flow.core.values import as_text

_MOST_WAITS = 20


def of_run(result: api.RunResult, waits: list[Waits], again: str, command: Command) -> CallToolResult:
    data = result.to_dict() | {"waiting": result.waiting[:_MOST_WAITS]}
    if result.status == "waiting":
        steps = [line for each in waits[:_MOST_WAITS] for line in ways_on(each, str(result.session), command)]
        if len(waits) > _MOST_WAITS:
            steps.append(f"to see all {len(waits):,} that wait: {command('show', result.session)}")
        lines = ["This waits for a person; you cannot decide it. Tell them what to type:", *steps]
        data["next"] = "\n".join([*lines, f"Once they have, {again}."])
    elif result.status not in ("succeeded", "cancelled"):
        data["next"] = f"To go on from where it stopped, {again}."
    return _result(data, is_error=result.status not in ("succeeded", "waiting"))


def of_session(place: api.Place, session: str, step: str) -> CallToolResult:
    with api.read_session(place, session) as reader:
        data = reader.overview()
        data["output"] = reader.output(step) if step or data["status"] == "succeeded" else None
    return _result(data, is_error=False)


def of_error(error: ReachFlowError, session: str | None) -> CallToolResult:
    return _result({"session": session, "error": error.message, "fix": error.fix}, is_error=True)


def _result(data: dict[str, Any], is_error: bool) -> CallToolResult:
    text = TextContent(type="text", text=as_text(data))
    return CallToolResult(content=[text], structured_content=data, is_error=is_error)
