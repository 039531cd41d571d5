"""A workflow's `webhook`: how a request proves itself, and what it becomes."""

from collections.abc import Collection
from typing import Any

from reach_flow.core.names import suggest
from reach_flow.formats.yaml_tree import Node
from reach_flow.workflow.compiler import Compiler
from reach_flow.workflow.definition import Webhook
from reach_flow.workflow.policy import one_of
from reach_flow.workflow.reader import Reader
from reach_flow.workflow.visibility import Visibility

_KEYS = ("verify", "secret", "key", "header", "session", "inputs")


def read_webhook(
    reader: Reader, node: Node | None, inputs: Collection[str], secrets: Collection[str]
) -> Webhook | None:
    if node is None:
        return None
    keys = reader.mapping(node, "`webhook`", _KEYS)
    values: dict[str, Any] = {"secret": ""}
    if verify := keys.get("verify"):
        values["verify"] = reader.parsed(
            verify, "`verify`", one_of("hmac", "dingtalk", "wecom"), verify.data()
        )
    for key in ("secret", "key")[: 2 if values.get("verify") == "wecom" else 1]:
        if key not in keys:
            reader.fault(
                node, f"this `webhook` needs a `{key}`", f"add `{key}: NAME`, with a name from `secrets`"
            )
        elif (name := reader.text(keys[key], f"`{key}`")) in secrets:
            values[key] = name
        else:
            reader.fault(keys[key], f"`{key}` is the name of a secret", "list that name under `secrets`")
    if "header" in keys:
        values["header"] = reader.text(keys["header"], "`header`")
    compiler = Compiler(reader, Visibility({"body", "headers", "query"}, {}, set()))
    if "session" in keys:
        values["session"] = compiler.value(keys["session"])
    given = reader.mapping(keys.get("inputs"), "the webhook's `inputs`")
    for name in (name for name in given if name not in inputs):
        reader.key_fault(keys["inputs"], name, f'unknown input "{name}"', suggest(name, inputs, "inputs"))
    return Webhook(**values, inputs={name: compiler.value(each) for name, each in given.items()})
