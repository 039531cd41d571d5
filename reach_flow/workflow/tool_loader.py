"""Loads the entries of `tools`: a description, typed parameters, and any step as the body."""

import re
from collections.abc import Callable, Iterable, Mapping

from reach_flow.core.settings import ToolEntry
from reach_flow.core.values import Json, digest, encode_sorted
from reach_flow.formats.yaml_tree import Node
from reach_flow.templates.lookup import MISSING, member
from reach_flow.templates.template import RESERVED_NAMES, Reference, Scope
from reach_flow.workflow.definition import Computed, DeclaredTool, Step
from reach_flow.workflow.inputs import read_inputs
from reach_flow.workflow.policy import POLICY_KEYS
from reach_flow.workflow.reader import Reader
from reach_flow.workflow.visibility import BASE_NAMES, Visibility

TOOL_KEYS = ("description", "parameters", "approve")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


def read_tool_entries(reader: Reader, node: Node | None) -> dict[str, ToolEntry]:
    entries = reader.mapping(node, "`tools`")
    for name in entries:
        if node and not _NAME.fullmatch(name):
            fix = "providers take up to 64 ASCII letters, digits, _ and -"
            reader.key_fault(node, name, f'"{name}" cannot name a tool', fix)
    return {name: ToolEntry(reader, entry) for name, entry in entries.items()}


class ToolLoader:
    """A tool is loaded for each step that lists it, since its templates see what that step's do."""

    def __init__(
        self,
        entries: Mapping[str, ToolEntry],
        visibility: Visibility,
        load_step: Callable[[ToolLoader, Reader, Node], Step | None],
    ) -> None:
        self._entries = entries
        self._visibility = visibility
        self._load_step = load_step
        self._loading: list[str] = []
        self._used: set[str] = set()

    def load(self, names: Iterable[str] | None) -> dict[str, DeclaredTool]:
        """Without names, all of them. `server.tool` needs the entry `server`."""
        wanted = self._entries if names is None else {name.partition(".")[0] for name in names}
        loaded = {name: self._load(name, entry) for name, entry in self._entries.items() if name in wanted}
        return {name: tool for name, tool in loaded.items() if tool}

    def check_unused(self, reader: Reader) -> None:
        """Those of this file. A settings file's may be meant for other workflows."""
        self.load(
            name for name, entry in self._entries.items() if entry.reader is reader and name not in self._used
        )

    def _load(self, name: str, entry: ToolEntry) -> DeclaredTool | None:
        reader, node, visibility = entry.reader, entry.node, self._visibility
        self._used.add(name)
        if name in self._loading:
            circle = " -> ".join([*self._loading, name])
            reader.fault(node, f"a tool cannot use itself: {circle}", "take it out of that agent's `tools`")
            return None
        keys = reader.mapping(node, f'the tool "{name}"')
        parameters = read_inputs(reader, keys.get("parameters"))
        for taken in parameters.keys() & {*BASE_NAMES, *RESERVED_NAMES}:
            reader.key_fault(
                keys["parameters"], taken, f'a parameter cannot be called "{taken}"', "rename it"
            )
        body = {"id": Node("tool", node.start, node.start, "tool")} | {
            key: keys[key] for key in keys if key not in TOOL_KEYS
        }
        self._loading.append(name)
        first = len(visibility.references)
        with visibility.naming(*parameters):
            step = self._load_step(
                self, reader, Node(body, node.start, node.end, None, node.key_starts or {})
            )
        self._loading.pop()
        outer = [
            each for each in dict.fromkeys(visibility.references[first:]) if each.path[0] not in parameters
        ]
        text = digest(
            encode_sorted(
                {key: keys[key].data() for key in keys if key not in POLICY_KEYS and key != "approve"}
            )
        )
        if step is None:
            return None
        return DeclaredTool(
            step,
            reader.text(keys.get("description"), "`description`") or "",
            parameters,
            reader.flag(keys.get("approve"), "approve"),
            Computed(lambda scope: [text, *(_value_of(each, scope) for each in outer)]),
        )


def _value_of(reference: Reference, scope: Scope) -> Json:
    """What a tool's templates take from outside it. Names that its own steps define are not there."""
    value: Json = scope
    for key in reference.path:
        if (value := member(value, key)) is MISSING:
            return None
    return (
        None
        if reference.path[0] in ("steps", "session")
        and isinstance(value, Mapping)
        and type(value) is not dict
        else value
    )
