"""Places in a user's file, and faults that point at them."""

import re
lazy import unicodedata

from msgspec import Struct

_WIDEST_SNIPPET = 160


class Source(Struct, frozen=True, eq=False):
    name: str
    text: str


class Position(Struct, frozen=True, gc=False):
    source: Source
    offset: int
    """In characters."""
    length: int = 1

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.offset) + 1

    @property
    def column(self) -> int:
        return self.offset - self.source.text.rfind("\n", 0, self.offset)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def narrowed_to(self, *candidates: str) -> Position:
        """The place of the first candidate that occurs in this span, or the span itself."""
        for text in candidates:
            found = self.source.text.find(text, self.offset, self.offset + self.length)
            if text and found >= 0:
                return Position(self.source, found, len(text))
        return self

    def snippet(self) -> str:
        text, column = self.source.text, self.column - 1
        end = text.find("\n", self.offset)
        line = text[self.offset - column : end if end >= 0 else len(text)].rstrip("\r").replace("\t", " ")
        line = without_passwords(line)
        if column > _WIDEST_SNIPPET - 40:
            line, column = "..." + line[column - 40 :], 43
        line = line[:_WIDEST_SNIPPET]
        carets = "^" * max(1, display_width(line[column : column + self.length]))
        gutter = f"{self.line:>4}"
        return f"{gutter} | {line}\n{' ' * len(gutter)} | {' ' * display_width(line[:column])}{carets}"


class Fault(Struct, frozen=True):
    position: Position | None
    message: str
    fix: str = ""
    detail: str = ""

    def headline(self) -> str:
        return f"{self.position}: {self.message}" if self.position else self.message

    def as_data(self) -> dict[str, object]:
        at = self.position
        place = {"file": at.source.name, "line": at.line, "column": at.column} if at else {}
        return {"file": None, "line": None, "column": None, "message": self.message, "fix": self.fix} | place

    def report(self) -> str:
        if self.position:
            lines = [f"{self.position}: error: {self.message}", self.position.snippet()]
        else:
            lines = [f"error: {self.message}"]
        lines += [f"    {line}" for line in self.detail.splitlines()]
        if self.fix:
            lines.append(f"fix: {self.fix}")
        return "\n".join(lines)


def without_passwords(text: str) -> str:
    """Those in URLs. The length stays, so that columns do."""
    return (
        re.sub(r"(://[^\s/:@]*:)([^\s/@]+)(?=@)", lambda found: found[1] + "*" * len(found[2]), text)
        if "://" in text
        else text
    )


def display_width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
