"""The parts of a script that decide how a value can be passed."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

HOLE = "\0"
"""Stands for a value, in a script and in the text of a word."""
UNKNOWN = "\1"
"""Stands for what only the shell will know, such as `$HOME`, in the text of a word."""
ANY_VARIABLE = "!*"
"""Stands for the variable that `${!name}` reads."""

type Quoting = Literal["bare", "double", "single", "ansi", "comment", "arithmetic", "range"]
type Evaluation = Literal["subscripts", "expansions", "code", "file", "stdin"]
"""What is run: a word's subscripts, its expansions or all of it; the file that it names; or stdin."""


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
    is_key: bool = False
    """It is in the subscript of an associative array, where `08` is not `8`."""
    refused_in: str = ""
    """The name of this place, if nothing stays data in it."""
    numeric_in: str = ""
    """The name of the arithmetic that it reaches through a variable or a command, perhaps only in part."""
    is_name: bool = False
    """It reaches `${!...}`, which evaluates a subscript."""
    variable: str = ""
    """If set, this is a use of that variable, and stands for every value that is assigned to it."""
    function: str = ""
    """The function that it is in."""


def use_of(variable: str) -> Hole:
    return Hole(-1, "bare", variable=variable)


class Word(Struct, eq=False):
    text: str = ""
    """Without its quotes."""
    holes: list[Hole] = []
    """One for each HOLE in `text`."""
    inner: list[Hole] = []
    """Those inside its expansions."""
    copied: list[Hole] = []
    """The variables that it uses, and the values in its `${...}` or array."""
    is_quoted: bool = False
    is_array: bool = False
    """It is `name=(...)`."""
    array: str = ""
    """The one that it is a subscript of."""
    commands: list[Command] = []
    """Those inside its expansions."""
    pipe: str = ""
    """`<` or `>`, if it is a process substitution."""

    def own_holes(self) -> list[Hole]:
        """The values that get into this word without passing through a command."""
        return self.holes + self.copied

    def printed_holes(self) -> list[Hole]:
        """The values that may end up in this word."""
        return self.own_holes() + [hole for hole in self.inner if hole.is_printed]


class Command(Struct, eq=False):
    words: list[Word] = []
    assignments: list[Word] = []
    files: list[Word] = []
    """The targets of `<` and `>`."""
    written: list[Word] = []
    """The targets of `>` and `>>`."""
    extended: list[Word] = []
    """The targets of `>>`."""
    fed: list[Word] = []
    """Its here-documents and here-strings."""
    piped_from: Command | None = None

    def upstream(self) -> Iterator[Command]:
        command = self
        while command.piped_from:
            command = command.piped_from
            yield command


class Group(Struct, eq=False):
    """A compound command, or the quoted code of an `eval` or `sh -c`."""

    end: Command
    """It has the redirections of the whole, and a pipe that follows starts at it."""
    body: list[Command] = []
    piped_from: Command | None = None
    function: str = ""
    """Its name, if it has arguments of its own."""
    arguments: list[Word] = []
    """Those of an `sh -c`."""


class Sink(Struct, frozen=True):
    """A place that evaluates what gets to it."""

    evaluation: Evaluation
    place: str
    source: Word | Command


class Doubt(Struct, frozen=True):
    """A value that may not do what its writer expects, if its text shows this sign."""

    index: int
    sign: re.Pattern[str]
    advice: str


class Script(Struct, frozen=True):
    commands: list[Command] = []
    holes: list[Hole] = []
    evaluated: list[tuple[Word, str]] = []
    """What the shell reads as arithmetic, with the name of each place."""
    uses: list[Hole] = []
    """Every use of a variable."""
    arrays: set[str] = set()
    """The variables that are assigned as arrays."""
    defaults: list[tuple[str, Word]] = []
    """What each `${name:=word}` assigns."""
    groups: list[Group] = []
    quoted_commands: list[Command] = []
    """Those in the code that it gives to `eval`, `trap` or another shell."""
    sinks: list[Sink] = []
    exposed: list[Sink] = []
    """The sinks that a value may reach by a route that cannot be followed exactly."""
    doubts: list[Doubt] = []
