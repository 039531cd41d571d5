"""What requests carry."""

from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from reach_flow.core.values import encode, is_finite


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _can_be_stored(cls, data: Any) -> Any:
        """Python's parser also takes NaN and lone surrogates."""
        try:
            encode(data)
            if is_finite(data):
                return data
        except UnicodeError, OverflowError, RecursionError:
            pass
        raise ValueError("it is not plain JSON in UTF-8")


class Start(Body):
    workflow: str = Field(description="Its path from the root, or its file's name in workflows/.")
    session: str | None = Field(None, description="With an id, a repeated request changes nothing.")
    inputs: dict[str, Any] = {}
    model: str | None = None


class Signed(Body):
    by: str | None = None
    comment: str | None = None


class Verdict(Signed):
    step: str = ""
    inputs: dict[str, Any] = {}


class Resolution(Signed):
    step: str
    verb: Literal["done", "retry", "skip"] = Field(validation_alias=AliasChoices("as", "verb"))
    output: Any = Field(None, description="Only with `done`.")


class ToolCall(Body):
    arguments: dict[str, Any] = {}
    session: str | None = None


class Asking(Body):
    task: str = Field(min_length=1)
    session: str | None = None
    model: str | None = None
    tools: list[str] = []
