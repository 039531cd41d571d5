"""Works out the delimiter and the header line of delimited text, or says which setting would settle it."""

import re
from itertools import islice

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.values import brief
from reach_flow.formats.csv_records import DelimitedText
from reach_flow.formats.grid import NO_HEADER, Record
from reach_flow.formats.header_finding import (
    find_header,
    heads_numbers,
    is_set_apart,
    is_under_prose,
    is_wordy,
    rival_header,
)

DELIMITERS = ",;\t|"
ONE_COLUMN = "\x1f"
"""Stands for the delimiter of a file that has none: a control character that cells do not hold."""
_SAMPLED_ROWS = 100
_CAPTION = re.compile(r"# |.*(: |：).")
_QUOTED_NAMES = re.compile(rf'"(?:[^"]|"")*+"([{DELIMITERS}])"')
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n\0])"?[,;\t]*(?:\n|$)', re.IGNORECASE)


class Layout(Struct, frozen=True):
    delimiter: str
    first_line: int
    """The header's line or, where there is no header, the first row's."""
    spaced: bool = False
    """Whether a space follows every delimiter."""
    remark: str = ""
    """What the user should know about how the header was chosen."""


class _Split:
    """The first rows as one delimiter splits them."""

    def __init__(self, source: DelimitedText, delimiter: str, first_line: int, seek_header: bool) -> None:
        self.delimiter, self.first_line = delimiter, first_line
        self.seek_header = seek_header
        self.error: StepError | None = None
        self.head = self._sample(source, spaced=False)
        self.header_at = find_header(self.head) if seek_header and self.head else 0
        self.may_start_with_title = len(self.head) > 1 and is_under_prose(self.head[:1], self.head[1])
        self.spaced = _is_spaced(self.head[self.header_at :])
        if self.spaced:
            self.head = self._sample(source, spaced=True) or self.head
            self.header_at = find_header(self.head) if seek_header else 0
        self.header: Record = self.head[self.header_at] if self.head else (first_line, [])
        self.width = len(self.header[1])
        self.body = [cells for _, cells in self.head[self.header_at + 1 :]]

    def _sample(self, source: DelimitedText, spaced: bool) -> list[Record]:
        head: list[Record] = []
        try:
            head.extend(islice(source.records(self.delimiter, self.first_line, spaced), _SAMPLED_ROWS))
        except StepError as error:
            # A quote may look unclosed only because this is the wrong delimiter.
            self.error = error
        return head

    def layout(self) -> Layout:
        line = self.header[0]
        remark = f"took line {line} as the header and skipped what is above (`header_row` sets it)"
        if not self.header_at:
            second = self.head[1][0] if self.may_start_with_title and self.width > 1 else None
            rival = self.seek_header and (rival_header(self.head, 0) or second)
            doubt = f"took line {line} as the header; if it is a title, set `header_row: {rival}`"
            remark = doubt if rival else ""
        return Layout(self.delimiter, line, self.spaced, remark)

    def share_that_fits(self) -> float:
        fitting = sum(len(cells) > 1 and not any(cells[self.width :]) for cells in self.body)
        return fitting / len(self.body) if self.body else 0.5

    def rank(self) -> tuple[float, ...]:
        """Higher is likelier. A wrong delimiter leaves quotes in the cells, and prose has spaces after it."""
        return (
            self.share_that_fits(),
            -self.header[0],
            sum(len(cells) == self.width for cells in self.body),
            -sum('"' in cell for _, cells in self.head for cell in cells),
            not any(cell[:1] == " " for cell in self.header[1]) and not self.spaced,
            self.delimiter == "\t",
        )


