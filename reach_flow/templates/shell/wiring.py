"""What sets each of a script's variables, writes each of its files and feeds each of its commands."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence

from reach_flow.core.values import Json
from reach_flow.templates.shell.filling import words_of
from reach_flow.templates.shell.programs import invocation
from reach_flow.templates.shell.syntax import HOLE, UNKNOWN, Command, Group, Hole, Script, Word, use_of
from reach_flow.templates.shell.variables import DECLARATIONS, READERS, assignments

WRITERS = frozenset({"tee", "cp", "mv", "ln", "install", "dd", "sponge"})
GLOB = re.compile(r"[*?]|\[.*\]")
_NOT_FILES = {"", "null", "1", "2"}
_EDITORS = {"sed": "-i", "perl": "-pi", "sort": "-o"}
# The variables that a command sets from its arguments without naming them.
_SIDE_EFFECTS = {
    "[[": ("BASH_REMATCH",),
    "getopts": ("OPTARG",),
    "set": ("@",),
    **dict.fromkeys(("cd", "pushd"), ("PWD", "OLDPWD", "DIRSTACK")),
}


class Wiring:
    """Order and branches are ignored. A value not given may name any file and be any number of words."""

    def __init__(self, script: Script, values: Sequence[Json] | None = None) -> None:
        self.script = script
        self._values = values
        self.calls = {
            command: invocation([word.text for word in command.words])
            for command in script.commands + script.quoted_commands
        }
        self.assigned: dict[str, list[Word]] = defaultdict(list)
        """Under UNKNOWN, what is assigned to a name that only the shell will know."""
        self.readers: dict[str, list[Command]] = defaultdict(list)
        """The commands that set each variable from their stdin."""
        self.references: set[str] = set()
        self.callers: dict[str, list[Command]] = defaultdict(list)
        self.hosts: dict[Command, list[tuple[Command, Word]]] = defaultdict(list)
        """The commands and words that each one is substituted into."""
        self.around: dict[Command, list[Group]] = defaultdict(list)
        self.ending_at: dict[Command, list[Group]] = defaultdict(list)
        self.functions: dict[str, list[Group]] = defaultdict(list)
        self.writers: dict[str, list[Command]] = defaultdict(list)
        self._held_names: dict[str, set[str]] = {}
        self.piped = {command.piped_from for command in self.calls}
        self.redirections = [command for command in self.calls if _is_bare_exec(command)]
        """Each `exec <file`, which holds for the commands after it."""
        for name, word in script.defaults:
            self.assigned[name].append(word)
        for group in script.groups:
            self._add_group(group)
        for command in self.calls:
            self._add_command(command)
        for command in self.calls:
            for name in {name for word in self._targets(command) for name in self._file_names(word)}:
                self.writers[name].append(command)

    def program(self, command: Command) -> str:
        return self.calls[command].program if command in self.calls else ""

    def arguments(self, command: Command) -> list[Word]:
        return command.words[self.calls[command].start + 1 :] if command in self.calls else []

    def given(self, use: Hole) -> list[Word]:
        """The words that a variable or a function's argument may hold."""
        if not (use.variable.isdigit() or use.variable in ("@", "*")):
            return self.assigned.get(use.variable, []) + self.assigned.get(UNKNOWN, [])
        words = list(self.assigned.get("@", []))
        for group in self.functions.get(use.function, ()):
            words += group.arguments
        for caller in self.callers.get(use.function, ()) if use.function else ():
            words += self._at_position(self.arguments(caller), use.variable)
        return words

    def files_read_as(self, word: Word) -> set[str]:
        """The keys of `writers` that the word may name."""
        if not self.writers:
            return set()
        names = self._file_names(word)
        patterns = [name for name in names if GLOB.search(name) and (name == "*" or not word.holes)]
        names.update(name for pattern in patterns for name in fnmatch.filter(self.writers, pattern))
        return self.writers.keys() & {*names, "*"}

    def _file_names(self, word: Word) -> set[str]:
        """The last part of each path that the word may be, and the variables that may hold it."""
        names, uses = self._last_parts(word)
        for use in uses:
            names |= self._file_names_in(use)
        return names - _NOT_FILES

    def _file_names_in(self, first: Hole) -> set[str]:
        if _label(first) not in self._held_names:
            names, pending = {_label(first)}, [first]
            while pending:
                for word in self.given(pending.pop()):
                    parts, uses = self._last_parts(word)
                    pending += [use for use in uses if _label(use) not in names]
                    names.update(parts, map(_label, uses))
            self._held_names[_label(first)] = names
        return self._held_names[_label(first)]

    def _last_parts(self, word: Word) -> tuple[set[str], list[Hole]]:
        """Those that are known, and the variables that the others are made of."""
        parts = {text.rpartition("/")[2].rpartition("=")[2] for text in self._texts(word)}
        known = {part for part in parts if UNKNOWN not in part}
        return known, [use for use in word.copied if use.variable and known != parts]

    def _add_group(self, group: Group) -> None:
        self.ending_at[group.end].append(group)
        if group.function:
            self.functions[group.function].append(group)
        for command in group.body:
            self.around[command].append(group)

    def _add_command(self, command: Command) -> None:
        program, arguments = self.program(command), self.arguments(command)
        self.callers[program].append(command)
        for word in command.words + command.assignments + command.files + command.fed:
            for inner in word.commands:
                self.hosts[inner].append((command, word))
        for name, word in assignments(command, self.calls[command]):
            self.assigned[_variable(name)].append(word)
        for name in _SIDE_EFFECTS.get(program, ()):
            self.assigned[name] += arguments
        if program in READERS or program == "select":
            for name in ("REPLY", "MAPFILE", *(word.text for word in arguments)):
                self.readers[_variable(name)].append(command)
        elif program == "for" and len(arguments) == 1:
            self.assigned[arguments[0].text].append(self._all_arguments(command))
        elif program == "getopts":
            self.assigned["OPTARG"].append(self._all_arguments(command))
        elif program in DECLARATIONS:
            self.assigned[UNKNOWN] += [word for word in arguments if word.text in (HOLE, UNKNOWN)]
            if any(re.match(r"-\w*n", word.text) for word in arguments):
                names = [word.text.partition("=")[0] for word in arguments]
                self.references.update(names)
                self.assigned[UNKNOWN].append(Word(copied=[use_of(name) for name in names]))

    def _all_arguments(self, command: Command) -> Word:
        functions = [group.function for group in self.around.get(command, ())]
        return Word(copied=[Hole(-1, "bare", variable="@", function=name) for name in ("", *functions)])

    def _targets(self, command: Command) -> list[Word]:
        program, arguments = self.program(command), self.arguments(command)
        edits = program in _EDITORS and any(word.text.startswith(_EDITORS[program]) for word in arguments)
        operands = [word for word in arguments if not word.text.startswith("-")]
        if program in ("cp", "mv", "ln", "install"):
            operands = operands[-1:]
        return command.written + (operands if edits or program in WRITERS else [])

    def _at_position(self, arguments: list[Word], variable: str) -> list[Word]:
        if not variable.isdigit() or len(variable) > 4 or "shift" in self.callers:
            return arguments
        position = int(variable)
        for at, word in enumerate(arguments[:position]):
            if not self._is_one_word(word):
                return arguments[at:]
        return arguments[position - 1 : position]

    def _is_one_word(self, word: Word) -> bool:
        if word.holes and word.holes[0].spreads:
            return self._values is not None and not isinstance(self._values[word.holes[0].index], list)
        if any(use.variable == "@" or use.variable in self.script.arrays for use in word.copied):
            return False
        return word.is_quoted or not re.search(r"[\x01*?\[{]", word.text)

    def _texts(self, word: Word) -> list[str]:
        if self._values is None or HOLE not in word.text:
            return ["*" if HOLE in word.text.rpartition("/")[2] else word.text]
        return words_of(word, self._values)


def _is_bare_exec(command: Command) -> bool:
    return len(command.words) == 1 and command.words[0].text == "exec"


def _label(use: Hole) -> str:
    return f"${use.variable} {'' if use.variable.isidentifier() else use.function}"


def _variable(name: str) -> str:
    name = name.partition("[")[0]
    return UNKNOWN if UNKNOWN in name or HOLE in name else name
