"""Effects log to a plain file or a server, since the database cannot be its own witness."""

import signal

import pytest
from harness import GATE, wait_for
from mock_server import DROP

PAY = {"id": "pay", "run": "echo paid >> log; echo receipt", "once": True}
POST = {"id": "pay", "http": {"url": "{{ env.URL }}/pay", "json": {"amount": 5}}}
TWICE = {"retry": {"max_attempts": 2, "delay": 0}}
IDEMPOTENT = {"once": {"idempotent": True}}
CHECK = {"once": {"check": "grep -q paid log 2>/dev/null || exit 1; echo found"}}


def flow(project, *steps):
    project.flow({"steps": list(steps)})


def keys(server):
    return [request.headers["Idempotency-Key"] for request in server.requests]


def test_an_edit_is_reported_and_only_rerun_repeats_the_effect(project):
    flow(project, PAY)
    project.run()
    project.edit("w.yaml", "receipt", "other")
    assert project.run()["output"] == "receipt"
    assert "--rerun" in project.stderr and "once: false" in project.stderr
    assert project.lines() == ["paid"]
    assert project.run("--rerun", "pay")["output"] == "other"
    assert project.lines() == ["paid"] * 2


def test_an_effect_outlasts_an_earlier_rerun_and_a_time_out_of_the_workflow(project):
    first = {"id": "a", "run": "true"}
    for steps in ([first, PAY], [first], [first, PAY]):
        flow(project, *steps)
        result = project.run("--rerun", "a")
    assert (result["output"], project.lines()) == ("receipt", ["paid"])


@pytest.mark.parametrize(
    "work",
    [
        {"run": "echo paid >> log; false"},
        {"python": "f.py:pay"},
        {"run": "echo paid >> log; sleep 9", "timeout": 0.5},
    ],
)
def test_a_script_or_function_that_fails_is_unknown_despite_retry_and_on_error(project, work):
    project.write("f.py", "def pay():\n    print('paid', file=open('log', 'a'), flush=True)\n    1 / 0\n")
    flow(
        project,
        {"id": "pay", "once": True, "on_error": "continue"} | work | TWICE,
        {"id": "z", "run": "echo z >> log"},
    )
    assert [each["step"] for each in project.run(code=3)["waiting"]] == ["pay"]
    project.run("--retry-failed", code=3)
    assert project.lines() == ["paid"]


@pytest.mark.parametrize("reply", [(400, {}, {}), (503, {"Retry-After": "0"}, {}), {"bad": True}])
def test_a_post_known_not_to_have_happened_is_tried_again(project, server, reply):
    flow(project, POST | TWICE | {"fail_if": "output.bad"})
    server.script(reply, reply, {"bad": False})
    project.run(code=1)
    assert project.run()["output"] == {"bad": False} and len(server.requests) == 3


def test_a_post_without_a_connection_has_failed(project, server, closed_url):
    flow(project, POST)
    project.cli("run", "w.yaml", "-s", "abc", code=1, env={"URL": closed_url})
    project.run()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "reply", [(500, {}, {}), (503, {}, {}), DROP, (200, {"Content-Length": "99"}, b"cut")]
)
def test_a_post_in_doubt_is_not_sent_again(project, server, reply):
    flow(project, POST | TWICE)
    server.script(reply, {})
    project.run(code=3)
    project.run(code=3)
    assert len(server.requests) == 1


@pytest.mark.parametrize("rule", [{"parse": "json"}, {"output_schema": {"type": "object"}}])
def test_a_reply_that_cannot_be_read_is_read_anew_without_repeating(project, rule):
    flow(project, PAY | TWICE | rule)
    project.run(code=1)
    project.run(code=1)
    flow(project, PAY)
    assert (project.run()["output"], project.lines()) == ("receipt", ["paid"])


@pytest.mark.parametrize("key", [{"once": False}, {"rerun": "always"}, {"secret": True}])
def test_a_post_can_be_an_ordinary_step(project, server, key):
    flow(project, POST | key | TWICE)
    server.script((500, {}, {}), {})
    project.run()
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("point", "code", "paid"),
    [
        ("before_intent", 0, 1),
        ("before_effect", 3, 0),
        ("after_effect", 3, 1),
        ("before_checkpoint", 3, 1),
        ("after_checkpoint", 0, 1),
    ],
)
def test_a_kill_never_repeats_an_effect(project, point, code, paid):
    flow(project, PAY)
    project.crash_at(point)
    project.crash_at("before_end")
    project.run(code=code)
    assert len(project.lines()) == paid


@pytest.mark.parametrize("point", ["before_intent", "before_effect", "after_effect", "before_checkpoint"])
def test_a_check_settles_a_kill_and_another_while_resuming(project, point):
    flow(project, PAY | CHECK)
    project.crash_at(point)
    project.crash_at("before_checkpoint")
    assert (project.run()["output"], project.lines()) == ("found", ["paid"])


def test_a_check_that_breaks_settles_nothing(project):
    flow(project, PAY | {"once": {"check": "exit 2"}})
    project.crash_at("after_effect")
    project.run(code=3)
    assert "check" in project.stderr and project.lines() == ["paid"]


