"""What a file's first bytes say that it is, for the error about a file that cannot be read."""

import re

from reach_flow.core.errors import StepError
from reach_flow.core.values import brief

_MARKUP = r"\s*<(?i:!doctype|html|table|\?xml)"
_NOT_TABLES = {"JSON": r'\s*(\[\s*)?\{\s*"', "HTML or XML": _MARKUP}
_DOCUMENTS = (
    (rb"%PDF-", "a PDF", "pdf"),
    (rb"(?s)PK\x03\x04.*xl/workbook|\xd0\xcf\x11\xe0", "a workbook", "xlsx"),
)
_SIGNATURES = (
    *_DOCUMENTS,
    (rb"(\xef\xbb\xbf)?" + _MARKUP.encode(), "HTML or XML", "html"),
    (
        rb"(?!PK\x03)(\xff\xfe|\xfe\xff|[^\x00-\x08]{1,512}\Z|[^\x00-\x08]{512})",
        "text",
        "csv` or `format: text",
    ),
)


def empty_file(name: str) -> StepError:
    return StepError(f"{name} is empty (0 bytes)", fix="save or download it again")


def unreadable(content: bytes, name: str, expected: str, cause: Exception) -> StepError:
    if not content:
        return empty_file(name)
    return _misnamed(content, name, expected) or StepError(
        f"{name} is damaged or is not {expected}", detail=str(cause), fix="save or download it again"
    )


def refuse_document_as_text(content: bytes, name: str) -> None:
    is_document = any(re.match(start, content) for start, _, _ in _DOCUMENTS)
    if is_document and (error := _misnamed(content, name, "text")):
        raise error


def refuse_misnamed_table(text: str, name: str) -> None:
    for found, start in _NOT_TABLES.items():
        if re.match(start, text):
            raise StepError(
                f"{name} is named as a table, but holds {found}",
                detail=brief(text),
                fix="export it again as CSV, or set `format` to what it is",
            )


def _misnamed(content: bytes, name: str, expected: str) -> StepError | None:
    for start, found, file_format in _SIGNATURES:
        if re.match(start, content):
            fix = f"rename it, or set `format: {file_format}`"
            error = StepError(f"{name} is read as {expected}, but holds {found}", fix=fix)
            return None if found == expected else error
    return None
