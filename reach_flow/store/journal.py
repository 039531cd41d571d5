"""A run's reads and writes. Writes are queued, and all that are waiting share one commit."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterator
from operator import attrgetter
from sys import intern
from typing import Any

from msgspec import structs

from reach_flow.core import addresses
from reach_flow.core.errors import StoreError
from reach_flow.store.checkpoint import SMALL_BYTES, Checkpoint, Effect, OwnChange
from reach_flow.store.database import Database, Statement
from reach_flow.store.sessions import Session

_FIELDS = Checkpoint.__struct_fields__
_STATE_FIELDS = _FIELDS[: _FIELDS.index("size")]
# Binding a None takes sqlite3 ten times as long as binding a number, so most rows leave these out.
_RARE_FIELDS = ("shelved", "void", "by_hand", "files", "note", "reason", "error", "worker")
_USUAL_FIELDS = tuple(field for field in _FIELDS if field not in _RARE_FIELDS)
_rare_values, _usual_values = attrgetter(*_RARE_FIELDS), attrgetter(*_USUAL_FIELDS)
_NO_RARE_VALUES = (None,) * len(_RARE_FIELDS)
# JSON is bytes to us and text to people who query the database.
_JSON_FIELDS = ("fingerprint", "files", "note", "extras", "output")
_CROWD = 4
_SOLO_COMMITS = 7
"""So many steps that are alone commit on the spot, before the next lets signals and timers have a turn."""


def _upsert(fields: tuple[str, ...], nulls: tuple[str, ...] = ()) -> str:
    values = ", ".join("CAST(? AS TEXT)" if field in _JSON_FIELDS else "?" for field in fields)
    updates = ", ".join(f"{field} = excluded.{field}" for field in fields[1:] + nulls)
    insert = f"INSERT INTO checkpoints (session, {', '.join(fields)}) VALUES (?, {values})"
    return f"{insert} ON CONFLICT (session, address) DO UPDATE SET {updates}"


def _selected(field: str) -> str:
    column = f"CAST({field} AS BLOB)" if field in _JSON_FIELDS else field
    return f"CASE WHEN size <= {SMALL_BYTES} THEN {column} END" if field in ("extras", "output") else column


_SAVE = _upsert(_FIELDS)
_SAVE_USUAL = _upsert(_USUAL_FIELDS, _RARE_FIELDS)
_SAVE_STATE = _upsert(_STATE_FIELDS)
_LOAD = f"SELECT {', '.join(map(_selected, _FIELDS))} FROM checkpoints WHERE session = ?"


def _loading(table: str, fields: tuple[str, ...]) -> str:
    columns = (f"CAST({field} AS BLOB)" if field in _JSON_FIELDS else field for field in fields)
    return f"SELECT {', '.join(columns)} FROM {table} WHERE session = ?"


class Journal:
    def __init__(self, database: Database, session: Session, dry: bool = False) -> None:
        """A dry journal changes only what is in memory."""
        self.database = database
        self.session = session
        self.is_dry = dry
        self._queue: list[Statement] = []
        self._additions: list[Statement] = []
        self._large: list[Checkpoint] = []
        self._replied: list[Effect] = []
        self._waiters: list[asyncio.Future[None]] = []
        self._run_began = 0.0
        self._is_crowded = False
        self._solo_commits_left = 0
        self._failure: StoreError | None = None
        self._retired: dict[str, int] = {}
        """With the time of retiring: what has finished there since is current."""
        self.shelvings = 0
        """Goes up whenever `shelved` may have more."""
        self.checkpoints: dict[str, Checkpoint] = {}
        for address, pattern, role, status, *rest in self._rows(_LOAD):
            self.checkpoints[address] = Checkpoint(
                address, intern(pattern), intern(role), intern(status), *rest
            )
        self.own_changes = {
            row[0]: OwnChange(*row)
            for row in self._rows(_loading("own_changes", OwnChange.__struct_fields__))
        }
        self.effects = {
            row[0]: Effect(*row) for row in self._rows(_loading("effects", Effect.__struct_fields__[:-1]))
        }
        self.reruns = {target for (target,) in self._rows(_loading("reruns", ("target",)))}
        """The targets of `--rerun` that are still under way."""
        clocks = [max(row.sequence, row.mark, row.accepted) for row in self.checkpoints.values()]
        self.clock = max(
            [0, *clocks, *(max(row.sequence, row.restarted) for row in self.own_changes.values())]
        )

    def _rows(self, sql: str) -> Iterator[Any]:
        return self.database.rows(sql, (self.session.number,))

    def write(self, sql: str, *values: Any) -> None:
        """Queue a statement whose first parameter is the session."""
        self._queue.append((sql, (self.session.number, *values)))

    def add(self, sql: str, *values: Any) -> None:
        """As `write`, for a new row that no queued statement depends on. These are written together."""
        self._additions.append((sql, (self.session.number, *values)))

    def queue(self, statement: Statement) -> None:
        self._queue.append(statement)

    def begin_run(self, person: str, flags: bytes) -> None:
        self._run_began = time.time()
        self.write(
            "REPLACE INTO runs VALUES (?, ?, ?, CAST(? AS TEXT), NULL, NULL)", self._run_began, person, flags
        )

    def end_run(self, status: str) -> None:
        sql = "UPDATE runs SET ended_at = ?2, status = ?3 WHERE session = ?1 AND started_at = ?4"
        self.write(sql, time.time(), status, self._run_began)

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def read(self, checkpoint: Checkpoint, field: str) -> bytes:
        """The JSON in `output` or `extras`."""
        data: bytes | None = getattr(checkpoint, field)
        if data is None and checkpoint.size > SMALL_BYTES:
            sql = f"SELECT CAST({field} AS BLOB) FROM checkpoints WHERE session = ? AND address = ?"
            (data,) = self.database.row(sql, (self.session.number, checkpoint.address))
        return data or b"null"

    def save(self, checkpoint: Checkpoint) -> None:
        checkpoint.size = len(checkpoint.output or b"") + len(checkpoint.extras or b"")
        self.checkpoints[checkpoint.address] = checkpoint
        if _rare_values(checkpoint) == _NO_RARE_VALUES:
            self._queue.append((_SAVE_USUAL, (self.session.number, *_usual_values(checkpoint))))
        else:
            self._queue.append((_SAVE, (self.session.number, *structs.astuple(checkpoint))))
        if checkpoint.size > SMALL_BYTES:
            self._large.append(checkpoint)

    def save_state(self, checkpoint: Checkpoint) -> None:
        """Leaves the stored output as it is."""
        self.checkpoints[checkpoint.address] = checkpoint
        self.shelvings += bool(checkpoint.shelved and checkpoint.files)
        self._queue.append(
            (_SAVE_STATE, (self.session.number, *structs.astuple(checkpoint)[: len(_STATE_FIELDS)]))
        )

    def retire(self, address: str, itself: bool = True) -> None:
        """Shelve all that is inside this address."""
        sql = "UPDATE checkpoints SET shelved = 'retired' WHERE session = ? AND address >= ? AND address < ?"
        for first, after in ("./", "[\\", "#$"):
            self.write(sql, address + first, address + after)
        self._retired[address] = self.clock
        self.shelvings += 1
        if itself and (checkpoint := self.checkpoints.get(address)):
            checkpoint.shelved = "retired"
            self.save_state(checkpoint)

    def shelved(self) -> list[Checkpoint]:
        """Catches up with `retire`, which leaves what is in memory alone to save searching it."""
        for checkpoint in self.checkpoints.values() if self._retired else ():
            times = (self._retired.get(outer, -1) for outer in addresses.outer_addresses(checkpoint.address))
            if checkpoint.sequence <= max(times, default=-1):
                checkpoint.shelved = "retired"
        self._retired.clear()
        return [checkpoint for checkpoint in self.checkpoints.values() if checkpoint.shelved]

    def save_own_change(self, change: OwnChange) -> None:
        self.own_changes[change.path] = change
        self.write("REPLACE INTO own_changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *structs.astuple(change))

    def save_effect(self, effect: Effect) -> None:
        """With the `reply` that it holds now."""
        self.effects[effect.address] = effect
        sql = "REPLACE INTO effects VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT), ?, ?, CAST(? AS TEXT))"
        self.write(sql, *structs.astuple(effect))
        self._replied.append(effect)

    def save_effect_state(self, effect: Effect) -> None:
        """Leaves the stored reply as it is."""
        sql = """UPDATE effects SET fingerprint = CAST(?2 AS TEXT), orphaned = ?3
            WHERE session = ?1 AND address = ?4"""
        self.write(sql, effect.fingerprint, effect.orphaned, effect.address)

    def read_reply(self, effect: Effect) -> bytes | None:
        sql = "SELECT CAST(reply AS BLOB) FROM effects WHERE session = ? AND address = ?"
        return effect.reply or (self.database.row(sql, (self.session.number, effect.address)) or [None])[0]

    def save_reruns(self, targets: set[str]) -> None:
        for target in self.reruns - targets:
            self.write("DELETE FROM reruns WHERE session = ? AND target = ?", target)
        for target in targets - self.reruns:
            self.write("INSERT INTO reruns VALUES (?, ?)", target)
        self.reruns = targets

    def recall_digest(self, path: str, signature: str) -> str | None:
        row = self.database.row(
            "SELECT digest FROM file_digests WHERE path = ? AND signature = ?", (path, signature)
        )
        return row[0] if row else None

    def keep_digest(self, path: str, signature: str, digest: str) -> None:
        self._queue.append(("REPLACE INTO file_digests VALUES (?, ?, ?)", (path, signature, digest)))

    def log(self, address: str, stream: str, text: str) -> None:
        self.add("INSERT INTO logs VALUES (NULL, ?, ?, ?, ?, ?)", address, time.time(), stream, text)

    async def synced(self, is_alone: bool = False) -> None:
        """Returns once all that is queued is on disk. A step that is alone has nobody to share a commit."""
        if is_alone and self._solo_commits_left:
            self._solo_commits_left -= 1
            self.commit()
            return
        loop = asyncio.get_running_loop()
        if not self._waiters:
            loop.call_soon(self._commit_for_waiters)
        waiter = loop.create_future()
        self._waiters.append(waiter)
        await waiter

    def commit(self, then: Callable[[sqlite3.Connection], None] | None = None) -> None:
        # After a failed commit nothing more is written: it might rest on what was lost.
        if self._failure:
            raise self._failure
        queue, self._queue, self._additions = self._queue + self._additions, [], []
        if self.is_dry:
            return
        try:
            if queue or then:
                self.database.commit(queue, then)
        except StoreError as error:
            self._failure = error
            raise
        except Exception:
            self._queue = queue + self._queue
            raise
        for checkpoint in self._large:
            checkpoint.output = checkpoint.extras = None
        self._large.clear()
        while self._replied:
            self._replied.pop().reply = None

    def _commit_for_waiters(self, gathered: int = _CROWD) -> None:
        if len(self._waiters) > gathered:
            # While a crowd keeps growing the run is short of CPU, and large batches cost it less.
            asyncio.get_running_loop().call_soon(self._commit_for_waiters, len(self._waiters))
            return
        waiters, self._waiters = self._waiters, []
        self._solo_commits_left = _SOLO_COMMITS
        failure: Exception | None = None
        try:
            if len(waiters) > _CROWD and not self._is_crowded:
                # Many items dirty many pages a commit, and would have the log copied back all the time.
                self._is_crowded = True
                self.database.row("PRAGMA wal_autocheckpoint = 1000")
            self.commit()
        except Exception as error:
            failure = error
        for waiter in waiters:
            if not waiter.done():
                waiter.set_exception(failure) if failure else waiter.set_result(None)
