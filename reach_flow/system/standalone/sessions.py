"""Starting a program in a session of its own, and signalling all that it has started.

"Session" here is the operating system's: a leader's process group, and any others made under it.
"""

import _signal as signal  # type: ignore[import-not-found]
import errno
import posix

_CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}


def start_session(argv: list[bytes], cwd: bytes, env: dict[bytes, bytes], files: dict[int, int]) -> int:
    """Start a program with `files[n]` as its descriptor n, and return its process id."""
    posix.chdir(cwd)
    try:
        program = _find_program(argv[0], env.get(b"PATH", b"/usr/local/bin:/usr/bin:/bin"))
        moves = [(posix.POSIX_SPAWN_DUP2, source, target) for target, source in files.items()]
        try:
            return posix.posix_spawn(
                program, argv, env, file_actions=moves, setsid=True, setsigdef=_CATCHABLE
            )
        except NotImplementedError:
            # Pythons built for an old C library (those of uv and conda) lack `setsid` here.
            return _fork_and_exec(program, argv, env, files)
    finally:
        posix.chdir("/")


def _find_program(name: bytes, search_path: bytes) -> bytes:
    if b"/" in name:
        return name
    for folder in search_path.split(b":"):
        path = (folder or b".") + b"/" + name
        if posix.access(path, posix.X_OK) and not posix.access(path + b"/.", posix.F_OK):
            return path
    raise OSError(errno.ENOENT, posix.strerror(errno.ENOENT), name)


def _fork_and_exec(program: bytes, argv: list[bytes], env: dict[bytes, bytes], files: dict[int, int]) -> int:
    failure, report_failure = posix.pipe()
    try:
        try:
            pid = posix.fork()
            if pid == 0:
                try:
                    posix.setsid()
                    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
                    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
                    for target, source in files.items():
                        posix.dup2(source, target)
                    posix.execve(program, argv, env)
                except (OSError, ValueError) as error:
                    posix.write(report_failure, bytes([getattr(error, "errno", errno.EINVAL)]))
                finally:
                    posix._exit(127)
        finally:
            posix.close(report_failure)
        if code := posix.read(failure, 1):
            raise OSError(code[0], posix.strerror(code[0]), program)
        return pid
    finally:
        posix.close(failure)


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
