"""The rows of loops, groups and workflows. They say where outputs are, and each walk renews them."""

from collections.abc import Iterable

from reach_flow.core import addresses
from reach_flow.core.values import digest
from reach_flow.engine.results import Result
from reach_flow.engine.visit import Visit
from reach_flow.store.checkpoint import Checkpoint


def record_container(
    visit: Visit, role: str, result: Result, content: bytes | None, note: bytes | None = None
) -> None:
    """Not synced by itself: nothing is lost with it. Without `content`, what it held stays."""
    journal = visit.run.journal
    visit.run.busy.pop(visit.address, None)
    if visit.run.verdict and not visit.address.startswith(addresses.HOOKS):
        return
    old = journal.checkpoints.get(visit.address)
    status = "tolerated" if result.failure and visit.tolerant and not result.failure.final else result.status
    fingerprint = digest(content).encode() if content is not None else None
    is_current = old is not None and (old.role, old.shelved, old.status, old.error, old.note) == (
        role,
        None,
        status,
        result.error,
        note,
    )
    if old and is_current and fingerprint in (None, old.fingerprint):
        return
    checkpoint = visit.row(role, status)
    checkpoint.error, checkpoint.note = result.error, note
    if result.failure:
        result.failure.causes = [*result.failure.causes, checkpoint]
    if fingerprint in (None, checkpoint.fingerprint):
        journal.save_state(checkpoint)
    else:
        checkpoint.fingerprint, checkpoint.output = fingerprint, content
        journal.save(checkpoint)


def reopen(visit: Visit, failures: Iterable[Checkpoint]) -> None:
    """Make failures that were kept as results run again."""
    for checkpoint in failures:
        visit.run.settled.pop(checkpoint.address, None)
        if checkpoint.status == "tolerated":
            checkpoint.status = "failed"
            visit.run.journal.save_state(checkpoint)
