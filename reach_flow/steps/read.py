"""The `read` step: a file to rows, data or text."""

import asyncio
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from msgspec import structs

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind
from reach_flow.core.limits import output_too_large
from reach_flow.core.values import Json, brief
from reach_flow.formats.catalog import (
    TABLE_DELIMITERS,
    format_and_encoding_faults,
    format_for,
    refuse_binary_name,
)
from reach_flow.formats.grid import Table
from reach_flow.formats.json_text import read_json, read_jsonl
from reach_flow.formats.paths import expanded, file_error, missing_file
from reach_flow.formats.signatures import empty_file, refuse_document_as_text, refuse_misnamed_table
from reach_flow.formats.text import decode_text, with_plain_line_ends
lazy from reach_flow.formats.column_types import apply_types, type_faults
lazy from reach_flow.formats.csv_reading import read_csv
lazy from reach_flow.formats.html_text import decode_page, main_text
lazy from reach_flow.formats.pdf_text import read_pdf
lazy from reach_flow.formats.workbook_reading import read_workbook
lazy from reach_flow.formats.yaml_text import read_yaml

# Up to this size, handing a file to a thread costs more than reading it.
_SMALL_FILE_BYTES = 2**14
_TABLES = (*TABLE_DELIMITERS, "xlsx")
_FORMATS_WITH_SETTING = {
    "delimiter": tuple(TABLE_DELIMITERS),
    "sheet": ("xlsx",),
    **dict.fromkeys(("header_row", "types", "decimal", "date_order"), _TABLES),
}


class Read(StepKind, frozen=True, kw_only=True):
    """Read a file: a table as rows, JSON or YAML as data, anything else as text."""

    path: str
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    types: dict[str, str] | None = None
    decimal: str | None = None
    date_order: str | None = None

    shorthand: ClassVar[str] = "path"
    extras: ClassVar[tuple[str, ...]] = ("pages",)
    is_foreseeable: ClassVar[bool] = True

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterable[SettingFault]:
        return [*format_and_encoding_faults(known), *_table_faults(known)]

    def basis(self, ctx: StepContext) -> Basis:
        chosen = {f"`{field}`": value for field, value in structs.asdict(self).items() if value is not None}
        return Basis(chosen, reads=[expanded(self.path)])

    async def run(self, ctx: StepContext) -> Outcome:
        file_format = self._format()
        path = ctx.root / expanded(self.path)
        try:
            status = path.stat()
            if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
                raise StepError(f"cannot read {self.path}: it is a pipe or a device, not a file")
            if status.st_size > ctx.max_output:
                raise output_too_large(ctx.max_output, self.path)
            if status.st_size <= _SMALL_FILE_BYTES and file_format not in ("xlsx", "pdf", "html"):
                outcome, notices = self._load(path, file_format)
            else:
                outcome, notices = await asyncio.to_thread(self._load, path, file_format)
        except FileNotFoundError:
            raise missing_file(ctx.root, self.path) from None
        except OSError as error:
            raise file_error("read", self.path, error) from None
        for notice in notices:
            ctx.notice(notice)
        return outcome

    def _format(self) -> str:
        for fault in _table_faults(structs.asdict(self)):
            raise StepError(fault.message, fix=fault.fix, permanent=True)
        if self.format is None:
            refuse_binary_name(self.path, "read")
        file_format = format_for(self.path, self.format)
        if (
            file_format == "text"
            and self.format is None
            and (self.delimiter, self.header_row, self.types) != (None, None, None)
        ):
            file_format = "csv"
        for setting, formats in _FORMATS_WITH_SETTING.items():
            if getattr(self, setting) is not None and file_format not in formats:
                raise StepError(
                    f"`{setting}` is for tables in {' or '.join(formats)}, "
                    f"but {self.path} is read as {file_format}",
                    fix=f"remove it, or set `format: {formats[0]}`",
                    permanent=True,
                )
        return file_format

    def _load(self, path: Path, file_format: str) -> tuple[Outcome, list[str]]:
        if file_format == "xlsx":
            table = read_workbook(path, self.path, self.sheet, self.header_row)
            return Outcome(self._typed_rows(table)), table.notices
        content = path.read_bytes()
        if file_format == "pdf":
            pages, notices = read_pdf(content, self.path)
            return Outcome("\n\n".join(filter(None, pages)), {"pages": pages}), notices
        if not content and file_format in TABLE_DELIMITERS:
            raise empty_file(self.path)
        if self.encoding is None:
            refuse_document_as_text(content, self.path)
        if file_format == "html":
            page = (
                decode_text(content, self.encoding, self.path)[0]
                if self.encoding
                else decode_page(content, self.path)
            )
            return Outcome(main_text(page, self.path)), []
        output, notices = self._load_text(content, file_format)
        return Outcome(output), notices

    def _load_text(self, content: bytes, file_format: str) -> tuple[Json, list[str]]:
        text, encoding = decode_text(content, self.encoding, self.path)
        notices = []
        if self.encoding is None and encoding != "utf-8":
            notices.append(f"{self.path}: read as {encoding} (if the text looks wrong, set `encoding`)")
        if file_format in TABLE_DELIMITERS:
            if self.format is None:
                refuse_misnamed_table(text, self.path)
            delimiter = self.delimiter and _delimiter(self.delimiter)
            table = read_csv(text, self.path, delimiter, self.header_row, TABLE_DELIMITERS[file_format])
            return self._typed_rows(table), notices + table.notices
        text = with_plain_line_ends(text)
        if file_format == "yaml":
            return read_yaml(text, self.path), notices
        if file_format == "text":
            return text, notices
        return (read_json if file_format == "json" else read_jsonl)(text, self.path), notices

    def _typed_rows(self, table: Table) -> Json:
        if self.types:
            apply_types(
                table, self.path, self.types, {"decimal": self.decimal, "date_order": self.date_order}
            )
        return table.rows


def _delimiter(spelled: str) -> str:
    return "\t" if spelled in ("tab", r"\t") else spelled


def _table_faults(settings: Mapping[str, Any]) -> Iterator[SettingFault]:
    if any(settings.get(name) is not None for name in ("types", "decimal", "date_order")):
        yield from type_faults(settings)
    delimiter = settings.get("delimiter")
    if delimiter is not None and not re.fullmatch(r'[^"\r\n\0]', _delimiter(delimiter)):
        yield SettingFault(
            "delimiter",
            f"{brief(delimiter)} cannot be a delimiter",
            'give one character, such as ";", or `tab`',
        )
    if not 0 <= (settings.get("header_row") or 0) < 2**31:
        yield SettingFault(
            "header_row", "`header_row` is not a line number", "count from 1; 0 says that there is no header"
        )
