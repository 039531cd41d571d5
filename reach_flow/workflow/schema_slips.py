"""What JSON Schema allows but nobody means: it ignores unknown keys, and would then check nothing."""

from difflib import get_close_matches

from reach_flow.core.values import Json

_CHECKS = """$ref $dynamicRef type enum const properties required additionalProperties patternProperties items
    prefixItems contains minItems maxItems uniqueItems minimum maximum exclusiveMinimum exclusiveMaximum
    multipleOf minLength maxLength pattern format allOf anyOf oneOf not if then else propertyNames
    minProperties maxProperties minContains maxContains dependencies dependentRequired dependentSchemas
    additionalItems unevaluatedItems unevaluatedProperties""".split()  # noqa: SIM905
_NOTES = ("title", "description", "default", "example", "examples", "definitions", "contentSchema", "id")
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_OTHER_TYPES = ("str", "text", "int", "float", "bool", "list", "dict")
SCHEMA_FORM = (
    "write it as {type: object, required: [NAME], properties: {NAME: {type: string}}}; "
    f"the types are {', '.join(_TYPES)}"
)


def find_slip(schema: Json, is_whole: bool = True) -> tuple[str, str] | None:
    """The cause and the fix, in a schema that is valid."""
    if not isinstance(schema, dict):
        return None
    checks_nothing = schema.keys().isdisjoint(_CHECKS)
    # Beside another type, `widget: text` is a note for some other program.
    may_have_fields = checks_nothing or schema.get("type") == "object" or "properties" in schema
    for key, value in schema.items():
        if key in ("enum", "required") and isinstance(value, list):
            entry = value[0] if len(value) == 1 and isinstance(value[0], str) else ""
            is_named = entry == schema.get("const") or entry in schema.get("properties", ())
            if ("，" in entry or "、" in entry) and not is_named:
                return f'`{key}` has the one entry "{entry}"', "put an ASCII comma (,) between entries"
        elif key not in (*_CHECKS, *_NOTES) and not key.startswith(("$", "x-")):
            cause = f'"{key}" is no key of JSON Schema, so it would be ignored'
            names_type = (value.get("type") if isinstance(value, dict) else value) in (*_TYPES, *_OTHER_TYPES)
            if (is_whole and checks_nothing) or (may_have_fields and names_type):
                return cause, SCHEMA_FORM
            if closest := get_close_matches(key, _CHECKS, 1, 0.85):
                return cause, f'change "{key}" to "{closest[0]}"'
    inner = [schema.get("items"), *schema.get("properties", {}).values()]
    if isinstance(definitions := schema.get("$defs"), dict):
        inner += definitions.values()
    return next(filter(None, (find_slip(each, is_whole=False) for each in inner)), None)
