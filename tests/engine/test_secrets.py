import os

import pytest
from harness import wait_for

SECRET = 'made-up "secret" 4711/x'


@pytest.fixture
def leaky(project):
    project.write(".env", f"LOGIN='{SECRET}'")
    project.flow("""
        secrets: [LOGIN]
        steps:
          - {id: a, run: "echo a >> log; echo {{ secrets.LOGIN }} | tee /dev/stderr"}
          - {id: each, for_each: ["{{ steps.a.output }}"], set: {"{{ item }}": "{{ item | urlencode }}"}}
          - {id: b, run: "echo {{ steps.a.output }} > seen; echo {{ steps.a.output }} >&2; test -e go"}
    """)
    return project


def test_a_secret_is_neither_stored_nor_shown_but_later_steps_get_it(leaky):
    shown = ""
    for command in (["run", "w.yaml", "-s", "abc", "-v"], ["show", "abc", "a"], ["logs", "abc"]):
        done = leaky.cli(*command, code=None)
        shown += done.stdout + done.stderr
    assert leaky.cli("output", "abc", "a").stdout == "***\n"
    assert "4711" not in shown and b"4711" not in leaky.stored()
    assert leaky.lines("seen") == [SECRET]


def test_changing_a_secret_reruns_nothing_and_later_steps_get_the_new_one(leaky):
    leaky.run(code=1)
    leaky.write(".env", "LOGIN=another-made-up-one")
    leaky.write("go", "")
    leaky.run()
    assert leaky.lines() == ["a"] and leaky.lines("seen") == ["another-made-up-one"]


def test_a_missing_secret_is_named_before_anything_runs(leaky):
    leaky.write(".env", "")
    assert "LOGIN" in leaky.run(code=2)["error"]
    assert leaky.lines() == []


def test_long_values_with_telling_names_are_secrets_unasked(project):
    project.env |= {"SOME_TOKEN": "0123456789abcdef", "SHORT_KEY": "abc"}
    project.flow("steps: [{id: a, run: echo $SOME_TOKEN $SHORT_KEY}]")
    assert project.run()["output"] == "*** abc"


def test_data_that_looks_like_a_reference_conjures_no_secret(project):
    project.env["SOME_TOKEN"] = "0123456789abcdef"
    project.flow(
        "steps: [{id: a, set: '⟦secret:SOME_TOKEN⟧'}, {id: b, run: 'echo {{ steps.a.output }} > log'}]"
    )
    project.run()
    assert project.lines() == ["⟦secret:SOME_TOKEN⟧"]


def test_a_message_that_shortens_a_secret_shows_none_of_it(project):
    project.env["SOME_TOKEN"] = "madeup" + "0123456789" * 10
    project.flow("steps: [{id: a, set: '{{ secrets.SOME_TOKEN.field }}'}]")
    assert "***..." in project.run(code=1)["error"]
    assert b"madeup0123" not in project.stored() + project.stderr.encode()


def test_a_secret_in_a_path_or_a_repr_is_not_stored(project):
    project.env["SOME_TOKEN"] = "made\\up'and\"0123456789"
    project.write("f.py", "def f(token): raise ValueError(token.encode())")
    project.flow("""
        steps:
          - {id: a, write: {path: "out/{{ secrets.SOME_TOKEN }}.txt", data: hi}}
          - {id: b, read: "{{ steps.a.output }}"}
          - {id: c, on_error: continue, python: f.py:f, with: {token: "{{ secrets.SOME_TOKEN }}"}}
    """)
    project.run()
    assert b"0123456789" not in project.stored() + project.stderr.encode()
    assert project.run()["counts"]["reused"] == 3


def test_an_output_file_with_a_secret_is_gone_after_a_kill(project):
    project.env["SOME_TOKEN"] = "0123456789abcdef"
    project.flow("""
        steps:
          - {id: a, run: echo $SOME_TOKEN}
          - {id: b, run: "test -s {{ steps.a.output_file }}; echo {{ steps.a.output_file }} > log; sleep 60"}
    """)
    project.crash(project.lines)
    wait_for(lambda: not os.path.exists(project.lines()[0]))


def test_the_password_of_a_url_is_not_shown(project):
    project.env["DATABASE_URL"] = "postgresql://me:hunter2@127.0.0.1/db"
    project.flow("steps: [{id: a, run: 'echo $DATABASE_URL >&2; echo x://me:hunter3@h >&2; false'}]")
    project.run(code=1)
    assert b"hunter" not in project.stored() + project.stderr.encode()
