"""What all the steps of one run share."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

from reach_flow.core.errors import Stopped
from reach_flow.core.events import Counts, Listener, Logged, Notice, RunsAgain, Spending
from reach_flow.core.secrets import Secrets
from reach_flow.core.units import Rate
from reach_flow.core.values import Json
from reach_flow.engine.folder import SessionFolder
from reach_flow.engine.services import Services
from reach_flow.engine.tracker import FileTracker
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.store.journal import Journal
from reach_flow.store.sessions import Session
from reach_flow.workflow.project import Project

if TYPE_CHECKING:
    from reach_flow.engine.results import Result
    from reach_flow.engine.visit import Visit


class Run:
    def __init__(
        self,
        project: Project,
        session: Session,
        journal: Journal,
        secrets: Secrets,
        listener: Listener,
        services: Services,
    ) -> None:
        self.project = project
        self.journal = journal
        self.secrets = secrets
        self.emit = listener
        self.services = services
        self.folder = SessionFolder(project.state, session, secrets)
        own_folders = (f"{self.folder.outputs}/", f"{self.folder.secret_outputs}/")
        interrupted = session.status == "interrupted"
        self.files = FileTracker(project.root, journal, secrets, interrupted, own_folders, self.notice)
        self.counts = Counts()
        self.spending = Spending()
        self.began = journal.clock
        """A checkpoint with a later sequence was made by this run."""
        self.stopping = asyncio.Event()
        self.busy: dict[str, Visit] = {}
        """What is under way and not yet recorded as running."""
        self.failures: dict[str, Result] = {}
        self.lineages: dict[int, tuple[list[Json], str]] = {}
        self._next_start: dict[str, float] = {}
        self._noticed: set[str] = set()
        self._reasons: Counter[tuple[str, str]] = Counter()

    def stored(self, checkpoint: Checkpoint, field: str) -> Json:
        return self.secrets.unseal(self.journal.read(checkpoint, field))

    def interrupt(self, signal_number: int) -> None:
        self.stopping.set()
        self.services.interrupt(signal_number)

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

    def log(self, address: str, stream: str, text: str) -> None:
        text = self.secrets.mask(text.encode(errors="replace").decode()).removesuffix("\n")
        self.journal.log(address, stream, text)
        self.emit(Logged(address, stream, text))

    def notice(self, text: str, address: str = "") -> None:
        if text not in self._noticed:
            self._noticed.add(text)
            self.emit(Notice(address, self.secrets.mask(text)))

    def explain(self, visit: "Visit", reason: str) -> None:
        """Say why a step runs again: at once, or for the items of a loop together when it ends."""
        if visit.in_loop:
            self._reasons[visit.pattern, reason] += 1
        else:
            self.emit(RunsAgain(visit.address, reason))

    def explain_items(self) -> None:
        for (pattern, reason), count in self._reasons.items():
            self.emit(RunsAgain(pattern, reason, count))
        self._reasons.clear()
