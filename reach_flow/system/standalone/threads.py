"""As many threads as there are calls that block, and no more."""

import _thread
lazy from collections.abc import Callable
lazy from typing import Any


class Threads:
    """Before it starts a job, a thread sees to it that another is on its way for whatever is left.

    That one runs only when the first lets go of the interpreter. So quick jobs are done in a row by one
    thread and their results leave together, while jobs that wait all overlap.
    """

    def __init__(self, work: Callable[[Any], Any], deliver: Callable[[list[Any]], None]) -> None:
        self._work = work
        self._deliver = deliver
        self._lock = _thread.allocate_lock()
        self._jobs: list[Any] = []
        """The next one is last."""
        self._results: list[Any] = []
        self._sleepers: list[_thread.LockType] = []
        self._one_is_coming = False

    def add(self, jobs: list[Any]) -> None:
        with self._lock:
            self._jobs[:0] = reversed(jobs)
            self._call_another()

    def _call_another(self) -> None:
        if self._one_is_coming:
            return
        if self._sleepers:
            self._sleepers.pop().release()
        else:
            try:
                _thread.start_new_thread(self._serve, ())
            except RuntimeError:
                # The system allows no more threads, so the jobs wait for those that there are.
                return
        self._one_is_coming = True

    def _serve(self) -> None:
        alarm = _thread.allocate_lock()
        alarm.acquire()
        while True:
            self._one_is_coming = False
            self._work_until_idle()
            with self._lock:
                self._sleepers.append(alarm)
                if self._jobs:
                    self._call_another()
            alarm.acquire()

    def _work_until_idle(self) -> None:
        while True:
            with self._lock:
                if not self._jobs:
                    results, self._results = self._results, []
                    break
                job = self._jobs.pop()
                if self._jobs or self._results:
                    self._call_another()
            result = self._work(job)
            with self._lock:
                self._results.append(result)
        if results:
            self._deliver(results)
