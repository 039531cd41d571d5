"""What a template may name where it stands, and which steps it thereby waits for."""

import re
from collections.abc import Collection
from typing import Self

from reach_flow.core.names import suggest
from reach_flow.core.source import Fault, Position
from reach_flow.templates.template import Reference

BASE_NAMES = ("inputs", "steps", "env", "secrets", "session", "previous")
SESSION_KEYS = ("id", "workflow", "started_at", "dir", "tick")
_ONLY_IN = {
    "item": "a step with `for_each` (and no `as`)",
    "index": "a step with `for_each`",
    "idempotency_key": "the settings of a step that is no loop or group itself",
    "last": "a step with `repeat`",
    "output": "`until` and `fail_if`",
}
_START, _END = r"(\{\{|^[\"']?)\s*", r"\s*(\}\}|\|\s*length|[\"']?$)"
_INSTEAD_OF_FUNCTION = {
    "len": "write x | length",
    "str": "write x | string",
    **{name: f"write x | {name}" for name in ("int", "float", "round", "sum", "min", "max")},
    **dict.fromkeys(("now", "today"), "templates have no clock: use session.started_at | date"),
}


class Level:
    """The earlier steps of one block."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}
        self.keys: dict[str, Collection[str]] = {}
        self.needs: set[int] = set()
        """What the step now being loaded waits for."""


class Visibility:
    def __init__(
        self, names: Collection[str], inputs: Collection[str] = (), secrets: Collection[str] = ()
    ) -> None:
        self.names = set(names)
        self._outer_names: list[set[str]] = []
        self.levels: list[Level] = []
        self.used: set[object] = set()
        self.references: list[Reference] = []
        """Every one that has been checked so far, in order."""
        self.named_steps: list[str] = []
        """Every step that a template has named so far, in order."""
        self.all_ids: Collection[str] = ()
        self._keys = {"inputs": inputs, "secrets": secrets, "session": SESSION_KEYS}

    def naming(self, *names: str) -> Self:
        """For a `with` block in which these exist too."""
        self._outer_names.append(self.names)
        if names:
            self.names = self.names.union(names)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self.names = self._outer_names.pop()

    def allow_outcome(self) -> None:
        """From here on, in `hooks`."""
        self._keys["session"] = (*SESSION_KEYS, "status", "error")

    def check(self, reference: Reference, position: Position) -> Fault | None:
        name, *keys = map(str, reference.path)
        self.used.add(name)
        self.references.append(reference)
        if name not in self.names:
            return None if reference.optional or "*" in self.names else self._unknown_name(name, position)
        if name == "steps":
            return self._check_step(keys, position)
        if keys and name in self._keys and keys[0] not in self._keys[name]:
            known = self._keys[name]
            fix = (
                f"add it to `secrets: [{keys[0]}]`" if name == "secrets" else suggest(keys[0], known, "names")
            )
            noun = {"inputs": "input", "secrets": "secret"}.get(name, "session key")
            return Fault(_within(position, name, keys[0]), f'unknown {noun} "{keys[0]}"', fix)
        return None

    def wait_for(self, step_id: str) -> Level | None:
        for level in self.levels:
            if step_id in level.places:
                level.needs.add(level.places[step_id])
                return level
        return None

    def unknown_step(self, step_id: str, position: Position) -> Fault:
        earlier = [known for level in self.levels for known in level.places]
        if step_id not in self.all_ids:
            return Fault(
                position, f'unknown step "{step_id}"', suggest(step_id, earlier[::-1], "earlier steps")
            )
        return Fault(
            position,
            f'the step "{step_id}" cannot be read here',
            "name only steps above this one; a step inside a loop is read through the loop's `.output`",
        )

    def _check_step(self, keys: list[str], position: Position) -> Fault | None:
        if not keys:
            for each in self.levels:
                each.needs.update(each.places.values())
                self.named_steps += each.places
            return None
        level = self.wait_for(keys[0])
        if level is None:
            return self.unknown_step(keys[0], _within(position, "steps", keys[0]))
        self.named_steps.append(keys[0])
        known = level.keys[keys[0]]
        if not keys[1:] and _written(rf"{_START}steps\.{re.escape(keys[0])}{_END}", position):
            fix = f"write steps.{keys[0]}.output; dict(steps.{keys[0]}) gives all of it"
            message = f"steps.{keys[0]} is the step's whole result, with its status, not its output"
            return Fault(_within(position, "steps", keys[0]), message, fix)
        if keys[1:] and keys[1] not in known:
            fix = f"{suggest(keys[1], known, 'keys')}; its data is under steps.{keys[0]}.output"
            return Fault(_within(position, keys[0], keys[1]), f'the step "{keys[0]}" has no "{keys[1]}"', fix)
        return None

    def _unknown_name(self, name: str, position: Position) -> Fault:
        items = self.names.difference(BASE_NAMES, _ONLY_IN.keys() - {"item"}) if "index" in self.names else ()
        if key := _written(
            rf"(?<![\w.])([\w.]+)\.((?:\w+[-/(])+{re.escape(name)}\b(?:[-/]\w+)*\)?)", position
        ):
            fix = f"a name with signs in it goes in brackets: {key[1]}['{key[2]}']"
        elif name in _INSTEAD_OF_FUNCTION and _written(rf"\b{name}\(", position):
            fix = _INSTEAD_OF_FUNCTION[name]
        elif name in self._keys["inputs"] and "inputs" in self.names:
            fix = f"write inputs.{name}"
        elif name in self.all_ids and "steps" in self.names:
            fix = f"write steps.{name}.output"
        else:
            fix = suggest(name, sorted(self.names))
            fix = f"it exists only in {_ONLY_IN[name]}; {fix}" if name in _ONLY_IN else fix
            if len(items) == 1 and name not in _ONLY_IN:
                fix += f"; a key of the item is read as {min(items)}.{name}"
        where = position.narrowed_to(f"{{{{ {name}", f"{{{{{name}").narrowed_to(name)
        return Fault(where, f'unknown name "{name}"', fix)


def _written(pattern: str, position: Position) -> re.Match[str] | None:
    return re.search(pattern, position.source.text[position.offset : position.offset + position.length])


def _within(position: Position, parent: str, key: str) -> Position:
    both = position.narrowed_to(f"{parent}.{key}")
    return (
        position.narrowed_to(key)
        if both is position
        else Position(both.source, both.offset + len(parent) + 1, len(key))
    )
