"""What the server answers with."""

from typing import Any

from starlette.responses import JSONResponse, Response

from reach_flow.core.values import encode


def as_json(value: Any, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


def as_started(summary: dict[str, Any]) -> Response:
    return as_json(summary, 202 if summary["created"] else 200)


def refusal(status: int, error: str, fix: str = "") -> Response:
    # A message may quote a request, and JSON can spell text that UTF-8 cannot.
    body = {key: text.encode(errors="replace").decode() for key, text in (("error", error), ("fix", fix))}
    return JSONResponse(body, status, {"www-authenticate": "Bearer"} if status == 401 else None)
