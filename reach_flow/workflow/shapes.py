"""Where a settings type expects text, so that `1.10` stays as typed and a rendered number becomes text."""

from functools import cache
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from msgspec import Struct, structs

from reach_flow.core.hints import arms_of
from reach_flow.core.values import Json, Spliced, as_text


class Shape(Struct, frozen=True):
    text: bool = False
    spliced: bool = False
    optional: bool = False
    element: Shape | None = None
    entry: Shape | None = None
    fields: dict[str, Shape] | None = None

    def of_key(self, key: str) -> Shape:
        return (self.fields.get(key) if self.fields else self.entry) or ANY

    def fit(self, value: Json) -> Json:
        """A rendered value, with text made wherever this shape wants it."""
        if isinstance(value, list) and self.element:
            return value if self.element is ANY else [self.element.fit(element) for element in value]
        if isinstance(value, dict) and (self.entry or self.fields):
            return (
                value
                if self.entry is ANY
                else {key: self.of_key(key).fit(inner) for key, inner in value.items()}
            )
        if value is None and self.optional:
            return None
        if self.spliced:
            return Spliced(("", ""), (value,))
        return as_text(value) if self.text else value


ANY = Shape()
TEXT = Shape(text=True)


@cache
def shape_of(annotation: Any) -> Shape:
    arms = arms_of(annotation)
    if Any in arms:
        return ANY
    parts: dict[str, Any] = {"optional": NoneType in arms, "spliced": Spliced in arms}
    for arm in arms:
        origin, arguments = get_origin(arm), get_args(arm)
        if arm is str or (origin is Literal and isinstance(arguments[0], str)):
            parts["text"] = not {int, float, bool} & set(arms)
        elif origin in (list, tuple):
            parts["element"] = shape_of(arguments[0])
        elif origin is dict:
            parts["entry"] = shape_of(arguments[1])
        elif isinstance(arm, type) and issubclass(arm, Struct) and arm is not Spliced:
            parts["fields"] = {field.encode_name: shape_of(field.type) for field in structs.fields(arm)}
    return Shape(**parts)
