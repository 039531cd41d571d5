"""What goes to a worker, and what comes back."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from reach_flow.core.settings import Settings
from reach_flow.core.values import Json


class Setting(Struct, frozen=True):
    """What the jobs of one step share."""

    run: str
    version: str
    root: str
    probe: str
    """A file that a worker sees only if it shares the project's folder."""
    state: str
    session_id: str
    settings: Settings
    environment: dict[str, str]
    """On top of the worker's own."""
    declared_env: dict[str, str]
    code: dict[str, str]
    """The digests of the project's files that the step runs."""
    max_output: int
    timeout: float | None
    isolated: bool


class Job(Struct):
    id: int
    address: str
    work: Callable[..., Awaitable[Any]]
    arguments: tuple[Any, ...]
    idempotency_key: str | None
    data_file: str | None
    """One that it needs, if any."""


class Batch(Struct):
    setting: Setting
    jobs: list[Job]
    makes_room: bool
    """It mostly waits, so the worker may take another task beside it."""
    ticket: str | None = None
    """For an effect: the Dask queue that holds its one permission to start."""
    files: dict[str, tuple[bytes, int]] | None = None
    """The content and mode of `setting.code`, once a worker has asked."""


class Thrown(Struct):
    """An exception, whatever its constructor takes."""

    kind: type[Exception]
    args: tuple[Any, ...]
    fields: dict[str, Any]

    @classmethod
    def of(cls, error: Exception) -> Thrown:
        return cls(type(error), error.args, vars(error))

    def rebuilt(self) -> Exception:
        error = self.kind.__new__(self.kind)
        error.args = self.args
        vars(error).update(self.fields)
        return error


class Done(Struct):
    value: Json
    error: Thrown | None
    logs: list[tuple[str, str]]
    """Streams and their text."""


class Answer(Struct):
    worker: str
    seconds: float
    results: list[Done] | None
    """None asks for the code."""
