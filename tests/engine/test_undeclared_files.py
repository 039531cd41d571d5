"""Files that steps name, and that none declares in `creates`."""

import pytest


def three_steps(project, first, second):
    project.write("source.txt", "a\n")
    steps = [
        {"id": "make", "run": first},
        {"id": "change", "run": second},
        {"id": "look", "run": "cat f.txt"},
    ]
    project.flow({"steps": steps})
    return steps


@pytest.mark.parametrize(
    "first",
    ["echo a > f.txt", "cp source.txt f.txt", "sort -o f.txt source.txt", "cat source.txt | tee f.txt"],
)
def test_an_edited_step_meets_the_file_as_it_was_first_written(project, first):
    three_steps(project, first, "sed -i s/a/x/ f.txt")
    assert project.run()["output"] == "x"
    project.edit("w.yaml", "a/x", "a/y")
    assert project.json("plan", "w.yaml", "-s", "abc")["steps"][0]["step"] == "make"
    assert project.run()["output"] == "y"
    assert project.run()["counts"]["ran"] == 0


@pytest.mark.parametrize("second", ["sed -i s/a/x/ f.txt", "echo row >> f.txt"])
@pytest.mark.parametrize("how", ["skipped", "removed"])
def test_the_work_of_a_step_that_is_left_out_is_undone(project, second, how):
    make, change, look = three_steps(project, "echo a > f.txt", second)
    project.run()
    project.flow({"steps": [make, *[change | {"when": False}] * (how == "skipped"), look]})
    assert project.run()["output"] == "a"
    assert project.run()["counts"]["ran"] == 0


def test_an_edited_addition_replaces_the_old_one(project):
    three_steps(project, "echo a > f.txt", "echo row >> f.txt")
    project.run()
    project.edit("w.yaml", "row", "ROW")
    assert project.run()["output"] == "a\nROW"


@pytest.mark.parametrize("first", ["echo a > f.txt", "touch f.txt"])
def test_a_file_that_an_edited_step_used_up_is_made_again(project, first):
    project.flow({"steps": [{"id": "make", "run": first}, {"id": "pack", "run": "gzip -f -1 f.txt"}]})
    project.run()
    project.edit("w.yaml", "-1", "-9")
    assert project.run()["counts"]["ran"] == 2


def test_items_share_a_scratch_file_and_a_corrected_one_runs_alone(project):
    project.flow("""
        steps:
          - id: each
            for_each: [a, b, c]
            key: "{{ index }}"
            steps:
              - {id: put, run: "echo {{ item }} > scratch"}
              - {id: use, run: "echo 1; cat scratch"}
    """)
    project.run()
    project.edit("w.yaml", "echo 1", "echo 2")
    assert project.run()["output"] == ["2\na", "2\nb", "2\nc"]
    project.edit("w.yaml", "[a,", "[A,")
    result = project.run()
    assert (result["output"], result["counts"]["ran"]) == (["2\nA", "2\nb", "2\nc"], 2)


def test_a_crash_does_not_make_items_add_their_lines_again(project):
    project.flow("""
        steps:
          - {id: head, run: "echo head > f.txt"}
          - {id: each, for_each: [1, 2, 3], run: "echo {{ item }} >> f.txt"}
    """)
    project.crash_at("before_work:each[3]")
    assert project.run()["counts"]["ran"] == 1
    assert project.lines("f.txt") == ["head", "1", "2", "3"]


def test_a_file_that_a_step_removed_just_before_a_crash_is_written_again_for_an_earlier_step(project):
    project.flow("""
        steps:
          - {id: make, run: "echo a > f.txt"}
          - {id: look, run: "echo 1; cat f.txt || echo none"}
          - {id: tidy, run: "rm -f f.txt"}
        outputs: "{{ steps.look.output }}"
    """)
    project.crash_at("before_checkpoint:tidy")
    project.run()
    project.edit("w.yaml", "echo 1", "echo 2")
    assert project.run()["output"] == "2\na"
    assert not (project.root / "f.txt").exists()


