"""The filters that reach-flow adds to Jinja's, or changes so that they speak JSON."""

import re
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, MappingView
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

import msgspec
from jinja2 import StrictUndefined, Undefined

from reach_flow.core import limits
from reach_flow.core.values import Json, as_text, brief, decode, encode, is_finite
from reach_flow.templates.numbers import Mistyped

_SCALARS = {str, int, bool, type(None)}


class Raw(str):
    """Text that its author wants in a script as script."""


def to_json(value: Any) -> Json:
    """What an expression gave, as plain data. An undefined name anywhere inside it is an error."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Undefined):
        # The lenient kind is what `a if condition` gives without an `else`.
        return value._fail_with_undefined_error() if isinstance(value, StrictUndefined) else ""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float) and is_finite(value):
        return value
    if isinstance(value, Mapping):
        return {text(key): to_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | range | Iterator | MappingView | KeysView):
        return [to_json(element) for element in value]  # type: ignore[union-attr]
    raise ValueError(f"JSON cannot hold {value if isinstance(value, float) else 'a ' + type(value).__name__}")


def text(value: Any) -> str:
    return value if type(value) is str else as_text(to_json(value))


def bounded_range(*arguments: int) -> range:
    numbers = range(*arguments)
    if len(numbers) > limits.ITEMS:
        raise ValueError(f"a range of {len(numbers):,} is more than the limit of {limits.ITEMS:,} items")
    return numbers


def chunks(value: Any, size: int, overlap: int = 0) -> list[Json]:
    """Text in pieces of `size` characters, or a list in pieces of `size` elements."""
    whole = to_json(value)
    if not isinstance(whole, str | list):
        raise ValueError("`chunks` takes text or a list")
    if not 0 <= overlap < size:
        raise ValueError("`chunks(size, overlap)` needs a size above 0 and an overlap below the size")
    starts = range(0, max(len(whole) - overlap, 1), size - overlap) if whole else ()
    return [whole[start : start + size] for start in starts]


def date(value: Any, format: str = "%Y-%m-%d") -> str:
    """An ISO time, or seconds since 1970 in UTC, in a `strftime` format."""
    if isinstance(value, int | float):
        return datetime.fromtimestamp(value, UTC).strftime(format)
    try:
        time = datetime.fromisoformat(text(value))
    except ValueError:
        fix = "give it one such as 2027-01-02; `types` on `read` makes those from other dates"
        raise Mistyped(f"`date` cannot read {brief(text(value))} as an ISO time", fix) from None
    return time.strftime(format)


def flatten(value: Any) -> list[Json]:
    """A list of lists as one list, such as the records of all pages."""
    outer = to_json(value)
    if not isinstance(outer, list):
        raise ValueError("`flatten` takes a list")
    return [element for inner in outer for element in (inner if isinstance(inner, list) else [inner])]


def fill(value: Any, defaults: Any) -> Json:
    """A mapping, or each in a list, with the keys that it lacks."""
    rows, defaults = to_json(value), to_json(defaults)
    if isinstance(rows, list):
        return [fill(row, defaults) for row in rows]
    if not isinstance(rows, dict) or not isinstance(defaults, dict):
        raise ValueError("`fill` takes mappings, as in `rows | fill({'note': null})`")
    return rows | {key: default for key, default in defaults.items() if key not in rows}


def regex(value: Any, pattern: str) -> Json:
    """The first match: its named groups, else its group or groups, else all of it. Null without one."""
    match = re.search(pattern, text(value))
    if not match:
        return None
    return match.groupdict() or (list(match.groups()) if match.re.groups > 1 else match[match.re.groups])


def tojson(value: Any, indent: int = 0) -> str:
    return msgspec.json.format(encode(to_json(value)), indent=indent).decode()


def join(values: Iterable[Any], d: str = "", attribute: str | None = None) -> str:
    return text(d).join(text(value[attribute] if attribute is not None else value) for value in values)


FILTERS: dict[str, Callable[..., Any]] = {
    "basename": lambda path: PurePosixPath(text(path)).name,
    "chunks": chunks,
    "date": date,
    "fill": fill,
    "flatten": flatten,
    "fromjson": lambda value: decode(text(value)),
    "join": join,
    "raw": lambda value: Raw(text(value)),
    "regex": regex,
    "stem": lambda path: PurePosixPath(text(path)).stem,
    "string": text,
    "tojson": tojson,
}
