"""Delimited text to a grid of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from reach_flow.core.errors import StepError
from reach_flow.core.values import brief
from reach_flow.formats.grid import Record
from reach_flow.formats.text import with_plain_line_ends, without_fence

csv.field_size_limit(2**31 - 1)


class DelimitedText:
    """Text that can be split more than once, as finding its delimiter needs."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        # Ctrl-Z ends the exports of some old programs.
        self.text = without_fence(with_plain_line_ends(text)).removesuffix("\x1a")
        # A StringIO would copy the text at four bytes a character, for each split.
        self._encoded = self.text.encode()

    def records(self, delimiter: str, first_line: int = 1, spaced: bool = False) -> Iterator[Record]:
        """The rows that hold something. With `spaced`, spaces after a delimiter belong to it."""
        reader = csv.reader(
            self._lines(first_line), delimiter=delimiter, skipinitialspace=spaced, strict=True
        )
        line = first_line
        lines_again, reread = self._lines(1), 0
        while True:
            try:
                for cells in reader:
                    if cells and (cells[0].strip() or "".join(cells).strip()):
                        yield line, cells
                    line = first_line + reader.line_num
                return
            except csv.Error as error:
                typed, reread = next(islice(lines_again, line - reread - 1, None)).rstrip("\n"), line
                if first_line + reader.line_num > line + 1 or "end of data" in str(error):
                    raise self._unclosed_quote(line, typed) from None
                yield line, _split_around_stray_quotes(typed, delimiter)
                line += 1

    def _lines(self, first_line: int) -> Iterator[str]:
        return islice(io.TextIOWrapper(io.BytesIO(self._encoded), "utf-8"), first_line - 1, None)

    def _unclosed_quote(self, line: int, typed: str) -> StepError:
        return StepError(
            f"{self.name}, line {line}: a quote opens in this row and is not closed",
            detail=brief(typed, 160),
            fix='close the quote; a quote that is part of a cell is written twice, as in "5"" disk"',
        )


def _split_around_stray_quotes(line: str, delimiter: str) -> list[str]:
    """Cells such as `"Hi" she said`, which only start with a quote, are kept as typed."""
    mark = re.escape(delimiter)
    cells = re.findall(rf'(?:"((?:[^"]|"")*)" *|([^{mark}]*)){mark}', line + delimiter)
    return [quoted.replace('""', '"') or bare for quoted, bare in cells]
