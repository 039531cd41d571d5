"""The routes under /api/sessions."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from msgspec import UNSET

from reach_flow import api, service
from reach_flow.core.choices import Status
from reach_flow.core.errors import ReachFlowError, UsageError
from reach_flow.core.values import encode
from reach_flow.web.answers import as_json, as_started
from reach_flow.web.bodies import Resolution, Signed, Start, Verdict
from reach_flow.web.context import Site, ThisSite

router = APIRouter(prefix="/api/sessions", tags=["sessions"])
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=2**53)]
_FIRST_POLL_SECONDS, _POLL_SECONDS = 0.02, 0.25
_POLLS_TO_A_PING = 60


@router.get("")
def list_sessions(
    site: ThisSite,
    status: Status | None = None,
    workflow: str | None = None,
    q: str = "",
    limit: Limit = 50,
    before: str | None = None,
) -> Response:
    """Newest first. `q` is looked for in ids; `before` is the last id of the page before."""
    return as_json(service.browsing.session_page(site.project, status, workflow, q, limit, before))


@router.post("", status_code=202, responses={200: {"description": "The session already exists."}})
def start(site: ThisSite, body: Start) -> Response:
    """Queue a new session."""
    return as_started(
        service.submitting.start(site.project, body.workflow, body.session, body.inputs, body.model)
    )


@router.get("/{session}")
def overview(site: ThisSite, session: str) -> Response:
    return as_json(_overview(site, session))


@router.get("/{session}/output")
def output(site: ThisSite, session: str, step: str = "") -> Response:
    """The whole output of the session or of a step; 409 while there is none."""
    with site.read(session) as reader:
        return as_json(reader.output(step))


@router.get("/{session}/graph")
def graph(site: ThisSite, session: str) -> Response:
    with site.read(session) as reader:
        return as_json(service.outline(reader))


@router.get("/{session}/step")
def one_step(site: ThisSite, session: str, step: str) -> Response:
    """With `output_cut`, `output` is the start of the output's JSON, as text."""
    with site.read(session) as reader:
        return as_json(service.browsing.one_step(reader, step))


@router.get("/{session}/parts")
def parts(site: ThisSite, session: str, step: str, offset: Offset = 0, limit: Limit = 50) -> Response:
    """A loop's items, failed first; or else all that is in the step, such as an agent's turns and calls."""
    with site.read(session) as reader:
        return as_json(service.browsing.parts_of(reader, step, offset, limit))


@router.get("/{session}/logs")
def logs(site: ThisSite, session: str, step: str = "", after: Offset = 0, limit: Limit = 200) -> Response:
    """`after` is the `number` of the last line that you have."""
    with site.read(session) as reader:
        return as_json(service.browsing.log_page(reader, step, after, limit))


@router.get("/{session}/events", response_class=StreamingResponse)
def events(site: ThisSite, session: str, follow: bool = False) -> Response:
    """Server-sent events: the overview, at once and whenever it changes.

    An `end` event follows once the session neither runs nor is queued, unless `follow` is set.
    """
    changes = _changes(site, session, _overview(site, session), follow)
    return StreamingResponse(changes, media_type="text/event-stream", headers={"x-accel-buffering": "no"})


@router.post("/{session}/approve")
def approve(site: ThisSite, session: str, body: Verdict | None = None) -> Response:
    return _decide(site, session, "approve", body or Verdict())


@router.post("/{session}/reject")
def reject(site: ThisSite, session: str, body: Verdict | None = None) -> Response:
    return _decide(site, session, "reject", body or Verdict())


@router.post("/{session}/resolve")
def resolve(site: ThisSite, session: str, body: Resolution) -> Response:
    if body.output is not None and body.verb != "done":
        raise UsageError("only `done` takes an `output`")
    decision = api.Decision.made(body.verb, body.by, body.comment)
    with site.read(session) as reader:
        output = UNSET if body.output is None else body.output
        resolved = service.submitting.resolve(reader, body.step, decision, output)
    return as_json({"session": session, "resolved": resolved, "as": body.verb})


@router.post("/{session}/resume", status_code=202)
def resume(site: ThisSite, session: str) -> Response:
    with site.read(session) as reader:
        service.submitting.resume(reader)
    return as_json({"session": session, "status": "queued"}, 202)


@router.post("/{session}/cancel")
def cancel(site: ThisSite, session: str, body: Signed | None = None) -> Response:
    body = body or Signed()
    with site.read(session) as reader:
        status = service.submitting.cancel(reader, api.Decision.made("cancel", body.by, body.comment))
    return as_json({"session": session, "status": status})


def _decide(site: Site, session: str, verb: str, body: Verdict) -> Response:
    decision = api.Decision.made(verb, body.by, body.comment)
    with site.read(session) as reader:
        decided = service.submitting.decide(reader, body.step, decision, body.inputs)
    return as_json({"session": session, "decided": decided})


def _overview(site: Site, session: str) -> dict[str, Any]:
    with site.read(session) as reader:
        return reader.overview()


async def _changes(site: Site, session: str, now: dict[str, Any], follow: bool) -> AsyncIterator[bytes]:
    sent, polls = None, 0
    while not site.stopping.is_set():
        if now != sent:
            yield b"data: %s\n\n" % encode(sent := now)
        elif polls % _POLLS_TO_A_PING == 0:
            yield b": still here\n\n"
        if not follow and now["status"] not in ("queued", "running"):
            break
        # Often at first, so that a short run is seen to end at once.
        await asyncio.sleep(min(_FIRST_POLL_SECONDS + polls / 500, _POLL_SECONDS))
        polls += 1
        try:
            now = await run_in_threadpool(_overview, site, session)
        except ReachFlowError:
            break
    if not site.stopping.is_set():
        yield b"event: end\ndata: %s\n\n" % encode({"status": now["status"]})
