"""Loads a plain step with the keys `once`, `secret`, `sources` and `creates`."""

from collections.abc import Mapping
from typing import Any

from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepKind
from reach_flow.formats.yaml_tree import Node
from reach_flow.workflow.compiler import Compiler
from reach_flow.workflow.definition import PLAIN, Conduct, Leaf, Once, Step
from reach_flow.workflow.leaf_loader import LeafLoader
from reach_flow.workflow.shapes import TEXT, Shape

CONDUCT_KEYS = ("once", "secret", "sources", "creates")
_KEY = "idempotency_key"
_PATHS = Shape(text=True, element=TEXT)
_SHARED_WITH_CHECK = ("env", "cwd", "shell", "encoding")


def missing_key(step: Step, items: Any) -> StepError | None:
    """A corrected row would be taken for a new one, and its effect would happen again."""
    if step.loop and step.loop.key is None and isinstance(items, list) and dict in map(type, items):
        for effect in (plain for plain in step.plain_steps() if plain.may_be_effect):
            message = f'this loop over mappings needs a `key`, because "{effect.id}" must not happen twice'
            fix = f'add `key: "{{{{ {step.loop.name}.FIELD }}}}"`, with a field that tells the items apart'
            return StepError(message, fix=fix, fatal=True)
    return None


class ConductLoader:
    def __init__(self, compiler: Compiler, leaves: LeafLoader, kinds: Mapping[str, type[StepKind]]) -> None:
        self._compiler = compiler
        self._reader = compiler.reader
        self._leaves = leaves
        self._kinds = kinds

    def load_plain_step(self, name: str, kind: type[StepKind], step: Node) -> tuple[Leaf, Conduct]:
        keys, visibility = step.value, self._compiler.visibility
        visibility.used.discard(_KEY)
        with visibility.naming(_KEY):
            leaf = self._leaves.load(name, kind, step)
            if _KEY not in visibility.used and keys.keys().isdisjoint((*CONDUCT_KEYS, "rerun", "cache")):
                return leaf, PLAIN
            once = self._once(step)
            sources, creates = (self._paths(keys.get(key), key) for key in ("sources", "creates"))
        secret = self._reader.flag(keys.get("secret"), "secret")
        always = "rerun" in keys and keys["rerun"].value == "always"
        repeatable = once is None and ("once" in keys or secret or always)
        is_effect = once is not None or (leaf.may_be_effect and not repeatable)
        for key, clashes, fix in (
            ("secret", once and secret, "a secret is fetched anew by each run that needs it: remove one"),
            ("rerun", once and always, "remove one; to repeat it just now, use --rerun"),
            ("cache", is_effect, "remove `cache`; if the step only reads, add `once: false`"),
        ):
            if clashes and key in keys:
                self._reader.key_fault(
                    step, key, f"`{key}` cannot be set so on a step that happens once", fix
                )
        if "cache" in keys and (secret or kind.asks_person):
            what = "a secret output is never stored" if secret else "a person decides for one session"
            self._reader.key_fault(step, "cache", f"`cache` cannot be used here: {what}", "remove it")
        return leaf, Conduct(once, repeatable, secret, sources, creates, _KEY in visibility.used)

    def refuse_on_group(self, step: Node) -> None:
        for key in (*CONDUCT_KEYS, "cache"):
            if key in step.value:
                message = f"`{key}` is about a plain step, not a group of them"
                self._reader.key_fault(step, key, message, "move it to the steps inside")

    def _once(self, step: Node) -> Once | None:
        node = step.value.get("once")
        if node is None or node.key_starts is None:
            return Once() if self._reader.flag(node, "once") else None
        keys = self._reader.mapping(node, "`once`", ("idempotent", "check"))
        check = None
        if script := keys.get("check"):
            shared = {key: step.value[key] for key in _SHARED_WITH_CHECK if key in step.value}
            as_step = Node({"run": script, **shared}, script.start, script.end, None, {"run": script.start})
            check = self._leaves.load("run", self._kinds["run"], as_step)
        return Once(self._reader.flag(keys.get("idempotent"), "idempotent"), check)

    def _paths(self, node: Node | None, key: str) -> Any:
        if node is not None and (node.key_starts is not None or node.value is None):
            self._reader.fault(node, f"`{key}` takes a path or a list of paths", f"write `{key}: [a.txt]`")
        return node and self._compiler.value(node, _PATHS)
