"""Which session a command works on, and where its state is."""

import shutil

import pytest

from reach_flow import api, service

GATED = "inputs: {n: 1}\nsteps: [{id: a, run: echo a >> log}, {id: b, run: test -e go}]"


def unnamed(project, *arguments, code):
    return project.json("run", "w.yaml", *arguments, code=code)["session"]


def test_an_unnamed_session_is_continued_until_it_succeeds(project):
    project.flow(GATED)
    first = unnamed(project, code=1)
    assert unnamed(project, "-i", "n=1", code=1) == first and "continuing" in project.stderr
    fresh = unnamed(project, "--new", code=1)
    other = unnamed(project, "-i", "n=2", code=1)
    project.write("go", "")
    assert unnamed(project, "-i", "n=2", code=0) == other
    assert len({first, fresh, other, unnamed(project, "-i", "n=2", code=0)}) == 4


def test_a_session_belongs_to_one_workflow(project):
    project.flow("steps: [{id: a, set: 1}]")
    project.run()
    project.flow("name: other\nsteps: [{id: a, set: 1}]")
    assert "belongs to" in project.run(code=2)["error"]


@pytest.mark.parametrize("name", ["", "..", "a/b", "a\nb", "x" * 300])
def test_a_session_id_cannot_be_a_path(project, name):
    project.flow("steps: [{id: a, set: '{{ session.dir }}'}]")
    assert "session id" in project.run(session=name, code=2)["error"]


def test_resume_all_takes_the_interrupted_sessions_alone(project):
    project.flow(GATED)
    project.run(session="failed", code=1)
    for name in ("one", "二"):
        project.cli("run", "w.yaml", "-s", name, code=-9, env={"REACH_FLOW_FAULT": "after_checkpoint"})
    project.write("go", "")
    assert [result["session"] for result in project.json("resume", "--all")] == ["one", "二"]
    assert [row["status"] for row in project.json("sessions")] == ["succeeded", "succeeded", "failed"]
    assert project.json("resume", "--all") == []


def test_the_root_is_found_from_the_workflow_or_from_any_folder_inside(project):
    project.write("workflows/job.yaml", "steps: [{id: a, run: echo a >> log}]")
    project.cli("run", str(project.root / "workflows/job.yaml"), "-s", "abc", cwd=project.root.parent)
    assert project.lines() == ["a"]
    assert "abc" in project.cli("sessions", cwd=project.root / "workflows").stdout
    assert "abc" in project.cli("-C", "project", "sessions", cwd=project.root.parent).stdout


def test_state_can_live_elsewhere(project):
    project.flow(GATED)
    project.run("--state", "../state", code=1)
    project.write("go", "")
    project.cli("resume", "abc", cwd=project.root.parent, env={"REACH_FLOW_STATE": "state"})
    assert project.lines() == ["a"] and not (project.root / "var").exists()


def test_a_moved_project_goes_on(project):
    project.flow(GATED)
    project.run(code=1)
    project.root = shutil.move(project.root, project.root.with_name("moved"))
    project.write("go", "")
    assert project.json("resume", "abc")["counts"]["reused"] == 1


def test_settings_layers_and_the_stored_model(project, server):
    entries = "".join(f"  {name}: {{model: openai/{name}, api_base: '{server.url}'}}\n" for name in "abcd")
    project.write("../.config/reach-flow/config.yaml", f"defaults: {{model: a}}\nmodels:\n{entries}")
    project.write("reach-flow.yaml", "")
    project.flow("steps: [{id: ask, llm: hi}]")
    project.run()
    project.write("reach-flow.yaml", "defaults: {model: b}")
    project.run()
    project.write(".env", "REACH_FLOW_MODEL=c")
    project.run()
    project.run("--model", "d")
    project.run()
    assert [request.json["model"] for request in server.requests] == ["a", "b", "c", "d"]


def test_show_lists_each_step_once_whatever_sorts_between_the_items_of_a_loop(project):
    project.flow("""
        steps:
          - {id: a_b, set: 1}
          - {id: a, for_each: ["", "x#1", "]"], set: 1}
          - {id: aZ, repeat: {until: "last is not none", max: 3}, set: 1}
          - {id: aZ1, steps: [{id: inner, for_each: [1, 2], set: 1}, {id: 后, when: false, set: 1}]}
    """)
    project.run()
    steps = project.json("show", "abc")["steps"]
    assert {step["step"]: sum(step["counts"].values()) for step in steps} == {
        **dict.fromkeys(["a_b", "a", "aZ", "aZ1", "aZ1.inner", "aZ1.后"], 1),
        "a[]": 3,
        "aZ#": 2,
        "aZ1.inner[]": 2,
    }


@pytest.mark.parametrize("command", [["sessions"], ["gc", "--keep", "0"], ["export"], ["export", "--audit"]])
def test_a_misspelt_workflow_gets_the_nearest_name(project, command):
    project.flow("name: digest\nsteps: [{id: a, set: 1}]")
    project.run()
    assert "did you mean digest?" in project.cli(*command, "--workflow", "digets").stderr
    assert "no session is of" not in project.cli(*command, "--workflow", "digest").stderr


def test_queued_sessions_can_be_listed(project):
    project.flow("steps: [{id: a, set: 1}]")
    project.run(session="done")
    project.run(session="next")
    with api.read_session(api.Place(project.root), "next") as reader:
        service.submitting.resume(reader)
    assert [row["session"] for row in project.json("sessions", "--status", "queued")] == ["next"]


@pytest.mark.parametrize(
    "words",
    [
        ["run"],
        ["run", "w.yaml", "--nope"],
        ["run", "w.yaml", "-i", "x"],
        ["resume"],
        ["ask"],
        ["tools", "call"],
    ],
)
def test_a_bad_command_line_still_prints_the_one_object(project, words):
    project.flow("steps: [{id: a, set: 1}]")
    refused = project.json(*words, code=2)
    assert refused["status"] == "failed" and refused["error"] in project.stderr
    assert refused.keys() == project.run().keys()


def test_a_bad_command_line_prints_json_only_if_asked(project):
    assert project.json("show", code=2).keys() == {"error"}
    assert project.cli("run", "--nope", "--", "--json", code=2).stdout == ""


def test_sessions_says_when_there_are_older_ones(project):
    project.flow("steps: [{id: a, set: 1}]")
    project.run(session="first")
    project.run(session="second")
    done = project.cli("sessions", "-n", "1")
    assert "second" in done.stdout and "first" not in done.stdout
    assert "older ones" in done.stderr
    assert not project.cli("sessions", "-n", "2").stderr


def test_one_approval_of_a_loop_gives_each_item_what_it_asked_for(project):
    ask = {"message": "ok?", "inputs": {"amount": {"default": "{{ item }}"}}}
    project.flow({"steps": [{"id": "check", "for_each": [5, 7], "approval": ask}]})
    project.run(code=3)
    project.cli("approve", "abc", "check")
    assert [each["inputs"] for each in project.run()["output"]] == [{"amount": 5}, {"amount": 7}]
