"""A durable workflow engine: run the same command again, and it does only what is left."""

from reach_flow.core.lazy import lazy_names

# Every command and Python worker imports this file, so it does without even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from reach_flow.control.requests import RunResult as RunResult
    from reach_flow.core.errors import NotFound as NotFound
    from reach_flow.core.errors import ReachFlowError as ReachFlowError
    from reach_flow.core.errors import SessionBusy as SessionBusy
    from reach_flow.core.errors import StoreError as StoreError
    from reach_flow.core.errors import UsageError as UsageError
    from reach_flow.library.langchain import as_langchain_tool as as_langchain_tool
    from reach_flow.library.runs import aresume as aresume
    from reach_flow.library.runs import arun as arun
    from reach_flow.library.runs import plan as plan
    from reach_flow.library.runs import resume as resume
    from reach_flow.library.runs import run as run
    from reach_flow.library.runs import validate as validate
    from reach_flow.library.sessions import approve as approve
    from reach_flow.library.sessions import cancel as cancel
    from reach_flow.library.sessions import fork as fork
    from reach_flow.library.sessions import logs as logs
    from reach_flow.library.sessions import output as output
    from reach_flow.library.sessions import reject as reject
    from reach_flow.library.sessions import resolve as resolve
    from reach_flow.library.sessions import sessions as sessions
    from reach_flow.library.sessions import show as show
    from reach_flow.library.sessions import usage as usage
    from reach_flow.tools.decorator import tool as tool

_NAMES_IN = {
    "library.runs": "run arun resume aresume plan validate",
    "library.sessions": "sessions show output logs usage approve reject resolve cancel fork",
    "library.langchain": "as_langchain_tool",
    "control.requests": "RunResult",
    "core.errors": "ReachFlowError UsageError NotFound SessionBusy StoreError",
    "tools.decorator": "tool",
}
__all__ = " ".join(_NAMES_IN.values()).split()
if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, _NAMES_IN)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
