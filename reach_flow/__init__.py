"""A durable workflow engine: run the same command again, and it does only what is left."""

# Every command and Python worker imports this file, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from reach_flow.tools.decorator import tool as tool

_MODULE_OF = {
    "tool": "reach_flow.tools.decorator",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(_MODULE_OF[name], fromlist=[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULE_OF})
