"""Finding the user's functions, always from their source files."""

import _frozen_importlib as bootstrap
import _frozen_importlib_external as machinery
import _imp
import _thread
import os
import sys
lazy import inspect
lazy from annotationlib import Format
lazy from collections.abc import Callable
lazy from types import CodeType, ModuleType
lazy from typing import Any

from .failures import CallFailure, nearest


class _SourceOnlyLoader(machinery.SourceFileLoader):
    """A .pyc passes for fresh after an edit that keeps the file's size and its time to the second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class Functions:
    def __init__(self, root: str, folder: str) -> None:
        self._root = root
        self._folders = list(dict.fromkeys([folder, root]))
        self._found: dict[str, Callable[..., Any]] = {}
        self._lock = _thread.allocate_lock()
        sys.path[:0] = self._folders
        sys.path_hooks.insert(0, self._project_finder)
        for path in list(sys.path_importer_cache):
            if self._is_in_project(path):
                del sys.path_importer_cache[path]

    def find(self, reference: str) -> Callable[..., Any]:
        if reference not in self._found:
            with self._lock:
                # An earlier step may have written a module since its folder was listed.
                for finder in list(sys.path_importer_cache.values()):
                    if isinstance(finder, machinery.FileFinder):
                        finder.invalidate_caches()
                source, _, name = reference.rpartition(":")
                module = self._file(source) if source.endswith(".py") else _module(source)
                self._found[reference] = _function(module, source, name)
        return self._found[reference]

    def forget(self) -> None:
        self._found.clear()

    def _is_in_project(self, path: str) -> bool:
        path = os.path.abspath(path) + os.sep
        is_installed = "/site-packages/" in path or path.startswith(os.path.dirname(os.__file__) + os.sep)
        return not is_installed and any(path.startswith(folder + os.sep) for folder in self._folders)

    def _project_finder(self, path: str) -> machinery.FileFinder:
        if not (self._is_in_project(path) and os.path.isdir(path)):
            raise ImportError(path)
        extensions = (machinery.ExtensionFileLoader, _imp.extension_suffixes())
        return machinery.FileFinder(path, extensions, (_SourceOnlyLoader, [".py"]))

    def _file(self, source: str) -> ModuleType:
        path = os.path.normpath(os.path.join(self._root, source))
        folder, stem = os.path.split(path.removesuffix(".py"))
        package = os.path.relpath(folder, self._root).split(os.sep)
        if all(map(str.isidentifier, [*package, stem])) and os.path.exists(f"{folder}/__init__.py"):
            top = os.path.join(self._root, package[0])
            if _is_free(package[0], f"{top}/__init__.py") and stem != package[0]:
                return _module(".".join(package if stem == "__init__" else [*package, stem]))
        name = stem if _is_free(stem, path) else f"_project_{stem.replace('.', '_')}"
        if name not in sys.modules:
            # The stubs ask for `load_module`, which loaders no longer have.
            loader: Any = _SourceOnlyLoader(name, path)
            spec = machinery.spec_from_file_location(name, path, loader=loader)
            assert spec and spec.loader
            sys.modules[name] = bootstrap.module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[name])
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def check_arguments(function: Callable[..., Any], reference: str, arguments: dict[str, Any]) -> None:
    """Raise if a `TypeError` came from calling with these arguments, and not from the function's own work."""
    try:
        # A hint may name what is imported only for type checkers.
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    except TypeError, ValueError:
        return
    try:
        signature.bind(**arguments)
    except TypeError as error:
        shown = signature.format(quote_annotation_strings=False)
        fix = f"make `with` fit its parameters: {shown}"
        for name in arguments.keys() - signature.parameters.keys():
            if meant := nearest(name, [known for known in signature.parameters if known not in arguments]):
                fix = f"write `{meant}` for `{name}` in `with`; its parameters are {shown}"
        raise CallFailure(f"{reference} cannot take these arguments: {error}", fix) from None


def _is_free(name: str, path: str) -> bool:
    """Whether this file can be the module of this name without displacing another."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) == path
    return "." not in name and name not in sys.stdlib_module_names


def _module(name: str) -> ModuleType:
    try:
        __import__(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        fix = f"name a file of the project, as in `job.py:main`, or install the module for {sys.executable}"
        raise CallFailure(f"there is no module `{name}`", fix) from None
    return sys.modules[name]


def _function(module: ModuleType, source: str, name: str) -> Any:
    found: Any = module
    try:
        for part in name.split("."):
            found = getattr(found, part)
    except AttributeError:
        offered = [
            key
            for key, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__ and key[0] != "_"
        ]
        if meant := nearest(name, offered):
            fix = f"did you mean `{meant}`?"
        else:
            fix = f"it has: {', '.join(offered[:20])}" if offered else f"define it there: `def {name}(...):`"
        raise CallFailure(f"{source} has no function `{name}`", fix) from None
    if not callable(found):
        raise CallFailure(
            f"`{name}` in {source} is of type {type(found).__name__}, not a function", "name a function"
        )
    return found
