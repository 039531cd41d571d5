"""Splits a query into statements and finds their placeholders, past quotes and comments."""

import re
import sqlite3
from functools import lru_cache

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.databases.location import Dialect

_QUOTED = r"""'[^']*'|"[^"]*\""""
_ESCAPED = r"'(?:[^'\\]|\\.|'')*'"
_NAME = r"[^\W\d]\w*"
_SYNTAX = {
    "sqlite": (r"--[^\n]*", rf"{_QUOTED}|`[^`]*`|\[[^\]]*\]", rf"[:@$]{_NAME}|\?\d*"),
    "postgresql": (
        r"--[^\n]*",
        rf"[eE]{_ESCAPED}|{_QUOTED}|\$(?P<tag>(?:{_NAME})?)\$.*?\$(?P=tag)\$|::",
        rf"(?<![\w\]]):{_NAME}|\?",
    ),
    "mysql": (
        r"(?:--(?=\s|$)|#)[^\n]*",
        rf"""{_ESCAPED}|"(?:[^"\\]|\\.)*"|`[^`]*`""",
        rf"(?<!\w):{_NAME}|\?",
    ),
}
_CONTROLS_TRANSACTION = {"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "XA"}
_ROUTINES = {"TRIGGER", "PROCEDURE", "FUNCTION", "EVENT"}
_OTHER_ENDS = {"IF", "LOOP", "WHILE", "REPEAT"}


class Statement(Struct, frozen=True):
    verb: str
    """Its first word, in capitals."""
    pieces: tuple[str, ...]
    """The text around the placeholders."""
    slots: tuple[str | int, ...]
    """For each placeholder, the name or the position of its value."""


@lru_cache(256)
def split(query: str, dialect: Dialect, by_name: bool) -> tuple[Statement, ...]:
    """With `by_name`, a `?` is left to PostgreSQL, where it is an operator."""
    comment, quoted, slot = _SYNTAX[dialect]
    tokens = rf"(?P<comment>{comment}|/\*.*?\*/)|{quoted}|(?P<slot>{slot})|(?P<word>\w[\w$]*)|\S"
    statements: list[Statement] = []
    words: list[str] = []
    pieces: list[str] = []
    slots: list[str | int] = []
    start = position = 0
    for token in re.finditer(tokens, query + "\n;", re.DOTALL):
        text, is_last = token[0], token.start() > len(query)
        if text == ";" and (is_last or _is_whole(dialect, words)):
            if words:
                pieces.append(query[start : token.start()])
                statements.append(Statement(words[0], tuple(pieces), tuple(slots)))
            words, pieces, slots, start = [], [], [], token.end()
        elif token["slot"] and not (text == "?" and by_name and dialect == "postgresql"):
            if text[0] == "?":
                position = int(text[1:] or position + 1)
            slots.append(position - 1 if text[0] == "?" else text[1:])
            pieces.append(query[start : token.start()])
            start = token.end()
        elif token["word"] or text == ";":
            words.append(text.upper())
    return tuple(statements)


def _is_whole(dialect: Dialect, words: list[str]) -> bool:
    """The body of a trigger or a procedure has semicolons of its own."""
    if words[:1] != ["CREATE"] or _ROUTINES.isdisjoint(words[:6]):
        return True
    if dialect == "sqlite":
        return sqlite3.complete_statement(" ".join(words) + ";")
    depth = 0
    for before, word in zip(["", *words], words, strict=False):
        if before == "END":
            depth += word in _OTHER_ENDS
        elif word in ("BEGIN", "CASE"):
            depth += 1
        depth -= word == "END"
    return depth <= 0


def checked(query: str, dialect: Dialect, by_name: bool, write: bool) -> tuple[Statement, ...]:
    statements = split(query, dialect, by_name)
    if not statements or "\0" in query:
        raise _fault("is empty or holds a null character", "give a SQL statement")
    for statement in statements:
        if statement.verb in _CONTROLS_TRANSACTION:
            raise _fault(f"cannot hold {statement.verb}", "leave it out: each step is one transaction")
    if len(statements) > 1 and not write:
        raise _fault(
            "has several statements, but a reading step runs one", "give each a step, or add `write: true`"
        )
    return statements


def _fault(cause: str, fix: str) -> StepError:
    return StepError(f"`query` {cause}", fix=fix, permanent=True, happened=False)
