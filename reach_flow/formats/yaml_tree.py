"""YAML to a tree that keeps positions and scalars as typed.

Built from the parser's events, because the library's composer recurses without a limit, accepts duplicate
keys and reads `no`, `010` and `12:30` as other things than text.
"""

import math
import re
from typing import Any

import yaml
from msgspec import Struct, structs

from reach_flow.core import limits
from reach_flow.core.errors import WorkflowError
from reach_flow.core.source import Fault, Position, Source
from reach_flow.core.values import Json, as_text

_WORDS = {
    spelling(word): value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (str.lower, str.title, str.upper)
}
_NUMBER = re.compile(
    r"(-?(?:0|[1-9][0-9]{0,999}))|-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
)
_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "map", "seq")}
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str"}
_SURROGATE_PAIR = r"\\\\|\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})"
_TOO_DEEP = f"more than the limit of {limits.NESTING} levels of nesting", "flatten it"
_QUOTE_TEMPLATES = 'a value that starts with {{ needs quotes around it: "{{ ... }}"'


class Node(Struct, gc=False):
    value: Any
    """A scalar, a list of nodes, or a mapping from text to nodes."""
    start: int
    end: int
    text: str | None = None
    """A scalar as it was typed."""
    key_starts: dict[str, int] | None = None
    size: int = 1
    """Nodes at and below this one, after aliases."""
    height: int = 0

    def data(self) -> Json:
        if self.text is not None:
            return self.value
        if isinstance(self.value, list):
            return [node.data() for node in self.value]
        return {key: node.data() for key, node in self.value.items()}

    def with_numbers_as_typed(self) -> Node:
        """With text for each number that would print otherwise, as `1.10` would. Itself if there is none."""
        if self.text is not None:
            is_changed = type(self.value) is float and as_text(self.value) != self.text
            return structs.replace(self, value=self.text) if is_changed else self
        inner: Any = self.value
        if self.key_starts is None:
            inner = [node.with_numbers_as_typed() for node in inner]
        else:
            inner = {key: node.with_numbers_as_typed() for key, node in inner.items()}
        return self if inner == self.value else structs.replace(self, value=inner)


def load_yaml(text: str, name: str) -> Json:
    faults: list[Fault] = []
    root = read_tree(Source(name, text), faults, most_nodes=max(limits.NODES, len(text)))
    if faults:
        raise WorkflowError(faults)
    return root.data()


def read_tree(source: Source, faults: list[Fault], most_nodes: int = limits.NODES) -> Node:
    """Faults that leave the rest readable are added to `faults`; any other raises WorkflowError."""
    try:
        return _TreeBuilder(source, faults, most_nodes).document()
    except yaml.MarkedYAMLError as error:
        if "Unicode character escape" in str(error.problem):
            text = re.sub(_SURROGATE_PAIR, _as_one_escape, source.text)
            if text != source.text:
                return read_tree(Source(source.name, text), faults, most_nodes)
        fault = _syntax_fault(source, error)
    except yaml.reader.ReaderError as error:
        offset = len(source.text.encode()[: error.position].decode(errors="ignore"))
        fault = Fault(
            Position(source, offset), f"YAML cannot hold this: {error.reason}", "remove the character"
        )
    raise WorkflowError([*faults, fault])


def _as_one_escape(found: re.Match[str]) -> str:
    """JSON spells an emoji as two escapes, which YAML refuses."""
    return f"\\U{ord(bytes.fromhex(found[1] + found[2]).decode('utf-16-be')):08x}" if found[1] else found[0]


def _syntax_fault(source: Source, error: yaml.MarkedYAMLError) -> Fault:
    mark = error.problem_mark
    if error.context_mark and (
        not mark or "end of stream" in str(error.problem) or "':'" in str(error.problem)
    ):
        mark = error.context_mark
    position = Position(source, min(mark.index if mark else 0, len(source.text)))
    # The scanner looks ahead, and may meet its own limit before the builder meets ours.
    if "nesting depth" in str(error.problem):
        return Fault(position, *_TOO_DEEP)
    line = source.text[position.offset - position.column + 1 :].partition("\n")[0]
    if "\t" in line[: position.column]:
        fix = "indent with spaces, not tabs"
    elif re.search(r"[:\-,\[] *\{\{", line):
        fix = _QUOTE_TEMPLATES
    elif "：" in line:
        fix = 'a key needs the ASCII ": " after it, not the full-width "："'
    elif "escape" in str(error.problem):
        fix = "inside double quotes a backslash starts an escape: use single quotes, or double the backslash"
    else:
        fix = 'check the indentation, and put quotes around text that holds ": ", " #" or, inside { }, "{{"'
    return Fault(position, f"not valid YAML: {error.problem} {error.context or ''}".strip(), fix)


def _end_of(event: Any) -> int:
    end: int = event.end_mark.index
    return end


def _plain_value(text: str) -> Json:
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if not number:
        return text
    if number[1]:
        return int(text)
    return float(text) if math.isfinite(float(text)) else text


