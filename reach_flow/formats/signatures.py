"""What a file's first bytes say that it is, for the error about a file that cannot be read."""

import re

from reach_flow.core.errors import StepError

_SIGNATURES = (
    (rb"%PDF-", "a PDF", "pdf"),
    (rb"(?s)PK\x03\x04.*xl/workbook|\xd0\xcf\x11\xe0", "a workbook", "xlsx"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table|\?xml)", "HTML or XML", "html"),
    (
        rb"(?!PK\x03)(\xff\xfe|\xfe\xff|[^\x00-\x08]{1,512}\Z|[^\x00-\x08]{512})",
        "text",
        "csv` or `format: text",
    ),
)


def empty(name: str) -> StepError:
    return StepError(f"{name} is empty (0 bytes)", fix="save or download it again")


def unreadable(content: bytes, name: str, expected: str, cause: Exception) -> StepError:
    if not content:
        return empty(name)
    return misnamed(content, name, expected) or StepError(
        f"{name} is damaged or is not {expected}", detail=str(cause), fix="save or download it again"
    )


def misnamed(content: bytes, name: str, expected: str) -> StepError | None:
    for start, found, file_format in _SIGNATURES:
        if re.match(start, content):
            fix = f"rename it, or set `format: {file_format}`"
            error = StepError(f"{name} is read as {expected}, but holds {found}", fix=fix)
            return None if found == expected else error
    return None
