"""Keeps secrets out of all that is stored or shown.

In stored JSON a secret is a reference to its name, `⟦secret:NAME⟧`. Text that only looks like a reference is
escaped, so data from outside can never conjure a secret.

A short secret may be in data by chance. Unless it is known to be meant, its reference is pinned to its value,
`⟦secret:NAME~PIN⟧`, and can be read back only while the secret stays the same.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
lazy from urllib.parse import quote, quote_plus

from reach_flow.core.errors import StepError
from reach_flow.core.occurrences import BEYOND_CHANCE, Occurrence, as_word, fits_pin, pin_of
from reach_flow.core.source import without_passwords
from reach_flow.core.values import Json, as_text, decode, digest, encode

MASK = "***"
FETCHED = "@"
PINNED = "~"
_OPEN = "⟦secret:"
_OPEN_BYTES = _OPEN.encode()
_REFERENCE = re.compile(f"{_OPEN}([^⟧]*)⟧")
_PINNED_LABEL = re.compile(f"{_OPEN}([^⟧{PINNED}]+{PINNED}[^⟧]+)⟧")
_SPELLING = re.compile(r"\|[a-z]+")
_NUMBER = f"{_OPEN}#⟧"
_TEXT = f"{_OPEN}'⟧"
_SECRET_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD")
_SHORTEST_GUESSED = 16
_SHORTEST_PART = 8
_SHORTEST_NUMBER = 4
_LONGEST_REMEMBERED = 200

type IsMeant = Callable[[Occurrence, str], bool]
"""Whether the text of a short secret, in this place, is the secret itself."""


class Unreadable(StepError):
    def __init__(self, name: str, what: str = "a stored value", fix: str = "give it anew") -> None:
        message = (
            f"{what} cannot be read back: it held the text of the secret {name}, which has since changed"
        )
        super().__init__(message, fix=fix, permanent=True)
        self.name = name


def guess_secrets(environment: Mapping[str, str], key_names: Iterable[str | None] = ()) -> dict[str, str]:
    key_names = set(key_names)
    return {
        name: value
        for name, value in environment.items()
        if len(value) >= _SHORTEST_GUESSED
        and (name in key_names or name.upper().endswith(_SECRET_ENDINGS) or without_passwords(value) != value)
    }


class Secrets:
    def __init__(self, values: Mapping[str, str] | None = None, salt: str = "") -> None:
        self._salt = salt
        self.has_short = False
        """Whether a secret from the environment is short enough to turn up by chance."""
        self._short: set[str] = set()
        self._passed_on: set[Occurrence] = set()
        self._unshown: set[str] = set()
        self._unshown_words: re.Pattern[str] | None = None
        self._parts: dict[str, str] = {}
        self._by_label: dict[str, str] = {"": _OPEN}
        self._by_text: dict[str, str] = {_OPEN: ""}
        self.add(values or {})

    def add(self, values: Mapping[str, str]) -> None:
        for name, value in values.items():
            for label, text in _forms(name, value):
                self._by_label[label] = text
                self._by_text.setdefault(text, label)
                if min(len(value), len(text)) < BEYOND_CHANCE and not name.startswith(FETCHED):
                    self._short.add(label)
        self.has_short = bool(self._short)
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._by_text, key=len, reverse=True))))
        self._encoded = [encode(text)[1:-1] for text in self._by_text]
        # Most parts of a fingerprint are the same for every item.
        self._digest_of_text = lru_cache(256)(lambda text: digest(self.neutral(text)))

    def never_show(self, words: Iterable[str]) -> None:
        """These are masked in logs and messages, and left alone in data."""
        if new := set(words) - self._unshown:
            self._unshown |= new
            self._unshown_words = None

    @contextmanager
    def also(self, parts: Mapping[str, str]) -> Iterator[None]:
        """Meanwhile `seal` also replaces these, by label, where they are whole words. Do not await in it."""
        self._parts = {text: label for label, text in parts.items()}
        try:
            yield
        finally:
            self._parts = {}

    def digest(self) -> str:
        """Changes with any secret from the environment."""
        return digest(
            encode(sorted(pair for pair in self._by_label.items() if not pair[0].startswith(FETCHED)))
        )

    def digest_of(self, value: Json) -> str:
        """Of the neutral form, so that a new secret is no change."""
        if type(value) is str and len(value) <= _LONGEST_REMEMBERED:
            return self._digest_of_text(value)
        return digest(self.neutral(value))

    def is_named(self, name: str) -> bool:
        return name in self._by_label

    def occur_in(self, data: bytes) -> bool:
        """`data` is JSON."""
        return any(encoded in data for encoded in self._encoded if encoded != _OPEN_BYTES)

    def mask(self, text: str) -> str:
        text = self._pattern.sub(lambda found: _OPEN if found[0] == _OPEN else MASK, text)
        if self._unshown:
            self._unshown_words = self._unshown_words or _words(self._unshown)
            text = self._unshown_words.sub(MASK, text)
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

    def seal(self, value: Json, is_meant: IsMeant | None = None) -> bytes:
        """The value as JSON, with references in place of secrets."""
        data = encode(value)
        for encoded in self._encoded:
            if encoded in data:
                data = self._replace(data, lambda found: self._to_store(found, is_meant), _NUMBER)
                break
        return self._seal_parts(data) if self._parts else data

    def neutral(self, value: Json, shown: bool = False) -> bytes:
        """As JSON that stays the same when a secret or its spelling changes. It cannot be read back.

        A secret's digits in a longer number are data, and stay unless the result is `shown`.
        """
        data = encode(value)
        for encoded in self._encoded:
            if encoded in data:
                return self._replace(data, lambda found: self._to_compare(found, shown), "")
        return data

    def hide(self, value: Json) -> Json:
        """The value as it may be shown."""
        data = self.neutral(value, shown=True)
        if self._parts:
            return masked(self._seal_parts(data))
        return masked(data) if _OPEN_BYTES in data else value

    def unseal(self, data: bytes, fetched: Callable[[str], Json] | None = None) -> Json:
        """`fetched` gives the parts of secret outputs, whose labels start with `FETCHED`."""
        if _OPEN_BYTES not in data:
            return decode(data)
        if self.has_short:
            self._note_passed_on(data)
        return _expand(
            data, lambda label: (fetched if fetched and label.startswith(FETCHED) else self.text_of)(label)
        )

    def was_passed_on(self, place: Occurrence) -> bool:
        """Whether a value that was read in this run held the secret itself in such a word."""
        return place in self._passed_on

    def changed_in(self, data: bytes) -> str | None:
        """The name of a secret whose change has made this stored JSON unreadable."""
        labels = set(_PINNED_LABEL.findall(data.decode())) if _OPEN_BYTES in data else ()
        return min((_name(label) for label in labels if self._pinned_text(label) is None), default=None)

    def stands_for(self, sealed: Json, value: Json) -> bool:
        """Whether it was sealed from this value, even if a short secret has changed since."""
        pieces = _REFERENCE.split(as_text(sealed).removeprefix(_NUMBER))
        found = re.fullmatch("(.+?)".join(map(re.escape, pieces[::2])), as_text(value), re.DOTALL)
        return found is not None and all(
            fits_pin(text, label.partition(PINNED)[2])
            if PINNED in label
            else self._by_label.get(label) == text
            for label, text in zip(pieces[1::2], found.groups(), strict=True)
        )

    def seal_text(self, text: str) -> str:
        return self._pattern.sub(lambda found: reference_to(self._by_text[found[0]]), text)

    def unseal_text(self, text: str) -> str:
        """A secret that is no longer set stays a reference."""
        if _OPEN not in text:
            return text
        return _REFERENCE.sub(lambda found: self._by_label.get(found[1], found[0]), text)

    def _replace(self, data: bytes, replacement: Callable[[re.Match[str]], str], number_mark: str) -> bytes:
        def replace(value: Json) -> Json:
            if isinstance(value, str):
                return self._pattern.sub(replacement, value)
            if type(value) is int and len(str(value)) >= _SHORTEST_NUMBER and str(value) in self._by_text:
                return number_mark + replace(str(value))
            return value

        return encode(_map_scalars(decode(data), replace))

    def _to_store(self, found: re.Match[str], is_meant: IsMeant | None) -> str:
        text, label = found[0], self._by_text[found[0]]
        if label in self._short:
            place = Occurrence.at(_name(label), found)
            is_secret = is_meant(place, text) if is_meant else self.was_passed_on(place)
            if not is_secret or place.is_inside_number(text):
                label += PINNED + pin_of(text, self._salt)
        return reference_to(label)

    def _to_compare(self, found: re.Match[str], shown: bool) -> str:
        text, label = found[0], self._by_text[found[0]]
        if not shown and label in self._short and Occurrence.at(label, found).is_inside_number(text):
            return text
        return reference_to(_SPELLING.sub("", label))

    def _seal_parts(self, data: bytes) -> bytes:
        parts = self._parts
        # References come first in the pattern, so that nothing inside one is taken for a part.
        pattern = re.compile(f"{_REFERENCE.pattern}|{_words(parts).pattern}")

        def replace(value: Json) -> Json:
            if type(value) in (int, float) and str(value) in parts:
                return _NUMBER + reference_to(parts[str(value)])
            if not isinstance(value, str):
                return value
            text = pattern.sub(
                lambda found: reference_to(parts[found[0]]) if found[1] is None else found[0], value
            )
            return as_text_reference(text) if value in parts else text

        return encode(_map_scalars(decode(data), replace))

    def _note_passed_on(self, data: bytes) -> None:
        def note(value: Json) -> Json:
            for found in _REFERENCE.finditer(value) if isinstance(value, str) else ():
                if found[1] and PINNED not in found[1]:
                    self._passed_on.add(Occurrence.at(_name(found[1]), found))
            return value

        _map_scalars(decode(data), note)

    def _pinned_text(self, label: str) -> str | None:
        plain, _, pin = label.partition(PINNED)
        text = self._by_label.get(plain)
        return text if text is not None and fits_pin(text, pin) else None

    def text_of(self, label: str) -> str:
        if PINNED in label:
            if (text := self._pinned_text(label)) is None:
                raise Unreadable(_name(label))
            return text
        if label not in self._by_label:
            if label.startswith(FETCHED):
                message = "a stored value holds the output of a `secret` step, which this run does not have"
                raise StepError(message, fix="make that value anew with --rerun", permanent=True)
            name = _name(label)
            message = f"a stored value holds the secret {name}, which is not set"
            raise StepError(message, fix=f"set {name} again, and list it under `secrets`", permanent=True)
        return self._by_label[label]


def masked(data: bytes) -> Json:
    """Stored JSON as it may be shown."""
    return _expand(data, lambda label: MASK if label else _OPEN)


def reference_to(label: str) -> str:
    return f"{_OPEN}{label}⟧"


def as_text_reference(reference: str) -> str:
    """A reference on its own gives a part of a secret output with its type. This one gives its text."""
    return _TEXT + reference


def holds_secrets(data: bytes) -> bool:
    return _OPEN_BYTES in data


def _name(label: str) -> str:
    return label.partition(PINNED)[0].partition("|")[0]


def _words(texts: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(as_word, sorted(texts, key=len, reverse=True))))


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
        bare = value.removeprefix(_NUMBER).removeprefix(_TEXT)
        text = _REFERENCE.sub(lambda found: as_text(text_of(found[1])), bare)
        is_number = value.startswith(_NUMBER) and re.fullmatch(r"-?[1-9][0-9]*(\.[0-9]+)?", text)
        return decode(text) if is_number else text

    return _map_scalars(decode(data), expand) if _OPEN_BYTES in data else decode(data)


def _map_scalars(value: Json, change: Callable[[Json], Json]) -> Json:
    if isinstance(value, list):
        return [_map_scalars(element, change) for element in value]
    if isinstance(value, dict):
        return {as_text(change(key)): _map_scalars(inner, change) for key, inner in value.items()}
    return change(value)
