"""What a run tells its listener. Secrets are already masked."""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec import Struct

from reach_flow.core import addresses
from reach_flow.core.names import counted
from reach_flow.core.source import Fault

_MOST_NAMED = 3


class Event(Struct, gc=False):
    address: str
    """Empty for the run as a whole."""


class Counts(Struct):
    """Plain steps and items, not the loops and groups around them."""

    ran: int = 0
    reused: int = 0
    skipped: int = 0
    failed: int = 0


class Spending(Struct):
    tokens: int = 0
    usd: float = 0


class RunStarted(Event):
    session: str
    workflow: str
    was: str
    """The status that the last run left, or `new`."""


class RunEnded(Event):
    status: str
    counts: Counts
    usage: Spending
    seconds: float
    error: str | None
    pause: str | None
    rest: dict[str, Any] | None
    """After a trial: the estimate for what is left."""


class Notice(Event):
    text: str

    def __str__(self) -> str:
        return f"{self.address}: {self.text}" if self.address else self.text


class Started(Event):
    """Not sent for what is inside a loop."""


class RunsAgain(Event):
    """Said once for a step, however many of its items it holds for."""

    reason: str
    count: int = 1

    def __str__(self) -> str:
        step = addresses.plain(self.address)
        what = "runs" if step == self.address else f"{counted(self.count, 'item')} ran"
        return f"{step}: {what} again: {self.reason}"


class Spared(RunsAgain):
    """An effect that is not repeated, although it would be for this reason if it were an ordinary step."""

    items: Sequence[str] = ()
    """In a loop: the addresses that this holds for."""

    def __str__(self) -> str:
        step = addresses.plain(self.address)
        what = "it has" if step == self.address else f"{counted(self.count, 'item')} had"
        named = self.items[:_MOST_NAMED] or [self.address]
        how = " ".join(f"--rerun {shlex.quote(address)}" for address in named)
        if self.count > len(named):
            how += f" (and {self.count - len(named):,} more)"
        if step != self.address:
            how += f"; --rerun {step} repeats all of its {'items' if self.items else 'rounds'}"
        return (
            f"{step}: not repeated: {what} happened, with settings or files that now differ ({self.reason}). "
            f"To repeat {'it' if self.count == 1 else 'them'} add {how}. "
            f"If repeats do no harm, set `once: false`; --keep {step} ends this message"
        )


class Waits(Event):
    reason: str
    action: str
    asks_for: list[str]
    detail: str
    wake_at: float | None


class Finished(Event):
    in_loop: bool
    how: str
    """`ran`, `reused` or `skipped`."""
    seconds: float = 0


class Failed(Event):
    fault: Fault
    tolerated: bool


class Retrying(Event):
    message: str
    attempt: int
    seconds: float


class Logged(Event):
    stream: str
    text: str


class Streamed(Event):
    """A piece of an agent's reply."""

    text: str


class Spent(Event):
    tokens: int


class LoopProgress(Struct, gc=False):
    """Kept up to date by the engine, for listeners to read at their own pace."""

    total: int
    done: int = 0
    reused: int = 0
    skipped: int = 0
    failed: int = 0


class LoopStarted(Event):
    in_loop: bool
    progress: LoopProgress


class LoopEnded(Event):
    in_loop: bool
    progress: LoopProgress
    seconds: float


class Entered(Event):
    """Only for a tracer, as are `Left` and `ModelCalled`: a large loop would swamp other listeners."""

    part: str
    """`step`, `item`, `round`, or an agent's `turn` or `tool` call."""
    name: str
    """The pattern, or the name of the tool."""
    kind: str


class Left(Event):
    status: str
    worked: bool
    """False for what was reused, and for loops and groups."""
    in_loop: bool
    error: str | None


class ModelCalled(Event):
    """One request, when it has ended."""

    model: str
    started_ns: int
    input_tokens: int = 0
    output_tokens: int = 0
    finish_reason: str = ""
    error_type: str = ""


type Listener = Callable[[Event], None]

type Ask = Callable[[str], Awaitable[str | None]]
"""Puts a question to the person at the terminal. None if there will be no answer."""
