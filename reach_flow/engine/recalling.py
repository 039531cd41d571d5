"""Results from elsewhere that make work needless: a model's earlier reply, or the cache."""

from reach_flow.core.values import digest, encode
from reach_flow.engine.context import Context
from reach_flow.engine.performing import Sealed
from reach_flow.engine.reuse import decode_touched
from reach_flow.store.recall import Recalled, from_cache, from_history


def recall(ctx: Context) -> Sealed | None:
    visit, run, old = ctx.visit, ctx.visit.run, ctx.old
    if visit.policy.cache is not None and not (ctx.once or ctx.is_concealed or ctx.basis.appends):
        ctx.cache_key = _cache_key(ctx)
    if (old and old.void) or ctx.fingerprint is None:
        return None
    found = None
    if (
        old
        and ctx.leaf.kind.calls_model
        and not (ctx.is_periodic or ctx.basis.reads or ctx.writes or visit.since is not None)
    ):
        found = from_history(run.journal, visit.address, ctx.fingerprint)
        if found and run.secrets.changed_in(found.output + (found.extras or b"")):
            found = None
    if found is None and ctx.cache_key:
        found = _cached(ctx, ctx.cache_key)
    if found is None:
        return None
    ctx.is_recalled, ctx.by_hand = True, found.by_hand
    return found.output, found.extras


def _cache_key(ctx: Context) -> str:
    return digest(encode([str(ctx.root), ctx.leaf.name, ctx.fingerprint, ctx.visit.run.secrets.digest()]))


def _cached(ctx: Context, key: str) -> Recalled | None:
    run = ctx.visit.run
    if run.plan and run.plan.may_have_changed_files(ctx):
        return None
    watch = run.files.watch(ctx.basis)

    def fits(record: bytes) -> bool:
        then = decode_touched(record)
        present = {*watch.read, *(path for path, signature in watch.named.items() if signature)}
        states = then.read | then.named | then.made
        is_known = present.issubset([*states, *then.changed]) and present.isdisjoint(then.removed)
        return is_known and all(run.files.matches(path, state) for path, state in states.items())

    found = from_cache(run.journal, key, ctx.visit.policy.cache or 0, fits)
    if found:
        for path in decode_touched(found.files or b"{}").changed:
            watch.named.pop(path, None)
        ctx.watch = watch
    return found
