"""What is looked up beside a checkpoint: earlier model replies, the shared cache, pinned secrets."""

import time
from collections.abc import Callable, Iterator

from msgspec import Struct

from reach_flow.core.secrets import PINNED
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.store.journal import Journal


class Recalled(Struct, gc=False):
    output: bytes
    extras: bytes | None
    files: bytes | None = None
    by_hand: str | None = None


def archive(journal: Journal, checkpoint: Checkpoint) -> None:
    """Before the checkpoint is replaced."""
    sql = """REPLACE INTO history SELECT session, address, fingerprint, by_hand, extras, output
        FROM checkpoints WHERE session = ? AND address = ? AND fingerprint IS NOT NULL"""
    journal.write(sql, checkpoint.address)


def forget_history(journal: Journal, address: str) -> None:
    journal.write("DELETE FROM history WHERE session = ? AND address = ?", address)


def from_history(journal: Journal, address: str, fingerprint: bytes) -> Recalled | None:
    sql = """SELECT CAST(output AS BLOB), CAST(extras AS BLOB), NULL, by_hand FROM history
        WHERE session = ? AND address = ? AND fingerprint = ?"""
    row = journal.database.row(sql, (journal.session.number, address, fingerprint.decode()))
    return Recalled(*row) if row else None


def save_in_cache(journal: Journal, key: str, checkpoint: Checkpoint) -> None:
    sql = "REPLACE INTO cache VALUES (?, ?, CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT))"
    journal.queue((sql, (key, time.time(), checkpoint.files or b"{}", checkpoint.extras, checkpoint.output)))


def from_cache(journal: Journal, key: str, seconds: float, fits: Callable[[bytes], bool]) -> Recalled | None:
    """The newest result whose record of its files `fits`."""
    sql = "SELECT rowid, CAST(files AS BLOB) FROM cache WHERE key = ? AND at >= ? ORDER BY at DESC"
    for rowid, files in list(journal.database.rows(sql, (key, time.time() - seconds))):
        sql = """SELECT CAST(output AS BLOB), CAST(extras AS BLOB), CAST(files AS BLOB) FROM cache
            WHERE rowid = ? AND key = ?"""
        if fits(files) and (row := journal.database.row(sql, (rowid, key))):
            return Recalled(*row)
    return None


def with_pinned_references(journal: Journal) -> Iterator[tuple[str, bytes]]:
    """The addresses of plain steps whose stored values may hold one, with those values."""
    stored = "coalesce(output, '') || coalesce(extras, '') || coalesce(note, '')"
    sql = f"""SELECT address, CAST({stored} AS BLOB) FROM checkpoints
        WHERE session = ? AND role = 'work' AND instr({stored}, ?)"""
    return journal.database.rows(sql, (journal.session.number, PINNED))
