"""Takes back what a session's file tools did."""

from reach_flow.control.reading import SessionReader
from reach_flow.core.errors import ReachFlowError
from reach_flow.store.sessions import Hold
from reach_flow.tools.undo import ChangeLog, Undone


def undo(reader: SessionReader, force: bool = False) -> Undone:
    with Hold(reader.database, reader.session.id):
        try:
            return ChangeLog(reader.root, reader.project.state, reader.session.id).undo(force)
        except OSError as error:
            message = f"cannot undo {error.filename or 'a change'}: {error.strerror}"
            raise ReachFlowError(message, fix="mend that, and run `undo` again for the rest") from None
