"""Calls any provider that litellm knows, and digs what really happened out of its errors."""

import socket
from collections.abc import Iterator, Mapping
from typing import Any

import aiohttp
from msgspec import to_builtins

from reach_flow.core.kind import StepContext
from reach_flow.core.settings import ModelEntry
from reach_flow.core.values import encode
from reach_flow.models.chat import (
    NotACompletion,
    NotConnected,
    OnText,
    Rejected,
    Reply,
    Request,
    TransportError,
    Unreachable,
    Unsendable,
)
from reach_flow.models.litellm_library import LitellmLibrary
from reach_flow.models.wire import one_line, read_completion, rejection, request_body
from reach_flow.system.http import parse_retry_after

# The engine cancels a call at the step's `timeout`, but litellm insists on one of its own.
_NO_TIMEOUT = 7 * 86400
_PLACEHOLDER_KEY = "none"


async def send(request: Request, api_key: str | None, ctx: StepContext, on_text: OnText | None) -> Reply:
    litellm = await ctx.service(LitellmLibrary).load(ctx.environment)
    model = request.model
    provider, providers_key = _identify(litellm, model)
    arguments = {
        # A copy, as litellm edits schemas and messages in place.
        **to_builtins(request_body(request, streamed=on_text is not None)),
        "model": model.model,
        "api_base": model.api_base,
        "api_key": api_key or providers_key or _stand_in_key(litellm, provider, model, ctx.environment),
        "timeout": _NO_TIMEOUT,
        "max_retries": 0,
        "num_retries": 0,
    }
    try:
        response = await litellm.acompletion(**arguments)
    except Exception as error:
        failure = _what_happened(litellm, error)
        if isinstance(failure, Rejected) and not api_key and arguments["api_key"] != _PLACEHOLDER_KEY:
            failure.key_variable = _key_variable(litellm, provider, model, ctx.environment)
        raise failure from error
    if on_text:
        response = await _gathered(litellm, response, on_text)
    completion = response.model_dump(include={"choices", "usage"})
    for choice in completion["choices"]:
        # litellm reports a reason that it does not know, even "error", as "stop".
        if choice["finish_reason"] == "stop":
            native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
            choice["finish_reason"] = native or "stop"
    return read_completion(encode(completion))


async def _gathered(litellm: Any, stream: Any, on_text: OnText) -> Any:
    chunks: list[Any] = []
    try:
        while (chunk := await _next_chunk(litellm, stream, has_begun=bool(chunks))) is not None:
            chunks.append(chunk)
            if chunk.choices and (text := chunk.choices[0].delta.content):
                on_text(text)
    finally:
        await stream.aclose()
    # litellm ends even a stream that broke off with a "stop" of its own.
    if not (stream.received_finish_reason or stream.intermittent_finish_reason):
        raise Unreachable("its stream ended early")
    response = litellm.stream_chunk_builder(chunks)
    _restore_extra_content(response, chunks)
    return response


def _restore_extra_content(response: Any, chunks: list[Any]) -> None:
    """Gateways to Gemini sign a tool call in this field, which litellm drops when it joins chunks."""
    pieces = [
        piece for chunk in chunks for choice in chunk.choices for piece in choice.delta.tool_calls or ()
    ]
    extras = {piece.id: extra for piece in pieces if (extra := getattr(piece, "extra_content", None))}
    for call in response.choices[0].message.tool_calls or ():
        if call.id in extras:
            call.extra_content = extras[call.id]


async def _next_chunk(litellm: Any, stream: Any, has_begun: bool) -> Any:
    try:
        return await anext(stream, None)
    except Exception as error:
        failure = _what_happened(litellm, error)
        # Some providers are only called when the first chunk is asked for.
        raise (Unreachable(str(failure)) if has_begun else failure) from error


def _identify(litellm: Any, model: ModelEntry) -> tuple[str, str | None]:
    """The provider, and its key if litellm finds one this early."""
    try:
        _, provider, key, _ = litellm.get_llm_provider(model.model, api_base=model.api_base)
    except litellm.BadRequestError as error:
        if model.api_base:
            raise Unsendable(
                f"its name has no provider; if the server speaks OpenAI's format, write openai/{model.model}"
            ) from error
        raise Unsendable(
            "it is not an entry of `models`, and litellm knows no provider for it; "
            "a litellm name starts with its provider, as in openai/gpt-4o-mini"
        ) from error
    return provider, key


def _stand_in_key(
    litellm: Any, provider: str, model: ModelEntry, environment: Mapping[str, str]
) -> str | None:
    """Given no key, litellm would send OPENAI_API_KEY to any host that speaks OpenAI's format."""
    if provider in ("openai", "text-completion-openai", "custom_openai"):
        key = None if model.api_base else environment.get("OPENAI_API_KEY")
    # Azure can sign in without a key, and a stand-in would hide that.
    elif provider in litellm.openai_compatible_providers and provider != "azure_ai":
        key = environment.get(f"{provider.upper()}_API_KEY")
    else:
        return None
    if not key and not model.api_base and (missing := _missing_variables(litellm, model)):
        raise Unsendable(f"{missing} is not set in the environment or in the project's .env")
    return key or _PLACEHOLDER_KEY


def _missing_variables(litellm: Any, model: ModelEntry) -> str:
    return ", ".join(litellm.validate_environment(model.model)["missing_keys"])


def _key_variable(
    litellm: Any, provider: str, model: ModelEntry, environment: Mapping[str, str]
) -> str | None:
    stem = provider.upper().partition("_")[0]
    present = [name for name in environment if name.startswith(stem) and name.endswith("_API_KEY")]
    return ", ".join(present) or _missing_variables(litellm, model) or None


def _what_happened(litellm: Any, error: Exception) -> TransportError:
    """litellm's own status is no guide: it gives 500 for a lost connection, a web page and its own bugs."""
    causes: list[Any] = list(_causes(error))
    message = one_line(str(getattr(error, "message", error)).partition("\nTraceback")[0])
    status = getattr(error, "status_code", 500)
    # Its providers use more than one copy of httpx, so their errors are told by name.
    for cause in causes:
        if type(cause).__name__.endswith("HTTPStatusError"):
            response = cause.response
            return rejection(
                # Some providers answer a bad key with 400, which litellm sees through.
                401 if isinstance(error, litellm.AuthenticationError) else response.status_code,
                _body_of(response, message),
                parse_retry_after(response.headers.get("Retry-After")),
            )
    for cause in causes:
        if isinstance(cause, aiohttp.ClientConnectorError | ConnectionRefusedError | socket.gaierror):
            return NotConnected(str(cause))
    for cause in causes:
        if isinstance(cause, aiohttp.ClientError | ConnectionError | TimeoutError) or any(
            base.__name__ == "TransportError" for base in type(cause).__mro__
        ):
            return Unreachable(str(cause) or type(cause).__name__)
    answered_200 = any(getattr(cause, "status_code", None) == 200 for cause in causes)
    if answered_200 or "no 'choices'" in message or "invalid response from LLM endpoint" in message:
        return NotACompletion(message.rpartition("Original Response: ")[2])
    if isinstance(error, litellm.APIConnectionError) or not hasattr(error, "status_code"):
        return Unsendable(message)
    return Rejected(status, message)


def _body_of(response: Any, otherwise: str) -> bytes:
    try:
        return bytes(response.content)
    except RuntimeError:
        # The response to a streamed request, which nobody read.
        return otherwise.encode()


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
