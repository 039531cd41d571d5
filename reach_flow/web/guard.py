"""What every request must pass: its Host, its Origin, the token and a size limit."""

import hmac
import re
from collections.abc import Collection

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reach_flow.web.answers import refusal

MOST_BODY_BYTES = 1_000_000
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str], port: int) -> None:
        self._app, self._token = app, token
        self._hosts = {host.lower().strip("[]") for host in hosts}
        # Browsers share cookies between the ports of a host.
        self._cookie = f"reach_flow_{port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        request = Request(scope, receive)
        if answer := self._answer(request):
            return await answer(scope, receive, send_with_headers)
        body, has_more = bytearray(), True
        while has_more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
            if len(body) > MOST_BODY_BYTES:
                answer = refusal(
                    413, "the body is larger than 1 MB", "put the data in a file, and give its path"
                )
                return await answer(scope, receive, send_with_headers)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "").lower()
        if re.sub(r":\d+$", "", host).strip("[]") not in self._hosts:
            return refusal(403, "this server does not go by that name", "start it with --public-host NAME")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return refusal(403, "requests from other sites are refused")
        if path.startswith("/hooks/"):
            return None
        if path == "/" and self._is_token(request.query_params.get("token", "")):
            response = RedirectResponse("/", 303)
            is_https = headers.get("x-forwarded-proto") == "https"
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="strict", secure=is_https)
            return response
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._is_token(bearer):
            return None
        if self._is_token(request.cookies.get(self._cookie, "")):
            return None
        return refusal(401, "this needs the token", "open the link that `reach-flow serve` printed")

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self._token.encode())
