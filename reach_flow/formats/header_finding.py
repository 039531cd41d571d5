"""Tells a grid's header from the titles above it and the rows below it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from reach_flow.formats.grid import Record, extent

_MOST_TITLE_ROWS = 4
"""Of those with several cells. More are likelier a table."""
_NUMERIC = re.compile(r"\W{0,3}\d[\d\W]*([eET][\d\W]+Z?)?")


def find_header(head: Sequence[Record]) -> int:
    """Which of a grid's first records is the header. In doubt the upper one, so that no row is lost."""
    split = [at for at, (_, cells) in enumerate(head) if _filled(cells) > 1]
    if not split:
        return 0
    for count, at in enumerate(split[1:], 1):
        above = [head[title] for title in split[:count]]
        if sum(not _is_labelled(cells) for _, cells in above) > _MOST_TITLE_ROWS:
            break
        if _are_titles(above, head, at):
            return at
    return split[0] if _starts_with_title(head, split[0]) else 0


def rival_header(head: Sequence[Record], at: int) -> int | None:
    """The line of a record that could as well be the header: names below an empty row."""
    near = range(at + 1, min(at + _MOST_TITLE_ROWS + 1, len(head) - 1))
    return next((head[n][0] for n in near if is_set_apart(head, n) and could_be_names(head[n])), None)


def _are_titles(above: Sequence[Record], head: Sequence[Record], at: int) -> bool:
    """Whether these rows of several cells are titles, and not the start of the table."""
    record, widest = head[at], max(_filled(cells) for _, cells in above)
    is_wider = _filled(record[1]) > widest
    if all(_is_labelled(cells) for _, cells in above) and not _is_labelled(record[1]):
        return could_be_names(record) and (is_wider or is_set_apart(head, at))
    if at == len(head) - 1 and is_under_prose(above, record) and (is_wider or is_set_apart(head, at)):
        return True
    if len(above) > 1:
        goes_on = at + 1 < len(head) and _are_alike(above[-1], head[at + 1])
        return is_set_apart(head, at) and _heads_data(head, at) and (is_wider or widest == 2) and not goes_on
    if is_set_apart(head, at):
        return (is_wider and could_be_names(record)) or (widest == 2 and _heads_data(head, at))
    # Numbers beyond a row of names may be notes in a column that it leaves unnamed.
    reach = extent(above[0][1]) if is_wordy(above[0]) else None
    within = [(line, cells[:reach]) for line, cells in head]
    return is_wider and (_names_years(record) or (is_wordy(record) and heads_numbers(within, at)))


def _starts_with_title(head: Sequence[Record], at: int) -> bool:
    """Whether the lone cells above this record are titles, and not a column with unnamed ones beside it."""
    top = head[0][1]
    if at == 0 or len(top) == 1:
        return True
    if not could_be_names(head[at]) and _filled(head[at][1]) <= 2:
        return False
    is_phrase = len("".join(top).split()) > 1
    if at > 1 and 2 * sum(_filled(cells) > 1 for _, cells in head[at:]) <= len(head) - at:
        return False
    if is_set_apart(head, at) or is_set_apart(head, 1):
        return True
    if _heads_data(head, at):
        return at == 1 or is_phrase or _filled(head[at][1]) > 2
    return is_wordy(head[at]) and (
        (is_phrase and at == 1) or (not top[0].strip() and _filled(head[at][1]) > 2)
    )


def is_under_prose(above: Sequence[Record], record: Record) -> bool:
    """Whether these are names, under lines that only their punctuation split: `Sales, by month`."""
    is_prose = all(cell[0] == " " for _, cells in above for cell in cells[1:] if cell)
    is_split = _filled(record[1]) > 1 and not any(cell[:1] == " " for cell in record[1])
    return is_prose and is_split and could_be_names(record)


def _is_labelled(cells: Sequence[str]) -> bool:
    """As in `Exported:,2027-01-02`."""
    return [cell.rstrip().endswith((":", "：")) for cell in cells if cell.strip()] == [True, False]


def _are_alike(one: Record, other: Record) -> bool:
    """Whether a column has digits in the same pattern in both."""
    shapes = ([re.sub(r"\d+", "0", cell) for cell in cells] for _, cells in (one, other))
    return any("0" in upper and upper == lower for upper, lower in zip(*shapes, strict=False))


def _heads_data(head: Sequence[Record], at: int) -> bool:
    return heads_numbers(head, at) or _names_years(head[at])


def _names_years(record: Record) -> bool:
    """Whether its only numbers are years that follow one another."""
    numbers = list(dict.fromkeys(filter(_NUMERIC.fullmatch, record[1])))
    if len(numbers) < 2 or not all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers):
        return False
    return all(abs(int(left) - int(right)) == 1 for left, right in pairwise(numbers))


def could_be_names(record: Record) -> bool:
    return is_wordy(record) or _names_years(record)


def is_wordy(record: Record) -> bool:
    """Whether its cells could be names: none is a number or a date."""
    return not any(map(_NUMERIC.fullmatch, record[1]))


def is_set_apart(head: Sequence[Record], at: int) -> bool:
    """Whether an empty row lies above this record, and not just because one lies above every record."""
    gaps = [max(below[0] - line - "".join(cells).count("\n"), 1) for (line, cells), below in pairwise(head)]
    return at > 0 and gaps[at - 1] > min(gaps[at:], default=1)


def heads_numbers(head: Sequence[Record], at: int) -> bool:
    """Whether this record is all words, with a column of numbers or dates below it."""
    width = len(head[at][1])
    columns = zip(*(cells for _, cells in head[at + 1 :] if len(cells) == width), strict=True)
    return is_wordy(head[at]) and any(
        any(column) and all(map(_NUMERIC.fullmatch, filter(None, column))) for column in columns
    )


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())
