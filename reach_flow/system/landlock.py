"""Confines itself with Landlock, then becomes the program. Run as a script, so it imports nothing of ours.

Landlock can only add rights to a folder, not take them from a part of it. So such parts are covered with
mounts, or, where namespaces are forbidden, the folder's other entries get their rights one by one.
"""

import ctypes
import json
import os
import struct
import sys
from contextlib import suppress

_NONE, _READ, _WRITE = range(3)
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _MOUNT_SETATTR = 444, 445, 446, 442
_ALL_RIGHTS = 2**15 - 1
_LIST = 1 << 3
_FILE_RIGHTS = 0b111 | 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11
_RIGHTS = {_NONE: 0, _READ: 0b101 | _LIST, _WRITE: _ALL_RIGHTS & ~_MAKE_DEVICES}
_SCOPE_SOCKETS_AND_SIGNALS = 0b11
_NEW_USER_AND_MOUNTS = 0x10000000 | 0x20000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_NO_NEW_PRIVILEGES, _SET_SECCOMP = 38, 22
_O_PATH = 0o10000000
_IO_URING_SETUP = 425
# By machine: its audit number, and the number of the `socket` call.
_MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")


def _call(name: str, *arguments: int | bytes | None) -> int:
    wide = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result = int(getattr(ctypes.CDLL(None, use_errno=True), name)(*wide))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def _version() -> int:
    return _call("syscall", _CREATE_RULESET, None, 0, 1)


def is_usable() -> bool:
    """Before version 3, any file could be truncated."""
    with suppress(OSError):
        return sys.platform == "linux" and os.uname().machine in _MACHINES and _version() >= 3
    return False


def _inside(levels: dict[str, int], folder: str) -> list[int]:
    return [level for path, level in levels.items() if path.startswith(folder.rstrip("/") + "/")]


def _enter_namespaces() -> None:
    user, group = os.getuid(), os.getgid()
    _call("unshare", _NEW_USER_AND_MOUNTS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, content in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(content)
    _call("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)
    _set_read_only("/", False)


def _namespaces_work() -> bool:
    """Tried in a child, since there is no way back from one that half works."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        _enter_namespaces()
    except OSError:
        os._exit(1)
    os._exit(0)


def _set_read_only(path: str, is_read_only: bool = True) -> None:
    _call("syscall", _MOUNT_SETATTR, -100, os.fsencode(path), 0, struct.pack("4Q", is_read_only, 0, 0, 0), 32)


def _cover(levels: dict[str, int]) -> None:
    cwd = os.getcwd()
    _enter_namespaces()
    nested = [path for path in levels if any(path.startswith(each.rstrip("/") + "/") for each in levels)]
    folders = set(filter(os.path.isdir, nested))
    sources = {path: os.open(path, _O_PATH) for path in nested if levels[path]}
    for path in nested:
        if path in folders:
            os.makedirs(path, exist_ok=True)
        elif not os.path.exists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.close(os.open(path, os.O_CREAT))
        if path in folders and not levels[path]:
            _call("mount", b"tmpfs", os.fsencode(path), b"tmpfs", 0, None)
        else:
            source = f"/proc/self/fd/{sources[path]}" if levels[path] else os.devnull
            _call("mount", source.encode(), os.fsencode(path), None, _BIND | _RECURSIVE, None)
    for path in nested:
        if levels[path] < _WRITE:
            _set_read_only(path)
    os.chdir(cwd)


def _allow(ruleset: int, path: str, rights: int) -> None:
    with suppress(FileNotFoundError, PermissionError):
        descriptor = os.open(path, _O_PATH)
        if rights := rights if os.path.isdir(path) else rights & _FILE_RIGHTS:
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)


def _allow_around_parts(ruleset: int, levels: dict[str, int], path: str, level: int) -> None:
    least = min([level, *_inside(levels, path)])
    _allow(ruleset, path, _RIGHTS[least] | _LIST)
    if least < level:
        for entry in os.scandir(path):
            if entry.path not in levels and not entry.is_symlink():
                _allow_around_parts(ruleset, levels, entry.path, level)


def _filter_sockets(network: bool) -> None:
    """Landlock itself stops neither UDP nor a local service's socket file."""
    machine, socket_call = _MACHINES[os.uname().machine]
    load, equals, at_least, give = 0x20, 0x15, 0x35, 0x06
    allow, refuse = 0x7FFF0000, 0x50000 | 13
    program = [
        (load, 0, 0, 4),
        (equals, 0, 7, machine),
        (load, 0, 0, 0),
        (at_least, 5, 0, 0x40000000),
        (equals, 4, 0, _IO_URING_SETUP),
        (equals, 0, 4, socket_call),
        (load, 0, 0, 16),
        (equals, 2 * network, 0, 2),  # IPv4
        (equals, 1 * network, 0, 10),  # IPv6
        (give, 0, 0, refuse),
        (give, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    _call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def _confine(levels: dict[str, int], network: bool, may_mount: bool) -> None:
    has_parts = any(inner < level for path, level in levels.items() for inner in _inside(levels, path))
    is_covered = has_parts and may_mount and _namespaces_work()
    if is_covered:
        _cover(levels)
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if _version() >= 6 else 0
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("3Q", _ALL_RIGHTS, 0, scopes), 24, 0)
    for path, level in levels.items():
        if level:
            _allow_around_parts(ruleset, {} if is_covered else levels, path, level)
    for device in _DEVICES:
        _allow(ruleset, device, _FILE_RIGHTS)
    _allow(ruleset, "/proc", _RIGHTS[_READ])
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    _filter_sockets(network)


def _main(plan_file: str, *argv: str) -> None:
    import signal

    with open(plan_file) as file:
        plan = json.load(file)
    os.unlink(plan_file)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        _confine(plan["levels"], plan["network"], plan["mounts"])
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"cannot start {argv[0]} in the sandbox: {error.strerror}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


if __name__ == "__main__":
    _main(*sys.argv[1:])
