"""Data to an xlsx workbook. The same data always gives the same bytes."""

import io
from datetime import UTC, datetime

import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell
from xlsxwriter.worksheet import Worksheet

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json, as_text
from reach_flow.formats.csv_writing import grid_of

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_FIRST_ROUNDED_INTEGER = 10**15
# Excel shows longer whole numbers as 1.23457E+11 unless they have a format.
_FIRST_ABBREVIATED_INTEGER = 10**11
_CREATED = datetime(2000, 1, 1, tzinfo=UTC)
_SAMPLED_ROWS = 100


class _Exact(float):
    """XlsxWriter formats a number with 16 digits, and some need 17."""

    def __format__(self, specification: str) -> str:
        return repr(self)


def write_workbook(data: Json, name: str, sheet_name: str | None) -> bytes:
    grid = grid_of(data, ",")
    rows = grid.all_rows()
    width = max(map(len, rows), default=0)
    for count, most, unit in ((len(rows), _MOST_ROWS, "rows"), (width, _MOST_COLUMNS, "columns")):
        if count > most:
            raise _too_large(name, f"the table has {count:,} {unit}, and a sheet holds {most:,}")

    content = io.BytesIO()
    book = xlsxwriter.Workbook(content, {"in_memory": True})
    book.set_properties({"created": _CREATED})
    sheet = book.add_worksheet(sheet_name)
    all_digits = book.add_format({"num_format": "0"})
    if grid.header:
        sheet.set_row(0, None, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
    for at, row in enumerate(rows):
        for column, value in enumerate(row):
            if type(value) is int and abs(value) < _FIRST_ROUNDED_INTEGER:
                is_long = abs(value) >= _FIRST_ABBREVIATED_INTEGER
                sheet.write_number(at, column, value, all_digits if is_long else None)
            elif type(value) is float:
                sheet.write_number(at, column, _Exact(value))
            elif type(value) is bool:
                sheet.write_boolean(at, column, value)
            elif value is not None and value != "":
                _write_text(sheet, at, column, as_text(value), name)
    for column in range(width):
        sample = [as_text(row[column]) for row in rows[:_SAMPLED_ROWS] if column < len(row)]
        # In UTF-8, a wide character also takes more bytes.
        sheet.set_column(column, column, min(60, max([8, *(len(text.encode()) for text in sample)]) + 2))
    book.close()
    return content.getvalue()


def _write_text(sheet: Worksheet, row: int, column: int, text: str, name: str) -> None:
    # Excel counts UTF-16 units, so an emoji is two.
    if (
        len(text) > _MOST_CHARACTERS // 2
        and (length := len(text.encode("utf-16-le")) // 2) > _MOST_CHARACTERS
    ):
        cell = xl_rowcol_to_cell(row, column)
        raise _too_large(
            name, f"cell {cell} has {length:,} characters, and a cell holds {_MOST_CHARACTERS:,}"
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # In one piece, XlsxWriter would take it for its own markup and leave it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _too_large(name: str, why: str) -> StepError:
    return StepError(f"cannot write {name}: {why}", fix="write a .csv or .jsonl file", permanent=True)