def find_layout(source: DelimitedText, delimiter: str | None, header_row: int | None, usual: str) -> Layout:
    """`delimiter` and `header_row` are the user's settings; `usual` is the format's own delimiter."""
    first_line, seek_header = header_row or 1, header_row is None
    if hint := _EXCEL_HINT.match(source.text):
        delimiter, first_line = delimiter or hint[1], max(first_line, 2)
    elif first_line == 1 and (between_quotes := _QUOTED_NAMES.match(source.text)):
        delimiter = delimiter or between_quotes[1]
    if delimiter:
        return _Split(source, delimiter, first_line, seek_header).layout()

    tried = [_Split(source, one, first_line, seek_header) for one in DELIMITERS if one in source.text]
    splits = sorted((split for split in tried if split.width > 1), key=_Split.rank, reverse=True)
    for at, split in enumerate(splits):
        if not _is_table(split, source.name, usual, header_row):
            continue
        if rival := next((other for other in splits[at + 1 :] if other.rank() == split.rank()), None):
            raise StepError(
                f"{source.name}: both {brief(split.delimiter)} and {brief(rival.delimiter)} "
                f"could be the delimiter of line {split.header[0]} and those below it",
                fix="set `delimiter` to the right one",
            )
        return split.layout()
    for split in tried:
        if split.error and (seek_header or not split.head):
            raise split.error
    return _one_column(_Split(source, ONE_COLUMN, first_line, False).head, first_line, seek_header)


def _one_column(head: list[Record], first_line: int, seek_header: bool) -> Layout:
    """Nothing tells a title from the header of a single column, so the first line counts."""
    if not head:
        return Layout(ONE_COLUMN, first_line)
    line, cells = head[0]
    may_be_title = len(head) > 2 and (is_set_apart(head, 1) or _CAPTION.match(cells[0]))
    remark = f"took line {line} as the header of its one column; if that is a title, set `header_row`"
    return Layout(ONE_COLUMN, line, remark=remark if seek_header and may_be_title else "")


def _is_table(split: _Split, name: str, usual: str, header_row: int | None) -> bool:
    """False if the delimiter is just a character in the cells of a single column."""
    rows_split = [len(cells) > 1 for cells in split.body]
    if header_row == NO_HEADER:
        return all(rows_split) or split.share_that_fits() > 0.5
    if split.header_at == 0:
        return split.delimiter == usual or any(rows_split) or not split.body
    if any(len(cells) > 1 for _, cells in split.head[: split.header_at]):
        return True

    # Lone cells come first: titles above a table, or the start of a single column.
    head, at = split.head, split.header_at
    set_apart = is_set_apart(head, at) or bool(_CAPTION.match(head[0][1][0]))
    # Programs put quotes around a cell that holds a tab or a comma, but not one with ; or |.
    is_regular = split.width > 2 and all(len(cells) == split.width for cells in split.body)
    would_be_quoted = split.delimiter == "\t" or (
        split.delimiter == "," and is_regular and is_wordy(head[at])
    )
    if split.share_that_fits() >= 0.5:
        if heads_numbers(head, at) and (set_apart or at <= len(split.body) + 1):
            return True
        if not split.spaced and (set_apart or (would_be_quoted and split.body)):
            return True
    # With no rows to go by: a line with a comma in it is likelier a title than the name of a column.
    if not split.body and not split.spaced and ", " in head[0][1][0] and is_wordy(head[at]):
        return True
    if split.spaced or not split.body or not all(rows_split):
        return False
    if all(len(cells) == 2 and not is_wordy((line, cells[:1])) for line, cells in head[at:]):
        return False  # Numbers with a decimal comma.
    raise StepError(
        f"{name}: line {head[0][0]} could be a title above a table, "
        f"or the header of one column whose cells hold {brief(split.delimiter)}",
        detail=brief(head[0][1][0], 160),
        fix=f"set `header_row: {split.header[0]}` for a table, or `header_row: {head[0][0]}` for one column",
    )


def _is_spaced(records: list[Record]) -> bool:
    """Not every cell need start with a space: without that knowledge, quoted ones were cut apart."""
    spaces = [cell[0] == " " for _, cells in records for cell in cells[1:] if cell]
    return sum(spaces) > len(spaces) * 0.6 and all(cell[:1] in " " for cell in records[0][1][1:])
