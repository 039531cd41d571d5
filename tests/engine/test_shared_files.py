"""Files that the items of a loop share."""

import pytest

PUTS = [
    {"write": {"path": "scratch", "format": "text", "data": "{{ item }}\n"}},
    {"run": "echo {{ item }} > scratch", "creates": ["scratch"]},
    {"run": "echo {{ item }} > scratch"},
]
HEAD = {"id": "head", "write": {"path": "f.txt", "data": "head\n"}}


def each(*steps):
    return {"id": "each", "for_each": [*"abc"], "steps": steps}


@pytest.fixture(params=PUTS, ids=["write", "creates", "named"])
def scratch(project, request):
    mark, use = {"id": "mark", "run": "sed -i s/$/+/ scratch"}, {"id": "use", "run": "cat scratch"}
    project.flow({"steps": [each({"id": "put", **request.param}, mark, use)]})
    project.run()
    return project


@pytest.mark.parametrize("step", ["mark", "use", "each[b].use"])
def test_a_rerun_step_meets_its_own_items_scratch_file(scratch, step):
    assert scratch.run("--rerun", step)["output"] == ["a+", "b+", "c+"]
    assert scratch.run()["counts"]["ran"] == 0


def test_a_new_first_item_leaves_the_others_their_own_data(scratch):
    scratch.edit("w.yaml", '["a"', '["z"')
    assert scratch.run()["output"] == ["z+", "b+", "c+"]
    assert scratch.run()["counts"]["ran"] == 0
    assert "each[b]" not in str(scratch.json("plan", "w.yaml", "-s", "abc")["steps"])


@pytest.mark.parametrize("put", PUTS)
def test_a_plan_foresees_that_a_new_item_overwrites_a_later_ones_scratch_file(project, put):
    loop = each({"id": "put", **put}, {"id": "use", "run": "cat scratch"})
    project.flow({"steps": [loop | {"for_each": ["c"]}]})
    project.run()
    project.edit("w.yaml", '["c"]', '["z", "c"]')
    project.edit("w.yaml", "cat scratch", "cat scratch scratch")
    assert "each[c].put" in str(project.json("plan", "w.yaml", "-s", "abc")["steps"])
    assert project.run()["output"] == ["z\nz", "c\nc"]


def test_a_declared_scratch_file_ends_as_the_last_item_leaves_it(project):
    project.flow({"steps": [each({"id": "put", **PUTS[0]}, {"id": "mark", "run": "echo + >> scratch"})]})
    project.run()
    project.edit("w.yaml", '["a"', '["z"')
    assert project.run()["counts"]["ran"] == 4
    assert project.lines("scratch") == ["c", "+"]


def test_an_item_that_reads_what_earlier_ones_added_follows_their_new_order(project):
    add = {"id": "add", "run": "echo {{ item }} >> f.txt"}
    told = {"id": "told", "set": "{{ steps.look.output }}"}
    project.flow({"steps": [HEAD, each({"id": "look", "run": "tail -1 f.txt"}, add, told)]})
    project.run()
    project.edit("w.yaml", '"a", "b"', '"b", "a"')
    assert project.run()["output"] == ["head", "b", "a"]
    assert project.run()["counts"]["ran"] == 0


def test_items_are_back_in_order_before_an_effect_sends_their_file(project):
    send = {"id": "send", "run": "cp f.txt sent.txt", "once": True}
    project.flow({"steps": [HEAD, each({"id": "add", "run": "echo {{ item }} >> f.txt"}), send]})
    project.run("--until", "each")
    project.edit("w.yaml", '"a", "b"', '"b", "a"')
    project.run()
    assert project.lines("sent.txt") == ["head", *"bac"]


def test_a_step_that_overwrites_a_declared_file_follows_its_maker(project):
    project.flow({"steps": [HEAD, {"id": "over", "run": "echo over > f.txt"}]})
    project.run()
    project.run("--rerun", "head")
    assert project.lines("f.txt") == ["over"]


def test_a_scratch_file_that_an_earlier_step_declares_is_restored_too(project):
    put, use = {"id": "put", "run": "echo {{ item }} > f.txt"}, {"id": "use", "run": "cat f.txt"}
    project.flow({"steps": [HEAD, each(put, use)]})
    project.run()
    assert project.run("--rerun", "each[a].put", "--rerun", "each[c].use")["output"] == [*"abc"]
    assert project.run()["counts"]["ran"] == 0


def test_a_step_after_the_loop_needs_only_the_last_items_scratch_file(project):
    after = [{"id": "look", "run": "cat scratch"}, {"id": "tidy", "run": "rm scratch"}]
    project.flow({"steps": [each({"id": "put", **PUTS[0]}), *after]})
    project.run()
    result = project.run("--rerun", "look", "--until", "look")
    assert (result["output"], result["counts"]["ran"]) == ("c", 2)


def test_a_plan_foresees_the_maker_that_an_item_in_the_middle_sets_off(project):
    project.flow({"steps": [HEAD, each({"id": "put", "run": "echo {{ item }} > f.txt"})]})
    project.run()
    project.edit("w.yaml", '"b"', '"b", "new"')
    assert "head" in [step["step"] for step in project.json("plan", "w.yaml", "-s", "abc")["steps"]]
    project.run()
    assert project.lines("f.txt") == ["c"]


def test_every_item_loses_the_work_of_a_step_that_is_left_out(scratch):
    scratch.edit("w.yaml", '"mark",', '"mark", "when": "item == \'c\'",')
    assert scratch.run()["output"] == ["a", "b", "c+"]
    assert scratch.run()["counts"]["ran"] == 0


def test_an_inner_loop_and_its_outer_one_are_both_put_in_order(project):
    inner = {"id": "inner", "for_each": [*"xy"], "as": "part", "run": "echo {{ part }} >> scratch"}
    project.flow({"steps": [each({"id": "put", **PUTS[0]}, inner)]})
    project.run()
    project.edit("w.yaml", '"x", "y"', '"y", "x"')
    project.edit("w.yaml", '"c"]', '"c", "d"]')
    project.run()
    assert project.lines("scratch") == [*"dyx"]


@pytest.mark.parametrize("keys", ["abc", "ab"])
def test_two_files_whose_restorings_undo_each_other_are_restored_together(project, keys):
    def lay_out(items):
        loop = each({"id": "put", **PUTS[1]}, {"id": "over", "run": "echo {{ item }} > f.txt"})
        head = {"id": "head", "run": "echo head > f.txt", "creates": ["f.txt"]}
        look = {"id": "look", "for_each": [*items], "read": "scratch"}
        mark = {"id": "mark", "run": "sed -i s/$/+/ scratch"}
        project.flow({"steps": [head, loop | {"for_each": [*items]}, look, mark]})

    lay_out(keys)
    project.run()
    lay_out(f"z{keys}")
    project.run()
    assert project.lines("f.txt") + project.lines("scratch") == [keys[-1], f"{keys[-1]}+"]
    assert project.run()["counts"]["ran"] == 0


def test_a_plan_is_not_sure_of_an_append_whose_items_maker_may_be_reused(project):
    add = {"id": "add", "write": {"path": "scratch", "format": "text", "data": "+", "append": True}}
    for keys in ("ab", "cbad", "abdc"):
        project.flow({"steps": [each({"id": "put", **PUTS[1]}, add) | {"for_each": [*keys]}]})
        steps = project.json("plan", "w.yaml", "-s", "abc")["steps"]
        project.run()
    assert all("each[b].add" not in step["addresses"] for step in steps if step["action"] == "runs")
