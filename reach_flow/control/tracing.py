"""Sends spans to the collector that the `OTEL_*` variables name. Nothing here may fail or hold up a run."""

import asyncio
import os
import threading
from concurrent.futures import Future

lazy from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
lazy from opentelemetry.sdk.resources import Resource
lazy from opentelemetry.sdk.trace import TracerProvider
lazy from opentelemetry.sdk.trace.export import BatchSpanProcessor

from reach_flow.core.errors import how_to_install
from reach_flow.core.events import Event, Listener, Notice
from reach_flow.engine.run import Run
lazy from reach_flow.control.spans import Spans

_PATIENCE_SECONDS = 2
_QUEUED_SPANS = 65_536


def start_tracing(listener: Listener) -> Tracing | None:
    exporters = (_setting("OTEL_TRACES_EXPORTER") or "otlp").replace(" ", "").split(",")
    if _setting("OTEL_SDK_DISABLED") == "true" or "otlp" not in exporters:
        return None
    if _setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc":
        why = "they go over HTTP, so set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf"
    else:
        try:
            return Tracing()
        except ImportError:
            why = how_to_install("otel")
        except Exception as error:
            why = f"check the OTEL_* variables ({type(error).__name__})"
    listener(Notice("", f"no traces are sent: {why}"))
    return None


def _setting(*names: str) -> str:
    return next(filter(None, map(os.environ.get, names)), "").strip().lower()


class Tracing:
    """Has a provider of its own, since the global one is the caller's."""

    def __init__(self) -> None:
        is_named = _setting("OTEL_SERVICE_NAME") or "service.name=" in _setting("OTEL_RESOURCE_ATTRIBUTES")
        has_timeout = _setting("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "OTEL_EXPORTER_OTLP_TIMEOUT")
        exporter = OTLPSpanExporter(timeout=None if has_timeout else _PATIENCE_SECONDS)
        queued = None if _setting("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUED_SPANS
        resource = Resource.create({} if is_named else {"service.name": "reach-flow"})
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=queued))
        self._spans: Spans | None = None

    def follow(self, run: Run) -> None:
        session, listener = run.journal.session, run.emit
        tracer = self._provider.get_tracer("reach-flow")
        spans = self._spans = Spans(tracer, session.id, session.workflow, run.secrets.mask)

        def tell_both(event: Event) -> None:
            spans.hear(event)
            listener(event)

        run.emit, run.trace = tell_both, spans.hear

    async def close(self) -> None:
        if self._spans:
            self._spans.abandon()
        sent: Future[None] = Future()
        sent.set_running_or_notify_cancel()

        def send() -> None:
            try:
                self._provider.shutdown()
            finally:
                sent.set_result(None)

        # A daemon, so that a silent collector cannot keep the process alive.
        threading.Thread(target=send, name="reach-flow traces", daemon=True).start()
        waiting = asyncio.wrap_future(sent)
        await asyncio.wait([waiting], timeout=_PATIENCE_SECONDS)
        waiting.cancel()
