"""A sheet of an Excel or OpenDocument workbook to rows."""

import io
import math
import re
import zipfile
import zlib
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import python_calamine as calamine

from reach_flow.core.errors import StepError
from reach_flow.core.names import listed, suggest
from reach_flow.core.values import Json, as_text
from reach_flow.formats.grid import NO_HEADER, Table, column_names, tidy_columns
from reach_flow.formats.sheet_header import Merge, SheetHead
from reach_flow.formats.signatures import unreadable

type _Cells = list[list[Any]]
_SAMPLED_ROWS = 100
# A formula that gave empty text has the type "str".
_UNCALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>|</c>)')


def read_workbook(path: Path, name: str, sheet: str | None, header_row: int | None) -> Table:
    raw, merges, notices = _load(path, name, sheet)
    cells = [[cell if type(cell) is str else _AS_JSON[type(cell)](cell) for cell in row] for row in raw]
    lines = [line for line, row in enumerate(cells, 1) if any(map(_is_filled, row))]
    if header_row and header_row not in lines:
        raise StepError(
            f"{name} has no header in row {header_row}", fix="set `header_row` to a row with cells"
        )
    if not lines:
        return Table([], notices)

    if header_row is None:
        head = SheetHead(
            {line: list(map(as_text, cells[line - 1])) for line in lines[:_SAMPLED_ROWS]}, merges
        )
        first, last = head.header_rows()
        if last != lines[0]:
            taken = f"row {first}" if first == last else f"rows {first} to {last}"
            notices.append(f"{name}: took {taken} as the header (`header_row` sets it)")
        elif rival := head.rival():
            notices.append(
                f"{name}: took row {first} as the header; if it is a title, set `header_row: {rival}`"
            )
    else:
        first = last = header_row
    # A name that is merged down into the rows is no value of theirs.
    merges = [
        ((top, left), (min(bottom, last - 1) if top < last else bottom, right))
        for (top, left), (bottom, right) in merges
        if bottom + 1 >= first
    ]
    if _spread(cells, [(start, end) for start, end in merges if start != end]):
        notices.append(f"{name}: a merged cell's value is repeated in each cell that it covers")

    lines = [line for line in lines if line > last]
    header = [""] * len(cells[0]) if header_row == NO_HEADER else _joined(cells[first - 1 : last])
    names = column_names(header)
    rows = [dict(zip(names, cells[line - 1])) for line in lines]  # noqa: B905 (the keyword slows every row)
    if header_row != NO_HEADER:
        notices += tidy_columns(rows, header, name)
    return Table(rows, notices, lines, "row")


def _load(path: Path, name: str, sheet: str | None) -> tuple[_Cells, list[Merge], list[str]]:
    content = path.read_bytes()
    try:
        with _open(path, content) as book:
            chosen, notices = _choose_sheet(book, name, sheet)
            try:
                found = book.get_sheet_by_name(chosen, load_merged_cells=True)
                merges = found.merged_cell_ranges
            except calamine.MergedCellsNotSupported:
                found, merges = book.get_sheet_by_name(chosen, load_merged_cells=False), []
            if _has_uncalculated_formulas(content):
                notices.append(
                    f"{name}: some formulas have no saved result and read as empty "
                    "(open and save it in a spreadsheet program)"
                )
            return found.to_python(skip_empty_area=False, preserve_errors=True), merges, notices
    except calamine.PasswordError:
        raise StepError(f"{name} is encrypted", fix="save a copy without the password") from None
    except (
        calamine.CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        ValueError,
        OverflowError,
    ) as error:
        if "limit exceeded" in str(error):
            fix = "delete stray cells far from the table (Ctrl+End finds them), or save it as CSV"
            raise StepError(f"{name}: the sheet spans too many cells", detail=str(error), fix=fix) from None
        raise unreadable(content, name, "a workbook", error) from None


def _open(path: Path, content: bytes) -> calamine.CalamineWorkbook:
    try:
        # By content, since exports often put an xlsx under the name .xls.
        return calamine.load_workbook(io.BytesIO(content))
    except calamine.CalamineError:
        # Only by extension does it say what is wrong, such as a password.
        return calamine.load_workbook(path)


def _has_uncalculated_formulas(content: bytes) -> bool:
    """As scripts leave them. Calamine does not tell them from empty cells."""
    if not content.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(content)) as parts:
        sheets = (parts.read(part) for part in parts.namelist() if re.match(r"xl/worksheets/\w+\.xml", part))
        return any(b"</f>" in sheet and _UNCALCULATED.search(sheet) for sheet in sheets)


def _choose_sheet(book: calamine.CalamineWorkbook, name: str, sheet: str | None) -> tuple[str, list[str]]:
    names = book.sheet_names
    if sheet is None:
        sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
        shown = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
        if not shown:
            raise StepError(f"{name} shows no sheet with cells", fix="to read a hidden one, set `sheet`")
        notice = f'{name}: read the sheet "{shown[0]}"; it also has {listed(shown[1:])} (`sheet` chooses)'
        return shown[0], [notice] if shown[1:] else []
    if sheet in names:
        return sheet, []
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1], []
    raise StepError(f'{name} has no sheet "{sheet}"', fix=suggest(sheet, names, "sheets"))


def _spread(cells: _Cells, merges: list[Merge]) -> bool:
    """Copies each merged value to the cells that it covers, and says whether there was one."""
    has_spread = False
    for (top, left), (bottom, right) in merges:
        if top < len(cells) and left < len(cells[top]) and _is_filled(value := cells[top][left]):
            has_spread = True
            for row in cells[top : bottom + 1]:
                row[left : right + 1] = [value] * len(row[left : right + 1])
    return has_spread


def _joined(header: _Cells) -> list[str]:
    return [
        " ".join(dict.fromkeys(as_text(cell).strip() for cell in column if _is_filled(cell)))
        for column in zip(*header, strict=True)
    ]


def _is_filled(cell: Json) -> bool:
    return type(cell) is not str or bool(cell.strip())


def _number(value: float) -> Json:
    if value.is_integer() and abs(value) <= 2**53:
        return int(value)
    return value if math.isfinite(value) else str(value)


def _duration(value: timedelta) -> str:
    minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
    return f"{'-' * (value < timedelta())}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


_AS_JSON: dict[type, Callable[[Any], Json]] = {
    int: int,
    bool: bool,
    float: _number,
    date: date.isoformat,
    datetime: datetime.isoformat,
    time: time.isoformat,
    timedelta: _duration,
    calamine.CellError: lambda error: error.value,
}
