"""A function's parameters as a JSON Schema, and JSON as its arguments. Used in the Python workers."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from reach_flow.core.hints import unaliased
from reach_flow.tools.docstrings import read_docstring

_DEFINITIONS = "#/$defs/"


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
        self._parameters = {
            each.name: each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }
        self._takes_more = any(each.kind is each.VAR_KEYWORD for each in parameters)
        # The return hint is not needed, and may name what is imported only for type checkers.
        hints = get_type_hints(function, include_extras=True, format=Format.FORWARDREF)
        self._types = {name: hints.get(name, Any) for name in self._parameters}
        self.description, self._notes = read_docstring(inspect.getdoc(function) or "")

    @cached_property
    def schema(self) -> dict[str, Any]:
        for name, hint in self._types.items():
            try:
                msgspec.json.schema(hint, schema_hook=_path_schema)
            except RecursionError:
                raise TypeError(
                    f"the type of the parameter `{name}` is an alias that holds itself; "
                    "use a dataclass or a TypedDict"
                ) from None
            except TypeError as error:
                if unknown := re.search(r"ForwardRef\('(.+?)'", str(hint)):
                    raise NameError(
                        f"the parameter `{name}` has the type `{unknown[1]}`, which cannot be resolved; "
                        "check its spelling, and that its import works and is outside `if TYPE_CHECKING`"
                    ) from None
                reason = str(error).partition(" requires ")[0]
                raise TypeError(
                    f"JSON cannot give the parameter `{name}`, of type {hint}: {reason}"
                ) from None
        schemas, definitions = msgspec.json.schema_components(self._types.values(), schema_hook=_path_schema)
        recursive: set[str] = set()
        properties = {
            name: _inlined(schema, definitions, (), recursive) | self._annotations(name)
            for name, schema in zip(self._types, schemas, strict=True)
        }
        return {
            "type": "object",
            "properties": properties,
            "required": [name for name, each in self._parameters.items() if each.default is each.empty],
            "additionalProperties": self._takes_more,
        } | ({"$defs": definitions} if recursive else {})

    def convert(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        named = dict(arguments)
        for name in arguments.keys() & self._types.keys():
            try:
                named[name] = msgspec.convert(named[name], self._types[name], strict=False, dec_hook=_path)
            except msgspec.ValidationError as error:
                raise ValueError(f"the argument `{name}` does not fit: {error}") from None
        leading = [each for each in self._parameters.values() if each.kind is each.POSITIONAL_ONLY]
        return [named.pop(each.name, each.default) for each in leading], named

    def _annotations(self, name: str) -> dict[str, Any]:
        hint, default = unaliased(self._types[name]), self._parameters[name].default
        texts = [each for each in get_args(hint) if isinstance(each, str) and get_origin(hint) is Annotated]
        note = texts[0] if texts else self._notes.get(name)
        found: dict[str, Any] = {"description": note} if note else {}
        if default is not inspect.Parameter.empty and default is not None:
            # A default that JSON cannot hold still applies; the model is just not told of it.
            with suppress(TypeError):
                found["default"] = msgspec.json.decode(msgspec.json.encode(default, enc_hook=_path_text))
        return found


def as_plain_data(value: Any) -> Any:
    try:
        return msgspec.to_builtins(value, enc_hook=_path_text)
    except TypeError, RecursionError:
        # The worker says which part JSON cannot hold.
        return value


def _inlined(schema: Any, definitions: dict[str, Any], within: tuple[str, ...], recursive: set[str]) -> Any:
    """Without references where possible: small models and some providers do not follow them."""
    if isinstance(schema, list):
        return [_inlined(each, definitions, within, recursive) for each in schema]
    if not isinstance(schema, dict):
        return schema
    rest = {key: _inlined(value, definitions, within, recursive) for key, value in schema.items()}
    name = str(schema.get("$ref")).removeprefix(_DEFINITIONS)
    if "$ref" not in schema or name not in definitions:
        return rest
    if name in within:
        recursive.add(name)
        return rest
    del rest["$ref"]
    return _inlined(definitions[name], definitions, (*within, name), recursive) | rest


def _path_schema(hint: type) -> dict[str, Any]:
    if issubclass(hint, PurePath):
        return {"type": "string"}
    raise NotImplementedError


def _path(hint: type, value: Any) -> Any:
    return Path(value) if issubclass(hint, PurePath) else value


def _path_text(value: Any) -> str:
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(type(value).__name__)
