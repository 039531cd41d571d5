"""Finds the files that a glob matches."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from reach_flow.core.errors import StepError


def tidy(pattern: str) -> str:
    return os.path.normpath(os.path.expanduser(pattern))


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def files_under(root: Path, pattern: str) -> Iterator[str]:
    """Like `find_files`, and a folder stands for all that is in it."""
    return find_files(root, os.path.join(pattern, "**") if os.path.isdir(root / pattern) else pattern)


def find_files(root: Path, pattern: str) -> Iterator[str]:
    if os.path.isfile(root / pattern):
        yield pattern
    else:
        yield from _expand(root, "/" if pattern.startswith("/") else "", pattern.strip("/").split("/"))


def _expand(root: Path, folder: str, parts: list[str]) -> Iterator[str]:
    """As a shell would, except that `**` follows no links, which can form a circle, and that a folder
    whose name only looks like a pattern, such as `[2027]`, is taken as named."""
    part, rest = parts[0], parts[1:]
    named = os.path.join(folder, part)
    if rest and os.path.isdir(root / named):
        yield from _expand(root, named, rest)
        return
    try:
        with os.scandir(root / folder) as listing:
            entries = [entry for entry in listing if part.startswith(".") or not entry.name.startswith(".")]
    except FileNotFoundError, NotADirectoryError:
        return
    except OSError as error:
        raise StepError(f"cannot list {folder or root}: {error.strerror}", fix="narrow the pattern") from None
    if part == "**":
        yield from _expand(root, folder, rest or ["*"])
    for entry in entries:
        path = os.path.join(folder, entry.name)
        if part == "**":
            yield from _expand(root, path, parts) if entry.is_dir(follow_symlinks=False) else ()
        elif fnmatchcase(entry.name, part):
            yield from _expand(root, path, rest) if rest else [path] * entry.is_file()
