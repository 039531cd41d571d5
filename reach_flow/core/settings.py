"""Settings that both the loader and the step kinds know."""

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


class ModelEntry(Struct, frozen=True):
    """An entry of `models`."""

    model: str
    api_base: str | None = None
    api_key_env: str | None = None
    price: Price | None = None
    rate_limit: Rate | None = None


class Settings(Struct, frozen=True):
    """`defaults` and `models`, with all layers merged."""

    model: str | None = None
    retry: Retry | None = None
    timeout: float | None = None
    shell: str | list[str] | None = None
    models: dict[str, ModelEntry] = {}
