"""Starting a program in a session of its own, and signalling all that it has started.

"Session" here is the operating system's: a leader's process group, and any others made under it.
"""

import _signal as signal  # type: ignore[import-not-found]
import errno
import os
import posix
import subprocess

_STDOUT = 1
_CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}


def start_session(argv: list[bytes], cwd: bytes, env: dict[bytes, bytes], files: dict[int, int]) -> int:
    """Start a program with `files[n]` as its descriptor n, and return its process id.

    `Popen` passes a descriptor above 2 only under its own number, so the caller must keep those for this.
    """
    program = _find_program(argv[0], env.get(b"PATH", b"/usr/local/bin:/usr/bin:/bin"), cwd)
    extras = [target for target in files if target > 2]
    try:
        for target in extras:
            posix.dup2(files[target], target)
        process = subprocess.Popen(
            argv,
            executable=program,
            cwd=cwd,
            env=env,
            stdin=files[0],
            stdout=files.get(1),
            stderr=files.get(2),
            pass_fds=extras,
            start_new_session=True,
        )
    finally:
        for target in extras:
            posix.dup2(_STDOUT, target, inheritable=False)
    # The caller reaps it, which `Popen` would otherwise try too.
    process.returncode = 0
    return process.pid


def _find_program(name: bytes, search_path: bytes, cwd: bytes) -> bytes:
    """`Popen` would blame permissions for a missing one, and pass over one that is broken."""
    if b"/" in name:
        return name
    for folder in search_path.split(b":"):
        path = os.path.join(cwd, folder, name)
        if posix.access(path, posix.X_OK) and not os.path.isdir(path):
            return path
    raise OSError(errno.ENOENT, posix.strerror(errno.ENOENT), name)


def catch_ignored_signals() -> None:
    """An ignored signal stays ignored across exec, as under `nohup`; a caught one gets its default back."""
    for number in _CATCHABLE - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def exists(pid: int) -> bool:
    """Whether there is such a process or, for a negative number, such a process group."""
    try:
        posix.kill(pid, 0)
    except OSError as error:
        return error.errno != errno.ESRCH
    return True


def groups_of(leaders: set[int]) -> dict[int, int]:
    """Each process group in these sessions, with its session. `timeout` and `set -m` make such groups."""
    groups = {leader: leader for leader in leaders if exists(-leader)}
    # Without /proc (macOS), only the leader's own group can be found cheaply.
    for name in posix.listdir("/proc") if leaders and posix.access("/proc", posix.R_OK) else ():
        try:
            if name.isdigit() and (leader := posix.getsid(int(name))) in leaders:
                groups[posix.getpgid(int(name))] = leader
        except OSError:
            continue
    return groups


def signal_sessions(leaders: set[int], signal_number: int) -> None:
    for group in groups_of(leaders):
        try:
            posix.killpg(group, signal_number)
        except OSError:
            continue
