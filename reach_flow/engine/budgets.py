"""Keeps model calls within their budgets: each reserves its worst case on disk before it is made."""

import asyncio
import math
import sqlite3
import time
from collections import deque

from msgspec import Struct

from reach_flow.core.errors import StepError, Stopped, Waiting
from reach_flow.core.kind import Usage, WorstCase
from reach_flow.core.names import counted
from reach_flow.core.settings import Budget
from reach_flow.core.units import format_usd
from reach_flow.store import spending
from reach_flow.store.sessions import true_status
from reach_flow.store.spending import Account, Amount, Booking
lazy from reach_flow.engine.context import Context
lazy from reach_flow.engine.run import Run

_POLL_SECONDS = 0.05
_FEWEST_OUTPUT_TOKENS = 16
_ROUNDING_USD = 1e-9
_FOR_EVER = 1e9


class _Claim(Struct, eq=False):
    """Once granted, a `Reservation`."""

    meter: Meter
    ctx: Context
    worst: WorstCase
    answer: asyncio.Future[None]
    output_tokens: int = 0
    number: int | None = None
    at: float = 0
    shortfall: str = ""

    @property
    def booking(self) -> Booking:
        return Booking(self.ctx.address, self.ctx.visit.pattern, self.at)

    @property
    def reserved(self) -> Usage:
        worst = self.worst
        usd = worst.price.of(worst.input_tokens, self.output_tokens) if worst.price else None
        return Usage(worst.model, worst.input_tokens, self.output_tokens, usd)

    def settle(self, usage: Usage | None, presumed: bool = False) -> None:
        if self.number is not None:
            # Both in one commit.
            spending.release(self.ctx.visit.run.journal, self.number)
            if usage:
                self.ctx.visit.run.book(self.booking, usage, presumed)
            self.number = None
            self.meter.look_again(self.ctx.visit.run)

    def forfeit(self) -> None:
        self.settle(self.reserved, presumed=True)

    def fell_short(self) -> Exception:
        return self.meter.exhausted(self)