@pytest.mark.parametrize("between", [{"run": "echo kept >> f.txt", "once": True}, {"approval": "Edit it"}])
def test_what_an_effect_or_a_person_added_is_never_wiped(project, between):
    make, change, look = three_steps(project, "echo a > f.txt", "sed -i s/a/x/ f.txt")
    project.flow({"steps": [make, {"id": "between", **between}, change, look]})
    if "approval" in between:
        project.run(code=3)
        project.write("f.txt", "a\nkept\n")
        project.cli("approve", "abc")
    project.run()
    project.edit("w.yaml", "a/x", "a/y")
    assert project.run()["output"] == "x\nkept"
    assert "f.txt still holds what this step did to it before" in project.stderr


def test_a_step_whose_input_was_moved_away_is_not_run_again(project):
    three_steps(project, "mv source.txt f.txt", "sed -i s/a/x/ f.txt")
    project.run()
    project.edit("w.yaml", "a/x", "x/y")
    assert project.run()["output"] == "y"


@pytest.mark.parametrize(
    "head", [{"run": "echo head > f.txt"}, {"write": {"path": "f.txt", "data": "head\n"}}]
)
def test_a_removed_row_is_out_of_the_file_before_an_effect_sends_it(project, head):
    steps = [
        {"id": "head", **head},
        {"id": "each", "for_each": ["bad", "good"], "run": "echo {{ item }} >> f.txt"},
        {"id": "send", "run": "cp f.txt sent.txt", "once": True},
    ]
    project.flow({"steps": steps})
    project.run("--until", "each")
    project.edit("w.yaml", '"bad", ', "")
    project.run()
    assert project.lines("sent.txt") == ["head", "good"]


def test_an_edited_append_says_that_its_old_lines_stay(project):
    project.flow({"steps": [{"id": "add", "write": {"path": "f.txt", "data": "old", "append": True}}]})
    project.run()
    project.edit("w.yaml", "old", "new")
    project.run()
    assert "f.txt still holds what this step did to it before" in project.stderr


@pytest.mark.parametrize("argument", ["@body.json", "file=@body.json"])
def test_a_file_named_as_curl_names_it_counts(project, argument):
    project.write("body.json", "1")
    project.flow({"steps": [{"id": "send", "run": f"echo {argument}"}]})
    project.run()
    project.write("body.json", "2")
    assert project.run()["counts"]["ran"] == 1


HEADS = [{"run": "echo head > f.txt"}, {"write": {"path": "f.txt", "data": "head\n"}}]


@pytest.mark.parametrize("head", HEADS)
def test_a_hook_runs_although_the_failed_step_changed_the_file(project, head):
    steps = [{"id": "head", **head}, {"id": "bad", "run": "echo bad >> f.txt; false"}]
    project.flow({"steps": steps, "hooks": {"on_failure": [{"id": "tell", "run": "cat f.txt > alert"}]}})
    project.run(code=1)
    assert project.lines("alert") == ["head", "bad"]


@pytest.mark.parametrize("head", HEADS)
def test_what_an_effect_wrote_before_a_crash_stays(project, head):
    pay = {"id": "pay", "once": True, "run": "sed -i '$a paid' f.txt; sleep 60"}
    project.flow({"steps": [{"id": "head", **head}, pay, {"id": "look", "run": "cat f.txt"}]})
    project.crash(lambda: "paid" in project.lines("f.txt"))
    project.run(code=3)
    project.cli("resolve", "abc", "pay", "--done")
    assert project.run()["output"] == "head\npaid"


@pytest.mark.parametrize("head", HEADS)
def test_failed_items_do_not_start_their_loop_over(project, head):
    script = "echo {{ item }} >> log; sed -i '$a row' f.txt; [ {{ item }} != b ]"
    project.flow({"steps": [{"id": "head", **head}, {"id": "each", "for_each": [*"abcd"], "run": script}]})
    project.run(code=1)
    assert project.lines() == [*"abcd"]


