"""Marks the places in a script where a value would be evaluated instead of staying data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from reach_flow.templates.shell.exposure import find_exposed
from reach_flow.templates.shell.programs import (
    POSIX_SHELLS,
    Invocation,
    invocation,
    is_counter,
    xargs_fills_code,
)
from reach_flow.templates.shell.scanner import scan, scan_quoted
from reach_flow.templates.shell.surprises import find_doubts
from reach_flow.templates.shell.syntax import (
    HOLE,
    UNKNOWN,
    Command,
    Evaluation,
    Group,
    Hole,
    Script,
    Sink,
    Word,
    use_of,
)
from reach_flow.templates.shell.variables import DECLARATIONS, READERS, assigned_values, follow, uses_by_name

_NUMERIC_TESTS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_INTEGER_VARIABLES = {"RANDOM", "SRANDOM", "OPTIND", "SECONDS", "HISTCMD"}
_CODE_VARIABLES = {"PS0", "PS1", "PS2", "PS4", "PROMPT_COMMAND", "BASH_ENV"}
_TEST = "a numeric test"
_NAME = "the name of a variable"


@lru_cache(maxsize=1024)
def analyse_script(literals: tuple[str, ...]) -> Script:
    script = scan(literals)
    if script.holes:
        own_commands = len(script.commands)
        calls = _calls(script)
        _mark_printed(calls)
        for word, place in script.evaluated:
            # The subscript of an associative array is text.
            is_key = place == "an array subscript" and _declared(calls, "A")
            holes = _in_arithmetic(script, word, place)
            _require_integer([hole for hole in holes if not (is_key and hole.variable)], place)
            for hole in word.holes:
                hole.is_key = word.array in _declared(calls, "A")
        for command, call in calls:
            _mark_code(script, command, call)
            _mark_builtin(script, call.program, command.words[call.start + 1 :])
        _mark_wrapped(script, calls)
        _mark_variables(script, calls)
        script.quoted_commands.extend(script.commands[own_commands:])
        del script.commands[own_commands:]
        script.exposed.extend(find_exposed(script))
        script.doubts.extend(find_doubts(script))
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
    _mark_code(script, script.commands[0], _invocation(script.commands[0]))
    script.doubts.extend(find_doubts(script))
    return script


def code_of(program: str) -> str:
    return f"the code given to {'this program' if program in (HOLE, UNKNOWN) else f'`{program}`'}"


def _invocation(command: Command) -> Invocation:
    return invocation([word.text for word in command.words])


def _calls(script: Script) -> list[tuple[Command, Invocation]]:
    """The script's commands, and after them those that it quotes for a shell to run."""
    calls = []
    for command in script.commands:
        call = _invocation(command)
        calls.append((command, call))
        is_shell = call.program in POSIX_SHELLS
        if not (is_shell or call.program in ("eval", "trap")):
            continue
        words = command.fed if call.runs_stdin else [command.words[at] for at in call.code]
        code, first = " ".join(word.text for word in words), len(script.commands)
        if code and HOLE not in code:
            function = f"shell {len(calls)}" if is_shell else ""
            scan_quoted(code, script, function or _function_around(script, command))
            arguments = command.words[max(call.code, default=call.start) + 1 :]
            script.groups.append(Group(command, script.commands[first:], None, function, arguments))
    return calls


def _function_around(script: Script, command: Command) -> str:
    return next((group.function for group in script.groups if group.function and command in group.body), "")


def _mark_printed(calls: Sequence[tuple[Command, Invocation]]) -> None:
    counted: set[int] = set()
    for command, call in calls:
        if is_counter(call.program, [word.text for word in command.words]):
            counted.update(map(id, [command, *command.upstream()]))
    # Inner commands come first, so what they print is known by the time an outer one prints it.
    for command, call in calls:
        words = command.fed + (command.words if call.program in ("echo", "printf") else [])
        for word in words:
            for hole in word.printed_holes():
                hole.is_printed = id(command) not in counted


def _in_arithmetic(script: Script, word: Word, place: str) -> list[Hole]:
    script.sinks.append(Sink("expansions" if place == "a descriptor" else "subscripts", place, word))
    for hole in word.inner:
        if hole.is_printed:
            # A command may cut the number out of a date, so the text must get to it as it is.
            hole.numeric_in = place
    return word.own_holes() + uses_by_name(script, word)


def _mark_code(script: Script, command: Command, call: Invocation) -> None:
    script.sinks.extend(_code_sinks(command, call))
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


def _code_sinks(command: Command, call: Invocation) -> Iterator[Sink]:
    place, texts = code_of(call.program), [word.text for word in command.words]
    yield from (Sink("code", place, command.words[at]) for at in call.code)
    if call.script is not None:
        yield Sink("file", place, command.words[call.script])
    elif call.program == UNKNOWN or (call.program and "/" in texts[call.start]):
        yield Sink("file", "a file that the script runs", command.words[call.start])
    if call.runs_stdin or xargs_fills_code(texts, call):
        yield Sink("stdin", place, command)


