"""JSON and JSON Lines, read and written."""

import re

from msgspec import DecodeError

from reach_flow.core.errors import StepError
from reach_flow.core.source import Position, Source
from reach_flow.core.values import Json, decode, encode, pretty
from reach_flow.formats.faults import fault_at

# What stands at the place of a fault, and what to do about it.
_FIXES = {
    r"-?(NaN|Infinity)": "JSON has no NaN or Infinity: write null instead",
    r"None|True|False|'": "this looks like Python's notation: produce it with json.dumps",
    r"//|/\*|#": "JSON has no comments: remove them",
    r"```": "remove the code fence; in a step's output, `parse: auto` looks inside it",
}


def read_json(text: str, name: str) -> Json:
    try:
        return decode(text)
    except (DecodeError, RecursionError) as error:
        is_followed = "trailing characters" in str(error)
        fix = "if there is one value on each line, the format is `jsonl`" if is_followed else ""
        raise _fault(error, Source(name, text), 0, text, fix) from None


def read_jsonl(text: str, name: str) -> list[Json]:
    values, start = [], 0
    # Not `splitlines`, which also cuts at characters that JSON text may hold.
    for line in text.split("\n"):
        if line and not line.isspace():
            try:
                values.append(decode(line))
            except (DecodeError, RecursionError) as error:
                fix = (
                    "each line must hold one whole value; for one value over many lines the format is `json`"
                )
                raise _fault(error, Source(name, text), start, line, fix) from None
        start += len(line) + 1
    return values


def _fault(error: Exception, source: Source, start: int, part: str, fix: str) -> StepError:
    """The decoder's error for the `part` of the source that begins at `start`."""
    if not part.strip():
        return StepError(f"{source.name} is empty, and so is not valid JSON")
    cause, offset = str(error), 0
    if isinstance(error, RecursionError):
        cause = "it is nested too deeply"
    elif located := re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", cause):
        cause, offset = located[1], len(part.encode()[: int(located[2])].decode(errors="ignore"))
    elif "truncated" in cause:
        cause, offset = "it ends before the value is complete", len(part.rstrip())
    elif huge := re.search(r"\d[eE]\+?\d{3,}|\d{4000}", part):
        offset = huge.start()
    near = part[max(0, offset - 1) : offset + 12]
    fix = next((advice for sign, advice in _FIXES.items() if re.match(f"(?s).?(?:{sign})", near)), fix)
    return fault_at(Position(source, start + offset), f"not valid JSON: {cause}", fix)


def write_json(data: Json) -> str:
    """Text that is JSON already is kept as it is."""
    if isinstance(data, str):
        try:
            read_json(data, "`data`")
            return data.removesuffix("\n") + "\n"
        except StepError:
            if _is_meant_as_json(data):
                raise
    return pretty(data).decode() + "\n"


def write_jsonl(data: Json) -> str:
    """A line for each element of a list, or one line for any other value."""
    if isinstance(data, str):
        data = _values_in(data)
    values = data if isinstance(data, list) else [data]
    return b"".join([encode(value) + b"\n" for value in values]).decode()


def _values_in(text: str) -> Json:
    try:
        return read_json(text, "`data`")
    except StepError:
        try:
            return read_jsonl(text, "`data`")
        except StepError:
            if _is_meant_as_json(text):
                raise
    return text


def _is_meant_as_json(text: str) -> bool:
    """Broken JSON must not be saved as one long string, but "[draft] notes" is only text."""
    return bool(re.match(r"""\s*(\{|\[\s*["'{\[]|```)""", text))
