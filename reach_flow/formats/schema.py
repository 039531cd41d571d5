"""JSON Schema, for `output_schema`."""

from typing import Any

lazy from jsonschema import SchemaError
lazy from jsonschema.exceptions import best_match
lazy from jsonschema.validators import Draft202012Validator, validator_for
lazy from referencing import Registry, Resource
lazy from referencing.exceptions import Unresolvable
lazy from referencing.jsonschema import DRAFT202012

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json, brief, type_name

_LONGEST_CAUSE = 300


def schema_fault(schema: Json) -> str | None:
    if not isinstance(schema, dict | bool):
        return f"a JSON Schema is a mapping, not {type_name(schema)}"
    try:
        _validator_class(schema).check_schema(schema)
    except SchemaError as error:
        return f"not a valid JSON Schema: {_described(error)}"
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    return _reference_fault(root, Registry().resolver_with_root(root))


class Schema:
    """A schema that `schema_fault` accepts."""

    def __init__(self, schema: Json) -> None:
        # Without a registry of its own, jsonschema downloads what a `$ref` points to.
        self._validator = _validator_class(schema)(schema, registry=Registry())

    def mismatch(self, value: Json) -> str | None:
        try:
            error = best_match(self._validator.iter_errors(value))
        except Unresolvable as unresolvable:
            raise StepError(_leads_nowhere(unresolvable.ref), permanent=True) from None
        except RecursionError:
            return "the value is nested too deeply, or the schema's `$ref`s go round in a circle"
        return None if error is None else _described(error)


def _validator_class(schema: Json) -> Any:
    names_draft = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    return validator_for(schema, Draft202012Validator) if names_draft else Draft202012Validator


def _reference_fault(resource: Any, resolver: Any) -> str | None:
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        try:
            resolver.lookup(resource.contents["$ref"])
        except Unresolvable, ValueError:
            return _leads_nowhere(resource.contents["$ref"])
    faults = (_reference_fault(inner, resolver.in_subresource(inner)) for inner in resource.subresources())
    return next(filter(None, faults), None)


def _leads_nowhere(reference: str) -> str:
    return f'`$ref` "{reference}" is not in this schema, and nothing is fetched: define it under `$defs`'


def _described(error: Any) -> str:
    """Path and cause, with the value shortened and spelled as JSON."""
    cause: str = error.message
    shown = repr(error.instance)
    if cause.startswith(shown):
        cause = brief(error.instance) + cause.removeprefix(shown)
    if len(cause) > _LONGEST_CAUSE:
        cause = cause[: _LONGEST_CAUSE - 3] + "..."
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error.absolute_path)
    return f"at {path.removeprefix('.')}: {cause}" if path else cause
