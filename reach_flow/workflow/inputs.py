"""A workflow's `inputs`: how they are declared, and how given values become typed ones."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct

from reach_flow.core.errors import StepError, UsageError, WorkflowError
from reach_flow.core.names import listed, nearest, suggest
from reach_flow.core.source import Fault, Position, Source
from reach_flow.core.values import Json, as_text, brief, is_finite
from reach_flow.formats.yaml_tree import Node, load_yaml
from reach_flow.workflow.reader import Reader

INPUT_KEYS = ("type", "default", "choices", "description")
INPUT_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "path": "a path",
    "list": "a list such as [a, b]",
    "object": "a mapping such as {a: 1}",
}
_TYPE_OF_DEFAULT = {bool: "boolean", int: "integer", float: "number", list: "list", dict: "object"}
_OTHER_TYPE_NAMES = {"text": "string", "float": "number", "array": "list", "dict": "object", "file": "path"}
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


class Input(Struct, frozen=True):
    position: Position
    type: str
    required: bool = True
    default: Json = None
    choices: list[Json] | None = None
    description: str = ""

    def typed(self, given: Json) -> Json:
        """Raises ValueError. Text is read as a person would type this type."""
        if given is None and not self.required and self.default is None:
            return None
        value = _as_type(self.type, given)
        for element in value if self.type == "list" else [value]:
            if self.choices is not None and element not in self.choices:
                raise ValueError(f"{brief(element)} is not one of {listed(map(as_text, self.choices))}")
        return value

    @property
    def expected(self) -> str:
        return f"one of {listed(map(as_text, self.choices))}" if self.choices else INPUT_TYPES[self.type]

    def as_written(self, node: Node) -> Json:
        return (
            node.text
            if self.type in ("string", "path") and node.value is not None and node.text
            else node.data()
        )


def type_of(value: Json) -> str:
    return _TYPE_OF_DEFAULT.get(type(value), "string")


def read_inputs(reader: Reader, node: Node | None) -> dict[str, Input]:
    return {
        name: _read_input(reader, name, entry) for name, entry in reader.mapping(node, "`inputs`").items()
    }


def inputs_from_data(declarations: Mapping[str, Json]) -> dict[str, Input]:
    """The same from declarations that are already rendered. Raises `StepError`."""
    if not declarations:
        return {}
    reader = Reader(Source("inputs", as_text(declarations)), [])
    declared = read_inputs(reader, reader.root)
    for fault in reader.faults:
        raise StepError(fault.message, fix=fault.fix, permanent=True)
    return declared


def bind_inputs(declared: Mapping[str, Input], given: Mapping[str, Json], how: str) -> dict[str, Json]:
    """All the inputs, typed, with defaults filled in. `how` shows how to give one, with NAME in it."""
    faults = [
        Fault(None, f'unknown input "{name}"', suggest(name, declared, "inputs"))
        for name in given
        if name not in declared
    ]
    values = {}
    for name, spec in declared.items():
        fix = f"give {INPUT_TYPES[spec.type]} with {how.replace('NAME', name)}"
        if name not in given and spec.required:
            about = f" ({spec.description})" if spec.description else ""
            faults.append(Fault(spec.position, f'the input "{name}"{about} is required', fix))
            continue
        try:
            values[name] = spec.typed(given[name]) if name in given else spec.default
        except ValueError as error:
            faults.append(Fault(spec.position, f'the input "{name}": {error}', fix))
    if faults:
        raise WorkflowError(faults)
    return values


def _read_input(reader: Reader, name: str, node: Node) -> Input:
    is_declaration = node.key_starts is not None and any(key in INPUT_KEYS for key in node.value)
    if is_declaration:
        keys = reader.mapping(node, f'the input "{name}"', INPUT_KEYS)
    else:
        keys = {"default": node} if node.text != "" or node.value is not None else {}
        is_bare = reader.source.text[node.start : node.end] == node.text
        if is_bare and node.text in (*INPUT_TYPES, "str", "int", "float", "bool"):
            fix = "write {type: ...} for a type, or put quotes around it if that text is meant"
            reader.fault(
                node, f'this makes the text "{node.text}" the default of "{name}", not its type', fix
            )
    default = keys.get("default")
    type_name = reader.text(keys.get("type"), "`type`")
    if type_name and type_name not in INPUT_TYPES:
        closest = _OTHER_TYPE_NAMES.get(type_name) or [
            known for known in INPUT_TYPES if known.startswith(type_name)
        ]
        guess = (
            closest if isinstance(closest, str) else "".join(closest[:1] or nearest(type_name, INPUT_TYPES))
        )
        reader.fault(
            keys["type"], f'unknown type "{type_name}"', suggest(guess or type_name, INPUT_TYPES, "types")
        )
        return Input(reader.at(node), "string", required=False)
    type_name = type_name or type_of(default.value if default else None)
    spec = Input(reader.at(node), type_name, required=default is None)
    choices = None
    if "choices" in keys:
        typed = (lambda value: value) if type_name == "list" else spec.typed
        elements = reader.names(keys["choices"], "`choices`")
        choices = [
            reader.parsed(element, "`choices`", typed, spec.as_written(element)) for element in elements
        ]
    description = reader.text(keys.get("description"), "`description`") or ""
    spec = Input(spec.position, type_name, spec.required, None, choices, description)
    value = default and reader.parsed(
        default, f'the default of "{name}"', spec.typed, spec.as_written(default)
    )
    if type_name == "path" and value:
        value = os.path.expanduser(value)
    return Input(spec.position, type_name, spec.required, value, choices, description)


def _as_type(type_name: str, given: Json) -> Json:
    value = (
        _from_text(type_name, given.strip()) if isinstance(given, str) and type_name != "string" else given
    )
    if type_name in ("string", "path") and type(given) in (str, int, float, bool):
        return as_text(given)
    if type_name == "integer" and type(value) is float and value.is_integer():
        return int(value)
    found = _TYPE_OF_DEFAULT.get(type(value))
    if is_finite(value) and (found == type_name or (found, type_name) == ("integer", "number")):
        return value
    raise ValueError(f"{brief(given)} is not {INPUT_TYPES[type_name]}")


def _from_text(type_name: str, text: str) -> Json:
    if type_name == "boolean":
        return _BOOLEANS.get(text.lower())
    if type_name == "list" and not text.startswith("["):
        return [element.strip() for element in re.split("[,，]", text)] if text else []
    with suppress(ValueError, UsageError):
        if type_name in ("list", "object"):
            return load_yaml(text, "input")
        return int(text) if re.fullmatch(r"[-+]?\d+", text) else float(text)
    return None
