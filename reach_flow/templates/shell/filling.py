"""The text that a script's words have once their values are known."""

from collections.abc import Sequence

from reach_flow.core.values import Json, as_text
from reach_flow.templates.shell.syntax import HOLE, Hole, Word


def words_of(word: Word, values: Sequence[Json]) -> list[str]:
    """What a word becomes: one word, or any number for a bare list."""
    if not word.holes:
        return [word.text]
    first = word.holes[0]
    if first.spreads and isinstance(values[first.index], list):
        return [as_text(element) for element in values[first.index]]
    start, *rest = word.text.split(HOLE)
    filled = (text_of(hole, values[hole.index]) + after for hole, after in zip(word.holes, rest, strict=True))
    return [start + "".join(filled)]


def text_of(hole: Hole, value: Json) -> str:
    # Outside quotes a backslash only protects the next character, and is dropped.
    return ("" if (hole.prefix, hole.quoting) == ("\\", "bare") else hole.prefix) + as_text(value)
