"""What a step kind is, and all that it may ask of the engine.

A kind's way through the engine: `check` at load, then for each step or item
render -> `resolve` -> `basis` -> (unless its checkpoint is still good) `run`, once per attempt.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from msgspec import Struct

from reach_flow.core.events import Event
from reach_flow.core.settings import Price, Retry, Settings
from reach_flow.core.units import Rate
from reach_flow.core.values import Json


class Usage(Struct, frozen=True, gc=False):
    """What one model call cost."""

    model: str
    input_tokens: int
    output_tokens: int
    usd: float | None = None


class WorstCase(Struct, frozen=True, gc=False):
    """The most that a model call can cost."""

    model: str
    price: Price | None
    input_tokens: int
    output_tokens: int
    may_shrink: bool = False
    """Nobody asked for so many output tokens: near the limit, fewer will do."""


class Reservation(Protocol):
    @property
    def output_tokens(self) -> int:
        """What the call may use. If that is less than its worst case, the call must be capped at it."""

    def settle(self, usage: Usage | None) -> None:
        """With what the call cost, or None if it surely cost nothing. This also records the usage."""

    def forfeit(self) -> None:
        """Nobody knows what it cost, so its worst case counts. Does nothing once it is settled."""

    def fell_short(self) -> Exception:
        """What to raise if the reply was cut off at a cap that the budget set."""


class Outcome(Struct, gc=False):
    """What a finished attempt gives."""

    output: Json
    """Only what JSON can hold: no NaN, bytes, dates or sets."""
    extras: dict[str, Json] | None = None
    """What `steps.ID` offers beside `output`; the keys are the kind's `extras`."""


class Basis(Struct, gc=False):
    """What a checkpoint rests on. Paths start at the project root or are absolute."""

    fingerprint: dict[str, Json]
    """Everything that shapes the output. A key finishes the sentence "runs again: ... changed"."""
    reads: Sequence[str] = ()
    """Data files that the step surely reads."""
    names: Sequence[str] = ()
    """Words that count as data files if they turn out to be existing files which the step leaves alone."""
    makes: Sequence[str] = ()
    """Files that the step writes."""
    adds_to: Sequence[str] = ()
    """Those of `names` that it only adds to, if it changes them."""
    replaces: Sequence[str] = ()
    """Those of `names` that it writes whole, without reading them first, if it changes them."""
    code: Mapping[str, str] = {}
    """The digests of the scripts and modules that it runs, which are also parts of the fingerprint."""
    appends: bool = False
    """It adds to the files in `makes` instead of replacing them."""


class SettingFault(Struct, frozen=True):
    field: str
    message: str
    fix: str = ""


class Service(Protocol):
    """Something that the steps of a run share, such as a pool. Made on first use, closed with the run."""

    def interrupt(self, signal_number: int) -> None:
        """Pass on Ctrl-C or SIGTERM. Attempts still running five seconds later are cancelled."""

    async def close(self) -> None: ...


class LoadContext(Protocol):
    """What `check` may ask, before anything runs."""

    @property
    def root(self) -> Path: ...

    @property
    def settings(self) -> Settings: ...

    def is_written(self, field: str) -> bool:
        """Whether the step gives this field at all, with or without templates."""

    def can_read(self, name: str) -> bool:
        """Whether a template in this step has this name, such as `item`."""

    def may_exist(self, path: str) -> bool:
        """Whether this file exists now, or an earlier step names it and so may make it."""


