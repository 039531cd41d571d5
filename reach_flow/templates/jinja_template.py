"""Templates that need Jinja: parsed at load, compiled when first rendered."""

import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any

from jinja2 import Template, TemplateNotFound, TemplateSyntaxError, nodes, pass_context
from jinja2.environment import TemplateExpression
from jinja2.runtime import Context

from reach_flow.core.errors import Detour, ReachFlowError
from reach_flow.core.values import Json, Spliced, brief
from reach_flow.templates.filters import Raw, to_json
from reach_flow.templates.numbers import CONVERT, Mistyped
from reach_flow.templates.references import find_references
from reach_flow.templates.sandbox import NothingThere, Sandbox
from reach_flow.templates.template import BadTemplate, Scope, is_one_value

_HOLE = "\0"
_VALUES = "spliced values"
# These write what they render straight to the output, where values could not be told from script.
_UNSPLICEABLE: Any = (nodes.FilterBlock, nodes.CallBlock, nodes.Block)
_NEEDS_FILES: Any = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
_LITERAL_BRACES = "to write {{ or {% as text, put it between {% raw %} and {% endraw %}"
_KEY_AFTER_DIGIT = re.compile(r"\b([^\W\d]\w*)\.(\d+[^\W\d][^\s!-/:-@\[-^{-~]*)")
_ODD_KEY = re.compile(r"\{\{\s*([\w.]+)\.(\w+[^\w.|{}'\"\[=<>&+*~][^.|{}'\"=<>&+*~]*?)\s*(?:\}\}|\|)")
_KEYWORD = re.compile(r" (if|else|and|or|not|in|is)\b")
_WRONG_CHARACTER = re.compile(r"unexpected char '([&!]|[^\x00-\x7f])'")


class JinjaTemplate:
    def __init__(self, source: str, script: bool) -> None:
        self._source = source
        self._sandbox = _sandbox(script)
        try:
            tree = self._tree = parse_template(source, self._sandbox)
            self.references = find_references(tree, self._sandbox)
            needs_files = tree.find(_NEEDS_FILES)
        except RecursionError:
            raise too_deep() from None
        self.literals = _fixed_literals(tree)
        if needs_files:
            raise BadTemplate("only a prompt file can include or import another", fix="use `prompt_file`")
        if script and tree.find(_UNSPLICEABLE):
            raise BadTemplate(
                "a filter, call or block tag cannot keep values as data", fix="filter each value"
            )

    def value(self, scope: Scope, written_as: str = "") -> Json:
        return rendering(self._evaluate, scope, written_as or self._source)

    def spliced(self, scope: Scope, written_as: str = "") -> Spliced:
        values: list[Json] = []
        rendered: str = rendering(
            self._with_holes.render, {**scope, _VALUES: values}, written_as or self._source
        )
        literals = tuple(rendered.split(_HOLE))
        if len(literals) != len(values) + 1:
            raise BadTemplate("this text holds a NUL character", fix="pass such data through `stdin`")
        return Spliced(literals, tuple(values))

    @cached_property
    def _evaluate(self) -> Callable[[Scope], Json]:
        tree = self._tree
        literals = _fixed_literals(tree, raw_is_value=True)
        if not literals or not is_one_value(literals):
            return self._sandbox.from_string(tree).render
        expression = next(part for part in _parts(tree) if not isinstance(part, nodes.TemplateData))
        assignment = nodes.Assign(nodes.Name("result", "store"), expression, lineno=1)
        compiled = TemplateExpression(
            self._sandbox.from_string(nodes.Template([assignment], lineno=1)), False
        )

        def evaluate(scope: Scope) -> Json:
            value = to_json(compiled(scope))
            return value + literals[1] if isinstance(value, str) else value

        return evaluate

    @cached_property
    def _with_holes(self) -> Template:
        tree = parse_template(self._source, self._sandbox)
        _mark_holes(tree)
        return self._sandbox.from_string(tree)


