"""The mock bills 30 input and 12 output tokens a call: at this price, 5.4 cents."""

import pytest
from mock_server import chat, failure

USD = 0.054


@pytest.fixture(autouse=True)
def priced(project, server):
    project.edit("reach-flow.yaml", "MOCK_KEY}", "MOCK_KEY, price: {input: 1000, output: 2000}}")


def loop(budget, items=100, settings=", max_tokens: 12", more=""):
    return f"""
        budget: {budget}
        steps:
          - id: ask
            for_each: "{{{{ range({items}) }}}}"
            max_concurrent: 50
            llm: {{prompt: "{{{{ item }}}}?"{settings}}}
            {more}
    """


@pytest.mark.parametrize("settings", [", max_tokens: 12", ""])
@pytest.mark.parametrize(("budget", "most_calls"), [("{tokens: 1000}", 23), ("{usd: 1}", 18)])
def test_fifty_calls_at_once_stay_within_the_budget_and_use_most_of_it(
    project, server, budget, most_calls, settings
):
    project.flow(loop(budget, settings=settings, more="on_error: continue"))
    (waiting,) = project.run(code=3)["waiting"]
    project.run(code=3)
    assert "budget" in waiting["reason"] and most_calls - 3 <= len(server.requests) <= most_calls
    project.edit("w.yaml", budget, "{usd: 100, tokens: 1e6}")
    assert project.run()["output"] == ["ok"] * 100 and len(server.requests) == 100


def hang_after_the_first(server):
    """A run's first call goes alone."""
    server.reply = lambda request: chat("ok") if request is server.requests[0] else server.hang()


def test_a_hidden_prompt_is_learned_before_calls_run_at_once(project, server):
    server.script(chat("ok") | {"usage": {"prompt_tokens": 2000, "completion_tokens": 12}})
    project.flow(loop("{tokens: 5000}"))
    project.run(code=3)
    assert len(server.requests) == 2


def test_calls_that_were_in_flight_at_a_kill_count_as_spent(project, server):
    hang_after_the_first(server)
    project.flow(loop("{tokens: 500}"))
    project.crash(lambda: len(server.requests) >= 6)
    server.script(chat("ok"))
    (lost,) = project.json("usage", "abc")
    assert lost["presumed_calls"] == 5 and 450 < lost["tokens"] <= 500
    project.run(code=3)
    assert len(server.requests) == 6


def test_two_sessions_at_once_share_a_days_budget(project, server):
    project.flow(loop("{usd: 2, per: day}"))
    processes = [project.start(session=name) for name in ("one", "two")]
    assert [process.wait(60) for process in processes] == [3, 3]
    assert 33 <= len(server.requests) <= 2 // USD
    project.run(code=3)
    (day,) = project.json("usage", "--by", "day")
    assert day["calls"] == len(server.requests) and day["usd"] == pytest.approx(USD * day["calls"])


def test_a_dead_sessions_reservations_do_not_hold_up_another(project, server):
    hang_after_the_first(server)
    project.flow(loop("{tokens: 500, per: day}"))
    project.crash(lambda: len(server.requests) >= 6)
    assert "today" in project.run(session="other", code=3)["waiting"][0]["reason"]


def test_a_sessions_budget_does_not_lift_the_days_nor_a_called_workflows_its_callers(project, server):
    project.write(
        "reach-flow.yaml", (project.root / "reach-flow.yaml").read_text() + "budget: {usd: 0.5, per: day}"
    )
    project.write("inner.yaml", loop("{usd: 99, per: day}"))
    project.flow("budget: {usd: 99}\nsteps: [{id: call, workflow: inner.yaml}]")
    project.run(code=3)
    assert 0 < len(server.requests) <= 9


def test_a_refused_call_costs_nothing(project, server):
    server.script(failure(400, "no"))
    project.flow(loop("{tokens: 200}", items=10))
    assert project.run(code=1)["usage"]["tokens"] == 0 and len(server.requests) == 10


def test_a_reply_cut_off_by_the_budget_waits_and_is_no_result(project, server):
    server.script(chat("The total", finish="length"))
    project.flow(loop("{tokens: 200}", items=1, settings=""))
    project.run(code=3)
    assert 16 <= server.requests[0].json["max_tokens"] < 200


def test_a_usd_budget_refuses_a_model_without_a_price(project, server):
    project.edit("reach-flow.yaml", ", price: {input: 1000, output: 2000}", "")
    project.flow(loop("{usd: 1}"))
    assert "price" in project.run(code=2)["error"] and not server.requests


def test_waiting_for_room_is_not_part_of_the_timeout(project, server):
    server.reply = lambda request: server.release.wait(0.3) or chat("ok")
    project.flow(loop("{tokens: 4000}", items=8, settings=", max_tokens: 3000", more="timeout: 2s"))
    project.run()
    assert len(server.requests) == 8


def test_usage_adds_up_by_session_step_and_model(project, server):
    project.flow("steps: [{id: a, for_each: [1, 2], llm: '{{ item }}'}, {id: b, llm: hi}]")
    assert project.run()["usage"] == {"tokens": 126, "usd": pytest.approx(3 * USD)}
    project.run(session="other")

    def totals(*by):
        return [(row[by[-1]], row["calls"]) for row in project.json("usage", *by[:-1], "--by", by[-1])]

    assert totals("session") == [("abc", 3), ("other", 3)]
    assert totals("abc", "step") == [("a", 2), ("b", 1)]
    assert totals("model") == [("openai/m", 6)]
    assert "$0.32" in project.cli("usage").stdout and project.json("usage", "--since", "2999-01-01") == []


def test_a_trial_and_a_plan_estimate_the_rest(project, server):
    project.flow(loop("{usd: 99}"))
    guess = project.json("plan", "w.yaml", "-s", "abc")["estimate"]
    assert guess["calls"] == 100 and guess["usd"] > 0 and not guess["measured"]
    rest = {
        "calls": 97,
        "tokens": 97 * 42,
        "usd": pytest.approx(97 * USD),
        "measured": True,
        "complete": True,
    }
    assert project.run("--limit", "3")["estimate"] == rest
    assert "the rest: 97 model calls, about 4,074 tokens, $5.24" in project.stderr
    assert project.json("plan", "w.yaml", "-s", "abc")["estimate"] == rest
