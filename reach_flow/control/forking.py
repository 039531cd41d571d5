"""A copy of a session, to try a change on."""

import shutil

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
        except OSError as error:
            raise StoreError(f"cannot copy the session's folder: {error}") from None
        status = "paused" if original.status == "cancelled" else original.status
        copy_session(
            database,
            original,
            structs.replace(
                original, number=0, id=new_id, named=True, status=status, schedule=None, tick=None
            ),
        )
