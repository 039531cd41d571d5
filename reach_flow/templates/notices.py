"""How a template tells the run that a result is probably not what its writer meant."""

from collections.abc import Callable
from contextvars import ContextVar

from reach_flow.core.values import brief

listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
being_rendered: ContextVar[str] = ContextVar("being_rendered", default="")


def notice(what: str, fix: str) -> None:
    """Name no value in it, so that a loop says it once."""
    if tell := listener.get():
        tell(f"{what}, in {brief(being_rendered.get(), 100)}; {fix}")
