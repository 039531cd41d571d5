"""Reading sessions and deciding about them. Each returns what its command prints with `--json`."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, Literal, Unpack

from msgspec import UNSET

from reach_flow import api
from reach_flow.core.choices import STATUSES, USAGE_GROUPS
from reach_flow.core.names import listed
from reach_flow.library.arguments import checked
from reach_flow.library.runs import Where, as_data, place_of


@checked
def sessions(
    status: str | None = None, workflow: str | None = None, limit: int | None = 100, **where: Unpack[Where]
) -> list[dict[str, Any]]:
    """Newest first."""
    if status is not None and status not in STATUSES:
        raise ValueError(f"`status` is one of {listed(STATUSES)}, not {status!r}")
    if limit is not None and limit < 0:
        raise ValueError(f"`limit` cannot be negative, but is {limit}")
    return list(islice(api.list_sessions(place_of(where), status, workflow), limit))


@checked
def show(session: str, step: str | None = None, **where: Unpack[Where]) -> dict[str, Any]:
    with api.read_session(place_of(where), session) as reader:
        return reader.step(step) if step else reader.overview()


@checked
def output(session: str, step: str = "", **where: Unpack[Where]) -> Any:
    with api.read_session(place_of(where), session) as reader:
        return reader.output(step)


@checked
def logs(session: str, step: str = "", **where: Unpack[Where]) -> list[dict[str, Any]]:
    with api.read_session(place_of(where), session) as reader:
        return list(reader.logs(step))


@checked
def usage(
    session: str | None = None, by: str | Sequence[str] = "session", **where: Unpack[Where]
) -> list[dict[str, Any]]:
    groups = [by] if isinstance(by, str) else list(by)
    if not groups or not set(groups) <= set(USAGE_GROUPS):
        raise ValueError(f"`by` takes one or more of {listed(USAGE_GROUPS)}, not {by!r}")
    return api.usage(place_of(where), groups, session)


@checked
def approve(
    session: str,
    step: str = "",
    *,
    inputs: Mapping[str, Any] | None = None,
    by: str | None = None,
    comment: str | None = None,
    **where: Unpack[Where],
) -> list[dict[str, Any]]:
    with api.read_session(place_of(where), session) as reader:
        return api.decide(
            reader, step, api.Decision.made("approve", by, comment), as_data(dict(inputs or {}))
        )


@checked
def reject(
    session: str, step: str = "", *, by: str | None = None, comment: str | None = None, **where: Unpack[Where]
) -> list[dict[str, Any]]:
    with api.read_session(place_of(where), session) as reader:
        return api.decide(reader, step, api.Decision.made("reject", by, comment), {})


@checked
def resolve(
    session: str,
    step: str,
    how: Literal["done", "retry", "skip"],
    *,
    output: Any = None,
    by: str | None = None,
    comment: str | None = None,
    **where: Unpack[Where],
) -> list[str]:
    """Settle an unknown effect, or set a result by hand."""
    if how not in ("done", "retry", "skip"):
        raise ValueError(f'`how` is "done", "retry" or "skip", not {how!r}')
    with api.read_session(place_of(where), session) as reader:
        return api.resolve(
            reader, step, api.Decision.made(how, by, comment), as_data(output) if how == "done" else UNSET
        )


@checked
def cancel(session: str, *, by: str | None = None, comment: str | None = None, **where: Unpack[Where]) -> str:
    """Returns the session's status afterwards."""
    with api.read_session(place_of(where), session) as reader:
        return api.cancel(reader, api.Decision.made("cancel", by, comment))


@checked
def fork(session: str, new: str, **where: Unpack[Where]) -> None:
    with api.read_session(place_of(where), session) as reader:
        api.fork(reader, new)