def _mark_wrapped(script: Script, calls: Sequence[tuple[Command, Invocation]]) -> None:
    """A function that runs `"$@"` is a wrapper, like `sudo`."""
    wrappers = {
        use.function
        for command, call in calls
        if call.program == UNKNOWN
        for use in command.words[call.start].copied
        if use.function and use.variable in ("@", "*")
    }
    for command, call in calls:
        if call.program in wrappers:
            texts = [word.text for word in command.words]
            for at in range(call.start + 1, len(texts)):
                if texts[at] not in (HOLE, UNKNOWN):
                    wrapped = invocation(texts, at)
                    _mark_code(script, command, wrapped)
                    _mark_builtin(script, wrapped.program, command.words[wrapped.start + 1 :])


def _mark_builtin(script: Script, program: str, arguments: Sequence[Word]) -> None:
    """bash evaluates the subscript in any word that it takes as a number or as a variable's name."""
    texts = [word.text for word in arguments]
    if program in ("[[", "[", "test"):
        for at, text in enumerate(texts):
            if text in _NUMERIC_TESTS and at:
                for word in arguments[at - 1 : at + 2 : 2]:
                    holes = _in_arithmetic(script, word, _TEST) if program == "[[" else word.holes
                    _require_integer(holes, _TEST)
            elif text == "-v":
                _refuse_names(script, arguments[at + 1 : at + 2])
        if program != "[[":
            # One expansion may give the `-v`, and the same or the next one the name.
            for before, word in zip(["", *texts], arguments, strict=False):
                if before in (HOLE, UNKNOWN) or (UNKNOWN in word.text and not word.is_quoted):
                    _watch(script, [word] * (UNKNOWN in word.text), "subscripts", _NAME)
    elif program == "let":
        for word in arguments:
            _require_integer(_in_arithmetic(script, word, "arithmetic"), "arithmetic")
    elif program == "printf":
        at = 2 if texts[:1] == ["-v"] else 0
        _refuse_names(script, arguments[1:at])
        at += texts[at : at + 1] == ["--"]
        for hole in (hole for word in arguments[at : at + 1] for hole in word.holes):
            hole.is_format = True
        # An expansion in place of the format may be `-vNAME`.
        _watch(script, [word for word in arguments[:1] if word.text.startswith(UNKNOWN)], "subscripts", _NAME)
    elif program == "unset":
        _refuse_names(script, arguments)
    elif program == "getopts":
        _refuse_names(script, arguments[1:2])
    elif program == "wait":
        _refuse_names(script, (word for before, word in pairwise(arguments) if before.text == "-p"))
    elif program == "compgen":
        for before, word in zip(["", *texts], arguments, strict=False):
            if re.fullmatch(r"-\w*[WCF]", before) or re.match(r"-\w*[WCF]", word.text):
                _refuse(word.printed_holes(), code_of(program))
                _watch(script, [word], "code", code_of(program))
    elif program in READERS:
        names = (
            word
            for before, word in zip(["", *texts], arguments, strict=False)
            if not re.fullmatch(r"-\w*[dinNptu]" if program == "read" else r"-\w*[dnOsuc]", before)
        )
        _refuse_names(script, names)
    elif program in DECLARATIONS:
        options = "".join(text for text in texts if text.startswith("-"))
        for word in arguments:
            name = word.text.partition("=")[0]
            if program != "export":
                _refuse(word.holes[: name.count(HOLE)] if "=" in word.text else word.printed_holes(), _NAME)
            if HOLE in name or UNKNOWN in name:
                _watch(script, [word], "expansions", _NAME)
            elif (name in script.arrays or set(options) & set("aAn")) and not word.is_array:
                _watch(script, [word], "expansions", f"`{program}` of an array or reference")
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
    named = {word.text for command, _ in calls for word in command.words} | assigned.keys()
    for name in sorted(integers | _CODE_VARIABLES | _declared(calls, "n")):
        place = "an integer variable" if name in integers else f"`{name}`"
        if name in named:
            evaluation: Evaluation = "expansions" if name in _CODE_VARIABLES else "subscripts"
            _watch(script, [Word(copied=[use_of(name)])], evaluation, place)
    for use in script.uses:
        if use.is_name:
            _watch(script, [Word(copied=[use])], "subscripts", _NAME)
        if use.refused_in == "a prompt string":
            _watch(script, [Word(copied=[use])], "expansions", use.refused_in)
    follow(script.uses, assigned)


def _declared(calls: Sequence[tuple[Command, Invocation]], option: str) -> set[str]:
    return {
        word.text.partition("=")[0]
        for command, call in calls
        if call.program in DECLARATIONS and any(re.match(rf"-\w*{option}", w.text) for w in command.words)
        for word in command.words[call.start + 1 :]
    }


def _watch(script: Script, words: Iterable[Word], evaluation: Evaluation, place: str) -> None:
    script.sinks.extend(Sink(evaluation, place, word) for word in words)


def _refuse_names(script: Script, words: Iterable[Word]) -> None:
    for word in words:
        if UNKNOWN in word.text or "[" in word.text:
            _watch(script, [word], "subscripts", _NAME)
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
