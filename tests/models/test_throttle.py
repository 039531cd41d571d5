import pytest
from mock_server import RateLimit, chat, failure

from reach_flow.models import throttle


@pytest.fixture
def answered_once(direct, server, monkeypatch):
    monkeypatch.setattr(throttle, "_LONGEST_PAUSE", 0.001)
    monkeypatch.setattr(throttle, "_LOWEST_RATE", 1000)
    direct.ask()
    server.requests.clear()
    return direct


@pytest.mark.parametrize("headers", [None, {"Retry-After": "0.3"}])
def test_a_loop_slows_down_and_needs_no_second_attempt(project, server, headers):
    server.reply = RateLimit(60, 20, headers)
    project.flow("""
        steps:
          - {id: first, llm: hello}
          - id: a
            for_each: "{{ range(120) | list }}"
            max_concurrent: 50
            retry: {max_attempts: 1}
            llm: "{{ item }}?"
    """)
    assert project.run()["output"] == [f"{n}?" for n in range(120)]
    assert len(server.requests) < 240


def test_a_provider_that_never_answers_gets_only_the_steps_attempts(project, server):
    server.script(failure(429, "slow down"))
    project.flow("steps: [{id: a, llm: hello, retry: {max_attempts: 3, delay: 0}}]")
    project.run(code=1)
    assert len(server.requests) == 3


def test_a_provider_that_stops_answering_is_given_up_until_it_answers(answered_once, server):
    refusal = failure(429, "slow down")
    server.script(refusal)
    assert answered_once.error().transient and len(server.requests) == 12
    assert answered_once.error().transient and len(server.requests) == 13
    server.script(chat("back"), refusal, chat("still here"))
    assert [answered_once.ask().output for _ in range(2)] == ["back", "still here"]


@pytest.mark.parametrize(
    "refusal",
    [
        failure(429, "insufficient_quota"),
        failure(429, "Request too large for m on tokens per min"),
        failure(429, "come back tomorrow", {"Retry-After": "86400"}),
        (429, {}, {"error": {"message": "quota", "details": [{"retryDelay": "3600s"}]}}),
    ],
)
def test_a_429_that_slowing_down_cannot_cure_is_not_sent_again(answered_once, server, refusal):
    server.script(refusal)
    answered_once.error()
    assert len(server.requests) == 1


def test_the_wait_is_added_to_the_timeout(answered_once, server):
    server.script(failure(429, "slow down", {"Retry-After": "0.2"}), chat("hi"))
    answered_once.ask()
    assert 0 < sum(answered_once.extensions) < 3600
