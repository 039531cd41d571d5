"""Loads the step keys `parse`, `output_schema` and `fail_if`."""

from pathlib import Path

from reach_flow.core.errors import UsageError, WorkflowError
from reach_flow.core.values import Json, encode_sorted
from reach_flow.formats.yaml_tree import Node
from reach_flow.workflow.compiler import Compiler
from reach_flow.workflow.definition import OutputRules
from reach_flow.workflow.reader import Reader
lazy from reach_flow.formats.parse import parse_fault
lazy from reach_flow.formats.schema import Schema, schema_fault
lazy from reach_flow.workflow.schema_slips import SCHEMA_FORM, find_slip

RULE_KEYS = ("parse", "output_schema", "fail_if")


def load_output_rules(
    compiler: Compiler, keys: dict[str, Node], root: Path, gives_text: bool
) -> OutputRules | None:
    if keys.keys().isdisjoint(RULE_KEYS):
        return None
    reader = compiler.reader
    parse = schema = checker = fail_if = None
    fingerprint: dict[str, Json] = {}
    if "output_schema" in keys:
        schema = _read_schema(reader, keys["output_schema"], root)
        if fault := schema_fault(schema):
            reader.fault(
                keys["output_schema"], f"`output_schema`: {fault}", "" if "$ref" in fault else SCHEMA_FORM
            )
        elif slip := find_slip(schema):
            reader.fault(keys["output_schema"], f"`output_schema`: {slip[0]}", slip[1])
        else:
            checker = Schema(schema)
        fingerprint["`output_schema`"] = encode_sorted(schema).decode()
        parse = "json" if gives_text else None
    if "parse" in keys:
        parse = fingerprint["`parse`"] = keys["parse"].data()
        if fault := parse_fault(parse):
            reader.fault(keys["parse"], fault)
    if "fail_if" in keys:
        with compiler.visibility.naming("output"):
            fail_if = compiler.condition(keys["fail_if"], "fail_if")
        fingerprint["`fail_if`"] = keys["fail_if"].text
    return OutputRules(parse, schema, checker, fail_if, fingerprint)


def _read_schema(reader: Reader, node: Node, root: Path) -> Json:
    if not isinstance(node.value, str):
        return node.data()
    try:
        return Reader(root / node.value, reader.faults).root.data()
    except WorkflowError as error:
        reader.faults.extend(error.faults)
    except UsageError as error:
        reader.fault(node, error.message, "give a schema, or the path of one from the project root")
    return {}
