"""Digests of the user's code: a file and the project's own modules that it imports."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
lazy import ast
lazy import warnings

from msgspec import Struct

_Stamp = tuple[int, int, int, int] | None
# File times are coarse, so a file changed this recently can change again and keep its stamp.
_SETTLING_NANOSECONDS = 20_000_000


class _Survey(Struct):
    digests: dict[str, str]
    stamps: list[tuple[str, _Stamp]]
    absent: list[str]
    """Where a step may yet write a module that is imported."""
    checked_at: int = -1

    def is_current(self) -> bool:
        for name, stamp in self.stamps:
            if _stamp(name) != stamp:
                return False
        return not (self.absent and any(os.access(name, os.F_OK) for name in self.absent))


class CodeDigests:
    """The service that remembers digests for one run, for as long as their files stay the same."""

    def __init__(self) -> None:
        self._surveys: dict[tuple[Path, Path], _Survey] = {}
        self._imports: dict[str, list[tuple[int, str]]] = {}

    def of_file(self, path: Path, root: Path, moment: int | None = None) -> dict[str, str]:
        """Digests by root-relative name, empty if there is no such file. Do not change the result.

        Calls that give the same `moment` share one look at the files.
        """
        survey = self._surveys.get((path, root))
        if survey and (survey.checked_at == moment or survey.is_current()):
            survey.checked_at = -1 if moment is None else moment
            return survey.digests
        settled = time.time_ns() - _SETTLING_NANOSECONDS
        survey = self._survey(os.path.abspath(root / path), os.path.abspath(root))
        if not any(stamp and settled < stamp[0] <= time.time_ns() for _, stamp in survey.stamps):
            self._surveys[path, root] = survey
        return survey.digests

    def interrupt(self, signal_number: int) -> None:
        """Nothing runs here."""

    async def close(self) -> None:
        self._surveys.clear()

    def _survey(self, entry: str, root: str) -> _Survey:
        folders = list(dict.fromkeys([os.path.dirname(entry), root]))
        stamps: dict[str, _Stamp] = {}
        digests: dict[str, str] = {}
        awaited: set[str] = set()
        waiting = [entry]
        while waiting:
            file = waiting.pop()
            if file in stamps:
                continue
            stamps[file] = _stamp(file)
            source = _content(file)
            if source is None:
                continue
            digest = digests[os.path.relpath(file, root)] = sha256(source).hexdigest()
            if not _is_python(file, source):
                continue
            if digest not in self._imports:
                self._imports[digest] = list(_imports(source))
            waiting += _enclosing_packages(file, root)
            for level, module in self._imports[digest]:
                bases = [os.path.normpath(os.path.join(file, *[".."] * level))] if level else folders
                for base in bases:
                    places = list(_files_of(module.split("."), base))
                    waiting += places
                    if level or module.partition(".")[0] not in sys.stdlib_module_names:
                        awaited.update(places)
        found = [(name, stamp) for name, stamp in stamps.items() if stamp or name == entry]
        absent = [name for name, stamp in stamps.items() if not stamp and name in awaited]
        return _Survey(dict(sorted(digests.items())), found, absent)


def find_module(name: str, root: Path) -> Path | None:
    """The project's file for a dotted module name. For a package, that is its `__init__.py`."""
    parts = name.split(".")
    if all(part.isidentifier() for part in parts):
        stem = os.path.join(root, *parts)
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if os.path.isfile(file):
                return Path(file)
    return None


def _stamp(name: str) -> _Stamp:
    try:
        status = os.stat(name)
    except OSError, ValueError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def _content(file: str) -> bytes | None:
    try:
        if os.path.isfile(file):
            with open(file, "rb") as stream:
                return stream.read()
    except OSError:
        pass
    return None


def _is_python(file: str, source: bytes) -> bool:
    return file.endswith(".py") or (source.startswith(b"#!") and b"python" in source[:200].split(b"\n")[0])


def _enclosing_packages(file: str, root: str) -> Iterator[str]:
    folder = os.path.dirname(file)
    while folder.startswith(root + os.sep) and os.path.isfile(init := f"{folder}/__init__.py"):
        yield init
        folder = os.path.dirname(folder)


def _files_of(parts: Sequence[str], folder: str) -> Iterator[str]:
    """Where the module, and each package above it, can be."""
    for part in parts:
        if not part:
            yield f"{folder}/__init__.py"
            continue
        folder = os.path.join(folder, part)
        yield f"{folder}.py"
        yield f"{folder}/__init__.py"
        if not os.path.isdir(folder):
            return


def _imports(source: bytes) -> Iterator[tuple[int, str]]:
    """Each name that may be a module, with the number of dots before it."""
    if b"import" not in source:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from ((0, alias.name) for alias in names)
            case ast.ImportFrom(module, names, level):
                yield level, module or ""
                prefix = f"{module}." if module else ""
                yield from ((level, prefix + alias.name) for alias in names if alias.name != "*")
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ) if all(part.isidentifier() for part in name.split(".")):
                yield 0, name
