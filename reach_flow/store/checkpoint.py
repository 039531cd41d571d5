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
    """`succeeded`; `tolerated`, a failure kept as the result; `failed`; `running`; or `unfinished`."""
    shelved: str | None = None
    """`skipped` by `when`, or `retired` because the workflow no longer leads here."""
    fingerprint: bytes | None = None
    sequence: int = 0
    """When it finished, on the session's own clock."""
    mark: int = 0
    """When it last changed what later steps may read, on the same clock."""
    files: bytes | None = None
    note: bytes | None = None
    """What an unfinished attempt left for the next."""
    attempts: int = 0
    started_at: float = 0
    seconds: float = 0
    reason: str | None = None
    error: str | None = None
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
    """When a file that the session appends to was found to have lost what was appended."""
