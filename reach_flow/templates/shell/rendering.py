"""A script and its values, as shell text that refers to variables and the assignments that fill them."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json, Spliced, as_text, brief
from reach_flow.templates.shell.exposure import check_exposed
from reach_flow.templates.shell.filling import text_of, words_of
from reach_flow.templates.shell.hazards import analyse_script, code_of
from reach_flow.templates.shell.programs import invocation
from reach_flow.templates.shell.syntax import Command, Hole, Script

_AS_DATA = "pass it through `env` or `stdin` and read it from there; `| raw` pastes it in as code"
_REFERENCES = {"bare": '"${%s}"', "double": "${%s}", "single": "'\"${%s}\"'", "ansi": "'\"${%s}\"$'"}
# A function can be sent to another shell as text, where its values must not pass for empty.
_OR_FAIL = "?a value in a function did not reach this shell. Pass it as an argument"
_INTEGER = re.compile(r"\s*[+-]?[0-9]{1,19}\s*", re.ASCII)
# Arithmetic runs nothing without a name, and the script may cut `1.5` or `12:30` to an integer first.
_WITHOUT_NAMES = re.compile(r"[\s\d.,:%/+-]*", re.ASCII)
# Under `sh -a` every assignment would be exported, and so reach each child's environment.
_WITHOUT_EXPORT = "case $- in *a*) set +a; __rf_export=-a;; esac\n%s\n${__rf_export:+set} ${__rf_export-}\n"


class Rendered(Struct, frozen=True):
    text: str
    assignments: str
    """For the shell to read before `text`. Empty if it needs none."""


def refusal(place: str) -> StepError:
    return StepError(f"a value in {place} would not stay data", fix=_AS_DATA, permanent=True)


def check_places(script: Script) -> None:
    """Raise the first refusal that holds whatever the values are."""
    for hole in script.holes:
        if hole.refused_in:
            raise refusal(hole.refused_in)


def check_values(script: Script, values: Sequence[Json]) -> None:
    """Also refuse what shows only now: a value may be the `sh` or the `-c` that makes another one code."""
    check_places(script)
    for hole in script.holes:
        if (hole.numeric_in and not hole.integer_in) or hole.is_name:
            _check_assigned(hole, values[hole.index])
    if len(values) > 1 or (values and isinstance(values[0], list)):
        for command in script.commands:
            _check_command(command, values)
    if script.exposed:
        check_exposed(script, values)


def without_nul(text: str) -> str:
    if "\0" in text:
        raise StepError(
            f"the value {brief(text)} holds a NUL character, which no argument or variable can",
            fix="pass it through `stdin`, or name the step's `.output_file`",
            permanent=True,
        )
    return text


def render_script(source: Spliced) -> Rendered:
    if not source.values:
        return Rendered(source.literals[0], "")
    script = analyse_script(source.literals)
    check_values(script, source.values)
    assignments: list[str] = []
    exports_functions = any(hole.function for hole in script.holes) and _exports_functions(script)

    def refer(hole: Hole, text: str) -> str:
        if hole.is_format:
            # A leading dash would make it an option.
            text = re.sub("^-", r"\\055", text.replace("\\", "\\\\").replace("%", "%%"))
        name, quoted = f"__rf{len(assignments)}", without_nul(text).replace("'", "'\\''")
        export = f"; export {name}" if hole.function and exports_functions else ""
        assignments.append(f"{name}='{quoted}'{export}")
        return _REFERENCES[hole.quoting] % (name + _OR_FAIL if hole.function else name)

    parts = []
    for hole, literal, value in zip(script.holes, source.literals, source.values, strict=False):
        parts.append(literal.removesuffix(hole.prefix))
        if hole.quoting == "comment":
            continue
        if hole.integer_in:
            # As in `{{ year }}{{ month }}`.
            follows_digits = literal[-1:].isdigit() or (not literal and hole.index > 0)
            keeps_zeros = follows_digits or hole.is_key or hole.quoting == "range"
            value = _integer_text(value, hole.integer_in, keeps_zeros)
        if hole.quoting == "arithmetic":
            # The brackets keep `a-{{ n }}` from reading `a--5`, and `${a:{{ n }}}` from reading `:-`.
            parts.append(f"({value})" if value.startswith("-") else value)
        elif hole.quoting == "range":
            parts.append(value)
        elif hole.spreads and isinstance(value, list):
            parts.append(" ".join([refer(hole, as_text(element)) for element in value]))
        else:
            parts.append(refer(hole, text_of(hole, value)))
    text = "".join(parts) + source.literals[-1]
    return Rendered(text, _WITHOUT_EXPORT % "\n".join(assignments) if assignments else "")


def _exports_functions(script: Script) -> bool:
    for command in script.commands:
        program, *arguments = [word.text for word in command.words] or [""]
        options = "".join(text for text in arguments if text.startswith("-"))
        if "f" in options and (program == "export" or (program in ("declare", "typeset") and "x" in options)):
            return True
    return False


def _integer(value: Json, place: str) -> int:
    """Read as decimal: to the shell `010` would be 8, and `08` an error."""
    if type(value) is float and value.is_integer():
        value = int(value)
    text = as_text(value)
    if not _INTEGER.fullmatch(text) or abs(int(text)) >= 2**63:
        raise StepError(
            f"a value in {place} must be an integer of at most 64 bits, not {brief(value)}",
            fix="convert it with `| int`, or pass it to a program through `env` or `stdin`",
            permanent=True,
        )
    return int(text)


def _integer_text(value: Json, place: str, keeps_zeros: bool) -> str:
    number, text = _integer(value, place), as_text(value).strip()
    return text if keeps_zeros and text.isdigit() else str(number)


def _check_assigned(hole: Hole, value: Json) -> None:
    for element in value if hole.spreads and isinstance(value, list) else [value]:
        if hole.numeric_in and not _WITHOUT_NAMES.fullmatch(as_text(element)):
            _integer(element, f"{hole.numeric_in}, by way of a variable or command,")
        if hole.is_name and "[" in as_text(element):
            raise refusal("the name of a variable")


def _check_command(command: Command, values: Sequence[Json]) -> None:
    pairs = [(text, word) for word in command.words for text in words_of(word, values)]
    call = invocation([text for text, _ in pairs])
    for at in call.code:
        # A list that names the program too is a whole command, chosen as such.
        if pairs[at][1].holes and pairs[at][1] is not pairs[call.start][1]:
            raise refusal(code_of(call.program))
    if call.program in ("[", "test"):
        for (before, _), (text, word) in pairwise(pairs):
            if before == "-v" and "[" in text and word.holes and not word.holes[0].integer_in:
                raise refusal("the name of a variable")
    if call.runs_stdin and any(word.holes for word in command.fed):
        raise refusal(code_of(call.program))
