"""A step fails or is cut off after it has changed a file, and the workflow is changed before the next run."""

import signal
import sqlite3
from contextlib import closing

import pytest
from harness import wait_for

HEADS = {
    "write": {"write": {"path": "f.txt", "data": "head\n"}},
    "creates": {"run": "echo head > f.txt", "creates": ["f.txt"]},
    "named": {"run": "echo head > f.txt"},
}
LOOK = {"id": "look", "run": "cat f.txt"}


def append(text, path="f.txt"):
    return {"id": "add", "write": {"path": path, "data": text, "append": True}}


def echo(text, path="f.txt"):
    return {"id": "add", "run": f"echo {text} >> {path}"}


@pytest.fixture(params=HEADS)
def head(request):
    return {"id": "head", **HEADS[request.param]}


@pytest.mark.parametrize(
    ("add", "point"), [(append, "after_write"), (append, "before_checkpoint"), (echo, "before_checkpoint")]
)
def test_an_edit_replaces_what_the_step_had_added(project, head, add, point):
    project.flow({"steps": [head, add("old"), LOOK]})
    project.crash_at(f"{point}:add")
    project.flow({"steps": [head, add("new"), LOOK]})
    assert project.run()["output"] == "head\nnew"
    assert project.run()["counts"]["ran"] == 0


@pytest.mark.parametrize("add", [append, echo])
@pytest.mark.parametrize("how", ["skipped", "removed", "sent elsewhere"])
def test_what_it_added_goes_when_the_step_does(project, head, add, how):
    project.flow({"steps": [head, add("row"), LOOK]})
    project.crash_at("before_checkpoint:add")
    instead = {"skipped": [add("row") | {"when": False}], "sent elsewhere": [add("row", "g.txt")]}
    project.flow({"steps": [head, *instead.get(how, ()), LOOK]})
    assert project.run()["output"] == "head"


@pytest.mark.parametrize("flags", [(), ("--rerun", "add")])
def test_an_append_that_is_not_edited_lands_once(project, head, flags):
    project.flow({"steps": [head, append("row"), LOOK]})
    project.crash_at("before_checkpoint:add")
    result = project.run(*flags)
    assert result["output"] == "head\nrow"
    assert flags or result["counts"]["ran"] == 2


def test_an_edited_item_loses_its_old_line_although_another_wrote_after_it(project, head):
    steps = [append("{{ item }}"), {"id": "wait", "run": "true"}]
    each = {"id": "each", "for_each": ["a", "old"], "key": "{{ index }}", "steps": steps}
    project.flow({"steps": [head, each, LOOK]})
    project.crash_at("before_checkpoint:each[1].add")
    project.flow({"steps": [head, each | {"for_each": ["a", "new"], "max_concurrent": 2}, LOOK]})
    assert sorted(project.run()["output"].split()) == ["a", "head", "new"]


def stall_once(text):
    return {"id": "add", "run": f"echo {text} >> f.txt; [ -e go ] || {{ trap '' INT; sleep 60; }}"}


def by_timeout(project, steps):
    project.flow({"steps": steps, "timeout": 1})
    project.run(code=1)


def by_insisting(project, steps):
    project.flow({"steps": steps})
    process = project.start()
    wait_for(lambda: "old" in project.lines("f.txt"))
    wait_for(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)


@pytest.mark.parametrize("end", [by_timeout, by_insisting])
def test_a_run_that_ends_without_waiting_for_the_step_knows_what_it_added(project, head, end):
    end(project, [head, stall_once("old"), LOOK])
    project.flow({"steps": [head, echo("new"), LOOK]})
    assert project.run()["output"] == "head\nnew"


def test_a_group_that_timed_out_and_was_let_pass_starts_from_the_file_as_it_was(project):
    group = {"id": "group", "timeout": 2, "on_error": "continue", "steps": [stall_once("row")]}
    project.flow({"steps": [{"id": "head", **HEADS["write"]}, group, LOOK]})
    assert project.run()["output"] == "head\nrow"
    project.write("go", "")
    assert project.run()["output"] == "head\nrow"
    assert project.run()["counts"]["ran"] == 0


def failing_items(text, passes):
    script = f"echo {text}{{{{ item }}}} >> f.txt; {passes}"
    return {"id": "each", "for_each": [*"abc"], "run": script, "sources": []}


def test_items_that_failed_after_adding_their_lines_add_them_once(project):
    project.flow({"steps": [{"id": "head", **HEADS["creates"]}, failing_items("", "[ -e go ]"), LOOK]})
    project.run(code=1)
    project.write("go", "")
    assert project.run()["output"] == "head\na\nb\nc"


@pytest.mark.parametrize("width", [1, 3])
def test_mending_failed_items_replaces_what_they_had_added(project, head, width):
    project.flow({"steps": [head, failing_items("old-", "false") | {"max_concurrent": width}, LOOK]})
    project.run(code=1)
    project.flow({"steps": [head, failing_items("", "true") | {"max_concurrent": width}, LOOK]})
    assert sorted(project.run()["output"].split()) == ["a", "b", "c", "head"]


