import pytest

from reach_flow.core.settings import Price
from reach_flow.core.units import Rate


def changed_keys(context, settings, entry):
    before = context.step().basis(context).fingerprint
    context.change(**entry)
    after = context.step(**settings).basis(context).fingerprint
    return [key for key in before | after if before.get(key) != after.get(key)]


@pytest.mark.parametrize(
    ("settings", "entry", "key"),
    [
        ({"prompt": "bye"}, {}, "its prompt"),
        ({"system": "Be brief."}, {}, "its prompt"),
        ({"temperature": 0}, {}, "its `temperature`"),
        ({"extra": {"top_k": 3}}, {}, "its `top_k`"),
        ({}, {"model": "openai/other"}, "its model"),
        ({}, {"api_base": "http://127.0.0.1/v2"}, "its model"),
    ],
)
def test_what_shapes_the_reply_is_named_when_it_changes(direct, settings, entry, key):
    assert changed_keys(direct, settings, entry) == [key]


def test_keys_prices_rates_and_unused_values_change_nothing(direct):
    entry = {"api_key_env": "OTHER_KEY", "price": Price(1, 2), "rate_limit": Rate(1, 1)}
    assert changed_keys(direct, {"model": "mock", "with": {"unused": 1}}, entry) == []
