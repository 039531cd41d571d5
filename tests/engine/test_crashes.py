"""Real processes die by SIGKILL. Steps log to a plain file, since the database cannot be its own witness."""

import re
import signal
from collections import Counter

import pytest
from harness import GATE, REPOSITORY, is_alive, wait_for

JOB = """
    steps:
      - {id: first, run: echo first >> log; echo VERSION}
      - id: each
        for_each: [a, b, c]
        steps:
          - {id: work, run: "echo {{ item }} >> log; echo {{ item }}{{ steps.first.output }}"}
          - id: note
            write: {path: "out/{{ steps.first.output }}.txt", data: "{{ steps.work.output }}", append: true}
      - {id: again, repeat: {until: output == 2, max: 3}, set: "{{ (last or 0) + 1 }}"}
      - {id: save, write: {path: out/all.json, data: "{{ steps.each.output | length + steps.again.output }}"}}
      - {id: last, run: echo last >> log; cat out/all.json, parse: json}
"""
SOURCES = "".join(path.read_text() for path in (REPOSITORY / "reach_flow").rglob("*.py"))
POINTS = sorted(set(re.findall(r'fault_point\("(\w+)"', SOURCES)) - {"inside_migration"})
# Those of effects and hooks are tested with them.
ENGINE_POINTS = [point for point in POINTS if not point.endswith(("_intent", "_effect", "_hooks"))]


def assert_finishes(project, version, crashes):
    assert project.run()["output"] == 5
    assert project.lines(f"out/{version}.txt") == [f"{item}{version}" for item in "abc"]
    assert sorted(path.name for path in (project.root / "out").iterdir() if path.name[0] == ".") == []
    runs = Counter(project.lines())
    assert runs.keys() == {"first", "a", "b", "c", "last"} and runs.total() <= 5 + crashes
    assert project.run()["counts"]["ran"] == 0


@pytest.mark.parametrize("point", ENGINE_POINTS)
def test_an_edited_session_survives_a_kill_at_each_point_and_another_while_it_resumes(project, point):
    project.flow(JOB.replace("VERSION", "v1"))
    project.run()
    (project.root / "log").unlink()
    project.edit("w.yaml", "v1", "v2")
    project.crash_at(point)
    project.crash_at(point)
    assert_finishes(project, "v2", 2)


@pytest.mark.parametrize("address", ["first", "each[b].work", "each[b].note", "again#2", "save", "last"])
@pytest.mark.parametrize("point", ["before_work", "before_checkpoint", "after_checkpoint"])
def test_a_first_run_survives_a_kill_at_each_step(project, point, address):
    project.flow(JOB.replace("VERSION", "v1"))
    project.crash_at(f"{point}:{address}")
    assert project.json("sessions")[0]["status"] == "interrupted"
    project.crash_at("before_end")
    assert_finishes(project, "v1", point == "before_checkpoint")


def test_a_kill_while_the_database_is_made_leaves_a_usable_one(project):
    project.flow(JOB.replace("VERSION", "v1"))
    project.crash_at("inside_migration")
    project.crash_at("inside_migration")
    assert_finishes(project, "v1", 0)


def test_an_undone_edit_does_not_revive_a_checkpoint_whose_step_had_started_again(project):
    project.flow("steps: [{id: a, run: echo one > made; echo done}]")
    project.run()
    project.edit("w.yaml", "one >", "two >")
    project.crash_at("before_checkpoint")
    project.edit("w.yaml", "two >", "one >")
    project.run()
    assert project.lines("made") == ["one"]


def test_a_killed_loop_repeats_only_the_items_in_flight(project):
    project.flow("""
        steps:
          - {id: a, for_each: "{{ range(200) }}", max_concurrent: 4, run: "echo {{ item }} >>log; sleep .01"}
    """)
    project.crash(lambda: len(project.lines()) >= 60)
    project.run()
    assert len(set(project.lines())) == 200 and len(project.lines()) <= 204


def test_a_resumed_sleep_keeps_its_deadline(project):
    project.flow("steps: [{id: nap, sleep: 2s}]")
    project.crash_at("before_checkpoint")
    project.run()
    assert project.json("show", "abc", "nap")["seconds"] < 2


@pytest.mark.parametrize(
    ("number", "code", "status"),
    [(signal.SIGINT, 130, "paused"), (signal.SIGTERM, 143, "interrupted")],
)
def test_a_signal_is_passed_on_and_what_finished_is_kept(project, number, code, status):
    project.flow(f"""
        steps:
          - {{id: a, run: echo a >> log}}
          - {{id: b, run: "trap 'echo tidy >> log; exit 1' INT TERM; {GATE}"}}
    """)
    process = project.start()
    wait_for(lambda: "gate" in project.lines())
    process.send_signal(number)
    assert process.wait(20) == code
    assert project.json("sessions")[0]["status"] == status
    project.write("go", "")
    project.cli("resume", "abc")
    assert project.lines() == ["a", "gate", "tidy", "gate"]


@pytest.mark.parametrize("signals", [[signal.SIGKILL], [signal.SIGINT, signal.SIGTERM]])
def test_a_step_that_ignores_signals_dies_with_its_run(project, signals):
    project.flow("""steps: [{id: a, run: "trap '' INT TERM; sleep 60 & echo $! >> log; wait"}]""")
    process = project.start()
    wait_for(project.lines)
    for number in signals:
        process.send_signal(number)
    process.wait(20)
    wait_for(lambda: not is_alive(project.lines()[0]))


def test_one_run_holds_a_session_and_others_can_watch(project):
    project.flow(f'steps: [{{id: a, run: "echo hello >&2; {GATE}"}}]')
    process = project.start()
    wait_for(project.lines)
    assert project.run(code=4)["status"] == project.json("show", "abc")["status"] == "running"
    wait_for(lambda: "hello" in project.cli("logs", "abc").stdout)
    assert project.json("show", "abc", "a")["status"] == "running"
    project.write("go", "")
    assert "a | hello" in project.cli("logs", "abc", "-f").stdout
    assert process.wait(20) == 0
