"""The path of a `read` or `write`, and what to say when the system refuses it."""

import errno
import os
from pathlib import Path

from reach_flow.core.errors import StepError
from reach_flow.core.names import nearest

_FIXES = {
    errno.EACCES: "check the permissions of the file and its folder",
    errno.EISDIR: "give the path of a file",
    errno.ENOTDIR: "a part of the path is a file, not a folder",
    errno.EEXIST: "a part of the path is a file, not a folder",
    errno.ENOSPC: "free some disk space and run again",
    errno.EDQUOT: "free some disk space and run again",
}


def expanded(path: str) -> str:
    """The path with `~` spelled out."""
    if not path.strip() or "\0" in path:
        raise StepError("`path` is empty or holds a null character", fix="give a file's path", permanent=True)
    return os.path.expanduser(path)


def file_error(verb: str, name: str, error: OSError) -> StepError:
    cause = "it is a folder" if error.errno == errno.EISDIR else (error.strerror or str(error)).lower()
    return StepError(f"cannot {verb} {name}: {cause}", fix=_FIXES.get(error.errno or 0, ""))


def missing_file(root: Path, name: str) -> StepError:
    fix = f"check the path; a relative one starts at {root}"
    if "\\" in name:
        fix = "separate folders with /, not \\"
    elif "*" in name:
        fix = "`read` takes one file, not a pattern: read each in a `for_each`"
    elif similar := _similar_path(root, Path(expanded(name))):
        fix = f'did you mean "{similar}"?'
    return StepError(f"{name} does not exist", fix=fix)


def _similar_path(root: Path, path: Path) -> Path | None:
    """The path with each part that is missing replaced by the nearest name in its folder."""
    found = Path()
    for part in path.parts:
        if not (root / found / part).exists():
            try:
                closest = nearest(part, os.listdir(root / found))
            except OSError:
                return None
            if not closest:
                return None
            part = closest[0]
        found /= part
    return found if found != path else None