def test_an_idempotent_post_keeps_its_key_until_it_is_rerun(project, server):
    flow(project, POST | IDEMPOTENT | TWICE)
    server.script({}, DROP, (500, {}, {}), {})
    project.crash_at("after_effect")
    project.run(code=3)
    project.run()
    assert len(keys(server)) == 4 and len(set(keys(server))) == 1
    project.run("--rerun", "pay")
    project.run(session="other")
    assert len(set(keys(server))) == 3


@pytest.mark.parametrize("refusal", [(409, {}, {}), {"bad": True}])
def test_a_refused_second_sending_leaves_the_first_in_doubt(project, server, refusal):
    flow(project, POST | IDEMPOTENT | {"fail_if": "output.bad"})
    server.script(DROP, refusal, {"bad": False})
    project.run(code=3)
    project.run(code=3)
    project.edit("w.yaml", '"amount": 5', '"amount": 6')
    project.run(code=3)
    assert len(server.requests) == 2


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_effect_stopped_by_a_signal_is_unknown(project, number, code):
    flow(project, PAY | {"run": GATE})
    process = project.start()
    wait_for(project.lines)
    process.send_signal(number)
    assert process.wait() == code
    project.run(code=3)
    assert project.lines() == ["gate"]


def test_an_edited_id_makes_the_new_effect_unknown(project):
    flow(project, PAY)
    project.run()
    flow(project, PAY | {"id": "charge"})
    project.run(code=3)
    project.cli("resolve", "abc", "charge", "--done")
    project.run()
    flow(project, PAY | {"id": "charge"}, {"id": "tell", "run": "echo told >> log", "once": True})
    project.run()
    assert project.lines() == ["paid", "told"]


def test_a_corrected_row_is_not_paid_again_and_an_edited_key_is_unknown(project):
    def rows(*amounts, **key):
        items = [{"id": f"r{place}", "sum": amount} for place, amount in enumerate(amounts)]
        flow(project, PAY | {"for_each": items, "run": "echo {{ item.sum }} >> log"} | key)

    rows(1, 2)
    assert project.cli("run", "w.yaml", "-s", "abc", code=None).returncode in (1, 2)
    assert "key" in project.stderr
    rows(1, 2, key="{{ item.id }}")
    project.run()
    rows(1, 7, 3, key="{{ item.id }}")
    project.run()
    rows(1, 7, 3, key="x{{ item.id }}")
    assert len(project.run(code=3)["waiting"]) == 3
    assert project.lines() == ["1", "2", "3"]


def test_a_secret_cannot_be_an_effect(project):
    flow(project, PAY | {"secret": True})
    project.run(code=2)
    assert "secret" in project.stderr


def test_fail_if_does_not_repeat_what_a_check_found(project):
    flow(project, PAY | CHECK | {"fail_if": "output != 'receipt'"})
    project.crash_at("after_effect")
    project.run(code=1)
    project.run(code=1)
    assert project.lines() == ["paid"]


def test_a_suspected_effect_inside_a_group_waits_although_it_is_idempotent(project, server):
    for name in ("one", "two"):
        flow(project, {"id": name, "for_each": ["a"], "steps": [POST | IDEMPOTENT]})
        project.run(code=0 if name == "one" else 3)
    project.run(code=3)
    assert len(server.requests) == 1


def test_a_group_that_retries_does_not_repeat_its_effect(project):
    flow(project, {"id": "all", "steps": [PAY, {"id": "z", "run": "false"}]} | TWICE)
    project.run(code=1)
    assert project.lines() == ["paid"]


def test_an_effect_that_is_given_a_loop_or_loses_it_is_unknown(project):
    flow(project, PAY)
    project.run()
    flow(project, PAY | {"for_each": ["a"]})
    project.run(code=3)
    project.run(session="looped")
    flow(project, PAY)
    project.run(code=3, session="looped")
    assert project.lines() == ["paid"] * 2


def test_a_key_edited_twice_is_suspected_twice(project):
    for key, code in (("{{ item }}", 0), ("x{{ item }}", 3), ("y{{ item }}", 3)):
        flow(project, PAY | {"for_each": ["a"], "key": key})
        project.run(code=code)
    assert project.lines() == ["paid"]


def test_a_fork_does_not_resend_an_unknown_effect_under_a_new_key(project, server):
    flow(project, POST | IDEMPOTENT)
    project.crash_at("after_effect")
    project.cli("fork", "abc", "new")
    project.run(session="new")
    assert len(keys(server)) == 2 and len(set(keys(server))) == 1


def test_an_effect_that_is_skipped_for_a_while_is_not_repeated(project):
    for when in (True, False, True):
        flow(project, PAY | {"when": when})
        project.run()
    assert project.lines() == ["paid"]


def test_each_round_of_an_effect_happens_once(project):
    flow(
        project,
        PAY
        | {
            "run": "echo paid >> log; wc -l < log",
            "parse": "json",
            "repeat": {"until": "output == 3", "max": 3},
        },
    )
    project.crash_at("after_effect:pay#2")
    project.run(code=3)
    project.cli("resolve", "abc", "pay", "--done", "--output", "2")
    assert project.run()["output"] == 3
