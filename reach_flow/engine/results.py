"""How a step, item or round ended. A result is also what templates read as `steps.ID`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from reach_flow.core.source import Fault
from reach_flow.core.values import Json
from reach_flow.engine.upstream import Upstream
from reach_flow.store.checkpoint import Checkpoint

if TYPE_CHECKING:
    from reach_flow.engine.run import Run

_UNREAD: Any = object()


class Failure(Struct, gc=False):
    fault: Fault
    causes: Sequence[Checkpoint] = ()
    """The checkpoints that recorded it."""
    fresh: bool = True
    """It happened in this run."""
    final: bool = False
    """It stops the loops around it, and neither `on_error: continue` nor `retry` gets past it."""
    address: str = ""


class Result(Mapping[str, Json]):
    """`status` is `succeeded`, `skipped`, `failed`, or `unfinished`: not started, or cut off."""

    __slots__ = ("_output", "failure", "lets_pass", "run", "status", "upstream")

    def __init__(
        self,
        run: "Run",
        status: str,
        upstream: Upstream,
        failure: Failure | None = None,
        output: Json = _UNREAD,
    ) -> None:
        self.run = run
        self.status = status
        self.upstream = upstream
        self.failure = failure
        self.lets_pass = status in ("succeeded", "skipped")
        """Whether the steps that wait for it may start."""
        self._output = output

    @property
    def output(self) -> Json:
        if self._output is _UNREAD:
            self._output = self._read_output() if self.status == "succeeded" else None
        return self._output

    @property
    def error(self) -> str | None:
        return self.failure.fault.message if self.failure else None

    def __getitem__(self, key: str) -> Json:
        if key in ("output", "status", "error"):
            return getattr(self, key)
        if key == "output_file":
            return self.run.folder.output_file(self.output)
        return self._extra(key)

    def __iter__(self) -> Iterator[str]:
        return iter(("status", "output", "error"))

    def __len__(self) -> int:
        return 3

    def _read_output(self) -> Json:
        return None

    def _extra(self, key: str) -> Json:
        return None


class Stored(Result):
    """Always read from the checkpoint, so that later steps see the same with or without a crash."""

    __slots__ = ("checkpoint",)
    checkpoint: Checkpoint

    def _read_output(self) -> Json:
        return self.run.stored(self.checkpoint, "output")

    def _extra(self, key: str) -> Json:
        return (self.run.stored(self.checkpoint, "extras") or {}).get(key)


class Last(Result):
    """A group's or a repeat's: the output of the last of its parts."""

    __slots__ = ("parts",)
    parts: Sequence[Result]

    def _read_output(self) -> Json:
        return self.parts[-1].output

    def _extra(self, key: str) -> Json:
        return [part.output for part in self.parts] if key == "rounds" else self.parts[-1][key]


class Looped(Result):
    __slots__ = ("elements", "lineage", "names", "parts", "views")
    names: Sequence[str]
    elements: Sequence[Json]
    parts: Sequence[Result]
    lineage: str
    """Shared by the loops whose items stand for the same things, place by place."""
    views: dict[str, list[Json]]

    def _read_output(self) -> Json:
        return self._adopt([part.output for part in self.parts])

    def _extra(self, key: str) -> Json:
        if key not in ("results", "rows"):
            return None
        if key not in self.views:
            self.views[key] = self._adopt(self._results() if key == "results" else self._rows())
        return self.views[key]

    def _adopt(self, view: list[Json]) -> list[Json]:
        self.run.lineages[id(view)] = view, self.lineage
        return view

    def _results(self) -> list[Json]:
        return [
            {"key": key, "item": item, "status": part.status, "output": part.output, "error": part.error}
            for key, item, part in zip(self.names, self.elements, self.parts, strict=True)
        ]

    def _rows(self) -> list[Json]:
        rows = []
        for item, part in zip(self.elements, self.parts, strict=True):
            row = dict(item) if isinstance(item, dict) else {"item": item}
            if part.failure:
                row["error"] = part.error
            elif part.status == "succeeded":
                row |= part.output if isinstance(part.output, dict) else {"output": part.output}
            rows.append(row)
        return rows


class Steps(Mapping[str, Result]):
    """The finished steps that a template can read: those of its own block, then those around it."""

    __slots__ = ("outer", "own")

    def __init__(self, outer: "Steps | None" = None) -> None:
        self.own: dict[str, Result] = {}
        self.outer = outer

    def __getitem__(self, step_id: str) -> Result:
        if self.outer is None or step_id in self.own:
            return self.own[step_id]
        return self.outer[step_id]

    def __iter__(self) -> Iterator[str]:
        yield from self.outer or ()
        yield from self.own

    def __len__(self) -> int:
        return len(self.own) + len(self.outer or ())