def test_a_step_that_failed_or_always_runs_goes_on_with_the_file_as_it_is(project):
    count = "n=$(cat n); echo $((n + 1)) > n; [ $n -gt 0 ]; cat n"
    project.flow(
        {"steps": [{"id": "zero", "run": "echo 0 > n"}, {"id": "count", "rerun": "always", "run": count}]}
    )
    project.run(code=1)
    assert [project.run()["output"] for _ in range(2)] == ["2", "3"]


def test_an_item_that_waited_gets_its_own_scratch_file_back_and_no_more_runs_again(project):
    project.flow("""
        steps:
          - {id: head, run: "echo head > log"}
          - id: each
            for_each: [a, b, c]
            steps:
              - {id: get, run: "echo {{ item }} > scratch; echo get >> log"}
              - {id: ok, approval: Go}
              - {id: use, once: true, run: "echo signed >> scratch; head -1 scratch >> sent"}
    """)
    project.run(code=3)
    project.cli("approve", "abc", "each")
    project.run()
    assert sorted(project.lines("sent")) == [*"abc"]
    assert "head:" not in project.stderr


def test_new_items_run_once_although_a_later_step_added_to_their_file(project):
    project.flow("""
        steps:
          - {id: head, run: "echo head > f.txt"}
          - {id: each, for_each: [a], run: "echo {{ item }} | tee -a f.txt log"}
          - {id: end, run: "echo end >> f.txt"}
    """)
    project.run()
    project.edit("w.yaml", "[a]", "[a, b]")
    project.run()
    assert (project.lines("f.txt"), project.lines().count("b")) == (["head", "a", "b", "end"], 1)


@pytest.mark.parametrize("head", HEADS)
def test_a_removed_row_is_out_of_the_file_before_any_step_reads_it(project, head):
    steps = [
        {"id": "head", **head},
        {"id": "each", "for_each": [*"abc"], "run": "echo {{ item }} >> f.txt"},
        {"id": "count", "run": "[ $(wc -l < f.txt) = $(( {{ steps.each.output | length }} + 1 )) ]"},
    ]
    project.flow({"steps": steps})
    project.run()
    project.edit("w.yaml", '"b", ', "")
    assert project.run()["status"] == "succeeded"


def test_a_person_is_asked_about_the_file_without_the_removed_row(project):
    each = {"id": "each", "for_each": ["bad", "good"], "run": "echo {{ item }} >> f.txt"}
    project.flow({"steps": [{"id": "head", **HEADS[0]}, each, {"id": "ok", "approval": "Read f.txt"}]})
    project.run(code=3)
    project.edit("w.yaml", '"bad", ', "")
    project.run(code=3)
    assert project.lines("f.txt") == ["head", "good"]


def test_a_failure_that_was_let_pass_follows_a_file_made_again_in_the_same_run(project):
    steps = [
        {"id": "head", **HEADS[0]},
        {"id": "flaky", "run": "exit 0", "on_error": "continue"},
        {"id": "tidy", "run": "rm f.txt"},
    ]
    project.flow({"steps": steps})
    project.run()
    project.edit("w.yaml", "exit 0", "exit 1")
    project.run()
    assert not any(project.run()["counts"][key] for key in ("ran", "failed"))


def test_a_file_that_is_written_and_added_to_twice_over_comes_to_rest(project):
    add = {"write": {"path": "f.txt", "data": "row\n", "append": True}}
    again = {"id": "again", "run": "echo again > f.txt", "creates": ["f.txt"]}
    project.flow({"steps": [{"id": "head", **HEADS[0]}, {"id": "a", **add}, again, {"id": "b", **add}]})
    project.run()
    project.edit("w.yaml", "echo again", "echo later")
    project.run()
    assert (project.run()["counts"]["ran"], project.lines("f.txt")) == (0, ["later", "row"])
