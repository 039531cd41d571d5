"""Template files, which may include one another."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from jinja2 import FunctionLoader, meta

from reach_flow.core.errors import StepError
from reach_flow.core.source import Fault, Position, Source
from reach_flow.templates.jinja_template import BadSyntax, parse_template, rendering, too_deep
from reach_flow.templates.references import find_references
from reach_flow.templates.sandbox import Sandbox
from reach_flow.templates.template import BadTemplate, Reference, Scope


class PromptFiles(Sandbox):
    def __init__(self, root: Path, read_text: Callable[[Path], str]) -> None:
        super().__init__(loader=FunctionLoader(self._load))
        self._root = root
        self._read_text = read_text

    def render(self, path: str, scope: Scope) -> str:
        rendered: str = rendering(lambda names: self.get_template(path).render(names), scope, path)
        return rendered

    def inspect(
        self, path: str, seen: set[str], own_names: set[object]
    ) -> Iterator[Fault | tuple[Reference, Position]]:
        """The references and faults of a file and of those that it includes.

        A file whose name is only known later may read any step, so it counts as a reference to `steps`.
        """
        if path in seen:
            return
        seen.add(path)
        source = Source(path, self._read_text(self._root / path))
        whole = Position(source, 0, len(source.text))
        try:
            tree = parse_template(source.text, self)
            references = find_references(tree, self)
        except RecursionError:
            yield Fault(Position(source, 0), too_deep().message, too_deep().fix)
            return
        except BadSyntax as error:
            offset = sum(len(line) + 1 for line in source.text.split("\n")[: error.line_number - 1])
            yield Fault(Position(source, offset), error.message, error.fix)
            return
        except BadTemplate as error:
            yield Fault(whole.narrowed_to(error.near), error.message, error.fix)
            return
        # An included file sees the variables of the one that includes it.
        yield from ((reference, whole) for reference in references if reference.path[0] not in own_names)
        own_names = own_names | {reference.path[0] for reference in references if reference.optional}
        for name in meta.find_referenced_templates(tree):
            included = self.join_path(name, path) if name else None
            if included and (self._root / included).is_file():
                yield from self.inspect(included, seen, own_names)
            elif name and "ignore missing" not in source.text:
                fix = "an included file is looked for beside this one, then from the project root"
                yield Fault(whole.narrowed_to(name), f"{name} does not exist", fix)
            else:
                yield Reference(("steps",)), whole

    def join_path(self, template: str, parent: str) -> str:
        beside = os.path.normpath(os.path.join(os.path.dirname(parent), template))
        return beside if (self._root / beside).is_file() else template

    def _load(self, name: str) -> tuple[str, str, Callable[[], bool]] | None:
        path = self._root / name
        version = _version(path)
        if version is None:
            return None
        try:
            return self._read_text(path), name, lambda: _version(path) == version
        except OSError as error:
            raise StepError(f"cannot read {name}: {error.strerror}", permanent=True) from None


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size
