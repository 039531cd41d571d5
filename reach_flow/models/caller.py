"""One model call, with all that must hold whichever transport carries it."""

from reach_flow.core.errors import StepError
from reach_flow.core.kind import StepContext, Usage
from reach_flow.core.settings import ModelEntry
from reach_flow.core.values import Json
from reach_flow.models.chat import NotConnected, Rejected, Reply, Request, TransportError, Unsendable
from reach_flow.models.costs import Bounds, capped, usage_of
from reach_flow.models.failures import check_reply, explain
from reach_flow.models.naming import check_priced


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
        try:
            if ctx.has_budget:
                return await self._send_within_budget(request, api_key)
            reply = await _send(request, api_key, ctx)
        except TransportError as error:
            raise explain(error, model) from error
        ctx.record_usage(self._bill(reply, request))
        check_reply(reply, request)
        return reply

    async def _send_within_budget(self, request: Request, api_key: str | None) -> Reply:
        ctx = self._ctx
        if ctx.settings.limits_usd:
            check_priced(request.model)
        bounds = ctx.service(Bounds)
        worst = bounds.worst_case(request)
        reservation = await ctx.reserve(worst)
        try:
            request = capped(request, worst, reservation.output_tokens)
            reply = await _send(request, api_key, ctx)
            usage = self._bill(reply, request)
            bounds.learn(request, usage)
            reservation.settle(usage)
        except (Rejected, NotConnected, Unsendable):
            reservation.settle(None)
            raise
        finally:
            reservation.forfeit()
        if reply.is_cut_off and reservation.output_tokens < worst.output_tokens:
            raise reservation.fell_short()
        check_reply(reply, request)
        return reply

    def _bill(self, reply: Reply, request: Request) -> Usage:
        usage = usage_of(reply, request)
        self._billed.append(usage)
        return usage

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


async def _send(request: Request, api_key: str | None, ctx: StepContext) -> Reply:
    if request.model.api_base and request.model.model.startswith("openai/"):
        from reach_flow.models.direct import send
    else:
        from reach_flow.models.through_litellm import send
    return await send(request, api_key, ctx)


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
