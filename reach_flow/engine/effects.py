"""What a session knows about its effects: which are spent, which are in doubt, and which match nothing."""

import os
from collections.abc import Collection, Iterable
from itertools import pairwise

from reach_flow.core import addresses
from reach_flow.core.errors import Waiting
from reach_flow.core.names import counted
from reach_flow.core.values import digest
from reach_flow.engine.fingerprints import describe_change, is_same_work, with_rules_of
from reach_flow.store.checkpoint import Checkpoint, Effect
from reach_flow.store.journal import Journal
lazy from reach_flow.engine.context import Context

_CUT_OFF = "it was cut off"


def new_key() -> str:
    return os.urandom(16).hex()


class Effects:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._effects = journal.effects
        self._by_loop: dict[str, dict[str, list[Effect]]] | None = None
        self._orphans: dict[str, list[Effect]] = {}
        """Effects that match nothing any more, by the loop that lost their item, or under "" their step."""
        self._stepless_items: dict[tuple[str, ...], Effect] = {}
        self._by_host: dict[str, dict[str, None]] | None = None
        self._spent_inside: dict[str, set[str]] | None = None
        self._suspected: set[str] = set()

    def key_of(self, address: str) -> str:
        effect, session = self._effects.get(address), self._journal.session
        return effect.key if effect else digest(f"{session.id} {session.started_at} {address}".encode(), 16)

    def renew_key(self, ctx: Context) -> bool:
        """A request that was refused and then corrected is a new request. Services refuse a reused key."""
        effect = self._effects.get(ctx.address) if ctx.once else None
        if (
            effect
            and effect.state == "refused"
            and not is_same_work(effect.fingerprint, ctx.fingerprint or b"")
        ):
            effect.key, effect.state = new_key(), "cleared"
            return True
        return False

    def spent(self, address: str) -> Effect | None:
        effect = self._effects.get(address)
        return effect if effect and effect.is_spent else None

    def find_spent(self, ctx: Context, kept: Checkpoint | None) -> Effect | None:
        """Also takes over a step that finished, as it is now, before it was made an effect."""
        effect = self._effects.get(ctx.address)
        is_done = kept and kept.status == "succeeded" and kept.fingerprint == ctx.fingerprint
        if kept and is_done and not (effect and effect.is_spent):
            stored = b"[%s,%s]" % (self._journal.read(kept, "output"), self._journal.read(kept, "extras"))
            effect = self.record(ctx, "happened", reply=stored)
        if effect and ctx.visit.since is not None:
            for scope in self._scopes(ctx):
                self._orphans[scope] = [
                    each for each in self._orphans[scope] if each.address != effect.address
                ]
        if effect and effect.orphaned:
            effect.orphaned = None
            self._journal.save_effect_state(effect)
        return self.spent(ctx.address)

    def steps_with_spent(self, outer: str) -> Collection[str]:
        """The ids of the steps right inside this address that are, or hold, an effect that has happened."""
        if self._spent_inside is None:
            self._spent_inside = {}
            for effect in self._effects.values():
                chain = ["", *addresses.outer_addresses(effect.address), effect.address]
                for around, inner in pairwise(chain) if effect.state in ("happened", "done") else ():
                    self._spent_inside.setdefault(around, set()).add(inner[len(around) :].lstrip("."))
        return self._spent_inside.get(outer, ())

    def note_patterns(self, plain_patterns: Collection[str]) -> None:
        stepless = [
            effect
            for effect in self._effects.values()
            if not (
                addresses.fits(effect.pattern, plain_patterns) or effect.address.startswith(addresses.HOOKS)
            )
        ]
        self._note_orphans("", stepless)
        # Forgiveness covers only the items that were in the list at the time.
        self._stepless_items = {
            addresses.keys_of(each.address): each for each in stepless if _may_have_happened(each)
        }
        self._stepless_items.pop((), None)

    def note_items(self, loop: str, keys: Iterable[str]) -> None:
        if self._by_loop is None:
            self._by_loop = {}
            for effect in self._effects.values():
                chain = [*addresses.outer_addresses(effect.address), effect.address]
                for outer, inner in pairwise(chain):
                    if inner[len(outer)] == "[":
                        self._by_loop.setdefault(outer, {}).setdefault(inner, []).append(effect)
        if items := self._by_loop.get(loop):
            gone = items.keys() - {addresses.of_item(loop, key) for key in keys}
            self._note_orphans(loop, (effect for item in sorted(gone) for effect in items[item]))

    def note_earlier_go(self, host: str, since: int) -> None:
        """An agent that starts afresh may ask for the same effect in other words."""
        if self._by_host is None:
            self._by_host = {}
            for address in self._effects:
                self._index(address)
        rows = self._journal.checkpoints
        inside = self._by_host.get(host, ())
        self._note_orphans(
            host, (self._effects[each] for each in inside if each in rows and rows[each].sequence <= since)
        )

    def _index(self, address: str) -> None:
        if self._by_host is not None:
            for outer in addresses.outer_addresses(address):
                self._by_host.setdefault(outer, {})[address] = None

    def _note_orphans(self, scope: str, effects: Iterable[Effect]) -> None:
        if orphans := [
            effect for effect in effects if _may_have_happened(effect) and effect.orphaned != "forgiven"
        ]:
            self._orphans[scope] = orphans

    def forgive_orphans(self) -> None:
        """Once the session has succeeded: a person has settled all that came in their place."""
        for effect in self._effects.values():
            if effect.orphaned == "suspected":
                effect.orphaned = "forgiven"
                self._journal.save_effect_state(effect)

    def check_may_start(self, ctx: Context) -> None:
        """Raises `Waiting` if only a person can say."""
        assert ctx.once
        effect = self._effects.get(ctx.address)
        if effect is None and not ctx.address.startswith(addresses.HOOKS) and (doubt := self._suspicion(ctx)):
            effect = self.record(ctx, "unknown", doubt=doubt)
            effect.fingerprint = None
            self._journal.save_effect_state(effect)
        if effect and effect.state == "unknown" and not (ctx.once.check or self._may_resend(ctx, effect)):
            raise self.waiting(ctx, effect)

    def is_in_doubt(self, address: str) -> bool:
        return address in self._effects and self._effects[address].state == "unknown"

    def _scopes(self, ctx: Context) -> list[str]:
        return [scope for scope in ("", *addresses.outer_addresses(ctx.address)) if self._orphans.get(scope)]

    def _suspicion(self, ctx: Context) -> str | None:
        for scope in self._scopes(ctx) if self._orphans else ():
            orphans = self._orphans[scope]
            for orphan in () if scope in self._suspected else orphans:
                orphan.orphaned = "suspected"
                self._journal.save_effect_state(orphan)
            self._suspected.add(scope)
            how = "under an edited `id` or `key`" if ctx.visit.since is None else "with other arguments"
            others = f" and {counted(len(orphans) - 1, 'other')}" if orphans[1:] else ""
            return f"it is new, but may be {orphans[0].address}{others} {how}"
        if self._stepless_items and (same_item := self._stepless_items.get(addresses.keys_of(ctx.address))):
            return f"it is new, but may be {same_item.address} under an edited `id`"
        return None

    def _may_resend(self, ctx: Context, effect: Effect) -> bool:
        is_known = ctx.once is not None and ctx.once.idempotent and effect.fingerprint is not None
        return is_known and is_same_work(effect.fingerprint, ctx.fingerprint or b"")

    def waiting(self, ctx: Context, effect: Effect, detail: str = "") -> Waiting:
        message = f"it is not known whether it happened: {effect.doubt or _CUT_OFF}"
        if ctx.once and ctx.once.check:
            message += "; the next run asks `check` again"
        elif self._may_resend(ctx, effect):
            message += "; the next run sends it again, with the same key"
        elif ctx.once and ctx.once.idempotent and effect.fingerprint:
            now = ctx.fingerprint or b""
            change = describe_change(with_rules_of(effect.fingerprint, now), now)
            message += f"; it is not sent again, since {change}"
        waiting = Waiting(message, action="resolve", detail=detail)
        if (ctx.once and ctx.once.check) or self._may_resend(ctx, effect):
            waiting.wake_at = 0
        return waiting

    def record(
        self, ctx: Context, state: str, doubt: str | None = None, reply: bytes | None = None
    ) -> Effect:
        doubt = doubt and ctx.visit.run.secrets.mask(doubt.encode(errors="replace").decode())
        effect = Effect(
            ctx.address,
            ctx.visit.pattern,
            state,
            self.key_of(ctx.address),
            ctx.fingerprint,
            doubt,
            None,
            reply,
        )
        self._journal.save_effect(effect)
        self._index(effect.address)
        return effect


def _may_have_happened(effect: Effect) -> bool:
    """One that was only suspected has no fingerprint."""
    return effect.state in ("happened", "done") or (
        effect.state == "unknown" and effect.fingerprint is not None
    )
