"""Marks the places in a script where a value would be evaluated instead of staying data."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from reach_flow.templates.shell.programs import Invocation, invocation
from reach_flow.templates.shell.scanner import scan
from reach_flow.templates.shell.syntax import HOLE, UNKNOWN, Command, Hole, Script, Word
from reach_flow.templates.shell.variables import DECLARATIONS, assigned_values, follow, uses_by_name

_NUMERIC_TESTS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_INTEGER_VARIABLES = {"RANDOM", "SRANDOM", "OPTIND", "SECONDS", "HISTCMD"}
_CODE_VARIABLES = {"PS0", "PS1", "PS2", "PS4", "PROMPT_COMMAND", "BASH_ENV"}
_NAME = "the name of a variable"


@lru_cache(maxsize=1024)
def analyse_script(literals: tuple[str, ...]) -> Script:
    script = scan(literals)
    if script.holes:
        calls = [(command, _invocation(command)) for command in script.commands]
        _mark_printed(calls)
        for word, place in script.evaluated:
            # The subscript of an associative array is text.
            is_key = place == "an array subscript" and _declared(calls, "A")
            holes = _in_arithmetic(script, word)
            _require_integer([hole for hole in holes if not (is_key and hole.variable)], place)
        for command, call in calls:
            _mark_code(command, call)
            _mark_builtin(script, call.program, command.words[call.start + 1 :])
        _mark_variables(script, calls)
    return script


@lru_cache(maxsize=1024)
def analyse_arguments(arguments: tuple[tuple[str, ...], ...]) -> Script:
    """An argument list, given as the literals of each argument, as a script of one command."""
    script = Script([Command()])
    for literals in arguments:
        first, is_whole = len(script.holes), literals == ("", "")
        holes = [Hole(first + n, "bare", spreads=is_whole) for n in range(len(literals) - 1)]
        script.holes.extend(holes)
        script.commands[0].words.append(Word(HOLE.join(literals), holes))
    _mark_code(script.commands[0], _invocation(script.commands[0]))
    return script


def code_of(program: str) -> str:
    return f"the code given to {'this program' if program in (HOLE, UNKNOWN) else f'`{program}`'}"


def _invocation(command: Command) -> Invocation:
    return invocation([word.text for word in command.words])


def _mark_printed(calls: Sequence[tuple[Command, Invocation]]) -> None:
    counted: set[int] = set()
    for command, call in calls:
        if call.program == "wc" or (call.program == "grep" and any(w.text == "-c" for w in command.words)):
            counted.update(map(id, [command, *command.upstream()]))
    # Inner commands come first, so what they print is known by the time an outer one prints it.
    for command, call in calls:
        words = command.fed + (command.words if call.program in ("echo", "printf") else [])
        for word in words:
            for hole in word.printed_holes():
                hole.is_printed = id(command) not in counted


def _in_arithmetic(script: Script, word: Word) -> list[Hole]:
    return word.printed_holes() + uses_by_name(script, word)


def _mark_code(command: Command, call: Invocation) -> None:
    holes = [hole for at in call.code for hole in command.words[at].own_holes() + command.words[at].inner]
    if call.script is not None and command.words[call.script].text == UNKNOWN:
        holes += (
            command.words[call.script].printed_holes() if not command.words[call.script].is_quoted else []
        )
    if call.runs_stdin:
        holes += [hole for word in command.fed for hole in word.own_holes() + word.inner]
        for source in command.upstream():
            words = source.words + source.fed
            holes += [hole for word in words for hole in word.own_holes() + word.inner if hole.is_printed]
    _refuse(holes, code_of(call.program))


def _mark_builtin(script: Script, program: str, arguments: Sequence[Word]) -> None:
    """bash evaluates the subscript in any word that it takes as a number or as a variable's name."""
    texts = [word.text for word in arguments]
    if program in ("[[", "[", "test"):
        for at, text in enumerate(texts):
            if text in _NUMERIC_TESTS and at:
                for word in arguments[at - 1 : at + 2 : 2]:
                    _require_integer(
                        _in_arithmetic(script, word) if program == "[[" else word.holes, "a numeric test"
                    )
            elif text == "-v":
                _refuse_names(arguments[at + 1 : at + 2])
    elif program == "let":
        _require_integer([hole for word in arguments for hole in _in_arithmetic(script, word)], "arithmetic")
    elif program == "printf":
        at = 2 if texts[:1] == ["-v"] else 0
        _refuse_names(arguments[1:at])
        at += texts[at : at + 1] == ["--"]
        for hole in (hole for word in arguments[at : at + 1] for hole in word.holes):
            hole.is_format = True
    elif program == "unset":
        _refuse_names(arguments)
    elif program == "getopts":
        _refuse_names(arguments[1:2])
    elif program == "wait":
        _refuse_names(word for before, word in zip(texts, arguments[1:], strict=False) if before == "-p")
    elif program == "compgen":
        for before, word in zip(["", *texts], arguments, strict=False):
            if re.fullmatch(r"-\w*[WCF]", before) or re.match(r"-\w*[WCF]", word.text):
                _refuse(word.printed_holes(), code_of(program))
    elif program in ("read", "mapfile", "readarray"):
        _refuse_names(
            word
            for before, word in zip(["", *texts], arguments, strict=False)
            if not re.fullmatch(r"-\w*[dinNptu]" if program == "read" else r"-\w*[dnOsuc]", before)
        )
    elif program in DECLARATIONS:
        options = "".join(text for text in texts if text.startswith("-"))
        for word in arguments:
            name = word.text.partition("=")[0]
            if program != "export":
                _refuse(word.holes[: name.count(HOLE)] if "=" in word.text else word.printed_holes(), _NAME)
            if name in script.arrays:
                _refuse(word.holes, f"`{program}` of an array")
            if set(options) & set("aAn"):
                _refuse(word.holes, f"`{program} {options}`")


def _mark_variables(script: Script, calls: Sequence[tuple[Command, Invocation]]) -> None:
    """Whatever is assigned to a variable made with `declare -i` is arithmetic."""
    integers = _INTEGER_VARIABLES | _declared(calls, "i")
    assigned = assigned_values(calls)
    for name, words in assigned.items():
        holes = [hole for word in words for hole in word.printed_holes()]
        if name in integers:
            _require_integer(holes, "an integer variable")
        elif name in _CODE_VARIABLES:
            _refuse(holes, f"`{name}`")
    follow(script.uses, assigned)


def _declared(calls: Sequence[tuple[Command, Invocation]], option: str) -> set[str]:
    return {
        word.text.partition("=")[0]
        for command, call in calls
        if call.program in DECLARATIONS and any(re.match(rf"-\w*{option}", w.text) for w in command.words)
        for word in command.words[call.start + 1 :]
    }


def _refuse_names(words: Iterable[Word]) -> None:
    for word in words:
        if "[" in word.text.partition(HOLE)[0]:
            _require_integer(word.printed_holes(), "an array subscript")
        else:
            _refuse(word.printed_holes(), _NAME)


def _refuse(holes: Iterable[Hole], place: str) -> None:
    for hole in holes:
        hole.refused_in = place


def _require_integer(holes: Iterable[Hole], place: str) -> None:
    for hole in holes:
        hole.integer_in = place
