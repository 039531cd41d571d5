"""A workflow once it is loaded and checked."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from reach_flow.core import addresses
from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepKind
from reach_flow.core.settings import Settings
from reach_flow.core.source import Position
from reach_flow.core.values import Json
from reach_flow.templates.template import Scope
from reach_flow.workflow.inputs import Input
from reach_flow.workflow.policy import Policy
from reach_flow.workflow.schedule import Schedule
lazy from reach_flow.formats.schema import Schema


class Late(Struct, frozen=True, gc=False):
    """A value with templates in it. Any other object stands for itself."""

    def render(self, scope: Scope) -> Any:
        raise NotImplementedError


class Computed(Late, frozen=True, gc=False):
    compute: Callable[[Scope], Any]
    position: Position | None = None
    """Where a failure points."""

    def render(self, scope: Scope) -> Any:
        try:
            return self.compute(scope)
        except StepError as error:
            if self.position and not error.position:
                error.position = self.position.narrowed_to(getattr(error, "near", ""))
            raise


def render(value: Any, scope: Scope) -> Any:
    return value.render(scope) if isinstance(value, Late) else value


class Leaf(Struct, frozen=True, gc=False):
    name: str
    kind: type[StepKind]
    settings: StepKind | Late
    may_be_effect: bool = False
    """By default, that is: without `once`."""
    tools: dict[str, DeclaredTool] | None = None
    """Set if its kind runs steps inside itself."""


class DeclaredTool(Struct, frozen=True):
    step: Step
    description: str
    parameters: dict[str, Input]
    approve: bool
    fingerprint: Late


class Once(Struct, frozen=True):
    idempotent: bool = False
    check: Leaf | None = None


class Conduct(Struct, frozen=True):
    """What a plain step says about its dealings with the world."""

    once: Once | None = None
    repeatable: bool = False
    """No effect, even if its kind would be."""
    secret: bool = False
    sources: Any = None
    creates: Any = None
    names_key: bool = False
    """Its templates read `idempotency_key`."""


PLAIN = Conduct()


class Block(Struct, frozen=True):
    """Sibling steps."""

    steps: tuple[Step, ...]
    followers: tuple[tuple[int, ...], ...] = ()
    """For each step, the siblings that wait for it."""

    def needed_by(self, step: Step) -> tuple[Step, ...]:
        """All the siblings that it waits for, also by way of others."""
        places, waiting = set(), list(step.needs)
        while waiting:
            if (place := waiting.pop()) not in places:
                places.add(place)
                waiting += self.steps[place].needs
        return tuple(self.steps[place] for place in sorted(places))

    def with_shared_steps(self) -> Iterator[Step]:
        """Those that a later step can name."""
        for step in self.steps:
            yield step
            yield from step.block.with_shared_steps() if step.shares_steps and step.block else ()

    def patterns(self, outer: str = "") -> dict[str, bool]:
        """Every pattern that an address can have here, and whether it is a plain step's own work."""
        found: dict[str, bool] = {}
        for step in self.steps:
            found[pattern := addresses.of_step(outer, step.id)] = False
            if step.loop:
                found[pattern := addresses.of_item(pattern, "")] = False
            if step.until is not None:
                found[pattern := addresses.of_round(pattern, "")] = False
            found |= step.block.patterns(pattern) if step.block else {pattern: True}
            if isinstance(step.body, Leaf) and step.body.tools is not None:
                found[addresses.anything_in(pattern)] = True
        return found


class Call(Struct, frozen=True):
    """Another workflow as a step."""

    workflow: Workflow
    inputs: Any


class Loop(Struct, frozen=True):
    items: Any
    name: str
    key: Late | None
    when: Any
    """The step's `when`, if it is about the item."""
    feeders: frozenset[str] = frozenset()
    """The steps that reach the loop's body only by way of its items."""


class OutputRules(Struct, frozen=True):
    """What turns a step's raw output into its output, or fails the attempt."""

    parse: str | dict[str, str] | None
    schema: Json
    checker: Schema | None
    fail_if: Any
    fingerprint: dict[str, Json]


class Step(Struct, frozen=True, gc=False):
    id: str
    position: Position
    body: Leaf | Block | Call
    needs: tuple[int, ...]
    """The siblings that it waits for, by their place in the block."""
    policy: Policy | Late
    when: Any = True
    loop: Loop | None = None
    until: Any = None
    """Not None for a step with `repeat`."""
    rules: OutputRules | None = None
    conduct: Conduct = PLAIN

    @property
    def may_be_effect(self) -> bool:
        by_default = isinstance(self.body, Leaf) and self.body.may_be_effect and not self.conduct.repeatable
        return by_default or self.conduct.once is not None

    @property
    def block(self) -> Block | None:
        return (
            self.body.workflow.block
            if isinstance(self.body, Call)
            else None
            if isinstance(self.body, Leaf)
            else self.body
        )

    def plain_steps(self) -> Iterator[Step]:
        """This step if it is a plain one, or else those inside it."""
        if self.block is None:
            yield self
        else:
            yield from (plain for inner in self.block.steps for plain in inner.plain_steps())

    @property
    def shares_steps(self) -> bool:
        """A group that runs just once lets later steps read the steps in it."""
        return isinstance(self.body, Block) and not self.loop and self.until is None


class Webhook(Struct, frozen=True):
    secret: str
    """The name of one, as is `key`."""
    inputs: dict[str, Any]
    verify: str = "hmac"
    key: str | None = None
    header: str = "X-Signature"
    session: Any = None


class Workflow(Struct, frozen=True):
    name: str
    path: Path
    inputs: dict[str, Input]
    secrets: tuple[str, ...]
    env: Any
    settings: Settings
    timeout: float | None
    block: Block
    outputs: Any
    """None if the file has no `outputs`."""
    calls: tuple[Workflow, ...]
    """The workflows that its steps call."""
    description: str = ""
    hooks: Block | None = None
    """A group with rounds for each hook."""
    schedule: Schedule | None = None
    webhook: Webhook | None = None
    uses_previous: bool = False
    version: str = ""
    """Changes with its text or its budgets."""

    def with_those_called(self) -> Iterator[Workflow]:
        waiting, seen = [self], {id(self)}
        while waiting:
            yield (workflow := waiting.pop())
            waiting += [called for called in workflow.calls if id(called) not in seen]
            seen.update(map(id, workflow.calls))
