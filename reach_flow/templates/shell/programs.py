"""What well-known programs take as code: which argument, which file, or their stdin."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from reach_flow.templates.shell.syntax import HOLE, UNKNOWN

POSIX_SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"})


class Invocation(Struct):
    """A command's words, by position."""

    program: str
    start: int
    """The program's own word, after any `sudo` or `env`."""
    code: Sequence[int] = ()
    script: int | None = None
    module: int | None = None
    runs_stdin: bool = False


class _Interpreter(Struct, frozen=True):
    code: str = ""
    """Options whose argument is code. A single letter is a short option."""
    valued: str = ""
    """Other options that take an argument."""
    file: str = ""
    """Options that name the script."""
    operand_is_code: bool = False
    """Without any of those, its first operand is the code, and options may follow operands."""


_SHELL = _Interpreter(valued="o O --rcfile --init-file")
_AWK = _Interpreter("e --source", "v F --assign --field-separator", "f --file", operand_is_code=True)
_SED = _Interpreter("e --expression", "l", "f --file", operand_is_code=True)
_NODE = _Interpreter("e p --eval --print", "r --require --import")
_INTERPRETERS = {
    **dict.fromkeys((*POSIX_SHELLS, "fish", "csh", "tcsh"), _SHELL),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), _AWK),
    **dict.fromkeys(("sed", "gsed"), _SED),
    **dict.fromkeys(("node", "nodejs", "bun"), _NODE),
    **dict.fromkeys(("python", "pypy"), _Interpreter("c", "W X", "m")),
    **dict.fromkeys(("Rscript", "R", "lua", "osascript"), _Interpreter("e")),
    "perl": _Interpreter("e E", "I M m"),
    "ruby": _Interpreter("e", "I r C"),
    "julia": _Interpreter("e E --eval --print"),
    "php": _Interpreter("r R B E", "d c", "f"),
    "pwsh": _Interpreter("c -Command -command", file="-File"),
    "jq": _Interpreter("", "L --indent", "f --from-file", operand_is_code=True),
}
_TWO_ARGUMENTS = {"--arg", "--argjson", "--slurpfile", "--rawfile"}
# Programs that run the rest of their words: the options that take an argument, and the operands to skip.
_WRAPPERS = {
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox", "coproc"), ("", 0)),
    "env": ("u C", 0),
    "exec": ("a", 0),
    "time": ("f o", 0),
    "sudo": ("u g h p C D", 0),
    "doas": ("u", 0),
    "nice": ("n", 0),
    "ionice": ("c n", 0),
    "stdbuf": ("i o e", 0),
    "timeout": ("s k", 1),
    "flock": ("w E", 1),
    "xargs": ("a d E I L n P s", 0),
}
_PROJECT_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "conda", "micromamba"}
# These run a command that starts somewhere among their own words.
_LAUNCHERS = {"find", "docker", "podman", "kubectl", "chroot", "nsenter", "srun", "npx", *_PROJECT_RUNNERS}
_CODE_OPTIONS = {
    **dict.fromkeys(("su", "runuser", "script", "psql"), ("-c", "--command")),
    **dict.fromkeys(("mysql", "mariadb"), ("-e", "--execute")),
    **dict.fromkeys(("mapfile", "readarray"), ("-C",)),
}
_SSH_VALUED = "B b c D E e F I i J L l m O o p Q R S W w"


def program_name(word: str) -> str:
    """`python` for `/usr/bin/python3.12`."""
    name = word.rpartition("/")[2]
    unversioned = name.rstrip("0123456789.")
    return unversioned if unversioned in _INTERPRETERS else name


def is_interpreter(program: str) -> bool:
    return program in _INTERPRETERS


def is_counter(program: str, words: Sequence[str]) -> bool:
    """Whether the command prints a count in place of what it reads."""
    return program == "wc" or (program == "grep" and "-c" in words)


def xargs_fills_code(words: Sequence[str], call: Invocation) -> bool:
    """Whether an `xargs` before the program puts its input where the code goes."""
    before = words[: call.start]
    if not any(program_name(word) == "xargs" for word in before):
        return False
    if not call.code:
        return is_interpreter(call.program) and call.script is None and call.module is None
    marks = ["{}", *(word[2:] or after for word, after in pairwise([*before, ""]) if word.startswith("-I"))]
    return any(mark in words[at] for mark in marks for at in call.code)


