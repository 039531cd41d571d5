"""Finds the `@tool` functions in the root's `tools/` by reading the files, which it never runs."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from reach_flow.core.errors import StepError

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class Found(Struct):
    references: dict[str, list[str]] = {}
    """Each `file.py:function` that has this name."""
    faults: list[str] = []
    """Why a tool may be missing."""

    def reference(self, name: str) -> str | None:
        references = self.references.get(name, [])
        if len(references) > 1:
            message = f'the tool "{name}" is defined twice: {" and ".join(references)}'
            raise StepError(message, fix='rename one, as in `@tool(name="other")`', permanent=True)
        return references[0] if references else None


def find_functions(root: Path) -> Found:
    found = Found()
    for path in sorted((root / "tools").rglob("*.py")):
        file = path.relative_to(root)
        if any(part.startswith(".") for part in file.parts):
            continue
        try:
            tools = _tools_in(path.read_bytes())
        except SyntaxError as error:
            found.faults.append(f"{file}:{error.lineno or 1} is not valid Python: {error.msg}")
        except (OSError, ValueError) as error:
            found.faults.append(f"cannot read {file}: {error}")
        else:
            for function, name, is_outermost in tools:
                if name is None or not _NAME.fullmatch(name):
                    rule = "up to 64 ASCII letters, digits, _ and -, in quotes"
                    found.faults.append(f"{file}:{function} needs a `name` of {rule}")
                elif not is_outermost:
                    found.faults.append(f"put `@tool` above the other decorators of {file}:{function}")
                else:
                    found.references.setdefault(name, []).append(f"{file}:{function}")
    return found


@lru_cache(maxsize=256)
def _tools_in(source: bytes) -> list[tuple[str, str | None, bool]]:
    """Each function, its tool's name if the source shows it, and whether `@tool` comes first."""
    if b"reach_flow" not in source:
        return []
    with warnings.catch_warnings(action="ignore"):
        statements = list(_top_level(ast.parse(source)))
    spellings = set(_decorator_spellings(statements))
    tools = []
    for node in statements:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            for decorator in node.decorator_list:
                call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
                if ast.unparse(call.func) in spellings:
                    tools.append((node.name, _name_in(call, node.name), decorator is node.decorator_list[0]))
    return tools


def _name_in(call: ast.Call, default: str) -> str | None:
    match next((keyword.value for keyword in call.keywords if keyword.arg == "name"), None):
        case None | ast.Constant(None):
            return default
        case ast.Constant(str(name)):
            return name
    return None


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _top_level(child)


def _decorator_spellings(statements: list[ast.AST]) -> Iterator[str]:
    for node in statements:
        match node:
            case ast.Import(names):
                yield from (f"{each.asname or each.name}.tool" for each in names if each.name == "reach_flow")
            case ast.ImportFrom("reach_flow", names):
                yield from (each.asname or "tool" for each in names if each.name in ("tool", "*"))
