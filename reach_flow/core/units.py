"""Durations, rates and sizes as people write them. A bad one raises ValueError."""

import math
import re
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from reach_flow.core.names import counted

_NUMBER = r"\d+(?:\.\d+)?"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "k": 1000, "m": 1000**2, "g": 1000**3, "ki": 2**10, "mi": 2**20, "gi": 2**30}


class Rate(Struct, frozen=True):
    starts: int
    seconds: float


def parse_duration(value: object) -> float:
    text = str(value).strip().lower()
    if re.fullmatch(_NUMBER + r"(e-\d+)?", text):
        text = f"{float(text):f}s"
    part = rf"({_NUMBER}) *(ms|s|m|h|d) *"
    if re.fullmatch(f"(?:{part})+", text):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
        if math.isfinite(seconds):
            return seconds
    raise ValueError(f'"{value}" is not a duration such as 500ms, 30s, 10m, 2h or 1d')


def parse_moment(text: str) -> float:
    """An ISO date or time, or a duration that is counted back from now."""
    with suppress(ValueError):
        return datetime.fromisoformat(text).timestamp()
    with suppress(ValueError):
        return datetime.now().timestamp() - parse_duration(text)
    raise ValueError(f'"{text}" is neither a date such as 2027-01-02 nor a duration such as 7d')


def parse_rate(value: object) -> Rate:
    match = re.fullmatch(rf"([1-9]\d*) */ *({_NUMBER})?(ms|s|m|h|d)", str(value).strip().lower())
    if not match:
        raise ValueError(f'"{value}" is not a rate such as 5/s, 100/m or 20/10s')
    return Rate(int(match[1]), float(match[2] or 1) * _SECONDS[match[3]])


def parse_size(value: object) -> int:
    match = re.fullmatch(rf"({_NUMBER}) *([kmg]i?)?b?", str(value).strip().lower())
    if not match or len(match[1]) > 18:
        raise ValueError(f'"{value}" is not a size such as 500MB or 1GiB')
    return int(float(match[1]) * _BYTES[match[2] or ""])


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 60:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = ((days, "d"), (hours, "h"), (minutes, "m"), (seconds, "s"))
    return "".join([f"{number}{unit}" for number, unit in parts if number][:2])


def format_usd(usd: float) -> str:
    """Cents, or for less than a dime its first two digits."""
    digits = 2 if usd >= 0.1 or usd <= 0 else min(8, 1 - math.floor(math.log10(usd)))
    return f"${usd:,.{digits}f}"


def format_cost(tokens: float, usd: float | None) -> str:
    return counted(round(tokens), "token") + (f", {format_usd(usd)}" if usd else "")


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def format_size(size: int) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale:
            return f"{size / scale:.1f}".removesuffix(".0") + f" {unit}"
    return f"{size} bytes"