class BadSyntax(BadTemplate):
    def __init__(self, error: TemplateSyntaxError, source: str) -> None:
        line = "".join(source.split("\n")[error.lineno - 1 :][:1]).strip()
        fix, near = _LITERAL_BRACES, line
        if key := _KEY_AFTER_DIGIT.search(line):
            fix, near = f"a name that starts with a digit goes in brackets: {key[1]}['{key[2]}']", key[0]
        elif key := next((odd for odd in _ODD_KEY.finditer(line) if _is_one_name(odd[2])), None):
            fix, near = f"a name with spaces or signs goes in brackets: {key[1]}['{key[2]}']", key[2]
        elif wrong := _WRONG_CHARACTER.match(error.message or ""):
            words = "write `and`, `or` and `not`"
            fix = words if wrong[1].isascii() else "use ASCII quotes, brackets and commas inside {{ }}"
        super().__init__(f"not a valid template: {error.message}", fix=fix, near=near)
        self.line_number = error.lineno


def _is_one_name(text: str) -> bool:
    """Whether this can only be meant as a key, since it is no expression."""
    try:
        _sandbox(False).parse(f"{{{{ x.{text} }}}}")
    except TemplateSyntaxError:
        return not _KEYWORD.search(text)
    return False


def parse_template(source: str, sandbox: Sandbox) -> nodes.Template:
    try:
        return sandbox.parse(source)
    except TemplateSyntaxError as error:
        raise BadSyntax(error, source) from None
    except ValueError:
        raise BadTemplate("a number in this template has too many digits", fix="quote it") from None


def too_deep() -> BadTemplate:
    return BadTemplate("this template nests too deeply", fix="split it over `set` steps")


def rendering(render: Callable[[Scope], Any], scope: Scope, source: str) -> Any:
    """Render, with whatever the user's expression raises turned into a fault of the template."""
    try:
        return render(scope)
    except (NothingThere, Mistyped) as error:
        raise BadTemplate(f"{error}, in {brief(source, 100)}", fix=error.fix) from None
    except TemplateNotFound as error:
        raise BadTemplate(f"the template file {error.name} does not exist", fix="check its path") from None
    except RecursionError, MemoryError, SyntaxError:
        raise BadTemplate(f"too deep or too large to render: {brief(source, 100)}") from None
    except ReachFlowError, Detour:
        raise
    except Exception as error:
        mixes_types = isinstance(error, TypeError) and "str" in str(error)
        fix = CONVERT if mixes_types else ""
        raise BadTemplate(f"{error}, in {brief(source, 100)}", fix=fix) from None


@cache
def _sandbox(script: bool) -> Sandbox:
    no_comments = {"comment_start_string": "\0{#", "comment_end_string": "#}\0"}
    sandbox = Sandbox(keep_trailing_newline=True, **(no_comments if script else {}))
    sandbox.filters[_VALUES] = _set_aside
    return sandbox


@pass_context
def _set_aside(context: Context, value: Any) -> str:
    if isinstance(value, Raw):
        return value
    context[_VALUES].append(to_json(value))
    return _HOLE


def _mark_holes(node: nodes.Node) -> None:
    """What a macro or a `set` block renders becomes one value when it is written out."""
    if isinstance(node, nodes.Output):
        node.nodes = [
            part
            if isinstance(part, nodes.TemplateData)
            else nodes.Filter(part, _VALUES, [], [], None, None, lineno=1)
            for part in node.nodes
        ]
    elif not isinstance(node, nodes.Macro | nodes.AssignBlock):
        for child in node.iter_child_nodes():
            _mark_holes(child)


def _parts(tree: nodes.Template) -> Iterator[nodes.Node]:
    for statement in tree.body:
        yield from statement.nodes if isinstance(statement, nodes.Output) else [statement]


def _fixed_literals(tree: nodes.Template, raw_is_value: bool = False) -> tuple[str, ...] | None:
    if not raw_is_value and any(node.name == "raw" for node in tree.find_all(nodes.Filter)):
        return None
    literals = [""]
    for part in _parts(tree):
        if isinstance(part, nodes.Stmt):
            return None
        if isinstance(part, nodes.TemplateData):
            literals[-1] += part.data
        else:
            literals.append("")
    return tuple(literals)
