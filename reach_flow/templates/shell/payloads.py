"""Tells text that could run a command, once a shell evaluates it, from text that could not."""

import re

_NUMBER = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?")
_PLAIN_WORD = re.compile(r"(?:[\w./][\w./:@%+,-]*)?")
# A `$` at the end may be joined to a bracket that starts the next value.
_SUBSTITUTION = re.compile(r"`|\$[({\[]|\$\Z|[<>]\(")
_ESCAPE = re.compile(r"\\(?:x0*|u0{0,2}|U0{0,6})([2-7][0-9a-fA-F])|\\0?(1[0-7]{2}|0?[4-7][0-7])")
_QUOTING = str.maketrans("", "", "\\'\"")
_INERT = r"""[^][$`\\'"%\x00\x01]"""
_INERT_BRACKETS = re.compile(rf"""\[(?:{_INERT}|"{_INERT}*+"|'{_INERT}*+')*+\]""")
_SUBSCRIPT = re.compile(r"(?:\A|[A-Za-z0-9_\x00\x01])\[")
_DEEPEST_BRACKETS = 8


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def is_plain_word(text: str) -> bool:
    return is_number(text) or bool(_PLAIN_WORD.fullmatch(text))


def has_substitution(text: str) -> bool:
    return any(_SUBSTITUTION.search(reading) for reading in _readings(text))


def has_live_subscript(text: str) -> bool:
    """Whether a subscript in it holds an expansion, or is left open for what follows."""
    return any(_SUBSCRIPT.search(_without_inert_brackets(reading)) for reading in _readings(text))


def _readings(text: str) -> set[str]:
    """As it is, and as `echo -e`, `jq -r`, `read` or `xargs` may pass it on."""
    decoded = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16) if escape[1] else int(escape[2], 8)), text)
    return {text, decoded, decoded.translate(_QUOTING)}


def _without_inert_brackets(text: str) -> str:
    for _ in range(_DEEPEST_BRACKETS):
        text, removed = _INERT_BRACKETS.subn("", text)
        if not removed:
            break
    return text
