"""One YAML file being checked: its tree, and the faults found so far."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from reach_flow.core import limits
from reach_flow.core.errors import StepError, UsageError
from reach_flow.core.names import listed, nearest
from reach_flow.core.source import Fault, Position, Source
from reach_flow.core.values import type_name
from reach_flow.formats.text import decode_text
from reach_flow.formats.yaml_tree import Node, read_tree

# What other tools call our keys.
_OTHER_NAMES = {
    "needs": "depends_on depends dependson after requires dependencies",
    "when": "if condition precondition preconditions",
    "for_each": "foreach loop with_items matrix map items each",
    "run": "command cmd script bash sh exec",
    "id": "name",
    "steps": "tasks jobs",
    "inputs": "params parameters vars args input",
    "outputs": "output result returns",
    "with": "args arguments params parameters kwargs inputs",
    "retry": "retries retry_policy retrypolicy max_retries",
    "max_attempts": "attempts limit retries max_retries",
    "max_concurrent": "parallel concurrency max_parallel workers",
    "on_error": "continue_on_error continue-on-error continueon ignore_errors",
    "creates": "generates produces",
    "url": "endpoint uri",
    "cwd": "dir workdir working_dir working-directory",
    "workflow": "uses call",
    "data": "content contents text",
    "choices": "enum options",
    "api_base": "base_url url endpoint",
}


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes())[0]


def shown_path(path: Path) -> str:
    """As the caller would type it."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("../..") else relative


def read_source(path: Path) -> Source:
    if "\0" in str(path):
        raise UsageError("a file's name cannot hold a NUL character")
    name = shown_path(path)
    try:
        with path.open("rb") as file:
            data = file.read(limits.WORKFLOW_BYTES + 1)
        if len(data) > limits.WORKFLOW_BYTES:
            raise UsageError(
                f"{name} is larger than the limit of 10 MB", fix="move data to a file and `read` it"
            )
        return Source(name, decode_text(data)[0])
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}", fix=_nearest_file(path)) from None
    except StepError as error:
        raise UsageError(f"cannot read {name}: {error.message}", fix="save it as UTF-8 text") from None


class Reader:
    def __init__(self, source: Path | Source, faults: list[Fault]) -> None:
        self.source = read_source(source) if isinstance(source, Path) else source
        self.faults = faults
        self.root = read_tree(self.source, faults)

    def at(self, node: Node) -> Position:
        return Position(self.source, node.start, node.end - node.start)

    def fault(self, node: Node, message: str, fix: str = "") -> None:
        self.faults.append(Fault(self.at(node), message, fix))

    def key_fault(self, mapping: Node, key: str, message: str, fix: str = "") -> None:
        assert mapping.key_starts
        self.faults.append(Fault(Position(self.source, mapping.key_starts[key], len(key)), message, fix))

    def mapping(self, node: Node | None, what: str, known: Collection[str] | None = None) -> dict[str, Node]:
        """The entries of a mapping, without those that are not `known`."""
        if node is None or node.value is None:
            return {}
        if node.key_starts is None:
            fix = "write `key: value` lines" + (f"; the keys here are {listed(known)}" if known else "")
            self.fault(node, f"{what} must be a mapping, not {type_name(node.value)}", fix)
            return {}
        entries: dict[str, Node] = node.value
        if known is None or all(key in known for key in entries):
            return entries
        for key in entries:
            if key not in known and not key.startswith("x-"):
                self.key_fault(node, key, f'unknown key "{key}" in {what}', key_fix(key, known))
        return {key: value for key, value in entries.items() if key in known}

    def names(self, node: Node | None, what: str) -> list[Node]:
        """A list of scalars, or one alone."""
        if node is None or node.value is None:
            return []
        nodes = node.value if isinstance(node.value, list) else [node]
        return [element for element in nodes if self.text(element, f"an entry of {what}") is not None]

    def text(self, node: Node | None, what: str) -> str | None:
        if node is not None and (node.text is None or not node.text.strip()):
            self.fault(node, f"{what} must be text, not {type_name(node.value or None)}")
            return None
        return node.text if node else None

    def flag(self, node: Node | None, key: str) -> bool:
        if node is not None and not isinstance(node.value, bool):
            self.fault(node, f"`{key}` is true or false", "write one of the two, without a template")
        return node is not None and node.value is True

    def parsed[T](self, node: Node, what: str, parse: Callable[[Any], T], value: Any) -> T | None:
        try:
            return parse(value)
        except ValueError as error:
            self.fault(node, f"{what}: {error}")
            return None


def key_fix(key: str, known: Collection[str]) -> str:
    if key == "api_key" and "api_key_env" in known:
        return "put the key in .env as MY_KEY=..., and write `api_key_env: MY_KEY`"
    renamed = [
        ours for ours, theirs in _OTHER_NAMES.items() if ours in known and key.lower() in theirs.split()
    ]
    closest = renamed or nearest(key, known)
    return f'change "{key}" to "{closest[0]}"' if closest else f"remove it; the keys here are {listed(known)}"


def _nearest_file(path: Path) -> str:
    beside = [other.name for other in path.parent.glob("*.y*ml")]
    closest = nearest(path.name, beside)
    return f"did you mean {shown_path(path.with_name(closest[0]))}?" if closest else "check the path"
