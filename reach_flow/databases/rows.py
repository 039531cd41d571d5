"""Result rows as JSON: every column kept, and no larger than allowed."""

import math
from base64 import b64encode
from collections.abc import Iterable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from reach_flow.core.limits import output_too_large
from reach_flow.core.values import Json, encode
from reach_flow.formats.grid import distinct_names

_AS_THEY_ARE = {str, int, bool, type(None)}


class Rows:
    def __init__(self, max_output: int) -> None:
        self._max_output = max_output
        self._data = bytearray()

    def add(self, columns: Sequence[str], records: Iterable[Sequence[Any]]) -> None:
        names = distinct_names(columns)
        for record in records:
            values = [value if type(value) in _AS_THEY_ARE else _plain(value) for value in record]
            self._data += encode(dict(zip(names, values, strict=True))) + b","
            if len(self._data) > self._max_output:
                raise output_too_large(self._max_output, "the query's result")

    def as_json(self) -> bytes:
        return b"".join((b"[", memoryview(self._data)[:-1], b"]"))


def _plain(value: Any) -> Json:
    match value:
        case float():
            return value if math.isfinite(value) else str(Decimal(value))
        case Decimal():
            return _number(value)
        case bytes() | memoryview():
            return b64encode(value).decode()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case list() | tuple():
            return [_plain(inner) for inner in value]
        case dict():
            return {key: _plain(inner) for key, inner in value.items()}
    return value if type(value) in _AS_THEY_ARE else str(value)


def _number(value: Decimal) -> Json:
    """Text where a float would lose digits."""
    if not value.is_finite():
        return str(value)
    if value.as_tuple().exponent == 0:
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else format(value, "f")
