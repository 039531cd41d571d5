"""The parts of a script that decide how a value can be passed."""

from typing import Literal, TypeAlias

from msgspec import Struct

HOLE = "\0"
"""Stands for a value, in a script and in the text of a word."""
UNKNOWN = "\1"
"""Stands for what only the shell will know, such as `$HOME`, in the text of a word."""

Quoting: TypeAlias = Literal["bare", "double", "single", "ansi", "comment", "arithmetic", "range"]


class Hole(Struct, eq=False):
    """The place of one value."""

    index: int
    quoting: Quoting
    prefix: str = ""
    """A `$` or `\\` just before it, which would change the reference and so travels with the value."""
    spreads: bool = False
    """A list here is one word per element."""
    is_format: bool = False
    """It is in the format of `printf`, where `%` and `\\` have a meaning."""
    is_printed: bool = False
    """Its command may copy it to stdout."""
    integer_in: str = ""
    """The name of this place, if only an integer stays data in it."""
    refused_in: str = ""
    """The name of this place, if nothing stays data in it."""


class Word(Struct):
    text: str = ""
    """Without its quotes."""
    holes: list[Hole] = []
    """One for each HOLE in `text`."""
    inner: list[Hole] = []
    """Those inside its expansions."""
    is_quoted: bool = False

    def printed_holes(self) -> list[Hole]:
        """The values that may end up in this word."""
        return self.holes + [hole for hole in self.inner if hole.is_printed]


class Command(Struct):
    words: list[Word] = []
    assignments: list[Word] = []
    files: list[Word] = []
    """The targets of `<` and `>`."""
    extended: list[Word] = []
    """The targets of `>>`."""
    fed: list[Word] = []
    """Its here-documents and here-strings."""
    piped_from: "Command | None" = None


class Script(Struct, frozen=True):
    commands: list[Command] = []
    holes: list[Hole] = []
    evaluated: list[tuple[Word, str]] = []
    """What the shell reads as arithmetic, with the name of each place."""
