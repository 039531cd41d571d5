"""A fingerprint is JSON with a digest for each part, so that a change can be named."""

from collections.abc import Mapping

from reach_flow.core.errors import StepError
from reach_flow.core.secrets import Secrets
from reach_flow.core.values import Json, decode, encode

_ABOUT_THE_REPLY = ("`parse`", "`output_schema`", "`fail_if`")


def fingerprint_of(parts: Mapping[str, Json], secrets: Secrets) -> bytes:
    try:
        return encode({name: secrets.digest_of(parts[name]) for name in sorted(parts)})
    except (ValueError, RecursionError) as error:
        raise StepError(f"a setting cannot be stored as JSON: {error}", permanent=True) from None


def describe_change(before: bytes | None, now: bytes) -> str:
    old, new = decode(before or b"{}"), decode(now)
    changed = [part for part in new | old if old.get(part) != new.get(part)]
    if old.keys().isdisjoint(new) and len(changed) > 1:
        return "its settings changed"
    return f"{' and '.join(changed[:3])} changed"


def with_rules_of(work: bytes | None, now: bytes) -> bytes:
    """The fingerprint of work that was done with other settings, if its reply is read as it is now."""
    parts = {name: part for name, part in decode(work or now).items() if name not in _ABOUT_THE_REPLY}
    parts |= {name: part for name, part in decode(now).items() if name in _ABOUT_THE_REPLY}
    return encode(dict(sorted(parts.items())))


def is_same_work(before: bytes | None, now: bytes) -> bool:
    return before == now or with_rules_of(before, now) == now
