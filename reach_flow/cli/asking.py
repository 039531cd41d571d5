"""Reads a person's answers without holding up the steps that are running."""

import asyncio
import os
import sys
from contextlib import suppress

from reach_flow.cli.printing import harmless


async def read_answer(question: str) -> str | None:
    sys.stderr.write(harmless(question))
    sys.stderr.flush()
    line = bytearray()
    while not line.endswith(b"\n"):
        await _readable()
        # A byte at a time, so that answers given ahead stay in the pipe for their questions.
        if not (byte := os.read(0, 1)):
            break
        line += byte
    if not (line.endswith(b"\n") and sys.stdin.isatty()):
        sys.stderr.write("\n")
    return line.decode(errors="replace") if line else None


async def _readable() -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    # A plain file cannot be waited for, and is always ready.
    with suppress(PermissionError):
        loop.add_reader(0, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(0)
