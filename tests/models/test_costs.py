"""Prices, and what a call tells the budget's meter."""

import pytest
from mock_server import DROP, chat, failure

from reach_flow.core.errors import Waiting
from reach_flow.core.kind import Usage
from reach_flow.core.settings import ModelEntry, Price
from reach_flow.models.prices import most_output_tokens, price_of

FORFEITED = "forfeited"


class Reservation:
    def __init__(self, worst, room):
        self.worst, self.output_tokens = worst, min(worst.output_tokens, room)
        self.ends = []
        self.settle = self.ends.append

    def forfeit(self):
        self.ends = self.ends or [FORFEITED]

    def fell_short(self):
        return Waiting("the budget is too small", action="run")


@pytest.fixture
def metered(direct):
    async def reserve(worst):
        direct.reservations.append(Reservation(worst, direct.room))
        return direct.reservations[-1]

    direct.has_budget, direct.reserve, direct.reservations, direct.room = True, reserve, [], 10**9
    return direct


def test_the_table_prices_a_model_only_at_its_own_provider():
    assert price_of(ModelEntry("openai/gpt-4o-mini")) == Price(0.15, 0.6)
    assert price_of(ModelEntry("openai/gpt-4o-mini", price=Price(1, 2))) == Price(1, 2)
    assert price_of(ModelEntry("hosted_vllm/gpt-4o-mini")) is None
    assert most_output_tokens(ModelEntry("gpt-4o-mini")) == 16384
    assert price_of(ModelEntry("bedrock/claude-opus-latest")) is not None


@pytest.mark.parametrize("name", ["gemini/gemini-2.5-pro", "dashscope/qwen-flash"])
def test_a_long_request_pays_its_own_tier(name):
    assert price_of(ModelEntry(name), 300_000).input > price_of(ModelEntry(name), 1000).input


@pytest.mark.parametrize(
    ("name", "settings", "room", "reserved", "cap"),
    [
        ("openai/m", {}, 10**9, (4096, True), 4096),
        ("openai/m", {"max_tokens": 9}, 10**9, (9, False), 9),
        ("openai/m", {"extra": {"max_completion_tokens": 9}}, 10**9, (9, False), None),
        ("openai/gpt-4o-mini", {}, 10**9, (16384, True), None),
        ("openai/gpt-4o-mini", {}, 500, (16384, True), 500),
    ],
)
def test_a_call_cannot_write_more_than_it_reserved(metered, server, name, settings, room, reserved, cap):
    metered.change(model=name)
    metered.room = room
    metered.ask(prompt="你好", **settings)
    worst = metered.reservations[0].worst
    assert (worst.input_tokens, worst.output_tokens, worst.may_shrink) == (64 + 8 + 6, *reserved)
    assert server.requests[0].json.get("max_tokens") == cap


@pytest.mark.parametrize("name", ["openai/m", "hosted_vllm/m", "custom_openai/m"])
def test_only_a_lost_reply_forfeits_its_reservation(metered, server, closed_url, name):
    metered.change(model=name)
    server.script(chat("hi"), failure(500, "oops"), DROP)
    metered.ask(), metered.error(), metered.error()
    metered.change(api_base=closed_url)
    metered.error()
    assert [each.ends for each in metered.reservations] == [
        [Usage(name, 30, 12)],
        [None],
        [FORFEITED],
        [None],
    ]
    assert metered.usages == []


def test_a_hidden_prompt_raises_later_worst_cases(metered, server):
    server.script(chat("hi") | {"usage": {"prompt_tokens": 5000, "completion_tokens": 1}})
    metered.ask(), metered.ask()
    assert metered.reservations[1].worst.input_tokens == 5000


def test_a_call_reserves_again_if_its_worst_case_rose_while_it_waited(metered, server):
    server.script(chat("hi"))
    metered.ask()
    server.script(chat("hi") | {"usage": {"prompt_tokens": 5000, "completion_tokens": 1}})
    reserve = metered.reserve

    async def after_another_call(worst):
        metered.reserve = reserve
        await metered.step().run(metered)
        return await reserve(worst)

    metered.reserve = after_another_call
    metered.ask()
    stale, renewed = metered.reservations[-2:]
    assert stale.ends == [None] and renewed.worst.input_tokens == 5000


def test_a_reply_without_usage_is_not_free(direct, server):
    server.script(chat("x" * 400) | {"usage": None})
    direct.ask(prompt="y" * 800)
    assert direct.usages == [Usage("openai/m", 208, 100)]


def test_only_the_budgets_own_cap_makes_a_cut_off_reply_wait(metered, server):
    server.script(chat("The", finish="length"))
    assert not isinstance(metered.error(), Waiting)
    metered.room = 50
    assert isinstance(metered.error(), Waiting)


def test_an_estimate_is_the_likely_cost(direct):
    direct.change(price=Price(1, 1))
    assert direct.step(prompt="y" * 800, max_tokens=10).estimate(direct) == Usage("openai/m", 208, 10, 218e-6)


def test_a_usd_budget_refuses_a_fallback_without_a_price(project, server):
    project.flow("""
        budget: {usd: 1}
        models: {paid: {model: openai/gpt-4o-mini, fallback: mock}}
        steps: [{id: a, llm: {prompt: hello, model: paid}}]
    """)
    assert "openai/m has no known price" in project.cli("validate", "w.yaml", code=2).stderr


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 542}, (30, 512)),
        ({"prompt_tokens": 30, "total_tokens": 42}, (30, 12)),
        ({"completion_tokens": 12, "total_tokens": 42}, (30, 12)),
        ({"prompt_tokens": 30.0, "completion_tokens": 12.0, "total_tokens": 0}, (30, 12)),
        ({"prompt_tokens": "30", "completion_tokens": -1}, (30, 100)),
        ({"prompt_tokens": 30}, (30, 100)),
    ],
)
def test_counts_however_a_server_gives_them(direct, server, usage, counts):
    server.script(chat("x" * 400) | {"usage": usage})
    direct.ask()
    assert direct.usages == [Usage("openai/m", *counts)]


@pytest.mark.parametrize(
    ("status", "said", "is_fatal", "names_key"),
    [
        (403, "invalid key", True, True),
        (400, "API key not valid. Please pass a valid API key.", True, True),
        (400, "Your credit balance is too low", True, False),
        (400, "invalid key in schema", False, False),
        (403, "your input was flagged", False, True),
    ],
)
def test_a_bad_key_or_no_credit_stops_a_loop(direct, server, status, said, is_fatal, names_key):
    server.script(failure(status, said))
    error = direct.error()
    assert (error.fatal, "MOCK_KEY" in error.message) == (is_fatal, names_key)
