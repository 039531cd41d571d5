"""One run's events as nested spans, named after OpenTelemetry's GenAI conventions."""

import os
import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from reach_flow.core import addresses, events

_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}


class _Open(Struct):
    entered: events.Entered
    outer: _Open | None
    started_ns: int
    is_in_tool: bool
    is_in_round: bool
    has_worked: bool = False
    """Whether anything inside it was more than reused or skipped."""
    span: Span | None = None
    """Made only once there is something to show, so that reused items cost none."""


class Spans:
    def __init__(self, tracer: Tracer, session: str, workflow: str, mask: Callable[[str], str]) -> None:
        self._tracer = tracer
        self._mask = mask
        self._session = session
        self._open: dict[str, _Open] = {}
        carrier = {key: os.environ.get(key.upper(), "") for key in ("traceparent", "tracestate")}
        self._root = self._start(
            f"invoke_workflow {workflow}",
            TraceContextTextMapPropagator().extract(carrier, Context()),
            {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": workflow},
            time.time_ns(),
        )

    def hear(self, event: events.Event) -> None:
        match event:
            case events.Entered():
                outer = self._around(event.address)
                is_in_tool = event.part == "tool" or (outer is not None and outer.is_in_tool)
                is_in_round = event.part == "round" or (outer is not None and outer.is_in_round)
                self._open[event.address] = _Open(event, outer, time.time_ns(), is_in_tool, is_in_round)
            case events.Left() if left := self._open.pop(event.address, None):
                self._leave(left, event)
            case events.ModelCalled():
                self._model_called(event)
            case events.Retrying() if retried := self._open.get(event.address):
                self._span_of(retried).add_event("retry", {"reach_flow.attempt": event.attempt})
            case events.RunEnded():
                usage = {
                    "reach_flow.usage.tokens": event.usage.tokens,
                    "reach_flow.usage.usd": event.usage.usd,
                }
                self._root.set_attributes(usage)
                self._end(self._root, event.status)

    def abandon(self) -> None:
        """For a run that broke off with no ending."""
        if self._root.is_recording():
            self._end(self._root, "failed")

    def _around(self, address: str) -> _Open | None:
        return next(filter(None, map(self._open.get, reversed(addresses.outer_addresses(address)))), None)

    def _leave(self, left: _Open, event: events.Left) -> None:
        has_worked = left.has_worked or event.worked
        is_idle = not has_worked and event.status in ("succeeded", "skipped", "unfinished")
        if left.outer and not is_idle:
            left.outer.has_worked = True
        if left.span or not (is_idle and (event.in_loop or left.is_in_round)):
            status = "reused" if is_idle and event.status == "succeeded" else event.status
            self._end(self._span_of(left), status, event.error)

    def _span_of(self, opened: _Open | None) -> Span:
        if opened is None:
            return self._root
        if opened.span is None:
            entered = opened.entered
            name = f"{entered.part} {addresses.plain(entered.name)}"
            attributes = {"reach_flow.kind": entered.kind}
            # The key of a tool call is made of its arguments.
            if not opened.is_in_tool:
                attributes["reach_flow.address"] = entered.address
            if entered.part == "tool":
                name = f"execute_tool {entered.name}"
                attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": entered.name}
            elif entered.kind == "agent":
                agent = addresses.plain(entered.name)
                name = f"invoke_agent {agent}"
                attributes |= {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": agent}
            outer = set_span_in_context(self._span_of(opened.outer), Context())
            opened.span = self._start(name, outer, attributes, opened.started_ns)
        return opened.span

    def _model_called(self, event: events.ModelCalled) -> None:
        provider, _, model = event.model.partition("/") if "/" in event.model else ("", "", event.model)
        attributes: dict[str, Any] = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}
        if provider:
            attributes["gen_ai.provider.name"] = _PROVIDERS.get(provider, provider)
        if event.error_type:
            attributes["error.type"] = event.error_type
        else:
            attributes["gen_ai.usage.input_tokens"] = event.input_tokens
            attributes["gen_ai.usage.output_tokens"] = event.output_tokens
            attributes["gen_ai.response.finish_reasons"] = [self._mask(event.finish_reason)]
        caller = self._span_of(self._open.get(event.address) or self._around(event.address))
        outer = set_span_in_context(caller, Context())
        span = self._start(f"chat {model}", outer, attributes, event.started_ns, SpanKind.CLIENT)
        if event.error_type:
            span.set_status(StatusCode.ERROR)
        span.end()

    def _start(
        self,
        name: str,
        outer: Context,
        attributes: dict[str, Any],
        started_ns: int,
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> Span:
        attributes = attributes | {"gen_ai.conversation.id": self._session}
        masked = {
            key: self._mask(each) if isinstance(each, str) else each for key, each in attributes.items()
        }
        return self._tracer.start_span(self._mask(name), outer, kind, masked, start_time=started_ns)

    def _end(self, span: Span, status: str, error: str | None = None) -> None:
        span.set_attribute("reach_flow.status", status)
        if status == "failed":
            span.set_attribute("error.type", "_OTHER")
            span.set_status(StatusCode.ERROR, error and self._mask(error))
        span.end()
