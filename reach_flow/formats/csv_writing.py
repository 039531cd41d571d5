"""Data to CSV and TSV text, for a new file or for the end of one that has rows."""

import csv
from collections.abc import Sequence
from types import SimpleNamespace

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.names import counted, suggest
from reach_flow.core.values import Json, as_text
from reach_flow.formats.csv_layout import DELIMITERS, ONE_COLUMN, find_layout
from reach_flow.formats.csv_records import DelimitedText
from reach_flow.formats.formulas import guarded, unguarded
from reach_flow.formats.grid import column_names

_SCALAR_COLUMN = "value"


class Grid(Struct):
    header: list[str] | None
    """None where the data gives cells by position."""
    rows: Sequence[Sequence[Json]]

    def all_rows(self) -> Sequence[Sequence[Json]]:
        return [self.header, *self.rows] if self.header else self.rows


def write_csv(data: Json, delimiter: str) -> str:
    return _as_delimited(grid_of(data, delimiter).all_rows(), delimiter, "\r\n")


def continue_csv(data: Json, existing: str, name: str, usual: str, line_end: str) -> str:
    """Rows that fit under the header in `existing`, which is the start of the file."""
    source = DelimitedText(existing, name)
    try:
        layout = find_layout(source, None, None, usual)
    except StepError as error:
        error.fix = "make the file's first line its header, with double quotes around each name"
        raise
    delimiter = usual if layout.delimiter == ONE_COLUMN else layout.delimiter
    grid = grid_of(data, delimiter)
    header = next(source.records(layout.delimiter, layout.first_line, layout.spaced), None)
    if header is None:
        return _as_delimited(grid.all_rows(), delimiter, line_end)
    typed = [unguarded(cell).strip() for cell in header[1]]
    if grid.header is None:
        rows = _by_position(grid.rows, typed, name)
    elif grid.header == [_SCALAR_COLUMN] and len(typed) == 1:
        rows = grid.rows
    else:
        rows = _by_name(grid.header, grid.rows, column_names(typed), name)
    return _as_delimited(rows, delimiter, line_end)


def grid_of(data: Json, delimiter: str) -> Grid:
    if isinstance(data, str):
        first_line = data.lstrip().partition("\n")[0]
        own_delimiter = max(delimiter + ",;\t", key=first_line.count)
        records = DelimitedText(data, "`data`").records(own_delimiter)
        return Grid(None, [list(map(unguarded, cells)) for _, cells in records])
    values = data if isinstance(data, list) else [] if data is None else [data]
    if all(isinstance(value, list | None) for value in values):
        return Grid(None, [value or [] for value in values])
    mappings = [
        value if isinstance(value, dict) else {} if value is None else {_SCALAR_COLUMN: value}
        for value in values
    ]
    header = list({key: None for mapping in mappings for key in mapping})
    return Grid(header, [list(map(mapping.get, header)) for mapping in mappings] if header else [])


def _by_position(rows: Sequence[Sequence[Json]], header: list[str], name: str) -> Sequence[Sequence[Json]]:
    if len(rows) > 1 and [as_text(cell).strip() for cell in rows[0]] == header:
        rows = rows[1:]
    if (widest := max(map(len, rows), default=0)) > len(header):
        raise StepError(
            f"cannot append to {name}: a row has {widest} cells, "
            f"but the file has {counted(len(header), 'column')}",
            fix="append rows as wide as the file's, or write a new file",
            permanent=True,
        )
    return [[*row, *[None] * (len(header) - len(row))] for row in rows]


def _by_name(
    keys: list[str], rows: Sequence[Sequence[Json]], columns: list[str], name: str
) -> Sequence[Sequence[Json]]:
    places = {key: at for at, key in enumerate(column_names(keys))}
    for key in places:
        if key not in columns:
            fix = f"{suggest(key, columns, 'columns')}; to add a column, put it in the file's header"
            if keys == [_SCALAR_COLUMN]:
                fix = "give a row as a mapping, or as a list inside a list: [[a, b]]"
            raise StepError(f'cannot append to {name}: it has no column "{key}"', fix=fix, permanent=True)
    order = [places.get(column) for column in columns]
    return [[None if at is None else row[at] for at in order] for row in rows]


def _as_delimited(rows: Sequence[Sequence[Json]], delimiter: str, line_end: str) -> str:
    if not rows:
        return ""
    # Quotes tell a reader that another delimiter, in the header or in a lone column, is just text.
    exposed = [cell for row in rows for cell in row] if len(rows[0]) == 1 else rows[0]
    exposed_text = "".join(map(_cell, exposed))
    is_mistakable = any(other in exposed_text for other in DELIMITERS if other != delimiter)
    lines: list[str] = []
    csv.writer(
        SimpleNamespace(write=lines.append),
        delimiter=delimiter,
        quoting=csv.QUOTE_ALL if is_mistakable else csv.QUOTE_MINIMAL,
    ).writerows(list(map(_cell, row)) for row in rows)
    # Changed afterwards, because the writer quotes only the line breaks that its own line end has.
    return "".join(lines if line_end == "\r\n" else [line[:-2] + line_end for line in lines])


def _cell(value: Json) -> str:
    if isinstance(value, str):
        return guarded(value)
    return "" if value is None else as_text(value)
