"""Bytes to text and back. A character is never replaced or dropped."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress

lazy import chardet

from reach_flow.core.errors import StepError
from reach_flow.core.names import nearest

BOM = "\ufeff"
# Longest first: the mark of UTF-32 starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# With more candidates than these, short files are misread.
_DETECTED = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5", "cp1252", "cp932", "cp949"),
)
_COMMON = ("utf-8", "utf-8-sig", "utf-16", "gbk", "gb18030", "big5", "cp1252", "latin-1", "shift_jis")
# Python's codecs for host names and string literals, which fail in their own ways.
_NOT_FOR_FILES = {"idna", "punycode", "unicode-escape", "raw-unicode-escape"}
# Left to be compiled on use: that takes milliseconds, and every run imports this file.
_UTF8_WORD = "[a-zA-Z][À-ÿ]|[À-ÿ][a-z]|[\u0800-\uffff]{2}|[\u0370-\u06ff]{4}"
# What browsers take these labels to mean.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "iso-8859-1": "cp1252",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
}


def byte_order_mark(data: bytes) -> tuple[bytes, str | None]:
    """The mark that the data starts with, if any, and the encoding that continues it without another."""
    return next((pair for pair in _MARKS.items() if data.startswith(pair[0])), (b"", None))


def decode_declared(data: bytes, labels: Iterable[str | None], name: str) -> str:
    """By the first label that fits, since servers and pages mislabel. A byte-order mark outranks them."""
    if not data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        for label in filter(None, labels):
            with suppress(StepError):
                return decode_text(data, _SUPERSETS.get(label.lower(), label))[0]
    return decode_text(data, None, name)[0]


def decode_text(data: bytes, encoding: str | None = None, name: str = "the text") -> tuple[str, str]:
    """The text without its byte-order mark, and the encoding that was used. Errors call it `name`."""
    if encoding is None:
        with suppress(UnicodeDecodeError):
            if b"\0" not in data:
                return data.decode().removeprefix(BOM), "utf-8"
        encoding = _choose(data, name)
    check_encoding(encoding)
    try:
        return data.decode(encoding).removeprefix(BOM), encoding
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise StepError(
            f"{name}, line {line}: not valid {encoding} ({error.reason})",
            fix="set `encoding` to the one it was saved in; if it is damaged, save it again as UTF-8",
        ) from None


def _choose(data: bytes, name: str) -> str:
    """UTF-8 if some lines are, since another encoding would garble them. The others are then the fault."""
    if data.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if b"\0" in data or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return _detect(data, name)
    # Lines of ASCII tell chardet nothing, and drown the few that do.
    lines = [line for line in data.splitlines(keepends=True) if not line.isascii()]
    valid = [text for line in lines if "\ufffd" not in (text := line.decode(errors="replace"))]
    # Short lines in a double-byte encoding can be valid UTF-8 by chance.
    if 2 * sum(1 for line in valid if re.search(_UTF8_WORD, line)) >= len(lines):
        return "utf-8"
    detected = _detect(b"".join(lines), name)
    return "utf-8" if valid and codecs.lookup(detected).name == "cp1252" else detected


def _detect(data: bytes, name: str) -> str:
    found = chardet.detect(
        data,
        include_encodings=_DETECTED,
        prefer_superset=True,
        compat_names=False,
        no_match_encoding=None,
    )
    if found["encoding"] is None:
        raise StepError(
            f"{name} is damaged or is not text (it looks like {found['mime_type']})",
            fix="export it as text or CSV; if it is text, set `encoding` or save it again as UTF-8",
        )
    return found["encoding"]


def encode_text(text: str, encoding: str, name: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise StepError(
            f"cannot write {name}: {encoding} has no character {character!r} (U+{ord(character):04X})",
            fix="keep the file in UTF-8, which has every character",
            permanent=True,
        ) from None


def check_encoding(encoding: str) -> None:
    try:
        # Unlike a look-up, this also refuses codecs that are not for text, such as `hex`.
        "a".encode(encoding)
        if codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError
    except LookupError, ValueError:
        closest = nearest(encoding, _COMMON)
        fix = f'did you mean "{closest[0]}"?' if closest else f"common ones: {', '.join(_COMMON)}"
        raise StepError(f'unknown encoding "{encoding}"', fix=fix, permanent=True) from None


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def without_fence(text: str) -> str:
    """The inside of text that is one Markdown code block, as models write data. Lines keep their numbers."""
    block = re.fullmatch(r"(?s)(\s*)```[\w+-]*[ \r]*(\n.*\n)```\s*", text)
    return block[1] + block[2] if block else text
