import re
import shlex

import pytest

LOOP = """
    steps:
      - id: pay
        for_each: [a, "b c]", d]
        once: true
        run: echo {{ item }} >> log; [ -e ok ] || [ {{ item }} = a ]; echo sent
"""


@pytest.mark.parametrize(
    ("how", "output", "sent"),
    [(["--done", "--output", '{"n": 1}'], {"n": 1}, 3), (["--skip"], None, 3), (["--retry"], "sent", 5)],
)
def test_resolving_a_loop_settles_its_unknown_items(project, how, output, sent):
    project.flow(LOOP)
    assert len(project.run(code=3)["waiting"]) == 2
    project.write("ok", "")
    project.cli("resolve", "abc", "pay", *how)
    assert project.run()["output"] == ["sent", output, output]
    assert project.run()["counts"]["ran"] == 0 and len(project.lines()) == sent


def test_an_item_is_resolved_alone_and_the_printed_command_works_as_typed(project):
    project.flow(LOOP)
    project.run(code=3)
    project.cli("resolve", "abc", "pay[d]", "--done")
    assert len(project.run(code=3)["waiting"]) == 1
    project.cli(*shlex.split(re.search(r"reach-flow (resolve .*?--done)", project.stderr)[1]))
    assert project.run()["output"] == ["sent", None, None]


def test_a_wrong_resolve_changes_nothing(project):
    project.flow(LOOP)
    project.run(code=3)
    for words in (
        ["pay"],
        ["pay", "--done", "--skip"],
        ["pay", "--done", "--output", "x"],
        ["pey", "--done"],
        ["pay[a]", "--retry"],
    ):
        project.cli("resolve", "abc", *words, code=2)
    assert len(project.run(code=3)["waiting"]) == 2


@pytest.mark.parametrize(
    "body", ["run: '[ {{ item }} = a ]; echo ok'", "steps: [{id: inner, run: '[ {{ item }} = a ]; echo ok'}]"]
)
def test_any_items_result_can_be_set_by_hand_until_it_is_rerun(project, body):
    project.flow(
        f"steps: [{{id: each, for_each: [a, b], {body}}}, {{id: z, set: '{{{{ steps.each.output }}}}'}}]"
    )
    project.run(code=1)
    project.cli("resolve", "abc", "each[b]", "--done", "--output", "2")
    assert project.run()["output"] == ["ok", 2]
    project.cli("resolve", "abc", "each[a]", "--done", "--output", "1")
    assert project.run()["output"] == [1, 2]
    assert project.run("--rerun", "each[a]")["output"] == ["ok", 2]


def test_a_group_item_set_by_hand_does_not_forget_the_effect_inside(project):
    project.flow("""
        steps:
          - id: each
            for_each: [a]
            steps:
              - {id: pay, once: true, run: echo paid >> log}
              - {id: after, run: test -e ok}
    """)
    project.run(code=1)
    project.cli("resolve", "abc", "each[a]", "--skip")
    project.run()
    project.write("ok", "")
    project.run("--rerun", "after")
    assert project.lines() == ["paid"]


def test_a_reply_that_fails_parse_can_be_replaced_by_hand(project):
    project.flow("steps: [{id: pay, once: true, run: echo paid | tee -a log, parse: json}]")
    project.run(code=1)
    project.cli("resolve", "abc", "pay", "--done", "--output", "[1]")
    assert (project.run()["output"], project.lines()) == ([1], ["paid"])
