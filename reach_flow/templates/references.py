"""What a parsed Jinja template reads, found without rendering it."""

import math
from collections.abc import Iterator

from jinja2 import Environment, nodes

from reach_flow.core.names import nearest
from reach_flow.templates.template import BadTemplate, Reference

_BOUND_BY_JINJA = {"loop", "caller", "varargs", "kwargs", "self", "super"}
_GUARDS = {"default", "d", "defined", "undefined"}
_INSTEAD_OF_FILTER = {
    **dict.fromkeys(("split", "startswith", "endswith", "strip"), "it is a method of text: x.{name}(...)"),
    "quote": "remove it: `run` passes every value as data",
    **dict.fromkeys(("merge", "combine"), "write dict(first, **second)"),
}


def find_references(tree: nodes.Template, environment: Environment) -> list[Reference]:
    """Raises BadTemplate for an unknown filter or test, which Jinja would only notice when it gets there."""
    own_names = _own_names(tree)
    found = list(_walk(tree, environment))
    guarded = {reference.path[0] for reference in found if reference.optional}
    return [
        Reference(reference.path[:1], True)
        if reference.path[0] in own_names
        else Reference(reference.path, reference.path[0] in guarded)
        for reference in dict.fromkeys(found)
        if reference.path[0] not in environment.globals
    ]


def _own_names(tree: nodes.Template) -> set[str]:
    names = set(_BOUND_BY_JINJA)
    for node in tree.find_all((nodes.Name, nodes.Macro, nodes.Import, nodes.FromImport)):
        if isinstance(node, nodes.Macro) or (isinstance(node, nodes.Name) and node.ctx != "load"):
            names.add(node.name)
        elif isinstance(node, nodes.Import):
            names.add(node.target)
        elif isinstance(node, nodes.FromImport):
            names.update(name if isinstance(name, str) else name[1] for name in node.names)
    return names


def _walk(node: nodes.Node, environment: Environment) -> Iterator[Reference]:
    if path := _path_of(node):
        yield Reference(path)
        return
    if isinstance(node, nodes.Const) and node.value == math.inf:
        fix = "numbers go up to about 1e308; if it is text, quote it"
        raise BadTemplate("a number in this template is too large", fix=fix)
    children = list(node.iter_child_nodes())
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        # A method's name is not a key.
        children[0] = node.node.node
    if isinstance(node, nodes.Filter | nodes.Test):
        _check_known(node, environment)
        if node.name in _GUARDS and isinstance(node.node, nodes.Name):
            yield Reference((node.node.name,), True)
    for child in children:
        yield from _walk(child, environment)


def _path_of(node: nodes.Node) -> tuple[str | int, ...]:
    if isinstance(node, nodes.Name):
        return (node.name,)
    if isinstance(node, nodes.Getattr) and (start := _path_of(node.node)):
        return (*start, node.attr)
    if (
        isinstance(node, nodes.Getitem)
        and isinstance(node.arg, nodes.Const)
        and node.arg.value != math.inf
        and (start := _path_of(node.node))
    ):
        return (*start, node.arg.value)
    return ()


def _check_known(node: nodes.Filter | nodes.Test, environment: Environment) -> None:
    noun, known = (
        ("filter", environment.filters) if isinstance(node, nodes.Filter) else ("test", environment.tests)
    )
    if node.name not in known:
        closest = nearest(node.name, known)
        fix = (
            f'did you mean "{closest[0]}"?' if closest else f"use one of Jinja's {noun}s, or a `python` step"
        )
        fix = _INSTEAD_OF_FILTER.get(node.name, "").format(name=node.name) or fix
        raise BadTemplate(f'unknown {noun} "{node.name}"', fix=fix, near=node.name)
