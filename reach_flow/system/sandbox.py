"""The command that runs a program in the sandbox that this machine has."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cache

from reach_flow.core.errors import StepError
from reach_flow.system import landlock
from reach_flow.system.access import Access, Level, is_within
from reach_flow.system.sandbox_layout import lay_out, system_paths

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"
_ISOLATED = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_SPECIAL_FOLDERS = ("--proc", "/proc", "--dev", "/dev")


@cache
def _bubblewrap() -> str | None:
    """Where it is, if it works: containers often forbid the namespaces that it needs."""
    program = shutil.which("bwrap")
    trial = [program or "", *_ISOLATED, "--ro-bind", "/", "/", *_SPECIAL_FOLDERS, "true"]
    return program if program and subprocess.run(trial, capture_output=True).returncode == 0 else None


def available() -> list[str]:
    """Best first."""
    if os.path.exists(_SANDBOX_EXEC):
        return ["sandbox-exec"]
    has_landlock = landlock.is_usable()
    return ["bubblewrap"] * bool(_bubblewrap()) + ["landlock", "landlock-only"] * has_landlock


def sandboxed(
    argv: Sequence[str], access: Access, network: bool, cwd: str, scratch: str, environment: Mapping[str, str]
) -> list[str]:
    wanted = environment.get("REACH_FLOW_SANDBOX")
    chosen = next((each for each in available() if not wanted or each == wanted), None)
    if chosen is None:
        raise StepError(
            f"this machine has no working sandbox{f' called {wanted}' if wanted else ''}, so nothing was run",
            fix="install bubblewrap (`apt install bubblewrap`), or use Linux 6.2 or later with Landlock on",
            permanent=True,
        )
    levels = lay_out(access, scratch)
    if chosen == "bubblewrap":
        return [*_bubblewrap_options(levels, network, os.path.realpath(cwd)), "--", *argv]
    if chosen == "sandbox-exec":
        return [_SANDBOX_EXEC, "-p", _profile(levels, network), *argv]
    # A file, since one argument may be too short for it. The launcher removes it.
    plan = os.path.join(scratch, "plan.json")
    with open(plan, "w") as file:
        json.dump({"levels": levels, "network": network, "mounts": chosen == "landlock"}, file)
    return [sys.executable, "-I", "-S", landlock.__file__, plan, *argv]


def _bubblewrap_options(levels: dict[str, Level], network: bool, cwd: str) -> list[str]:
    options = [_bubblewrap() or "", *_ISOLATED, *["--share-net"] * network]
    emptied = ["/"]
    for path, level in levels.items():
        if level:
            options += ["--bind" if level == Level.WRITE else "--ro-bind", path, path]
        elif os.path.isdir(path):
            options += ["--tmpfs", path]
            emptied.append(path)
        else:
            options += ["--ro-bind", os.devnull, path]
    for path in system_paths():
        if os.path.islink(path) and not any(is_within(path, shown) for shown in levels):
            options += ["--symlink", os.path.realpath(path), path]
    options += [*_SPECIAL_FOLDERS, "--dir", cwd, "--chdir", cwd]
    return options + [word for path in emptied for word in ("--remount-ro", path)]


def _profile(levels: dict[str, Level], network: bool) -> str:
    """A later rule overrules an earlier one."""
    rules = [
        '(version 1) (deny default) (import "system.sb")',
        "(allow process-exec process-fork file-read-metadata) (allow signal (target same-sandbox))",
        '(allow file-read* file-write-data (subpath "/dev/fd") (literal "/dev/null"))',
    ]
    if network:
        rules.append("(system-network) (allow network* (remote ip) (local ip))")
        rules.append('(allow network-outbound (literal "/private/var/run/mDNSResponder"))')
    for path, level in levels.items():
        place = f"(subpath {json.dumps(path, ensure_ascii=False)})"
        rules.append(f"({'allow' if level else 'deny'} file-read-data {place})")
        rules.append(f"({'allow' if level == Level.WRITE else 'deny'} file-write* {place})")
    return "\n".join(rules)
