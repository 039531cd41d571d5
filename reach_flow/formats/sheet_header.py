"""Which rows of a sheet are its header: merged cells can make it several rows high."""

from reach_flow.formats.header_finding import could_be_names, find_header, heads_numbers, rival_header

type Merge = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last cell, each as row and column from 0."""


class SheetHead:
    def __init__(self, rows: dict[int, list[str]], merges: list[Merge]) -> None:
        """`rows` are the first that hold something, by their number from 1."""
        self._rows = rows
        self._merges = [merge for merge in merges if merge[0][0] + 1 in rows]
        self._margin = min(self._filled(line)[0] for line in rows)
        self._records = [(line, row[self._margin :]) for line, row in rows.items()]

    def header_rows(self) -> tuple[int, int]:
        """The first and the last."""
        start = next((at for at, line in enumerate(self._rows) if not self._is_banner(line)), 0)
        first = last = self._records[start + find_header(self._records[start:])][0]
        while self._is_tier_above(first - 1):
            first -= 1
        while self._is_tier_above(last):
            last += 1
        return first, last

    def rival(self) -> int | None:
        return rival_header(self._records, 0)

    def _filled(self, line: int) -> list[int]:
        return [column for column, cell in enumerate(self._rows[line]) if cell.strip()]

    def _groups(self, line: int) -> list[range]:
        """The columns of each cell of this row that is merged sideways."""
        return [
            range(left, right + 1)
            for (top, left), (_, right) in self._merges
            if top + 1 == line and left < right and left in self._filled(line)
        ]

    def _is_banner(self, line: int) -> bool:
        """A title merged across a table of several columns."""
        is_lone = self._filled(line) == [self._margin] and bool(self._groups(line))
        return is_lone and any(len(self._filled(other)) > 1 for other in self._rows)

    def _is_tier_above(self, line: int) -> bool:
        """Whether this row and the next are both part of one header."""
        if line not in self._rows or line + 1 not in self._rows or self._is_banner(line):
            return False
        at = list(self._rows).index(line + 1)
        if not could_be_names(self._records[at]):
            return False
        below = self._filled(line + 1)
        groups = [group for group in self._groups(line) if sum(column in group for column in below) > 1]
        is_over_numbers = heads_numbers(self._records, at)
        if not groups:
            return is_over_numbers and any(
                (top + 1, end) == (line, line) for (top, _), (end, _) in self._merges
            )
        # A row of data would fill the columns outside the groups too.
        outside = [
            column
            for column in range(self._margin, len(self._rows[line]))
            if not any(column in group for group in groups)
        ]
        named = [column for column in outside if column in self._filled(line)]
        is_interlocked = not set(named) & set(below) and bool(named or set(outside) & set(below))
        labels = {tuple(self._rows[line + 1][group.start : group.stop]) for group in groups}
        return is_over_numbers or is_interlocked or len(labels) < len(groups)
