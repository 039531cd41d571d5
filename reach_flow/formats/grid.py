"""A grid of cells to rows as mappings, whatever file the grid came from."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.names import counted, listed
from reach_flow.core.values import Json, brief

type Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells. A grid leaves out its empty rows."""

NO_HEADER = 0


class Table(Struct):
    rows: list[dict[str, Json]]
    notices: list[str]
    """What was worked out, for the user to check."""
    lines: Sequence[int] = ()
    """Where each row starts."""
    unit: str = "line"


def column_names(header: Sequence[str]) -> list[str]:
    return distinct_names([cell.strip() for cell in header])


def distinct_names(typed: Sequence[str]) -> list[str]:
    """A name of its own for every column: `column_3` for an empty one, `total_2` for a repeat."""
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
            if extent(cells) > width:
                raise _too_many_cells(name, (line, cells), header)
            if len(cells) < extent(header[1]):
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
    notice = (
        f"{name}: columns with an empty or repeated header are called {listed(renamed)} "
        "(if the header is another row, set `header_row`)"
    )
    return [notice] if renamed else []


def _too_many_cells(name: str, record: Record, header: Record) -> StepError:
    line, cells = record
    return StepError(
        f"{name}, line {line}: {extent(cells)} cells, "
        f"but the header on line {header[0]} has {len(header[1])}",
        detail=brief(cells, 160),
        fix="put double quotes around a cell that holds the delimiter, or name the column in the header; "
        "if the header is on another line, set `header_row`",
    )


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that holds something."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count
