"""Errors that point into data."""

from reach_flow.core.errors import StepError
from reach_flow.core.source import Position


def fault_at(position: Position, message: str, fix: str = "") -> StepError:
    place = f"{position.source.name}, line {position.line}, column {position.column}"
    return StepError(f"{place}: {message}", fix=fix, detail=position.snippet())
