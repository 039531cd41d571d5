"""Every error that a user can meet: a cause, what to do next, and an exit code."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from reach_flow.core.source import Fault, Position


class ReachFlowError(Exception):
    exit_code = 1

    def __init__(self, message: str, *, fix: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix

    @property
    def faults(self) -> list[Fault]:
        return [Fault(None, self.message, self.fix)]

    def report(self) -> str:
        return "\n\n".join(fault.report() for fault in self.faults)


class UsageError(ReachFlowError):
    """A bad command line, workflow or input. Nothing ran."""

    exit_code = 2


class WorkflowError(UsageError):
    """All the faults found in a workflow or settings file."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self._faults = list(faults)
        super().__init__("; ".join(fault.headline() for fault in self.faults))

    @property
    def faults(self) -> list[Fault]:
        return self._faults


class NotFound(UsageError):
    """What was named does not exist."""


class SessionCancelled(UsageError):
    pass


class SessionBusy(ReachFlowError):
    exit_code = 4


class StoreError(ReachFlowError):
    """The state cannot be read or written."""


class StepError(ReachFlowError):
    """One attempt failed."""

    def __init__(
        self,
        message: str,
        *,
        fix: str = "",
        detail: str = "",
        extras: dict[str, Any] | None = None,
        permanent: bool = False,
        transient: bool = False,
        fatal: bool = False,
        happened: bool | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message, fix=fix)
        self.detail = detail
        """Lines shown under the message: the end of stderr, or the user's traceback."""
        self.extras = extras
        """What `steps.ID` offers beside `output` even now, such as `exit_code`."""
        self.permanent = permanent or fatal
        """Another attempt cannot help, so `retry` makes none."""
        self.transient = transient
        """Likely to pass by itself: the only failures that a kind's default `retry` covers."""
        self.fatal = fatal
        """It says nothing about this item, as with a bad key: a loop stops, and it is never a result."""
        self.happened = happened
        """For an effect: whether it took place in spite of this failure. None if that is not known."""
        self.retry_after = retry_after
        """The seconds that a service asked us to wait."""
        self.position: Position | None = None
        """Where in the workflow, if that is known more exactly than "this step"."""


class Waiting(StepError):
    """The step cannot go on until a person acts. It has not failed."""

    def __init__(self, message: str, *, action: str, asks_for: Iterable[str] = (), detail: str = "") -> None:
        super().__init__(message, detail=detail, permanent=True)
        self.action = action
        """What settles it: `approve`, `resolve` or a higher `budget`."""
        self.wake_at: float | None = None
        """When another run may get further by itself."""
        self.asks_for = list(asks_for)
        """The inputs that the command must give."""


def how_to_install(extra: str) -> str:
    return f"in reach-flow's folder: pip install '.[{extra}]'"


@contextmanager
def nothing_happens() -> Iterator[None]:
    """Around the preparation of what may be an effect."""
    try:
        yield
    except StepError as error:
        error.happened = False
        raise


class Detour(Exception):
    """The engine's own control flow, which no step or template may catch."""


class Stopped(Detour):
    """The run is stopping, and this attempt was cut off. It neither finished nor failed."""


class Unforeseeable(Detour):
    """A plan cannot know this value. The argument is the address of the step that has yet to make it."""


class SecretNeeded(Detour):
    """A secret output must be fetched anew before this step can go on."""
