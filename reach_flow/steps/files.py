"""The `files` kind."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from msgspec import field, structs

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, Outcome, StepContext, StepKind


class Files(StepKind, frozen=True):
    """Output the sorted paths of the files that match a glob, or any of a list of them."""

    shorthand = "glob"
    always_shorthand = True

    glob: str | list[str]
    _paths: list[str] = field(default_factory=list)

    def resolve(self, ctx: StepContext) -> Self:
        patterns = [self.glob] if isinstance(self.glob, str) else self.glob
        patterns = [os.path.normpath(os.path.expanduser(pattern)) for pattern in patterns]
        found = {path for pattern in patterns for path in _find(ctx.root, pattern)}
        # A path that the session removed is only kept while some pattern could have found it.
        loose = [pattern.replace("**/", "*") for pattern in patterns]
        paths = [
            path
            for path in ctx.without_own_changes(list(found))
            if path in found or any(fnmatchcase(path, pattern) or path == pattern for pattern in loose)
        ]
        return structs.replace(self, _paths=sorted(paths))

    def basis(self, ctx: StepContext) -> Basis:
        for path in self._paths:
            if not path.isascii() and path != (shown := path.encode(errors="replace").decode()):
                raise StepError(
                    f"the name of {shown} is not valid UTF-8", fix="rename the file", permanent=True
                )
        return Basis({"the list of matching files": self._paths})

    async def run(self, ctx: StepContext) -> Outcome:
        if not self._paths:
            ctx.notice(f"no file matches {self.glob} (paths start at {ctx.root})")
        return Outcome(self._paths)


def _find(root: Path, pattern: str) -> Iterator[str]:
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
    except (FileNotFoundError, NotADirectoryError):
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
