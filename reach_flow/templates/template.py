"""A string of a workflow, compiled.

Most templates only name values, as in `{{ steps.a.output }}`. Those are read here, because importing Jinja
and compiling each one would cost more than the checkpoint. All others go to `jinja_template`.
"""

import re
from collections.abc import Mapping, Sequence
from sys import intern
from typing import Any, Protocol

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json, Spliced, as_text
from reach_flow.templates.lookup import MISSING, describe_missing, member
lazy from reach_flow.templates.lifting import compile_jinja

type Scope = dict[str, Any]

_NAME = r"[^\W\d]\w*"
RESERVED_NAMES = ("true", "false", "none", "null", "True", "False", "None", "not", "self")
_PATH = rf"(?!(?:{'|'.join(RESERVED_NAMES)})\b){_NAME}(?:\.{_NAME}|\[(?:0|[1-9][0-9]{{0,8}})\])*"
_PLAIN_HOLE = re.compile(rf"\{{\{{ *({_PATH}) *\}}\}}")
_PATH_PART = re.compile(r"\w+")
_ONLY_A_VALUE = ("", "")


class Reference(Struct, frozen=True, gc=False):
    """A name that a template reads, with the keys that plainly follow it."""

    path: tuple[str | int, ...]
    optional: bool = False
    """Guarded by `default` or `is defined`, or perhaps set by the template itself."""


class BadTemplate(StepError):
    def __init__(self, message: str, *, fix: str = "", near: str = "") -> None:
        super().__init__(message, fix=fix, permanent=True)
        self.near = near


class Template(Protocol):
    @property
    def references(self) -> Sequence[Reference]: ...

    @property
    def literals(self) -> tuple[str, ...] | None:
        """The text around the values, if it is the same for every rendering."""

    def value(self, scope: Scope) -> Json:
        """The value itself if the template is one `{{ }}`, otherwise text."""

    def spliced(self, scope: Scope) -> Spliced: ...


def is_template(source: str, script: bool = False) -> bool:
    # In a script `{#` is the start of `${#name}`, not of a comment.
    return "{{" in source or "{%" in source or (not script and "{#" in source and "#}" in source)


def compile_template(source: str, script: bool = False) -> Template:
    parts = _PLAIN_HOLE.split(source)
    literals, references = tuple(parts[::2]), tuple(map(_reference, parts[1::2]))
    if literals == _ONLY_A_VALUE:
        return _PlainTemplate(references, _ONLY_A_VALUE, True)
    if not is_template("_".join(literals), script) and "{{{" not in source:
        return _PlainTemplate(references, literals, len(literals) == 2 and is_one_value(literals))
    return compile_jinja(source, script)


def compile_expression(source: str) -> Template:
    """An expression, with or without `{{ }}` around it."""
    return compile_template(source.strip() if is_template(source) else f"{{{{ {source.strip()} }}}}")


def is_one_expression(source: str) -> bool:
    return not is_template(source) or compile_expression(source).literals == _ONLY_A_VALUE


def is_one_value(literals: tuple[str, ...]) -> bool:
    # A YAML block (`|` or `>`) ends in a newline that its author did not mean as text.
    return literals in (_ONLY_A_VALUE, ("", "\n"))


def _reference(hole: str) -> Reference:
    if "[" not in hole:
        return Reference(tuple(map(intern, hole.split("."))))
    return Reference(tuple(int(part) if part.isdecimal() else part for part in _PATH_PART.findall(hole)))


class _PlainTemplate(Struct, frozen=True, gc=False):
    references: tuple[Reference, ...]
    literals: tuple[str, ...]
    keeps_type: bool

    def value(self, scope: Scope) -> Json:
        if self.keeps_type:
            value = _follow(scope, self.references[0].path)
            return value + self.literals[1] if isinstance(value, str) else value
        pieces = [self.literals[0]]
        for reference, literal in zip(self.references, self.literals[1:], strict=True):
            pieces += as_text(_follow(scope, reference.path)), literal
        return "".join(pieces)

    def spliced(self, scope: Scope) -> Spliced:
        return Spliced(
            self.literals, tuple([_follow(scope, reference.path) for reference in self.references])
        )


def _follow(scope: Scope, path: tuple[str | int, ...]) -> Json:
    value: Any = scope
    for key in path:
        container, value = value, member(value, key)
        if value is MISSING:
            cause, fix = describe_missing(container, key)
            shown = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
            raise BadTemplate(f"{{{{ {shown} }}}}: {cause}", fix=fix, near=shown)
    return value if type(value) in (str, int, dict, list) else _plain(value)


def _plain(value: Any) -> Json:
    return {key: _plain(inner) for key, inner in value.items()} if isinstance(value, Mapping) else value
