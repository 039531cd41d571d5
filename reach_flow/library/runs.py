"""Running, resuming and planning."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

import msgspec

from reach_flow import api
from reach_flow.api import RunResult
from reach_flow.core.errors import UsageError
from reach_flow.core.events import Listener
from reach_flow.library.arguments import checked
from reach_flow.library.threads import Work, awaiting, blocking

type AnyPath = str | PathLike[str]


class Where(TypedDict, total=False):
    root: AnyPath | None
    """The project root, as `-C` gives it."""
    state: AnyPath | None


class Options(Where, total=False):
    """Each is the command line's option of the same name."""

    inputs: Mapping[str, Any] | None
    inputs_file: AnyPath | None
    inputs_from: Mapping[str, str] | None
    model: str | None
    new: bool
    schedule: str | None
    at: str | None
    cluster: str | None
    rerun: str | Sequence[str]
    keep: str | Sequence[str]
    retry_failed: bool
    until: str | None
    limit: int | None


@checked
def run(
    workflow: AnyPath,
    session: str | None = None,
    *,
    on_event: Listener | None = None,
    **options: Unpack[Options],
) -> RunResult:
    """Start or continue a session.

    A step that fails is a result with that `status`. Raises `UsageError` if nothing could run, `SessionBusy`
    if another run holds the session, and `StoreError` if the state cannot be used.
    """
    return blocking(_running(_request(workflow, session, options)), on_event)


@checked
async def arun(
    workflow: AnyPath,
    session: str | None = None,
    *,
    on_event: Listener | None = None,
    **options: Unpack[Options],
) -> RunResult:
    """`run`, without holding up the event loop. Cancelling it pauses the session."""
    return await awaiting(_running(_request(workflow, session, options)), on_event)


@checked
def resume(session: str, *, on_event: Listener | None = None, **options: Unpack[Options]) -> RunResult:
    """Continue a session, with the workflow file and inputs that it had."""
    return blocking(_running(api.request_to_resume(_request("", session, options))), on_event)


@checked
async def aresume(session: str, *, on_event: Listener | None = None, **options: Unpack[Options]) -> RunResult:
    return await awaiting(_running(api.request_to_resume(_request("", session, options))), on_event)


@checked
def plan(workflow: AnyPath, session: str | None = None, **options: Unpack[Options]) -> dict[str, Any]:
    """What `run` would do and why, as `plan --json` prints it."""
    request = _request(workflow, session, options)
    return blocking(lambda listener, stopper: api.plan_session(request))


@checked
def validate(workflow: AnyPath, model: str | None = None, **where: Unpack[Where]) -> None:
    """Raises `UsageError`, whose `faults` are all that is wrong with the file."""
    place = place_of(where)
    api.validate(workflow_path(workflow, place), place, model)


def place_of(where: Where) -> api.Place:
    root, state = where.get("root"), where.get("state")
    return api.Place(Path(root) if root else None, Path(state) if state else None)


def workflow_path(workflow: AnyPath, place: api.Place) -> Path:
    """From the caller's folder, or else from the root."""
    path = Path(workflow)
    return (place.root / path if place.root and not path.exists() else path).absolute()


def as_data(value: Any) -> Any:
    """Paths, dates, tuples and dataclasses become what JSON can hold."""

    def convert(unknown: Any) -> Any:
        if isinstance(unknown, PathLike):
            return str(unknown)
        raise UsageError(f"a {type(unknown).__name__} cannot be stored as JSON", fix="convert it first")

    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=convert))


def _running(request: api.RunRequest) -> Work[RunResult]:
    return lambda listener, stopper: api.run_session(request, listener, stopper)


def _request(workflow: AnyPath, session: str | None, options: Options) -> api.RunRequest:
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    given = {name: value for name, value in given.items() if name not in Where.__annotations__}
    flags = {name: given.pop(name) for name in api.Flags.__struct_fields__ if name in given}
    flags |= {name: [flags[name]] for name in ("rerun", "keep") if isinstance(flags.get(name), str)}
    if flags.get("limit", 1) < 1:
        raise ValueError(f"`limit` must be at least 1, not {flags['limit']}")
    given["inputs"] = as_data(dict(given.get("inputs", {})))
    if "inputs_file" in given:
        given["inputs_file"] = Path(given["inputs_file"])
    place = place_of(options)
    return api.RunRequest(
        workflow=workflow_path(workflow, place),
        session=session,
        place=place,
        flags=api.Flags(**flags),
        **given,
    )
