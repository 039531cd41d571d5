"""Calls the user's functions for a run.

The main thread reads a socket of its own, so a lone call costs no hand-over between threads. Calls that
come while it is busy arrive on a second socket. The first message is (root, folder, environment); a call is
(number, function, marshalled arguments, the most bytes to return); a reply is (number, kind, content, CPU).
"""

import _signal as signal  # type: ignore[import-not-found]
import _thread
import marshal
import os
import sys
from time import thread_time
lazy from collections.abc import Callable, Iterator
lazy from ctypes import c_ulong, py_object, pythonapi
lazy from typing import Any

from . import wire
from .current_folder import CurrentFolder
from .failures import describe
from .functions import Functions, check_arguments
from .plain import as_json
from .printing import MarkedLines, current_call, write_all
from .threads import Threads
lazy from .coroutines import cancel_all, wait_for

type Call = tuple[int, str, bytes, int]
type Reply = tuple[int, int, Any, float]

_STOPS = (signal.SIGINT, signal.SIGTERM)


class Worker:
    def __init__(self, root: str, folder: str, environment: dict[str, str]) -> None:
        if environment != dict(os.environ):
            os.environ.clear()
            os.environ.update(environment)
        self._root = root
        self._folder = CurrentFolder()
        self._folder.guard_chdir()
        self._homes: dict[str, str] = {}
        """Where each module's calls start: the folder that importing it left current."""
        self._pid = os.getpid()
        self._functions = Functions(root, folder)
        self._streams = (MarkedLines("stdout", 1), MarkedLines("stderr", 2))
        self._sending = _thread.allocate_lock()
        self._main_thread = _thread.get_ident()
        self._busy_threads: set[int] = set()
        """Those in the user's code, where an interrupt may raise."""
        self._awaiting_threads: set[int] = set()
        self._takes_overflow = False
        self._is_interrupted = False
        for number in _STOPS:
            signal.signal(number, self._interrupt)
        # `multiprocessing` ends its forks with SIGTERM, which one that still had our handler could miss.
        os.register_at_fork(
            before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS),
            after_in_parent=lambda: signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS),
            after_in_child=_take_default_signals,
        )

    def serve(self, calls: Iterator[Call]) -> None:
        for call in calls:
            self._send([self._answer(call)])
        # Our other threads never end, and would keep the user's modules from flushing their open files.
        self._functions.forget()

    def _serve_overflow(self) -> None:
        threads = Threads(self._answer, self._send)
        for calls in _messages(wire.OVERFLOW_DESCRIPTOR):
            threads.add(calls)

    def _answer(self, call: Call) -> Reply:
        number, reference, arguments, most_bytes = call
        current_call.set(number)
        thread, started = _thread.get_ident(), None
        content: Any
        try:
            try:
                self._busy_threads.add(thread)
                if self._is_interrupted:
                    raise KeyboardInterrupt
                source = reference.rpartition(":")[0]
                if not self._folder.enter(self._homes.get(source, self._root), thread):
                    return number, wire.NOT_CALLED, None, 0.0
                function = self._find(reference, source)
                started = thread_time()
                value = self._call(function, reference, marshal.loads(arguments))
            finally:
                self._busy_threads.discard(thread)
                self._folder.leave(thread)
            kind, content = wire.RETURNED, marshal.dumps(as_json(value, reference), wire.FLAT_MARSHAL)
            if len(content) > most_bytes:
                kind, content = wire.TOO_LARGE, None
        except BaseException as error:
            kind, content = wire.FAILED, describe(error, reference)
        if number in self._folder.displaced:
            self._folder.displaced.remove(number)
            kind, content = wire.NOT_CALLED if started is None else wire.WOULD_MOVE, None
        for stream in self._streams:
            stream.finish(number)
        if os.getpid() != self._pid:
            # A fork made by the function must not answer in its parent's place.
            os._exit(kind)
        cpu_seconds = 0.0 if started is None else thread_time() - started
        return number, wire.INTERRUPTED if self._is_interrupted else kind, content, cpu_seconds

    def _find(self, reference: str, source: str) -> Callable[..., Any]:
        try:
            function = self._functions.find(reference)
            self._homes.setdefault(source, self._folder.path)
            return function
        finally:
            # Only now, so that the first module is imported on the main thread, as some must be.
            if not self._takes_overflow:
                self._takes_overflow = True
                _thread.start_new_thread(self._serve_overflow, ())

    def _call(self, function: Callable[..., Any], reference: str, arguments: dict[str, Any]) -> object:
        try:
            value = function(**arguments)
        except TypeError as error:
            if error.__traceback__ and not error.__traceback__.tb_next:
                check_arguments(function, reference, arguments)
            raise
        if not hasattr(type(value), "__await__"):
            return value
        thread = _thread.get_ident()
        self._awaiting_threads.add(thread)
        try:
            return wait_for(value)
        finally:
            self._awaiting_threads.discard(thread)

    def _send(self, replies: list[Reply]) -> None:
        with self._sending:
            write_all(wire.MAIN_DESCRIPTOR, wire.pack(replies))

    def _interrupt(self, number: int, frame: object) -> None:
        """Raise in every function, so that `finally` and `with` tidy up."""
        self._is_interrupted = True
        if self._awaiting_threads:
            cancel_all()
        if self._busy_threads - self._awaiting_threads - {self._main_thread}:
            for thread in self._busy_threads - self._awaiting_threads - {self._main_thread}:
                pythonapi.PyThreadState_SetAsyncExc(c_ulong(thread), py_object(KeyboardInterrupt))
        if self._main_thread in self._busy_threads - self._awaiting_threads:
            raise KeyboardInterrupt


def _take_default_signals() -> None:
    for number in _STOPS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)


def _messages(descriptor: int) -> Iterator[Any]:
    buffer = wire.MessageBuffer()
    while chunk := os.read(descriptor, wire.READ_SIZE):
        yield from buffer.feed(chunk)


def main() -> None:
    for descriptor in (wire.MAIN_DESCRIPTOR, wire.OVERFLOW_DESCRIPTOR):
        os.set_inheritable(descriptor, False)
    sys.argv[:] = ["reach-flow"]
    messages = _messages(wire.MAIN_DESCRIPTOR)
    if setup := next(messages, None):
        Worker(*setup).serve(messages)
