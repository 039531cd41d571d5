"""One model call of an agent, as a step."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import ClassVar

import msgspec
from msgspec import structs

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, Outcome, StepContext, StepKind
from reach_flow.core.settings import Retry
from reach_flow.core.values import Json, as_text
from reach_flow.formats.parse import json_in_reply
from reach_flow.models.caller import Caller
from reach_flow.models.chat import Message, OnText, Rejected, Request
from reach_flow.models.failures import is_overflow
from reach_flow.steps.llm import Llm

_TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|$)", re.DOTALL)


class Turn(StepKind, frozen=True):
    """Outputs the assistant's message, or null if the history is too long for the model and can shrink."""

    sees_world: ClassVar[bool] = False
    default_timeout: ClassVar[float | None] = Llm.default_timeout
    default_retry: ClassVar[Retry | None] = Llm.default_retry

    number: int
    request: Request
    can_shrink: bool
    on_text: OnText | None

    def basis(self, ctx: StepContext) -> Basis:
        return Basis({})

    async def run(self, ctx: StepContext) -> Outcome:
        caller = Caller(ctx)
        try:
            reply = await caller.call(self.request, self.on_text)
        except StepError as error:
            if not (
                self.can_shrink and isinstance(error.__cause__, Rejected) and is_overflow(error.__cause__)
            ):
                raise
            ctx.log("the history is too long for the model, and is compacted", "engine")
            return Outcome(None)
        message, usage = self._with_calls(reply.as_message()), caller.usage()
        calls = [
            f"calls {call['function']['name']}({call['function']['arguments']})"
            for call in message.tool_calls
        ]
        ctx.log(
            "\n".join(filter(None, [message.content, *calls, f"({usage['tokens']:,} tokens)"]))[:4000],
            "model",
        )
        return Outcome(msgspec.to_builtins(message), {"usage": usage})

    def _with_calls(self, message: Message) -> Message:
        """Every call with an id, its arguments as text, and those that the model wrote as text."""
        calls = message.tool_calls
        if not calls and self.request.tools:
            calls = _calls_in_text(message.content, {tool["function"]["name"] for tool in self.request.tools})
            message = structs.replace(message, content="") if calls else message
        tidy, taken = [], set()
        for place, call in enumerate(calls):
            function = call.get("function") or {}
            function = {
                **function,
                "name": function.get("name") or "",
                "arguments": as_text(function.get("arguments") or {}),
            }
            given = call.get("id")
            taken.add(call_id := given if given and given not in taken else f"c{self.number:05}{place:03}")
            tidy.append({"type": "function", **call, "id": call_id, "function": function})
        return structs.replace(message, tool_calls=tuple(tidy))


def _calls_in_text(text: str, names: Collection[str]) -> tuple[dict[str, Json], ...]:
    """Small models write `{"name": ..., "arguments": ...}`: bare, in a code fence, or between tags."""
    found: list[Json] = []
    for candidate in _TAGGED.findall(text) or [text] if "{" in text else ():
        with suppress(StepError):
            value = json_in_reply(candidate)
            found += value if isinstance(value, list) else [value]
    calls = [_as_call(value, names) for value in found]
    return tuple(call for call in calls if call) if all(calls) else ()


def _as_call(value: Json, names: Collection[str]) -> dict[str, Json] | None:
    if not isinstance(value, dict):
        return None
    value = value["function"] if isinstance(value.get("function"), dict) else value
    name = value.get("name") or value.get("tool") or value.get("function")
    given = [key for key in ("arguments", "parameters", "args", "input") if key in value]
    # A final answer in JSON may well have a "name" too.
    if not isinstance(name, str) or name not in names or (not given and len(value) > 1):
        return None
    return {"function": {"name": name, "arguments": value[given[0]] if given else {}}}
