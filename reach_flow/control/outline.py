"""A session's workflow as a graph, with the text of each step."""

import textwrap
from collections.abc import Iterator

from reach_flow.control.reading import SessionReader
from reach_flow.core import addresses
from reach_flow.core.secrets import Secrets, guess_secrets
from reach_flow.core.source import Source
from reach_flow.formats.yaml_tree import Node, read_tree
from reach_flow.steps.registry import Kinds
from reach_flow.store.queries import Row
from reach_flow.workflow.definition import Block, Call, Leaf, Step
from reach_flow.workflow.loader import load_workflow


def outline(reader: SessionReader) -> Row:
    """From the file as it is now. A node's `id` is its step ids joined by dots."""
    project, session = reader.project, reader.session
    workflow = load_workflow(reader.root / session.path, project, Kinds(), session.model)
    called, environment = list(workflow.with_those_called()), project.environment
    declared = {name: environment.get(name, "") for each in called for name in each.secrets}
    keys = (entry.api_key_env for each in called for entry in each.settings.models.values())
    texts = _Texts(Secrets(declared | guess_secrets(environment, keys)))
    return {"workflow": workflow.name, "nodes": list(_nodes(workflow.block, None, "", texts))}


def _nodes(block: Block, parent: str | None, outer: str, texts: _Texts) -> Iterator[Row]:
    for step in block.steps:
        name = addresses.of_step(parent or "", step.id)
        pattern = addresses.of_step(outer, step.id)
        yield {
            "id": name,
            "pattern": pattern,
            "kind": _kind_of(step),
            "parent": parent,
            "loop": "for_each" if step.loop else "repeat" if step.until is not None else None,
            "needs": [addresses.of_step(parent or "", block.steps[place].id) for place in step.needs],
            "yaml": texts.of(step),
        }
        if step.block:
            inner = pattern + "[]" * bool(step.loop) + "#" * (step.until is not None)
            yield from _nodes(step.block, name, inner, texts)


def _kind_of(step: Step) -> str:
    if isinstance(step.body, Leaf):
        return step.body.name
    return "workflow" if isinstance(step.body, Call) else "group"


class _Texts:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._steps: dict[str, list[Node]] = {}

    def of(self, step: Step) -> str:
        source, offset = step.position.source, step.position.offset
        if source.name not in self._steps:
            self._steps[source.name] = list(_steps_in(read_tree(source, [])))
        around = [node for node in self._steps[source.name] if node.start <= offset <= _end(node)]
        return self._secrets.mask(_text(source, around[-1])) if around else ""


def _steps_in(node: Node) -> Iterator[Node]:
    steps = node.value.get("steps") if node.key_starts is not None else None
    for step in steps.value if steps and isinstance(steps.value, list) else ():
        yield step
        yield from _steps_in(step)


def _end(node: Node) -> int:
    inner = node.value.values() if node.key_starts is not None else node.value if node.text is None else ()
    return max([node.end, *map(_end, inner or ())])


def _text(source: Source, node: Node) -> str:
    indent = node.start - source.text.rfind("\n", 0, node.start) - 1
    return textwrap.dedent(" " * indent + source.text[node.start : _end(node)]).rstrip(" \n-")
