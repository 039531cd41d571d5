"""A step that is under way, in words."""

import time
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from reach_flow.core.events import LoopProgress
from reach_flow.core.names import counted
from reach_flow.core.units import format_cost, format_duration


class Activity(Struct, gc=False):
    began: float
    items: LoopProgress | None = None
    tokens: int = 0

    def describe(self) -> str:
        seconds, items = time.monotonic() - self.began, self.items
        if items is None:
            parts = [f"running for {format_duration(seconds)}"]
        else:
            parts = [f"{items.done:,}/{items.total:,}", *[f"{items.failed:,} failed"] * bool(items.failed)]
            # Reused items take no time, and would make the rest look nearer than it is.
            if rate := (items.done - items.reused - items.skipped) / seconds:
                parts.append(f"{rate:,.1f}/s" if rate >= 1 else f"{rate * 60:.1f}/m")
                parts.append(f"{format_duration(round((items.total - items.done) / rate) or 1)} left")
        return ", ".join(parts + [counted(self.tokens, "token")] * bool(self.tokens))


def describe_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number)


def describe_estimate(estimate: Mapping[str, Any]) -> str:
    if not estimate["calls"]:
        return "model calls that cannot be counted yet"
    cost = format_cost(estimate["tokens"], estimate["usd"])
    how_sure = "about" if estimate["measured"] else "very roughly"
    text = f"{counted(estimate['calls'], 'model call')}, {how_sure} {cost}"
    return text if estimate["complete"] else f"{text}, and more that cannot be counted yet"
