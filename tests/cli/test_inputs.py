import json

import pytest

ECHO = """
    inputs:
      who: {type: string}
      n: {type: integer, default: 1, choices: [1, 2, 3]}
      tags: {type: list, default: []}
      file: {type: path, default: data/a.txt}
    steps: [{id: a, set: "{{ inputs }}"}]
"""
DEFAULTS = {"n": 1, "tags": [], "file": "data/a.txt"}


@pytest.fixture(autouse=True)
def echo(project):
    project.flow(ECHO)


def test_inputs_are_typed_and_stay_with_the_session(project):
    given = {"who": "007", "n": 2, "tags": ["a", "b"]}
    assert project.run("-i", "who=007", "-i", "n=2", "-i", "tags=a,b")["output"] == DEFAULTS | given
    assert project.run("-i", "n=3")["output"] == DEFAULTS | given | {"n": 3}
    project.edit("w.yaml", "data/a.txt", "data/b.txt")
    assert project.json("resume", "abc")["output"]["file"] == "data/b.txt"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "-i who="),
        (["-i", "woh=x"], 'did you mean "who"'),
        (["-i", "who=x", "-i", "n=9"], "not one of 1, 2, 3"),
        (["-i", "who"], "NAME=VALUE"),
        (["--inputs-file", "nope.yaml"], "nope.yaml"),
        (["--input-from", "who=nope"], "nope"),
    ],
)
def test_a_bad_input_is_refused(project, arguments, words):
    assert words in project.cli("run", "w.yaml", *arguments, code=2).stderr


def test_a_bad_input_does_not_replace_the_stored_one(project):
    project.run("-i", "who=x", "-i", "n=2")
    project.run("-i", "who=y", "-i", "n=9", code=2)
    assert project.run()["output"] == DEFAULTS | {"who": "x", "n": 2}


def test_a_typed_path_starts_at_the_callers_folder(project):
    folder = project.write("sub/x.txt", "").parent
    done = project.cli("run", "../w.yaml", "-i", "who=x", "-i", "file=x.txt", cwd=folder)
    assert json.loads(done.stdout)["file"] == "sub/x.txt"


def test_inputs_come_from_a_file_and_from_other_sessions(project):
    project.write("in.yaml", "who: 1.10\nn: 2")
    first = project.run("--inputs-file", "in.yaml", "-i", "n=3")["output"]
    assert first == DEFAULTS | {"who": "1.10", "n": 3}
    project.write("next.yaml", "inputs: {x: {type: object}}\nsteps: [{id: b, set: '{{ inputs.x }}'}]")
    for source in ("abc", "abc/a"):
        assert project.json("run", "next.yaml", "--input-from", f"x={source}")["output"] == first


def test_a_default_path_may_start_at_the_home_folder(project):
    project.flow("{inputs: {out: {type: path, default: ~/b}}, steps: [{id: a, set: '{{ inputs.out }}'}]}")
    assert project.run()["output"] == f"{project.env['HOME']}/b"
