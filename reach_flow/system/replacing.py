"""Replaces a file's content at a stroke."""

import os
from pathlib import Path


def replace_content(path: Path, content: bytes) -> None:
    """A reader sees the old content or the new. Unlike `save_whole`, this syncs nothing."""
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(content)
    draft.replace(path)
