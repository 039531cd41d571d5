"""From a plain step's templates to what it would do now, and what that rests on."""

from reach_flow.core.kind import Basis
from reach_flow.core.values import Json
from reach_flow.engine.context import Context
from reach_flow.engine.fingerprints import fingerprint_of
from reach_flow.engine.vault import Use, text_in
from reach_flow.system.globbing import files_under, is_glob, tidy
from reach_flow.workflow.definition import PLAIN, Once, render

_BY_DEFAULT = Once()


def prepare(ctx: Context) -> None:
    """Secret outputs are stand-ins here, so that a new token is no change. `reveal` puts in the true ones."""
    vault = ctx.visit.run.vault
    reads, vault.mode = vault.reads, "conceal"
    try:
        ctx.fingerprint = fingerprint_of(_render(ctx), ctx.visit.run.secrets)
        ctx.is_concealed = vault.reads != reads
    except Exception:
        if vault.reads == reads:
            raise
        # A template worked with the value itself, as in arithmetic.
        vault.mode = "reveal"
        ctx.fingerprint = fingerprint_of(_render_with_secrets(ctx, None, None), ctx.visit.run.secrets)
    finally:
        vault.mode = "reveal"


def reveal(ctx: Context) -> None:
    outline = ctx.basis.fingerprint["its value"] if ctx.leaf.name == "set" else None
    _render_with_secrets(ctx, ctx.basis.fingerprint, outline)
    ctx.is_concealed = False


def _render_with_secrets(ctx: Context, concealed: Json, outline: Json) -> dict[str, Json]:
    """Notes which parts of secret outputs the step is given, since its output may repeat them."""
    run, vault = ctx.visit.run, ctx.visit.run.vault
    vault.revealed.clear()
    settings = _render(ctx)
    parts = vault.parts_between(concealed, settings)
    if vault.rare_parts and str(run.folder.secret_outputs) in text_in(settings):
        parts = vault.rare_among(vault.revealed)
    if parts or outline is not None:
        vault.uses[ctx.address] = Use(parts, outline)
    return settings


def _render(ctx: Context) -> dict[str, Json]:
    visit = ctx.visit
    conduct, rules = visit.step.conduct, visit.step.rules
    if conduct.names_key:
        visit.scope = visit.scope | {"idempotency_key": visit.run.effects.key_of(visit.address)}
    settings = ctx.rendered = render(ctx.leaf.settings, visit.scope).resolve(ctx)
    basis: Basis = settings.basis(ctx)
    ctx.basis = basis
    ctx.once = conduct.once or (_BY_DEFAULT if settings.is_effect() and not conduct.repeatable else None)
    ctx.writes = settings.writes() or conduct.creates is not None or ctx.once is not None
    if conduct is not PLAIN:
        _add_declarations(ctx, basis)
    return basis.fingerprint | rules.fingerprint if rules else basis.fingerprint


def _add_declarations(ctx: Context, basis: Basis) -> None:
    conduct, files = ctx.visit.step.conduct, ctx.visit.run.files
    if conduct.secret:
        basis.fingerprint["`secret`"] = True
    if conduct.sources is not None:
        patterns = basis.fingerprint["`sources`"] = _patterns(render(conduct.sources, ctx.visit.scope))
        found = [path for pattern in patterns for path in files_under(ctx.root, pattern)]
        ctx.sources = files.without_later_ones([files.name(path) for path in ctx.outside_state(found)])
        missing = [each for each in patterns if not (is_glob(each) or (ctx.root / each).exists())]
        basis.reads = [*basis.reads, *map(ctx.visit.run.secrets.unseal_text, ctx.sources), *missing]
    if conduct.creates is not None:
        patterns = basis.fingerprint["`creates`"] = _patterns(render(conduct.creates, ctx.visit.scope))
        ctx.creates = patterns
        found = [path for pattern in patterns for path in files_under(ctx.root, pattern)]
        basis.makes = list(
            dict.fromkeys([*basis.makes, *found, *(each for each in patterns if not is_glob(each))])
        )


def _patterns(rendered: str | list[str]) -> list[str]:
    return sorted(map(tidy, filter(None, [rendered] if isinstance(rendered, str) else rendered)))
