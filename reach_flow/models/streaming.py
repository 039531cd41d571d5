"""Puts a completion together from OpenAI's server-sent events."""

from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

import msgspec

from reach_flow.core.values import encode
from reach_flow.models.chat import JsonObject, NotACompletion, OnText, Reply, Unreachable
from reach_flow.models.wire import error_message, read_completion

_SENT_IN_PIECES = ("content", "refusal", "reasoning_content", "arguments")


async def read_stream(body: AsyncIterable[bytes], on_text: OnText) -> Reply:
    completion = _Completion()
    async for data in _events(body):
        if data == b"[DONE]":
            completion.is_whole = True
            continue
        try:
            chunk = msgspec.json.decode(data, type=JsonObject)
            if chunk.get("error"):
                # Not a rejection, which is free: what came before it may be billed.
                raise Unreachable(error_message(data))
            text = completion.add(chunk)
        except msgspec.DecodeError, UnicodeDecodeError, AttributeError, TypeError:
            raise NotACompletion(error_message(data)) from None
        if text:
            on_text(text)
    return completion.reply()


async def _events(body: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    unfinished = b""
    async for piece in body:
        *lines, unfinished = (unfinished + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and (data := line.removeprefix(b"data:").strip()):
                yield data


class _Completion:
    def __init__(self) -> None:
        self.is_whole = False
        self._message: JsonObject = {}
        self._calls: list[JsonObject] = []
        self._call_at: dict[Any, JsonObject] = {}
        self._finish_reason = self._usage = None

    def add(self, chunk: JsonObject) -> str:
        """Takes in a chunk, and gives its text."""
        self._usage = chunk.get("usage") or self._usage
        choice = (chunk.get("choices") or [{}])[0]
        if choice.get("finish_reason"):
            self._finish_reason, self.is_whole = choice["finish_reason"], True
        delta = choice.get("delta") or {}
        for piece in delta.pop("tool_calls", None) or ():
            _merge(self._call_for(piece.pop("index", None), piece.get("id")), piece)
        _merge(self._message, delta)
        text = delta.get("content")
        return text if isinstance(text, str) else ""

    def _call_for(self, index: int | None, call_id: str | None) -> JsonObject:
        """Some servers give every call the same index, or none."""
        call = self._call_at.get(index)
        if call is None or (call_id and call.get("id", call_id) != call_id):
            call = self._call_at[index] = {}
            self._calls.append(call)
        return call

    def reply(self) -> Reply:
        if not self.is_whole:
            raise Unreachable("its stream ended early")
        choice = {
            "message": self._message | {"tool_calls": self._calls},
            "finish_reason": self._finish_reason,
        }
        return read_completion(encode({"choices": [choice], "usage": self._usage}))


def _merge(whole: JsonObject, piece: JsonObject) -> None:
    for key, value in piece.items():
        if key not in whole:
            if value is not None:
                whole[key] = value
        elif isinstance(value, dict):
            _merge(whole[key], value)
        elif value:
            whole[key] = whole[key] + value if key in _SENT_IN_PIECES or isinstance(value, list) else value
