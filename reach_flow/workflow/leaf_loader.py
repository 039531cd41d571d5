"""The settings of a step kind: every field checked at load, and the whole again once rendered."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepKind
from reach_flow.core.settings import Settings
from reach_flow.core.source import Fault
from reach_flow.formats.yaml_tree import Node
from reach_flow.templates.template import Scope
from reach_flow.workflow.compiler import Compiler, late_mapping
from reach_flow.workflow.definition import Computed, Late, Leaf, render
from reach_flow.workflow.reader import read_text
from reach_flow.workflow.shapes import Shape, shape_of
lazy from reach_flow.templates.prompt_files import PromptFiles
lazy from reach_flow.templates.template import Reference

_PLAIN_WORDS = {"`str`": "text", "`int`": "a whole number", "`float`": "a number", "`bool`": "true or false"}
_PLAIN_WORDS |= {"`array`": "a list", "`object`": "a mapping", "`null`": "null", " | null`": "`"}


class Field(Struct, frozen=True):
    annotation: Any
    shape: Shape
    required: bool


@cache
def fields_of(kind: type[StepKind]) -> dict[str, Field]:
    return {
        field.encode_name: Field(field.type, shape_of(field.type), field.required)
        for field in structs.fields(kind)
        if not field.name.startswith("_")
    }


class LeafLoader:
    """Also the `LoadContext` of the step being loaded."""

    def __init__(self, compiler: Compiler, root: Path, settings: Settings) -> None:
        self.root = root
        self.settings = settings
        self._compiler = compiler
        self._reader = compiler.reader
        self._nodes: dict[str, Node] = {}
        self._prompt_files: PromptFiles | None = None
        self._step_start = 0
        self._existing: set[str] = set()

    def is_written(self, field: str) -> bool:
        return field in self._nodes

    def can_read(self, name: str) -> bool:
        return name in self._compiler.visibility.names

    def may_exist(self, path: str) -> bool:
        if path in self._existing or os.path.exists(self.root / path):
            self._existing.add(path)
            return True
        above = self._reader.source.text
        name = re.escape(os.path.basename(path))
        # A step that only uses the file in the same way (`job.py:main`) does not make it.
        return bool(
            re.compile(rf"(?<!prompt_file: )(?<![\w.-]){name}(?![\w:])").search(above, 0, self._step_start)
        )

    def load(self, name: str, kind: type[StepKind], step: Node) -> Leaf:
        self._step_start = step.start
        self._nodes = nodes = self._setting_nodes(name, kind, step)
        fields, faults = fields_of(kind), len(self._reader.faults)
        # A kind that renders files takes `with` as more names for its templates.
        names = nodes.get("with") if kind.template_files else None
        values = {"with": self._compiler.value(names, fields["with"].shape)} if names else {}
        with self._compiler.visibility.naming(*(() if not names else names.key_starts or ("*",))):
            for key, node in nodes.items():
                if key not in values:
                    values[key] = self._compiler.value(node, fields[key].shape)
            known = self._known(values, fields)
            for key in kind.template_files:
                if key in nodes:
                    self._inspect_file(known.get(key), nodes[key])
        for fault in kind.check(known, self):
            self._reader.fault(nodes.get(fault.field, step.value[name]), fault.message, fault.fix)
        for key, field in fields.items():
            if field.required and key not in nodes:
                self._reader.key_fault(
                    step, name, f"`{name}` needs `{key}`", f"write `{name}: {{{key}: ...}}`"
                )
        for key, private_key in kind.also_as_typed:
            if key in nodes and (typed := nodes[key].with_numbers_as_typed()) is not nodes[key]:
                values[private_key] = self._compiler.value(typed)
        if len(self._reader.faults) > faults:
            return Leaf(name, kind, Computed(lambda scope: None))
        return Leaf(name, kind, _settings(kind, values, bool(names)), kind.may_be_effect(known, self))

    def _setting_nodes(self, name: str, kind: type[StepKind], step: Node) -> dict[str, Node]:
        node = step.value[name]
        if node.key_starts is not None and not kind.always_shorthand:
            nodes = dict(self._reader.mapping(node, f"`{name}`", fields_of(kind)))
        else:
            nodes = {kind.shorthand: node} if node.text != "" or kind.always_shorthand else {}
        for key in kind.beside:
            if key in step.value:
                nodes[key] = step.value[key]
        return nodes

    def _known(self, values: dict[str, Any], fields: dict[str, Field]) -> dict[str, Any]:
        known = {}
        for key, value in values.items():
            if not isinstance(value, Late):
                try:
                    known[key] = msgspec.convert(value, fields[key].annotation, strict=False)
                except msgspec.ValidationError as error:
                    self._reader.fault(self._nodes[key], f"`{key}`: {_explain(error)}")
            elif outline := self._compiler.outline(self._nodes[key], fields[key].shape):
                known[key] = outline
        return known

    def _inspect_file(self, path: str | None, node: Node) -> None:
        visibility = self._compiler.visibility
        if path and not self.may_exist(path):
            self._reader.fault(
                node, f"{path} does not exist", f"paths start at the project root, {self.root}"
            )
        elif not path or not os.path.exists(self.root / path):
            visibility.check(Reference(("steps",)), self._reader.at(node))
        else:
            self._prompt_files = self._prompt_files or PromptFiles(self.root, read_text)
            try:
                for found in self._prompt_files.inspect(path, set(), set()):
                    if fault := found if isinstance(found, Fault) else visibility.check(*found):
                        self._reader.faults.append(fault)
            except (OSError, StepError) as error:
                self._reader.fault(node, f"cannot read {path}: {error}")


class _LateSettings(Late, frozen=True, gc=False):
    kind: type[StepKind]
    given: Late
    names: Any
    """More names for its templates."""

    def render(self, scope: Scope) -> StepKind:
        if self.names and isinstance(names := render(self.names, scope), dict):
            scope = scope | names
        try:
            return msgspec.convert(self.given.render(scope), self.kind, strict=False)
        except msgspec.ValidationError as error:
            raise StepError(f"a setting, once rendered: {_explain(error)}", permanent=True) from None


def _settings(kind: type[StepKind], values: dict[str, Any], with_names: bool) -> StepKind | Late:
    given = late_mapping(values)
    if isinstance(given, Late):
        return _LateSettings(kind, given, values["with"] if with_names else None)
    return msgspec.convert(given, kind, strict=False)


def _explain(error: msgspec.ValidationError) -> str:
    text = str(error).replace("- at `$.", "in `").replace("- at `$", "at `")
    for theirs, ours in reversed(_PLAIN_WORDS.items()):
        text = text.replace(theirs, ours)
    return text[0].lower() + text[1:]
