"""Posts to an OpenAI-compatible server without litellm, which takes seconds to import."""

from functools import cache

import aiohttp
from yarl import URL

from reach_flow.core.kind import StepContext
from reach_flow.core.values import encode
from reach_flow.models.chat import NotConnected, Rejected, Reply, Request, Unreachable, Unsendable
from reach_flow.models.wire import error_message, read_completion
from reach_flow.system.http import HttpClient, parse_retry_after


async def send(request: Request, api_key: str | None, ctx: StepContext) -> Reply:
    headers = {"Content-Type": "application/json"}
    if api_key:
        headers["Authorization"] = f"Bearer {api_key}"
    name = request.model.model.removeprefix("openai/")
    payload = encode({"model": name, "messages": request.messages, **request.parameters})
    try:
        async with ctx.service(HttpClient).request(
            "POST",
            _endpoint(request.model.api_base),
            ctx.environment,
            data=payload,
            headers=headers,
            allow_redirects=False,
        ) as response:
            body = await response.read()
    except ValueError as error:
        raise Unsendable(f"its `api_base` or proxy is not a usable URL ({error})") from error
    except aiohttp.ClientConnectorError as error:
        raise NotConnected(str(error)) from error
    except (aiohttp.ClientError, OSError) as error:
        raise Unreachable(str(error) or type(error).__name__) from error
    if response.status < 300:
        return read_completion(body)
    moved_to = response.headers.get("Location")
    message = f"moved to {moved_to}" if moved_to else error_message(body)
    raise Rejected(response.status, message, parse_retry_after(response.headers.get("Retry-After")))


@cache
def _endpoint(api_base: str) -> URL:
    base = URL(api_base)
    path = base.path.rstrip("/").removesuffix("/chat/completions")
    return base.with_path(f"{path}/chat/completions").with_query(base.query)
