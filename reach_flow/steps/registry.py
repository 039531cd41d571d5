"""The step kinds by name. A kind's module is imported only when a workflow uses it."""

from collections.abc import Callable, Iterator, Mapping
from importlib import import_module

from reach_flow.core.errors import UsageError
from reach_flow.core.kind import StepKind
from reach_flow.steps.packages import KINDS, offered, package_of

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
    "mcp": "steps.mcp:Mcp",
    "approval": "steps.approval:Approval",
    "sleep": "steps.sleep:Sleep",
}


class Kinds(Mapping[str, type[StepKind]]):
    """Iterating gives the built-in names alone; any other name is looked for in the installed packages."""

    def __init__(self, on_first_use: Callable[[type[StepKind]], None] = lambda kind: None) -> None:
        self._on_first_use = on_first_use
        self._used: dict[str, type[StepKind]] = {}

    def __getitem__(self, name: str) -> type[StepKind]:
        if name not in self._used:
            self._used[name] = _built_in(name) if name in _BUILT_IN else _from_package(name)
            self._on_first_use(self._used[name])
        return self._used[name]

    def __contains__(self, name: object) -> bool:
        return name in _BUILT_IN or name in offered(KINDS)

    def __iter__(self) -> Iterator[str]:
        return iter(_BUILT_IN)

    def __len__(self) -> int:
        return len(_BUILT_IN)


def _built_in(name: str) -> type[StepKind]:
    module, _, attribute = _BUILT_IN[name].partition(":")
    kind: type[StepKind] = getattr(import_module(f"reach_flow.{module}"), attribute)
    return kind


def _from_package(name: str) -> type[StepKind]:
    point = offered(KINDS)[name]
    what = f"the step kind `{name}` of the package {package_of(point)}"
    try:
        kind = point.load()
    except Exception as error:
        message = f"cannot load {what}: {type(error).__name__}: {error}"
        raise UsageError(message, fix="install the package again, or another version of it") from None
    if not (isinstance(kind, type) and issubclass(kind, StepKind) and hasattr(kind, "shorthand")):
        fix = "it must be a subclass of `reach_flow.core.kind.StepKind` with a `shorthand`"
        raise UsageError(f"cannot use {what}, {point.value}", fix=fix)
    return kind
