"""The formats by name and by file extension, and the settings that choose among them."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from reach_flow.core.errors import StepError
from reach_flow.core.kind import SettingFault
from reach_flow.core.names import suggest
from reach_flow.formats.text import check_encoding

FORMATS = ("text", "json", "jsonl", "yaml", "csv", "tsv", "xlsx", "pdf", "html")
TABLE_DELIMITERS = {"csv": ",", "tsv": "\t"}
_WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
_ALIASES = {
    "txt": "text",
    "ndjson": "jsonl",
    "yml": "yaml",
    "tab": "tsv",
    "htm": "html",
    "xhtml": "html",
    **dict.fromkeys(_WORKBOOKS, "xlsx"),
}
_OTHER_BINARY = ("doc", "docx", "pptx", "parquet", "zip", "gz", "png", "jpg", "jpeg", "gif")


def format_for(path: str, chosen: str | None) -> str:
    """The `format` setting; without one, what the extension says, or else text."""
    name = _extension(path) if chosen is None else chosen.lower()
    name = _ALIASES.get(name, name)
    if name in FORMATS:
        return name
    if chosen is None:
        return "text"
    raise StepError(f'unknown format "{chosen}"', fix=suggest(chosen, FORMATS, "formats"), permanent=True)


def refuse_binary_name(path: str, verb: str) -> None:
    if _extension(path) in _OTHER_BINARY:
        raise _unsupported(path, verb, _extension(path))


def writable_format(path: str, chosen: str | None) -> str:
    refuse_binary_name(path, "write")
    file_format, extension = format_for(path, chosen), _extension(path)
    for name in (extension, (chosen or "").lower()):
        if name != "xlsx" and name in (*_WORKBOOKS, "pdf"):
            raise _unsupported(path, "write", name)
    if extension == "xlsx" and file_format != "xlsx":
        message = f"cannot write {path} as {file_format}: Excel would not open it"
        raise StepError(message, fix="remove `format`, or change the extension", permanent=True)
    return "text" if file_format == "html" else file_format


def _unsupported(path: str, verb: str, extension: str) -> StepError:
    return StepError(
        f"cannot {verb} {path}: .{extension} files are not supported",
        fix=f"use {'.xlsx' if extension in _WORKBOOKS else 'a text format'}, "
        f"or {verb} it in a `python` or `run` step",
        permanent=True,
    )


def format_and_encoding_faults(known: Mapping[str, Any]) -> Iterator[SettingFault]:
    for field, check in (("format", lambda name: format_for("", name)), ("encoding", check_encoding)):
        if known.get(field) is not None:
            try:
                check(known[field])
            except StepError as error:
                yield SettingFault(field, error.message, error.fix)


def _extension(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()
