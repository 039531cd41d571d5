"""Results go to stdout; all else goes to stderr."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
lazy import traceback

from reach_flow.cli.options import Options
from reach_flow.core.errors import ReachFlowError
from reach_flow.core.source import display_width
from reach_flow.core.values import Json, pretty

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """Data must not steer the terminal."""
    return _CONTROL.sub(lambda found: "" if found[0] == "\r" else f"\\x{ord(found[0]):02x}", text)


def say(text: str) -> None:
    # A job goes on when nobody reads its progress any more.
    with suppress(OSError):
        sys.stderr.write(harmless(text) + "\n")


def print_json(value: Json) -> None:
    # As bytes, which saves a large result two copies.
    sys.stdout.flush()
    sys.stdout.buffer.writelines([pretty(value), b"\n"])


def print_output(output: Json) -> None:
    if not isinstance(output, str):
        print_json(output)
    elif output:
        print(output.removesuffix("\n"))


def print_table(rows: Iterable[Sequence[str]]) -> None:
    columns = map(_aligned, zip(*rows, strict=True))
    sys.stdout.writelines("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _aligned(column: Sequence[str]) -> Iterator[str]:
    text = "".join(column)
    # Most columns need no look at each character.
    if not text.isprintable():
        column = [harmless(cell).replace("\n", " ") for cell in column]
    widths = list(map(len if text.isascii() else display_width, column))
    widest = max(widths)
    return (cell + " " * (widest - width) for cell, width in zip(column, widths, strict=True))


def report_error(error: Exception, options: Options) -> ReachFlowError:
    if options.debug:
        traceback.print_exception(error)
    if not isinstance(error, ReachFlowError):
        message = f"{type(error).__name__}: {error}"
        error = ReachFlowError(message, fix="what had finished is saved; run again with --debug to see where")
    say(error.report())
    return error
