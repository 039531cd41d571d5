"""One model call, with all that must hold whichever transport carries it."""

from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepContext, Usage
from reach_flow.core.settings import ModelEntry
from reach_flow.core.values import Json
from reach_flow.models.chat import Reply, Request, TransportError
from reach_flow.models.failures import check_reply, explain


class Caller:
    """Makes the calls of one attempt, and adds up what they cost."""

    def __init__(self, ctx: StepContext) -> None:
        self._ctx = ctx
        self._billed: list[Usage] = []

    async def call(self, request: Request) -> Reply:
        """A whole reply, or a `StepError`; if no completion came, its cause is the `TransportError`."""
        ctx, model = self._ctx, request.model
        _check_address(model)
        api_key = _api_key(model, ctx)
        if model.rate_limit:
            await ctx.pace(f"model {model.model} at {model.api_base}", model.rate_limit)
        if model.api_base and model.model.startswith("openai/"):
            from reach_flow.models.direct import send
        else:
            from reach_flow.models.through_litellm import send
        try:
            reply = await send(request, api_key, ctx)
        except TransportError as error:
            raise explain(error, model) from error
        usage = Usage(model.model, reply.input_tokens, reply.output_tokens, _cost(reply, model))
        self._billed.append(usage)
        ctx.record_usage(usage)
        check_reply(reply, request)
        return reply

    def usage(self) -> dict[str, Json]:
        input_tokens = output_tokens = 0
        usd: float | None = 0.0
        for billed in self._billed:
            input_tokens += billed.input_tokens
            output_tokens += billed.output_tokens
            usd = None if usd is None or billed.usd is None else usd + billed.usd
        return {
            "tokens": input_tokens + output_tokens,
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "usd": usd,
        }


def _cost(reply: Reply, model: ModelEntry) -> float | None:
    if model.price is None:
        return None
    return (reply.input_tokens * model.price.input + reply.output_tokens * model.price.output) / 1e6


def _check_address(model: ModelEntry) -> None:
    if model.api_base and not model.api_base.lower().startswith(("http://", "https://")):
        raise StepError(
            f"the `api_base` of {model.model} is not a web address",
            fix="start it with http:// or https://",
            permanent=True,
        )


def _api_key(model: ModelEntry, ctx: StepContext) -> str | None:
    if not model.api_key_env:
        return None
    key = ctx.environment.get(model.api_key_env, "").strip()
    if key and key.isascii() and key.isprintable():
        return key
    fault = "holds characters that no key has" if key else "is not set"
    raise StepError(
        f"{model.api_key_env}, the key for {model.model}, {fault}",
        fix=f"set {model.api_key_env} in the environment or the project's .env",
        fatal=True,
    )
