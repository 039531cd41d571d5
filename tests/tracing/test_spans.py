import json
import subprocess
import sys

import pytest
from mock_server import KEY, chat, failure
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
ERROR = 2


@pytest.fixture
def replies(project, server):
    """The server is both the collector and a model that gives these replies."""
    scripted = []
    server.reply = lambda request: b"" if request.path == "/v1/traces" else scripted.pop(0)
    project.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url, "MY_KEY": KEY}
    return scripted


def exported(server):
    return [request.body for request in server.requests if request.path == "/v1/traces"]


def spans_at(server):
    """Each with the names of those around it."""
    spans = {
        span.span_id: span
        for body in exported(server)
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    }

    def path(span):
        outer = spans.get(span.parent_span_id)
        if outer is None:
            return span.name
        assert outer.start_time_unix_nano <= span.start_time_unix_nano
        assert span.end_time_unix_nano <= outer.end_time_unix_nano
        return f"{path(outer)} > {span.name}"

    return [(path(span).removeprefix("invoke_workflow w > "), span) for span in spans.values()]


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def test_groups_and_items_nest_under_the_callers_trace(project, server, replies):
    project.env["TRACEPARENT"] = f"00-{TRACE}-{PARENT}-01"
    project.flow({"steps": [{"id": "each", "for_each": [1, 2], "steps": [{"id": "a", "set": 1}]}]})
    project.run()
    spans = spans_at(server)
    assert sorted(path for path, _ in spans) == [
        "invoke_workflow w",
        "step each",
        *["step each > item each"] * 2,
        *["step each > item each > step each.a"] * 2,
    ]
    assert {span.trace_id.hex() for _, span in spans} == {TRACE}
    assert dict(spans)["invoke_workflow w"].parent_span_id.hex() == PARENT
    server.requests.clear()
    project.run()
    statuses = {path: attributes(span)["reach_flow.status"] for path, span in spans_at(server)}
    assert statuses == {"invoke_workflow w": "succeeded", "step each": "reused"}


def test_a_group_or_repeat_that_did_nothing_is_reused_and_its_rounds_have_no_spans(project, server, replies):
    rounds = {"id": "轮询", "repeat": {"until": "true", "max": 2}, "steps": [{"id": "问", "set": 1}]}
    project.flow({"steps": [{"id": "组", "steps": [{"id": "内", "set": 1}]}, rounds]})

    def statuses():
        server.requests.clear()
        project.run()
        return {path: attributes(span)["reach_flow.status"] for path, span in spans_at(server)}

    first = statuses()
    assert set(first.values()) == {"succeeded"} and "step 轮询 > round 轮询 > step 轮询.问" in first
    reused = dict.fromkeys(("step 组", "step 组 > step 组.内", "step 轮询"), "reused")
    assert statuses() == {"invoke_workflow w": "succeeded", **reused}


def test_an_agents_turns_and_calls_show_without_their_content(project, server, replies):
    calls = [
        {"id": "1", "function": {"name": "look", "arguments": json.dumps({"word": "private-argument"})}},
        {"id": "2", "function": {"arguments": "{}"}},
    ]
    replies += [chat(None, "tool_calls", tool_calls=calls), chat("private-reply")]
    project.write(
        "tools/mine.py",
        'from reach_flow import tool\n@tool\ndef look(word: str) -> str:\n    "Looks."\n    return word\n',
    )
    model = {"model": "openai/m", "api_base": server.url, "api_key_env": "MY_KEY"}
    agent = {"model": "m", "prompt": "private-prompt", "tools": ["look"]}
    project.flow({"models": {"m": model}, "steps": [{"id": "a", "agent": agent}]})
    assert project.run()["output"] == "private-reply"
    assert 'no tool "unnamed_tool"' in server.requests[1].json["messages"][-1]["content"]
    spans = spans_at(server)
    assert sorted(path for path, _ in spans) == [
        "invoke_agent a",
        "invoke_agent a > execute_tool look",
        *["invoke_agent a > turn a"] * 2,
        *["invoke_agent a > turn a > chat m"] * 2,
        "invoke_workflow w",
    ]
    call = attributes(dict(spans)["invoke_agent a > turn a > chat m"])
    assert (call["gen_ai.usage.input_tokens"], call["gen_ai.usage.output_tokens"]) == (30, 12)
    assert (call["gen_ai.provider.name"], call["gen_ai.conversation.id"]) == ("openai", "abc")
    assert b"private" not in b"".join(exported(server))


def test_failures_are_marked_without_secrets_or_prompts(project, server, replies):
    replies.append(failure(400, "cannot take private-prompt"))
    project.write("mine.py", "import os\ndef fail():\n    raise ValueError('bad ' + os.environ['MY_KEY'])\n")
    steps = [
        {"id": "a", "python": "mine:fail", "on_error": "continue"},
        {"id": "b", "llm": {"model": "m", "prompt": "private-prompt"}},
    ]
    models = {"m": {"model": "openai/m", "api_base": server.url}}
    project.flow({"secrets": ["MY_KEY"], "models": models, "steps": steps})
    project.run(code=1)
    spans = dict(spans_at(server))
    assert {span.status.code for span in spans.values()} == {ERROR}
    assert "bad " in spans["step a"].status.message
    assert attributes(spans["step b > chat m"])["error.type"] == "400"
    sent = b"".join(exported(server))
    assert KEY.encode() not in sent and b"private" not in sent


def test_a_run_succeeds_without_its_collector(project, closed_url):
    project.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = closed_url
    project.flow({"steps": [{"id": "a", "set": 1}]})
    assert project.run()["status"] == "succeeded"


def test_only_a_named_collector_loads_tracing_and_the_global_provider_stays(project, server, replies):
    project.flow({"steps": [{"id": "a", "set": 1}]})
    script = """
import os, sys, reach_flow
endpoint = os.environ.pop("OTEL_EXPORTER_OTLP_ENDPOINT")
reach_flow.run("w.yaml", "one")
assert not {"opentelemetry", "reach_flow.control.tracing"} & set(sys.modules)
os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = endpoint
reach_flow.run("w.yaml", "two")
from opentelemetry import trace
assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
"""
    subprocess.run([sys.executable, "-c", script], cwd=project.root, env=project.env, check=True)
    assert {attributes(span)["gen_ai.conversation.id"] for _, span in spans_at(server)} == {"two"}
