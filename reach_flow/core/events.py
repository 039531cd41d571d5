"""What a run tells its listener. Secrets are already masked."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from reach_flow.core.source import Fault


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


class Notice(Event):
    text: str


class Started(Event):
    """Not sent for what is inside a loop."""


class RunsAgain(Event):
    """Said once for a step, however many of its items it holds for."""

    reason: str
    count: int = 1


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


Listener: TypeAlias = Callable[[Event], None]
