"""The step keys that say how a step runs, never what it gives. None is part of a fingerprint."""

import math
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from reach_flow.core import limits
from reach_flow.core.kind import StepKind
from reach_flow.core.settings import Retry, Settings
from reach_flow.core.units import Rate, parse_duration, parse_rate, parse_size
from reach_flow.core.values import brief
from reach_flow.workflow.reader import key_fix


class Policy(Struct, frozen=True, gc=False):
    retry: Retry | None = None
    timeout: float | None = None
    on_error: str = "fail"
    max_concurrent: int = 1
    rate_limit: Rate | None = None
    max_failures: int = 20
    max_output: int = limits.OUTPUT_BYTES
    max_rounds: int = 1
    rerun: str | None = None
    cache: float | None = None
    lock: str | None = None
    cluster: bool = True
    resources: dict[str, float] | None = None
    has_own_width: bool = False
    """The step sets `max_concurrent`."""


def parse_count(value: Any) -> int:
    if not (str(value).isdecimal() and int(value) > 0):
        raise ValueError(f"{brief(value)} is not a whole number above 0")
    return int(value)


def parse_timeout(value: Any) -> float | None:
    if value is None:
        return None
    if seconds := parse_duration(value):
        return seconds
    raise ValueError("it must be above 0; use null for no limit")


def parse_retry(value: Any) -> Retry:
    if not isinstance(value, dict):
        return Retry(parse_count(value))
    for key in value:
        if key not in RETRY_KEYS:
            raise ValueError(f'unknown key "{key}"; {key_fix(key, RETRY_KEYS)}')
    return Retry(**{key: RETRY_KEYS[key](setting) for key, setting in value.items()})


def one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"{brief(value)} is not one of {', '.join(choices)}")
        return str(value)

    return parse


def _parse_name(value: Any) -> str:
    if type(value) not in (str, int) or value == "":
        raise ValueError(f"{brief(value)} is not a name")
    return str(value)


def _parse_flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{brief(value)} is neither true nor false")
    return value


def _parse_resources(value: Any) -> dict[str, float]:
    if not isinstance(value, dict) or not all(
        type(amount) in (int, float) and amount > 0 for amount in value.values()
    ):
        raise ValueError(f"{brief(value)} is not a mapping of amounts such as {{GPU: 1}}")
    return value


def _parse_backoff(value: Any) -> float:
    if type(value) not in (int, float) or not 1 <= value < math.inf:
        raise ValueError(
            f"`backoff` multiplies the delay, so it must be a number of 1 or more, not {brief(value)}"
        )
    return float(value)


RETRY_KEYS: dict[str, Callable[[Any], Any]] = {
    "max_attempts": parse_count,
    "delay": parse_duration,
    "backoff": _parse_backoff,
    "max_delay": parse_duration,
}
POLICY_KEYS: dict[str, Callable[[Any], Any]] = {
    "retry": parse_retry,
    "timeout": parse_timeout,
    "on_error": one_of("fail", "continue"),
    "max_concurrent": parse_count,
    "rate_limit": parse_rate,
    "max_failures": parse_count,
    "max_output": parse_size,
    "rerun": one_of("never", "always"),
    "cache": parse_duration,
    "lock": _parse_name,
    "cluster": _parse_flag,
    "resources": _parse_resources,
}


def default_policy(settings: Settings, kind: type[StepKind] | None) -> Policy:
    if kind is None:
        return Policy()
    return Policy(
        retry=settings.retry or kind.default_retry,
        timeout=(settings.timeout if kind.takes_default_timeout else None) or kind.default_timeout,
        max_concurrent=kind.default_concurrency,
    )
