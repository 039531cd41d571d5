"""The rows that a session's progress is made of."""

from msgspec import Struct

SMALL_BYTES = 1024
"""A larger output stays on disk until a template needs it."""


class Checkpoint(Struct, gc=False):
    address: str
    pattern: str
    role: str
    """What `output` holds. `work` and `value`: the output, of a step that did work or of a workflow.
    `loop`: the keys of its items. `link`: the address that has its output."""
    status: str
    """`succeeded`, `failed`, `running`, `waiting`, `unfinished`, or `tolerated`: a failure as the result."""
    shelved: str | None = None
    """`skipped` by `when`, or `retired` because the workflow no longer leads here."""
    fingerprint: bytes | None = None
    sequence: int = 0
    """When it finished, on the session's own clock."""
    mark: int = 0
    """When it last changed what later steps may read, on the same clock."""
    accepted: int = 0
    """When `--keep` last accepted it, on the same clock."""
    void: str | None = None
    """Why it has to run again, whatever else holds."""
    by_hand: str | None = None
    """`done` or `skipped`, if a person settled it."""
    revivable: bool = False
    """Its output goes into the history before it is replaced."""
    files: bytes | None = None
    note: bytes | None = None
    """What an unfinished attempt left for the next."""
    attempts: int = 0
    started_at: float = 0
    seconds: float = 0
    reason: str | None = None
    error: str | None = None
    worker: str | None = None
    size: int = 0
    extras: bytes | None = None
    output: bytes | None = None

    @property
    def is_finished(self) -> bool:
        return self.status in ("succeeded", "tolerated")


class OwnChange(Struct, gc=False):
    """The last thing that the session itself did to a file."""

    path: str
    state: str | None
    """How it left the file; None if gone."""
    address: str
    """The step that did it; empty if that is not known."""
    sequence: int
    mark: int
    created: bool
    """It did not exist before the session first touched it."""
    restarted: int
    """When it was last begun afresh, so that what steps had done to it before was lost."""
    murky: bool
    """Since then it was changed, and not by a known step."""
    holds_effect: bool = False
    """Since then an effect wrote to it, which would not be done again."""


class Effect(Struct, gc=False):
    """Apart from its checkpoint, so that no edit to the workflow can lose it."""

    address: str
    pattern: str
    state: str
    """`unknown` from its intent on; `happened`; `refused`, known not to have happened; or, by a person's
    word, `cleared` to start again, `done` or `skipped`."""
    key: str
    fingerprint: bytes | None = None
    doubt: str | None = None
    """Why it is `unknown`, if that is more than having been cut off."""
    orphaned: str | None = None
    """If it matches no step or item any more: `suspected` to be one of the new effects, and `forgiven` once a
    person has settled those."""
    reply: bytes | None = None
    """Its output and extras before `parse`, or what a person gave. Only in memory until it is committed."""

    @property
    def is_spent(self) -> bool:
        return self.state in ("happened", "done", "skipped")
