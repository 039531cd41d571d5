import subprocess

import pytest


def offered(project, line, cwd=None):
    """What bash is told on a Tab at the end of the line."""
    words = f"reach-flow {line}"
    asking = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    done = project.cli(cwd=cwd, env={"_REACH_FLOW_COMPLETE": "bash_complete", **asking})
    assert done.stderr == ""
    return [entry.partition(",")[2] for entry in done.stdout.split()]


def test_sessions_and_steps(project):
    project.flow("steps: [{id: load, set: 1}, {id: label, for_each: [1, 2], set: 2}, {id: save, set: 3}]")
    project.run(session="first")
    project.run(session="second")
    assert offered(project, "show ") == ["second", "first"]
    assert offered(project, "run w.yaml -s f") == ["first"]
    assert offered(project, "logs first l") == ["load", "label"]
    assert offered(project, "run w.yaml -s first --rerun s") == ["save"]
    assert offered(project, "output absent ") == []
    assert offered(project, "-C project resume s", cwd=project.root.parent) == ["second"]
    assert offered(project, "approve --state project/var first s", cwd=project.root.parent) == ["save"]


@pytest.mark.parametrize("line", ["show ", "show first ", "run w.yaml --until ", "-C absent show "])
def test_outside_a_project_nothing_is_offered_or_made(project, line):
    assert offered(project, line) == []
    assert list(project.root.iterdir()) == []


def test_a_damaged_state_offers_nothing(project):
    project.write("var/reach-flow.db", "not a database, " * 100)
    assert offered(project, "show ") == []


def test_bash_takes_the_documented_line(project):
    script = 'eval "$(_REACH_FLOW_COMPLETE=bash_source reach-flow)"; complete -p reach-flow'
    done = subprocess.run(["bash", "-c", script], env=project.env, capture_output=True, text=True)
    assert "_reach_flow_completion" in done.stdout
