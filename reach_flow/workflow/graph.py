"""A workflow as a Mermaid flowchart. Nodes are numbered, so that no id can be taken for a keyword."""

import re
from collections.abc import Iterator
from itertools import count

from reach_flow.workflow.definition import Block, Call, Leaf, Step, Workflow


def mermaid(workflow: Workflow) -> str:
    numbers = count(1)
    lines = list(_lines(workflow.block, numbers, "  "))
    for hook in workflow.hooks.steps if workflow.hooks else ():
        lines += _box(f"n{next(numbers)}", _label(hook.id, "hook"), hook.block or Block(()), numbers, "  ")
    return "\n".join(["flowchart TD", *lines])


def _lines(block: Block, numbers: Iterator[int], indent: str) -> Iterator[str]:
    nodes = [f"n{next(numbers)}" for _ in block.steps]
    for node, step in zip(nodes, block.steps, strict=True):
        label = _label(step.id, ", ".join(_traits(step)))
        if isinstance(step.body, Block):
            yield from _box(node, label, step.body, numbers, indent)
        else:
            yield f"{indent}{node}[[{label}]]" if step.block else f"{indent}{node}[{label}]"
        yield from (f"{indent}{nodes[need]} --> {node}" for need in step.needs)


def _box(node: str, label: str, block: Block, numbers: Iterator[int], indent: str) -> Iterator[str]:
    yield f"{indent}subgraph {node} [{label}]"
    yield from _lines(block, numbers, indent + "  ")
    yield f"{indent}end"


def _traits(step: Step) -> Iterator[str]:
    if isinstance(step.body, Leaf):
        yield step.body.name
    elif isinstance(step.body, Call):
        yield f"workflow {step.body.workflow.name}"
    if step.loop:
        yield f"for each {step.loop.name}"
    if step.until is not None:
        yield "repeat"
    if step.when is not True or (step.loop and step.loop.when is not True):
        yield "conditional"


def _label(step_id: str, traits: str) -> str:
    """Labels are read as Markdown and HTML, so all but plain words become entities."""
    text = f"{step_id}: {traits}" if traits else step_id
    special = r"[^\w ,:]|(?<![^\W_])_|_(?![^\W_])|:(?! )"
    return '"' + re.sub(special, lambda found: f"#{ord(found[0])};", text) + '"'
