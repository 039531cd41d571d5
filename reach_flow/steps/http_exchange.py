"""An `http` step's request on the wire, and what its failure says about whether it took place."""

import asyncio
import mimetypes
import os
from collections.abc import Awaitable, Callable
from urllib.parse import quote, urlencode, urlsplit

import aiohttp
from msgspec import UNSET, Struct
from yarl import URL

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Outcome, StepContext
from reach_flow.core.limits import output_too_large
from reach_flow.core.values import Json, encode
from reach_flow.formats.paths import expanded, file_error
from reach_flow.steps.http import Http, pairs
from reach_flow.steps.http_body import decoded_body, extracted_text
from reach_flow.system.http import HttpClient, parse_retry_after
from reach_flow.templates.urls import encode_as_typed, render_url

_MOST_REDIRECTS = 10
_LONGEST_CONNECT_SECONDS = 30
_QUOTED_BYTES = 2000
_SAFE_ELSEWHERE = ("accept", "accept-language", "content-type", "user-agent")
_NEVER_CONNECTED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)


class Request(Struct):
    method: str
    url: URL
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes | aiohttp.MultipartWriter | None

    def __str__(self) -> str:
        # A password or a token can hide before the host or in the query.
        return f"{self.method} {self.url.origin()}{self.url.raw_path}"


class _Lost(Exception):
    """Not one of aiohttp's own errors, on which it would quietly send a GET, PUT or DELETE again."""


def prepare(step: Http, ctx: StepContext) -> Request:
    origin, rest = render_url(step.url)
    rest = rest.partition("#")[0]
    if query := urlencode(list(pairs(step.params)), quote_via=quote):
        rest += ("&" if "?" in rest else "?") + query
    try:
        url = URL(str(URL(origin)) + rest, encoded=True)
        url.origin()
    except ValueError as error:
        raise StepError(f"the URL has no usable host: {error}", permanent=True) from None
    body, content_type = _body(step, ctx)
    headers = {
        "content-type": content_type,
        "idempotency-key": ctx.idempotency_key,
        "user-agent": "reach-flow",
    }
    headers |= {name.lower(): value for name, value in step.headers.items()}
    return Request(
        step.verb, url, {name: text.strip() for name, text in headers.items() if text is not None}, body
    )


def _body(step: Http, ctx: StepContext) -> tuple[bytes | aiohttp.MultipartWriter | None, str | None]:
    if step.json is not UNSET:
        return encode(step.json), "application/json"
    if step.body is not None:
        return step.body.encode(), "text/plain; charset=utf-8"
    if step.files is None:
        if step.form is None:
            return None, None
        return urlencode(list(pairs(step.form))).encode(), "application/x-www-form-urlencoded"
    parts = aiohttp.MultipartWriter("form-data")
    for name, text in pairs(step.form):
        parts.append(text).headers["Content-Disposition"] = f"form-data; name={_quoted(name)}"
    for name, path in pairs(step.files):
        try:
            content = (ctx.root / expanded(path)).read_bytes()
        except OSError as error:
            raise file_error("read", path, error) from None
        part = parts.append(
            content, {"Content-Type": mimetypes.guess_type(path)[0] or "application/octet-stream"}
        )
        part.headers["Content-Disposition"] = (
            f"form-data; name={_quoted(name)}; filename={_quoted(os.path.basename(path))}"
        )
    return parts, None


def _quoted(name: str) -> str:
    """As browsers do, which leaves a Chinese file name readable."""
    return '"' + name.translate({ord(each): quote(each) for each in '"\r\n'}) + '"'


async def exchange(
    request: Request,
    ctx: StepContext,
    extracts_text: bool,
    check_host: Callable[[str, int | None], None] | None = None,
) -> Outcome:
    # A redirect other than 307 and 308 means that the server has acted, whatever follows it.
    acted = False
    for _ in range(_MOST_REDIRECTS + 1):
        try:
            if check_host:
                check_host(request.url.raw_host or "", request.url.port)
            response, content = await _send(request, ctx)
            if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                if extracts_text:
                    return await asyncio.to_thread(_outcome, request, response, content, extracted_text)
                return _outcome(request, response, content, decoded_body)
        except StepError as error:
            error.happened = None if acted else error.happened
            raise
        acted = acted or response.status < 307
        request = _redirected(request, response)
    raise StepError(f"{request}: more than {_MOST_REDIRECTS} redirects", fix="check the URL")