@pytest.mark.parametrize("add", [append, echo])
@pytest.mark.parametrize("first", [["b"], ["a", "b"]])
def test_a_plan_foresees_that_a_failed_item_goes_last_and_upsets_the_order(project, add, first):
    steps = [{"id": "check", "run": "[ {{ item }} != b ] || [ -e go ]"}, add("{{ item }}")]
    head, each = {"id": "head", **HEADS["creates"]}, {"id": "each", "for_each": first, "steps": steps}
    project.flow({"steps": [head, each, LOOK]})
    project.run(code=1)
    project.write("go", "")
    project.flow({"steps": [head, each | {"for_each": [*first, "c"]}, LOOK]})
    planned = project.json("plan", "w.yaml", "-s", "abc")["steps"]
    assert "head" in [step["step"] for step in planned]
    assert project.run()["output"].split() == ["head", *first, "c"]


def test_an_append_that_was_cut_off_takes_its_items_new_place(project):
    each = append("{{ item }}") | {"for_each": [*"ab"]}
    project.flow({"steps": [{"id": "head", **HEADS["write"]}, each, LOOK]})
    project.crash_at("before_checkpoint:add[a]")
    project.edit("w.yaml", '["a", "b"]', '["b", "a"]')
    assert project.run()["output"] == "head\nb\na"


@pytest.mark.parametrize("width", [1, 3])
def test_a_crash_in_one_items_append_leaves_the_finished_items_alone(project, head, width):
    each = append("{{ item }}") | {"for_each": [*"abcdef"], "max_concurrent": width}
    project.flow({"steps": [head, each, LOOK]})
    project.crash_at("before_checkpoint:add[f]")
    result = project.run()
    assert sorted(result["output"].split()) == [*"abcdef", "head"]
    assert result["counts"]["ran"] <= width + 1


@pytest.mark.parametrize("limit", [{}, {"timeout": 0.3}], ids=["fails", "times out"])
@pytest.mark.parametrize("maker_is_inside", [False, True])
def test_a_group_gets_just_its_attempts_although_each_changes_the_file(project, head, limit, maker_is_inside):
    add = {"id": "add", "run": f"echo try >> log; echo row >> f.txt; {'sleep 60' if limit else 'false'}"}
    steps = [head, add] if maker_is_inside else [add]
    group = {"id": "group", "retry": {"max_attempts": 2, "delay": 0}, "steps": steps, **limit}
    project.flow({"steps": [group] if maker_is_inside else [head, group]})
    project.run(code=1)
    # On a busy machine, an attempt may time out before its first line.
    assert len(project.lines()) in ((0, 1, 2) if limit else (2,))


def test_an_item_that_is_cut_off_does_not_answer_for_the_lines_of_those_beside_it(project, head):
    script = "[ {{ item }} != a ] || [ -e go ] || { trap '' INT; sleep 60; }; echo {{ item }} >> f.txt"
    each = {"id": "each", "for_each": ["a", "old"], "max_concurrent": 2, "sources": [], "run": script}
    project.flow({"steps": [head, each]})
    process = project.start()
    wait_for(lambda: project.cli("output", "abc", "each[old]", code=None).returncode == 0)
    wait_for(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    project.write("go", "")
    assert project.run()["counts"]["ran"] == 1
    assert project.lines("f.txt") == ["head", "old", "a"]


def add_by_hand(project):
    project.write("f.txt", "\n".join([*project.lines("f.txt"), "by hand\n"]))


@pytest.mark.parametrize("add", [append, echo])
def test_a_persons_edit_before_the_crash_stays_and_the_run_tells_of_the_old_line(project, add):
    project.flow({"steps": [{"id": "head", **HEADS["named"]}, add("old")]})
    project.run("--until", "head")
    add_by_hand(project)
    project.crash_at("before_checkpoint:add")
    project.edit("w.yaml", "old", "new")
    project.run()
    assert project.lines("f.txt") == ["head", "by hand", "old", "new"]
    assert "f.txt still holds what this step did to it before" in project.stderr


@pytest.mark.parametrize("add", [append, echo])
def test_one_made_a_minute_after_the_crash_stays_too(project, head, add):
    project.flow({"steps": [head, add("old")]})
    project.crash_at("before_checkpoint:add")
    with closing(sqlite3.connect(project.root / "var/reach-flow.db")) as database, database:
        database.execute("UPDATE checkpoints SET started_at = started_at - 60")
    add_by_hand(project)
    project.edit("w.yaml", "old", "new")
    project.run()
    assert "by hand" in project.lines("f.txt")


def test_a_slow_step_answers_for_what_it_added_late(project):
    add = {"id": "add", "run": "[ -e go ] || sleep 6; echo row >> f.txt; [ -e go ] || sleep 60"}
    project.flow({"steps": [{"id": "head", **HEADS["write"]}, add, LOOK]})
    project.crash(lambda: "row" in project.lines("f.txt"))
    project.write("go", "")
    assert project.run()["output"] == "head\nrow"


def test_a_hook_that_reads_the_file_keeps_no_old_lines_in_it(project, head):
    hooks = {"on_success": [{"id": "count", "run": "wc -l f.txt"}]}
    project.flow({"steps": [head, echo("old"), LOOK], "hooks": hooks})
    project.run()
    project.edit("w.yaml", "old", "new")
    assert project.run()["output"] == "head\nnew"
