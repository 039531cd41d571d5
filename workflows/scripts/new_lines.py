"""The lines that a log has gained since a cursor, whether it is rotated by renaming or by copying."""

import hashlib
from contextlib import ExitStack
from itertools import count, takewhile
from pathlib import Path
from typing import Any, BinaryIO

_MARK_BYTES = 4096


def new_lines(log: str, cursor: dict[str, Any] | None) -> dict[str, Any]:
    """With no cursor, the lines of the live log."""
    rotated = list(takewhile(Path.exists, (Path(f"{log}.{number}") for number in count(1))))
    live = [Path(log)] if Path(log).exists() or not rotated else []
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("rb")) for path in (*live, *rotated)]
        if cursor is None:
            older = next((file for file in files[len(live) :] if file.seek(0, 2)), None)
            cursor = _cursor_at(older, older.tell()) if older else {"offset": 0, "mark": ""}
        unread: list[tuple[BinaryIO, int]] = []
        for file in files:
            is_known = _cursor_at(file, cursor["offset"]) == cursor
            unread.insert(0, (file, cursor["offset"] if is_known else 0))
            if is_known:
                break
        lines: list[str] = []
        for file, offset in unread:
            file.seek(offset)
            data = file.read()
            if live and file is files[0]:
                # The last line may still be being written.
                data = data[: data.rfind(b"\n") + 1]
            # An empty file could not be recognised later, so the cursor stays in the one before it.
            if data:
                lines += (line.decode(errors="replace") for line in data.splitlines())
                cursor = _cursor_at(file, offset + len(data))
    return {"lines": lines, "cursor": cursor}


def _cursor_at(file: BinaryIO, offset: int) -> dict[str, Any]:
    """A file is known by what was last read from it, since rotation changes names and inodes."""
    start = file.seek(max(offset - _MARK_BYTES, 0))
    return {"offset": offset, "mark": hashlib.sha256(file.read(offset - start)).hexdigest()}
