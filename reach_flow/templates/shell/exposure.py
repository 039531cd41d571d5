"""Judges the value itself where it may be evaluated by way of a file, a function or a command's output."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json, brief
from reach_flow.templates.shell.filling import text_of
from reach_flow.templates.shell.payloads import has_live_subscript, has_substitution, is_number, is_plain_word
from reach_flow.templates.shell.routes import Routes
from reach_flow.templates.shell.syntax import HOLE, Hole, Script, Sink, Word
from reach_flow.templates.shell.wiring import Wiring

_SETTING = re.compile(r"""=["']?[\w./-]*\Z""")
_ELSEWHERE = "move what handles the value to a step of its own, or pass it to a program through `stdin`"


def find_exposed(script: Script) -> Iterator[Sink]:
    """The sinks that call for a look at the values."""
    if not script.sinks:
        return
    wiring = Wiring(script)
    for sinks in _by_place(script.sinks):
        routes = Routes(wiring, sinks)
        if _texts_among(routes.holes) or (routes.is_open and _evaluates_subscripts(sinks[0])):
            yield from sinks


def check_exposed(script: Script, values: Sequence[Json]) -> None:
    texts = [(hole, text) for hole in _texts_among(script.holes) for text in _texts(hole, values[hole.index])]
    substituting = [(hole, text) for hole, text in texts if has_substitution(text)]
    wiring = None
    for sinks in _by_place(script.exposed):
        if not _evaluates_subscripts(sinks[0]):
            wiring = wiring or Wiring(script, values)
            _check_code(wiring, sinks, texts)
        elif substituting:
            wiring = wiring or Wiring(script, values)
            _check_subscripts(sinks[0].place, texts, substituting)
            _check_expansions(wiring, sinks, substituting)


def _check_subscripts(
    place: str, texts: Sequence[tuple[Hole, str]], substituting: Sequence[tuple[Hole, str]]
) -> None:
    """Every value counts: arithmetic follows a name to any variable, and two values may be joined."""
    for _, text in (*substituting, *texts):
        if has_live_subscript(text):
            raise _refusal(text, place, "bash runs any `$(...)` or backticks in its subscript")


def _check_expansions(
    wiring: Wiring, sinks: Sequence[Sink], substituting: Sequence[tuple[Hole, str]]
) -> None:
    """A value needs no subscript of its own if the script writes one around it."""
    copied = Routes(wiring, sinks, through_programs=False).words
    if sinks[0].evaluation == "expansions" or any(has_live_subscript(word.text) for word in copied):
        reaching = Routes(wiring, sinks).holes
        for hole, text in substituting:
            if hole in reaching:
                raise _refusal(text, sinks[0].place, "bash runs any `$(...)` or backticks in it")


def _check_code(wiring: Wiring, sinks: Sequence[Sink], texts: Sequence[tuple[Hole, str]]) -> None:
    reaching = Routes(wiring, sinks).holes
    if not reaching:
        return
    # What the script itself copies into code may start a command, and then one word is enough.
    copying = Routes(wiring, sinks, through_programs=False)
    copied = copying.holes.difference(_settings(copying.words))
    for hole, text in texts:
        if hole in copied and not is_number(text):
            raise _refusal(text, sinks[0].place, "only a number stays data")
        if hole in reaching and not is_plain_word(text):
            raise _refusal(text, sinks[0].place, "only a plain word stays data")


def _settings(words: Iterable[Word]) -> Iterator[Hole]:
    """The values that are printed as in `NAME=value`."""
    for word in words:
        for hole, before in zip(word.holes, word.text.split(HOLE), strict=False):
            if hole.is_printed and _SETTING.search(before[-200:]):
                yield hole


def _by_place(sinks: Iterable[Sink]) -> Iterable[list[Sink]]:
    places = defaultdict(list)
    for sink in sinks:
        places[sink.evaluation, sink.place].append(sink)
    return places.values()


def _evaluates_subscripts(sink: Sink) -> bool:
    return sink.evaluation in ("subscripts", "expansions")


def _texts_among(holes: Iterable[Hole]) -> list[Hole]:
    return [hole for hole in holes if not (hole.integer_in or hole.numeric_in or hole.quoting == "comment")]


def _texts(hole: Hole, value: Json) -> list[str]:
    elements = value if hole.spreads and isinstance(value, list) else [value]
    return [text_of(hole, element) for element in elements]


def _refusal(text: str, place: str, reason: str) -> StepError:
    return StepError(
        f"the value {brief(text)} would not stay data: the script may pass it on to {place}, where {reason}",
        fix=_ELSEWHERE,
        permanent=True,
    )
