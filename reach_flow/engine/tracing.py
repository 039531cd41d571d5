"""Tells a run's tracer where the walk goes in and comes out."""

from collections.abc import Awaitable, Callable

from reach_flow.core.events import Entered, Left
from reach_flow.engine.results import Result
from reach_flow.engine.visit import Visit
from reach_flow.workflow.definition import Leaf


async def traced(visit: Visit, part: str, walk: Callable[[Visit], Awaitable[Result]]) -> Result:
    trace, status, error = visit.run.trace, "unfinished", None
    assert trace
    trace(_entered(visit, part))
    try:
        result = await walk(visit)
        status = "waiting" if visit.address in visit.run.waiting else result.status
        if result.failure and result.failure.address == visit.address and not _may_quote_a_model(visit):
            error = result.failure.fault.message
        return result
    finally:
        trace(Left(visit.address, status, visit.role == "work", visit.in_loop, error))


def _entered(visit: Visit, part: str) -> Entered:
    step, name = visit.step, visit.pattern
    kind = step.body.kind.__name__.lower() if isinstance(step.body, Leaf) else "group"
    if part == "step" and step.loop:
        kind = "for_each"
    elif part != "round" and step.until is not None:
        kind = "repeat"
    if part == "step" and visit.since is not None and visit.parent:
        if name.endswith("#"):
            part = "turn"
        elif name.endswith("[]"):
            part, name = "tool", name[len(visit.parent.pattern) + 1 : -2]
    return Entered(visit.address, part, name, kind)


def _may_quote_a_model(visit: Visit) -> bool:
    """Its error could hold a prompt, a reply or a tool's arguments. A loop or group repeats others."""
    body = visit.step.body
    is_plain = isinstance(body, Leaf) and not body.kind.calls_model and body.kind.__name__ != "Tool"
    return not is_plain or visit.since is not None or visit.role == "loop"
