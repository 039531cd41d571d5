"""What a model costs and how much it can write, from litellm's table but without importing litellm."""

import mmap
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from reach_flow.core.settings import ModelEntry, Price
from reach_flow.core.values import encode

Listing = dict[str, Any]
Tiers = list[tuple[float, Price]]
"""Each price, after the number of input tokens above which it applies."""

_MOST_ALIASES = 8
_LONG_INPUT_RATE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)?")


def price_of(entry: ModelEntry, input_tokens: int = 0) -> Price | None:
    """The entry's own price, or else the table's for a request of this length."""
    if entry.price is not None:
        return entry.price
    found = None
    for threshold, price in _tiers(entry.model):
        if found is None or input_tokens > threshold:
            found = price
    return found


def most_output_tokens(entry: ModelEntry) -> int | None:
    most = _listing(entry.model).get("max_output_tokens")
    return int(most) if isinstance(most, int | float) and most > 0 else None


def is_listed(name: str) -> bool:
    return bool(_listing(name))


@cache
def _tiers(name: str) -> Tiers:
    listing = _listing(name)
    rates = [(tier.get("range", [0])[0], tier, "") for tier in listing.get("tiered_pricing") or ()]
    if not rates:
        matches = filter(None, map(_LONG_INPUT_RATE.fullmatch, listing))
        rates = [(int(match[2] or 0) * 1000, listing, match[1] or "") for match in matches]
    tiers: Tiers = []
    for threshold, costs, suffix in sorted(rates, key=lambda rate: rate[0]):
        reading = costs.get(f"input_cost_per_token{suffix}")
        writing = costs.get(f"output_cost_per_token{suffix}", costs.get("output_cost_per_token"))
        if reading is not None and writing is not None:
            # Replies do not always tell reasoning from other output, so the dearer rate counts.
            writing = max(writing, costs.get("output_cost_per_reasoning_token") or 0)
            tiers.append((threshold, Price(round(reading * 1e6, 9), round(writing * 1e6, 9))))
    return tiers


@cache
def _listing(name: str) -> Listing:
    """Empty for a model that the table does not have."""
    provider, _, bare_name = name.partition("/")
    listing = _resolved(name)
    if listing or not bare_name:
        return listing
    # The makers' own models are listed without a provider. Another host of one has other prices.
    listing = _resolved(bare_name)
    return listing if listing.get("litellm_provider", "").startswith(provider) else {}


def _resolved(name: str) -> Listing:
    listing = _look_up(name)
    for _ in range(_MOST_ALIASES):
        if "alias_of" not in listing:
            break
        target = _look_up(listing.pop("alias_of"))
        listing = target | listing
    return listing


def _look_up(name: str) -> Listing:
    """Finds the one entry by its indentation, as parsing all 6 MB would cost every run 60 ms."""
    package = find_spec("litellm")
    if package is None or package.origin is None:
        return {}
    path = Path(package.origin).with_name("model_prices_and_context_window_backup.json")
    opening, closing = b"\n    " + encode(name) + b": {", b"\n    }"
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as table:
            start = table.find(opening)
            if start < 0:
                return {}
            text = table[start + len(opening) - 1 : table.find(closing, start) + len(closing)]
        return msgspec.json.decode(text, type=Listing)
    except OSError, ValueError, msgspec.DecodeError:
        return {}
