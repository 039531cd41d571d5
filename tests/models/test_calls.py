"""What holds for a model call, whichever transport carries it."""

import asyncio
import os
import threading

import pytest
from mock_server import DROP, KEY, chat, failure

from reach_flow.core.kind import Usage
from reach_flow.core.settings import Price
from reach_flow.core.units import Rate


def test_the_server_gets_what_the_step_says_and_no_more(model, server):
    server.script(chat("你好"))
    earlier = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    parameters = {"temperature": 0, "max_tokens": 50, "stop": ["END"], "seed": 7}
    outcome = model.ask(system="Be brief.", messages=earlier, prompt="问", extra={"top_k": 3}, **parameters)
    (request,) = server.requests
    messages = [{"role": "system", "content": "Be brief."}, *earlier, {"role": "user", "content": "问"}]
    assert request.json == {"model": "m", "messages": messages, "top_k": 3, **parameters}
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert outcome.output == "你好"


@pytest.mark.parametrize(("price", "usd"), [(None, None), (Price(input=2, output=10), 0.00018)])
def test_usage_is_priced_by_the_entry(model, price, usd):
    model.change(price=price)
    assert model.ask().extras["usage"] == {"tokens": 42, "input_tokens": 30, "output_tokens": 12, "usd": usd}
    assert model.usages == [Usage(model.entry.model, 30, 12, usd)]


def test_a_reply_without_usage_is_still_a_result(model, server):
    server.script(chat("hi") | {"usage": None})
    assert model.ask().output == "hi"


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_passing_failure_is_left_to_the_engine_to_retry(model, server, status):
    server.script(failure(status, "busy", {"Retry-After": "7"}))
    error = model.error()
    assert (error.transient, error.permanent, error.retry_after) == (True, False, 7)
    assert error.message.endswith(f"HTTP {status}: busy")
    assert len(server.requests) == 1 and model.usages == []


@pytest.mark.parametrize("reply", [DROP, (200, {"Content-Length": "999"}, b'{"choices"')])
def test_a_lost_connection_is_transient(model, server, reply):
    server.script(reply)
    error = model.error()
    assert error.transient and "no reply from" in error.message
    assert len(server.requests) == 1


def test_a_server_that_is_down_is_transient(model, closed_url):
    model.change(api_base=closed_url)
    error = model.error()
    assert error.transient and error.message.startswith(f"no reply from {model.entry.model} at {closed_url}")


def test_an_error_inside_a_200_counts_by_its_own_code(model, server):
    server.script({"error": {"message": "upstream is busy", "code": 502}})
    error = model.error()
    assert error.transient and "upstream is busy" in error.message


@pytest.mark.parametrize("status", [400, 404, 422])
def test_a_bad_request_is_permanent_and_quotes_the_provider(model, server, status):
    server.script(failure(status, "不支持 this"))
    error = model.error()
    assert error.permanent and error.message.endswith(f"HTTP {status}: 不支持 this")


def test_a_bad_key_is_permanent_and_names_its_variable(model, server):
    server.script(failure(401, "bad key"))
    error = model.error()
    assert error.permanent and "MOCK_KEY" in error.message


@pytest.mark.parametrize("environment", [{}, {"MOCK_KEY": ""}, {"MOCK_KEY": "two\nlines"}])
def test_nothing_is_sent_without_a_usable_key(model, server, environment):
    model.environment = environment
    error = model.error()
    assert error.permanent and "MOCK_KEY" in error.message and server.requests == []


@pytest.mark.parametrize("name", ["openai/m", "gpt-4o", "custom_openai/m", "dashscope/m", "litellm_proxy/m"])
def test_openais_key_never_goes_to_another_host(direct, server, name):
    direct.environment = {"OPENAI_API_KEY": KEY}
    direct.change(model=name, api_key_env=None)
    server.script(failure(401, "who are you?"))
    assert "api_key_env" in direct.error().fix
    assert server.requests[0].headers["Authorization"] == (None if name == "openai/m" else "Bearer none")


@pytest.mark.parametrize("provider", ["deepseek", "anthropic"])
def test_litellm_finds_a_key_that_only_the_run_has(direct, server, provider):
    variable = f"{provider.upper()}_API_KEY"
    direct.environment = {variable: KEY}
    direct.change(model=f"{provider}/m", api_key_env=None)
    server.script(failure(401, "bad key"))
    assert variable in direct.error().message
    assert KEY in str(server.requests[0].headers)
    direct.close()
    assert os.environ.get(variable) != KEY


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (chat("The total is", finish="length"), "max_tokens"),
        (chat(None, finish="length"), "max_tokens"),
        (chat(" \n"), "empty reply"),
        (chat(None), "empty reply"),
        (chat("") | {"choices": []}, "empty reply"),
        (chat(None, refusal="I will not."), "refused to answer: I will not."),
        (chat("Well,", finish="content_filter"), "refused"),
        (chat("Well,", finish="error"), "broke off"),
    ],
)
def test_less_than_a_whole_answer_fails_but_is_billed(model, server, reply, words):
    server.script(reply)
    assert words in model.error().message
    assert len(model.usages) == 1


@pytest.mark.parametrize("reply", [(200, {"Content-Type": "text/html"}, b"<html>Hi</html>"), {"ok": True}])
def test_a_reply_that_is_no_completion_points_at_api_base(model, server, reply):
    server.script(reply)
    error = model.error()
    assert error.permanent and "not a chat completion" in error.message and "api_base" in error.fix


def test_an_api_base_without_a_scheme_is_refused(model, server):
    model.change(api_base=server.url.removeprefix("http://"))
    assert "http://" in model.error().fix


def test_a_name_without_a_known_provider_says_how_to_write_one(direct):
    direct.change(model="nosuch/m")
    error = direct.error()
    assert error.permanent and "write openai/nosuch/m" in error.message
    direct.change(api_base=None)
    assert "starts with its provider" in direct.error().message


def test_an_error_leaves_out_a_token_in_the_address(direct, server):
    direct.change(api_base=f"{server.url}/v1/?token=hush")
    server.script(failure(400, "no"))
    assert "hush" not in direct.error().report()
    assert server.requests[0].path == "/v1/chat/completions?token=hush"


def test_a_redirect_is_reported_with_its_target(direct, server):
    server.script((301, {"Location": "/v2"}, b""))
    assert "moved to /v2" in direct.error().message and len(server.requests) == 1


def test_only_the_text_parts_of_a_reply_are_its_output(direct, server):
    server.script(chat([{"type": "thinking", "thinking": []}, {"type": "text", "text": "hi"}]))
    assert direct.ask().output == "hi"


def test_a_loopback_model_is_not_proxied(model, closed_url):
    model.environment |= {"HTTP_PROXY": closed_url}
    assert model.ask().output == "ok"


def test_every_call_waits_for_the_entrys_rate_limit(direct):
    direct.change(rate_limit=Rate(5, 1))
    direct.ask()
    direct.ask()
    assert direct.paced == [Rate(5, 1)] * 2


def test_a_call_can_be_cancelled(model, server):
    arrived = threading.Event()
    server.reply = lambda request: arrived.set() or server.hang()

    async def cancel_in_flight():
        call = asyncio.create_task(model.step().run(model))
        await asyncio.to_thread(arrived.wait, 30)
        call.cancel()
        await asyncio.wait([call], timeout=20)
        return call.cancelled()

    assert model.runner.run(cancel_in_flight())


def test_an_empty_prompt_is_not_sent(direct, server):
    assert "empty" in direct.error(system="Be brief.", prompt=" ").message and server.requests == []
