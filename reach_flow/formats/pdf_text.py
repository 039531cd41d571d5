"""A PDF's text, page by page."""

import io
import logging

import pypdf

from reach_flow.core.errors import StepError
from reach_flow.core.names import counted
from reach_flow.formats.signatures import unreadable
from reach_flow.formats.text import with_plain_line_ends

# Without a handler, its remarks on every repair would go to stderr.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def read_pdf(content: bytes, name: str) -> tuple[list[str], list[str]]:
    """The pages, and notices."""
    try:
        pages = [_tidy(page.extract_text()) for page in pypdf.PdfReader(io.BytesIO(content)).pages]
    except pypdf.errors.FileNotDecryptedError:
        raise StepError(f"{name} is encrypted", fix="save a copy without the password") from None
    except Exception as error:  # Damage surfaces as almost any exception.
        raise unreadable(content, name, "a PDF", error) from None
    if not any(pages):
        raise StepError(f"{name} has no text", fix="if it is a scan, run OCR on it first, as with `ocrmypdf`")
    if blank := [number for number, text in enumerate(pages, 1) if not text]:
        return pages, [f"{name}: no text on {counted(len(blank), 'page')} (first on page {blank[0]})"]
    return pages, []


def _tidy(text: str) -> str:
    # A font's table can give a character as two surrogates, or half of one, which JSON cannot hold.
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return with_plain_line_ends(whole).strip()
