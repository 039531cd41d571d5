"""The step kinds by name. A kind's module is imported only when a workflow uses it."""

from collections.abc import Callable, Iterator, Mapping
from importlib import import_module

from reach_flow.core.kind import StepKind

_BUILT_IN = {
    "run": "steps.run:Run",
    "python": "steps.python:Python",
    "set": "steps.set:Set",
    "llm": "steps.llm:Llm",
    "agent": "agent.kinds:Agent",
    "tool": "agent.kinds:Tool",
    "read": "steps.read:Read",
    "files": "steps.files:Files",
    "write": "steps.write:Write",
    "http": "steps.http:Http",
    "sql": "steps.sql:Sql",
    "approval": "steps.approval:Approval",
    "sleep": "steps.sleep:Sleep",
}


class Kinds(Mapping[str, type[StepKind]]):
    def __init__(self, on_first_use: Callable[[type[StepKind]], None] = lambda kind: None) -> None:
        self._on_first_use = on_first_use
        self._used: dict[str, type[StepKind]] = {}

    def __getitem__(self, name: str) -> type[StepKind]:
        if name in _BUILT_IN and name not in self._used:
            module, _, kind = _BUILT_IN[name].partition(":")
            self._used[name] = getattr(import_module(f"reach_flow.{module}"), kind)
            self._on_first_use(self._used[name])
        return self._used[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_BUILT_IN)

    def __len__(self) -> int:
        return len(_BUILT_IN)
