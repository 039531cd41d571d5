"""What to tell the user when a `run` step's program fails or cannot start."""

import errno
import signal
from pathlib import Path

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json, brief

_DETAIL_LINES = 20
_DETAIL_CHARACTERS = 4000
_TOO_LONG = "pass a long value through `stdin`, or name the file that holds it: `steps.ID.output_file`"
_NOT_FOUND = "check the program's name, and that it is installed and on PATH"
_NOT_EXECUTABLE = "make it executable (`chmod +x`) with a `#!` line, or name its interpreter before it"
_NOT_DELIVERED = (
    "the shell could not read the step's values from descriptor 3; "
    "move a wrapper such as `sudo` from `shell` into the script"
)
_STOPPED_EARLY = (
    "the script ends at the first command that fails, as `grep` does with no match and `((i++))` at 0; "
    "to go on, add `|| true`"
)


def exit_failure(
    code: int, output: str, extras: dict[str, Json], starts_with_value: bool, stops_early: bool
) -> StepError:
    stderr = extras["stderr"]
    fix = ""
    if "rgument list too long" in stderr[-_DETAIL_CHARACTERS:]:
        fix = _TOO_LONG
    elif "/dev/fd/3: " in stderr[:_DETAIL_CHARACTERS]:
        fix = _NOT_DELIVERED
    elif code == 1 and stops_early and not stderr:
        fix = _STOPPED_EARLY
    elif code == 127 and starts_with_value:
        fix = f"{_NOT_FOUND}; a value is one word, so to run it as a script add `| raw`"
    elif code == 127:
        fix = _NOT_FOUND
    elif code == 126:
        fix = _NOT_EXECUTABLE
    elif code == 128 + signal.SIGPIPE:
        fix = "a command such as `head` closed a pipe early; to allow that, start with `set +o pipefail`"
    elif code in (-signal.SIGXCPU, 128 + signal.SIGXCPU):
        fix = "it used up its processor time; raise `limits.cpu`"
    elif code in (-signal.SIGKILL, 128 + signal.SIGKILL):
        fix = "if nobody killed it, the system may have run out of memory"
    cause = f"was killed by {_signal_name(-code)}" if code < 0 else f"failed with exit code {code}"
    return StepError(f"the command {cause}", fix=fix, detail=_end_of(stderr or output), extras=extras)


def start_failure(error: OSError, program: str, folder: Path, cwd: str | None) -> StepError:
    if not folder.is_dir():
        cause = "is not a folder" if folder.exists() else "does not exist"
        fix = "make it in an earlier step; a relative `cwd` starts at the project root"
        return StepError(f"`cwd`: {cwd or folder} {cause}", fix=fix)
    if error.errno == errno.E2BIG:
        cause = f"the arguments or `env` of {brief(program)} are too long for the system"
        return StepError(cause, fix=_TOO_LONG, permanent=True)
    if error.errno == errno.ENOENT and "/" in program and (folder / program).exists():
        fix = "check its `#!` line, and that its lines do not end in CR LF"
        return StepError(f"the interpreter of {brief(program)} was not found", fix=fix)
    if error.errno == errno.ENOENT:
        fix = "in a list, give each argument an element of its own" if " " in program else _NOT_FOUND
        return StepError(f"the program {brief(program)} was not found", fix=fix)
    fix = _NOT_EXECUTABLE if error.errno in (errno.EACCES, errno.ENOEXEC) else ""
    return StepError(f"cannot start {brief(program)}: {(error.strerror or str(error)).lower()}", fix=fix)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _end_of(text: str) -> str:
    """Whole lines where there are any, since a secret cut in two would not be masked."""
    lines = text[-_DETAIL_CHARACTERS:].split("\n")
    if len(text) > _DETAIL_CHARACTERS:
        lines = lines[1:] or ["..." + lines[0].partition(" ")[2]]
    return "\n".join(lines[-_DETAIL_LINES:])
