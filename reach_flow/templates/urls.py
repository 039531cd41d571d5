"""A URL whose values stay data: they cannot add a path segment, a parameter or a fragment."""

import re
from urllib.parse import quote

from reach_flow.core.errors import StepError
from reach_flow.core.values import Spliced, as_text, brief

_UP_TO_HOST = re.compile(r"[a-zA-Z]+://[^/?#]*")
_DOT_SEGMENT = re.compile(r"/\.\.?(?=/|$)")
_LEFT_AS_TYPED = "%/:?#[]@!$&'()*+,;="
_OPT_OUT = "if it is meant as a part of the URL, add `| raw`"


def render_url(source: Spliced) -> tuple[str, str]:
    """The scheme and host, and the percent-encoded rest. A value at the very start is a URL itself."""
    url = source.literals[0].lstrip()
    starts = []
    for value, literal in zip(source.values, source.literals[1:], strict=True):
        text = as_text(value)
        if "://" not in url:
            url += text.strip()
        elif not _UP_TO_HOST.fullmatch(url):
            starts.append(len(url))
            url += quote(text, safe="")
        elif re.search(r"[/?#@\\\s]", text):
            message = f"the value {brief(text)} stands in the host of the URL, and is no host name"
            fix = _OPT_OUT if text.startswith(("/", "?")) else f"put a / before it; {_OPT_OUT}"
            raise StepError(message, fix=fix, permanent=True)
        else:
            url += text
        url += literal
    start = _UP_TO_HOST.match(url := url.rstrip())
    if not start or not url.lower().startswith(("http://", "https://")):
        raise StepError(f"{brief(url)} is not a web address", fix="start it with https://", permanent=True)
    rest = url[start.end() :]
    for dots in _DOT_SEGMENT.finditer(re.split("[?#]", url)[0], start.end()):
        if any(dots.start() < place <= dots.end() for place in starts):
            message = 'a value makes a "." or ".." in the URL, which would change its path'
            raise StepError(message, fix=_OPT_OUT, permanent=True)
    return start[0], encode_as_typed(rest)


def encode_as_typed(text: str) -> str:
    """Encodes only what no URL may hold, so that a signature over the rest stays good."""
    return quote(re.sub(r"%(?![0-9a-fA-F]{2})", "%25", text), safe=_LEFT_AS_TYPED, errors="surrogateescape")
