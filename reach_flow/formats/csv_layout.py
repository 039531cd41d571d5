"""Works out the delimiter and the header line of delimited text, or says which setting would settle it."""

import re
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.values import brief
from reach_flow.formats.csv_records import DelimitedText
from reach_flow.formats.grid import NO_HEADER, Record, find_header, heads_numbers, is_set_apart, is_wordy

DELIMITERS = ",;\t|"
ONE_COLUMN = "\x1f"
"""Stands for the delimiter of a file that has none: a control character that cells do not hold."""
_SAMPLED_ROWS = 100
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?:\n|$)', re.IGNORECASE)


class Layout(Struct, frozen=True):
    delimiter: str
    first_line: int
    """The header's line or, where there is no header, the first row's."""
    spaced: bool = False
    """Whether a space follows every delimiter."""
    below_title: bool = False


class _Split:
    """The first rows as one delimiter splits them."""

    def __init__(self, source: DelimitedText, delimiter: str, first_line: int, seek_header: bool) -> None:
        self.delimiter, self.first_line = delimiter, first_line
        self.head = _sample(source, delimiter, first_line, spaced=False)
        self.header_at = find_header(self.head) if seek_header and self.head else 0
        later_cells = [cell for _, cells in self.head[self.header_at :] for cell in cells[1:] if cell]
        self.spaced = bool(later_cells) and all(cell[0] == " " for cell in later_cells)
        if self.spaced:
            self.head = _sample(source, delimiter, first_line, spaced=True) or self.head
            self.header_at = find_header(self.head) if seek_header else 0
        self.header: Record = self.head[self.header_at] if self.head else (first_line, [])
        self.width = len(self.header[1])
        self.body = [cells for _, cells in self.head[self.header_at + 1 :]]

    def layout(self) -> Layout:
        return Layout(self.delimiter, self.header[0], self.spaced, self.header_at > 0)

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
            not self.spaced,
            self.delimiter == "\t",
        )


def find_layout(source: DelimitedText, delimiter: str | None, header_row: int | None, usual: str) -> Layout:
    """`delimiter` and `header_row` are the user's settings; `usual` is the format's own delimiter."""
    first_line, seek_header = header_row or 1, header_row is None
    if hint := _EXCEL_HINT.match(source.text):
        delimiter, first_line = delimiter or hint[1], max(first_line, 2)
    if delimiter:
        return _Split(source, delimiter, first_line, seek_header).layout()

    splits = [_Split(source, one, first_line, seek_header) for one in DELIMITERS if one in source.text]
    splits = sorted((split for split in splits if split.width > 1), key=_Split.rank, reverse=True)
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
    return _Split(source, ONE_COLUMN, first_line, seek_header=False).layout()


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
    set_apart = is_set_apart(head, at)
    if split.share_that_fits() >= 0.5:
        if heads_numbers(head, at) and (set_apart or at <= len(split.body) + 1):
            return True
        if not split.spaced and (set_apart or split.delimiter == "\t"):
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


def _sample(source: DelimitedText, delimiter: str, first_line: int, spaced: bool) -> list[Record]:
    head: list[Record] = []
    # A quote may look unclosed only because this is the wrong delimiter. If not, the full read reports it.
    with suppress(StepError):
        head.extend(islice(source.records(delimiter, first_line, spaced), _SAMPLED_ROWS))
    return head
