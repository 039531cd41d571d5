"""Keeps secrets out of all that is stored or shown.

In stored JSON a secret is a reference to its name, `⟦secret:NAME⟧`. Text that only looks like a reference is
escaped, so data from outside can never conjure a secret.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus

from reach_flow.core.errors import StepError
from reach_flow.core.source import without_passwords
from reach_flow.core.values import Json, decode, digest, encode

MASK = "***"
FETCHED = "@"
_OPEN = "⟦secret:"
_OPEN_BYTES = _OPEN.encode()
_REFERENCE = re.compile(f"{_OPEN}([^⟧]*)⟧")
_NUMBER = f"{_OPEN}#⟧"
_SECRET_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD")
_SHORTEST_GUESSED = 16
_SHORTEST_PART = 8
_SHORTEST_NUMBER = 4
_LONGEST_REMEMBERED = 200


def guess_secrets(environment: Mapping[str, str], key_names: Iterable[str | None] = ()) -> dict[str, str]:
    key_names = set(key_names)
    return {
        name: value
        for name, value in environment.items()
        if len(value) >= _SHORTEST_GUESSED
        and (name in key_names or name.upper().endswith(_SECRET_ENDINGS) or without_passwords(value) != value)
    }


class Secrets:
    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self._by_label: dict[str, str] = {"": _OPEN}
        self._by_text: dict[str, str] = {_OPEN: ""}
        self.add(values or {})

    def add(self, values: Mapping[str, str]) -> None:
        for name, value in values.items():
            for label, text in _forms(name, value):
                self._by_label[label] = text
                self._by_text.setdefault(text, label)
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._by_text, key=len, reverse=True))))
        self._encoded = [encode(text)[1:-1] for text in self._by_text]
        # Most parts of a fingerprint are the same for every item.
        self._digest_of_text = lru_cache(256)(lambda text: digest(self.seal(text)))

    def digest(self) -> str:
        """Changes with any secret from the environment."""
        return digest(
            encode(sorted(pair for pair in self._by_label.items() if not pair[0].startswith(FETCHED)))
        )

    def digest_of(self, value: Json) -> str:
        """Of the sealed value, so that a new secret is no change."""
        if type(value) is str and len(value) <= _LONGEST_REMEMBERED:
            return self._digest_of_text(value)
        return digest(self.seal(value))

    def is_named(self, name: str) -> bool:
        return name in self._by_label

    def occur_in(self, data: bytes) -> bool:
        """`data` is JSON."""
        return any(encoded in data for encoded in self._encoded if encoded != _OPEN_BYTES)

    def mask(self, text: str) -> str:
        text = self._pattern.sub(lambda found: _OPEN if found[0] == _OPEN else MASK, text)
        text = without_passwords(text)
        if "..." in text:
            *cut, rest = text.split("...")
            text = "...".join([*map(self._mask_cut_end, cut), rest])
        return text

    def _mask_cut_end(self, text: str) -> str:
        """A message shortens a long value, and may do so in the middle of a secret."""
        for secret in self._by_text.keys() - {_OPEN}:
            start = text.rfind(secret[:_SHORTEST_PART])
            if start >= 0 and secret.startswith(text[start:]):
                return text[:start] + MASK
        return text

    def seal(self, value: Json) -> bytes:
        """The value as JSON, with references in place of secrets."""
        data = encode(value)
        for encoded in self._encoded:
            if encoded in data:
                return encode(_map_scalars(decode(data), self._seal_scalar))
        return data

    def hide(self, value: Json) -> Json:
        """The value as it may be shown."""
        return masked(self.seal(value))

    def unseal(self, data: bytes, fetched: Callable[[str], Json] | None = None) -> Json:
        """`fetched` gives the parts of secret outputs, whose labels start with `FETCHED`."""
        if _OPEN_BYTES not in data:
            return decode(data)
        return _expand(
            data, lambda label: (fetched if fetched and label.startswith(FETCHED) else self.text_of)(label)
        )

    def seal_text(self, text: str) -> str:
        return self._pattern.sub(lambda found: reference_to(self._by_text[found[0]]), text)

    def unseal_text(self, text: str) -> str:
        """A secret that is no longer set stays a reference."""
        if _OPEN not in text:
            return text
        return _REFERENCE.sub(lambda found: self._by_label.get(found[1], found[0]), text)

    def _seal_scalar(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.seal_text(value)
        if type(value) is int and len(str(value)) >= _SHORTEST_NUMBER and str(value) in self._by_text:
            return _NUMBER + self._seal_scalar(str(value))
        return value

    def text_of(self, label: str) -> str:
        if label not in self._by_label:
            if label.startswith(FETCHED):
                message = "a stored value holds the output of a `secret` step, which this run does not have"
                raise StepError(message, fix="make that value anew with --rerun", permanent=True)
            name = label.partition("|")[0]
            message = f"a stored value holds the secret {name}, which is not set"
            raise StepError(message, fix=f"set {name} again, and list it under `secrets`", permanent=True)
        return self._by_label[label]


def masked(data: bytes) -> Json:
    """Stored JSON as it may be shown."""
    return _expand(data, lambda label: MASK if label else _OPEN)


def reference_to(label: str) -> str:
    return f"{_OPEN}{label}⟧"


def holds_secrets(data: bytes) -> bool:
    return _OPEN_BYTES in data


def _forms(name: str, value: str) -> Iterable[tuple[str, str]]:
    """The spellings in which a secret turns up in outputs and logs."""
    value = value.encode(errors="ignore").decode()
    if value.strip():
        yield name, value
        yield f"{name}|trim", value.strip()
        yield f"{name}|json", encode(value).decode()[1:-1]
        yield f"{name}|repr", repr(value)[1:-1]
        yield f"{name}|bytes", repr(value.encode())[2:-1]
        yield f"{name}|url", quote(value, safe="")
        yield f"{name}|path", quote(value)
        yield f"{name}|form", quote_plus(value)
    # Logs are masked line by line.
    lines = [line.strip() for line in value.splitlines()]
    yield from (
        (f"{name}|{number}", line) for number, line in enumerate(lines) if len(line) >= _SHORTEST_PART
    )


def _expand(data: bytes, text_of: Callable[[str], Json]) -> Json:
    def expand(value: Json) -> Json:
        if not isinstance(value, str):
            return value
        if whole := _REFERENCE.fullmatch(value):
            return text_of(whole[1])
        text = _REFERENCE.sub(lambda found: text_of(found[1]), value.removeprefix(_NUMBER))
        return int(text) if value.startswith(_NUMBER) and re.fullmatch(r"-?[1-9][0-9]*", text) else text

    return _map_scalars(decode(data), expand) if _OPEN_BYTES in data else decode(data)


def _map_scalars(value: Json, change: Callable[[Json], Json]) -> Json:
    if isinstance(value, list):
        return [_map_scalars(element, change) for element in value]
    if isinstance(value, dict):
        return {change(key): _map_scalars(inner, change) for key, inner in value.items()}
    return change(value)
