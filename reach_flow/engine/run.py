"""What all the steps of one run share."""

import asyncio
import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol

from reach_flow.core.errors import Stopped
from reach_flow.core.events import Counts, Listener, Logged, Notice, RunsAgain, Spared, Spending, Spent, Waits
from reach_flow.core.kind import Usage
from reach_flow.core.secrets import Secrets, Unreadable, masked
from reach_flow.core.units import Rate
from reach_flow.core.values import Json, decode
from reach_flow.engine.effects import Effects
from reach_flow.engine.folder import SessionFolder
from reach_flow.engine.leftovers import Leftovers
from reach_flow.engine.reasons import summarise
from reach_flow.engine.restoring import Restoring
from reach_flow.engine.rotation import PartlyReadable
from reach_flow.engine.services import Services
from reach_flow.engine.steering import Steering
from reach_flow.engine.tracker import FileTracker
from reach_flow.engine.turns import Turns
from reach_flow.engine.vault import Vault
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.store.journal import Journal
from reach_flow.store.spending import Booking, record_call
from reach_flow.workflow.definition import Leaf
from reach_flow.workflow.project import Project
lazy from reach_flow.engine.context import Context
lazy from reach_flow.engine.person import Person
lazy from reach_flow.engine.planning import Plan
lazy from reach_flow.engine.results import Result
lazy from reach_flow.engine.visit import Visit


class Cluster(Protocol):
    slots: int

    async def perform(
        self, ctx: Context, work: Callable[..., Awaitable[Any]], arguments: tuple[Any, ...]
    ) -> Any: ...

    def interrupt(self, signal_number: int) -> None: ...


class Run:
    def __init__(
        self,
        project: Project,
        journal: Journal,
        secrets: Secrets,
        steering: Steering,
        services: Services,
        listener: Listener,
    ) -> None:
        """The journal's session still has the status that the last run left."""
        self.project = project
        self.journal = journal
        self.secrets = secrets
        self.steering = steering
        self.services = services
        self.emit = listener
        self.trace: Listener | None = None
        self.plan: Plan | None = None
        self.root: Visit | None = None
        self.most_runs = 0
        """Under a schedule: how often this session is tried."""
        self.cluster: Cluster | None = None
        self.verdict: tuple[str, str | None] | None = None
        """The status and error of a session that is only run for its hooks."""
        self.streams = False
        self.person: Person | None = None
        self.began = journal.clock
        """A checkpoint with a later sequence was made by this run."""
        self.folder = SessionFolder(project.state, journal.session, secrets, journal.is_dry)
        own_folders = (f"{self.folder.outputs}/", f"{self.folder.secret_outputs}/")
        interrupted = journal.session.status == "interrupted"
        self.files = FileTracker(project.root, journal, secrets, interrupted, own_folders, self.notice)
        self.restoring = Restoring(self.files, journal)
        self.leftovers = Leftovers(self.files, journal)
        self.effects = Effects(journal)
        self.vault = Vault(secrets)
        self.turns = Turns(self)
        self.counts = Counts()
        self.spending = Spending()
        self.stopping = asyncio.Event()
        self.halted = False
        """What is running may finish, and nothing new starts."""
        self.busy: dict[str, Visit] = {}
        """What is under way and not yet recorded as running."""
        self.settled: dict[str, Result] = {}
        """What has failed or waits, and is not tried again by another walk of this run."""
        self.waiting: dict[str, Waits] = {}
        self.lineages: dict[int, tuple[list[Json], str]] = {}
        self._spared: defaultdict[str, list[str]] = defaultdict(list)
        self._next_start: dict[str, float] = {}
        self._noticed: set[str] = set()
        self._explained: set[tuple[type[RunsAgain], str]] = set()
        self._reasons: defaultdict[tuple[type[RunsAgain], str], Counter[str]] = defaultdict(Counter)

    @cached_property
    def may_ask(self) -> bool:
        """Whether the workflow has an approval, or an agent whose tools may need one."""
        assert self.root
        bodies = (step.body for step in self.root.step.plain_steps())
        return any(
            isinstance(body, Leaf) and (body.kind.asks_person or body.kind.tools_field) for body in bodies
        )

    def stored(self, checkpoint: Checkpoint, field: str) -> Json:
        data = self.journal.read(checkpoint, field)
        try:
            return self.secrets.unseal(data, self.vault.value_of)
        except Unreadable as error:
            if self.vault.mode == "mask":
                self.vault.reads += 1
                return masked(data)
            session, step = map(shlex.quote, (self.journal.session.id, checkpoint.address))
            fix = f"give it with `reach-flow resolve {session} {step} --done --output JSON`"
            fix += f", or do the step again with --rerun {step}"
            raise Unreadable(error.name, f"the output of {checkpoint.address}", fix) from None

    def unsealed(self, data: bytes) -> Json:
        try:
            return self.secrets.unseal(data, self.vault.value_of)
        except Unreadable:
            if data.decode() != self.journal.session.previous:
                raise
        # Every workflow is handed `previous`, and may need little of it.
        previous = decode(data)
        fix = f"have that tick make it anew, with `reach-flow resume {shlex.quote(previous['id'])}`"
        return PartlyReadable(previous, self.secrets, fix)

    def interrupt(self, signal_number: int) -> None:
        self.stopping.set()
        self.services.interrupt(signal_number)
        if self.cluster:
            self.cluster.interrupt(signal_number)

    async def close(self) -> None:
        await self.services.close()
        self.folder.forget_secrets()

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.stopping.wait()
                raise Stopped

    def reserve_start(self, name: str, rate: Rate) -> float:
        """The seconds to wait. Starts are evenly spaced, so no stretch of time holds more than its share."""
        now = time.monotonic()
        start = max(now, self._next_start.get(name, now))
        self._next_start[name] = start + rate.seconds / rate.starts
        return start - now

    def book(self, booking: Booking, usage: Usage, presumed: bool = False) -> None:
        tokens = usage.input_tokens + usage.output_tokens
        self.spending.tokens += tokens
        self.spending.usd = round(self.spending.usd + (usage.usd or 0), 12)
        record_call(self.journal, booking, usage, presumed)
        self.emit(Spent(booking.address, tokens))

    def log(self, address: str, stream: str, text: str) -> None:
        text = self.secrets.mask(text.encode(errors="replace").decode()).removesuffix("\n")
        self.journal.log(address, stream, text)
        self.emit(Logged(address, stream, text))

    def notice(self, text: str, address: str = "") -> None:
        if text not in self._noticed:
            self._noticed.add(text)
            self.emit(Notice(address, self.secrets.mask(text)))

    def explain(self, visit: Visit, reason: str, event: type[RunsAgain] = RunsAgain) -> None:
        """Say why a step runs again: at once, or for the items of a loop together when it ends."""
        if event is not RunsAgain:
            # Each walk meets it again.
            if (event, visit.address) in self._explained:
                return
            self._explained.add((event, visit.address))
        if visit.in_loop:
            self._reasons[event, visit.pattern][reason] += 1
            if event is Spared:
                self._spared[visit.pattern].append(visit.address)
        else:
            self.emit(event(visit.address, reason))

    def explain_items(self, loop_pattern: str) -> None:
        for event, pattern in [key for key in self._reasons if key[1].startswith(f"{loop_pattern}[")]:
            reasons = self._reasons.pop((event, pattern))
            said = event(pattern, summarise(reasons), reasons.total())
            if isinstance(said, Spared):
                said.items = self._spared.pop(pattern)
            self.emit(said)
