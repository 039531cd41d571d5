"""CSV and TSV text to rows."""

from reach_flow.core.errors import StepError
from reach_flow.formats.csv_layout import find_layout
from reach_flow.formats.csv_records import DelimitedText
from reach_flow.formats.formulas import may_hold_guards, unguarded
from reach_flow.formats.grid import NO_HEADER, Table, rows_under, rows_without_header


def read_csv(
    text: str, name: str, delimiter: str | None = None, header_row: int | None = None, usual: str = ","
) -> Table:
    source = DelimitedText(text, name)
    layout = find_layout(source, delimiter, header_row, usual)
    records = source.records(layout.delimiter, layout.first_line, layout.spaced)
    if may_hold_guards(source.text):
        records = ((line, list(map(unguarded, cells))) for line, cells in records)
    if header_row == NO_HEADER:
        return rows_without_header(records)

    header = next(records, None)
    if header_row and (header[0] != header_row if header else header_row > 1):
        raise StepError(
            f"{name} has no header on line {header_row}",
            fix=f"set `header_row: {header[0]}`, the next line with cells"
            if header
            else "lower `header_row`",
        )
    if header is None:
        return Table([], [])
    table = rows_under(header, records, name)
    if layout.remark:
        table.notices.insert(0, f"{name}: {layout.remark}")
    return table
