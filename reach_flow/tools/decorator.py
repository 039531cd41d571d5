"""`@tool`, and what a Python worker calls on a function that has it."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from inspect import isawaitable
from typing import Any, overload

from reach_flow.tools.signatures import Signature, as_plain_data


@overload
def tool[Function: Callable[..., Any]](function: Function, /) -> Function: ...


@overload
def tool[Function: Callable[..., Any]](
    *,
    name: str | None = None,
    description: str | None = None,
    approve: bool = False,
    once: bool = False,
    timeout: float | str | None = None,
    cache: float | str | None = None,
    lock: str | None = None,
) -> Callable[[Function], Function]: ...


def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    approve: bool = False,
    once: bool = False,
    timeout: float | str | None = None,
    cache: float | str | None = None,
    lock: str | None = None,
) -> Any:
    """Offer a function to agents. It stays an ordinary function. The options are those of a `tools` entry."""
    policy = {"timeout": timeout, "cache": cache, "lock": lock}

    def mark(marked: Any) -> Any:
        if not callable(marked):
            raise TypeError(f"@tool takes its options by name, as in @tool(name={marked!r})")
        marked.as_tool = _Adapter(marked, description, {"approve": approve, "once": once, "policy": policy})
        return marked

    # `name` is read from the source, since it must be known before anything runs.
    return mark if function is None else mark(function)


class _Adapter:
    def __init__(
        self, function: Callable[..., Any], description: str | None, options: dict[str, Any]
    ) -> None:
        self._function = function
        self._description = description
        self._options = options

    @cached_property
    def _signature(self) -> Signature:
        # Late, because a hint may name a class that is defined further down the file.
        return Signature(self._function)

    def describe(self) -> dict[str, Any]:
        description = self._description or self._signature.description
        return {"description": description, "parameters": self._signature.schema, **self._options}

    def call(self, /, **arguments: Any) -> Any:
        positional, named = self._signature.convert(arguments)
        value = self._function(*positional, **named)
        return _awaited(value) if isawaitable(value) else as_plain_data(value)


async def _awaited(value: Awaitable[Any]) -> Any:
    return as_plain_data(await value)
