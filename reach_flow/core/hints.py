"""Reading type annotations."""

from typing import Annotated, Any, TypeAliasType, Union, get_args, get_origin


def unaliased(hint: Any) -> Any:
    return unaliased(hint.__value__) if isinstance(hint, TypeAliasType) else hint


def arms_of(hint: Any) -> tuple[Any, ...]:
    """The types that it allows, with aliases, unions and `Annotated` opened."""
    hint = unaliased(hint)
    if get_origin(hint) is Annotated:
        return arms_of(get_args(hint)[0])
    return tuple(*arms_of(arm) for arm in get_args(hint)) if get_origin(hint) is Union else (hint,)
