"""Turns the `images` of a step into URLs that a provider accepts."""

import re
from base64 import b64encode
from pathlib import Path

from reach_flow.core.errors import StepError
from reach_flow.core.units import format_size
from reach_flow.formats.paths import expanded, file_error

_LARGEST = 50 * 2**20
_SIGNATURES = {
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8",
    "webp": rb"(?s)RIFF....WEBP",
    "heic": rb"(?s)....ftyphei[cx]",
}


def is_url(image: str) -> bool:
    return image[:8].lower().startswith(("http://", "https://", "data:"))


def as_urls(images: tuple[str, ...], root: Path) -> tuple[str, ...]:
    return tuple(image if is_url(image) else _data_url(image, root) for image in images)


def _data_url(name: str, root: Path) -> str:
    path = root / expanded(name)
    try:
        if path.stat().st_size > _LARGEST:
            message = f"the image {name} is larger than {format_size(_LARGEST)}"
            raise StepError(message, fix="scale it down", permanent=True)
        content = path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise file_error("read the image", name, error) from error
    for image_format, signature in _SIGNATURES.items():
        if re.match(signature, content):
            return f"data:image/{image_format};base64,{b64encode(content).decode()}"
    message = f"{name} is not a PNG, JPEG, GIF, WebP or HEIC image"
    raise StepError(message, fix="convert it to one of these", permanent=True)
