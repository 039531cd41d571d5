"""The outputs of `secret` steps. On disk is only their shape, with a reference in place of each value."""

import re
from collections.abc import Callable, Collection
from functools import partial

from msgspec import Struct

from reach_flow.core.errors import SecretNeeded, StepError, Unforeseeable
from reach_flow.core.occurrences import BEYOND_CHANCE, as_word
from reach_flow.core.secrets import FETCHED, MASK, Secrets, as_text_reference, reference_to
from reach_flow.core.values import Json, as_text, decode, digest, encode
from reach_flow.store.checkpoint import Checkpoint

_TELLING_KEY = re.compile("key|token$|secret|pass|cookie|session|auth|ticket|credential", re.IGNORECASE)
_CODE_KEY = re.compile("otp|pin$|code$", re.IGNORECASE)
_ORDINARY_KEY = re.compile("expir|ttl|type$|scope|status|_at$", re.IGNORECASE)
_TOKEN = re.compile(r"(?!https?://|\d{4}-\d\d-\d\d)[^\s@]{16,}")
_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8,}", re.DOTALL)
_STAND_IN = re.compile(f"({FETCHED}[0-9a-f]{{20}}:[0-9a-f]{{20}}):[0-9a-f]{{20}}")
_SHORTEST_TOLD = 4
_SHORTEST_UNTOLD = 6


class Use(Struct, gc=False):
    """What a step's settings took from secret outputs, beyond what is replaced wherever it turns up."""

    parts: dict[str, str]
    """By label, those that are to be looked for in what the step gives."""
    outline: Json = None
    """If its output is its settings: that output with stand-ins, which shows the place of every part."""


