"""The `files` kind."""

from fnmatch import fnmatchcase
from typing import Self

from msgspec import field, structs

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, Outcome, StepContext, StepKind
from reach_flow.system.globbing import find_files, tidy


class Files(StepKind, frozen=True):
    """Output the sorted paths of the files that match a glob, or any of a list of them."""

    shorthand = "glob"
    always_shorthand = True
    is_foreseeable = True

    glob: str | list[str]
    _paths: list[str] = field(default_factory=list)

    def resolve(self, ctx: StepContext) -> Self:
        patterns = [self.glob] if isinstance(self.glob, str) else self.glob
        patterns = [tidy(pattern) for pattern in patterns]
        found = {path for pattern in patterns for path in find_files(ctx.root, pattern)}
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
