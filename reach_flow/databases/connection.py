"""What each kind of database must offer, and the one transaction that a step is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from threading import Event

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json
from reach_flow.databases.location import Location
from reach_flow.databases.parameters import Row, values_for
from reach_flow.databases.rows import Rows
from reach_flow.databases.statements import Statement

NO_CONNECTION_FIX = "check the URL, the password, and that the server is running"
READ_ONLY_FIX = "this step only reads; add `write: true` to let it change the database"


class Connection(ABC):
    def __init__(self, location: Location, write: bool, stopping: Event) -> None:
        self.location = location
        self.write = write
        self.stopping = stopping

    @abstractmethod
    def begin(self) -> None:
        """Connect, unless an earlier step's connection is still good."""

    @abstractmethod
    def execute(self, statement: Statement, values: list[Json], rows: Rows) -> int:
        """Gives the number of rows changed."""

    @abstractmethod
    def finish(self) -> None:
        """Commit if it writes."""

    @abstractmethod
    def abandon(self) -> bool:
        """Roll back and disconnect. Gives whether nothing can be left of the statements so far."""

    @abstractmethod
    def interrupt(self) -> None:
        """Stop the running statement, from another thread."""

    @abstractmethod
    def explain(self, error: Exception) -> StepError:
        """With `happened=False` if the database itself said no, as opposed to a lost connection."""

    def transact(self, statements: Sequence[Statement], params: Sequence[Row], rows: Rows) -> int:
        changed, where, is_committing = 0, "", False
        try:
            self.begin()
            for number, row in enumerate(params, 1):
                where = f"row {number} of `params`: " if len(params) > 1 else ""
                for statement in statements:
                    self.check_stop()
                    changed += self.execute(statement, values_for(statement, row), rows)
            self.check_stop()
            where, is_committing = "", True
            self.finish()
        except Exception as cause:
            error = cause if isinstance(cause, StepError) else self.explain(cause)
            is_in_doubt = is_committing and error.happened is not False
            error.happened = False if self.abandon() and not is_in_doubt else None
            error.message = f"{self.location}: {where}{self.location.mask(error.message)}"
            error.detail = self.location.mask(error.detail)
            raise error from None
        return changed

    def check_stop(self) -> None:
        if self.stopping.is_set():
            raise StepError("the query was stopped", happened=False)
