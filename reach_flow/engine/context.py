"""The engine as a step kind sees it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from msgspec import Struct

from reach_flow.core import addresses
from reach_flow.core.events import Event, Streamed
from reach_flow.core.kind import Basis, Reservation, Service, StepKind, Usage, WorstCase
from reach_flow.core.settings import Settings
from reach_flow.core.units import Rate
from reach_flow.core.values import Json
from reach_flow.engine.file_notes import Watch
from reach_flow.engine.keys import key_text
from reach_flow.engine.visit import Visit
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.store.spending import Booking
from reach_flow.workflow.definition import DeclaredTool, Leaf, Once, Step, render
from reach_flow.workflow.reader import read_text
lazy from reach_flow.engine import inner
lazy from reach_flow.engine.approvals import decided, earlier_outputs
lazy from reach_flow.engine.budgets import Meter
lazy from reach_flow.templates.prompt_files import PromptFiles
lazy from reach_flow.tools.tool import Ended


class _Prompts:
    """Keeps a run's compiled prompt files."""

    files: PromptFiles | None = None

    def interrupt(self, signal_number: int) -> None:
        pass

    async def close(self) -> None:
        pass


_UNPREPARED: Any = None


class Context(Struct, gc=False):
    visit: Visit
    leaf: Leaf
    old: Checkpoint | None
    rendered: StepKind = _UNPREPARED
    basis: Basis = _UNPREPARED
    once: Once | None = None
    """Set if it is an effect."""
    writes: bool = False
    sources: Sequence[str] = ()
    creates: Sequence[str] = ()
    is_concealed: bool = False
    """`rendered` holds stand-ins for secret outputs."""
    is_recalled: bool = False
    """Its output comes from the store, not from work."""
    by_hand: str | None = None
    cache_key: str | None = None
    reason: str | None = None
    watch: Watch | None = None
    fingerprint: bytes | None = None
    note: bytes | None = None
    since: int = 0
    """When the present go at its inner steps began."""
    worker: str | None = None
    attempts: int = 0
    deadline: asyncio.Timeout | None = None

    @property
    def root(self) -> Path:
        return self.visit.run.project.root

    @property
    def state(self) -> Path:
        return self.visit.run.project.state

    @property
    def session_id(self) -> str:
        return self.visit.run.journal.session.id

    @property
    def session_dir(self) -> Path:
        return Path(self.visit.run.folder["dir"])

    @property
    def address(self) -> str:
        return self.visit.address

    @property
    def settings(self) -> Settings:
        return self.visit.surroundings.settings

    @property
    def environment(self) -> Mapping[str, str]:
        return self.visit.surroundings.environment

    @property
    def declared_env(self) -> Mapping[str, str]:
        return self.visit.surroundings.declared_env

    @property
    def max_output(self) -> int:
        return self.visit.policy.max_output

    @property
    def output_schema(self) -> Json:
        return self.visit.step.rules.schema if self.visit.step.rules else None

    @property
    def fresh_code(self) -> Mapping[str, str] | None:
        return (
            self.basis.code
            if self.attempts == 1 and not (self.visit.paced or self.visit.policy.lock)
            else None
        )

    @property
    def timeout(self) -> float | None:
        return self.visit.policy.timeout

    @property
    def idempotency_key(self) -> str | None:
        return self.visit.run.effects.key_of(self.address) if self.once else None

    @property
    def isolated(self) -> bool:
        return self.visit.policy.timeout is not None or self.visit.timed or self.once is not None

    @property
    def moment(self) -> int:
        return self.visit.run.journal.clock

    @property
    def is_alone(self) -> bool:
        return self.visit.is_alone

    @property
    def follows_writers(self) -> bool:
        return self.leaf.kind.sees_world and self.visit.step.conduct.sources is None

    @property
    def is_periodic(self) -> bool:
        """It also runs when nothing has changed."""
        return self.visit.rerun == "always" or self.visit.step.conduct.secret

    @property
    def is_lasting(self) -> bool:
        """What a trial must not do with partial results."""
        return self.once is not None or self.leaf.name == "write" or self.leaf.kind.asks_person

    @property
    def resumes(self) -> bool:
        """It takes up an attempt that did not finish, and still knows how far that got."""
        old = self.old
        if old is None or old.is_finished or old.shelved:
            return False
        # `--rerun` clears the note of where an append landed.
        has_forgotten = self.basis.appends and old.void and self.note is None
        return self.is_retried or (old.fingerprint == self.fingerprint and not has_forgotten)

    @property
    def is_retried(self) -> bool:
        """It changed files earlier in this walk, in an attempt of a group around it."""
        return self.visit.run.files.writers.has_passed(self.address)

    @property
    def remembered(self) -> Json:
        return self.visit.run.unsealed(self.note) if self.note else None

    async def remember(self, note: Json) -> None:
        run = self.visit.run
        checkpoint = self.visit.row("work", "running")
        checkpoint.fingerprint = self.fingerprint
        checkpoint.note = self.note = run.secrets.seal(note)
        run.journal.save_state(checkpoint)
        await run.journal.synced()

    def service[S: Service](self, factory: Callable[[], S]) -> S:
        return self.visit.run.services.get(factory)

    async def sleep(self, seconds: float) -> None:
        await self.visit.run.sleep(seconds)

    async def pace(self, name: str, rate: Rate) -> None:
        if wait := self.visit.run.reserve_start(name, rate):
            self.extend_timeout(wait)
            await self.sleep(wait)

    def extend_timeout(self, seconds: float) -> None:
        if self.deadline and (when := self.deadline.when()) and not self.deadline.expired():
            self.deadline.reschedule(when + seconds)

    @property
    def has_budget(self) -> bool:
        return bool(self.visit.surroundings.budgets)

    async def reserve(self, worst: WorstCase) -> Reservation:
        return await self.service(Meter).reserve(self, worst)

    def log(self, text: str, stream: str = "stderr") -> None:
        # A secret is not known as one until its step has ended.
        if not self.visit.step.conduct.secret:
            self.visit.run.log(self.address, stream, text)

    async def afar[T](self, work: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        visit, cluster = self.visit, self.visit.run.cluster
        if (
            cluster
            and visit.in_loop
            and visit.since is None
            and all(each.policy.cluster for each in visit.and_those_around())
        ):
            return cast(T, await cluster.perform(self, work, arguments))
        return await work(*arguments, self)

    def hide(self, text: str) -> str:
        return self.visit.run.secrets.mask(text)

    def notice(self, text: str) -> None:
        self.visit.run.notice(text, addresses.plain(self.address))

    def trace(self, event: Event) -> None:
        if trace := self.visit.run.trace:
            trace(event)

    def record_usage(self, usage: Usage) -> None:
        self.visit.run.book(Booking(self.address, self.visit.pattern, time.time()), usage)

    def render_file(self, path: str, values: Mapping[str, Json]) -> str:
        prompts = self.service(_Prompts)
        if prompts.files is None:
            prompts.files = PromptFiles(self.root, read_text)
        return prompts.files.render(path, {**self.visit.scope, **values})

    def earlier_outputs(self) -> dict[str, Json]:
        return earlier_outputs(self.visit)

    async def approval(self, message: str, inputs: Mapping[str, Json], expires: float | None) -> Json:
        return await decided(self, message, inputs, expires)

    @property
    def declared_tools(self) -> Mapping[str, DeclaredTool]:
        return self.leaf.tools or {}

    def render(self, value: Any) -> Any:
        return render(value, self.visit.scope)

    async def begin_inner(self) -> None:
        await inner.begin(self)

    def end_inner(self) -> None:
        self.note = None

    async def run_round(self, number: int, step: Step) -> Ended:
        return await inner.run_round(self, number, step)

    async def run_inner(
        self, name: str, key: str, step: Step, names: Mapping[str, Json], part: str = ""
    ) -> Ended:
        return await inner.run_inner(self, name, key, step, names, part)

    def inner_key(self, value: Json) -> str:
        return key_text(value, self.visit.run.secrets)

    def stream(self) -> Callable[[str], None] | None:
        run = self.visit.run
        if not run.streams or self.visit.in_loop:
            return None
        return lambda text: run.emit(Streamed(self.address, run.secrets.mask(text)))

    def outside_state(self, paths: list[str]) -> list[str]:
        """A listing never has the engine's own files, other than those in the session's folder."""
        run = self.visit.run
        state, own = (run.files.name(str(folder)) + "/" for folder in (run.project.state, run.folder.path))
        return [
            path
            for path in paths
            if not (name := run.files.name(path)).startswith(state) or name.startswith(own)
        ]

    def without_own_changes(self, paths: list[str]) -> list[str]:
        run, old = self.visit.run, self.old
        before = run.stored(old, "output") if old and not old.void else None
        before = [path for path in before if isinstance(path, str)] if isinstance(before, list) else []
        found = self.outside_state(paths)
        # No later step ran after a listing that was cut off, so none removed a file unrecorded.
        if old and old.is_finished:
            run.files.own_up_after_crash(set(before).difference(found))
        return run.files.without_own_changes(
            found, before, self.visit.upstream.latest, addresses.plain(self.address)
        )
