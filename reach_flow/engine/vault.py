"""The outputs of `secret` steps. On disk is only their shape, with a reference in place of each value."""

import re

from reach_flow.core.errors import SecretNeeded, StepError, Unforeseeable
from reach_flow.core.secrets import FETCHED, MASK, Secrets, reference_to
from reach_flow.core.values import Json, digest, encode
from reach_flow.store.checkpoint import Checkpoint

_TELLING_KEY = re.compile("key|token$|secret|pass|cookie|session|auth|ticket|credential", re.IGNORECASE)
_TOKEN = re.compile(r"(?!https?://)[^\s@]{16,}")
_SHORTEST_TOLD = 6


class Vault:
    def __init__(self, secrets: Secrets) -> None:
        self.mode = "reveal"
        """Or `conceal`, for a stand-in that changes only with its step's settings; or `mask`."""
        self.reads = 0
        """Goes up whenever a value was made from a secret output, and so must not be kept."""
        self.wanted: set[str] = set()
        """The steps that must run, since this run needs their secrets."""
        self.foreseen: set[str] = set()
        self._secrets = secrets
        self._steps: dict[str, Checkpoint] = {}
        self._values: dict[str, dict[str, Json]] = {}

    def for_plan(self) -> "Vault":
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
            if _needs_masking(value, path):
                tokens[label] = value
            return reference_to(label)

        shapes = encode(shape(output, ("output",))), encode(shape(extras, ("extras",))) if extras else None
        self._secrets.add(tokens)
        return shapes

    def value_of(self, label: str) -> Json:
        self.reads += 1
        tag = label.partition(":")[0]
        checkpoint = self._steps.get(tag)
        if self.mode == "mask":
            return MASK
        if self.mode == "conceal":
            return f"{label}:{digest((checkpoint and checkpoint.fingerprint) or b'')}"
        if label in self._values.get(tag, ()):
            return self._values[tag][label]
        if checkpoint is None or tag in self._values:
            return self._secrets.text_of(label)
        if checkpoint.address in self.foreseen:
            raise Unforeseeable(checkpoint.address)
        if checkpoint.status != "succeeded":
            raise StepError(f"the secret output of {checkpoint.address} could not be fetched", permanent=True)
        self.wanted.add(checkpoint.address)
        raise SecretNeeded


def _tag(address: str) -> str:
    return FETCHED + digest(address.encode())


def _needs_masking(value: Json, path: tuple[str | int, ...]) -> bool:
    """A login's reply also holds words such as "Bearer", which must not vanish wherever they occur."""
    if not isinstance(value, str):
        return False
    is_told = len(value) >= _SHORTEST_TOLD and _TELLING_KEY.search(str(path[-1])) is not None
    return path == ("output",) or is_told or (path[0] == "output" and _TOKEN.fullmatch(value) is not None)
