"""Checks a caller's arguments against their annotations, before a wrong one fails deep in the engine."""

import inspect
import reprlib
from annotationlib import Format
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from os import PathLike
from types import NoneType
from typing import Any, Literal, cast, get_args, get_origin

from reach_flow.core.hints import arms_of

_NOUNS = {
    str: "text",
    int: "a whole number",
    bool: "True or False",
    NoneType: "None",
    PathLike: "a path",
    Callable: "a function that is not async",
}


def checked[Function: Callable[..., Any]](function: Function) -> Function:
    """Raises `TypeError`. The function's `**keywords` must be annotated with an unpacked TypedDict."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    *named, keywords = signature.parameters.values()
    (options,) = get_args(keywords.annotation)
    hints = {name: hint | None for name, hint in options.__annotations__.items()}
    hints |= {parameter.name: parameter.annotation for parameter in named}

    def check(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        for name, value in (signature.bind(*args, **kwargs).arguments | kwargs).items():
            if name in hints and not _fits(value, hints[name]):
                raise TypeError(f"`{name}` must be {_noun(hints[name])}, not {reprlib.repr(value)}")
        for name in kwargs.keys() - hints:
            raise TypeError(f"unexpected keyword argument {name!r}")

    def call(*args: Any, **kwargs: Any) -> Any:
        check(args, kwargs)
        return function(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    return cast(Function, wraps(function)(call_async if inspect.iscoroutinefunction(function) else call))


def _fits(value: Any, hint: Any) -> bool:
    return any(_fits_arm(value, arm) for arm in arms_of(hint))


def _fits_arm(value: Any, hint: Any) -> bool:
    kind, inner = get_origin(hint) or hint, get_args(hint)
    if kind is Literal:
        return isinstance(value, str)  # Wrong text is a ValueError, which the function raises.
    if kind is Mapping:
        return isinstance(value, Mapping) and all(
            _fits(key, inner[0]) and _fits(each, inner[1]) for key, each in value.items()
        )
    if kind is Sequence:
        # Text would pass for a list of its characters.
        is_list = isinstance(value, Collection) and not isinstance(value, str)
        return is_list and all(_fits(each, inner[0]) for each in value)
    if kind is Callable:
        return callable(value) and not inspect.iscoroutinefunction(value)
    return kind is Any or isinstance(value, kind)


def _noun(hint: Any) -> str:
    return " or ".join(map(_noun_of_arm, arms_of(hint)))


def _noun_of_arm(hint: Any) -> str:
    kind, inner = get_origin(hint) or hint, get_args(hint)
    if kind is Literal:
        return " or ".join(map(repr, inner))
    if kind is Mapping:
        return f"a mapping from names to {'values' if inner[1] is Any else _noun(inner[1])}"
    return f"a list of {_noun(inner[0])}" if kind is Sequence else _NOUNS[kind]