def invocation(words: Sequence[str], start: int = 0) -> Invocation:
    if start >= len(words):
        return Invocation("", start)
    program, rest = program_name(words[start]), range(start + 1, len(words))
    if program in _WRAPPERS:
        return _wrapped(words, start, program)
    if program in _INTERPRETERS:
        return _interpreted(words, Invocation(program, start), _INTERPRETERS[program])
    if program in _LAUNCHERS:
        inner = next((at for at in rest if is_interpreter(program_name(words[at]))), None)
        if inner is not None:
            return invocation(words, inner)
    found = Invocation(program, start)
    if program in ("eval", "alias", "watch"):
        found.code = rest
    elif program == "trap":
        found.code = [at for at in rest if words[at] != "--"][:1]
    elif program == "parallel":
        found.code = rest[: next((n for n, at in enumerate(rest) if words[at].startswith(":::")), None)]
    elif program in ("source", ".") and rest:
        found.script, found.runs_stdin = rest[0], _is_stream(words[rest[0]])
    elif program in ("ssh", "sqlite3", "duckdb"):
        valued = _SSH_VALUED if program == "ssh" else "-separator -nullvalue -init -cmd"
        target = _first_operand(words, start + 1, valued)
        found.code = range(_first_operand(words, target + 1, valued), len(words))
        found.runs_stdin = not found.code or invocation(words, found.code[0]).runs_stdin
    elif program in _PROJECT_RUNNERS:
        found.script = next((at for at in rest if words[at].endswith(".py")), None)
    elif program in (HOLE, UNKNOWN):
        # It may be any interpreter.
        found.code = _interpreted(words, Invocation(program, start), _Interpreter("c e")).code
    elif options := _CODE_OPTIONS.get(program):
        found.code = [at for at in rest if words[at - 1] in options or words[at].startswith(options)]
        found.runs_stdin = not found.code and program in ("su", "psql", "mysql", "mariadb")
    return found


def _wrapped(words: Sequence[str], start: int, program: str) -> Invocation:
    valued, operands = _WRAPPERS[program]
    at = _first_operand(words, start + 1, valued) + operands
    splits_text = program == "env" and any(word.startswith(("-S", "--split")) for word in words[start:at])
    if splits_text or (program == "flock" and "-c" in words[at : at + 1]):
        return Invocation(program, start, range(at, len(words)))
    while at < len(words) and re.match(r"[\w\x00]+=", words[at]):
        at += 1
    found = invocation(words, at)
    # xargs keeps stdin for itself.
    found.runs_stdin = found.runs_stdin and program != "xargs"
    return found


def _is_stream(path: str) -> bool:
    return path in ("-", "/dev/stdin") or path.startswith(("/dev/fd/", "/proc/self/fd/"))


def _first_operand(words: Sequence[str], at: int, valued: str) -> int:
    while at < len(words) and words[at].startswith("-"):
        option, is_attached = _option(words[at], valued.split())
        at += 2 if option and not is_attached else 1
    return at


def _option(word: str, names: Sequence[str]) -> tuple[str, bool]:
    """Which of these options the word gives, and whether its argument is in the same word."""
    name, equals, _ = word.partition("=")
    if name in names:
        return name, bool(equals)
    if not word.startswith("--"):
        for at, letter in enumerate(word[1:], 2):
            if letter in names:
                return letter, at < len(word)
            if not letter.isalnum():
                break
    return "", False


def _interpreted(words: Sequence[str], found: Invocation, rules: _Interpreter) -> Invocation:
    code_options, file_options = rules.code.split(), rules.file.split()
    names = code_options + file_options + rules.valued.split()
    code: list[int] = []
    operands: list[int] = []
    letters, at = "", found.start + 1
    while at < len(words) and (rules.operand_is_code or not (operands or found.module)):
        word = words[at]
        if word in _TWO_ARGUMENTS:
            at += 2
        elif len(word) > 1 and (word[0] == "-" or (word[0] == "+" and rules is _SHELL)):
            letters += "" if word.startswith("--") else word
            is_suffix = rules is _SED and word.startswith("-i")
            option, is_attached = ("", False) if is_suffix else _option(word, names)
            if rules is _NODE and word == "-pe":
                is_attached = False
            at += bool(option) and not is_attached
            if option in code_options:
                code.append(at)
                if found.program == "python":
                    break
            elif option in file_options and at < len(words):
                found.module, found.script = (at, None) if found.program == "python" else (None, at)
        elif word or rules is not _SED:
            # The empty word in BSD's `sed -i ''` is a suffix.
            operands.append(at)
        at += 1
    if code or found.script or found.module:
        found.code = [at for at in code if at < len(words)]
    elif rules.operand_is_code or (rules is _SHELL and "c" in letters):
        found.code = operands[:1]
    elif not operands or _is_stream(words[operands[0]]) or (rules is _SHELL and "s" in letters):
        found.runs_stdin = True
    else:
        found.script = operands[0]
    return found