class StepContext(Protocol):
    """One step or item, as its kind sees it."""

    @property
    def root(self) -> Path: ...

    @property
    def state(self) -> Path:
        """The folder of the database."""

    @property
    def session_id(self) -> str: ...

    @property
    def session_dir(self) -> Path:
        """Made when it is first asked for."""

    @property
    def address(self) -> str: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def environment(self) -> Mapping[str, str]:
        """For child processes and API keys: the real environment, `.env` and the workflow's `env`.

        The same object for every step of one workflow file.
        """

    @property
    def declared_env(self) -> Mapping[str, str]:
        """The workflow's `env` alone: the part of `environment` that belongs in a fingerprint."""

    @property
    def max_output(self) -> int: ...

    @property
    def output_schema(self) -> Json:
        """The step's JSON Schema, or None. The engine parses and checks the output against it."""

    @property
    def fresh_code(self) -> Mapping[str, str] | None:
        """The `code` of the step's basis, if nothing has been waited for since."""

    @property
    def timeout(self) -> float | None: ...

    @property
    def idempotency_key(self) -> str | None:
        """None unless the step is an effect."""

    @property
    def isolated(self) -> bool:
        """Whether stopping this attempt must not harm others, as when it has a `timeout`."""

    @property
    def moment(self) -> int:
        """Goes up whenever a step or item has done its work."""

    @property
    def is_alone(self) -> bool:
        """Whether no other step or item of the run can be under way."""

    @property
    def remembered(self) -> Json:
        """What an unfinished earlier attempt with the same fingerprint passed to `remember`, or None."""

    async def remember(self, note: Json) -> None:
        """Sync a note to disk for the attempt that follows a crash."""

    def service[S: Service](self, factory: Callable[[], S]) -> S:
        """The run's one instance from this factory. Also the place for a cache that lasts one run."""

    async def sleep(self, seconds: float) -> None:
        """Wait, or raise `Stopped` as soon as the run is told to stop."""

    async def pace(self, name: str, rate: Rate) -> None:
        """Wait until one more start fits the rate that the run's steps share under this name."""

    def log(self, text: str, stream: str = "stderr") -> None:
        """Add whole lines to the step's log. Secrets in them are masked."""

    async def afar[T](self, work: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """`work(*arguments, ctx)`: on a worker if this is an item under `--cluster`, and otherwise here."""

    def hide(self, text: str) -> str:
        """With secrets masked, for text that leaves the machine."""

    def notice(self, text: str) -> None:
        """Tell the user something that was worked out for them. Shown once a run."""

    def trace(self, event: Event) -> None:
        """Tell the run's tracer, if it has one."""

    def record_usage(self, usage: Usage) -> None:
        """For a call without a reservation."""

    @property
    def has_budget(self) -> bool: ...

    async def reserve(self, worst: WorstCase) -> Reservation:
        """Wait until the call fits every budget. Raises `Waiting` or `Stopped` if it never will."""

    def extend_timeout(self, seconds: float) -> None:
        """For time that the attempt spends waiting for its turn."""

    def render_file(self, path: str, values: Mapping[str, Json]) -> str:
        """Render a template file with the step's names and these values."""

    def earlier_outputs(self) -> dict[str, Json]:
        """Fingerprint parts for the workflow's inputs and for the outputs of all steps before this one."""

    async def approval(self, message: str, inputs: Mapping[str, Json], expires: float | None) -> Json:
        """A person's yes. Raises `StepError` for a no, and `Waiting` while there is neither."""

    def without_own_changes(self, paths: list[str]) -> list[str]:
        """This listing, with the files that later steps removed and without those that they made."""


class StepKind(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A step's rendered settings and the work that they describe.

    Fields are the YAML settings. Where one is `str` (also inside a list or mapping), a scalar arrives as
    typed and any other value as JSON text. A `Spliced` field takes text and keeps its values apart.
    Fields starting with `_` are not settings; `resolve` may fill them.
    """

    shorthand: ClassVar[str]
    """The field that a bare value fills: `read: a.csv` is `read: {path: a.csv}`."""
    always_shorthand: ClassVar[bool] = False
    """Even a mapping fills `shorthand`, as in `set`."""
    beside: ClassVar[tuple[str, ...]] = ()
    """Fields written beside the kind's key instead of under it, such as `with`."""
    template_files: ClassVar[tuple[str, ...]] = ()
    """Fields that name a file for `render_file`, whose references the loader checks."""
    also_as_typed: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Fields, each with a private one that gets its value with numbers such as `1.10` as text, if any."""
    extras: ClassVar[tuple[str, ...]] = ()
    default_concurrency: ClassVar[int] = 1
    default_timeout: ClassVar[float | None] = None
    takes_default_timeout: ClassVar[bool] = True
    """Whether `defaults.timeout` applies: not to a kind whose very job is to wait."""
    parses_output: ClassVar[bool] = False
    """Whether the kind itself turns text into what `output_schema` asks for."""
    default_retry: ClassVar[Retry | None] = None
    sees_world: ClassVar[bool] = True
    """Whether what an earlier step wrote, unannounced, can change the output."""
    changes_world: ClassVar[bool] = False
    """Whether it can write files or change other systems."""
    is_foreseeable: ClassVar[bool] = False
    """So quick and harmless that a plan runs it, to learn its output."""
    tools_field: ClassVar[str | None] = None
    """The field that names tools. A kind with one runs steps inside itself, and gets a `HostContext`."""
    travels: ClassVar[bool] = False
    """All of `run` can be done on a cluster's worker."""
    asks_person: ClassVar[bool] = False
    calls_model: ClassVar[bool] = False
    """Its results are paid for, so they are kept for when an edit is undone."""

    @classmethod
    def may_be_effect(cls, known: Mapping[str, Any], ctx: LoadContext) -> bool:
        """Whether `is_effect` can be true once the step is rendered."""
        return False

    def is_effect(self) -> bool:
        """Whether it must not happen twice, unless `once` says otherwise."""
        return False

    def writes(self) -> bool:
        return self.changes_world

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterable[SettingFault]:
        """Faults that show before anything runs. `known` has the fields without templates, by YAML name.

        A `Spliced` field whose text does not depend on `{% %}` is there too, with None for each value.
        """
        return ()

    @classmethod
    def warm_up(cls, service: Callable[[Any], Any]) -> None:
        """Begin what is slow to start, while the rest of the workflow loads. `service` is as in a context."""

    def resolve(self, ctx: StepContext) -> Self:
        """The settings with all that they point to filled in, such as a rendered prompt file."""
        return self

    def basis(self, ctx: StepContext) -> Basis:
        raise NotImplementedError

    def estimate(self, ctx: StepContext) -> Usage | None:
        """For a plan: roughly what the model call of a resolved step will cost."""
        return None

    async def run(self, ctx: StepContext) -> Outcome:
        """Do the work, or raise `StepError`. Cancellation (a timeout) must really stop it."""
        raise NotImplementedError
