"""Templates that differ only in the steps that they name share one compiled form.

Compiling costs more than a checkpoint, and a long workflow is mostly the same few expressions.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from reach_flow.core.values import Json, Spliced
from reach_flow.templates.jinja_template import JinjaTemplate
from reach_flow.templates.template import BadTemplate, Reference, Scope, Template

_LIFTED = "step_output__"
_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_HOLE = re.compile(rf"\{{\{{(?:{_TEXT}|[^'\"{{}}])*\}}\}}", re.DOTALL)
_ONE = r"steps\.[^\W\d]\w*\.output"
_OUTPUTS = re.compile(
    rf"{_TEXT}|((?<![\w.])(?<!\. ){_ONE}(?![\w(])|\[\s*{_ONE}(?:\s*,\s*{_ONE})+\s*\])", re.DOTALL
)
# An output that only one branch reads must not be loaded, fetched or waited for by the other.
_BRANCHES = re.compile(rf"\{{[%#]|\b(if|and|or|{_LIFTED}\d+)\b")


def compile_jinja(source: str, script: bool) -> Template:
    names: dict[str, str] = {}

    def lift(found: re.Match[str]) -> str:
        # The space keeps what looks like a list, and is a subscript, from joining the name before it.
        return " " + names.setdefault(found[1], f"{_LIFTED}{len(names)}") if found[1] else found[0]

    if (
        "steps." in source
        and not _BRANCHES.search(source)
        and source.count("{{") == len(_HOLE.findall(source))
    ):
        shape = _HOLE.sub(lambda hole: _OUTPUTS.sub(lift, hole[0]), source)
        try:
            return _Lifted(_compiled(shape, script), source, names)
        except BadTemplate:
            # The fault is to be told in the user's own words.
            pass
    return _compiled(source, script)


_compiled = lru_cache(maxsize=512)(JinjaTemplate)


class _Lifted:
    def __init__(self, shape: JinjaTemplate, source: str, names: dict[str, str]) -> None:
        self._shape, self._source = shape, source
        self._steps = {name: [each.split(".")[1] for each in text.split(",")] for text, name in names.items()}
        """For each lifted name: one step, or those of a list."""
        self.literals = shape.literals
        self.references: Sequence[Reference] = [
            *(Reference(("steps", step, "output")) for steps in self._steps.values() for step in steps),
            *(each for each in shape.references if not str(each.path[0]).startswith(_LIFTED)),
        ]

    def value(self, scope: Scope) -> Json:
        return self._shape.value(self._filled(scope), self._source)

    def spliced(self, scope: Scope) -> Spliced:
        return self._shape.spliced(self._filled(scope), self._source)

    def _filled(self, scope: Scope) -> Scope:
        filled = scope.copy()
        for name, steps in self._steps.items():
            outputs = [scope["steps"][step]["output"] for step in steps]
            filled[name] = outputs if len(steps) > 1 else outputs[0]
        return filled
