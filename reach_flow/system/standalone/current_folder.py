"""The worker's current folder, which all its threads share. Only a call that is alone in it may change it."""

import _thread
import os
lazy from typing import Any

from .printing import current_call

_chdir = os.chdir


class _WouldMove(BaseException):
    """No `Exception`, so that the function's own handlers do not take it for a failure."""


class CurrentFolder:
    def __init__(self) -> None:
        self.path = ""
        self.displaced: set[int] = set()
        """The calls that were stopped at an `os.chdir`."""
        self._occupants: set[int] = set()
        self._moving = _thread.allocate_lock()
        self._pid, self._main_thread = os.getpid(), _thread.get_ident()

    def guard_chdir(self) -> None:
        def chdir(path: Any) -> None:
            self._change_if_alone(path)

        # Under that name it can be pickled, as the `initializer` of a process pool is.
        chdir.__module__, chdir.__qualname__ = "os", "chdir"
        os.chdir = chdir

    def enter(self, path: str, thread: int) -> bool:
        """False if other calls are under way in another folder."""
        with self._moving:
            if path != self.path and self._occupants:
                return False
            # The main thread always does: C code may have moved, or a step may have made the folder anew.
            if path != self.path or thread == self._main_thread:
                _chdir(path)
            self.path = path
            self._occupants.add(thread)
        return True

    def leave(self, thread: int) -> None:
        self._occupants.discard(thread)

    def _change_if_alone(self, path: Any) -> None:
        if os.getpid() != self._pid:
            return _chdir(path)
        with self._moving:
            if os.path.samefile(path, "."):
                return None
            if len(self._occupants) <= 1:
                _chdir(path)
                self.path = os.getcwd()
                return None
        if call := current_call.get():
            self.displaced.add(call)
            raise _WouldMove
        raise RuntimeError(
            "os.chdir would move the other calls in this process too. Use full paths, "
            "or give the step a `timeout`, which gives each call a process of its own"
        )
