"""Slows all of a run's calls to a model down to the rate that its provider accepts."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from reach_flow.core.kind import StepContext
from reach_flow.models.chat import Rejected, Reply, Request
from reach_flow.models.failures import is_rate_limit

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 20
_LONGEST_RETRY_AFTER = 120
# The pauses add up to more than the minute over which most providers count.
_MOST_PAUSES = 10
_MOST_REFUSALS_OF_A_CALL = 20
_CUT = 0.8
_GAIN_PER_REPLY = 0.1
_LOWEST_RATE = 1
_A_YEAR = 365 * 86400


@contextmanager
def off_the_clock(ctx: StepContext) -> Iterator[None]:
    """Keeps a wait of unknown length out of the attempt's `timeout`."""
    began = monotonic()
    ctx.extend_timeout(_A_YEAR)
    try:
        yield
    finally:
        ctx.extend_timeout(monotonic() - began - _A_YEAR)


class Throttle:
    """One model's. A 429 pauses every call and cuts their rate; replies raise it again."""

    def __init__(self) -> None:
        self._rate = math.inf
        self._queue = asyncio.Lock()
        self._starts: deque[float] = deque(maxlen=1000)
        self._in_flight: dict[object, None] = {}
        self._has_answered = False
        self._pauses = 0
        self._paused_at = self._paused_until = self._cut_at = -math.inf

    async def _wait_for_turn(self, ctx: StepContext) -> bool:
        """Whether the call was held back."""
        if not self._queue.locked() and self._seconds_to_wait() <= 0:
            return False
        with off_the_clock(ctx):
            async with self._queue:
                while (seconds := self._seconds_to_wait()) > 0:
                    await ctx.sleep(seconds)
        return True

    async def send(self, ctx: StepContext, send_once: Callable[[], Awaitable[Reply]]) -> Reply:
        """Sends again after a 429, for as long as the provider is seen to take some calls."""
        refusals = 0
        while True:
            was_held = await self._wait_for_turn(ctx)
            started, call = monotonic(), object()
            self._starts.append(started)
            self._in_flight[call] = None
            try:
                reply = await send_once()
            except Rejected as error:
                refusals += 1
                if refusals > _MOST_REFUSALS_OF_A_CALL or not self._is_worth_waiting(error, call):
                    raise
                self._slow_down(started, error.retry_after)
            else:
                self._has_answered, self._pauses = True, 0
                if was_held:
                    self._rate += _GAIN_PER_REPLY
                return reply
            finally:
                del self._in_flight[call]
            ctx.notice("the provider answered 429, so calls are slowed down to the rate that it accepts")

    def _seconds_to_wait(self) -> float:
        if self._rate == math.inf or self._has_given_up():
            return 0
        return max(self._paused_until, self._starts[-1] + 1 / self._rate) - monotonic()

    def _has_given_up(self) -> bool:
        """Until the next reply, a 429 is then the step's `retry` to deal with."""
        return self._pauses > _MOST_PAUSES

    def _is_worth_waiting(self, error: Rejected, call: object) -> bool:
        if not is_rate_limit(error) or (error.retry_after or 0) > _LONGEST_RETRY_AFTER:
            return False
        # Refusals are quick, so an older call that is still out has most likely been accepted.
        takes_calls = self._has_answered or next(iter(self._in_flight)) is not call
        return takes_calls and not self._has_given_up()

    def _slow_down(self, started: float, retry_after: float | None) -> None:
        now = monotonic()
        # Calls that left before the last pause tell nothing new.
        if started >= self._paused_at:
            if self._rate == math.inf:
                self._rate = max(sum(start > started - 1 for start in self._starts), _LOWEST_RATE)
            elif self._pauses == 0 and now - self._cut_at >= 1:
                self._rate, self._cut_at = max(self._rate * _CUT, _LOWEST_RATE), now
            retry_after = retry_after or min(_FIRST_PAUSE * 2**self._pauses, _LONGEST_PAUSE)
            self._paused_at = now
            self._pauses += 1
        self._paused_until = max(self._paused_until, now + (retry_after or 0))


class Throttles:
    def __init__(self) -> None:
        self._by_server: dict[object, Throttle] = defaultdict(Throttle)

    def of(self, request: Request) -> Throttle:
        return self._by_server[request.server, request.model.api_key_env]

    def interrupt(self, signal_number: int) -> None:
        """Waiting calls are in `ctx.sleep`, which ends by itself."""

    async def close(self) -> None:
        self._by_server.clear()
