"""What holds on both transports and in every provider's wire format."""

import json
from base64 import b64encode

import pytest
from mock_server import failure
from models.dialects import DIALECTS, SIGNATURE, Says

from reach_flow.core.errors import StepError
from reach_flow.models.chat import Message

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": SCHEMA}}]
HELLO = [Message("user", "hello")]
PNG = b"\x89PNG\r\n\x1a\n and pixels"

whole_and_streamed = pytest.mark.parametrize("on_text", [None, lambda text: None], ids=["whole", "streamed"])


@pytest.fixture(params=DIALECTS)
def provider(request, direct, server):
    def says(*replies):
        server.reply = lambda sent: DIALECTS[request.param](replies[len(server.requests) - 1], sent)

    direct.change(model=request.param)
    direct.says = says
    return direct


def test_a_schema_goes_to_the_providers_own_feature_and_a_miss_is_repaired(provider, server):
    provider.output_schema = SCHEMA
    provider.says(Says('{"n": "seven"}'), Says('{"n": 7}'))
    outcome = provider.ask()
    assert (outcome.output, outcome.extras["usage"]["tokens"]) == ({"n": 7}, 84)
    first, second = server.requests
    beside_the_prompt = {key: value for key, value in first.json.items() if key not in ("messages", "system")}
    assert '{"n": {"type": "integer"}}' in json.dumps(beside_the_prompt) and b"seven" in second.body


@whole_and_streamed
@pytest.mark.parametrize(
    ("says", "words"),
    [(Says("The total", "length"), "cut off"), (Says(), "empty reply"), (Says("Well", "refusal"), "refused")],
)
def test_less_than_a_whole_answer_fails_but_is_billed(provider, says, words, on_text):
    provider.says(says)
    with pytest.raises(StepError, match=words):
        provider.call(HELLO, on_text=on_text)
    assert [usage.input_tokens for usage in provider.usages] == [30]


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 8192 tokens.",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).",
    ],
)
def test_an_overflow_points_to_chunks_and_is_sent_once(provider, server, words):
    provider.output_schema = SCHEMA
    server.script(failure(400, words))
    error = provider.error()
    assert error.permanent and not error.fatal and "chunks" in error.fix and len(server.requests) == 1


@whole_and_streamed
def test_a_429_keeps_its_retry_after(provider, server, on_text):
    server.script(failure(429, "slow down", {"Retry-After": "7"}))
    with pytest.raises(StepError, match=r"429.*slow down") as caught:
        provider.call(HELLO, on_text=on_text)
    assert (caught.value.transient, caught.value.retry_after) == (True, 7)


def test_an_account_without_credit_stops_the_run(provider, server):
    server.script((429, {}, {"error": {"message": "Check your plan.", "code": "insufficient_quota"}}))
    assert provider.error().fatal


def test_an_image_goes_by_its_content_whatever_its_name(provider, server):
    (provider.root / "a.jpg").write_bytes(PNG)
    provider.says(Says("A cat."))
    assert provider.ask(images="a.jpg").output == "A cat."
    assert all(part in server.requests[0].body for part in (b"image/png", b64encode(PNG), b"hello"))


@whole_and_streamed
def test_tool_calls_go_back_with_their_signatures_and_results(provider, server, on_text):
    provider.says(Says(calls=({"n": 1}, {"n": 2})), Says("Three."))
    reply = provider.call(HELLO, TOOLS, on_text)
    functions = [call["function"] for call in reply.tool_calls]
    assert [(f["name"], json.loads(f["arguments"])) for f in functions] == [
        ("add", {"n": 1}),
        ("add", {"n": 2}),
    ]
    results = [
        Message("tool", f"sum-{n}", tool_call_id=call["id"]) for n, call in enumerate(reply.tool_calls)
    ]
    assert provider.call([*HELLO, reply.as_message(), *results], TOOLS, on_text).text == "Three."
    for part in ("Adds.", SIGNATURE, "sum-0", "sum-1"):
        assert part in server.requests[1].body.decode()


def test_text_is_streamed_in_pieces_and_billed(provider):
    pieces = []
    provider.says(Says("你好世界"))
    reply = provider.call(HELLO, on_text=pieces.append)
    assert (pieces, reply.text, reply.input_tokens, reply.output_tokens) == (
        ["你好", "世界"],
        "你好世界",
        30,
        12,
    )


def test_a_stream_that_breaks_off_is_no_result(provider):
    provider.says(Says("The total", breaks_off=True))
    with pytest.raises(StepError, match="no reply") as caught:
        provider.call(HELLO, on_text=lambda text: None)
    assert caught.value.transient
