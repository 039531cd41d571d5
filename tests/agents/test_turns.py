"""An agent's loop, and what it keeps across crashes and edits."""

import json

import pytest
from mock_server import chat, failure

NOTES = """
    inputs: {prefix: ""}
    tools:
      note:
        description: Write a note.
        parameters: {text: {type: string}, times: {type: integer, default: 1}}
        run: echo {{ inputs.prefix }}{{ text }} >> log;
          test {{ text }} != bad || { echo no good >&2; exit 3; }; echo ok
    steps:
      - id: a
        agent: {prompt: Take notes., tools: [note]}
"""


def note(text):
    return "note", {"text": text}


@pytest.mark.parametrize("address", ["a#1", "a.note[x]", "a#2", "a.note[y]", "a#3", "a"])
@pytest.mark.parametrize("point", ["before_work", "before_checkpoint", "after_checkpoint"])
def test_a_killed_agent_repeats_only_what_was_under_way(project, server, model, point, address):
    model.says(note("x"), note("y"), "done")
    project.flow(NOTES)
    project.crash_at(f"{point}:{address}")
    project.crash_at("before_end")
    assert project.run()["output"] == "done"
    lost = address if point == "before_checkpoint" else ""
    assert len(server.requests) == 3 + ("#" in lost)
    assert project.lines() == ["x"] * (1 + ("[x]" in lost)) + ["y"] * (1 + ("[y]" in lost))


def test_calls_of_one_turn_run_side_by_side_and_answer_in_order(project, model):
    model.says([("meet", {"me": "a", "other": "b"}), ("meet", {"me": "b", "other": "a"})], "done")
    project.flow("""
        tools:
          meet:
            parameters: {me: {type: string}, other: {type: string}}
            timeout: 20s
            run: touch {{ me }}; until [ -e {{ other }} ]; do sleep 0.02; done; echo {{ me }}
        steps: [{id: a, agent: {prompt: Go., tools: [meet]}}]
    """)
    assert project.run()["counts"] == {"ran": 1, "reused": 0, "skipped": 0, "failed": 0}
    assert model.results == ["a", "b"]


def test_faults_go_back_to_the_model_and_a_failed_call_is_not_repeated(project, model):
    wrong = [
        ("notes", {}),
        ("note", {}),
        ("note", "{"),
        ("note", {"text": "x", "times": "many"}),
        note("bad"),
    ]
    model.says(wrong, "done")
    project.flow(NOTES)
    project.crash_at("before_work:a#2")
    assert project.run()["output"] == "done" and project.lines() == ["bad"]
    for result, words in zip(model.results, ['"note"', "text", "JSON", "integer", "no good"], strict=True):
        assert result.startswith("Error") and words in result


def test_a_rut_gets_a_nudge_and_raising_max_iterations_goes_on(project, server, model):
    model.says(*[note("x")] * 11, "done")
    project.flow(NOTES)
    assert "max_iterations" in project.run(code=1)["error"]
    assert ["Try something else" in result for result in model.results[:3]] == [False, False, True]
    project.edit("w.yaml", "[note]", "[note], max_iterations: 12")
    assert project.run()["output"] == "done"
    assert (len(server.requests), len(project.lines())) == (12, 11)


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "note", "arguments": {"text": "x"}}',
        'I will.\n```json\n{"name": "note", "parameters": {"text": "x", "times": "2"}}\n```',
        '<tool_call>{"name": "note", "arguments": "{\\"text\\": \\"x\\"}"}</tool_call>',
    ],
)
def test_a_call_written_as_text_is_a_call(project, model, text):
    model.says(text, '{"name": "note", "kind": "an answer"}')
    project.flow(NOTES)
    assert "an answer" in project.run()["output"] and model.results == ["ok"]


def test_the_final_answer_is_checked_and_repaired(project, server, model):
    model.says(note("x"), '{"n": "one"}', '{"n": 1}')
    project.flow(NOTES + "        output_schema: {type: object, properties: {n: {type: integer}}}\n")
    assert project.run()["output"] == {"n": 1} and "cannot be used" in server.requests[-1].prompt


def test_an_edit_to_a_tool_or_to_what_it_reads_starts_afresh_and_nothing_else_does(project, server, model):
    model.says(note("x"), "done")
    project.flow(NOTES)
    project.run()
    project.edit("w.yaml", "description:", "timeout: 1m\n    description:")
    project.run()
    project.run("-i", "prefix=p")
    project.edit("w.yaml", "echo ok", "echo fine")
    project.run()
    project.run("--rerun", "a")
    assert project.lines() == ["x", "px", "px", "px"] and len(server.requests) == 8


def test_an_effect_is_known_again_when_the_agent_starts_afresh(project, model):
    model.says(note("x"), "done")
    project.flow(NOTES.replace("run: echo", "once: true\n        run: echo"))
    project.crash_at("after_effect")
    (waiting,) = project.run(code=3)["waiting"]
    project.cli("resolve", "abc", waiting["step"], "--done", "--output", '"sent"')
    project.run()
    project.edit("w.yaml", "Take notes.", "Take good notes.")
    project.run()
    assert model.results == ["sent"]
    model.says(note("x!"), "done")
    project.edit("w.yaml", "good", "fine")
    assert "other arguments" in project.run(code=3)["waiting"][0]["reason"]
    assert project.lines() == ["x"]


