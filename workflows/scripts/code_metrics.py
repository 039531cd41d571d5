"""Figures about one Python file, for `code-report.yaml`."""

import ast
import warnings
from pathlib import Path

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

# Dubious code in a measured file is no fault of the run.
warnings.simplefilter("ignore")


def measure(path: str) -> dict[str, str | int]:
    source = Path(path).read_bytes()
    row: dict[str, str | int] = {"file": path, "lines": len(source.splitlines())}
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError) as error:
        return row | {"problem": str(error)}
    functions = [node for node in nodes if isinstance(node, _FUNCTIONS)]
    return row | {
        "classes": sum(isinstance(node, ast.ClassDef) for node in nodes),
        "functions": len(functions),
        "documented": sum(ast.get_docstring(function) is not None for function in functions),
        "longest_function": max(((f.end_lineno or f.lineno) - f.lineno + 1 for f in functions), default=0),
    }