class _TreeBuilder:
    def __init__(self, source: Source, faults: list[Fault], most_nodes: int) -> None:
        self.source = source
        self.faults = faults
        self.most_nodes = most_nodes
        self.nodes = 0
        self.keys: dict[str, str] = {}
        """One copy of each."""
        self.anchors: dict[str, Node] = {}
        self.next_event: Any = yaml.CBaseLoader(source.text).get_event

    def document(self) -> Node:
        self.next_event()
        if type(self.next_event()) is yaml.StreamEndEvent:
            return Node(None, 0, 0, "")
        root = self.node(self.next_event(), 0)
        self.next_event()
        after = self.next_event()
        if type(after) is not yaml.StreamEndEvent:
            raise self.refusal(
                after.start_mark.index, "a second YAML document", "keep one document in a file"
            )
        return root

    def node(self, event: Any, depth: int, key: str = "") -> Node:
        kind, start = type(event), event.start_mark.index
        if kind is yaml.AliasEvent:
            return self.alias(event.anchor, start, depth)
        self.count(1, start)
        if event.tag and event.tag not in _PLAIN_TAGS and event.tag not in _TEXT_TAGS:
            self.fault(start, len(event.tag), f"unknown YAML tag {event.tag}", "put quotes around the value")
        if kind is yaml.ScalarEvent:
            text = event.value
            value = text if event.style or event.tag in _TEXT_TAGS else _plain_value(text)
            node = Node(value, start, event.end_mark.index, text)
        elif kind is yaml.MappingStartEvent:
            node = self.mapping(start, self.deeper(depth, 1, start))
        else:
            # A list of steps and the steps in it are one level of nesting to their author.
            node = self.sequence(start, depth, 0 if key == "steps" else 1)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def sequence(self, start: int, depth: int, levels: int) -> Node:
        depth, before, elements = self.deeper(depth, levels, start), self.nodes, []
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            elements.append(self.node(event, depth))
        height = levels + max((element.height for element in elements), default=0)
        return Node(elements, start, _end_of(event), None, None, self.nodes - before + 1, height)

    def mapping(self, start: int, depth: int) -> Node:
        before, height = self.nodes, 0
        entries: dict[str, Node] = {}
        key_starts: dict[str, int] = {}
        merged: set[str] = set()
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key_start = event.start_mark.index
            plain_key = type(event) is yaml.ScalarEvent and not event.anchor
            key = (
                self.keys.setdefault(event.value, event.value) if plain_key else self.node(event, depth).text
            )
            value = self.node(self.next_event(), depth, key or "")
            if value.height > height:
                height = value.height
            if key is None:
                return self.unquoted_template(start, key_start, depth)
            if key == "<<" and plain_key and not event.style:
                self.merge(value, entries, key_starts, merged)
                continue
            if key in entries and key not in merged:
                first = Position(self.source, key_starts[key]).line
                self.fault(
                    key_start, len(key), f'duplicate key "{key}"', f"it is also on line {first}: keep one"
                )
            if merged:
                merged.discard(key)
            entries[key], key_starts[key] = value, key_start
        return Node(entries, start, _end_of(event), None, key_starts, self.nodes - before + 1, height + 1)

    def merge(
        self, value: Node, entries: dict[str, Node], key_starts: dict[str, int], merged: set[str]
    ) -> None:
        for other in value.value if isinstance(value.value, list) else [value]:
            if other.key_starts is None:
                self.fault(other.start, 1, "<< takes a mapping", "point it at an anchor on a mapping")
                continue
            for key, node in other.value.items():
                if key not in entries:
                    entries[key], key_starts[key] = node, other.key_starts[key]
                    merged.add(key)

    def unquoted_template(self, start: int, key_start: int, depth: int) -> Node:
        if not self.source.text.startswith("{{", start):
            raise self.refusal(key_start, "a key must be text", "put quotes around it")
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            self.node(event, depth)
        end = _end_of(event)
        self.fault(start, end - start, "a template without quotes", _QUOTE_TEMPLATES)
        # Read on as if it had been quoted, so that the rest of the file is checked too.
        return Node(self.source.text[start:end], start, end, self.source.text[start:end])

    def alias(self, name: str, start: int, depth: int) -> Node:
        if name not in self.anchors:
            fix = f"define &{name} above this line, or put quotes around text that starts with *"
            raise self.refusal(start, f"unknown alias *{name}", fix)
        node = self.anchors[name]
        self.deeper(depth, node.height, start)
        self.count(node.size, start)
        return node

    def deeper(self, depth: int, levels: int, start: int) -> int:
        # The document itself is not nested in anything.
        if depth + levels > limits.NESTING + 1:
            raise self.refusal(start, *_TOO_DEEP)
        return depth + levels

    def count(self, nodes: int, start: int) -> None:
        self.nodes += nodes
        if self.nodes > self.most_nodes:
            message = f"more than the limit of {self.most_nodes:,} nodes, counting what aliases stand for"
            raise self.refusal(start, message, "move large data to a file and `read` it")

    def fault(self, start: int, length: int, message: str, fix: str) -> None:
        self.faults.append(Fault(Position(self.source, start, length), message, fix))

    def refusal(self, start: int, message: str, fix: str) -> WorkflowError:
        return WorkflowError([*self.faults, Fault(Position(self.source, start), message, fix)])
