"""YAML nodes to values whose templates are compiled and checked."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from reach_flow.core.source import Fault, Position
from reach_flow.core.values import Spliced, as_text, brief, type_name
from reach_flow.formats.yaml_tree import Node
from reach_flow.templates.template import (
    BadTemplate,
    Scope,
    Template,
    compile_expression,
    compile_template,
    is_one_expression,
    is_template,
)
from reach_flow.workflow.definition import Computed, Late, render
from reach_flow.workflow.reader import Reader
from reach_flow.workflow.shapes import ANY, Shape
from reach_flow.workflow.visibility import Visibility

_FALSE_WORDS = {"false", "no", "off", "0", "null", "none"}
_AFTER_DOLLAR = re.compile(r"\$\{\{ ?secrets\.(\w+)")


class Compiler:
    def __init__(self, reader: Reader, visibility: Visibility) -> None:
        self.reader = reader
        self.visibility = visibility

    def value(self, node: Node, shape: Shape = ANY) -> Any:
        """Plain data, or a Late if there are templates in it."""
        if node.text is not None:
            return self._scalar(node, node.text, shape)
        if node.key_starts is None:
            elements = [self.value(element, shape.element or ANY) for element in node.value]
            if not any(isinstance(element, Late) for element in elements):
                return elements
            return Computed(lambda scope: [render(element, scope) for element in elements])
        entries = {key: self.value(inner, shape.of_key(key)) for key, inner in node.value.items()}
        if any(map(is_template, entries)):
            keys = [
                self.value(Node(key, start, start + len(key) + 2, key))
                for key, start in node.key_starts.items()
            ]
            pairs = list(zip(keys, entries.values(), strict=True))
            return Computed(
                lambda scope: {as_text(render(key, scope)): render(inner, scope) for key, inner in pairs}
            )
        return late_mapping(entries)

    def outline(self, node: Node, shape: Shape) -> Any:
        """A spliced setting with None for each value, or None if not even its text is known yet."""
        if isinstance(node.value, list) and shape.element:
            elements = [self.outline(element, shape.element) for element in node.value]
            return None if None in elements else elements
        if not shape.spliced or node.text is None:
            return None
        try:
            literals = compile_template(node.text, script=True).literals
        except BadTemplate:
            return None
        return Spliced(literals, (None,) * (len(literals) - 1)) if literals else None

    def expression(self, node: Node) -> Any:
        """An expression with or without `{{ }}`, or plain data."""
        if not isinstance(node.value, str):
            return self.value(node)
        position = self.reader.at(node)
        template = self._compiled(node.value, position, compile_expression)
        return template and Computed(template.value, position)

    def condition(self, node: Node, key: str) -> Any:
        expression = self.expression(node)
        if isinstance(expression, Late) and not is_one_expression(node.value):
            fix = "put the whole expression inside one {{ }}, or leave the braces out"
            self.reader.fault(node, f"`{key}` has text around its {{{{ }}}}, so it would always be true", fix)
        if isinstance(expression, Late):
            return Computed(lambda scope: _truth(expression.render(scope), key), self.reader.at(node))
        if not isinstance(node.value, bool | str):
            self.reader.fault(
                node, f"`{key}` takes an expression, not {type_name(node.value)}", "write one in quotes"
            )
        return bool(expression)

    def _scalar(self, node: Node, text: str, shape: Shape) -> Any:
        if not is_template(text, shape.spliced):
            if node.value is None and (shape.optional or not (shape.text or shape.spliced)):
                return None
            return Spliced((text,)) if shape.spliced else text if shape.text else node.value
        position = self.reader.at(node)
        template = self._compiled(text, position, compile_template, shape.spliced)
        if template is None:
            return Computed(lambda scope: None)
        if shape.spliced:
            return Computed(template.spliced, position)
        return Computed(template.value if shape is ANY else partial(_fitted, template, shape), position)

    def _compiled(
        self, text: str, position: Position, compile_: Callable[..., Template], *options: bool
    ) -> Template | None:
        try:
            template = compile_(text, *options)
        except BadTemplate as error:
            self.reader.faults.append(Fault(position.narrowed_to(error.near), error.message, error.fix))
            return None
        # Between `raw` tags it is no template, but perhaps part of a file for GitHub Actions.
        after_dollar = {("secrets", name) for name in _AFTER_DOLLAR.findall(text)}
        if after_dollar and any(reference.path in after_dollar for reference in template.references):
            fix = "remove the $: a template here is {{ secrets.NAME }}"
            self.reader.faults.append(Fault(position.narrowed_to("${{"), "a $ would precede the secret", fix))
        for reference in template.references:
            if fault := self.visibility.check(reference, position):
                self.reader.faults.append(fault)
        return template


class _LateMapping(Late, frozen=True, gc=False):
    entries: dict[str, Any]
    late_keys: tuple[str, ...]

    def render(self, scope: Scope) -> dict[str, Any]:
        rendered = self.entries.copy()
        for key in self.late_keys:
            rendered[key] = rendered[key].render(scope)
        return rendered


def late_mapping(entries: dict[str, Any]) -> Any:
    late_keys = [key for key, value in entries.items() if isinstance(value, Late)]
    return _LateMapping(entries, tuple(late_keys)) if late_keys else entries


def _fitted(template: Template, shape: Shape, scope: Scope) -> Any:
    return shape.fit(template.value(scope))


def _truth(value: Any, key: str) -> bool:
    # Such text is true to Jinja, which is never what its author meant.
    if isinstance(value, str) and value.strip().lower() in _FALSE_WORDS:
        fix = "compare it (`x == 'true'`), or give the step that made it `parse: json`"
        raise BadTemplate(f"`{key}` gave the text {brief(value)}, which is neither true nor false", fix=fix)
    return bool(value)
