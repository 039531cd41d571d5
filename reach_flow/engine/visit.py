"""One arrival of the walk at an address: a step, an item, a round or a workflow."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from msgspec import Struct, structs

from reach_flow.core.errors import StepError, Stopped, Waiting
from reach_flow.core.events import Counts, Failed, Waits
from reach_flow.core.secrets import guess_secrets
from reach_flow.core.settings import Budget, Settings
from reach_flow.core.source import Fault
from reach_flow.core.values import Json
from reach_flow.engine.file_notes import MOST_WATCHED
from reach_flow.engine.results import Failure, Result, Steps
from reach_flow.engine.run import Run
from reach_flow.engine.upstream import Upstream
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.store.recall import archive
from reach_flow.templates.lookup import Variables
from reach_flow.templates.template import Scope
from reach_flow.workflow.definition import Block, Step, Workflow, render
from reach_flow.workflow.policy import Policy


class Surroundings(Struct, frozen=True):
    """What the steps of one workflow file run in."""

    settings: Settings
    environment: Mapping[str, str]
    declared_env: Mapping[str, str]
    budgets: frozenset[Budget] = frozenset()
    """Its own, and those of the workflows that call it."""


class Visit(Struct, gc=False):
    run: Run
    surroundings: Surroundings
    parent: Visit | None
    step: Step
    policy: Policy
    address: str
    pattern: str
    scope: Scope
    upstream: Upstream
    in_loop: bool = False
    tolerant: bool = False
    """This step, or one around it, has `on_error: continue`."""
    timed: bool = False
    """A group around it has a `timeout`."""
    paced: bool = False
    """This step, or one around it, has a `rate_limit`."""
    rerun: str | None = None
    """That of this step, or else of the nearest one around it that has any."""
    since: int | None = None
    """Set on an inner step of a host such as an agent: checkpoints up to then are of an earlier go."""
    is_pinned: bool = False
    """Its `rerun` is `never`, whatever the steps in it say."""
    is_alone: bool = True
    """No other branch or item can be under way beside it."""
    block: Block | None = None
    """Set on a step itself, not on its items or rounds."""
    lock: str | None = None
    """Set while it holds one."""
    is_doubted: bool = False
    """In this run, an effect in it was started and is now unknown."""
    made: list[str] | None = None
    """Set on the root and on each item: the files that were made in it."""
    owes_start: bool = False
    """An item under a `rate_limit` that has done no work yet."""
    vouches_at: float = 0
    """Set while it may change files: when its row is next to show that it is still at work."""
    halted: bool = False
    role: str = ""
    started_at: float = 0

    def inner(self, address: str, pattern: str, scope: Scope, upstream: Upstream) -> Visit:
        return Visit(
            self.run, self.surroundings, self, self.step, self.policy, address, pattern, scope, upstream,
            self.in_loop, self.tolerant, self.timed, self.paced, self.rerun, self.since, self.is_pinned,
            self.is_alone,
        )  # fmt: skip

    def may_start(self) -> bool:
        """False once the run is stopping, or a step has failed in a block around this one."""
        visit: Visit | None = self
        while visit is not None:
            if visit.halted:
                return False
            visit = visit.parent
        return not (self.run.halted or self.run.stopping.is_set())

    @property
    def counts(self) -> Counts:
        """A host counts as one step, whatever it runs inside itself."""
        return self.run.counts if self.since is None else Counts()

    def and_those_around(self) -> Iterator[Visit]:
        visit: Visit | None = self
        while visit is not None:
            yield visit
            visit = visit.parent

    @asynccontextmanager
    async def holding_lock(self) -> AsyncIterator[None]:
        name = self.policy.lock
        if name is None or self.run.plan or any(visit.lock == name for visit in self.and_those_around()):
            yield
            return
        async with self.run.turns.holding(name):
            if not self.may_start():
                raise Stopped
            self.lock = name
            yield
            self.lock = None

    def made_nearby(self) -> list[str]:
        visit = self
        while visit.made is None:
            assert visit.parent
            visit = visit.parent
        return visit.made

    def made_further_out(self) -> list[str]:
        """Before the loops that it is in, unless they are too many to look at for each item."""
        lists = [visit.made for visit in self.and_those_around() if visit.made is not None]
        return [path for made in lists[1:] if len(made) <= MOST_WATCHED for path in made]

    def begin(self, role: str) -> None:
        self.role, self.started_at = role, time.time()
        self.run.busy[self.address] = self

    async def wait_for_turn(self) -> None:
        """Keep to the `rate_limit` of this step and of the items around it. Reused work costs no start."""
        for visit in self.and_those_around():
            if (visit is self or visit.owes_start) and (rate := visit.policy.rate_limit):
                visit.owes_start = False
                if wait := self.run.reserve_start(visit.pattern, rate):
                    await self.run.sleep(wait)
                    if not self.may_start():
                        raise Stopped

    def row(self, role: str, status: str) -> Checkpoint:
        """This address's checkpoint with a new status. What an earlier attempt left in it stays."""
        checkpoint = self.run.journal.checkpoints.get(self.address)
        if checkpoint and checkpoint.revivable:
            archive(self.run.journal, checkpoint)
            checkpoint.revivable = False
        if checkpoint is None or checkpoint.role != role:
            checkpoint = Checkpoint(self.address, self.pattern, role, status)
        elif checkpoint.shelved:
            checkpoint.files = checkpoint.note = None
        checkpoint.status, checkpoint.shelved, checkpoint.error, checkpoint.by_hand = status, None, None, None
        checkpoint.started_at = self.started_at or time.time()
        checkpoint.seconds = time.time() - checkpoint.started_at
        return checkpoint

    def report(self, error: StepError) -> Failure:
        """Count, log and announce a failure where it began."""
        run, mask = self.run, self.run.secrets.mask
        message, fix, detail = (
            mask(text.encode(errors="replace").decode()) for text in (error.message, error.fix, error.detail)
        )
        fault = Fault(error.position or self.step.position, message, fix, detail)
        if run.plan:
            run.plan.fail(self, error)
        self.counts.failed += 1
        run.journal.log(
            self.address, "engine", f"failed: {message}" + f"\n{detail}" * ("Traceback" in detail)
        )
        if self.since is not None:
            # It goes to the host, and a model needs all of it.
            whole = (
                "\n".join(filter(None, [message, detail, fix]))
                if self.tolerant and not error.fatal
                else message
            )
            return Failure(structs.replace(fault, message=whole), final=error.fatal, address=self.address)
        run.emit(Failed(self.address, fault, self.tolerant and not error.fatal))
        return Failure(fault, final=error.fatal, address=self.address)

    def wait(self, waiting: Waiting, has_started: bool) -> str:
        """Announce that a person is needed, and return why."""
        reason, detail = (
            self.run.secrets.mask(text.encode(errors="replace").decode())
            for text in (waiting.message, waiting.detail)
        )
        event = self.run.waiting[self.address] = Waits(
            self.address, reason, waiting.action, waiting.asks_for, detail, waiting.wake_at
        )
        if has_started and waiting.action == "resolve":
            self.run.journal.log(self.address, "engine", reason)
            for visit in self.and_those_around():
                visit.is_doubted = True
        self.run.emit(event)
        return reason

    def unfinished(self) -> Result:
        return Result(self.run, "unfinished", self.upstream)


def enter_workflow(
    run: Run, workflow: Workflow, inputs: dict[str, Json], outer: Surroundings
) -> tuple[Surroundings, Scope]:
    key_names = [entry.api_key_env for entry in workflow.settings.models.values()]
    declared = {name: run.project.environment[name] for name in workflow.secrets}
    scope: dict[str, Any] = {
        "inputs": inputs,
        "env": Variables(outer.environment),
        "secrets": Variables(declared | guess_secrets(outer.environment, key_names)),
        "session": run.folder,
        "previous": run.unsealed((run.journal.session.previous or "null").encode()),
    }
    own = render(workflow.env, scope)
    for name, value in own.items():
        if not name or "=" in name or "\0" in name + value:
            raise StepError(
                f'`env` cannot hold "{name}": a name has no "=", and no variable a NUL', permanent=True
            )
    if own:
        run.secrets.add(guess_secrets(own, key_names))
        scope["env"] = Variables({**outer.environment, **own})
    environment = scope["env"] if own else outer.environment
    scope["steps"] = Steps()
    return Surroundings(
        workflow.settings,
        environment,
        {**outer.declared_env, **own},
        outer.budgets.union(workflow.settings.budgets.values()),
    ), scope
