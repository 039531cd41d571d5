"""Reading `a.b` and `a[0]`, and what to say when there is nothing there."""

from collections.abc import Mapping
from typing import Any

from reach_flow.core.names import nearest, suggest
from reach_flow.core.values import brief, type_name

MISSING = sentinel("MISSING")


class Variables(dict[str, str]):
    """`env` or `secrets`: too many names, and too private, to list in a message."""


def member(container: Any, key: Any) -> Any:
    """The value under a key or index, or MISSING. Never a Python attribute."""
    try:
        if type(container) is dict and type(key) is str:
            return container[key]
        if isinstance(container, Mapping):
            # JSON has only text keys, so `counts[2027]` must find "2027".
            return container[str(key) if type(key) is int and key not in container else key]
        if isinstance(container, list | tuple | str) and isinstance(key, int | slice):
            return container[key]
    except LookupError, TypeError:
        pass
    return MISSING


def describe_missing(container: Any, key: Any) -> tuple[str, str]:
    """The cause and the fix."""
    if isinstance(container, Variables):
        closest = "".join(f', or did you mean "{name}"?' for name in nearest(str(key), container))
        return f"the variable {key} is not set", f"set it in the environment or in .env{closest}"
    if isinstance(container, Mapping):
        return f'there is no "{key}"', suggest(str(key), map(str, container), "keys")
    if container is None:
        return (
            f'cannot read "{key}" of null',
            "use `| default(...)` or `when`: a skipped or failed step gives null, "
            "and `previous` and `last` start as null",
        )
    if isinstance(container, list) and isinstance(key, int):
        return f"there is no element {key} in a list of {len(container)}", "elements count from 0"
    if isinstance(container, str):
        return (
            f'cannot read "{key}" of the text {brief(container)}',
            "if it is JSON, give its step `parse: json`",
        )
    if isinstance(container, list):
        return (
            f'cannot read "{key}" of a list',
            f"pick an element with [0], or use `| map(attribute='{key}')`",
        )
    return f'cannot read "{key}" of {type_name(container)}', ""
