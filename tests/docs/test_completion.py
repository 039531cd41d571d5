import os
import pty
import subprocess

import pytest
from harness import wait_for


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


def test_bash_completes_ticks_and_names_that_need_quotes(project):
    project.flow("{schedule: '@daily', steps: [{id: load, set: 1}]}")
    project.run("--at", "2026-01-01")
    project.run("--new", session="my job")
    expected = {
        "show abc@2026": "abc@2026-01-01T00:00",
        "show abc@2026-01-01T00:0": "abc@2026-01-01T00:00",
        "show abc@2026-01-01T00:00 l": "load",
        "show my": "my job",
        "show my\\ j": "my job",
        "show 'my j": "my job",
        "run w.yaml --session=m": "--session=my job",
        "run w.y": "w.yaml",
    }
    master, slave = pty.openpty()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    shell = ["bash", "--norc", "-i"]
    project.started.append(
        subprocess.Popen(
            shell, cwd=project.root, env=project.env, stdin=slave, start_new_session=True, **quiet
        )
    )
    setup = 'eval "$(_REACH_FLOW_COMPLETE=bash_source reach-flow)"; last() { echo "${@: -1}" >> log; }\n'
    # After the Tab, Ctrl-A goes to the start of the line.
    os.write(master, (setup + "".join(f"reach-flow {line}\t\x01last \n" for line in expected)).encode())
    wait_for(lambda: len(project.lines()) == len(expected))
    assert project.lines() == list(expected.values())
    os.close(master)
    os.close(slave)
