"""The files that a script's commands name, and those among them that they run."""

import os
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec import Struct

from reach_flow.core.values import Json
from reach_flow.templates.shell.filling import words_of
from reach_flow.templates.shell.programs import invocation, is_interpreter
from reach_flow.templates.shell.syntax import UNKNOWN, Script

_LONGEST_PATH = 1024
_OUTPUT_OPTIONS = ("-o", "-O", "--output")
_ONLY_LOOKING = {"chmod", "test", "[", "[[", "echo", "printf", "ls"}


class Mentions(Struct):
    names: dict[str, None] = {}
    """Every word that could be a path, in order."""
    extended: list[str] = []
    replaced: list[str] = []
    """Those that are written whole where they are first named."""
    scripts: list[str] = []
    programs: list[str] = []
    """Those called by their path, such as `./x.sh`."""
    modules: list[tuple[str, str]] = []
    """The name after each `python -m`, and the folder that it is looked for in."""


def find_mentions(script: Script, values: Sequence[Json], cwd: str) -> Mentions:
    found = Mentions()
    # A `cd` may be in a subshell or a branch not taken, so a word is tried in the first folder too.
    folders = [cwd]
    # What an earlier command names it may have made, and then the step would undo its own fingerprint.
    maybe_made: set[str] = set()
    for command in script.commands:
        words = [text for word in command.words for text in words_of(word, values)]
        call = invocation(words)
        is_local = not is_interpreter(call.program) and "/" in "".join(words[call.start : call.start + 1])
        programs = _paths(words[call.start : call.start + is_local], folders)
        scripts = _paths([] if call.script is None else [words[call.script]], folders)
        found.programs += [path for path in programs if path not in maybe_made]
        found.scripts += [path for path in scripts if path not in maybe_made]
        if call.module is not None:
            found.modules += [(words[call.module].removeprefix("-m"), folder) for folder in folders]
        arguments = [word for at, word in enumerate(words) if at != call.start and at not in call.code]
        arguments += [text for word in command.assignments for text in words_of(word, values)]
        named = _paths([*arguments, *map(_value_in, arguments)], folders)
        redirected = _paths([words_of(word, values)[0] for word in command.files], folders)
        targets = [words_of(word, values)[0] for word in command.written if word not in command.extended]
        if targets := targets + _targets(call.program, words[call.start + 1 :]):
            found.replaced += [
                path
                for path in _paths(targets, folders)
                if path not in found.names and (named + redirected).count(path) == 1
            ]
        found.names |= dict.fromkeys(programs + named + redirected)
        found.extended += _paths([words_of(word, values)[0] for word in command.extended], folders)
        found.extended += named if call.program == "tee" and {"-a", "--append"}.intersection(words) else ()
        maybe_made.update(redirected, () if call.program in _ONLY_LOOKING else named)
        if call.program in ("cd", "pushd") and (target := _paths(words[-1:], folders[-1:])):
            folders = [cwd, *target]
    return found


def _value_in(argument: str) -> str:
    """As in `--file=a.csv`, and curl's `@a.json` and `f=@a.csv`."""
    return argument.partition("=")[2].removeprefix("@") or (argument[1:] if argument[:1] == "@" else "")


def _targets(program: str, arguments: Sequence[str]) -> list[str]:
    """The arguments that by common usage name a file to write whole."""
    if program == "tee":
        return [] if any(word.startswith("-") for word in arguments) else list(arguments)
    if program in ("cp", "mv"):
        return [] if {"-n", "-u", "-i"}.intersection(arguments) else list(arguments[-1:])
    found = [target for option, target in pairwise(arguments) if option in _OUTPUT_OPTIONS]
    return found + [_value_in(word) for word in arguments if word.startswith("--output=")]


def _paths(words: Iterable[str], folders: Sequence[str]) -> list[str]:
    return [
        os.path.join(folder, os.path.expanduser(word) if word.startswith("~/") else word)
        for word in words
        if 0 < len(word) < _LONGEST_PATH and not (UNKNOWN in word or "\0" in word or "\n" in word)
        for folder in folders
    ]
