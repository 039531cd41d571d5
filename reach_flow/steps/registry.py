"""The step kinds by name. A kind's module is imported only when a workflow uses it."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from reach_flow.core.kind import StepKind

_BUILT_IN = dict.fromkeys(("run", "python", "set", "llm", "read", "files", "write", "sleep"))


class Kinds(Mapping[str, type[StepKind]]):
    def __getitem__(self, name: str) -> type[StepKind]:
        if name not in _BUILT_IN:
            raise KeyError(name)
        return _import_kind(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_BUILT_IN)

    def __len__(self) -> int:
        return len(_BUILT_IN)


@cache
def _import_kind(name: str) -> type[StepKind]:
    kind: type[StepKind] = getattr(import_module(f"reach_flow.steps.{name}"), name.title())
    return kind
