"""Starts a run's child processes for it, and kills them all as soon as the run is gone.

Being their parent, it knows each child from its first instant, so no moment of `kill -9` leaves one behind.
Its stdin is a socket to the run.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket
import errno
import posix
import select
import time

from . import sessions, wire

_SWEEP_SECONDS = 0.25
_HIGHEST_CHILD_DESCRIPTOR = 5
_INT_SIZE = 4


class Supervisor:
    def __init__(self) -> None:
        self._run_pid = posix.getppid()
        self._run = _socket.socket(fileno=0)
        self._requests = wire.MessageBuffer()
        self._received_files: list[int] = []
        self._running: dict[int, int] = {}
        """The number that the run gave each child, by process id."""
        self._exited: dict[int, int] = {}
        """The same for children whose sessions may still hold background processes."""
        # The low numbers are kept for passing files to children.
        self._null = 0
        while self._null <= _HIGHEST_CHILD_DESCRIPTOR:
            self._null = posix.open("/dev/null", posix.O_RDONLY)
        self._wakeups, wake = posix.pipe()
        posix.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        # Only the end of the run ends this process, even when a service manager signals every process.
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        sessions.catch_ignored_signals()

    def serve(self) -> None:
        next_sweep = time.monotonic() + _SWEEP_SECONDS
        # A fork of the run can keep the socket open after the run has died.
        while posix.getppid() == self._run_pid:
            ready, _, _ = select.select([0, self._wakeups], [], [], _SWEEP_SECONDS)
            if self._wakeups in ready:
                posix.read(self._wakeups, 4096)
                self._reap()
            if 0 in ready and not self._receive():
                return
            if time.monotonic() >= next_sweep:
                self._forget_empty_sessions()
                next_sweep = time.monotonic() + _SWEEP_SECONDS

    def kill_all(self) -> None:
        sessions.signal_sessions(set(self._own_sessions()), signal.SIGKILL)

    def _receive(self) -> bool:
        chunk, controls, _, _ = self._run.recvmsg(wire.READ_SIZE, _socket.CMSG_SPACE(64 * _INT_SIZE))
        for _, _, packed in controls:
            for descriptor in memoryview(packed).cast("i"):
                posix.set_inheritable(descriptor, False)
                self._received_files.append(descriptor)
        for request, *details in self._requests.feed(chunk):
            if request == wire.START:
                self._start(*details)
            else:
                self._signal(*details)
        return bool(chunk)

    def _start(
        self, child: int, argv: list[bytes], cwd: bytes, env: dict[bytes, bytes], targets: list[int]
    ) -> None:
        files = {target: self._received_files.pop(0) for target in targets}
        try:
            pid = sessions.start_session(argv, cwd, env, {0: self._null} | files)
        except OSError as error:
            self._tell(wire.NOT_STARTED, child, (error.errno, error.strerror, error.filename or argv[0]))
        except ValueError as error:
            self._tell(wire.NOT_STARTED, child, (errno.EINVAL, str(error), argv[0]))
        else:
            self._running[pid] = child
            self._tell(wire.STARTED, child, pid)
        finally:
            for descriptor in files.values():
                posix.close(descriptor)

    def _signal(self, children: set[int], signal_number: int) -> None:
        leaders = {pid for pid, child in self._own_sessions().items() if child in children}
        sessions.signal_sessions(leaders, signal_number)
        self._tell(wire.SIGNALLED, None, None)

    def _reap(self) -> None:
        while self._running:
            pid, status = posix.waitpid(-1, posix.WNOHANG)
            if not pid:
                return
            if pid in self._running:
                child = self._exited[pid] = self._running.pop(pid)
                self._tell(wire.EXITED, child, posix.waitstatus_to_exitcode(status))

    def _own_sessions(self) -> dict[int, int]:
        # A number is not reused while its session has members. So a process that has the number of
        # an exited leader shows that our session is gone, and that this one is somebody else's.
        self._exited = {pid: child for pid, child in self._exited.items() if not sessions.exists(pid)}
        return self._running | self._exited

    def _forget_empty_sessions(self) -> None:
        occupied = set(sessions.groups_of(self._own_sessions().keys() - self._running.keys()).values())
        self._exited = {pid: self._exited[pid] for pid in occupied}

    def _tell(self, event: int, child: int | None, detail: object) -> None:
        self._run.sendall(wire.pack((event, child, detail)))


def main() -> None:
    supervisor = Supervisor()
    try:
        supervisor.serve()
    finally:
        supervisor.kill_all()
    posix._exit(0)
