"""Matches `params` with a query's placeholders."""

import re
from collections.abc import Sequence

from reach_flow.core.errors import StepError
from reach_flow.core.names import counted, listed
from reach_flow.core.values import Json, as_text, type_name
from reach_flow.databases.statements import Statement

type Row = dict[str, Json] | list[Json]


def is_by_name(params: Json) -> bool:
    return not (isinstance(params, list) and params) or isinstance(params[0], dict)


def rows_of(params: Json, statements: Sequence[Statement]) -> list[Row]:
    """One row for each time that the query runs."""
    slots = {slot for statement in statements for slot in statement.slots}
    if params is None or (params == [] and not slots):
        params = {}
    if not isinstance(params, dict | list):
        raise _fault(f"`params` is {type_name(params)}", "give a mapping for :name, or a list for ?")
    is_batch = isinstance(params, list) and all(isinstance(row, dict | list) for row in params)
    rows: list[Row] = list(params) if is_batch else [params]
    names = {slot for slot in slots if isinstance(slot, str)}
    count = max((slot + 1 for slot in slots if isinstance(slot, int)), default=0)
    for number, row in enumerate(rows, 1):
        where = f"row {number} of `params`" if is_batch else "`params`"
        if isinstance(row, list) and names:
            raise _fault(f"{where} is a list, but the query has :{min(names)}", "give a mapping, or use ?")
        if isinstance(row, list) and len(row) != count:
            message = f"{where} has {counted(len(row), 'value')}, but the query takes {count}"
            raise _fault(message, "write one ? for each value, without quotes around it")
        if isinstance(row, dict) and count:
            raise _fault(f"the query has ?, but {where} is not a list", "give a list, or use :name")
        if isinstance(row, dict) and not names <= row.keys():
            fix = f"it has {listed(row)}" if row else "give the value in `params`"
            name = min(names - row.keys())
            if longer := [key for key in row if re.match(rf"{re.escape(name)}\W", key)]:
                fix = f"a :name has only letters, digits and _, so rename {longer[0]}, or give a list for ?"
            elif is_batch:
                fix += f"; if it is optional, add `| fill({{'{name}': null}})`"
            raise _fault(f"{where} has no value for :{name}", fix)
    for statement in statements if rows else ():
        _check_meaning(statement, rows[0])
    return rows


def _check_meaning(statement: Statement, row: Json) -> None:
    """Both slips are valid SQL that silently matches nothing."""
    pieces = statement.pieces
    for before, slot, after in zip(pieces, statement.slots, pieces[1:], strict=False):
        if (
            isinstance(row[slot], list)
            and after.lstrip()[:1] == ")"
            and re.search(r"(?i)\bIN\s*\(\s*$", before)
        ):
            fix = (
                "in SQLite, write IN (SELECT value FROM json_each(:ids)); in PostgreSQL, "
                "IN (SELECT jsonb_array_elements_text(:ids)); in MySQL, JSON_CONTAINS(:ids, CAST(id AS char))"
            )
            raise _fault("a list in IN (...) is sent as one value, and would match nothing", fix)
    for name in re.findall(r"'%?:(\w+)%?'", " ".join(pieces)) if isinstance(row, dict) else ():
        if name in row and name not in statement.slots:
            fix = f"write :{name} without quotes; for LIKE, put the % in its value"
            raise _fault(f":{name} is inside quotes, where it is only text", fix)


def values_for(statement: Statement, row: Json) -> list[Json]:
    values = (row[slot] for slot in statement.slots)
    return [as_text(value) if isinstance(value, dict | list) else value for value in values]


def _fault(message: str, fix: str) -> StepError:
    return StepError(message, fix=fix, permanent=True, happened=False)
