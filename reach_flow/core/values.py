"""Values as steps see them: always what JSON can hold."""

import math
from hashlib import blake2b
from typing import Any

from msgspec import Struct, json

type Json = Any

encode = json.Encoder().encode
decode = json.Decoder().decode
encode_sorted = json.Encoder(order="sorted").encode


class Spliced(Struct, frozen=True):
    """A rendered template whose values stay apart from its text, so that each can be passed as data.

    It reads `literals[0]`, `values[0]`, `literals[1]`, ...; there is one more literal than values.
    """

    literals: tuple[str, ...]
    values: tuple[Json, ...] = ()


def digest(data: bytes, size: int = 10) -> str:
    return blake2b(data, digest_size=size).hexdigest()


def as_text(value: Json) -> str:
    """Text as it is; anything else as one line of JSON, in its own key order, with Chinese unescaped."""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    return json.format(encode(value), indent=0).decode()


def pretty(value: Json) -> bytes:
    return json.format(encode(value), indent=2)


def brief(value: Json, most: int = 60) -> str:
    """A value cut to fit in a message."""
    text = json.format(
        encode(value[: most + 1] if isinstance(value, str | list) else value), indent=0
    ).decode()
    return text if len(text) <= most else text[: most - 3] + "..."


def type_name(value: Json) -> str:
    if value is None:
        return "null"
    names = {bool: "true or false", int: "a number", float: "a number", str: "text", list: "a list"}
    return names.get(type(value), "a mapping")


def is_finite(value: Json) -> bool:
    """False for NaN and the infinities, which an encoder would silently turn into null."""
    return not isinstance(value, float) or math.isfinite(value)
