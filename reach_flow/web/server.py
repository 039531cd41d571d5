"""The application, and running it."""

import socket
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from types import FrameType

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from reach_flow import service
from reach_flow.core.errors import NotFound, ReachFlowError, StoreError, UsageError
from reach_flow.web import project, sessions
from reach_flow.web.answers import refusal
from reach_flow.web.context import Site
from reach_flow.web.guard import Guard

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_EVERYWHERE = ("0.0.0.0", "::", "")
_STATUSES = ((NotFound, 404), (service.webhooks.Unsigned, 401), (UsageError, 400), (StoreError, 503))
_GRACE_SECONDS = 3


def make_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="reach-flow",
        version=version("reach-flow"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"description": "`{error, fix}`: what is wrong, and what to do about it."}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.site = site
    app.include_router(sessions.router)
    app.include_router(project.router)
    for kind in (ReachFlowError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True, check_dir=False))
    description = app.openapi()
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}]
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):
            return refusal(422, "the body is not marked as JSON", "send Content-Type: application/json")
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return refusal(422, "; ".join(faults), "see /api/openapi.json")
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    assert isinstance(error, ReachFlowError)
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 409)
    return refusal(status, error.message, error.fix)


def serve(
    site: Site, host: str, port: int, token: str, names: Sequence[str], announce: Callable[[str], None]
) -> None:
    """`announce` gets the address once requests can come."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        message = f"cannot listen on {host}:{port}: {error.strerror}"
        raise UsageError(message, fix="use another --port; 0 picks a free one") from None
    # Connections inherit it. Without it, each answer's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port, shown = listener.getsockname()[1], "127.0.0.1" if host in _EVERYWHERE else host
    config = uvicorn.Config(
        Guard(make_app(site), token, [*_LOOPBACK, shown, *names], port),
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            site.stopping.set()
            super().handle_exit(sig, frame)

    announce(f"http://{f'[{shown}]' if ':' in shown else shown}:{port}")
    Server(config).run([listener])