class Vault:
    def __init__(self, secrets: Secrets) -> None:
        self.mode = "reveal"
        """Or `conceal`, for a stand-in that changes only with its step's settings; or `mask`."""
        self.reads = 0
        """Goes up whenever a value was made from a secret output, and so must not be kept."""
        self.wanted: set[str] = set()
        """The steps that must run, since this run needs their secrets."""
        self.foreseen: set[str] = set()
        self.uses: dict[str, Use] = {}
        """By the address of a step that is to run."""
        self.rare_parts: dict[str, str] = {}
        """By label: short parts that are unlikely in other data, though not impossible."""
        self.revealed: set[str] = set()
        """The labels of the parts that were read since this was last cleared."""
        self._secrets = secrets
        self._steps: dict[str, Checkpoint] = {}
        self._values: dict[str, dict[str, Json]] = {}

    def for_plan(self) -> Vault:
        """One that knows what this one has fetched."""
        vault = Vault(self._secrets)
        vault._values = dict(self._values)
        return vault

    def meet(self, checkpoint: Checkpoint) -> None:
        self._steps[_tag(checkpoint.address)] = checkpoint

    def keep(self, address: str, output: Json, extras: dict[str, Json] | None) -> tuple[bytes, bytes | None]:
        """The shapes to store."""
        tag, tokens = _tag(address), {}
        values = self._values[tag] = {}

        def shape(value: Json, path: tuple[str | int, ...]) -> Json:
            if isinstance(value, dict):
                return {key: shape(inner, (*path, key)) for key, inner in value.items()}
            if isinstance(value, list):
                return [shape(inner, (*path, place)) for place, inner in enumerate(value)]
            if value is None or isinstance(value, bool):
                return value
            values[label := f"{tag}:{digest(encode(path))}"] = value
            if _is_beyond_chance(value, path):
                tokens[label] = value
            elif _is_rare(as_text(value), path):
                self.rare_parts[label] = as_text(value)
                self._secrets.never_show([as_text(value)])
            return reference_to(label)

        shapes = encode(shape(output, ("output",))), encode(shape(extras, ("extras",))) if extras else None
        self._secrets.add(tokens)
        return shapes

    def rare_among(self, labels: Collection[str]) -> dict[str, str]:
        return {label: self.rare_parts[label] for label in labels if label in self.rare_parts}

    def parts_between(self, concealed: Json, true: Json) -> dict[str, str]:
        """The rare parts that revealing has put into a step's settings."""
        if not (parts := self.rare_among(self.revealed)):
            return {}
        before, after = text_in(concealed), text_in(true)
        return {
            label: text
            for label, text in parts.items()
            if len(re.findall(as_word(text), after)) > len(re.findall(as_word(text), before))
        }

    def traced(self, sealed: Json, true: Json, outline: Json, seal: Callable[[Json], bytes]) -> Json:
        """The sealed value with a reference for each stand-in of the outline, and for nothing else."""
        if type(true) is type(outline) and isinstance(true, list | dict):
            if not len(sealed) == len(true) == len(outline):
                return sealed
            trace = partial(self.traced, seal=seal)
            if isinstance(true, list):
                return list(map(trace, sealed, true, outline, strict=True))
            traced = map(trace, sealed.values(), true.values(), outline.values(), strict=True)
            return dict(zip(sealed, traced, strict=True))
        if not (isinstance(outline, str) and _STAND_IN.search(outline)):
            return decode(seal(true)) if outline == true and FETCHED in str(sealed) else sealed
        if (whole := _STAND_IN.fullmatch(outline)) and self._part(whole[1]) == true:
            return reference_to(whole[1])
        if _STAND_IN.sub(lambda found: as_text(self._part(found[1])), outline) != true:
            return sealed
        text = _STAND_IN.sub(lambda found: reference_to(found[1]), decode(seal(outline)))
        return as_text_reference(text)

    def _part(self, label: str) -> Json:
        return self._values.get(label.partition(":")[0], {}).get(label)

    def value_of(self, label: str) -> Json:
        self.reads += 1
        tag = label.partition(":")[0]
        checkpoint = self._steps.get(tag)
        if self.mode == "mask":
            return MASK
        if self.mode == "conceal":
            return f"{label}:{digest((checkpoint and checkpoint.fingerprint) or b'')}"
        if label in self._values.get(tag, ()):
            self.revealed.add(label)
            return self._values[tag][label]
        if checkpoint is None or tag in self._values:
            return self._secrets.text_of(label)
        if checkpoint.address in self.foreseen:
            raise Unforeseeable(checkpoint.address)
        if checkpoint.status != "succeeded":
            raise StepError(f"the secret output of {checkpoint.address} could not be fetched", permanent=True)
        self.wanted.add(checkpoint.address)
        raise SecretNeeded


def text_in(value: Json) -> str:
    """All the text and numbers of a value, a line each, with nothing escaped."""

    def lines(inner: Json) -> str:
        if isinstance(inner, dict):
            return lines([*inner, *inner.values()])
        return "\n".join(map(lines, inner)) if isinstance(inner, list) else as_text(inner)

    return lines(decode(encode(value)))


def _tag(address: str) -> str:
    return FETCHED + digest(address.encode())


def _is_beyond_chance(value: Json, path: tuple[str | int, ...]) -> bool:
    """A login's reply also holds words such as "Bearer", which must not vanish wherever they occur."""
    if not isinstance(value, str):
        return False
    if _is_told(path) and (len(value) >= BEYOND_CHANCE or _LETTERS_AND_DIGITS.match(value)):
        return True
    return path[0] == "output" and _TOKEN.fullmatch(value) is not None


def _is_rare(text: str, path: tuple[str | int, ...]) -> bool:
    key = str(path[-1])
    if path == ("output",):
        return bool(text.strip())
    if _ORDINARY_KEY.search(key):
        return False
    if _is_told(path) or _CODE_KEY.search(key):
        return len(text) >= _SHORTEST_TOLD
    is_plain_word = text.isalpha() and text[1:].islower()
    return path[0] == "output" and len(text) >= _SHORTEST_UNTOLD and not is_plain_word


def _is_told(path: tuple[str | int, ...]) -> bool:
    return path == ("output",) or _TELLING_KEY.search(str(path[-1])) is not None