def test_a_rejected_call_is_told_to_the_model_and_the_trail_shows_it(project, model):
    model.says(note("x"), "done")
    project.flow(NOTES.replace("run: echo", "approve: true\n        run: echo"))
    project.run(code=3)
    project.cli("reject", "abc", "-m", "not now")
    project.run()
    assert "not now" in model.results[0] and project.lines() == []
    assert [part["step"] for part in project.json("show", "abc", "a")["parts"]] == [
        "a#1",
        "a.note[x].approval",
        "a#2",
    ]
    logs = project.cli("logs", "abc", "a").stdout
    assert 'calls note({"text": "x"})' in logs and "42 tokens" in logs and "not now" in logs


def test_a_sub_agent_is_a_tool_and_a_budget_counts_all_turns(project, server, model):
    def reply(request):
        if request.prompt == "Plan." and len(request.json["messages"]) == 1:
            return model.calls(("helper", {"part": "one"}), ("helper", {"part": "two"}))
        return chat(f"did {request.prompt}")

    server.reply = reply
    project.flow("""
        budget: {tokens: 1}
        tools:
          helper: {parameters: {part: {type: string}}, agent: "{{ part }}"}
        steps: [{id: a, agent: {prompt: Plan., tools: [helper]}}]
    """)
    assert "budget" in project.run(code=3)["waiting"][0]["reason"]
    project.edit("w.yaml", "tokens: 1", "tokens: 99999")
    assert project.run()["usage"]["tokens"] == 4 * 42 and model.results == ["did one", "did two"]


def test_a_tool_cannot_use_itself(project, server):
    project.flow("tools: {t: {agent: {prompt: x, tools: [t]}}}\nsteps: [{id: a, set: 1}]")
    assert "itself" in project.run(code=2)["error"]


def test_no_secret_reaches_the_model_in_a_result(project, model):
    model.says(("env", {}), "done")
    project.flow("tools: {env: {run: echo $MOCK_KEY}}\nsteps: [{id: a, agent: {prompt: Go., tools: [env]}}]")
    project.run()
    assert model.results == ["***"]


BIG = """
    tools:
      big: {parameters: {n: {type: integer}}, run: "seq {{ n }} 9000"}
    steps:
      - {id: a, agent: {prompt: Go., tools: [big, remember, recall], max_iterations: 99, compact_at: COMPACT}}
"""


def test_a_long_result_is_cut_and_can_be_read_on(project, server, model):
    model.says(("big", {"n": 1}), ("read_result", {"reference": "1.1", "offset": 20000}), "done")
    project.flow(BIG.replace("COMPACT", "60000"))
    project.run()
    cut, middle = model.results
    assert cut.startswith("1\n2\n") and cut.endswith("9000") and len(cut) < 8200 and "\n4500\n" in middle
    assert "read_result" not in json.dumps(server.requests[0].json)


@pytest.mark.parametrize("how", ["by its size", "when the model refuses"])
def test_a_long_history_is_compacted_keeping_calls_with_results_and_the_notes(project, server, model, how):
    script = [("remember", {"note": "blue"}), *(("big", {"n": n}) for n in range(60)), ("recall", {})]

    def reply(request):
        if len(request.body) > 20_000:
            return failure(400, "This model's maximum context length is 8192 tokens")
        return model.calls(script.pop(0)) if script else chat("done")

    server.reply = reply
    project.flow(BIG.replace("COMPACT", "3000" if how == "by its size" else "9999999"))
    assert project.run()["output"] == "done" and model.results[-1] == "blue"
    assert (len(server.requests) == 63) == (how == "by its size")
    assert "You noted: blue" in server.requests[-1].prompt
    for request in server.requests:
        roles = [message["role"] for message in request.json["messages"]]
        assert roles == ["user"] + ["assistant", "tool"] * (len(roles) // 2)


def test_calls_of_one_turn_that_meet_in_a_file_keep_their_order(project, model):
    appends = [("append_file", {"path": "out/f", "content": f"{number} "}) for number in range(20)]
    first = ("write_file", {"path": "./out/f", "content": "start "})
    model.says([first, *appends, ("read_file", {"path": "out/f"})], "done")
    settings = {"tools": ["write_file", "append_file", "read_file"], "allow": {"write": ["out"]}}
    project.flow({"steps": [{"id": "a", "agent": {"prompt": "Go.", "approve": False, **settings}}]})
    project.run()
    assert model.results[-1].split() == ["start", *map(str, range(20))]


def test_a_call_does_not_overtake_a_change_to_its_file_that_waits_for_approval(project, model):
    project.write("out/f", "old")
    project.write("out/other", "other")
    reads = [("read_file", {"path": "out/f"}), ("read_file", {"path": "out/other"})]
    changes = [("write_file", {"path": "out/f", "content": "new"})]
    changes += [("append_file", {"path": "out/f", "content": "er"})]
    model.says([*changes, *reads], "done")
    settings = {"tools": ["write_file", "append_file", "read_file"], "allow": {"write": ["out"]}}
    project.flow({"steps": [{"id": "a", "agent": {"prompt": "Go.", **settings}}]})
    write, append = (each["step"] for each in project.run(code=3)["waiting"])
    project.cli("approve", "abc", append)
    project.run(code=3)
    assert project.lines("out/f") == ["old"]
    assert project.cli("output", "abc", "a.read_file[out/other]").stdout == "other\n"
    project.cli("approve", "abc", write)
    project.run()
    assert model.results[2] == "newer"
    assert "cut off" not in project.stderr
