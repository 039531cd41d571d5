"""The body of an HTTP reply, as a step's output."""

from contextlib import suppress

import aiohttp
from msgspec import DecodeError

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json, decode
from reach_flow.formats.html_text import decode_page, main_text
from reach_flow.formats.text import decode_declared
lazy from reach_flow.formats.pdf_text import read_pdf


def decoded_body(response: aiohttp.ClientResponse, content: bytes) -> Json:
    try:
        if "html" in response.content_type:
            text = decode_page(content, "the reply", response.charset)
        else:
            text = decode_declared(content, [response.charset], "the reply")
    except StepError as error:
        error.fix = "to download a file, use `run: curl -o FILE URL`"
        raise
    if "json" in response.content_type:
        with suppress(DecodeError, RecursionError):
            return decode(text)
    return text


def extracted_text(response: aiohttp.ClientResponse, content: bytes) -> Json:
    if content.startswith(b"%PDF-"):
        return "\n\n".join(filter(None, read_pdf(content, "the reply")[0]))
    body = decoded_body(response, content)
    is_page = isinstance(body, str) and ("html" in response.content_type or body.lstrip().startswith("<"))
    return main_text(body, "the page") if is_page else body
