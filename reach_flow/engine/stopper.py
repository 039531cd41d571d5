"""A request to stop, from a front end to a run."""

import asyncio


class Stopper:
    """Lets a front end stop a run. Call it on the run's event loop."""

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self.asked = asyncio.Event()
        self.insisted = asyncio.Event()

    def stop(self, signal_number: int) -> None:
        """The first call lets steps tidy up; a second ends them at once."""
        (self.insisted if self.signal_number else self.asked).set()
        self.signal_number = self.signal_number or signal_number