class Meter:
    """A service of the run. Claims are granted in the order that they came, many in one commit."""

    def __init__(self) -> None:
        self._claims: deque[_Claim] = deque()
        self._accounts: dict[str, Account] = {}
        self._next_look: asyncio.Handle | None = None
        self._dead: set[str] = set()
        self._is_shut = False

    async def reserve(self, ctx: Context, worst: WorstCase) -> _Claim:
        if self._is_shut or ctx.visit.run.stopping.is_set():
            raise Stopped
        claim, began = _Claim(self, ctx, worst, asyncio.get_running_loop().create_future()), time.monotonic()
        self._claims.append(claim)
        self.look_again(ctx.visit.run)
        ctx.extend_timeout(_FOR_EVER)
        try:
            await claim.answer
        except asyncio.CancelledError:
            claim.settle(None)
            raise
        ctx.extend_timeout(time.monotonic() - began - _FOR_EVER)
        return claim

    def exhausted(self, claim: _Claim) -> Exception:
        """The first to meet the limit says so. The rest of the run just stops."""
        was_shut, claim.ctx.visit.run.halted = self._is_shut, True
        self.interrupt(0)
        waiting = Waiting(claim.shortfall, action="budget")
        waiting.happened = False
        if any(budget.per == "day" for budget in claim.ctx.visit.surroundings.budgets):
            waiting.wake_at = spending.midnight(days_on=1)
        return Stopped() if was_shut else waiting

    def interrupt(self, signal_number: int) -> None:
        self._is_shut = True
        self._fail_all(Stopped())

    async def close(self) -> None:
        if self._next_look:
            self._next_look.cancel()

    def look_again(self, run: Run, delay: float = 0) -> None:
        if self._next_look:
            self._next_look.cancel()
        loop = asyncio.get_running_loop()
        if self._claims:
            self._next_look = (
                loop.call_later(delay, self._look, run) if delay else loop.call_soon(self._look, run)
            )

    def _fail_all(self, error: Exception) -> None:
        while self._claims:
            if not (claim := self._claims.popleft()).answer.done():
                claim.answer.set_exception(error)

    def _look(self, run: Run) -> None:
        granted: list[_Claim] = []
        holders: set[str] = set()
        try:
            # In one transaction, so that another session cannot take the same room.
            run.journal.commit(lambda connection: self._grant(run, connection, granted, holders))
            others = holders - self._dead - {run.journal.session.id} if self._claims else ()
            self._dead.update(
                each for each in others if true_status(run.journal.database, each, "running") != "running"
            )
        except Exception as error:
            self._claims.extend(granted)
            self._fail_all(error)
            return
        for claim in granted:
            claim.answer.set_result(None)
        if self._claims and not holders:
            first = self._claims.popleft()
            first.answer.set_exception(self.exhausted(first))
        self.look_again(run, _POLL_SECONDS)

    def _grant(
        self, run: Run, connection: sqlite3.Connection, granted: list[_Claim], holders: set[str]
    ) -> None:
        """`holders` gets the live sessions whose calls in flight may yet leave room for the next claim."""
        session = run.journal.session
        totals: dict[str, tuple[Amount, set[str]]] = {}
        while self._claims:
            claim = self._claims[0]
            if claim.answer.done():
                self._claims.popleft()
                continue
            budgets = claim.ctx.visit.surroundings.budgets
            for per in {budget.per for budget in budgets} - totals.keys():
                totals[per] = self._accounts.setdefault(per, Account(per, session.number)).read(connection)
            tightest = min(budgets, key=lambda budget: _room(budget, totals[budget.per][0], claim.worst))
            total, in_flight = totals[tightest.per]
            room, worst = _room(tightest, total, claim.worst), claim.worst
            if room < worst.output_tokens:
                claim.shortfall = _shortfall(tightest, total, worst)
                holders.update(in_flight - self._dead)
                if holders or not worst.may_shrink or room < _FEWEST_OUTPUT_TOKENS:
                    return
            claim.output_tokens, claim.at = int(min(room, worst.output_tokens)), time.time()
            reserved = claim.reserved
            claim.number = spending.reserve(connection, session.number, claim.booking, reserved)
            for total, in_flight in totals.values():
                total.add(reserved.input_tokens + reserved.output_tokens, reserved.usd)
                in_flight.add(session.id)
            granted.append(self._claims.popleft())


def _room(budget: Budget, total: Amount, worst: WorstCase) -> float:
    """The output tokens that the budget leaves for this call."""
    room = math.inf if budget.tokens is None else budget.tokens - total.tokens - worst.input_tokens
    if budget.usd is not None:
        if worst.price is None:
            message = f"a `usd` budget cannot count {worst.model}, which has no price"
            raise StepError(message, fix="give it a `price` in an entry of `models`", fatal=True)
        left = budget.usd + _ROUNDING_USD - total.usd - worst.price.of(worst.input_tokens, 0)
        room = min(
            room, left * 1e6 / worst.price.output if worst.price.output else math.copysign(math.inf, left)
        )
    return room


def _shortfall(budget: Budget, total: Amount, worst: WorstCase) -> str:
    output = _FEWEST_OUTPUT_TOKENS if worst.may_shrink else worst.output_tokens
    by_tokens = budget.usd is None or _room(Budget(tokens=budget.tokens), total, worst) <= _room(
        budget, total, worst
    )
    if by_tokens or not worst.price:
        used, limit = f"{total.tokens:,}", counted(budget.tokens or 0, "token")
        needed = f"{worst.input_tokens + output:,}"
    else:
        used, limit = format_usd(total.usd), format_usd(budget.usd or 0)
        needed = format_usd(worst.price.of(worst.input_tokens, output))
    when = "today" if budget.per == "day" else "in this session"
    need = f"needs {needed} or more" if worst.may_shrink else f"may need {needed}"
    return f"the `budget` of {limit} does not cover the next call: {used} spent {when}, and it {need}"
