"""What commands print, and where."""

import os
import pty
import subprocess

import pytest
from harness import BIN

from reach_flow.cli.printing import print_table

LOOP = """
    steps:
      - {id: group, steps: [{id: greet, run: echo 你好; echo careful >&2}]}
      - {id: each, for_each: [p, q], run: "echo {{ item }}; test {{ item }} = p || test -e go"}
"""


def test_stdout_is_the_result_alone(project):
    project.flow("steps: [{id: a, run: echo noise >&2; echo 你好}]")
    done = project.cli("run", "w.yaml", "-q")
    assert (done.stdout, done.stderr) == ("你好\n", "")
    assert "a | noise" in project.cli("run", "w.yaml", "-v").stderr


def test_json_has_the_same_keys_whatever_the_outcome(project):
    project.flow(LOOP)
    failed = project.run(code=1)
    project.write("go", "")
    keys = ["session", "status", "output", "counts", "usage", "duration_ms", "error", "waiting"]
    assert list(failed) == list(project.run()) == list(project.run("-i", "x=1", code=2)) == keys
    project.run()
    assert "nothing to do" in project.stderr


def test_show_output_and_logs_read_steps_and_items(project):
    project.flow(LOOP)
    project.run(code=1)
    steps = {step["step"]: step for step in project.json("show", "abc")["steps"]}
    assert steps["each[]"]["counts"] == {"failed": 1, "succeeded": 1}
    assert project.cli("output", "abc", "greet").stdout == "你好\n"
    assert project.json("output", "abc", "each[p]") == "p"
    assert "failed" in project.cli("output", "abc", code=1).stderr
    assert "each[q]" in project.cli("show", "abc", "each").stdout
    assert "group.greet | careful" in project.cli("logs", "abc", "group").stdout


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [(["show", "abd"], "abc"), (["output", "abc", "eahc"], "each"), (["logs", "abc", "each[qq]"], "each[q]")],
)
def test_a_wrong_name_gets_the_nearest_right_one(project, arguments, meant):
    project.flow(LOOP)
    project.run(code=1)
    assert f"did you mean {meant}" in project.cli(*arguments, code=2).stderr


def test_reading_commands_make_no_state(project):
    assert project.json("sessions") == []
    project.cli("show", "abc", code=2)
    assert list(project.root.iterdir()) == []


def test_data_cannot_steer_the_terminal(project):
    project.flow(r"""steps: [{id: a, run: "printf '\\033[2Jx' >&2; exit 1"}]""")
    assert (
        "\x1b"
        not in project.cli("run", "w.yaml", "-s", "abc", code=1).stderr + project.cli("logs", "abc").stdout
    )


def test_columns_line_up_around_wide_and_control_characters(capsys):
    print_table([("名前", "a\x1b", "x", ""), ("abc", "b\nc", "long", "end")])
    assert capsys.readouterr().out == "名前  a\\x1b  x\nabc   b c    long  end\n"


def test_a_terminal_gets_live_bars_with_rate_time_left_and_tokens(project, server):
    project.flow("steps: [{id: ask, for_each: '{{ range(12) }}', rate_limit: 8/s, llm: 'say {{ item }}'}]")
    ours, theirs = pty.openpty()
    command, env = [BIN / "reach-flow", "run", "w.yaml"], project.env | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(command, cwd=project.root, env=env, stderr=theirs, stdout=subprocess.DEVNULL):
        os.close(theirs)
        screen = b""
        try:
            while chunk := os.read(ours, 65536):
                screen += chunk
        except OSError:
            os.close(ours)
    for part in ("━", "/12", "/s", "left", "tokens", "succeeded"):
        assert part in screen.decode()


@pytest.mark.parametrize("arguments", [["--help"], ["run", "w.yaml"]])
def test_nothing_heavy_is_imported_until_it_is_needed(project, arguments):
    project.flow("steps: [{id: a, set: 1}]")
    imported = project.cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in imported
    assert [
        name for name in ("litellm", "aiohttp", "rich", "jinja2", "sqlite_utils", "dask") if name in imported
    ] == []


def test_a_run_that_times_out_in_its_only_step_does_not_say_that_nothing_ran(project):
    project.flow("{timeout: 200ms, steps: [{id: a, run: sleep 30}]}")
    project.run(code=1)
    assert "(nothing finished): the run timed out" in project.stderr


def test_a_plan_names_a_loop_once(project):
    project.flow("""
        steps:
          - {id: poll, repeat: {until: "output == '1'", max: 3}, run: echo 1}
          - id: each
            for_each: [1]
            steps: [{id: x, run: "echo {{ item }}"}, {id: y, run: "echo {{ steps.x.output }}"}]
    """)
    first, second, *_ = project.cli("plan", "w.yaml").stdout.splitlines()
    assert first.split()[:4] == ["poll", "runs", "1", "round"]
    assert second.split()[:4] == ["may", "run", "more", "rounds,"]
    project.run()
    project.edit("w.yaml", "[1]", "[1, 2]")
    project.edit("w.yaml", "echo 1", "echo  1")
    *rows, _ = project.cli("plan", "w.yaml", "-s", "abc").stdout.splitlines()
    assert [row.split()[0] for row in rows if not row.startswith(" ")] == ["poll", "each.x", "each.y"]
    assert len(rows) > 4
