"""The Jinja environment: no clock, no randomness, no way to change a value."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, Undefined, UndefinedError, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing

from reach_flow.templates import numbers
from reach_flow.templates.filters import FILTERS, bounded_range, text
from reach_flow.templates.lookup import MISSING, describe_missing, member

_METHOD_MARK = "()"
_MAPPING_METHODS = {"get", "items", "keys", "values"}
_LAZY_FILTERS = "batch items map reject rejectattr select selectattr slice unique"


class NothingThere(UndefinedError):
    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix


class _Absent(StrictUndefined):
    """Fails on any use but `default` and `is defined`. Its message is only worked out then."""

    __slots__ = ()

    def _fail_with_undefined_error(self, *args: Any, **kwargs: Any) -> Any:
        if (self._undefined_hint or "").endswith("sequence was empty."):
            raise NothingThere("the list is empty", "say what to give then, with `| default(...)`")
        if self._undefined_hint or self._undefined_obj is missing:
            raise NothingThere(self._undefined_message)
        raise NothingThere(*describe_missing(self._undefined_obj, self._undefined_name))

    __iter__ = __str__ = __repr__ = __len__ = __eq__ = __ne__ = __bool__ = _fail_with_undefined_error
    __hash__ = __contains__ = __int__ = __float__ = __call__ = _fail_with_undefined_error
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _fail_with_undefined_error
    __lt__ = __le__ = __gt__ = __ge__ = __truediv__ = __rtruediv__ = _fail_with_undefined_error


class _Generator(CodeGenerator):
    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        # So that `row.items` is the column of that name, and `row.items()` the method.
        if isinstance(node.node, nodes.Getattr):
            node.node.attr = _METHOD_MARK + node.node.attr.removeprefix(_METHOD_MARK)
        super().visit_Call(node, frame, forward_caller=forward_caller)

    def _output_child_to_const(self, node: nodes.Expr, frame: Frame, finalize: Any) -> str:
        # Jinja would work a constant out by Python's rules, not by ours.
        if not isinstance(node, nodes.TemplateData):
            raise nodes.Impossible
        return super()._output_child_to_const(node, frame, finalize)

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        # `~` writes values as JSON, like the rest of a template, not as Python would.
        for position, part in enumerate(node.nodes):
            self.write("(" if position == 0 else " + ")
            self.write("environment.finalize(")
            self.visit(part, frame)
            self.write(")")
        self.write(")")

    def visit_Add(self, node: nodes.BinExpr, frame: Frame) -> None:
        if not self._wrote_checked("+", node.left, node.right, frame):
            super().visit_Add(node, frame)

    def visit_Mul(self, node: nodes.BinExpr, frame: Frame) -> None:
        if not self._wrote_checked("*", node.left, node.right, frame):
            super().visit_Mul(node, frame)

    def visit_Compare(self, node: nodes.Compare, frame: Frame) -> None:
        if node.ops[1:] or not self._wrote_checked(node.ops[0].op, node.expr, node.ops[0].expr, frame):
            super().visit_Compare(node, frame)

    def _wrote_checked(self, name: str, left: nodes.Expr, right: nodes.Expr, frame: Frame) -> bool:
        # Quotes, as in `"0" * 3`, show that text is meant.
        is_quoted = any(isinstance(side, nodes.Const) and type(side.value) is str for side in (left, right))
        if is_quoted and name not in numbers.EQUALITIES:
            return False
        self.write(f"environment.operators[{name!r}](")
        self.visit(left, frame)
        self.write(", ")
        self.visit(right, frame)
        self.write(")")
        return True


class Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _Generator
    operators = numbers.OPERATORS

    def __init__(self, **options: Any) -> None:
        super().__init__(undefined=_Absent, finalize=text, optimized=False, **options)
        del self.filters["random"], self.globals["lipsum"]
        self.filters.update({name: _eager(self.filters[name]) for name in _LAZY_FILTERS.split()})
        self.filters.update({name: numbers.extreme(self.filters[name]) for name in ("min", "max")})
        self.filters.update(FILTERS, int=numbers.to_int, float=numbers.to_float)
        self.tests.update(numbers.TESTS)
        self.globals.update(range=bounded_range, null=None)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, Undefined):
            return obj
        if isinstance(argument, Undefined):
            return argument
        value = member(obj, argument)
        if value is not MISSING:
            return value
        if obj is None or isinstance(obj, Mapping | list | str | int | float):
            return self.undefined(obj=obj, name=argument)
        return super().getitem(obj, argument)

    def getattr(self, obj: Any, attribute: str) -> Any:
        method = attribute.removeprefix(_METHOD_MARK)
        if method == attribute or isinstance(obj, Undefined):
            return self.getitem(obj, attribute)
        if isinstance(obj, Mapping) and method not in _MAPPING_METHODS:
            return self.undefined(f"a template cannot call {method}() on a mapping")
        return super().getattr(obj, method)


def _eager(lazy_filter: Callable[..., Any]) -> Callable[..., Any]:
    """A generator is true even when it is empty, and has no length."""

    @wraps(lazy_filter)
    def eager(*args: Any, **kwargs: Any) -> list[Any]:
        return list(lazy_filter(*args, **kwargs))

    return eager
