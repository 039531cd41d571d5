"""An agent's loop: a turn, its tool calls, and again. A resumed one goes through its checkpoints."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import structs

from reach_flow.agent.calling import ToolCaller
from reach_flow.agent.history import Exchange, History
from reach_flow.agent.memory import Memory
from reach_flow.agent.turn import Turn
from reach_flow.core.errors import StepError
from reach_flow.core.kind import Outcome
from reach_flow.core.names import counted
from reach_flow.core.values import Json, as_text, brief, decode
from reach_flow.models.chat import Message, Request
from reach_flow.tools.tool import Ended, HostContext, Tool, as_step
lazy from reach_flow.models.structured import (
    MOST_REPAIRS,
    correction,
    shape_of,
    still_missed,
    with_instruction,
)

_REPEATS_BEFORE_NUDGE = 3
_LOGGED_CHARACTERS = 1000


class Conversation:
    def __init__(
        self,
        ctx: HostContext,
        request: Request,
        tools: Mapping[str, Tool],
        listed: Sequence[str],
        most_bytes: int,
    ) -> None:
        self._ctx = ctx
        self._request = request
        self._shape = None
        opening = request.messages
        if ctx.output_schema is not None:
            self._shape = shape_of(ctx)
            opening = with_instruction(opening, f"For your final answer: {self._shape.instruction}")
        self._history = History(opening, most_bytes)
        self._memory = Memory(self._history)
        self._tools = {name: tool for name, tool in self._memory.tools.items() if name in listed} | dict(
            tools
        )
        self._caller = ToolCaller(ctx, self._tools)
        self._repeats: Counter[tuple[str, str, str]] = Counter()
        self._usage: dict[str, Json] = {"tokens": 0, "input_tokens": 0, "output_tokens": 0, "usd": 0.0}

    async def hold(self, most_turns: int, extras: Mapping[str, Json]) -> Outcome:
        number = turns = misses = 0
        while True:
            number += 1
            ended = await self._ctx.run_round(number, as_step(self._turn(number)))
            if ended.output is None:
                if not self._history.shrink():
                    self._ctx.end_inner()
                    raise StepError(
                        "the conversation does not fit the model's context",
                        fix="shorten the prompt with `chunks`, or use a larger model",
                    )
                continue
            turns += 1
            self._add_usage(ended.extras["usage"])
            reply = msgspec.convert(ended.output, Message)
            answer, fault = self._final_answer(reply)
            if not reply.tool_calls and fault is None:
                self._ctx.end_inner()
                return Outcome(answer, {"usage": self._usage, "turns": turns, **extras})
            if turns >= most_turns:
                message = f"it has no answer after {counted(turns, 'turn')} (`max_iterations`)"
                raise StepError(message, fix="raise `max_iterations` to go on from here", permanent=True)
            if fault is None:
                self._history.add(await self._answer_calls(number, reply))
            else:
                misses += ended.is_new
                self._history.add(self._correction(reply, fault, misses))

    def _turn(self, number: int) -> Turn:
        if self._history.has_gaps:
            self._tools.setdefault("read_result", self._memory.tools["read_result"])
        offered = [{"type": "function", "function": tool.described()} for tool in self._tools.values()]
        request = structs.replace(
            self._request, messages=self._history.messages(self._memory.notes), tools=offered
        )
        return Turn(number, request, number > 1, self._ctx.stream())

    def _add_usage(self, usage: dict[str, Json]) -> None:
        for name, total in self._usage.items():
            self._usage[name] = None if total is None or usage[name] is None else total + usage[name]

    def _final_answer(self, reply: Message) -> tuple[Json, str | None]:
        return (
            self._shape.read(reply.content) if self._shape and not reply.tool_calls else (reply.content, None)
        )

    def _correction(self, reply: Message, fault: str, misses: int) -> Exchange:
        if misses > MOST_REPAIRS:
            raise still_missed(fault, reply.content)
        return Exchange(reply, [correction(fault)], [], [])

    async def _answer_calls(self, number: int, reply: Message) -> Exchange:
        functions = [call["function"] for call in reply.tool_calls]
        if len(functions) == 1:
            results = [await self._call(functions[0])]
        else:
            # One that waits for a person does not cut the others off.
            ends = await asyncio.gather(*map(self._call, functions), return_exceptions=True)
            for error in sorted(
                (end for end in ends if isinstance(end, BaseException)),
                key=lambda end: not isinstance(end, StepError),
            ):
                raise error
            results = [end for end in ends if isinstance(end, str)]
        exchange = Exchange(reply, [], [], [])
        for place, (call, result) in enumerate(zip(reply.tool_calls, results, strict=True)):
            name, arguments, reference = (
                call["function"]["name"],
                call["function"]["arguments"],
                f"{number}.{place + 1}",
            )
            text = self._history.shortened(reference, result) + self._nudge(name, arguments, result)
            exchange.answers.append(Message("tool", text, tool_call_id=call["id"]))
            exchange.references.append(reference)
            exchange.calls.append(f"{name}({arguments[:100]})")
        return exchange

    async def _call(self, function: dict[str, str]) -> str:
        name = function["name"]
        try:
            arguments = decode(function["arguments"].strip() or "{}")
        except (msgspec.DecodeError, RecursionError) as error:
            return f"Error: the arguments are not valid JSON: {error}"
        ended = await self._caller.call(name, self._caller.key_of(name, arguments), arguments)
        text = self._ctx.hide(_result_text(ended))
        if ended.is_new:
            self._ctx.log(f"{name} gave {brief(text, _LOGGED_CHARACTERS)}", "tool")
        return text

    def _nudge(self, name: str, arguments: str, result: str) -> str:
        self._repeats[name, arguments, result] += 1
        if (times := self._repeats[name, arguments, result]) < _REPEATS_BEFORE_NUDGE:
            return ""
        return f"\n\n[This same call has now given the same {times} times. Try something else, or answer.]"


def _result_text(ended: Ended) -> str:
    if ended.error is not None:
        return f"Error: {ended.error}"
    return "(no output)" if ended.output in (None, "") else as_text(ended.output)
