"""Where a checkpoint lives in its session: `process[a.mp3].transcribe`, `poll#2`.

A pattern is an address without its keys and round numbers: `process[].transcribe`, `poll#`.
"""

import re
from collections.abc import Container

ROOT = ""
HOOK_NAMES = ("on_success", "on_failure", "on_waiting", "finally")
HOOKS = tuple(f"{name}#" for name in HOOK_NAMES)
"""How the addresses of hooks start. The round is the number of the outcome."""
_KEY = re.compile(r"\[(?:[^\]\\]|\\.)*\]", re.DOTALL)
_REPEAT = re.compile(r"[\[#]")
_PART = re.compile(f"{_KEY.pattern}|[.#]", re.DOTALL)


def of_step(parent: str, step_id: str) -> str:
    return f"{parent}.{step_id}" if parent else step_id


def of_item(loop: str, key: str) -> str:
    if "]" in key or "\\" in key:
        key = key.replace("\\", "\\\\").replace("]", "\\]")
    return f"{loop}[{key}]"


def of_round(step: str, number: int | str) -> str:
    return f"{step}#{number}"


def spellings(name: str) -> list[str]:
    """What a person may mean: the address as it stands, or one item whose key is typed without escapes."""
    loop, _, key = name.partition("[")
    return [name, of_item(loop, key[:-1])] if key.endswith("]") else [name]


def pattern_of(address: str) -> str:
    return re.sub(r"#\d+", "#", _KEY.sub("[]", address))


def plain(address: str) -> str:
    """The step ids alone: `process.transcribe`."""
    return re.sub(r"#[\d*]*", "", _KEY.sub("", address))


def keys_of(address: str) -> tuple[str, ...]:
    """Its items and rounds alone."""
    return tuple(re.findall(f"{_KEY.pattern}|#\\d+", address, re.DOTALL))


def is_within(address: str, outer: str) -> bool:
    return not outer or (
        address.startswith(outer) and address[len(outer) : len(outer) + 1] in ("", ".", "[", "#")
    )


def outer_addresses(address: str) -> list[str]:
    """Those of the steps, items and rounds around this one, outermost first."""
    return [address[: part.start()] for part in _PART.finditer(address)]


def past_repeats(address: str) -> str | None:
    """If it is in an item or a round: text that sorts just after all of that step's items or rounds."""
    found = _REPEAT.search(address)
    return address[: found.start()] + chr(ord(found[0]) + 1) if found else None


def anything_in(pattern: str) -> str:
    """For a step whose inner steps are not known until it runs."""
    return f"{pattern}#*"


def fits(pattern: str, patterns: Container[str]) -> bool:
    return pattern in patterns or any(anything_in(outer) in patterns for outer in outer_addresses(pattern))


def item_around(address: str, key_start: int) -> str:
    """The address of the item whose key starts here."""
    key = _KEY.match(address, key_start - 1)
    return address[: key.end()] if key else address
