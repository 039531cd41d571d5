import pytest
from mock_server import DROP, chat, failure
from msgspec.structs import replace

from reach_flow.core.settings import Price


@pytest.fixture
def pair(direct):
    direct.others["spare"] = replace(
        direct.entry, model="openai/spare", price=Price(1, 1), fallback=("mock",)
    )
    direct.change(fallback=("mock", "spare"))
    return direct


def asked(server):
    return [request.json["model"] for request in server.requests]


@pytest.mark.parametrize("reply", [DROP, failure(503, "busy"), failure(401, "no"), failure(413, "big")])
def test_the_next_model_answers_and_is_billed(pair, server, reply):
    server.script(reply, chat("hi"))
    assert pair.ask().output == "hi" and asked(server) == ["m", "spare"]
    assert [(usage.model, usage.usd) for usage in pair.usages] == [("openai/spare", 42e-6)]


def test_a_model_that_hangs_is_passed_over(pair, server):
    pair.timeout = 0.05
    server.reply = lambda request: server.hang() if request.json["model"] == "m" else chat("hi")
    assert pair.ask().output == "hi"


def test_a_circle_ends_and_is_retried_if_any_model_may_recover(pair, server):
    server.script(failure(401, "bad key"), failure(503, "busy"))
    error = pair.error()
    assert asked(server) == ["m", "spare"] and error.transient and "bad key" in error.detail


def test_a_cut_off_reply_is_not_paid_for_twice(pair, server):
    server.script(chat("The", finish="length"))
    assert "cut off" in pair.error().message and asked(server) == ["m"]


def test_a_model_without_structured_output_is_not_passed_over(pair, server):
    pair.output_schema = {"type": "array"}
    server.script(failure(400, "no response_format"), chat("[]"))
    assert pair.ask().output == [] and asked(server) == ["m", "m"]


def test_a_run_says_once_that_it_fell_back(project, server, closed_url):
    project.flow(f"""
        models: {{down: {{model: openai/down, api_base: "{closed_url}", fallback: mock}}}}
        steps: [{{id: a, for_each: [1, 2, 3], llm: {{prompt: "{{{{ item }}}}?", model: down}}}}]
    """)
    assert project.cli("run", "w.yaml").stderr.count("its fallback openai/m") == 1


def test_an_unknown_fallback_is_found_at_load(project, server):
    project.edit("reach-flow.yaml", "MOCK_KEY", "MOCK_KEY, fallback: mokc")
    project.flow("steps: [{id: a, llm: hello}]")
    assert 'did you mean "mock"' in project.cli("validate", "w.yaml", code=2).stderr
