"""A function's return value as plain JSON data, or the place in it that JSON cannot hold."""

lazy from typing import Any

from .failures import CallFailure

_DEEPEST = 200
# Python turns no longer number into text.
_MOST_BITS = 14_000
_KEY_WORDS = {None: "null", True: "true", False: "false"}
_FIXES = {
    "bytes bytearray memoryview": "decode it to text, or write it to a file and return the path",
    "set frozenset": "return a list, such as `sorted(...)`",
    "date datetime time Timestamp": "return text, such as `.isoformat()`",
    "Decimal Fraction": "return `str(...)` to keep every digit, or `float(...)`",
    "PosixPath PurePosixPath UUID": "return `str(...)`",
    "generator map filter zip range dict_keys dict_values dict_items deque": "return `list(...)`",
    "DataFrame": 'return `.to_dict("records")`',
    "ndarray Series int32 int64 float32 bool bool_": "return `.tolist()`",
    "coroutine": "`await` it",
}


class _Unfit(Exception):
    def __init__(self, what: str, fix: str) -> None:
        self.what = what
        self.fix = fix
        self.places: list[str | int] = []


def as_json(value: object, function: str) -> Any:
    try:
        return _plain(value, 0)
    except _Unfit as unfit:
        path = "".join(f"[{place!r}]" for place in unfit.places[::-1][:12])
        where = f" at {path}" if path else ""
        message = f"{function} returned {unfit.what}{where}, which JSON cannot hold"
        raise CallFailure(message, unfit.fix, permanent=False) from None


def _plain(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return value if type(value) is str and value.isascii() else _text(value)
    if value is None or value is True or value is False:
        return value
    if isinstance(value, int):
        if value.bit_length() > _MOST_BITS:
            raise _Unfit("a number of over 4,000 digits", "return it as text, such as `hex(...)`")
        return int.__int__(value)
    if isinstance(value, float):
        number = float.__float__(value)
        if number - number != 0:
            raise _Unfit("NaN" if number != number else "an infinite number", "return None in its place")
        return number
    if depth > _DEEPEST:
        raise _Unfit(f"a value that holds itself, or is over {_DEEPEST} levels deep", "return a flatter one")
    if isinstance(value, (dict, frozendict)):
        return _mapping(value, depth + 1)
    if isinstance(value, (list, tuple)):
        return _list(value, depth + 1)
    name = type(value).__name__
    fix = next((fix for names, fix in _FIXES.items() if name in names.split()), None)
    if hasattr(value, "__dataclass_fields__"):
        fix = "return `dataclasses.asdict(...)`"
    raise _Unfit(
        f"a value of type {name}", fix or "return only dicts, lists, text, numbers, True, False and None"
    )


def _text(value: str) -> str:
    try:
        str.encode(value)
    except UnicodeEncodeError:
        raise _Unfit("text that is not valid Unicode", 'decode its source with `errors="replace"`') from None
    return str.__str__(value)


def _list(value: list[Any] | tuple[Any, ...], depth: int) -> list[Any]:
    items: list[Any] = []
    try:
        for item in value:
            items.append(_plain(item, depth))
    except _Unfit as unfit:
        unfit.places.append(len(items))
        raise
    return items


def _mapping(value: dict[Any, Any] | frozendict[Any, Any], depth: int) -> dict[str, Any]:
    mapping = {}
    for key, item in value.items():
        name = key if type(key) is str and key.isascii() else _key(key)
        if name in mapping:
            raise _Unfit(f"two keys that are both {name!r} as text", "make all keys text")
        try:
            mapping[name] = _plain(item, depth)
        except _Unfit as unfit:
            unfit.places.append(name)
            raise
    return mapping


def _key(key: object) -> str:
    if key is None or isinstance(key, bool):
        return _KEY_WORDS[key]
    if isinstance(key, (str, int, float)):
        return str(_plain(key, 0))
    raise _Unfit(f"a key of type {type(key).__name__}", "make all keys text")
