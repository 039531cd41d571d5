"""Settings that both the loader and the step kinds know."""

from typing import Any

from msgspec import Struct

from reach_flow.core.units import Rate


class Retry(Struct, frozen=True):
    max_attempts: int = 3
    delay: float = 1
    backoff: float = 2
    max_delay: float = 60
    transient_only: bool = False


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """USD per million tokens."""

    input: float
    output: float

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class ModelEntry(Struct, frozen=True):
    """An entry of `models`."""

    model: str
    api_base: str | None = None
    api_key_env: str | None = None
    price: Price | None = None
    rate_limit: Rate | None = None
    fallback: tuple[str, ...] = ()
    """The names of the models to try, in order, when this one cannot answer."""


class Budget(Struct, frozen=True):
    per: str = "session"
    usd: float | None = None
    tokens: int | None = None


class ToolEntry(Struct, frozen=True, eq=False):
    """An entry of `tools`, not yet loaded: the loader's reader of its file, and its node there."""

    reader: Any
    node: Any


class Settings(Struct, frozen=True):
    """`defaults`, `models`, `tools` and `budget`, with all layers merged."""

    model: str | None = None
    retry: Retry | None = None
    timeout: float | None = None
    shell: str | list[str] | None = None
    models: dict[str, ModelEntry] = {}
    tools: dict[str, ToolEntry] = {}
    budgets: dict[str, Budget] = {}
    """By `per`: a limit for the session does not lift one for the day."""

    @property
    def limits_usd(self) -> bool:
        return any(budget.usd is not None for budget in self.budgets.values())
