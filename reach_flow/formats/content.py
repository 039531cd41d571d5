"""The bytes that `write` puts in a new file, or at the end of an existing one."""

import codecs
import os
import re
from typing import BinaryIO

from msgspec import Struct

from reach_flow.core.values import Json, as_text, pretty
from reach_flow.formats.catalog import TABLE_DELIMITERS
from reach_flow.formats.json_text import write_json, write_jsonl
from reach_flow.formats.text import byte_order_mark, decode_text, encode_text
lazy from reach_flow.formats.csv_writing import continue_csv, write_csv
lazy from reach_flow.formats.workbook_writing import write_workbook
lazy from reach_flow.formats.yaml_text import write_yaml

_SAMPLED_BYTES = 2**16


class Content(Struct, frozen=True):
    name: str
    data: Json
    format: str
    encoding: str | None
    sheet: str | None = None

    def whole(self) -> bytes:
        if self.format == "xlsx":
            return write_workbook(self.data, self.name, self.sheet)
        return self._encoded_from_start(self._text())

    def addition_to(self, file: BinaryIO | None) -> bytes:
        """Whole lines in the manner of the file, if there is one: its encoding, line ends and columns."""
        size = file.seek(0, os.SEEK_END) if file else 0
        if not file or not size:
            return self._encoded_from_start(self._lines())
        existing, encoding = self._start_of(file)
        first_break = re.search(r"\r?\n|\r", existing)
        is_new_table = not existing and self.format in TABLE_DELIMITERS
        line_end = first_break[0] if first_break else "\r\n" if is_new_table else "\n"
        if self.format in TABLE_DELIMITERS:
            text = continue_csv(self.data, existing, self.name, TABLE_DELIMITERS[self.format], line_end)
        else:
            text = re.sub(r"\r?\n", line_end, self._lines()) if line_end == "\r\n" else self._lines()
        file.seek(max(0, size - 4))
        if text and existing and not file.read().endswith(("\n".encode(encoding), "\r".encode(encoding))):
            text = line_end + text
        return encode_text(text, encoding, self.name)

    def _text(self) -> str:
        if self.format in TABLE_DELIMITERS:
            return write_csv(self.data, TABLE_DELIMITERS[self.format])
        if self.format == "yaml":
            return write_yaml(self.data)
        return {"json": write_json, "jsonl": write_jsonl, "text": _write_text}[self.format](self.data)

    def _lines(self) -> str:
        if self.format != "text" or isinstance(self.data, list):
            return self._text()
        return _line(self.data)

    def _encoded_from_start(self, text: str) -> bytes:
        # Without the byte-order mark, Excel takes UTF-8 for the system's code page.
        usual = "utf-8-sig" if self.format in TABLE_DELIMITERS else "utf-8"
        if not text and self.format in TABLE_DELIMITERS and not self.encoding:
            return codecs.BOM_UTF8  # Tells a table without rows from an export that failed.
        return encode_text(text, self.encoding or usual, self.name) if text else b""

    def _start_of(self, file: BinaryIO) -> tuple[str, str]:
        """The file's first lines, and an encoding that continues it without another byte-order mark."""
        file.seek(0)
        start = file.read(_SAMPLED_BYTES) + file.readline()
        if b"\0" in start:
            start += file.read(-len(start) % 4)  # The rest of a line end that is wider than a byte.
        _, marked = byte_order_mark(start)
        text, encoding = decode_text(start, marked or self.encoding, self.name)
        unmarked = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
        return text, unmarked.get(codecs.lookup(encoding).name, encoding)


def _write_text(data: Json) -> str:
    if isinstance(data, list):
        return "".join(map(_line, data))
    if isinstance(data, dict):
        return pretty(data).decode() + "\n"
    return "" if data is None else as_text(data)


def _line(value: Json) -> str:
    return ("" if value is None else as_text(value)).removesuffix("\n") + "\n"
