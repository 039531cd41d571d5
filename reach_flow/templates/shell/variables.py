"""Follows values through a script's own variables, wherever in the script they are set and used."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from reach_flow.templates.shell.programs import Invocation
from reach_flow.templates.shell.syntax import Command, Hole, Script, Word, use_of

DECLARATIONS = frozenset({"declare", "typeset", "local", "export", "readonly"})
READERS = frozenset({"read", "mapfile", "readarray"})
IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")


def uses_by_name(script: Script, arithmetic: Word) -> list[Hole]:
    """In arithmetic a variable needs no `$`."""
    uses = [use_of(name) for name in IDENTIFIER.findall(arithmetic.text)]
    script.uses.extend(uses)
    return uses


def assigned_values(calls: Sequence[tuple[Command, Invocation]]) -> dict[str, list[Word]]:
    assigned = defaultdict(list)
    for command, call in calls:
        for name, word in assignments(command, call):
            assigned[name].append(word)
    return assigned


def follow(uses: Sequence[Hole], assigned: Mapping[str, list[Word]]) -> None:
    """What holds for the place where a variable is used holds for each value that it is given."""
    pending = list(uses)
    while pending:
        use = pending.pop()
        numeric_in = use.integer_in or use.numeric_in
        if not (use.refused_in or numeric_in or use.is_name):
            continue
        for hole in (hole for word in assigned.get(use.variable, ()) for hole in word.own_holes()):
            before = hole.refused_in, hole.numeric_in, hole.is_name
            if use.refused_in and not hole.refused_in:
                hole.refused_in = f"{use.refused_in}, by way of ${use.variable},"
            hole.numeric_in = hole.numeric_in or numeric_in
            hole.is_name |= use.is_name
            if hole.variable and before != (hole.refused_in, hole.numeric_in, hole.is_name):
                pending.append(hole)


def assignments(command: Command, call: Invocation) -> Iterator[tuple[str, Word]]:
    arguments = command.words[call.start + 1 :]
    texts = [word.text for word in arguments]
    declared = arguments if call.program in DECLARATIONS else []
    for word in command.assignments + command.words[: call.start] + declared:
        if "=" in word.text:
            yield word.text.partition("=")[0].removesuffix("+"), word
    if call.program in ("for", "select"):
        yield from ((texts[0], word) for word in arguments[2:])
    elif call.program == "printf" and texts[:1] == ["-v"]:
        yield from ((texts[1], word) for word in arguments[2:])
    elif call.program in READERS:
        source = command.piped_from
        is_echoed = source and source.words and source.words[0].text in ("echo", "printf")
        for word in command.fed + (source.words if source and is_echoed else []):
            yield from ((name, word) for name in texts)
    elif call.program == "set" and texts[:1] == ["--"]:
        for position, word in enumerate(arguments[1:], 1):
            yield from ((name, word) for name in (str(position), "@", "*"))
