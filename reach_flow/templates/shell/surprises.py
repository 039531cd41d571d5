"""Finds the values that stay data where their writer probably expects the shell to expand them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from reach_flow.core.values import Json
from reach_flow.templates.shell.syntax import HOLE, Doubt, Hole, Script, Word

_HOME = re.compile(r"\A~/[^\n]*\Z")
_SEVERAL_WORDS = re.compile(r"\S\s+\S")
_GLOB = re.compile(r"\A[\w./-]*\*[\w./*-]*\Z")
_REGEX = re.compile(r"[][^$*+?|\\]")
_NAME = re.compile(r"\A[^\W\d]|\A[./]")

_NOT_HOME = "`~` in a value is not your home folder; write `~/{{ rest }}`, or use `{{ env.HOME }}`"
_NOT_SPLIT = "`for` takes text as one word; make a list with `.split()` or `.splitlines()`, or quote it"
_NOT_GLOBBED = "`*` in a value matches only itself; write it in the script, or use a `files` step"
_NOT_REGEX = "after `=~` a value matches only itself; write `re={{ value }}; [[ $x =~ $re ]]`, or quote it"
_DOLLAR_KEPT = "`${{ value }}` keeps its `$`; write `{{ value }}`, or `\\${{ value }}` to show both"


def find_doubts(script: Script) -> Iterator[Doubt]:
    for hole in script.holes:
        if hole.prefix == "$":
            yield Doubt(hole.index, _NAME, _DOLLAR_KEPT)
    for command in script.commands:
        program = command.words[0].text if command.words else ""
        if program not in ("echo", "printf"):
            for word in command.words + command.assignments + command.files:
                if word.text.startswith(HOLE) or f"={HOLE}" in word.text:
                    yield Doubt(word.holes[0].index, _HOME, _NOT_HOME)
        for before, word in pairwise(command.words):
            for hole in _bare_holes(word):
                if program in ("for", "rm") or (program == "[[" and before.text in ("=", "==", "!=")):
                    yield Doubt(hole.index, _GLOB, _NOT_GLOBBED)
                if program == "[[" and before.text == "=~" and word.text == HOLE:
                    yield Doubt(hole.index, _REGEX, _NOT_REGEX)
                if program == "for" and len(command.words) == 4 and word.text == HOLE:
                    yield Doubt(hole.index, _SEVERAL_WORDS, _NOT_SPLIT)


def surprises(script: Script, values: Sequence[Json]) -> Iterator[str]:
    """What to tell the user. It names no value, so that a loop says it once."""
    for doubt in script.doubts:
        value = values[doubt.index]
        if isinstance(value, str) and doubt.sign.search(value):
            yield doubt.advice


def _bare_holes(word: Word) -> list[Hole]:
    return [hole for hole in word.holes if hole.quoting == "bare"]
