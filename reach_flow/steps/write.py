"""The `write` step: data to a file, whole or appended."""

import asyncio
import errno
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from msgspec import structs

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind
from reach_flow.core.values import Json
from reach_flow.formats.appending import Append, Landing
from reach_flow.formats.catalog import (
    TABLE_DELIMITERS,
    format_and_encoding_faults,
    format_for,
    writable_format,
)
from reach_flow.formats.content import Content
from reach_flow.formats.paths import expanded, file_error
from reach_flow.formats.saving import save_whole
from reach_flow.formats.text import check_encoding

_LOCK_POLL_SECONDS = 0.005


class Write(StepKind, frozen=True, kw_only=True):
    """Write data to a file, which is whole or absent after a crash. The output is the path."""

    path: str
    data: Json
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    append: bool = False
    _data_as_typed: Json = None
    """Only the rendered path tells whether `1.10` is a number or text."""

    shorthand: ClassVar[str] = "path"
    also_as_typed: ClassVar[tuple[tuple[str, str], ...]] = (("data", "_data_as_typed"),)
    changes_world: ClassVar[bool] = True

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterable[SettingFault]:
        faults = list(format_and_encoding_faults(known))
        if not faults and ("format" in known or not ctx.is_written("format")):
            try:
                _writable_format(known.get("path", ""), known.get("format"), known.get("append", False))
            except StepError as error:
                faults.append(SettingFault("path" if "path" in known else "format", error.message, error.fix))
        return [*faults, *_sheet_faults(known.get("sheet"))]

    def basis(self, ctx: StepContext) -> Basis:
        options = {
            "`format`": self.format,
            "`encoding`": self.encoding,
            "`sheet`": self.sheet,
            "`append`": self.append,
        }
        chosen = {setting: value for setting, value in options.items() if value}
        return Basis(
            {"`path`": self.path, "`data`": self._written_data(), **chosen},
            makes=[expanded(self.path)],
            appends=self.append,
        )

    async def run(self, ctx: StepContext) -> Outcome:
        if self.encoding is not None:
            check_encoding(self.encoding)
        file_format = _writable_format(self.path, self.format, self.append)
        for fault in _sheet_faults(self.sheet):
            raise StepError(fault.message, fix=fault.fix, permanent=True)
        unused, value = ("encoding", self.encoding) if file_format == "xlsx" else ("sheet", self.sheet)
        if value is not None:
            message = f"`{unused}` does not apply to {self.path}, which is written as {file_format}"
            raise StepError(message, fix="remove it", permanent=True)
        content = Content(self.path, self._written_data(), file_format, self.encoding, self.sheet)
        path = ctx.root / expanded(self.path)
        try:
            if self.path.endswith("/"):
                raise IsADirectoryError(errno.EISDIR, self.path)
            if path.exists() and not path.is_file():
                # A device or a pipe, such as /dev/null, must not be replaced. A folder fails here.
                await asyncio.to_thread(
                    _write_to_stream, path, content.addition_to(None) if self.append else content.whole()
                )
            elif self.append:
                await _append(Path(os.path.realpath(path)), content, ctx)
            else:
                target = Path(os.path.realpath(path))
                await asyncio.to_thread(lambda: save_whole(target, content.whole(), ctx.address))
        except OSError as error:
            raise file_error("write", self.path, error) from None
        return Outcome(self.path)

    def _written_data(self) -> Json:
        """Lines and cells are text, so `1.10` stays as typed in them. JSON and the like hold numbers."""
        typed = self._data_as_typed
        if typed is None:
            return self.data
        file_format = format_for(self.path, self.format)
        lines = typed if isinstance(typed, list) else [typed]
        is_lines = file_format in ("text", "html") and not any(
            isinstance(line, dict | list) for line in lines
        )
        return typed if is_lines or file_format in TABLE_DELIMITERS else self.data


def _writable_format(path: str, chosen: str | None, append: bool) -> str:
    file_format = writable_format(path, chosen)
    if append and file_format == "xlsx":
        fix = "append to a .csv file, or write all rows at once after the loop, from its `.rows`"
        raise StepError("cannot append to a workbook", fix=fix, permanent=True)
    if append and file_format in ("json", "yaml"):
        raise StepError(
            f"cannot append to a {file_format.upper()} file, which holds a single value",
            fix="append to a .jsonl file, which has one value on each line",
            permanent=True,
        )
    return file_format


def _sheet_faults(sheet: str | None) -> Iterable[SettingFault]:
    if sheet is not None and not re.fullmatch(r"(?!')[^][:*?/\\\x00-\x1f]{1,31}(?<!')", sheet):
        fix = "use 1 to 31 characters, none of []:*?/\\ and no ' at either end"
        yield SettingFault("sheet", f'Excel does not allow the sheet name "{sheet}"', fix)


async def _append(path: Path, content: Content, ctx: StepContext) -> None:
    note = ctx.remembered
    if note is None:
        note = {"token": os.urandom(8).hex()}
        await ctx.remember(note)
    append = Append(path, note["token"], ctx.address)
    noted = Landing(**note["landing"]) if "landing" in note else None
    while (landing := await asyncio.to_thread(append.land, content.addition_to, noted)) is None:
        await ctx.sleep(_LOCK_POLL_SECONDS)
    # From here until the checkpoint, the note stands in for the receipt.
    await ctx.remember(note | {"landing": structs.asdict(landing)})
    append.discard_receipt()


def _write_to_stream(path: Path, content: bytes) -> None:
    # Without O_NONBLOCK, a pipe that nobody reads would hold the run for ever.
    with open(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb") as stream:
        os.set_blocking(stream.fileno(), True)
        stream.write(content)
