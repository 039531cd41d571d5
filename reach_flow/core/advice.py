"""What a person can type to end a wait."""

from collections.abc import Callable, Iterator

from reach_flow.core.events import Waits

type Command = Callable[..., str]
"""Makes a command line that finds the session's state."""


def ways_on(waits: Waits, session: str, command: Command) -> Iterator[str]:
    if waits.action == "budget":
        yield "raise `budget` (or, if it is per day, wait for tomorrow)"
    elif waits.action == "approve":
        inputs = [word for name in waits.asks_for for word in ("-i", f"{name}=VALUE")]
        yield f"to approve:           {command('approve', session, waits.address, *inputs)}"
        yield f"to reject:            {command('reject', session, waits.address)}"
    else:
        yield f"if it happened:       {command('resolve', session, waits.address, '--done')}"
        yield f"if it did not:        {command('resolve', session, waits.address, '--retry')}"
        yield f"to go on without it:  {command('resolve', session, waits.address, '--skip')}"
