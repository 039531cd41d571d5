"""A copy of a session, to try a change on."""

import shutil
from pathlib import Path

from msgspec import structs

from reach_flow.control.opening import check_session_id
from reach_flow.control.reading import SessionReader
from reach_flow.core.errors import StoreError, UsageError
from reach_flow.store.sessions import Hold, copy_session, find_session


def fork(reader: SessionReader, new_id: str) -> None:
    check_session_id(new_id)
    database, folders = reader.database, reader.project.state / "sessions"
    if find_session(database, new_id):
        raise UsageError(f'the session "{new_id}" exists', fix="choose another id")
    with Hold(database, reader.session.id), Hold(database, new_id):
        original = find_session(database, reader.session.id) or reader.session
        try:
            if (folders / original.id).exists():
                shutil.copytree(folders / original.id, folders / new_id, symlinks=True, dirs_exist_ok=True)
            path = _own_workflow(reader, original.path, new_id)
        except OSError as error:
            raise StoreError(f"cannot copy the session's files: {error}") from None
        status = "paused" if original.status == "cancelled" else original.status
        copy_session(
            database,
            original,
            structs.replace(
                original, number=0, id=new_id, path=path, named=True, status=status, schedule=None, tick=None
            ),
        )


def _own_workflow(reader: SessionReader, path: str, new_id: str) -> str:
    """A generated workflow is rewritten by its session's next `ask`, so the copy cannot share it."""
    file = reader.root / path
    if file.parent.resolve() != (reader.project.state / "generated").resolve():
        return path
    shutil.copyfile(file, file.with_name(name := f"{new_id}.yaml"))
    return str(Path(path).with_name(name))
