"""The step key `parse`: text output to data."""

import re
from collections.abc import Callable

from reach_flow.core.errors import StepError
from reach_flow.core.names import suggest
from reach_flow.core.values import Json, brief
from reach_flow.formats.json_text import read_json, read_jsonl
from reach_flow.formats.text import BOM, with_plain_line_ends, without_fence
lazy from reach_flow.formats.csv_reading import read_csv
lazy from reach_flow.formats.yaml_text import read_yaml

_OUTPUT = "the output"
# A closing fence starts or ends a line, which one inside a JSON string cannot.
_FENCED = r"(?ms)```[ \t]*(?:[A-Za-z][\w+-]*)?\s*(.*?)(?:^[ \t]*```|```[ \t\r]*$|\Z)"


def parse_output(value: Json, how: str | dict[str, str]) -> Json:
    """`how` is one that `parse_fault` accepts. A value that is not text is data already."""
    if not isinstance(value, str):
        return value
    text = value.removeprefix(BOM)
    return _PARSERS[how](text) if isinstance(how, str) else _first_match(text, how["regex"])


def parse_fault(how: object) -> str | None:
    if isinstance(how, str) and how != "regex":
        if how in _PARSERS:
            return None
        return f'unknown `parse` "{how}": {suggest(how, [*_PARSERS, "{regex: ...}"], "ways")}'
    if not isinstance(how, dict) or list(how) != ["regex"] or not isinstance(how["regex"], str):
        return f"`parse` takes {', '.join(_PARSERS)} or {{regex: PATTERN}}"
    try:
        groups = re.compile(how["regex"]).groupindex
    except (re.error, OverflowError) as error:
        hint = "; a named group is written (?P<name>...)" if "?<" in str(error) else ""
        return f"not a valid regex: {error}{hint}"
    return None if groups else r"the regex needs a named group, such as (?P<total>\d+)"


def json_in_reply(text: str) -> Json:
    """The JSON that a reply is, or holds in a code fence, or gives after its <think> block."""
    try:
        return read_json(text, "the reply")
    except StepError as error:
        failure = error
    _, thought, answer = text.partition("</think>")
    answer = answer.strip() if thought else text
    fenced = [(block, "the reply's code block") for block in re.findall(_FENCED, answer)]
    for candidate, name in ([(answer, "the reply")] if thought else []) + fenced:
        try:
            return read_json(candidate, name)
        except StepError as error:
            failure = error
    raise failure


def _auto(text: str) -> Json:
    try:
        return json_in_reply(text)
    except StepError:
        return text


def _lines(text: str) -> list[str]:
    return [line for line in with_plain_line_ends(text).split("\n") if line.strip()]


def _yaml(text: str) -> Json:
    return read_yaml(without_fence(text), _OUTPUT)


def _csv(text: str) -> Json:
    try:
        return read_csv(text, _OUTPUT).rows
    except StepError as error:
        if "`" in error.fix:
            error.fix += " (these are settings of `read`: save the output to a file first)"
        raise


def _first_match(text: str, pattern: str) -> dict[str, str | None]:
    match = re.search(pattern, with_plain_line_ends(text), re.MULTILINE)
    if not match:
        raise StepError(f"the output has no match for the regex {pattern}", detail=brief(text, 200))
    return match.groupdict()


_PARSERS: dict[str, Callable[[str], Json]] = {
    "json": lambda text: read_json(text, _OUTPUT),
    "jsonl": lambda text: read_jsonl(without_fence(text), _OUTPUT),
    "yaml": _yaml,
    "csv": _csv,
    "lines": _lines,
    "auto": _auto,
}
