import json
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


def with_password(project, password, *arguments, **options):
    project.env["PW"] = password
    return project.run(*arguments, **options)


@pytest.mark.parametrize("cell", ["13912345678", "123456", "A123456"])
@pytest.mark.parametrize(
    "reader", ["read: t.csv", "run: cat t.csv, parse: csv", "run: cat t.csv, parse: csv, rerun: never"]
)
def test_data_that_held_a_short_secret_by_chance_outlives_its_change(project, reader, cell):
    project.write("t.csv", f"n\n{cell}\n")
    project.flow(f"""
        secrets: [PW]
        inputs: {{to: a.jsonl}}
        steps:
          - {{id: rows, {reader}}}
          - {{id: copy, set: "{{{{ steps.rows.output }}}}"}}
          - {{id: save, write: {{path: "{{{{ inputs.to }}}}", data: "{{{{ steps.copy.output }}}}"}}}}
    """)
    with_password(project, "123456")
    assert b"123456" not in project.stored()
    assert project.run()["counts"]["ran"] == 0
    project.env["PW"] = "N3w-Str0ng-Pass"
    assert "the secret PW changed" in project.json("plan", "w.yaml", "-s", "abc")["steps"][0]["reason"]
    project.run("-i", "to=b.jsonl")
    assert "the secret PW changed" in project.stderr
    assert project.lines("b.jsonl") == project.lines("a.jsonl") and cell in project.lines("b.jsonl")[0]
    assert project.run()["counts"]["ran"] == 0


def test_a_step_that_names_a_short_secret_may_still_give_it_by_chance(project):
    project.write("rows", "13912345678 A123456")
    project.flow("""
        secrets: [PW]
        steps:
          - {id: a, run: 'test -n "$PW"; cat rows'}
          - {id: b, run: "echo {{ steps.a.output }} > log"}
    """)
    with_password(project, "123456")
    with_password(project, "other", "--rerun", "b")
    assert project.lines() == ["13912345678 A123456"]


@pytest.mark.parametrize(
    ("step", "word"),
    [
        ("run: echo $PW", "NEW"),
        ("run: 'echo pre${PW}post'", "preNEWpost"),
        ("run: sh show.sh", "NEW"),
        ("python: 'f.py:f'", "NEW"),
        ("set: 'bot{{ secrets.PW }}'", "botNEW"),
        ("run: 'echo $ALIAS', env: {ALIAS: '{{ env.PW }}'}", "NEW"),
        ("workflow: inner.yaml, with: {given: '{{ secrets.PW }}'}", "NEW"),
    ],
)
def test_changing_a_short_secret_reruns_nothing_where_it_is_meant(project, step, word):
    project.write("show.sh", "echo $PW")
    project.write("f.py", "import os\ndef f(): return os.environ['PW']")
    project.write("inner.yaml", "inputs: {given: x}\nsteps: [{id: i, set: '{{ inputs.given }}'}]")
    project.flow(
        """
        secrets: [PW]
        steps:
          - {id: a, STEP}
          - {id: b, run: "wc -c < {{ steps.a.output_file }}"}
          - {id: c, set: "{{ steps.a.output }}"}
          - {id: d, run: "echo {{ steps.c.output }} > log"}
        """.replace("STEP", step)
    )
    with_password(project, "hunter2")
    assert with_password(project, "NEW", "--rerun", "d")["counts"]["ran"] == 1
    assert project.lines() == [word] and b"hunter2" not in project.stored()


def test_a_secret_that_is_no_longer_set_leaves_data_whole(project):
    project.write("t.txt", "13912345678")
    project.flow("""
        secrets: [PW]
        steps: [{id: a, read: t.txt}, {id: b, set: "{{ steps.a.output }}"}]
    """)
    with_password(project, "123456")
    project.edit("w.yaml", "secrets: [PW]", "")
    assert project.run()["output"] == "13912345678"


def test_an_effect_is_not_repeated_to_read_its_output_back(project):
    project.flow("""
        secrets: [PW]
        steps:
          - {id: pay, once: true, run: "echo paid >> log; echo 13912345678"}
    """)
    with_password(project, "123456")
    assert with_password(project, "other")["output"] == "139***78" and "differ" not in project.stderr
    project.edit("w.yaml", '78"}', '78"}\n  - {id: use, run: "echo {{ steps.pay.output }} > seen"}')
    assert "the output of pay cannot be read back" in project.run(code=1)["error"]
    project.cli("resolve", "abc", "pay", "--done", "--output", '"13912345678"')
    project.run()
    assert project.lines() == ["paid"] and project.lines("seen") == ["13912345678"]


def test_a_stored_input_that_held_a_changed_secret_is_asked_for_again(project):
    project.flow("""
        secrets: [PW]
        inputs: {phone: {type: string}}
        steps:
          - {id: pay, once: true, run: "echo {{ inputs.phone }} >> log"}
          - {id: gate, run: test -e go}
    """)
    command = ("run", "w.yaml", "-i", "phone=13912345678")
    project.env["PW"] = "123456"
    session = project.json(*command, code=1)["session"]
    assert "-i phone=" in with_password(project, "other", code=2, session=session)["error"] + project.stderr
    project.write("go", "")
    assert project.json(*command)["session"] == session
    assert project.lines() == ["13912345678"]


