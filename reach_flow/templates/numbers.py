"""A CSV cell is text. Where Jinja would take it for a number and be silently wrong, these fail instead."""

import operator
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from jinja2.filters import do_float, do_int

from reach_flow.core.values import brief

CONVERT = "text is not a number: convert it with `| int` or `| float`, or give `read` the column's `types`"
_NUMBER = re.compile(r"\s*[-+]?\d{1,100}(\.\d+)?\s*")
_UNREADABLE = sentinel("_UNREADABLE")


class Mistyped(ValueError):
    def __init__(self, message: str, fix: str = CONVERT) -> None:
        super().__init__(message)
        self.fix = fix


def to_int(value: Any, default: Any = _UNREADABLE, base: int = 10) -> Any:
    return _readable(do_int(value, default, base), value, "int")


def to_float(value: Any, default: Any = _UNREADABLE) -> Any:
    return _readable(do_float(value, default), value, "float")


def extreme(pick: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja's `min` or `max`."""

    @wraps(pick)
    def checked(environment: Any, values: Any, *args: Any, **options: Any) -> Any:
        picked = pick(environment, values, *args, **options)
        key = options.get("attribute")
        cells = [value if key is None else environment.getitem(value, key) for value in (picked, *values)]
        if all(map(_spells_number, cells)) and _number(cells[0]) != pick(environment, map(_number, cells)):
            raise Mistyped(f"these numbers are text, so {brief(cells[0])} would be picked by its spelling")
        return picked

    return checked


def _readable(number: Any, value: Any, name: str) -> Any:
    if number is _UNREADABLE and value in (None, ""):
        return 0 if name == "int" else 0.0
    if number is _UNREADABLE:
        fix = f"`types` on `read` takes cells such as $1,200.50; `| {name}(0)` gives 0 for what is no number"
        raise Mistyped(f"`{name}` cannot read {brief(value)} as a number", fix)
    return number


def _spells_number(value: Any) -> bool:
    return type(value) is str and _NUMBER.fullmatch(value) is not None


def _number(text: str) -> float:
    """A float would round a long id."""
    return float(text) if "." in text else int(text)


def _add(left: Any, right: Any) -> Any:
    if _spells_number(left) and _spells_number(right):
        raise Mistyped(f"{brief(left)} + {brief(right)} would join two texts", f"{CONVERT}; `~` joins text")
    return left + right


def _multiply(left: Any, right: Any) -> Any:
    if _spells_number(left) or _spells_number(right):
        raise Mistyped(f"{brief(left)} * {brief(right)} multiplies text")
    return left * right


def _equals(left: Any, right: Any) -> Any:
    if type(left) is not type(right):
        for text, number in (left, right), (right, left):
            if type(number) in (int, float) and _spells_number(text) and _number(text) == number:
                raise Mistyped(f"the text {brief(text)} is compared with the number {number}")
    return left == right


def _is_in(value: Any, within: Any) -> bool:
    if value in within:
        return True
    if type(within) in (list, tuple) and (type(value) in (int, float) or _spells_number(value)):
        twin = _number(value) if type(value) is str else str(value)
        if twin in within:
            raise Mistyped(f"{brief(value)} is looked for in a list that holds {brief(twin)}")
    return False


def _ordering(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(left: Any, right: Any) -> Any:
        answer = compare(left, right)
        if (
            _spells_number(left)
            and _spells_number(right)
            and answer != compare(_number(left), _number(right))
        ):
            raise Mistyped(f"{brief(left)} and {brief(right)} would be compared by their spelling")
        return answer

    return checked


# By the names that Jinja's parser gives them.
EQUALITIES: dict[str, Callable[[Any, Any], Any]] = {
    "eq": _equals,
    "ne": lambda left, right: not _equals(left, right),
    "in": _is_in,
    "notin": lambda value, within: not _is_in(value, within),
}
OPERATORS = EQUALITIES | {
    "+": _add,
    "*": _multiply,
    "gt": _ordering(operator.gt),
    "gteq": _ordering(operator.ge),
    "lt": _ordering(operator.lt),
    "lteq": _ordering(operator.le),
}
TESTS = {
    **dict.fromkeys(("eq", "==", "equalto"), _equals),
    **dict.fromkeys(("ne", "!="), EQUALITIES["ne"]),
    "in": _is_in,
}
