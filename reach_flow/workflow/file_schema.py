"""The JSON Schema of a workflow file, from the tables that the loader itself reads.

It knows keys and choices. Any value may be a template, so types are left to `validate`.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args, get_origin

from msgspec import Struct, structs

from reach_flow.core.addresses import HOOK_NAMES
from reach_flow.core.hints import arms_of
from reach_flow.core.kind import StepKind
from reach_flow.core.values import Json, Spliced
from reach_flow.workflow import inputs, loader, policy, schedule, settings, step_loader, tool_loader, webhook
from reach_flow.workflow.leaf_loader import fields_of

_STEPS = {"$ref": "#/definitions/steps"}
_TEMPLATE = {"type": "string", "pattern": r"\{[{%]"}


def workflow_schema(kinds: Mapping[str, type[StepKind]]) -> dict[str, Json]:
    retry = _keys(policy.RETRY_KEYS)
    declaration = _keys(inputs.INPUT_KEYS, type={"enum": list(inputs.INPUT_TYPES)})
    # A mapping with none of those keys is a default value.
    is_declaration = {"anyOf": [{"required": [key]} for key in inputs.INPUT_KEYS]}
    top = _keys(
        loader.WORKFLOW_KEYS,
        inputs={"additionalProperties": {"if": is_declaration, "then": declaration}},
        defaults=_keys(settings.DEFAULTS_KEYS, retry=retry),
        models={"additionalProperties": _keys(settings.MODEL_KEYS)},
        tools={"additionalProperties": _step(kinds, tool_loader.TOOL_KEYS)},
        budget=_keys(settings.BUDGET_KEYS),
        schedule=_keys(schedule.SCHEDULE_KEYS) | {"required": ["cron"]},
        webhook=_keys(webhook._KEYS) | {"required": ["secret"]},
        hooks=_keys(HOOK_NAMES, **dict.fromkeys(HOOK_NAMES, _STEPS)),
        steps=_STEPS,
    )
    step = _step(kinds, ()) | {"required": ["id"]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "reach-flow workflow",
        "type": "object",
        "required": ["steps"],
        **top,
        "definitions": {"steps": {"type": "array", "minItems": 1, "items": step}},
    }


def _keys(names: Iterable[str], /, **known: Json) -> dict[str, Json]:
    """A mapping may have only these keys. Any other type of value passes."""
    return {
        "properties": {name: known.get(name, {}) for name in names},
        "patternProperties": {"^x-": {}},
        "additionalProperties": False,
    }


def _step(kinds: Mapping[str, type[StepKind]], more_keys: Iterable[str]) -> dict[str, Json]:
    common = [*step_loader.COMMON_KEYS, *more_keys]
    beside: dict[str, dict[str, Json]] = {"steps": {}, "workflow": {"with": {}}}
    known: dict[str, Json] = {"steps": _STEPS, "retry": _keys(policy.RETRY_KEYS)}
    for name, kind in kinds.items():
        fields = {key: _of_type(field.annotation) for key, field in fields_of(kind).items()}
        beside[name] = {key: fields[key] for key in kind.beside}
        known[name] = {"description": (kind.__doc__ or name).split("\n")[0]}
        known[name] |= {} if kind.always_shorthand else _keys(fields, **fields)
    every = [*common, *beside, *(key for keys in beside.values() for key in keys)]
    return {
        "type": "object",
        **_keys(every, **known),
        "anyOf": [{"required": [name]} for name in beside],
        "dependencies": {name: _keys([*common, name, *keys], **keys) for name, keys in beside.items()},
    }


def _of_type(annotation: Any) -> dict[str, Json]:
    annotation, *others = allowed = arms_of(annotation)
    if others:
        arms = [_of_type(arm) for arm in allowed if arm is not type(None)]
        is_open = any(arm is Any or get_origin(arm) is dict for arm in allowed)
        strict = [arm for arm in arms if arm and (len(arms) == 1 or "anyOf" not in arm)]
        return strict[0] if len(strict) == 1 and not is_open else {}
    if get_origin(annotation) is Literal:
        return {"anyOf": [{"enum": [*get_args(annotation), None]}, _TEMPLATE]}
    if isinstance(annotation, type) and issubclass(annotation, Struct) and annotation is not Spliced:
        fields = {field.encode_name: _of_type(field.type) for field in structs.fields(annotation)}
        return _keys(fields, **fields)
    return {}
