"""What the tracker notes about files during one walk."""

from msgspec import Struct

from reach_flow.store.checkpoint import Checkpoint
from reach_flow.system.file_states import Signature

type Sketches = dict[str, str | None]
"""The files that a step wrote, just after it ran."""
MOST_WATCHED = 32
"""An effect in a loop looks at the declared files from before the loop if there are no more than this."""


class Watch(Struct, gc=False):
    """A step's files just before it runs."""

    read: dict[str, str | None]
    named: dict[str, Signature | None]
    makes: list[str]
    appends: bool
    absent: set[str]
    replaces: list[str]
    adds_to: list[str]
    murky: set[str]
    """They will hold work that no rerun would bring back: a person's, or that of `rerun: never`."""
    further_out: dict[str, Signature | None]
    """For an effect in a loop: the files made before the loop, which other steps may change unseen."""


class Touch(Struct, gc=False):
    """A step's write to a file."""

    path: str
    checkpoint: Checkpoint
    replaces: bool