async def _send(request: Request, ctx: StepContext) -> tuple[aiohttp.ClientResponse, bytes]:
    # Shorter than the step's timeout, after which nobody could say whether anything was sent.
    connect_seconds = min(_LONGEST_CONNECT_SECONDS, (ctx.timeout or 60) * 0.8)
    try:
        async with ctx.service(HttpClient).request(
            request.method,
            request.url,
            ctx.environment,
            headers=request.headers,
            data=request.body,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=connect_seconds),
            middlewares=(_just_once,) if ctx.idempotency_key else (),
        ) as response:
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > ctx.max_output:
                    error = output_too_large(ctx.max_output, "the reply")
                    error.happened = response.status < 300 or None
                    raise error
            return response, bytes(content)
    except _NEVER_CONNECTED as error:
        cause = (
            error.os_error
            if isinstance(error, aiohttp.ClientConnectorError)
            else getattr(error, "message", "timed out")
        )
        fix = "check the address, and that the server is up"
        raise StepError(f"{request}: no connection ({cause})", fix=fix, happened=False) from None
    except (aiohttp.ClientError, OSError, _Lost) as error:
        if isinstance(error, aiohttp.InvalidURL):
            raise StepError(
                f"{request}: the URL or the proxy is not usable", permanent=True, happened=False
            ) from None
        cause = getattr(error, "message", None) or str(error) or type(error).__name__
        raise StepError(f"{request}: no whole reply ({cause})") from None
    except ValueError as error:
        raise StepError(f"{request} cannot be sent: {error}", permanent=True) from None


async def _just_once(
    request: aiohttp.ClientRequest, send: Callable[[aiohttp.ClientRequest], Awaitable[aiohttp.ClientResponse]]
) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except _NEVER_CONNECTED:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _Lost(error) from None


def _redirected(request: Request, response: aiohttp.ClientResponse) -> Request:
    try:
        # Left to itself, yarl would respell the escapes of a signed URL.
        location = urlsplit(response.headers["Location"])
        target = URL(response.headers["Location"])
        target = URL.build(
            scheme=target.scheme,
            authority=target.raw_authority,
            path=encode_as_typed(location.path),
            query_string=encode_as_typed(location.query),
            encoded=True,
        )
        url = request.url.join(target)
        origin = url.origin()
    except ValueError:
        raise StepError(f"{request} was redirected to what is not a URL") from None
    headers = request.headers
    is_upgrade = (request.url.port, url.port, url.scheme, url.host) == (80, 443, "https", request.url.host)
    if origin != request.url.origin() and not is_upgrade:
        headers = {name: value for name, value in headers.items() if name in _SAFE_ELSEWHERE}
    if response.status >= 307 or request.method in ("GET", "HEAD"):
        return Request(request.method, url, headers, request.body)
    if response.status == 301 or is_upgrade:
        # Followed as a GET, it would look like a success although the body never arrived.
        raise StepError(
            f"{request} has moved to {origin}{url.raw_path}",
            fix="use that URL",
            permanent=True,
            happened=False if is_upgrade else None,
        )
    return Request(
        "GET", url, {name: value for name, value in headers.items() if name != "content-type"}, None
    )


def _outcome(
    request: Request,
    response: aiohttp.ClientResponse,
    content: bytes,
    output_of: Callable[[aiohttp.ClientResponse, bytes], Json],
) -> Outcome:
    status, given = response.status, response.headers
    extras: dict[str, Json] = {
        "status_code": status,
        "headers": {
            name.lower(): ", ".join(given.getall(name)).encode(errors="replace").decode() for name in given
        },
    }
    if not 200 <= status < 300:
        retry_after = parse_retry_after(given.get("Retry-After"))
        turned_away = 400 <= status < 500 or (status == 503 and retry_after is not None)
        quoted = content[:_QUOTED_BYTES].decode(errors="replace") + "..." * (len(content) > _QUOTED_BYTES)
        raise StepError(
            f"{request} answered HTTP {status} {response.reason or ''}".strip(),
            detail=quoted,
            extras=extras,
            retry_after=retry_after,
            happened=False if turned_away else None,
        )
    try:
        return Outcome(output_of(response, content), extras)
    except StepError as error:
        raise StepError(f"{request}: {error.message}", fix=error.fix, extras=extras, happened=True) from None
