"""OpenAI's chat-completions format, which both transports take and deliver."""

import math
import os
import re

import msgspec
from msgspec import Struct

from reach_flow.core.values import Json, as_text, decode
from reach_flow.models.chat import JsonObject, Message, NotACompletion, Rejected, Reply, Request

_LONGEST_MESSAGE = 500
_SENT_BACK = ("reasoning_content", "reasoning_details", "reasoning_items", "thinking_blocks", "extra_content")


class _Part(Struct):
    type: str = "text"
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[JsonObject] | None = None
    reasoning_content: Json = None
    reasoning_details: Json = None
    reasoning_items: Json = None
    thinking_blocks: Json = None
    extra_content: Json = None
    provider_specific_fields: JsonObject | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: Json = None
    completion_tokens: Json = None
    total_tokens: Json = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Json = None


_decode_completion = msgspec.json.Decoder(_Completion).decode


def request_body(request: Request, streamed: bool) -> JsonObject:
    """All but the model's name."""
    body: JsonObject = {"messages": [_written(message) for message in request.messages], **request.parameters}
    if request.tools:
        body["tools"] = list(request.tools)
    if streamed:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return body


def _written(message: Message) -> JsonObject:
    written: JsonObject = {"role": message.role, "content": message.content}
    if message.images:
        text = [{"type": "text", "text": message.content}] if message.content.strip() else []
        written["content"] = [
            *text,
            *({"type": "image_url", "image_url": {"url": url}} for url in message.images),
        ]
    if message.tool_calls:
        written |= {"content": message.content or None, "tool_calls": list(message.tool_calls)}
    if message.tool_call_id is not None:
        written["tool_call_id"] = message.tool_call_id
    return message.provider_fields | written if message.provider_fields else written


def read_completion(body: bytes) -> Reply:
    try:
        completion = _decode_completion(body)
    except msgspec.DecodeError, UnicodeDecodeError:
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
    input_tokens, output_tokens = _counts(usage)
    return Reply(
        text=content or "",
        finish_reason=choice.finish_reason or "",
        refusal=choice.message.refusal or "",
        input_tokens=input_tokens or 0,
        output_tokens=output_tokens or 0,
        is_counted=bool(input_tokens) and output_tokens is not None,
        tool_calls=tuple(map(_tool_call, choice.message.tool_calls or ())),
        provider_fields=_provider_fields(choice.message),
    )


def _counts(usage: _Usage) -> tuple[int | None, int | None]:
    """Input and output. Some providers count reasoning only in the total."""
    prompt, completion, total = map(
        _count, (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens)
    )
    if total and prompt:
        return prompt, max(completion or 0, total - prompt) or completion
    if total:
        return max(total - (completion or 0), 0), completion
    return prompt, completion


def _count(given: Json) -> int | None:
    """An odd count must not lose a reply that has been paid for."""
    if given is None or (type(given) is int and 0 <= given < 2**53):
        return given
    try:
        count = math.ceil(float(as_text(given)))
    except ValueError, OverflowError:
        return None
    return count if count >= 0 else None


def _tool_call(given: JsonObject) -> JsonObject:
    """With an id, a name, and arguments as text, whatever the server left out."""
    function = given.get("function")
    function = function if isinstance(function, dict) else {}
    # The model is then told that there is no such tool, and can try again.
    name = function.get("name") or "unnamed_tool"
    kept = {key: value for key, value in given.items() if value is not None and key != "index"}
    return kept | {
        "id": given.get("id") or f"call_{os.urandom(8).hex()}",
        "type": "function",
        "function": {"name": name, "arguments": as_text(function.get("arguments") or {})},
    }


def _provider_fields(message: _Message) -> JsonObject | None:
    fields = {name: value for name in _SENT_BACK if (value := getattr(message, name))}
    if signatures := (message.provider_specific_fields or {}).get("thought_signatures"):
        fields["provider_specific_fields"] = {"thought_signatures": signatures}
    return fields or None


def rejection(status: int, body: bytes, retry_after: float | None) -> Rejected:
    code = re.search(rb'"code":\s*"(\w+)"', body) or re.search(rb'"type":\s*"(?!error")(\w+)"', body)
    # Gemini has no `Retry-After`, and puts the wait in the body.
    if retry_after is None and (delay := re.search(rb'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', body)):
        retry_after = float(delay[1])
    return Rejected(status, error_message(body), retry_after, code[1].decode() if code else "")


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
