"""`llm`: ask a model, and output its reply."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind, Usage
from reach_flow.core.settings import Retry
from reach_flow.core.values import Json
from reach_flow.formats.paths import expanded
from reach_flow.models.caller import Caller
from reach_flow.models.chat import Message, Request
from reach_flow.models.costs import likely_usage
from reach_flow.models.images import as_urls, is_url
from reach_flow.models.naming import check_model, find_model
lazy from reach_flow.models.structured import ask_for_data

_PARAMETERS = (
    "temperature",
    "max_tokens",
    "top_p",
    "stop",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "reasoning_effort",
    "verbosity",
)
_FILE_NAME = r"[\w./-]+\.(j2|jinja2?|md|txt)"
_SINGLE_BRACES = r"(?<![{$])\{((item|row|(?:inputs|steps)(?=[.\[]))(?:[.\[][^\s{}]*[\w\]])?)\}"
_NOT_EXTRA = {
    "model": "use the step's `model`",
    "messages": "use the step's `messages`",
    "api_base": "put it in an entry of `models`",
    "api_key": "name its variable with `api_key_env`, in an entry of `models`",
    "stream": "remove it: a step's output is the whole reply",
    "n": "use `for_each` to get several replies",
}


class _WrittenMessage(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    role: Literal["system", "developer", "user", "assistant"]
    content: str


class Llm(StepKind, frozen=True, kw_only=True):
    """Sends `system`, then `messages`, then the prompt. Outputs text, or data with `output_schema`."""

    shorthand: ClassVar[str] = "prompt"
    beside: ClassVar[tuple[str, ...]] = ("with",)
    template_files: ClassVar[tuple[str, ...]] = ("prompt_file",)
    extras: ClassVar[tuple[str, ...]] = ("usage",)
    default_concurrency: ClassVar[int] = 8
    default_timeout: ClassVar[float | None] = 600
    default_retry: ClassVar[Retry | None] = Retry(max_attempts=5, transient_only=True)
    sees_world: ClassVar[bool] = False
    calls_model: ClassVar[bool] = True
    parses_output: ClassVar[bool] = True

    prompt: str | None = None
    prompt_file: str | None = None
    system: str | None = None
    messages: list[_WrittenMessage] = field(default_factory=list)
    images: str | list[str] = field(default_factory=list)
    values: dict[str, Json] = field(name="with", default_factory=dict)
    model: str | None = None
    temperature: Annotated[float, Meta(ge=0)] | None = None
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    stop: str | list[str] | None = None
    seed: int | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    logit_bias: dict[str, int] | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None
    extra: dict[str, Json] = field(default_factory=dict)
    _request: Request | None = None

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterable[SettingFault]:
        if not any(map(ctx.is_written, ("prompt", "prompt_file", "messages"))):
            yield SettingFault("prompt", "there is no prompt", "add `prompt`, `prompt_file` or `messages`")
        if ctx.is_written("prompt") and ctx.is_written("prompt_file"):
            fix = "keep one; to pass text to the file, use `with`"
            yield SettingFault("prompt_file", "`prompt` and `prompt_file` are both given", fix)
        if prompt := known.get("prompt"):
            yield from _faults_in_fixed_prompt(prompt, ctx)
        if "model" in known or not ctx.is_written("model"):
            try:
                check_model(known.get("model"), ctx.settings)
            except StepError as error:
                yield SettingFault("model", error.message, error.fix)
        yield from _faults_in_extra(known.get("extra") or {})

    def resolve(self, ctx: StepContext) -> Self:
        for fault in _faults_in_extra(self.extra):
            raise StepError(fault.message, fix=fault.fix, permanent=True)
        messages = [Message("system", self.system)] if self.system else []
        messages += [Message(message.role, message.content) for message in self.messages]
        prompt = ctx.render_file(self.prompt_file, self.values) if self.prompt_file else self.prompt
        if prompt is not None:
            messages.append(Message("user", prompt))
        if images := tuple([self.images] if isinstance(self.images, str) else self.images):
            messages = _with_images(messages, images)
        parameters = {name: value for name in _PARAMETERS if (value := getattr(self, name)) is not None}
        request = Request(find_model(self.model, ctx.settings), messages, parameters | self.extra)
        return replace(self, _request=request)

    def basis(self, ctx: StepContext) -> Basis:
        request = self._resolved()
        prompt_name = f"its prompt ({self.prompt_file})" if self.prompt_file else "its prompt"
        fingerprint: dict[str, Json] = {
            prompt_name: [[message.role, message.content] for message in request.messages],
            "its model": [request.model.model, request.model.api_base],
        }
        for name, value in request.parameters.items():
            fingerprint[f"its `{name}`"] = value
        images = request.messages[-1].images if request.messages else ()
        if images:
            fingerprint["its `images`"] = list(images)
        return Basis(fingerprint, reads=[expanded(image) for image in images if not is_url(image)])

    def estimate(self, ctx: StepContext) -> Usage | None:
        request = self._resolved()
        if ctx.output_schema is not None:
            request = replace(request, parameters=request.parameters | {"response_format": ctx.output_schema})
        return likely_usage(request)

    async def loaded_request(self, ctx: StepContext) -> Request:
        request = self._resolved()
        if not any(
            message.content.strip() or message.images
            for message in request.messages
            if message.role != "system"
        ):
            raise StepError("the prompt is empty", fix="skip such a step or item with `when`", permanent=True)
        *earlier, last = request.messages
        if last.images:
            urls = await asyncio.to_thread(as_urls, last.images, ctx.root)
            request = replace(request, messages=[*earlier, replace(last, images=urls)])
        return request

    async def run(self, ctx: StepContext) -> Outcome:
        request, caller = await self.loaded_request(ctx), Caller(ctx)
        if ctx.output_schema is None:
            output = (await caller.call(request)).text
        else:
            output = await ask_for_data(caller, request, ctx)
        return Outcome(output, {"usage": caller.usage()})

    def _resolved(self) -> Request:
        assert self._request is not None, "`resolve` comes first"
        return self._request


def _with_images(messages: list[Message], images: tuple[str, ...]) -> list[Message]:
    """They stay paths until the step runs, so that a reused step does not load them."""
    if not all(image.strip() for image in images):
        raise StepError(
            "one of `images` is empty", fix="give a path or a URL, or `[]` for none", permanent=True
        )
    if messages and messages[-1].role == "user":
        return [*messages[:-1], replace(messages[-1], images=images)]
    return [*messages, Message("user", "", images)]


def _faults_in_fixed_prompt(prompt: str, ctx: LoadContext) -> Iterable[SettingFault]:
    """Either slip would pay for an answer to the wrong question, for every item."""
    if " " not in prompt and re.fullmatch(_FILE_NAME, prompt) and os.path.isfile(ctx.root / prompt):
        yield SettingFault("prompt", "this prompt is only a file's name", f"write `prompt_file: {prompt}`")
    elif "{" in prompt and (hole := re.search(_SINGLE_BRACES, prompt)) and ctx.can_read(hole[2]):
        fix = (
            f"write {{{{ {hole[1]} }}}}; if the text is meant, put it between {{% raw %}} and {{% endraw %}}"
        )
        yield SettingFault("prompt", f"{hole[0]} would be sent as it stands", fix)


def _faults_in_extra(extra: Mapping[str, Json]) -> list[SettingFault]:
    return [
        SettingFault("extra", f"`extra` cannot set `{name}`", _NOT_EXTRA[name])
        for name in extra
        if name in _NOT_EXTRA
    ]
