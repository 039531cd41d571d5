"""What goes to a transport and what comes back, whichever transport it is."""

from typing import Literal

from msgspec import Struct

from reach_flow.core.settings import ModelEntry
from reach_flow.core.values import Json


class Message(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    role: Literal["system", "developer", "user", "assistant"]
    content: str


class Request(Struct, frozen=True):
    model: ModelEntry
    messages: list[Message]
    parameters: dict[str, Json]
    """By their names in OpenAI's API, such as `max_tokens`."""


class Reply(Struct, frozen=True, gc=False):
    """A completion as the provider gave it, not yet checked."""

    text: str
    finish_reason: str
    refusal: str
    input_tokens: int
    output_tokens: int


class TransportError(Exception):
    """No completion came back. The text is the provider's or the network's own."""


class Unreachable(TransportError):
    """No connection, or one that was lost."""


class Unsendable(TransportError):
    """The request could not be made at all."""


class NotACompletion(TransportError):
    """Something answered, but not in the API's format."""


class Rejected(TransportError):
    def __init__(self, status: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.key_variable: str | None = None
        """Where the key was looked for, if the entry names no variable."""
