"""A file that an effect wrote cannot be restored, so no step may take another's data for it."""

import pytest

GET = "echo {{ item }} > scratch; echo {{ item }} >> log"
WRITERS = {
    "named": [{"id": "get", "once": True, "run": GET}],
    "creates": [{"id": "get", "once": True, "run": GET, "creates": ["scratch"]}],
    "never": [{"id": "get", "rerun": "never", "run": GET}],
    "added": [
        {"id": "clear", "run": ": > scratch"},
        {"id": "get", "once": True, "run": GET.replace(" > ", " >> ")},
    ],
}
USE = {"id": "use", "run": "echo 1; cat scratch"}


def loop(project, *steps):
    project.flow({"steps": [{"id": "each", "for_each": [*"ab"], "steps": steps}]})


@pytest.mark.parametrize("writer", WRITERS)
def test_an_edited_step_fails_rather_than_read_a_later_items_data(project, writer):
    loop(project, *WRITERS[writer], USE)
    project.run()
    project.edit("w.yaml", "echo 1", "echo 2")
    planned = project.json("plan", "w.yaml", "-s", "abc", code=None)["steps"]
    assert [step["addresses"] for step in planned if step["action"] == "fails"] == [["each[a].use"]]
    for _ in range(2):
        result = project.run(code=1)
        assert "needs scratch as each[a].get left it, but each[b].get has overwritten it" in result["error"]
    assert project.json("output", "abc", "each[b].use") == "2\nb"
    assert project.lines() == [*"ab"]


@pytest.mark.parametrize(
    ("way_on", "output", "effects"),
    [("undo", "1\na", "ab"), ("keep", "1\na", "ab"), ("rerun", "2\na", "aba")],
)
def test_each_way_on_works(project, way_on, output, effects):
    loop(project, *WRITERS["named"], USE)
    project.run()
    project.edit("w.yaml", "echo 1", "echo {{ 2 if item == 'a' else 1 }}")
    project.run(code=1)
    flags = {"keep": "--keep each.use", "rerun": "--rerun 'each[a].get'"}.get(way_on, "")
    assert flags in project.stderr
    if way_on == "undo":
        project.edit("w.yaml", "{{ 2 if item == 'a' else 1 }}", "1")
    assert project.run(*flags.replace("'", "").split())["output"] == [output, "1\nb"]
    assert project.lines() == [*effects]


def test_an_item_that_waited_fails_and_can_be_settled_by_hand(project):
    loop(project, *WRITERS["named"], {"id": "ok", "approval": "Go"}, USE)
    project.run(code=3)
    project.cli("approve", "abc", "each")
    project.run(code=1)
    assert "reach-flow resolve abc 'each[a].use' --done" in project.stderr
    project.cli("resolve", "abc", "each[a].use", "--done", "--output", '"by hand"')
    assert project.run()["output"] == ["by hand", "1\nb"]


def test_an_effect_that_was_cut_off_counts_as_having_overwritten_the_file(project):
    loop(project, *WRITERS["named"], USE)
    project.crash_at("after_effect:each[b].get")
    project.edit("w.yaml", "echo 1", "echo 2")
    project.cli("resolve", "abc", "each[b].get", "--done")
    assert "each[b].get has overwritten it" in project.run(code=1)["error"]
    assert project.json("output", "abc", "each[b].use") == "2\nb"


def test_a_later_step_that_overwrites_the_file_is_noticed_too(project):
    get, later = (
        {"id": "get", "once": True, "run": "echo a > scratch"},
        {"id": "z", "run": "echo z > scratch"},
    )
    project.flow({"steps": [get, USE, later, USE | {"id": "last"}]})
    project.run()
    assert project.run("--rerun", "last")["output"] == "1\nz"
    assert "z has overwritten it" in project.run("--rerun", "use", code=1)["error"]


def test_a_log_that_effects_add_to_stops_no_step(project):
    head, pay = {"id": "head", "run": "echo head > f"}, {"id": "pay", "once": True, "run": "echo paid >> f"}
    steps = [pay, {"id": "use", "run": "head -1 f"}]
    project.flow({"steps": [head, {"id": "each", "for_each": [*"ab"], "steps": steps}]})
    project.run()
    assert project.run("--rerun", "use")["output"] == ["head", "head"]
    project.edit("w.yaml", "echo head", "echo top")
    project.run()
    assert project.stderr.count("f was made afresh, and lacks what this step did to it") == 1


def test_a_plan_foresees_the_failure_that_an_edit_above_the_loop_brings(project):
    add = {"id": "add", "write": {"path": "scratch", "format": "text", "data": "+", "append": True}}
    each = {"id": "each", "for_each": [*"ab"], "steps": [*WRITERS["named"], add]}
    project.flow({"steps": [{"id": "above", "run": "true"}, each]})
    project.run()
    project.edit("w.yaml", '"true"', '"echo"')
    project.edit("w.yaml", '"+"', '"-"')
    planned = project.json("plan", "w.yaml", "-s", "abc", code=None)["steps"]
    assert [step["addresses"] for step in planned if step["action"] == "fails"] == [["each[a].add"]]
    assert "each[a].add" in project.run(code=1)["error"]


@pytest.mark.parametrize("always", ["poll", "read"])
@pytest.mark.parametrize("lasting", [{"once": True}, {"rerun": "never"}])
def test_a_file_that_is_seeded_once_carries_state_from_run_to_run(project, lasting, always):
    steps = [
        {"id": "seed", "run": "echo 0 > cursor", **lasting},
        {"id": "poll", "run": "echo $$"},
        {"id": "read", "run": "cat cursor"},
        {"id": "move", "run": "echo $(( {{ steps.read.output }} + 1 )) > cursor"},
    ]
    project.flow({"steps": [step | {"rerun": "always"} if step["id"] == always else step for step in steps]})
    for runs in "123":
        project.run()
        assert project.lines("cursor") == [runs]


def test_a_step_that_always_runs_is_not_shown_another_items_data(project):
    loop(project, *WRITERS["named"], USE | {"rerun": "always"})
    project.run()
    assert "each[b].get has overwritten it" in project.run(code=1)["error"]
