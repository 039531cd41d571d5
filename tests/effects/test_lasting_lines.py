"""A step that is not repeated adds to a file that an earlier step declares."""

import pytest

from reach_flow.engine.file_notes import MOST_WATCHED

HEAD = {"id": "head", "run": "echo head > f.txt", "creates": ["f.txt"]}
TOTAL = {"id": "total", "run": "echo total >> f.txt; [ -e go ]"}
LOOK = {"id": "look", "run": "cat f.txt"}
PAY = {"id": "pay", "once": True, "run": "sh add.sh {{ item }}"}
NEVER = {"id": "add", "for_each": [*"abc"], "run": "echo {{ item }} >> f.txt", "rerun": "never"}


@pytest.fixture(autouse=True)
def script_that_hides_the_path(project):
    project.write("add.sh", 'echo "$1" >> f.txt')


def each(*steps, **keys):
    return {"id": "each", "for_each": [*"ab"], "steps": steps, **keys}


@pytest.mark.parametrize("other_files", [0, MOST_WATCHED])
@pytest.mark.parametrize("width", [1, 2])
def test_the_lines_from_a_loop_of_effects_survive_a_later_failure(project, width, other_files):
    others = {"id": "others", "for_each": [*range(other_files)], "write": {"path": "{{ item }}", "data": ""}}
    loop = each(PAY, {"id": "note", "run": "true"}, max_concurrent=width)
    project.flow({"steps": [HEAD, others, loop, TOTAL]})
    project.run(code=1)
    project.write("go", "")
    project.run()
    assert sorted(project.lines("f.txt")[:3]) == ["a", "b", "head"]
    assert "f.txt still holds what this step did to it before" in project.stderr


def test_they_survive_an_edit_to_the_step_beside_them(project):
    project.flow({"steps": [HEAD, each(PAY, {"id": "note", "run": "echo old"}), LOOK]})
    project.run()
    project.edit("w.yaml", "old", "new")
    assert project.run()["output"] == "head\na\nb"


def test_the_run_tells_when_an_edit_to_the_maker_wipes_them(project):
    project.flow({"steps": [HEAD, each(PAY), LOOK]})
    project.run()
    project.edit("w.yaml", "echo head", "echo top")
    assert project.run()["output"] == "top"
    assert "f.txt was made afresh, and lacks what this step did to it" in project.stderr


def test_an_effect_does_not_answer_for_the_step_beside_it(project):
    project.flow({"steps": [HEAD, each({"id": "add", "run": "sh add.sh old"}, PAY | {"run": "true"}), LOOK]})
    project.run()
    project.edit("w.yaml", "old", "new")
    assert project.run()["output"] == "head\nnew\nnew"


def test_nor_for_what_other_items_append_while_it_is_under_way(project):
    add = {"id": "add", "write": {"path": "f.txt", "data": "old", "append": True}}
    wait = PAY | {"run": "[ {{ item }} = a ] || until [ -e added ]; do sleep 0.01; done"}
    steps = [wait, add, {"id": "tell", "run": "touch added"}]
    project.flow({"steps": [HEAD, each(*steps, max_concurrent=2), LOOK]})
    project.run()
    project.edit("w.yaml", "old", "new")
    assert project.run()["output"] == "head\nnew\nnew"


def test_a_crash_loses_no_line_of_items_that_never_rerun(project):
    project.flow({"steps": [HEAD, NEVER, LOOK]})
    project.crash_at("before_checkpoint:add[b]")
    assert project.run()["output"].split() == ["head", *"abbc"]
    assert "because a step with `rerun: never` wrote to it too" in project.stderr
    assert project.run("--rerun", "add")["output"].split() == ["head", *"abc"]


def test_an_edit_below_them_is_told_to_wipe_their_lines_and_a_rerun_brings_all_back(project):
    project.write("go", "")
    project.flow({"steps": [HEAD, NEVER, TOTAL]})
    project.run()
    project.edit("w.yaml", "echo total", "echo sum")
    project.run()
    assert project.lines("f.txt") == ["head", "sum"]
    assert "f.txt was made afresh, and lacks what this step did to it" in project.stderr
    project.flow({"steps": [HEAD, NEVER | {"for_each": [*"abcd"]}]})
    project.run()
    project.run("--rerun", "add")
    assert project.lines("f.txt") == ["head", *"abcd"]
    assert project.run()["counts"]["ran"] == 0
