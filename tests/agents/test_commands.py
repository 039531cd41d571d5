"""`ask` and `tools`."""

import json
import os
import pty
import subprocess

import pytest
from harness import BIN
from mock_server import chat

GREET = "tools: {greet: {description: Say hello., parameters: {times: 1}, run: 'seq {{ times }}'}}\n"


def add_settings(project, text):
    project.write("reach-flow.yaml", (project.root / "reach-flow.yaml").read_text() + text)


def test_a_session_continues_its_conversation_and_the_task_stays_text(project, server):
    server.reply = lambda request: chat(f"answer {len(server.requests)}")
    assert project.cli("ask", "{{ 1 + 1 }}?", "-s", "talk").stdout == "answer 1\n"
    project.cli("ask", "and this?", "-s", "talk", "-i", "city=北京")
    sent = [message["content"] for message in server.requests[1].json["messages"]]
    assert sent == ["{{ 1 + 1 }}?", "answer 1", "and this?\n\ncity:\n北京"]


def test_the_same_question_after_a_crash_goes_on_and_the_tools_stay(project, server, model):
    add_settings(project, GREET)
    model.says(("greet", {}), "done")
    command = ["ask", "Greet.", "-s", "talk", "--tool", "greet"]
    project.cli(*command, code=-9, env={"REACH_FLOW_FAULT": "before_work:q1#2"})
    assert project.cli(*command).stdout == "done\n" and len(server.requests) == 2
    project.cli("ask", "Again.", "-s", "talk")
    assert server.requests[-1].json["tools"][0]["function"]["name"] == "greet"


def test_a_prompt_file_sees_the_task_and_another_sessions_output(project, server):
    project.flow("steps: [{id: a, set: {total: 7}}]")
    project.run()
    project.write("p.j2", "{{ task }} {{ inputs.sums.total }}")
    project.cli("ask", "Explain", "--prompt-file", "p.j2", "--input-from", "sums=abc")
    assert server.requests[0].prompt == "Explain 7"


def test_on_a_terminal_the_reply_is_streamed_and_printed_once(project, server):
    pieces = [
        {"choices": [{"delta": {"content": text}, "finish_reason": end}]}
        for text, end in (("你", None), ("好", "stop"))
    ]
    body = "".join(f"data: {json.dumps(piece)}\n\n" for piece in pieces) + "data: [DONE]\n\n"
    server.reply = lambda request: (200, {"Content-Type": "text/event-stream"}, body.encode())
    ours, theirs = pty.openpty()
    subprocess.run(
        [BIN / "reach-flow", "ask", "hi", "-q"], cwd=project.root, env=project.env, stdout=theirs, check=True
    )
    assert os.read(ours, 999).decode() == "你好\r\n" and server.requests[0].json["stream"]
    os.close(ours)
    os.close(theirs)


def test_tools_are_listed_described_and_called(project, server):
    add_settings(project, GREET)
    assert {"greet", "read_file"} <= {row["name"] for row in project.json("tools")}
    assert (
        project.json("tools", "describe", "greet")["parameters"]["properties"]["times"]["type"] == "integer"
    )
    assert project.cli("tools", "call", "greet", "-i", "times=2").stdout == "1\n2\n"
    assert "greet" in project.cli("tools", "call", "gret", code=2).stderr


def test_a_later_input_does_not_rewrite_an_earlier_question(project, server):
    project.cli("ask", "zero", "-s", "other")
    project.cli("ask", "one", "-s", "c", "-i", "x=first")
    project.cli("ask", "two", "-s", "c", "--input-from", "x=other", "-i", "q1=sales")
    first, _, second = (message["content"] for message in server.requests[-1].json["messages"])
    assert first == "one\n\nx:\nfirst"
    assert second == "two\n\nx:\nok\n\nq1:\nsales"


def test_a_forked_conversation_does_not_follow_its_original(project, model):
    model.says("ok")
    project.cli("ask", "one", "-s", "talk")
    project.cli("fork", "talk", "copy")
    project.cli("ask", "two", "-s", "talk", "--tool", "shell")
    assert project.json("resume", "copy")["counts"]["ran"] == 0
    project.cli("ask", "three", "-s", "copy")
    sent = model.server.requests[-1].json
    assert [each["content"] for each in sent["messages"]] == ["one", "ok", "three"]
    assert not sent.get("tools")


def test_a_listed_tool_names_no_scratch_folder(project):
    assert project.json("tools", "describe", "write_file")["description"].endswith("Allowed: session.dir")


def test_a_refused_question_leaves_the_conversation_as_it_was(project, server):
    project.cli("ask", "a", "-s", "c")
    project.cli("ask", "b", "-s", "c", "--tool", "nope", "-i", "x=1", code=2)
    assert project.json("resume", "c")["counts"]["ran"] == 0
    project.cli("ask", "d", "-s", "c")
    assert [each["content"] for each in server.requests[-1].json["messages"]] == ["a", "ok", "d"]


@pytest.mark.parametrize(("task", "has_tools"), [("b", True), ("d", False)])
def test_only_the_same_task_inherits_from_an_unanswered_one(project, server, task, has_tools):
    project.cli("ask", "a", "-s", "c")
    project.cli(
        "ask", "b", "-s", "c", "--tool", "recall", code=-9, env={"REACH_FLOW_FAULT": "before_work:q2#1"}
    )
    project.cli("ask", task, "-s", "c")
    assert bool(server.requests[-1].json.get("tools")) == has_tools


def test_the_history_holds_a_prompt_file_as_it_was_rendered(project, server):
    file = project.write("p.j2", "Briefly: {{ task }} {{ inputs.x }}")
    project.cli("ask", "three", "-s", "c", "--prompt-file", "p.j2", "-i", "x={{ 1 }}")
    file.unlink()
    project.cli("ask", "four", "-s", "c")
    project.cli("ask", "five", "-s", "c")
    sent = [each["content"] for each in server.requests[-1].json["messages"]]
    assert sent == ["Briefly: three {{ 1 }}", "ok", "four", "ok", "five"] and len(server.requests) == 3


@pytest.mark.parametrize("task", ["", " \n", "-"])
def test_an_empty_task_is_refused_with_nothing_stored(project, server, task):
    assert "empty" in project.cli("ask", task, code=2).stderr
    assert not (project.root / "var").exists()


def test_the_tools_for_notes_are_listed_but_need_a_conversation(project):
    assert {"remember", "recall"} <= {row["name"] for row in project.json("tools", "list")}
    assert project.json("tools", "describe", "remember")["parameters"]["required"] == ["note"]
    assert "only in a conversation" in project.cli("tools", "call", "recall", code=2).stderr
