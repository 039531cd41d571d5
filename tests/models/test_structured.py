import pytest
from mock_server import chat, failure

from reach_flow.core.errors import StepError

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}


def formats_sent(server):
    return ["response_format" in request.json for request in server.requests]


def test_the_model_is_told_the_schema_in_words_and_as_a_parameter(model, server):
    model.output_schema = SCHEMA
    server.script(chat('```json\n{"n": 1}\n```'))
    assert model.ask(system="Be brief.").output == {"n": 1}
    sent = server.requests[0].json
    system, user = sent["messages"]
    assert system["content"].startswith("Be brief.") and '"required": ["n"]' in system["content"]
    assert user["content"] == "hello"
    assert sent["response_format"]["json_schema"]["schema"] == SCHEMA


def test_a_reply_that_misses_goes_back_with_its_fault(model, server):
    model.output_schema = SCHEMA
    server.script(chat("Sure!"), chat('{"n": "seven"}'), chat('{"n": 7}'))
    outcome = model.ask()
    assert outcome.output == {"n": 7} and outcome.extras["usage"]["tokens"] == 3 * 42
    *_, answered, corrected = server.requests[2].json["messages"]
    assert answered == {"role": "assistant", "content": '{"n": "seven"}'} and "seven" in corrected["content"]


def test_the_third_miss_fails_and_all_three_are_billed(model, server):
    model.output_schema = SCHEMA
    server.script(chat("{}"))
    with pytest.raises(StepError, match="output_schema") as caught:
        model.ask()
    assert not caught.value.transient
    assert len(server.requests) == len(model.usages) == 3


@pytest.mark.parametrize("refusal", [failure(400, "unavailable now"), failure(500, "bad grammar")])
def test_a_server_without_structured_output_is_asked_for_it_once(model, server, refusal):
    model.output_schema = SCHEMA
    server.reply = lambda request: refusal if "response_format" in request.json else chat('{"n": 1}')
    assert model.ask().output == model.ask().output == {"n": 1}
    assert formats_sent(server) == [True, False, False]


def test_another_bad_request_does_not_turn_structured_output_off(direct, server):
    direct.output_schema = SCHEMA
    server.reply = lambda request: failure(400, "too long") if request.prompt == "long" else chat('{"n": 1}')
    with pytest.raises(StepError, match="too long"):
        direct.ask(prompt="long")
    direct.ask()
    assert formats_sent(server) == [True, False, True]


def test_a_steps_own_response_format_wins(direct, server):
    direct.output_schema = SCHEMA
    server.script(chat('{"n": 1}'))
    direct.ask(extra={"response_format": {"type": "json_object"}})
    assert server.requests[0].json["response_format"] == {"type": "json_object"}


@pytest.mark.parametrize(
    ("schema", "reply", "output"),
    [
        ({"type": "string"}, '"hi"', "hi"),
        ({"type": "string"}, "42", "42"),
        ({"enum": ["bug", "other"]}, "bug\n", "bug"),
        ({"type": "array"}, "[1]", [1]),
        ({"type": "null"}, "null", None),
    ],
)
def test_a_schema_need_not_describe_a_mapping(direct, server, schema, reply, output):
    direct.output_schema = schema
    server.script(chat(reply))
    assert direct.ask().output == output and len(server.requests) == 1
