"""How a step, item or round ended. A result is also what templates read as `steps.ID`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

from msgspec import Struct

from reach_flow.core.errors import Unforeseeable
from reach_flow.core.names import listed
from reach_flow.core.source import Fault
from reach_flow.core.values import Json
from reach_flow.engine.upstream import Upstream
from reach_flow.store.checkpoint import Checkpoint
lazy from reach_flow.engine.run import Run

_UNREAD = sentinel("_UNREAD")
_LARGE_BYTES = 1 << 20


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

    __slots__ = ("_output", "_views", "failure", "lets_pass", "run", "status", "upstream")

    def __init__(
        self,
        run: Run,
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
        self._views: dict[str, Json] | None = None

    @property
    def output(self) -> Json:
        if self._output is not _UNREAD:
            return self._output
        reads = self.run.vault.reads
        output = self._read_output() if self.status == "succeeded" else None
        if self.run.vault.reads == reads:
            self._output = output
        return output

    def release(self) -> None:
        """Gives up what is large and can be read again."""

    def view[T](self, name: str, make: Callable[[], T]) -> T:
        """Something made from this result, kept for the next template unless it holds a secret output."""
        views = self._views = self._views or {}
        if name in views:
            return cast(T, views[name])
        reads, value = self.run.vault.reads, make()
        if self.run.vault.reads == reads:
            views[name] = value
        return value

    def made_view(self, name: str) -> Json:
        """None unless a template has asked for it."""
        return self._views and self._views.get(name)

    @property
    def error(self) -> str | None:
        return self.failure.fault.message if self.failure else None

    def __getitem__(self, key: str) -> Json:
        if key in ("output", "status", "error"):
            return getattr(self, key)
        if key == "output_file":
            return self._output_file()
        return self._extra(key)

    def __iter__(self) -> Iterator[str]:
        return iter(("status", "output", "error"))

    def __len__(self) -> int:
        return 3

    def _output_file(self) -> str:
        run, reads = self.run, self.run.vault.reads
        output = self.output
        if run.vault.reads == reads:
            return run.folder.output_file(output)
        with run.secrets.also(run.vault.rare_among(run.vault.revealed)):
            return run.folder.output_file(output)

    def _read_output(self) -> Json:
        return None

    def _extra(self, key: str) -> Json:
        return None


class Stored(Result):
    """Always read from the checkpoint, so that later steps see the same with or without a crash."""

    __slots__ = ("checkpoint",)
    checkpoint: Checkpoint

    def release(self) -> None:
        if self.checkpoint.size > _LARGE_BYTES:
            self._output = _UNREAD

    def _read_output(self) -> Json:
        return self.run.stored(self.checkpoint, "output")

    def _extra(self, key: str) -> Json:
        extra = (self.view("extras", lambda: self.run.stored(self.checkpoint, "extras")) or {}).get(key)
        return _Headers(extra) if key == "headers" and extra else extra


class _Headers(dict[str, str]):
    """Stored in lower case, and found in any."""

    def __missing__(self, name: str) -> str:
        if name == name.lower():
            raise KeyError(name)
        return self[name.lower()]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


class Unforeseen(Result):
    """In a plan: that of a step that would run."""

    __slots__ = ("address",)
    address: str

    def __getitem__(self, key: str) -> Json:
        return self.output

    def _read_output(self) -> Json:
        raise Unforeseeable(self.address)


class Last(Result):
    """A group's or a repeat's: the output of the last of its parts."""

    __slots__ = ("furthest", "parts")
    parts: Sequence[Result]
    furthest: Result | None
    """Of a group that was paused: the last of its steps that did finish."""

    def _read_output(self) -> Json:
        return self.parts[-1].output

    def _extra(self, key: str) -> Json:
        return [part.output for part in self.parts] if key == "rounds" else self.parts[-1][key]


class Looped(Result):
    __slots__ = ("elements", "lineage", "names", "parts")
    names: Sequence[str]
    elements: Sequence[Json]
    parts: Sequence[Result]
    lineage: str
    """Shared by the loops whose items stand for the same things, place by place."""

    def _read_output(self) -> Json:
        return self._adopt([part.output for part in self.parts])

    def _extra(self, key: str) -> Json:
        if key not in ("results", "rows"):
            return None
        return self.view(key, lambda: self._adopt(self._results() if key == "results" else self._rows()))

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
        replaced: set[str] = set()
        for item, part in zip(self.elements, self.parts, strict=True):
            row, added = dict(item) if isinstance(item, dict) else {"item": item}, {}
            if part.failure:
                added = {"error": part.error}
            elif part.status == "succeeded":
                added = part.output if isinstance(part.output, dict) else {"output": part.output}
            replaced.update(key for key in added if row.get(key, "") not in ("", None, added[key]))
            rows.append(row | added)
        if replaced:
            self.run.notice(f"in `.rows`, the outputs replace the items' own {listed(sorted(replaced))}")
        return rows


class Steps(Mapping[str, Result]):
    """The finished steps that a template can read: those of its own block, then those around it."""

    __slots__ = ("outer", "own")

    def __init__(self, outer: Steps | None = None) -> None:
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
