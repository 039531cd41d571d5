"""Posts to an OpenAI-compatible server without litellm, which takes seconds to import."""

from functools import cache

import aiohttp
from yarl import URL

from reach_flow.core.kind import StepContext
from reach_flow.core.values import encode
from reach_flow.models.chat import NotConnected, OnText, Rejected, Reply, Request, Unreachable, Unsendable
from reach_flow.models.streaming import read_stream
from reach_flow.models.wire import read_completion, rejection, request_body
from reach_flow.system.http import HttpClient, parse_retry_after


async def send(request: Request, api_key: str | None, ctx: StepContext, on_text: OnText | None) -> Reply:
    headers = {"Content-Type": "application/json"}
    if api_key:
        headers["Authorization"] = f"Bearer {api_key}"
    name = request.model.model.removeprefix("openai/")
    payload = encode({"model": name, **request_body(request, streamed=on_text is not None)})
    try:
        async with ctx.service(HttpClient).request(
            "POST",
            _endpoint(request.model.api_base),
            ctx.environment,
            data=aiohttp.BytesPayload(payload),
            headers=headers,
            allow_redirects=False,
        ) as response:
            if on_text and response.status < 300 and response.content_type == "text/event-stream":
                return await read_stream(response.content.iter_any(), on_text)
            body = await response.read()
    except ValueError as error:
        raise Unsendable(f"its `api_base` or proxy is not a usable URL ({error})") from error
    except aiohttp.ClientConnectorError as error:
        raise NotConnected(str(error)) from error
    except (aiohttp.ClientError, OSError) as error:
        raise Unreachable(str(error) or type(error).__name__) from error
    if response.status >= 300:
        if moved_to := response.headers.get("Location"):
            raise Rejected(response.status, f"moved to {moved_to}")
        raise rejection(response.status, body, parse_retry_after(response.headers.get("Retry-After")))
    reply = read_completion(body)
    if on_text and reply.text:
        on_text(reply.text)
    return reply


@cache
def _endpoint(api_base: str) -> URL:
    base = URL(api_base)
    path = base.path.rstrip("/").removesuffix("/chat/completions")
    return base.with_path(f"{path}/chat/completions").with_query(base.query)
