"""Loads a list of steps, with the keys that every step has."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from msgspec import structs

from reach_flow.core.addresses import HOOK_NAMES
from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepKind
from reach_flow.core.names import suggest
from reach_flow.core.source import Fault, Position
from reach_flow.core.values import type_name
from reach_flow.formats.yaml_tree import Node
from reach_flow.templates.template import RESERVED_NAMES, Scope, is_template
from reach_flow.workflow.compiler import Compiler, late_mapping
from reach_flow.workflow.conduct import CONDUCT_KEYS, ConductLoader, missing_key
from reach_flow.workflow.definition import PLAIN, Block, Call, Computed, Late, Leaf, Loop, Step, Workflow
from reach_flow.workflow.leaf_loader import LeafLoader, fields_of
from reach_flow.workflow.output_rules import RULE_KEYS, load_output_rules
from reach_flow.workflow.policy import POLICY_KEYS, Policy, default_policy, parse_count
from reach_flow.workflow.reader import Reader, key_fix
from reach_flow.workflow.tool_loader import ToolLoader
from reach_flow.workflow.visibility import BASE_NAMES, Level, Visibility

_LOOP_ONLY_KEYS = ("as", "key", "max_concurrent", "max_failures")
COMMON_KEYS = (
    "id",
    "description",
    "needs",
    "when",
    "for_each",
    "as",
    "key",
    "repeat",
    *POLICY_KEYS,
    *RULE_KEYS,
    *CONDUCT_KEYS,
)
_CONTAINERS = ("steps", "workflow")
_ID = re.compile(r"\w+")
_EMPTY = Block(())
LoadCall = Callable[[Reader, Node], Workflow | None]


class StepLoader:
    def __init__(
        self,
        compiler: Compiler,
        leaves: LeafLoader,
        kinds: Mapping[str, type[StepKind]],
        load_call: LoadCall,
        tools: ToolLoader | None = None,
    ) -> None:
        self._compiler = compiler
        self._reader = compiler.reader
        self._visibility = compiler.visibility
        self._leaves = leaves
        self._kinds = kinds
        self._kind_names = dict.fromkeys([*kinds, *_CONTAINERS])
        self._load_call = load_call
        # No bound method is handed out: a cycle would keep all that loading needed in memory.
        load_body = partial(_tool_body, self._visibility, leaves, kinds, load_call)
        self.tools = tools or ToolLoader(leaves.settings.tools, self._visibility, load_body)
        self._conducts = ConductLoader(compiler, leaves, kinds)
        self._inputs_of: dict[str, tuple[str, ...]] = {}
        self._ids: dict[str, Position] = {}
        self._default_policy = cache(partial(default_policy, leaves.settings))

    def block(self, node: Node) -> tuple[Block, Level]:
        level = Level()
        if not isinstance(node.value, list) or not node.value:
            found = "an empty one" if node.value == [] else type_name(node.value)
            self._reader.fault(
                node, f"`steps` must be a list of steps, not {found}", "start each with `- id: NAME`"
            )
            return _EMPTY, level
        self._visibility.levels.append(level)
        # Each entry is let go once it is loaded, so a long workflow is never in memory twice.
        entries = node.value[::-1]
        del node
        steps = [self._step(entries.pop(), level, place) for place in range(len(entries))]
        self._visibility.levels.pop()
        followers: list[list[int]] = [[] for _ in steps]
        for place, step in enumerate(steps):
            for need in step.needs if step else ():
                followers[need].append(place)
        return Block(tuple(step for step in steps if step), tuple(map(tuple, followers))), level

    def hooks(self, node: Node | None) -> Block | None:
        self._visibility.allow_outcome()
        groups = []
        for name, steps in self._reader.mapping(node, "`hooks`", HOOK_NAMES).items():
            groups.append(Step(name, self._reader.at(steps), self.block(steps)[0], (), Policy(), until=True))
        for taken in self._ids.keys() & HOOK_NAMES if groups else ():
            fault = Fault(self._ids[taken], f'the id "{taken}" is that of a hook', "rename the step")
            self._reader.faults.append(fault)
        return Block(tuple(groups)) if groups else None

    def _step(self, node: Node, level: Level, place: int) -> Step | None:
        if node.key_starts is None:
            self._reader.fault(
                node, "a step must be a mapping", "write `- id: NAME` and, below it, `run: ...`"
            )
            return None
        name = self._kind_name(node)
        kind = self._kinds[name] if name and name not in _CONTAINERS else None
        keys = self._keys(node, name, kind)
        position = self._reader.at(keys.get("id", node))
        step_id = self._id(node, position)
        level.needs = self._needs(keys, level, place)
        inner, named = Level(), self._visibility.named_steps
        start = len(named)
        loop_names, items = self._loop_head(node, keys)
        after_items = len(named)
        policy, conduct = self._policy(keys, kind), PLAIN
        with self._visibility.naming(*loop_names):
            when, loop = self._when_and_loop(keys, loop_names, items)
            with self._visibility.naming(*(("last",) if "repeat" in keys else ())):
                body: Leaf | Block | Call = _EMPTY
                if name and kind:
                    body, conduct = self._conducts.load_plain_step(name, kind, node)
                    if kind.tools_field:
                        body = structs.replace(body, tools=self.tools.load(_tool_names(keys[name], kind)))
                elif name:
                    self._conducts.refuse_on_group(node)
                    body, inner = self.block(keys[name]) if name == "steps" else (self._call(keys), inner)
                gives_text = not (kind and kind.parses_output)
                rules = load_output_rules(self._compiler, keys, self._leaves.root, gives_text)
                until = self._until(keys["repeat"], inner) if "repeat" in keys else None
        self._inputs_of[step_id] = tuple(named[start:])
        if loop:
            loop = structs.replace(
                loop, feeders=self._feeding(named[start:after_items]).difference(named[after_items:])
            )
        step = Step(
            step_id, position, body, tuple(sorted(level.needs)), policy, when, loop, until, rules, conduct
        )
        if loop and (fault := missing_key(step, items)):
            self._reader.key_fault(node, "for_each", fault.message, fault.fix)
        self._publish(step, kind, level, place, inner)
        return step

    def _feeding(self, step_ids: list[str]) -> frozenset[str]:
        """These steps, and those whose outputs they are made from."""
        found: set[str] = set()
        while step_ids:
            if (step_id := step_ids.pop()) not in found:
                found.add(step_id)
                step_ids += self._inputs_of.get(step_id, ())
        return frozenset(found)

    def _kind_name(self, node: Node) -> str | None:
        names: list[str] = [key for key in node.value if key in self._kind_names]
        # Only now, since asking for any other name searches the installed packages.
        names = names or [key for key in node.value if key not in COMMON_KEYS and key in self._kinds]
        for extra in names[1:]:
            message = f"a step has one kind, but this has both `{names[0]}` and `{extra}`"
            self._reader.key_fault(node, extra, message, "make them two steps")
        # A misspelt kind is reported as an unknown key.
        if not names and all(key in COMMON_KEYS or key == "with" for key in node.value):
            self._reader.fault(
                node, "this step does nothing", f"give it one of {', '.join(self._kind_names)}"
            )
        return names[0] if names else None

    def _keys(self, node: Node, name: str | None, kind: type[StepKind] | None) -> dict[str, Node]:
        beside = kind.beside if kind else () if name == "steps" else ("with",)
        keys: dict[str, Node] = node.value
        for key in keys:
            if (
                key in self._kind_names
                or key in COMMON_KEYS
                or key in (name, *beside)
                or key.startswith("x-")
            ):
                continue
            if kind and key in fields_of(kind):
                fix = f"put it under the kind: `{name}: {{{kind.shorthand}: ..., {key}: ...}}`"
            elif key == "name" and "id" in keys:
                fix = 'change "name" to "description"'
            else:
                fix = key_fix(key, [*COMMON_KEYS, *beside, *(() if name else self._kind_names)])
            self._reader.key_fault(
                node, key, f'unknown key "{key}" in a {f"`{name}` " if name else ""}step', fix
            )
        return keys

    def _id(self, node: Node, position: Position) -> str:
        id_node = node.value.get("id")
        if id_node is None and "name" not in node.value:
            self._reader.fault(
                node, "this step has no `id`", "add `id: NAME`; its checkpoint is kept under it"
            )
        step_id = self._reader.text(id_node, "`id`") or ""
        if step_id and not _ID.fullmatch(step_id) and (mended := _as_id(step_id)) != step_id:
            fix = f'write "{mended}"'
            self._reader.fault(id_node, f'the id "{step_id}" may hold only letters, digits and _', fix)
        elif step_id in self._ids:
            line = self._ids[step_id].line
            self._reader.fault(
                id_node, f'the id "{step_id}" is used twice', f"it is also on line {line}: rename one"
            )
        elif step_id:
            self._ids[step_id] = position
        return step_id

    def _needs(self, keys: dict[str, Node], level: Level, place: int) -> set[int]:
        if "needs" not in keys:
            return {place - 1} if place else set()
        level.needs = set()
        for node in self._reader.names(keys["needs"], "`needs`"):
            if not self._visibility.wait_for(str(node.text)):
                self._reader.faults.append(
                    self._visibility.unknown_step(str(node.text), self._reader.at(node))
                )
        return level.needs

    def _loop_head(self, node: Node, keys: dict[str, Node]) -> tuple[tuple[str, ...], Any]:
        if "for_each" not in keys:
            for key in _LOOP_ONLY_KEYS:
                if key in keys:
                    self._reader.key_fault(
                        node, key, f"`{key}` needs `for_each`", "add `for_each`, or remove it"
                    )
            return (), None
        name = self._reader.text(keys.get("as"), "`as`") or "item"
        if (
            not name.isidentifier()
            or name in RESERVED_NAMES
            or name in (*BASE_NAMES, "index", "last", "output", "idempotency_key")
        ):
            self._reader.fault(
                keys["as"], f'an item cannot be called "{name}"', "choose a name such as `row`"
            )
        source = keys["for_each"]
        if source.text is not None and not is_template(source.text):
            fix = 'write a list, or a template that gives one: "{{ steps.ID.output }}"'
            self._reader.fault(source, f"`for_each` takes a list, not {type_name(source.value)}", fix)
        return (name, "index"), self._compiler.value(source)

    def _when_and_loop(
        self, keys: dict[str, Node], names: tuple[str, ...], items: Any
    ) -> tuple[Any, Loop | None]:
        self._visibility.used = set()
        when = self._compiler.condition(keys["when"], "when") if "when" in keys else True
        if not names:
            return when, None
        per_item = not self._visibility.used.isdisjoint(names)
        key = self._compiler.expression(keys["key"]) if "key" in keys else None
        loop = Loop(items, names[0], key, when if per_item else True)
        return (True if per_item else when), loop

    def _until(self, node: Node, inner: Level) -> Any:
        keys = self._reader.mapping(node, "`repeat`", ("until", "max"))
        if node.key_starts is not None or node.value is None:
            for key in {"until", "max"} - keys.keys():
                self._reader.fault(
                    node, f"`repeat` needs `{key}`", "write `repeat: {until: EXPRESSION, max: 10}`"
                )
        self._visibility.levels.append(inner)
        with self._visibility.naming("output"):
            until = self._compiler.condition(keys["until"], "until") if "until" in keys else True
        self._visibility.levels.pop()
        return until

    def _policy(self, keys: dict[str, Node], kind: type[StepKind] | None) -> Policy | Late:
        default = self._default_policy(kind)
        if "repeat" not in keys and keys.keys().isdisjoint(POLICY_KEYS.keys()):
            return default
        given = late_mapping(dict(self._policy_settings(keys)))
        if isinstance(given, Late):
            return Computed(lambda scope: structs.replace(default, **given.render(scope)))
        return structs.replace(default, **given) if given else default

    def _policy_settings(self, keys: dict[str, Node]) -> Iterator[tuple[str, Any]]:
        for key, node in keys.items():
            if key in POLICY_KEYS:
                yield key, self._parsed(node, key, POLICY_KEYS[key])
                yield from [("has_own_width", True)] * (key == "max_concurrent")
            elif key == "repeat" and node.key_starts and "max" in node.value:
                yield "max_rounds", self._parsed(node.value["max"], "max", parse_count)

    def _parsed(self, node: Node, key: str, parse: Callable[[Any], Any]) -> Any:
        value = self._compiler.value(node)
        if not isinstance(value, Late):
            return self._reader.parsed(node, f"`{key}`", parse, value)
        return _parsed_later(value, key, parse, self._reader.at(node))

    def _call(self, keys: dict[str, Node]) -> Call | Block:
        inputs = self._compiler.value(keys["with"]) if "with" in keys else {}
        workflow = self._load_call(self._reader, keys["workflow"])
        if workflow is None:
            return _EMPTY
        if "with" in keys and keys["with"].text and is_template(keys["with"].text):
            return Call(workflow, inputs)
        given = self._reader.mapping(keys.get("with"), "`with`")
        values: dict[str, Any] = {}
        for name, node in given.items():
            if name not in workflow.inputs:
                fix = suggest(name, workflow.inputs, "inputs")
                self._reader.key_fault(keys["with"], name, f'{workflow.path.name} has no input "{name}"', fix)
            elif isinstance(value := self._compiler.value(node), Late):
                values[name] = value
            else:
                spec = workflow.inputs[name]
                values[name] = self._reader.parsed(
                    node, f'the input "{name}"', spec.typed, spec.as_written(node)
                )
        for name, spec in workflow.inputs.items():
            if spec.required and name not in given:
                message = f'{workflow.path.name} needs the input "{name}"'
                self._reader.fault(keys["workflow"], message, f"add `with: {{{name}: ...}}`")
        return Call(workflow, late_mapping(values))

    def _publish(
        self, step: Step, kind: type[StepKind] | None, level: Level, place: int, inner: Level
    ) -> None:
        """Let later steps name this one."""
        extras = kind.extras if kind else ()
        if step.loop:
            extras = ("results", "rows")
        elif step.until is not None:
            extras = (*extras, "rounds")
        level.places[step.id], level.keys[step.id] = place, _result_keys(extras)
        if step.shares_steps:
            level.places.update(dict.fromkeys(inner.places, place))
            level.keys.update(inner.keys)


def _as_id(text: str) -> str:
    """Many scripts write vowels and tones as combining marks, which a pattern does not count as letters."""
    kept = (each if each.isalnum() or f"_{each}".isidentifier() else " " for each in text)
    return re.sub(" +", "_", "".join(kept))


def _tool_body(
    visibility: Visibility,
    outer: LeafLoader,
    kinds: Mapping[str, type[StepKind]],
    load_call: LoadCall,
    tools: ToolLoader,
    reader: Reader,
    node: Node,
) -> Step | None:
    """With a loader of its own: it may be in another file, and its ids are its own."""
    compiler = Compiler(reader, visibility)
    leaves = LeafLoader(compiler, outer.root, outer.settings)
    return StepLoader(compiler, leaves, kinds, load_call, tools)._step(node, Level(), 0)


@cache
def _result_keys(extras: tuple[str, ...]) -> tuple[str, ...]:
    return ("output", "status", "error", "output_file", *extras)


def _tool_names(node: Node, kind: type[StepKind]) -> list[str] | None:
    """None if templates choose them."""
    given = (
        node.value.get(kind.tools_field)
        if node.key_starts is not None
        else node
        if kind.shorthand == kind.tools_field
        else None
    )
    names = [] if given is None else given.value if isinstance(given.value, list) else [given]
    texts = [name.text or "" for name in names]
    return None if any(map(is_template, texts)) else texts


def _parsed_later(value: Late, key: str, parse: Callable[[Any], Any], position: Position) -> Late:
    def render_parsed(scope: Scope) -> Any:
        try:
            return parse(value.render(scope))
        except ValueError as error:
            raise StepError(f"`{key}`: {error}", permanent=True) from None

    return Computed(render_parsed, position)
