"""The JSON Schema of a tool's arguments: made from typed parameters, and checked."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec import DecodeError

from reach_flow.core.kind import StepContext
from reach_flow.core.values import Json, decode, type_name
from reach_flow.workflow.inputs import Input
lazy from reach_flow.formats.schema import Schema

_JSON_TYPES = {"path": "string", "list": "array"}


def schema_of(parameters: Mapping[str, Input]) -> Json:
    return {
        "type": "object",
        "properties": {name: _property(spec) for name, spec in parameters.items()},
        "required": [name for name, spec in parameters.items() if spec.required],
        "additionalProperties": False,
    }


def _property(spec: Input) -> Json:
    choices = {"enum": spec.choices} if spec.choices else {}
    schema = {
        "type": _JSON_TYPES.get(spec.type, spec.type),
        **({"items": choices} if spec.type == "list" else choices),
    }
    return schema | {
        key: value
        for key, value in (("description", spec.description or None), ("default", spec.default))
        if value is not None
    }


def from_text(arguments: Json, schema: Json) -> Json:
    """Text is JSON where text is not wanted: a command line has no other, and small models quote numbers.

    They also give null for an optional argument that they mean to leave out.
    """
    if not isinstance(arguments, dict):
        return arguments
    typed = dict(arguments)
    for name, value in arguments.items():
        wanted = schema.get("properties", {}).get(name)
        if not isinstance(wanted, dict):
            continue
        if value is None and name not in schema.get("required", ()) and not _takes_null(wanted):
            del typed[name]
        elif isinstance(value, str) and not _takes_text(wanted):
            with suppress(DecodeError, RecursionError):
                typed[name] = decode(value)
    return typed


def _takes_null(schema: Json) -> bool:
    if not isinstance(schema, dict):
        return bool(schema)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return any(map(_takes_null, options))
    return (
        "$ref" not in schema and "null" in schema.get("type", "null") and None in schema.get("enum", [None])
    )


def _takes_text(schema: Json) -> bool:
    if "anyOf" in schema:
        return any(map(_takes_text, schema["anyOf"]))
    return "string" in schema.get("type", "string")


class _Checkers:
    """A run's, by the id of the schema that each holds."""

    def __init__(self) -> None:
        self.known: dict[int, tuple[Json, Schema]] = {}

    def interrupt(self, signal_number: int) -> None:
        """Nothing here runs."""

    async def close(self) -> None:
        self.known.clear()


def argument_fault(schema: Json, arguments: Json, ctx: StepContext) -> str | None:
    if not isinstance(arguments, dict):
        return f"they must be a JSON object, not {type_name(arguments)}"
    known = ctx.service(_Checkers).known
    if id(schema) not in known:
        known[id(schema)] = schema, Schema(schema)
    return known[id(schema)][1].mismatch(arguments)
