"""Gets data that fits the step's `output_schema` out of a model."""

from msgspec.structs import replace

from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepContext
from reach_flow.core.values import Json, as_text
from reach_flow.formats.parse import json_in_reply
from reach_flow.formats.schema import Schema
from reach_flow.models.caller import Caller
from reach_flow.models.chat import Message, Rejected, Reply, Request
from reach_flow.models.failures import is_overflow
from reach_flow.models.wire import one_line

MOST_REPAIRS = 2
_JSON_ONLY = "Reply with JSON only, and no other text."


class _Shape:
    """One schema, and what the run has learned about asking for it."""

    def __init__(self, schema: Json) -> None:
        self._schema = Schema(schema)
        self._wants_text = isinstance(schema, dict) and (schema.get("type") == "string" or "enum" in schema)
        self.instruction = f"{_JSON_ONLY} It must be a value that fits this JSON Schema:\n{as_text(schema)}"
        self.response_format = {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}
        self.rejected_by: set[tuple[str, str | None]] = set()

    def read(self, text: str) -> tuple[Json, str | None]:
        """The data in a reply, and what is wrong with it."""
        fault: str | None
        try:
            value = json_in_reply(text)
        except StepError as error:
            value, fault = None, error.message
        else:
            fault = self._schema.mismatch(value)
        # Asked for text, models often leave out the quotes.
        if fault and self._wants_text and not isinstance(value, str | list | dict):
            return text.strip(), self._schema.mismatch(text.strip())
        return value, fault


class _Shapes:
    """A run's schemas, so that a loop prepares its own once."""

    def __init__(self) -> None:
        self._by_text: dict[str, _Shape] = {}

    def of(self, schema: Json) -> _Shape:
        text = as_text(schema)
        if text not in self._by_text:
            self._by_text[text] = _Shape(schema)
        return self._by_text[text]

    def interrupt(self, signal_number: int) -> None:
        """Nothing here runs."""

    async def close(self) -> None:
        self._by_text.clear()


async def ask_for_data(caller: Caller, request: Request, ctx: StepContext) -> Json:
    return await caller.first_answer(request, lambda request: _ask_one_model(caller, request, ctx))


async def _ask_one_model(caller: Caller, request: Request, ctx: StepContext) -> Json:
    shape = shape_of(ctx)
    messages = with_instruction(request.messages, shape.instruction)
    for _ in range(1 + MOST_REPAIRS):
        reply = await _call(caller, replace(request, messages=messages), shape)
        value, fault = shape.read(reply.text)
        if fault is None:
            return value
        ctx.log(f"a reply missed `output_schema`: {fault}")
        messages = [*messages, Message("assistant", reply.text), correction(fault)]
    raise still_missed(str(fault), reply.text)


def shape_of(ctx: StepContext) -> _Shape:
    return ctx.service(_Shapes).of(ctx.output_schema)


def correction(fault: str) -> Message:
    return Message("user", f"That reply cannot be used: {fault}\nCorrect it. {_JSON_ONLY}")


def still_missed(fault: str, text: str) -> StepError:
    return StepError(
        f"the model's reply still misses `output_schema` after {MOST_REPAIRS} corrections: {fault}",
        detail=one_line(text),
        fix="make the prompt clearer or the schema looser, or use a stronger model",
    )


def with_instruction(messages: list[Message], instruction: str) -> list[Message]:
    """Many chat templates allow one system message, and only at the start."""
    first, *rest = messages
    if first.role in ("system", "developer"):
        return [Message(first.role, f"{first.content}\n\n{instruction}"), *rest]
    return [Message("system", instruction), *messages]


async def _call(caller: Caller, request: Request, shape: _Shape) -> Reply:
    """With the provider's structured output, unless it turns out to have none for this schema."""
    if request.server in shape.rejected_by or "response_format" in request.parameters:
        return await caller.call_one(request)
    parameters = request.parameters | {"response_format": shape.response_format}
    try:
        return await caller.call_one(replace(request, parameters=parameters))
    except StepError as error:
        if not _may_blame_the_format(error.__cause__):
            raise
    reply = await caller.call_one(request)
    # Only now is it sure that the format was at fault and not, say, this one prompt's length.
    shape.rejected_by.add(request.server)
    return reply


def _may_blame_the_format(cause: BaseException | None) -> bool:
    """Servers word this refusal in too many ways to match, and a rejected call costs nothing."""
    if not isinstance(cause, Rejected) or is_overflow(cause):
        return False
    mentioned = any(word in str(cause).lower() for word in ("response_format", "schema", "grammar"))
    return cause.status in (400, 422) or (mentioned and cause.status in (500, 501))
