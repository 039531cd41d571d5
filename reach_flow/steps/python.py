"""The `python` step: a call to one of the user's functions."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from os.path import normpath
from pathlib import Path
from typing import Any, ClassVar

from msgspec import field

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind
from reach_flow.core.values import Json, brief
from reach_flow.system.code import CodeDigests, find_module
from reach_flow.system.python_pool import Function, PythonPool

_LONGEST_PATH = 1024


class Python(StepKind, frozen=True, kw_only=True):
    """Call `file.py:function` or `module:function` with the arguments in `with`. Outputs what it returns."""

    function: str
    arguments: dict[str, Json] = field(name="with", default_factory=dict)

    shorthand: ClassVar[str] = "function"
    beside: ClassVar[tuple[str, ...]] = ("with",)
    changes_world: ClassVar[bool] = True
    travels: ClassVar[bool] = True

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterable[SettingFault]:
        if "function" not in known:
            return ()
        try:
            source = _source(known["function"])
            if source.endswith(".py") and not ctx.may_exist(source):
                raise _missing(source, ctx.root)
        except StepError as error:
            return [SettingFault("function", error.message, error.fix)]
        return ()

    @classmethod
    def warm_up(cls, service: Callable[[type[PythonPool]], PythonPool]) -> None:
        service(PythonPool).warm_up()

    def basis(self, ctx: StepContext) -> Basis:
        fingerprint: dict[str, Json] = {"its function": self.function, "`with`": self.arguments}
        if ctx.declared_env:
            fingerprint["`env`"] = dict(ctx.declared_env)
        fingerprint.update(code := self._code(ctx, ctx.moment))
        return Basis(fingerprint, names=_possible_paths(self.arguments), code=code)

    async def run(self, ctx: StepContext) -> Outcome:
        # The first attempt follows `basis` at once. Before another, the file may have been put right.
        root, code = ctx.root, ctx.fresh_code or self._code(ctx)
        file, folder = _place(self.function, root)
        if file and not code:
            raise _missing(_source(self.function), root)
        output = await ctx.service(PythonPool).call(
            Function(self.function, root, folder, ctx.environment, code),
            self.arguments,
            isolated=ctx.isolated,
            is_alone=ctx.is_alone,
            max_output=ctx.max_output,
            log=ctx.log,
        )
        return Outcome(output)

    def _code(self, ctx: StepContext, moment: int | None = None) -> Mapping[str, str]:
        root = ctx.root
        file = _place(self.function, root)[0] or find_module(_source(self.function), root)
        return ctx.service(CodeDigests).of_file(file, root, moment) if file else {}


@lru_cache(maxsize=1024)
def _source(reference: str) -> str:
    """The file or module that a well-formed reference names."""
    source, _, name = reference.rpartition(":")
    if _is_dotted_name(name) and "\0" not in source and (source.endswith(".py") or _is_dotted_name(source)):
        return source
    if reference.endswith(".py"):
        fix = f"add the function, as in `{reference}:main`; for a whole script, use `run: python {reference}`"
    else:
        fix = "write `file.py:function` or `module:function`, and give its arguments in `with`"
    raise StepError(f"{brief(reference)} does not name a function", fix=fix, permanent=True)


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


@lru_cache(maxsize=1024)
def _place(reference: str, root: Path) -> tuple[Path | None, Path]:
    """The file, unless a module is named, and the folder to import from besides the root."""
    source = _source(reference)
    if not source.endswith(".py"):
        return None, root
    file = Path(normpath(root / source))
    return file, root if file.parent == root else file.parent


def _missing(source: str, root: Path) -> StepError:
    return StepError(
        f"{source} does not exist",
        fix=f"paths start at the project root, {root}",
        permanent=True,
        happened=False,
    )


def _possible_paths(arguments: dict[str, Json]) -> list[str]:
    texts: dict[str, None] = {}
    waiting: list[Iterable[Json]] = [arguments.values()]
    while waiting:
        for value in waiting.pop():
            if isinstance(value, str):
                if 0 < len(value) <= _LONGEST_PATH and "\n" not in value and "\0" not in value:
                    texts[value] = None
            elif isinstance(value, dict):
                waiting.append(value.values())
            elif isinstance(value, list):
                waiting.append(value)
    return list(texts)
