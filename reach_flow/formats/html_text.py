"""A web page's main text, without its menus, scripts and footers."""

import logging
import re
import warnings

from reach_flow.core.errors import StepError
from reach_flow.formats.text import decode_declared

logging.getLogger("trafilatura").addHandler(logging.NullHandler())

_DECLARATION = re.compile(
    rb"""(?is)<!--.*?-->|<(?:meta\s[^>]*?charset|\?xml\s[^>]*?encoding)\s*=\s*["']?\s*([\w:.-]+)"""
)
_SEARCHED_BYTES = 2**14


def decode_page(content: bytes, name: str, served_as: str | None = None) -> str:
    """By the server's charset, or else the page's own."""
    declared = next(filter(None, _DECLARATION.findall(content[:_SEARCHED_BYTES])), b"").decode()
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    own = None if declared.lower().startswith("utf-16") else declared
    return decode_declared(content, (served_as, own), name)


def main_text(page: str, name: str) -> str:
    with warnings.catch_warnings():
        # It imports urllib3's SOCKS support, which warns that PySocks is missing.
        warnings.filterwarnings("ignore", message="SOCKS support")
        import trafilatura

    # A fragment is not taken for HTML without the tags around it.
    whole = page if re.search(r"(?i)<html[\s>]", page) else f"<html><body>{page}</body></html>"
    # On a short page it falls back to all the text, menus included.
    text = trafilatura.extract(whole, include_comments=False, prune_xpath="//nav")
    if not text:
        raise StepError(
            f"{name} has no text",
            fix="if scripts fill the page, save it from a browser or use the site's API",
        )
    return text
