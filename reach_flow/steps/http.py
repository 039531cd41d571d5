"""The `http` kind."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import UNSET, field, structs

from reach_flow.core.errors import StepError, nothing_happens
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind
from reach_flow.core.values import Json, Spliced, brief
from reach_flow.formats.paths import expanded
from reach_flow.templates.urls import render_url
lazy from reach_flow.steps.http_exchange import exchange, prepare

_READING = ("GET", "HEAD", "OPTIONS")
_METHODS = (*_READING, "POST", "PUT", "PATCH", "DELETE")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SHELL_VARIABLE = r"(?:^| )\$\{?([A-Z][A-Z0-9_]+)\}?$"
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Http(StepKind, frozen=True, kw_only=True):
    """Make a request. Outputs the reply's body, parsed if it is JSON; a status that is not 2xx fails."""

    shorthand = "url"
    extras = ("status_code", "headers")
    default_timeout = 60
    changes_world = True
    travels = True

    url: Spliced
    method: str | None = None
    params: dict[str, str | list[str] | None] = field(default_factory=dict)
    headers: dict[str, str | None] = field(default_factory=dict)
    json: Json = UNSET
    form: dict[str, str | list[str] | None] | None = None
    files: dict[str, str | list[str]] | None = None
    body: str | None = None
    extract: str | None = None

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterator[SettingFault]:
        yield from _faults(known)
        for name, value in (known.get("headers") or {}).items():
            if variable := re.search(_SHELL_VARIABLE, value or ""):
                fix = f"write {{{{ secrets.{variable[1]} }}}}, and list {variable[1]} in `secrets`"
                yield SettingFault("headers", f"the header {name} would be sent with its $ as it stands", fix)
        given = [name for name in ("json", "body", "form", "files") if ctx.is_written(name)]
        if len(given) > 1 and given != ["form", "files"]:
            message = f"a request has one body, but this has `{given[0]}` and `{given[1]}`"
            yield SettingFault(given[1], message, "keep one; only `form` and `files` go together")
        if (url := known.get("url")) and not url.values:
            try:
                render_url(url)
            except StepError as error:
                yield SettingFault("url", error.message, error.fix)

    @classmethod
    def may_be_effect(cls, known: Mapping[str, Any], ctx: LoadContext) -> bool:
        if ctx.is_written("method"):
            return (known.get("method") or "POST").upper() in ("POST", "PATCH")
        return any(map(ctx.is_written, ("json", "body", "form", "files")))

    @property
    def verb(self) -> str:
        """As with curl, a body makes it a POST."""
        has_body = self.json is not UNSET or (self.body, self.form, self.files) != (None, None, None)
        return (self.method or ("POST" if has_body else "GET")).upper()

    def is_effect(self) -> bool:
        return self.verb in ("POST", "PATCH")

    def writes(self) -> bool:
        return self.verb not in _READING

    def basis(self, ctx: StepContext) -> Basis:
        for fault in _faults({"method": self.method, "headers": self.headers, "extract": self.extract}):
            raise StepError(fault.message, fix=fault.fix, permanent=True)
        render_url(self.url)
        parts = {f"`{name}`": value for name, value in structs.asdict(self).items() if value}
        parts |= {"`method`": self.verb, **({} if self.json is UNSET else {"`json`": self.json})}
        parts |= {name: sorted(parts[name].items()) for name in ("`params`", "`headers`") if name in parts}
        return Basis(parts, reads=[expanded(path) for _, path in pairs(self.files)])

    async def run(self, ctx: StepContext) -> Outcome:
        with nothing_happens():
            request = prepare(self, ctx)
        return await exchange(request, ctx, extracts_text=self.extract is not None)


def pairs(values: Mapping[str, str | list[str] | None] | None) -> Iterator[tuple[str, str]]:
    """A list repeats its name, and null leaves it out."""
    for name, value in (values or {}).items():
        yield from ((name, text) for text in ([value] if isinstance(value, str) else value or ()))


def _faults(settings: Mapping[str, Any]) -> Iterator[SettingFault]:
    if (method := settings.get("method")) and method.upper() not in _METHODS:
        yield SettingFault("method", f"{brief(method)} is not a method", f"use one of {', '.join(_METHODS)}")
    if settings.get("extract") not in (None, "text"):
        yield SettingFault("extract", f"cannot extract {brief(settings['extract'])}", "use `extract: text`")
    for name, value in (settings.get("headers") or {}).items():
        if not _HEADER_NAME.fullmatch(name):
            yield SettingFault("headers", f"{brief(name)} cannot name a header", "use letters, digits and -")
        elif _CONTROL.search((value or "").strip()):
            fix = "send such text in the body, or encode it with `| urlencode`"
            yield SettingFault("headers", f"the header {name} holds a line break or control character", fix)
