"""The arguments that start a `run` step's program or shell."""

import shlex
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from reach_flow.core.errors import StepError
from reach_flow.core.values import Json, Spliced
from reach_flow.formats.text import encode_text
from reach_flow.templates.shell.filling import words_of
from reach_flow.templates.shell.hazards import analyse_arguments, analyse_script
from reach_flow.templates.shell.programs import POSIX_SHELLS, invocation
from reach_flow.templates.shell.rendering import check_values, refusal, render_script, without_nul
from reach_flow.templates.shell.syntax import Script

DEFAULT_SHELL = "bash -e -o pipefail"
# Linux takes 128 KiB in one argument, and a character is up to four bytes.
_LONGEST_INLINE_SCRIPT = 30_000
_CODE_OPTIONS = {"php": "-r"} | dict.fromkeys(("node", "perl", "ruby", "Rscript", "lua", "julia"), "-e")


class Shell(Struct, frozen=True):
    argv: tuple[str, ...]
    """Up to and with the option that takes the script."""
    program: str


class Launch(Struct, frozen=True):
    argv: Sequence[str]
    attachments: Sequence[bytes] = ()


def parse_shell(setting: str | list[str]) -> Shell:
    return _parse_shell(setting if isinstance(setting, str) else shlex.join(setting))


@lru_cache(maxsize=64)
def _parse_shell(setting: str) -> Shell:
    fix = f"give a program and its options, such as `{DEFAULT_SHELL}`"
    try:
        words = shlex.split(without_nul(setting))
    except ValueError:
        raise StepError("`shell` has an unclosed quote", fix=fix, permanent=True) from None
    if not words:
        raise StepError("`shell` is empty", fix=fix, permanent=True)
    program = invocation(words).program
    if not invocation([*words, "script"]).code:
        words.append(_CODE_OPTIONS.get(program, "-c"))
    return Shell(tuple(words), program)


def analyse(source: Spliced | list[Spliced]) -> tuple[Script, Sequence[Json]]:
    """The commands of a script or argument list, and the values that their holes stand for."""
    parts = [source] if isinstance(source, Spliced) else source
    for part in parts:
        without_nul("".join(part.literals))
    if isinstance(source, Spliced):
        return analyse_script(source.literals), source.values
    values = [value for part in parts for value in part.values]
    return analyse_arguments(tuple(part.literals for part in parts)), values


def check_shell_takes_values(source: Spliced, shell: Shell) -> None:
    if source.values and shell.program not in POSIX_SHELLS:
        raise refusal(f"a script for `{shell.program}`, which is not a POSIX shell,")


def check_first_line(source: Spliced, shell: Shell) -> None:
    """For a script that starts with `#!`, which to the shell is a comment."""
    line = source.literals[0].lstrip().partition("\n")[0].strip()
    named = invocation([word for word in line[2:].split() if word != "-S"]).program
    if named and named != shell.program and not (named == "sh" and shell.program in POSIX_SHELLS):
        raise StepError(
            f"the script starts with `{line}`, but `{shell.program}` would run it",
            fix="name the program in `shell`, or keep the script in a file and run that",
            permanent=True,
        )


def launch_arguments(arguments: list[Spliced]) -> Launch:
    script, values = analyse(arguments)
    check_values(script, values)
    argv = [without_nul(text) for word in script.commands[0].words for text in words_of(word, values)]
    if not argv or not argv[0]:
        raise StepError("`run` names no program", fix="start the list with one", permanent=True)
    return Launch(argv)


def launch_script(source: Spliced, shell: Shell) -> Launch:
    """Values travel in a file: it has no size limit, and `ps` does not show it."""
    check_shell_takes_values(source, shell)
    rendered = render_script(source)
    text, attachments = rendered.text, []
    # What is added stays on the first line, so that the shell's line numbers are the script's.
    if rendered.assignments:
        attachments.append(rendered.assignments)
        # Without `-e` a shell would go on with every value empty, as behind a `sudo` that closed the file.
        text = f". /dev/fd/3 || exit; exec 3<&-; {text}"
    if len(text) > _LONGEST_INLINE_SCRIPT and shell.program in POSIX_SHELLS:
        descriptor = 3 + len(attachments)
        attachments.append(f"exec {descriptor}<&-; {text}")
        text = f". /dev/fd/{descriptor}"
    return Launch([*shell.argv, text], [encode_text(part, "utf-8", "the script") for part in attachments])
