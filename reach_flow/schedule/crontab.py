"""The user's crontab. A line of ours ends in a mark, and every other byte is left as it is."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from reach_flow.core.errors import ReachFlowError, UsageError

_MARK = " # reach-flow:"
_LONGEST_COMMAND_BYTES = 990
_NONE_YET = re.compile(rb"no crontab for|can't open '[^']*': No such file", re.IGNORECASE)


def line_for(script: Path, key: str) -> str:
    """Every minute, since `run` knows what is due: cron's own time zone then does not matter."""
    command = f"/bin/sh {shlex.quote(str(script))}".replace("%", r"\%") + _MARK + key
    # Crons disagree about backslashes.
    if re.search(r"[\\\n\r]", str(script)) or len(os.fsencode(command)) > _LONGEST_COMMAND_BYTES:
        raise UsageError(
            f"cron cannot take the path {str(script)!r}",
            fix="use --state DIR with a shorter path that has no backslash or line break",
        )
    return f"* * * * * {command}"


def installed_keys() -> set[str]:
    return {key for line in _read() if not line.lstrip().startswith("#") and (key := _key_of(line))}


def put(key: str, line: str | None) -> bool:
    """Add or replace the line with this key, or remove it with None. Says whether that was a change."""
    before = _read()
    place = next((place for place, each in enumerate(before) if _key_of(each) == key), len(before))
    after = [each for each in before if _key_of(each) != key]
    after[place:place] = [line] if line else []
    if after != before:
        done = _crontab("-", os.fsencode("".join(f"{each}\n" for each in after)))
        if done.returncode:
            raise ReachFlowError(f"cannot write the crontab: {_reason(done)}", fix="--print shows the line")
    return after != before


def _key_of(line: str) -> str | None:
    found = re.search(rf"{_MARK}([0-9a-f]+)\s*$", line)
    return found[1] if found else None


def _read() -> list[str]:
    done = _crontab("-l")
    if done.returncode and not _NONE_YET.search(done.stderr):
        raise ReachFlowError(
            f"cannot read the crontab, so it was left alone: {_reason(done)}",
            fix="make `crontab -l` work, or use --print or --systemd",
        )
    return os.fsdecode(done.stdout).removesuffix("\n").split("\n") if done.stdout else []


def _crontab(argument: str, text: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        # In English, to tell a missing crontab from an unreadable one.
        environment = {**os.environ, "LC_ALL": "C"}
        return subprocess.run(["crontab", argument], input=text, capture_output=True, env=environment)
    except OSError as error:
        raise UsageError(
            f"cannot run `crontab`: {error.strerror}", fix="install cron, or use --systemd"
        ) from None


def _reason(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}"
