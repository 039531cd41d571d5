"""Seals what a step gave, knowing which secrets the step was given."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property, partial

from reach_flow.core.errors import Detour, StepError
from reach_flow.core.occurrences import Occurrence
from reach_flow.core.values import Json, decode, encode
from reach_flow.engine.context import Context
from reach_flow.engine.vault import text_in
from reach_flow.templates.lookup import Variables
from reach_flow.workflow.definition import render


def seal_from(ctx: Context, value: Json, is_output: bool = False) -> bytes:
    run = ctx.visit.run
    secrets, use = run.secrets, run.vault.uses.get(ctx.address)
    seal = partial(secrets.seal, is_meant=cache(_Given(ctx).holds) if secrets.has_short else None)
    if use is None:
        return seal(value)
    with secrets.also(use.parts):
        sealed = seal(value)
    if is_output and use.outline is not None:
        return encode(run.vault.traced(decode(sealed), value, use.outline, seal))
    return sealed


class _Given:
    """Nothing is worked out until a short secret turns up in the output."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def holds(self, place: Occurrence, text: str) -> bool:
        """Whether this is the secret itself, and not data that happens to read the same."""
        ctx, name = self._ctx, re.escape(place.name)
        as_written = rf"{place.before}\W*(?<!\w){name}(?!\w)\W*{place.after}"
        if re.search(as_written, self._settings) or re.search(as_written, self._code):
            return True
        if place.before + text + place.after not in self._settings:
            return False
        if ctx.visit.run.secrets.was_passed_on(place):
            return True
        # If the word was data after all, the fingerprint changes with the secret and the step runs again.
        may_run_again = not ctx.once and ctx.visit.rerun != "never"
        is_named = place.name in self._names_read or any(text in each for each in ctx.declared_env.values())
        return (place.is_whole_word or may_run_again) and (is_named or self._is_handed_in(text))

    def _is_handed_in(self, text: str) -> bool:
        """As the item of a loop or the input of a called workflow, where no name shows what it is."""
        visit = self._ctx.visit
        assert visit.run.root
        inputs = visit.scope["inputs"]
        values = [] if inputs is visit.run.root.scope["inputs"] else list(inputs.values())
        values += [
            visit.scope.get(each.step.loop.name) for each in visit.and_those_around() if each.step.loop
        ]
        return text in values and not self._ctx.once and visit.rerun != "never"

    @cached_property
    def _settings(self) -> str:
        return text_in(list(self._ctx.basis.fingerprint.values()))

    @cached_property
    def _code(self) -> str:
        sources = []
        for path in self._ctx.basis.code:
            with suppress(OSError):
                sources.append((self._ctx.root / path).read_text(errors="replace"))
        return "\n".join(sources)

    @cached_property
    def _names_read(self) -> set[str]:
        """By its templates, those of its prompt files included."""
        ctx, scope = self._ctx, self._ctx.visit.scope
        watched = {space: _Watched(scope[space]) for space in ("secrets", "env")}
        ctx.visit.scope = scope | watched
        try:
            with suppress(StepError, Detour):
                render(ctx.leaf.settings, ctx.visit.scope).resolve(ctx)
        finally:
            ctx.visit.scope = scope
        return watched["secrets"].read | watched["env"].read


class _Watched(Variables):
    def __init__(self, values: Mapping[str, str]) -> None:
        super().__init__(values)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> str:
        self.read.add(name)
        return super().__getitem__(name)