def test_a_cursor_that_held_a_changed_secret_fails_until_its_tick_has_run_again(project):
    project.flow("""
        secrets: [PW]
        schedule: "0 * * * *"
        steps:
          - {id: a, run: "echo {{ previous.outputs.cursor if previous else 0 }} >> log; echo 13912345678"}
        outputs: {cursor: "{{ steps.a.output }}"}
    """)
    first = with_password(project, "123456", "--at", "2020-01-01T01:00")["session"]
    assert (
        "cannot be read back" in with_password(project, "other", "--at", "2020-01-01T02:00", code=1)["error"]
    )
    project.cli("resume", first)
    project.run("--at", "2020-01-01T02:00")
    assert project.lines() == ["0", "0", "13912345678"]


def test_a_fingerprint_does_not_depend_on_the_spelling_of_a_secret(project):
    project.flow("""
        secrets: [PW]
        steps:
          - {id: a, run: "cat >> log", stdin: "cfg {{ {'pw': secrets.PW} }}"}
          - {id: b, for_each: ["{{ secrets.PW | urlencode }}"], set: "{{ item }}"}
          - {id: ok, approval: Go}
    """)
    with_password(project, 'made-up "quoted" secret', code=3)
    project.cli("approve", "abc")
    assert with_password(project, "made-up-plain-secret")["counts"] == {
        "ran": 1,
        "reused": 2,
        "skipped": 0,
        "failed": 0,
    }


LOGIN = '{"otp": 73918455, "t": "Zx9k2q", "expires_in": 3600, "token_type": "Bearer", "ok": true}'


@pytest.mark.parametrize(
    "reader",
    [
        "set: '{{ steps.login.output }}'",
        "set: 'got {{ steps.login.output }}'",
        "set: '{{ steps.login.output.otp | int }} {{ steps.login.output.t }}'",
        "run: 'echo {{ steps.login.output }} | tee /dev/stderr', parse: json",
        "run: 'echo {{ steps.login.output }}', once: true",
        "run: 'cat {{ steps.login.output_file }}'",
    ],
)
def test_short_parts_of_a_secret_output_are_neither_stored_nor_shown(project, reader):
    project.write("login.json", LOGIN)
    project.flow(
        """
        steps:
          - {id: login, secret: true, read: login.json}
          - {id: a, READER}
          - {id: b, write: {path: seen.txt, data: "is {{ steps.a.output }}"}}
          - {id: c, set: "{{ steps.a.output }}"}
        """.replace("READER", reader)
    )
    everything = (str(project.run("-v")) + project.stderr).encode() + project.stored()
    assert b"73918455" not in everything and b"Zx9k2q" not in everything
    assert "73918455" in project.lines("seen.txt")[0] and "Zx9k2q" in project.lines("seen.txt")[0]


def test_a_failure_does_not_keep_the_short_parts_of_a_secret_output(project):
    project.write("login.json", LOGIN)
    project.flow("""
        steps:
          - {id: login, secret: true, read: login.json}
          - {id: a, on_error: continue, run: "echo {{ steps.login.output.otp }} >&2; false"}
    """)
    project.run()
    assert b"73918455" not in project.stderr.encode() + project.stored()


def test_a_fresh_secret_output_leaves_other_data_as_it_was(project):
    rows = '["3600", 3600, "Bearer", "73918455", "2027-01-02T03:04:05Z"]'
    project.write("rows.json", rows)
    project.write("login.json", LOGIN.replace("}", ', "expires_at": "2027-01-02T03:04:05Z"}'))
    project.flow("""
        steps:
          - {id: login, secret: true, run: cat login*, parse: json}
          - id: rows
            run: cat rows.json
            env: {AUTH: "{{ steps.login.output.token_type }} {{ steps.login.output.t }}"}
            parse: json
          - {id: both, set: {login: "{{ steps.login.output }}", rows: "{{ steps.rows.output }}"}}
          - {id: save, write: {path: out.json, data: "{{ steps.both.output }}"}}
    """)
    project.run()
    fresh = {"otp": 11, "t": "b", "expires_in": 9, "token_type": "MAC", "ok": True, "expires_at": "soon"}
    project.write("login.json", json.dumps(fresh))
    project.run("--rerun", "save")
    assert json.loads((project.root / "out.json").read_text()) == {"login": fresh, "rows": json.loads(rows)}


def test_an_effect_whose_key_held_a_changed_secret_is_not_repeated(project):
    project.flow("""
        secrets: [PW]
        steps: [{id: text, for_each: ["13912345678", "5"], once: true, run: "echo {{ item }} >> log"}]
    """)
    with_password(project, "123456")
    assert len(with_password(project, "other", code=3)["waiting"]) == 1
    assert project.lines() == ["13912345678", "5"]


def test_a_reply_that_held_a_changed_secret_is_not_taken_from_the_history(project, server):
    message = {"role": "assistant", "content": "call 13912345678"}
    server.reply = lambda request: {"choices": [{"message": message, "finish_reason": "stop"}]}
    project.env["MODEL_KEY"] = "made-up"
    entry = {"model": "openai/m", "api_base": project.env["URL"], "api_key_env": "MODEL_KEY"}
    step = {"id": "a", "llm": {"model": "m", "prompt": "{{ inputs.ask }}"}}
    project.flow({"secrets": ["PW"], "inputs": {"ask": "one"}, "models": {"m": entry}, "steps": [step]})
    with_password(project, "123456")
    project.run("-i", "ask=two")
    with_password(project, "other")
    assert project.run("-i", "ask=one")["output"] == "call 13912345678"
    assert len(server.requests) == 4
