"""What a request can cost at most, what it is likely to cost, and what it did cost."""

import asyncio
from collections import defaultdict

from msgspec.structs import replace

from reach_flow.core.kind import Usage, WorstCase
from reach_flow.core.settings import ModelEntry
from reach_flow.core.values import encode
from reach_flow.models.chat import Reply, Request
from reach_flow.models.prices import most_output_tokens, price_of

_PER_REQUEST = 64
_PER_MESSAGE = 8
# Providers explain tools to the model in a prompt of their own, and Anthropic's schemas are tools.
_TOOL_PREAMBLE = 600
# The dearest known: gpt-4o-mini bills a large image as 48,169 tokens.
_MOST_PER_IMAGE = 50_000
_LIKELY_PER_IMAGE = 1000
_UNKNOWN_MODELS_OUTPUT = 4096
_LIKELY_OUTPUT = 200
_BYTES_PER_TOKEN = 4


class Bounds:
    """Worst cases, raised by what a run has seen models charge beyond them, as for a hidden prompt."""

    def __init__(self) -> None:
        self._excess: dict[tuple[str, str | None], int] = {}
        self._first_calls: dict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    def is_known(self, request: Request) -> bool:
        """Whether a reply has shown what this model adds to a request."""
        return request.server in self._excess

    def first_call(self, request: Request) -> asyncio.Lock:
        return self._first_calls[request.server]

    def worst_case(self, request: Request) -> WorstCase:
        model, asked = request.model, request.max_tokens
        input_tokens = _most_input(request) + self._excess.get(request.server, 0)
        output_tokens = asked or most_output_tokens(model) or _UNKNOWN_MODELS_OUTPUT
        return WorstCase(model.model, price_of(model, input_tokens), input_tokens, output_tokens, not asked)

    def learn(self, request: Request, usage: Usage) -> None:
        excess = usage.input_tokens - _most_input(request)
        self._excess[request.server] = max(excess, self._excess.get(request.server, 0))

    def interrupt(self, signal_number: int) -> None:
        """Nothing here runs."""

    async def close(self) -> None:
        self._excess.clear()
        self._first_calls.clear()


def capped(request: Request, worst: WorstCase, granted: int) -> Request:
    """The request, unable to write more than its reservation covers."""
    has_own_limit = request.max_tokens or most_output_tokens(request.model)
    if has_own_limit and granted >= worst.output_tokens:
        return request
    return replace(request, parameters=request.parameters | {"max_tokens": granted})


def likely_usage(request: Request) -> Usage:
    output_tokens = min(request.max_tokens or _LIKELY_OUTPUT, _LIKELY_OUTPUT)
    return _priced(request.model, _likely_input(request), output_tokens)


def usage_of(reply: Reply, request: Request) -> Usage:
    """By the provider's count. No call is free, so a count of nothing is replaced by an estimate."""
    output_tokens = reply.output_tokens
    if not output_tokens and not reply.is_counted:
        written = _size(reply.text) + (len(encode(reply.tool_calls)) if reply.tool_calls else 0)
        guess = -(-written // _BYTES_PER_TOKEN)
        output_tokens = min(guess, request.max_tokens or guess)
    return _priced(request.model, reply.input_tokens or _likely_input(request), output_tokens)


def _priced(model: ModelEntry, input_tokens: int, output_tokens: int) -> Usage:
    price = price_of(model, input_tokens)
    usd = price.of(input_tokens, output_tokens) if price else None
    return Usage(model.model, input_tokens, output_tokens, usd)


def _most_input(request: Request) -> int:
    """No token is shorter than a byte."""
    framing = _PER_REQUEST + _PER_MESSAGE * len(request.messages)
    if request.tools or "tools" in request.parameters or "response_format" in request.parameters:
        framing += _TOOL_PREAMBLE
    return framing + _bytes_sent(request) + _MOST_PER_IMAGE * _image_count(request)


def _likely_input(request: Request) -> int:
    framing = _PER_MESSAGE * len(request.messages)
    return framing + _bytes_sent(request) // _BYTES_PER_TOKEN + _LIKELY_PER_IMAGE * _image_count(request)


def _bytes_sent(request: Request) -> int:
    data = [request.tools, *request.parameters.values()]
    size = 0
    for message in request.messages:
        size += _size(message.content)
        data += [message.tool_calls, message.tool_call_id, message.provider_fields]
    return size + sum(len(encode(value)) for value in data if value and not isinstance(value, int | float))


def _image_count(request: Request) -> int:
    return sum(len(message.images) for message in request.messages)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
