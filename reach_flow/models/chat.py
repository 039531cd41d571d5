"""What goes to a transport and what comes back, whichever transport it is."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from msgspec import Struct

from reach_flow.core.settings import ModelEntry
from reach_flow.core.values import Json

JsonObject = dict[str, Any]
OnText = Callable[[str], None]


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str
    images: tuple[str, ...] = ()
    """URLs, on the web or `data:`."""
    tool_calls: tuple[JsonObject, ...] = ()
    """In OpenAI's format, with whatever else the provider put in them."""
    tool_call_id: str | None = None
    provider_fields: JsonObject | None = None
    """What the provider wants back with its own message, such as signed thinking."""


class Request(Struct, frozen=True):
    model: ModelEntry
    messages: list[Message]
    parameters: dict[str, Json]
    """By their names in OpenAI's API, such as `max_tokens`."""
    tools: Sequence[JsonObject] = ()
    """In OpenAI's format."""

    @property
    def server(self) -> tuple[str, str | None]:
        """What tells one model from another, whichever entry names it."""
        return self.model.model, self.model.api_base

    @property
    def max_tokens(self) -> int | None:
        limits = map(self.parameters.get, ("max_tokens", "max_completion_tokens"))
        return max((limit for limit in limits if isinstance(limit, int)), default=None)


class Reply(Struct, frozen=True):
    """A completion as the provider gave it, not yet checked."""

    text: str
    finish_reason: str
    refusal: str
    input_tokens: int
    output_tokens: int
    is_counted: bool = False
    """Whether the provider counted both input and output, so that an output of 0 is meant."""
    tool_calls: tuple[JsonObject, ...] = ()
    provider_fields: JsonObject | None = None

    @property
    def is_cut_off(self) -> bool:
        return self.finish_reason in ("length", "max_tokens", "model_length", "model_context_window_exceeded")

    def as_message(self) -> Message:
        """For the next request of the conversation."""
        return Message(
            "assistant", self.text, tool_calls=self.tool_calls, provider_fields=self.provider_fields
        )


class TransportError(Exception):
    """No completion came back. The text is the provider's or the network's own."""


class Unreachable(TransportError):
    """No connection, or one that was lost."""


class NotConnected(Unreachable):
    """The request never left, so it cost nothing."""


class Unsendable(TransportError):
    """The request could not be made at all."""


class NotACompletion(TransportError):
    """Something answered, but not in the API's format."""


class Rejected(TransportError):
    def __init__(self, status: int, message: str, retry_after: float | None = None, code: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.code = code
        """The provider's name for the error, such as `insufficient_quota`."""
        self.key_variable: str | None = None
        """Where the key was looked for, if the entry names no variable."""
