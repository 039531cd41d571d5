"""The `types` of `read`: a column's cells to numbers, dates or truth values, never by a guess."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.kind import SettingFault
from reach_flow.core.names import suggest
from reach_flow.core.values import Json, as_text, brief
from reach_flow.formats import spellings
from reach_flow.formats.grid import Table
from reach_flow.formats.spellings import ANY, Readings


class _Type(Struct, frozen=True):
    readings: Callable[[str], Readings]
    noun: str
    setting: str = ""
    """The one that chooses among its conventions."""


_TYPES = {
    "integer": _Type(spellings.numbers, "a whole number", "decimal"),
    "number": _Type(spellings.numbers, "a number", "decimal"),
    "boolean": _Type(spellings.booleans, "true or false"),
    "date": _Type(spellings.dates, "a date", "date_order"),
    "datetime": _Type(spellings.moments, "a date and time", "date_order"),
}
_NAMES = ("string", *_TYPES)
_ALIASES = {"text": "string", "str": "string", "int": "integer", "float": "number", "bool": "boolean"}


def type_faults(settings: Mapping[str, Any]) -> Iterator[SettingFault]:
    for wanted in (settings.get("types") or {}).values():
        if _ALIASES.get(wanted, wanted) not in _NAMES:
            yield SettingFault("types", f'unknown type "{wanted}"', suggest(wanted, _NAMES, "types"))
    for setting, choices in (("decimal", spellings.DECIMALS), ("date_order", spellings.DATE_ORDERS)):
        if settings.get(setting) not in (None, *choices):
            message = f"`{setting}` cannot be {brief(settings[setting])}"
            yield SettingFault(setting, message, "use " + " or ".join(map(brief, choices)))


def apply_types(table: Table, name: str, types: Mapping[str, str], chosen: Mapping[str, str | None]) -> None:
    """`chosen` has the settings `decimal` and `date_order`."""
    for column, spelled in types.items():
        if table.rows and column not in table.rows[0]:
            fix = suggest(column, list(table.rows[0]), "columns")
            raise StepError(f'`types` names "{column}", but {name} has no such column', fix=fix)
        wanted = _ALIASES.get(spelled, spelled)
        if wanted == "string":
            for row in table.rows:
                row[column] = as_text(row[column])
        else:
            _Column(table, name, column, wanted).convert(chosen.get(_TYPES[wanted].setting))


def _plain(character: str) -> str:
    """Only widths and spaces are evened out: all of NFKC would turn `10²` into 102."""
    is_variant = unicodedata.decomposition(character).startswith(("<wide>", "<narrow>", "<small>"))
    return unicodedata.normalize("NFKC", character) if is_variant or character.isspace() else character


class _Column:
    def __init__(self, table: Table, file: str, name: str, wanted: str) -> None:
        self.table, self.file, self.name, self.wanted, self.type = table, file, name, wanted, _TYPES[wanted]

    def convert(self, chosen: str | None) -> None:
        # A workbook's own numbers have no spelling to doubt.
        kept = (int, float) if self.type.setting == "decimal" else ()
        texts = (as_text(row[self.name]) for row in self.table.rows if type(row[self.name]) not in kept)
        readings = {text: self._readings(text, chosen) for text in dict.fromkeys(texts)}
        conventions = self._shared_conventions(readings)
        values = {text: self._only_value(text, ways, conventions) for text, ways in readings.items()}
        for row in self.table.rows:
            cell = row[self.name]
            value = cell if type(cell) in kept else values[as_text(cell)]
            if self.wanted == "integer" and type(value) is float:
                raise self._error(as_text(cell), "is not a whole number", "use the type `number`")
            row[self.name] = value

    def _readings(self, text: str, chosen: str | None) -> Readings:
        plain = (text if text.isascii() else "".join(map(_plain, text))).strip()
        ways = self.type.readings(plain) if plain else {ANY: None}
        if chosen and chosen in ways:
            ways = {chosen: ways[chosen]}
        elif chosen or ANY in ways:
            ways = {ANY: ways[ANY]} if ANY in ways else {}
        if not ways:
            under = f' with `{self.type.setting}: "{chosen}"`' if chosen else ""
            fix = "correct or empty the cell, or take the column out of `types`"
            raise self._error(text, f"is not {self.type.noun}{under}", fix)
        return ways

    def _shared_conventions(self, readings: Mapping[str, Readings]) -> set[str]:
        """A column has one convention, so `25/04/2027` settles `03/04/2027`."""
        shared = {*spellings.DECIMALS, *spellings.DATE_ORDERS}
        for text, ways in readings.items():
            if ANY not in ways:
                shared &= ways.keys()
                if not shared:
                    fix = f"spell the column one way; `{self.type.setting}` says which is meant"
                    raise self._error(text, "is spelled another way than the cells above it", fix)
        return shared

    def _only_value(self, text: str, ways: Readings, conventions: set[str]) -> Json:
        possible = {way: value for way, value in ways.items() if way == ANY or way in conventions}
        if len(values := set(possible.values())) > 1:
            choices = (f'`{self.type.setting}: "{way}"` for {value}' for way, value in possible.items())
            raise self._error(text, "is ambiguous", "set " + " or ".join(choices))
        return values.pop()

    def _error(self, text: str, why: str, fix: str) -> StepError:
        at = next(at for at, row in enumerate(self.table.rows) if as_text(row[self.name]) == text)
        place = f'{self.file}, {self.table.unit} {self.table.lines[at]}, column "{self.name}"'
        return StepError(f"{place}: {brief(text)} {why}", fix=fix)
