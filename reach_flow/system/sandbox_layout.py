"""What a sandbox shows: paths with their levels, where a deeper path overrules the folder around it."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from reach_flow.system.access import Access, Level, is_within

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/opt/homebrew", "/System")
_IN_ETC = (
    *("alternatives", "ld.so.cache", "localtime", "passwd", "group", "nsswitch.conf", "os-release"),
    *("hosts", "resolv.conf", "services", "protocols", "mime.types", "fonts"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust"),
)


def system_paths() -> list[str]:
    """What programs need in order to start, with this Python."""
    paths = (*_SYSTEM, *(f"/etc/{name}" for name in _IN_ETC), sys.prefix, sys.base_prefix)
    return [path for path in paths if os.path.exists(path)]


def lay_out(access: Access, scratch: str) -> dict[str, Level]:
    """Outer paths come first, and none is a link."""
    for rule in access.write:
        if access.level(rule.base) == Level.WRITE and not Path(rule.base).suffix:
            with suppress(OSError):
                os.makedirs(rule.base, exist_ok=True)
    system = {os.path.realpath(path) for path in system_paths()}
    levels = dict.fromkeys(system, Level.READ)
    starts = {rule.base for rule in (*access.read, *access.write)} | {access.session_dir}
    # A project may lie inside a system folder, as in /usr/src/app.
    starts |= {each for each in (access.root, access.state) if _inherited(levels, each)}
    for start in sorted(filter(os.path.exists, starts)):
        _survey(access, levels, system, start)
    levels[scratch] = Level.WRITE
    # A folder with a level of its own cannot be renamed, which would take its content out of a `deny`.
    for path in [path for path, level in levels.items() if level < Level.WRITE]:
        for folder in map(str, Path(path).parents):
            if folder not in levels and _inherited(levels, folder) == Level.WRITE:
                levels[folder] = Level.WRITE
    return dict(sorted(levels.items()))


def _inherited(levels: dict[str, Level], path: str) -> Level:
    return next((levels[each] for each in map(str, Path(path).parents) if each in levels), Level.NONE)


def _survey(access: Access, levels: dict[str, Level], system: set[str], start: str) -> None:
    waiting = [(start, os.path.isdir(start), _inherited(levels, start))]
    while waiting:
        path, is_folder, around = waiting.pop()
        level = max(access.level(path), Level.READ) if path in system else access.level(path)
        if level != around or path in system:
            levels[path] = level
        if path in system and not is_within(access.root, path):
            continue
        if is_folder and access.may_hold_allowed(path):
            with suppress(OSError), os.scandir(path) as entries:
                waiting += [(each.path, each.is_dir(), level) for each in entries if not each.is_symlink()]
