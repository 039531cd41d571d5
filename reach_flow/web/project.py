"""The routes about the project as a whole, and webhooks."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from reach_flow import api, service
from reach_flow.core.choices import UsageGroup
from reach_flow.core.errors import UsageError
from reach_flow.core.units import parse_moment
from reach_flow.web.answers import as_json, as_started
from reach_flow.web.bodies import Asking, ToolCall
from reach_flow.web.context import ThisSite

router = APIRouter(tags=["project"])


@router.get("/api/workflows")
def workflows(site: ThisSite) -> Response:
    return as_json(api.list_workflows(site.place))


@router.get("/api/inbox")
def inbox(site: ThisSite) -> Response:
    """What waits for a person. `action` is `approve`, `resolve` or `budget`."""
    return as_json(service.inbox(site.project))


@router.get("/api/usage")
def usage(
    site: ThisSite,
    by: Annotated[list[UsageGroup] | None, Query()] = None,
    since: str = "",
) -> Response:
    """`since` is a date, or a time ago such as 30d."""
    try:
        start = parse_moment(since) if since else 0
    except (ValueError, OverflowError) as error:
        raise UsageError(f"since: {error}") from None
    return as_json(service.browsing.usage_totals(site.project, list(dict.fromkeys(by or ["day"])), start))


@router.get("/api/schedules")
def schedules(site: ThisSite) -> Response:
    return as_json(api.list_schedules(site.place))


@router.get("/api/tools")
def tools(site: ThisSite) -> Response:
    # On a loop of its own, because a run blocks on its commits.
    return as_json(asyncio.run(api.describe_tools(site.place)))


@router.post("/api/tools/{name}", status_code=202)
def call_tool(site: ThisSite, name: str, body: ToolCall) -> Response:
    """Queue one call, as a session whose output is the tool's."""
    return as_started(
        service.submitting.call_tool(site.project, name, body.arguments, site.access, body.session)
    )


@router.post("/api/ask", status_code=202)
def ask(site: ThisSite, body: Asking) -> Response:
    """Queue a question. The same session continues the conversation."""
    question = api.Question(task=body.task, tools=body.tools, access=site.access)
    return as_started(service.submitting.ask(site.project, question, body.session, body.model))


@router.get("/api/ask/{session}")
def conversation(site: ThisSite, session: str) -> Response:
    with site.read(session) as reader:
        return as_json(service.browsing.conversation(reader))


@router.post("/hooks/{name}", openapi_extra={"security": []})
async def webhook(site: ThisSite, name: str, request: Request) -> Response:
    """A delivery for the `webhook` of workflows/NAME.yaml. Its signature stands in for the token."""
    delivery = service.webhooks.Delivery(
        await request.body(), dict(request.headers), dict(request.query_params)
    )
    started = await run_in_threadpool(lambda: service.webhooks.deliver(site.project, name, delivery))
    # WeCom would take a body for an encrypted reply.
    return Response() if "msg_signature" in delivery.query else as_json(started)


@router.get("/hooks/{name}", openapi_extra={"security": []})
def challenge(site: ThisSite, name: str, request: Request) -> Response:
    """WeCom's check of the address."""
    answer = service.webhooks.answer_challenge(site.project, name, request.query_params)
    return Response(answer, media_type="text/plain")
