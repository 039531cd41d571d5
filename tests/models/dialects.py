"""The same replies in the wire formats of OpenAI, Anthropic and Gemini, whole or streamed."""

import json
from typing import NamedTuple

from mock_server import chat

SIGNATURE = "c2lnbmVk"


class Says(NamedTuple):
    text: str = ""
    end: str = "stop"
    calls: tuple = ()
    """The arguments of each call of the tool `add`."""
    breaks_off: bool = False


def halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def events(chunks, named=False):
    lines = [
        (f"event: {chunk['type']}\n" if named else "") + f"data: {json.dumps(chunk)}\n\n" for chunk in chunks
    ]
    return 200, {"Content-Type": "text/event-stream"}, "".join(lines).encode()


def openai(says, request):
    end = "tool_calls" if says.calls else {"refusal": "content_filter"}.get(says.end, says.end)
    calls = [
        {
            "id": f"call_{index}",
            "type": "function",
            "function": {"name": "add", "arguments": json.dumps(arguments)},
            "extra_content": {"google": {"thought_signature": SIGNATURE}},
        }
        for index, arguments in enumerate(says.calls)
    ]
    whole = chat(says.text or None, end, **({"tool_calls": calls} if calls else {}))
    if not request.json.get("stream"):
        return whole
    deltas = [{"role": "assistant", "content": half} for half in halves(says.text)]
    for index, call in enumerate(calls):
        first, second = halves(call["function"]["arguments"])
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": {"name": "add", "arguments": first}}]}
        )
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
    head = {"id": "chat-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    chunks = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    if not says.breaks_off:
        chunks.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": end}]})
        chunks.append(head | {"choices": [], "usage": whole["usage"]})
    return events(chunks)


def anthropic(says, request):
    end = "tool_use" if says.calls else {"stop": "end_turn", "length": "max_tokens"}.get(says.end, says.end)
    blocks = [{"type": "thinking", "thinking": "Hmm.", "signature": SIGNATURE}] if says.calls else []
    blocks += [{"type": "text", "text": says.text}] if says.text else []
    blocks += [
        {"type": "tool_use", "id": f"toolu_{index}", "name": "add", "input": arguments}
        for index, arguments in enumerate(says.calls)
    ]
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "stop_sequence": None}
    if not request.json.get("stream"):
        return head | {
            "content": blocks,
            "stop_reason": end,
            "usage": {"input_tokens": 30, "output_tokens": 12},
        }
    opening = head | {"content": [], "usage": {"input_tokens": 30, "output_tokens": 1}}
    chunks = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(blocks):
        empty, deltas = _anthropic_pieces(block)
        chunks.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        chunks += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        chunks.append({"type": "content_block_stop", "index": index})
    if not says.breaks_off:
        chunks.append(
            {"type": "message_delta", "delta": {"stop_reason": end}, "usage": {"output_tokens": 12}}
        )
        chunks.append({"type": "message_stop"})
    return events(chunks, named=True)


def _anthropic_pieces(block):
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(block["text"])]
    if block["type"] == "tool_use":
        pieces = halves(json.dumps(block["input"]))
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": half} for half in pieces]
    thought = {"type": "thinking_delta", "thinking": block["thinking"]}
    return {"thinking": "", "signature": ""}, [thought, {"type": "signature_delta", "signature": SIGNATURE}]


def gemini(says, request):
    end = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[says.end]
    parts = [{"text": half} for half in halves(says.text)]
    parts += [
        {"functionCall": {"name": "add", "args": args}, "thoughtSignature": SIGNATURE} for args in says.calls
    ]
    usage = {"promptTokenCount": 30, "candidatesTokenCount": 12, "totalTokenCount": 42}

    def candidate(parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **more}]}

    if "streamGenerateContent" not in request.path:
        return candidate(parts, finishReason=end) | {"usageMetadata": usage}
    last = [] if says.breaks_off else [candidate([{"text": ""}], finishReason=end) | {"usageMetadata": usage}]
    return events([*(candidate([part]) for part in parts), *last])


DIALECTS = {
    "openai/m": openai,
    "hosted_vllm/m": openai,
    "anthropic/claude-sonnet-4-5": anthropic,
    "gemini/gemini-2.5-flash": gemini,
}
