"""One model call, with all that must hold whichever transport carries it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec.structs import replace

from reach_flow.core.errors import StepError
from reach_flow.core.events import ModelCalled
from reach_flow.core.kind import StepContext, Usage
from reach_flow.core.settings import ModelEntry
from reach_flow.core.units import format_duration
from reach_flow.core.values import Json
from reach_flow.models.chat import (
    NotConnected,
    OnText,
    Rejected,
    Reply,
    Request,
    TransportError,
    Unreachable,
    Unsendable,
)
from reach_flow.models.costs import Bounds, capped, usage_of
from reach_flow.models.failures import CannotAnswer, check_reply, explain
from reach_flow.models.naming import check_priced, with_fallbacks
from reach_flow.models.throttle import Throttles, off_the_clock
lazy from reach_flow.models import direct, through_litellm


class Caller:
    """Makes the calls of one attempt, and adds up what they cost."""

    def __init__(self, ctx: StepContext) -> None:
        self._ctx = ctx
        self._billed: list[Usage] = []
        self._time_limit: float | None = None
        """For each request to a model that has another behind it."""

    async def call(self, request: Request, on_text: OnText | None = None) -> Reply:
        """A whole reply from the model or a fallback, or a `StepError`.

        `on_text` gets the text as it comes, also that of a reply which then fails.
        """
        return await self.first_answer(request, partial(self.call_one, on_text=on_text))

    async def first_answer[T](self, request: Request, ask: Callable[[Request], Awaitable[T]]) -> T:
        """What `ask` gets, through `call_one`, from the first of the model and its fallbacks that answers."""
        if not request.model.fallback:
            return await ask(request)
        ctx = self._ctx
        models = with_fallbacks(request.model, ctx.settings)
        failures: list[CannotAnswer] = []
        for model in models:
            try:
                if model is models[-1]:
                    answer = await ask(replace(request, model=model))
                else:
                    # A model that hangs must not use up the time of those behind it.
                    self._time_limit = ctx.timeout
                    with off_the_clock(ctx):
                        answer = await ask(replace(request, model=model))
            except CannotAnswer as failure:
                failures.append(failure)
                ctx.log(failure.message)
                continue
            finally:
                self._time_limit = None
            if failures:
                ctx.notice(f"{request.model.model} could not answer, so its fallback {model.model} did")
            return answer
        raise _most_hopeful(failures)

    async def call_one(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Without fallbacks. If no completion came, the cause of the `StepError` is the `TransportError`."""
        ctx, model = self._ctx, request.model
        _check_address(model)
        send_once = partial(self._send_once, request, _api_key(model, ctx), on_text)
        try:
            reply = await ctx.service(Throttles).of(request).send(ctx, send_once)
        except TransportError as error:
            raise explain(error, model) from error
        check_reply(reply, request)
        return reply

    async def _send_once(self, request: Request, api_key: str | None, on_text: OnText | None) -> Reply:
        ctx = self._ctx
        if ctx.has_budget and not (bounds := ctx.service(Bounds)).is_known(request):
            # Only a reply shows a hidden prompt, so calls go alone until there is one.
            turn = bounds.first_call(request)
            with off_the_clock(ctx):
                await turn.acquire()
            try:
                if not bounds.is_known(request):
                    return await self._send_paced(request, api_key, on_text)
            finally:
                turn.release()
        return await self._send_paced(request, api_key, on_text)

    async def _send_paced(self, request: Request, api_key: str | None, on_text: OnText | None) -> Reply:
        ctx, model = self._ctx, request.model
        if model.rate_limit:
            await ctx.pace(f"model {model.model} at {model.api_base}", model.rate_limit)
        if ctx.has_budget:
            return await self._send_within_budget(request, api_key, on_text)
        reply = await self._send(request, api_key, on_text)
        ctx.record_usage(self._bill(reply, request))
        return reply

    async def _send_within_budget(
        self, request: Request, api_key: str | None, on_text: OnText | None
    ) -> Reply:
        ctx = self._ctx
        if ctx.settings.limits_usd:
            check_priced(request.model)
        bounds = ctx.service(Bounds)
        worst = bounds.worst_case(request)
        reservation = await ctx.reserve(worst)
        # While this call waited, another may have shown that the model charges more.
        while (latest := bounds.worst_case(request)) != worst:
            reservation.settle(None)
            worst, reservation = latest, await ctx.reserve(latest)
        try:
            request = capped(request, worst, reservation.output_tokens)
            reply = await self._send(request, api_key, on_text)
            usage = self._bill(reply, request)
            bounds.learn(request, usage)
            reservation.settle(usage)
        except Rejected, NotConnected, Unsendable:
            reservation.settle(None)
            raise
        finally:
            reservation.forfeit()
        if reply.is_cut_off and reservation.output_tokens < worst.output_tokens:
            raise reservation.fell_short()
        return reply

    async def _send(self, request: Request, api_key: str | None, on_text: OnText | None) -> Reply:
        called = ModelCalled(self._ctx.address, request.model.model, time.time_ns())
        try:
            reply = await self._exchange(request, api_key, on_text)
        except BaseException as error:
            called.error_type = str(error.status) if isinstance(error, Rejected) else type(error).__name__
            raise
        else:
            called.input_tokens, called.output_tokens = reply.input_tokens, reply.output_tokens
            called.finish_reason = reply.finish_reason
            return reply
        finally:
            self._ctx.trace(called)

    async def _exchange(self, request: Request, api_key: str | None, on_text: OnText | None) -> Reply:
        # Only the exchange travels, so budgets and rates hold across a whole cluster.
        sending = (
            _transport(request, api_key, self._ctx, on_text)
            if on_text
            else self._ctx.afar(_transport, request, api_key)
        )
        if self._time_limit is None:
            return await sending
        try:
            async with asyncio.timeout(self._time_limit):
                return await sending
        except TimeoutError:
            raise Unreachable(f"timed out after {format_duration(self._time_limit)}") from None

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


async def _transport(
    request: Request, api_key: str | None, ctx: StepContext, on_text: OnText | None = None
) -> Reply:
    is_direct = bool(request.model.api_base) and request.model.model.startswith("openai/")
    send = direct.send if is_direct else through_litellm.send
    return await send(request, api_key, ctx, on_text)


def _most_hopeful(failures: list[CannotAnswer]) -> CannotAnswer:
    """If any of the models may answer later, the step is worth retrying."""
    chosen = min(failures, key=lambda failure: (failure.permanent, failure.fatal))
    others = [f"also tried: {failure.message}" for failure in failures if failure is not chosen]
    chosen.detail = "\n".join(filter(None, [chosen.detail, *others]))
    return chosen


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
    raise CannotAnswer(
        f"{model.api_key_env}, the key for {model.model}, {fault}",
        fix=f"set {model.api_key_env} in the environment or the project's .env",
        fatal=True,
    )
