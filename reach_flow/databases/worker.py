"""A process that runs queries, one at a time. The end of its stdin stops the query and the process.

SQLite cannot share the engine's process: closing a file, as the engine does after hashing it, drops every
lock that the process has on it. A worker also outlives `kill -9` just long enough to cancel a server's query.
"""

import os
import sys
import time
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from threading import Event, Thread

from msgspec import Raw, json, structs

from reach_flow.core.errors import StepError, how_to_install
from reach_flow.core.values import encode
from reach_flow.databases.connection import Connection
from reach_flow.databases.messages import LENGTH, Failure, Query, Reply
from reach_flow.databases.parameters import is_by_name, rows_of
from reach_flow.databases.rows import Rows
from reach_flow.databases.statements import checked

_SECONDS_TO_STOP = 2


class Worker:
    def __init__(self) -> None:
        self._inbox: SimpleQueue[bytes] = SimpleQueue()
        self._stopping = Event()
        self._connections: dict[bytes, Connection] = {}
        self._busy: Connection | None = None

    def serve(self) -> None:
        Thread(target=self._listen, daemon=True).start()
        decode = json.Decoder(Query).decode
        with suppress(BrokenPipeError):
            while message := self._inbox.get():
                reply = encode(self._answer(decode(message)))
                sys.stdout.buffer.write(LENGTH.pack(len(reply)) + reply)
                sys.stdout.buffer.flush()
        for connection in self._connections.values():
            connection.abandon()
        os._exit(0)

    def _listen(self) -> None:
        read = sys.stdin.buffer.read
        while len(header := read(LENGTH.size)) == LENGTH.size:
            (size,) = LENGTH.unpack(header)
            if len(message := read(size)) == size:
                self._inbox.put(message)
        self._stopping.set()
        self._inbox.put(b"")
        deadline = time.monotonic() + _SECONDS_TO_STOP
        # More than once, because a statement that has not quite started does not notice.
        while time.monotonic() < deadline:
            if busy := self._busy:
                with suppress(Exception):
                    busy.interrupt()
            time.sleep(0.05)
        os._exit(1)

    def _answer(self, query: Query) -> Reply:
        rows = Rows(query.max_output)
        try:
            statements = checked(query.text, query.location.dialect, is_by_name(query.params), query.write)
            params = rows_of(query.params, statements)
            self._busy = self._connection(query)
            changed = self._busy.transact(statements, params, rows)
        except StepError as error:
            return Reply(failure=Failure(*(getattr(error, field.name) for field in structs.fields(Failure))))
        finally:
            self._busy = None
        return Reply(Raw(rows.as_json()), changed)

    def _connection(self, query: Query) -> Connection:
        key, dialect = encode([query.location, query.write]), query.location.dialect
        if key not in self._connections:
            try:
                kind = getattr(import_module(f"reach_flow.databases.{dialect}"), dialect.title())
            except ImportError as error:
                message = f"a {dialect} URL needs the `sql` extra ({str(error).splitlines()[0]})"
                fix = how_to_install("sql")
                raise StepError(message, fix=fix, fatal=True, happened=False) from None
            self._connections[key] = kind(query.location, query.write, self._stopping)
        return self._connections[key]


if __name__ == "__main__":
    Worker().serve()
