import re
import shlex
import signal

import pytest

JOB = """
    steps:
      - {id: draft, run: echo one}
      - {id: ok, approval: ASK}
      - {id: pay, run: echo paid >> log, once: true}
    outputs: {ok: "{{ steps.ok.output }}"}
"""
TYPED = JOB.replace("ASK", "{message: Pay now, inputs: {amount: {type: integer}, note: none}}")


def test_the_printed_commands_work_as_typed_from_another_folder(project):
    project.flow(JOB.replace("ASK", "Pay"))
    outside = project.root.parent
    project.cli("run", "project/w.yaml", "-s", "abc", code=3, cwd=outside)
    assert not project.lines()
    for verb in ("approve", "resume"):
        project.cli(*shlex.split(re.search(f"reach-flow ({verb} .*)", project.stderr)[1]), cwd=outside)
    assert project.lines() == ["paid"]


def test_a_decision_is_asked_again_only_when_an_earlier_output_changes(project):
    project.flow(JOB.replace("ASK", "Pay"))
    project.run(code=3)
    project.cli("approve", "abc", "-m", "fine", "--by", "li")
    output = project.run()["output"]["ok"]
    assert output == {"by": "li", "at": output["at"], "comment": "fine", "inputs": {}}
    assert project.run("--rerun", "draft")["output"]["ok"] == output
    project.edit("w.yaml", "echo one", "echo two")
    project.run(code=3)


def test_a_decision_does_not_cover_what_changed_before_a_run_acted_on_it(project):
    project.flow(JOB.replace("ASK", "Pay"))
    project.run(code=3)
    project.cli("approve", "abc")
    project.edit("w.yaml", "echo one", "echo two")
    project.run(code=3)
    assert not project.lines()


def test_a_rejection_fails_the_step_and_holds_until_it_is_rerun(project):
    project.flow(JOB.replace("ASK", "Pay"))
    project.run(code=3)
    project.cli("reject", "abc", "ok", "-m", "too much")
    for _ in range(2):
        assert "too much" in project.run(code=1)["error"]
    project.run("--rerun", "ok", code=3)
    assert not project.lines()


def test_an_expired_approval_cannot_be_given_and_is_asked_anew(project):
    project.flow(JOB.replace("ASK", "{message: Pay, expires: 1d}"))
    project.run(code=3)
    project.edit("w.yaml", "1d", "1ms")
    project.run(code=1)
    project.cli("approve", "abc", code=2)
    project.edit("w.yaml", "1ms", "1d")
    project.run(code=3)


def test_inputs_are_typed_and_required(project):
    project.flow(TYPED)
    project.run(code=3)
    assert "-i amount=" in project.stderr
    for wrong in ([], ["-i", "amount=x"], ["-i", "amount=1", "-i", "other=1"]):
        project.cli("approve", "abc", *wrong, code=2)
    project.cli("approve", "abc", "-i", "amount=20")
    project.crash_at("before_checkpoint:ok")
    assert project.run()["output"]["ok"]["inputs"] == {"amount": 20, "note": "none"}


def test_items_are_decided_one_by_one_and_a_new_row_leaves_the_others_approved(project):
    project.flow("""
        steps:
          - {id: rows, set: [a, b, c]}
          - id: each
            for_each: "{{ steps.rows.output }}"
            steps:
              - {id: ok, approval: "Pay {{ item }}"}
              - {id: pay, run: "echo {{ item }} >> log", once: true}
    """)
    assert len(project.run(code=3)["waiting"]) == 3
    project.cli("approve", "abc", code=2)
    project.cli("approve", "abc", "each[b]")
    project.run(code=3)
    project.cli("approve", "abc", "each")
    project.edit("w.yaml", "[a, b, c]", "[d, a, b, c]")
    assert [each["step"] for each in project.run(code=3)["waiting"]] == ["each[d].ok"]
    assert project.lines() == ["b", "a", "c"]


@pytest.mark.parametrize(("typed", "code"), [("y\n", 0), ("n\n", 1), ("l\n", 3), ("\x04", 3)])
def test_a_terminal_asks_at_once_and_the_answer_holds(project, terminal, typed, code):
    project.flow(JOB.replace("ASK", "Pay"))
    run = terminal()
    run.answer("approve?", "\n")
    run.answer("please answer", typed)
    assert run.end() == code
    project.run(code=code)
    assert project.lines() == ["paid"] * (code == 0)


def test_a_terminal_asks_for_inputs_until_they_fit(project, terminal):
    project.flow(TYPED)
    run = terminal()
    for question, text in (("approve?", "y"), ("amount (", "x"), ("amount (", "7"), ("note (", "")):
        run.answer(question, text + "\n")
    assert run.end() == 0
    assert project.run()["output"]["ok"]["inputs"] == {"amount": 7, "note": "none"}


def test_ctrl_c_at_the_question_decides_nothing(project, terminal):
    project.flow(JOB.replace("ASK", "Pay"))
    run = terminal()
    run.answer("approve?", "")
    run.process.send_signal(signal.SIGINT)
    assert run.end() == 130
    project.cli("approve", "abc")
    project.run()


def test_a_question_says_that_the_effect_after_it_will_not_be_repeated(project):
    project.flow("""
        steps:
          - {id: before, once: true, run: "true"}
          - {id: ok, approval: Pay 10}
          - {id: pay, once: true, run: echo 10 >> log}
    """)
    assert "already done" not in project.run(code=3)["waiting"][0]["reason"]
    project.cli("approve", "abc")
    project.run()
    project.edit("w.yaml", "10", "20")
    assert project.run(code=3)["waiting"][0]["reason"].endswith("whatever you decide: pay)")
    assert "already done" not in project.run("--rerun", "pay", code=3)["waiting"][0]["reason"]


@pytest.mark.parametrize(
    ("steps", "effect"),
    [
        ("{id: ok, LOOP, steps: [{id: ask, ASK}, {id: pay, PAY}]}", "ok[a].pay"),
        ("{id: ok, LOOP, ASK}, {id: pay, LOOP, PAY}", "pay[a]"),
    ],
)
def test_in_a_loop_only_an_item_that_was_sent_says_so(project, steps, effect):
    steps = steps.replace("LOOP", "for_each: [a]").replace("ASK", "approval: Pay 10")
    project.flow(f"steps: [{steps.replace('PAY', 'once: true, run: echo')}]")
    project.run(code=3)
    project.cli("approve", "abc")
    project.run()
    project.edit("w.yaml", "[a]", "[a, b]")
    project.edit("w.yaml", "10", "20")
    sent, new = (each["reason"] for each in project.run(code=3)["waiting"])
    assert sent.endswith(f": {effect})")
    assert new.endswith("Pay 20")
