"""A short secret has changed: stored data that held its old text by chance cannot be read back."""

from collections.abc import Iterator, Mapping

from reach_flow.core.secrets import Secrets, Unreadable
from reach_flow.core.values import Json, encode
from reach_flow.engine.steering import void_checkpoint
from reach_flow.store.journal import Journal
from reach_flow.store.recall import with_pinned_references


def void_unreadable(journal: Journal, secrets: Secrets) -> bool:
    """Queues all for one commit, and says if there was any. What must not run again fails when it is read."""
    # Within a tick, what an effect was made from stays.
    if journal.session.schedule and any(effect.is_spent for effect in journal.effects.values()):
        return False
    has_voided = False
    for address, stored in with_pinned_references(journal):
        checkpoint, effect = journal.checkpoints[address], journal.effects.get(address)
        stays = (
            checkpoint.by_hand or checkpoint.void or (effect and effect.state not in ("refused", "cleared"))
        )
        if not stays and (name := secrets.changed_in(stored)):
            void_checkpoint(
                journal, checkpoint, f"the secret {name} changed, and its output held the old text"
            )
            has_voided = True
    return has_voided


class PartlyReadable(Mapping[str, Json]):
    """A stored mapping that fails only for the values that cannot be read back."""

    def __init__(self, sealed: dict[str, Json], secrets: Secrets, fix: str) -> None:
        self._sealed = sealed
        self._secrets = secrets
        self._fix = fix

    def __getitem__(self, key: str) -> Json:
        value = self._sealed[key]
        if not (name := self._secrets.changed_in(data := encode(value))):
            return self._secrets.unseal(data)
        if isinstance(value, dict):
            return PartlyReadable(value, self._secrets, self._fix)
        raise Unreadable(name, f"the stored value of `{key}`", self._fix)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sealed)

    def __len__(self) -> int:
        return len(self._sealed)
