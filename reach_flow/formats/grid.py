"""A grid of cells to rows as mappings, whatever file the grid came from."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest
from typing import TypeAlias

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.names import counted, listed
from reach_flow.core.values import Json, brief

Record: TypeAlias = tuple[int, list[str]]
"""The line on which a row starts, and its cells. A grid leaves out its empty rows."""

NO_HEADER = 0
_NUMERIC = re.compile(r"\W{0,3}\d[\d\W]*([eET][\d\W]+Z?)?")


class Table(Struct):
    rows: list[dict[str, Json]]
    notices: list[str]
    """What was worked out, for the user to check."""
    lines: Sequence[int] = ()
    """Where each row starts."""
    unit: str = "line"


def find_header(head: Sequence[Record]) -> int:
    """Which of a grid's first records is the header. Those above it are titles."""
    lower_half = sorted(_extent(cells) for _, cells in head[len(head) // 2 :])
    usual = lower_half[len(lower_half) // 2]
    first_full = next(
        (at for at, (_, cells) in enumerate(head) if _extent(cells) >= usual <= 2 * _filled(cells)), 0
    )
    if heads_numbers(head, first_full) or (is_set_apart(head, first_full) and is_wordy(head[first_full])):
        return first_full
    # With no sign of a header further down, only a lone cell can be a title.
    first_split = next((at for at, (_, cells) in enumerate(head) if _filled(cells) > 1), 0)
    top = head[0][1]
    if len(top) == 1 or (usual > 2 and _filled(head[first_split][1]) > 2):
        return first_split
    return first_split if top[0].strip() and is_wordy(head[first_split]) else 0


def is_wordy(record: Record) -> bool:
    """Whether its cells could be names: none is a number or a date."""
    return not any(map(_NUMERIC.fullmatch, record[1]))


def is_set_apart(head: Sequence[Record], at: int) -> bool:
    """Whether an empty row lies above this record, and not just because one lies above every record."""
    gaps = [below[0] - above[0] for above, below in pairwise(head)]
    return at > 0 and gaps[at - 1] > min(gaps[at:], default=1)


def heads_numbers(head: Sequence[Record], at: int) -> bool:
    """Whether this record is all words, with a column of numbers or dates below it."""
    width = len(head[at][1])
    columns = zip(*(cells for _, cells in head[at + 1 :] if len(cells) == width), strict=True)
    return is_wordy(head[at]) and any(
        any(column) and all(map(_NUMERIC.fullmatch, filter(None, column))) for column in columns
    )


def column_names(header: Sequence[str]) -> list[str]:
    """A name of its own for every column: `column_3` for an empty one, `total_2` for a repeat."""
    typed = [cell.strip() for cell in header]
    reserved = set(typed)
    names: dict[str, None] = {}
    for position, own in enumerate(typed, 1):
        name = stem = own or f"column_{position}"
        copies = 1
        while name in names or (name != own and name in reserved):
            copies += 1
            name = f"{stem}_{copies}"
        names[name] = None
    return list(names)


def rows_without_header(body: Iterable[Record]) -> Table:
    records = list(body)
    names = column_names([""] * max((len(cells) for _, cells in records), default=0))
    rows = [dict(zip_longest(names, cells, fillvalue="")) for _, cells in records]
    return Table(rows, [], [line for line, _ in records])


def rows_under(header: Record, body: Iterable[Record], name: str) -> Table:
    names = column_names(header[1])
    width = len(names)
    rows, lines, short_lines = [], [], []
    for line, cells in body:
        if len(cells) != width:
            if _extent(cells) > width:
                raise _too_many_cells(name, (line, cells), header)
            if len(cells) < _extent(header[1]):
                short_lines.append(line)
            cells += [""] * (width - len(cells))
        rows.append(dict(zip(names, cells)))  # noqa: B905 (the keyword slows every row)
        lines.append(line)

    notices = tidy_columns(rows, header[1], name)
    if short_lines:
        notices.append(
            f"{name}: {counted(len(short_lines), 'row')} had fewer cells than the header "
            f"(first on line {short_lines[0]}); the missing cells are empty"
        )
    return Table(rows, notices, lines)


def tidy_columns(rows: list[dict[str, Json]], header: Sequence[str], name: str) -> list[str]:
    """Drops the columns with neither a name nor cells, and tells of those that were given a name."""
    renamed = []
    for given, typed in zip(column_names(header), header, strict=True):
        if not typed.strip() and not any(str(row[given]).strip() for row in rows):
            for row in rows:
                del row[given]
        elif given != typed.strip():
            renamed.append(given)
    return (
        [f"{name}: columns with an empty or repeated header are called {listed(renamed)}"] if renamed else []
    )


def _too_many_cells(name: str, record: Record, header: Record) -> StepError:
    line, cells = record
    return StepError(
        f"{name}, line {line}: {_extent(cells)} cells, "
        f"but the header on line {header[0]} has {len(header[1])}",
        detail=brief(cells, 160),
        fix="put double quotes around a cell that holds the delimiter, or name the column in the header; "
        "if the header is on another line, set `header_row`",
    )


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that holds something."""
    extent = len(cells)
    while extent and not cells[extent - 1].strip():
        extent -= 1
    return extent
