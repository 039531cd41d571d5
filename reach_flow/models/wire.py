"""Reads OpenAI's chat-completions format, which both transports deliver."""

import re

import msgspec
from msgspec import Struct

from reach_flow.core.values import Json, as_text, decode
from reach_flow.models.chat import NotACompletion, Rejected, Reply

_LONGEST_MESSAGE = 500


class _Part(Struct):
    type: str = "text"
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Json = None


_decode_completion = msgspec.json.Decoder(_Completion).decode


def read_completion(body: bytes) -> Reply:
    try:
        completion = _decode_completion(body)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise NotACompletion(error_message(body)) from None
    if completion.error and not completion.choices:
        raise Rejected(
            _status_within(completion.error), f"{error_message(body)} (in the body of an HTTP 200)"
        )
    if completion.choices is None:
        raise NotACompletion(error_message(body))
    choice = completion.choices[0] if completion.choices else _Choice(_Message())
    content, usage = choice.message.content, completion.usage or _Usage()
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    return Reply(
        text=content or "",
        finish_reason=choice.finish_reason or "",
        refusal=choice.message.refusal or "",
        input_tokens=usage.prompt_tokens or 0,
        output_tokens=usage.completion_tokens or 0,
    )


def _status_within(error: Json) -> int:
    """Gateways that have already sent a 200 put the real status in the body."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else 422


def error_message(body: bytes) -> str:
    """The provider's own words from an error body, or else the start of it."""
    text = body.decode(errors="replace")
    try:
        found = decode(text)
    except msgspec.DecodeError:
        return one_line(text)
    for key in ("error", "detail", "message"):
        if isinstance(found, dict) and found.get(key):
            found = found[key]
    return one_line(as_text(found))


def one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_MESSAGE else line[:_LONGEST_MESSAGE] + "..."
