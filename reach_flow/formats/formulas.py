"""Keeps a spreadsheet from taking text for a formula, in a way that reading undoes."""

import re

# Text that starts with apostrophes gets one more, or reading could not tell it from guarded text.
_RISKY = re.compile(r"'*(?:[\t\r\n]|\s*[-+=@＝＋－＠])")
_HARMLESS = re.compile(r"'*(?:-+|\+|[-+](?:[0-9][0-9,]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?%?)")


def guarded(text: str) -> str:
    return "'" + text if _needs_guard(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _needs_guard(cell) else cell


def may_hold_guards(text: str) -> bool:
    """A quick look at a whole file, to spare most files a look at every cell."""
    return re.search(r"""'(?<![^\n ,;\t|"]')[-+=@＝＋－＠\s']""", text) is not None


def _needs_guard(text: str) -> bool:
    return bool(_RISKY.match(text)) and not _HARMLESS.fullmatch(text)
