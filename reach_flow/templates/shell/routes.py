"""Walks back from a place that evaluates text to every value that may get there."""

from collections.abc import Callable, Iterable
from typing import Any

from reach_flow.templates.shell.programs import is_counter
from reach_flow.templates.shell.syntax import ANY_VARIABLE, UNKNOWN, Command, Hole, Sink, Word, use_of
from reach_flow.templates.shell.variables import IDENTIFIER
from reach_flow.templates.shell.wiring import GLOB, WRITERS, Wiring

_PRINT_ARGUMENTS = {"echo", "printf", "yes"}
_PRINT_CONTENTS = {"", "cat", "head", "tail", "sort", "uniq", "grep", "cut", "tac", *WRITERS}
_PRINT_VARIABLES = {"printenv", "envsubst", "set", "declare", "typeset", "export"}
_PRINT_NOTHING = {"[", "[[", "test", ":", "true", "false", "read", "local", "for", "cd", "shift", "return"}
_READ_NO_FILES = {"date", "seq", "nproc", "expr", *_PRINT_ARGUMENTS}
_HOLD_ANYTHING = {"_", "BASH_ARGV", "BASH_ALIASES", "BASH_CMDS", ANY_VARIABLE}


class Routes:
    """What may reach some sinks, all of one kind."""

    def __init__(self, wiring: Wiring, sinks: Iterable[Sink], through_programs: bool = True) -> None:
        self.holes: set[Hole] = set()
        self.words: list[Word] = []
        self.is_open = False
        """Text may also come from where the script does not show, such as any file."""
        self._wiring = wiring
        self._through_programs = through_programs
        self._reads_names = False
        self._pending: list[tuple[Callable[[Any], None], Any]] = []
        self._seen: set[tuple[str, object]] = set()
        for sink in sinks:
            self._reads_names = sink.evaluation == "subscripts"
            if isinstance(sink.source, Command):
                self._visit(self._stdin, [sink.source])
            else:
                self._visit(self._contents if sink.evaluation == "file" else self._word, [sink.source])
        while self._pending:
            follow, node = self._pending.pop()
            follow(node)

    def _visit[T](self, follow: Callable[[T], None], nodes: Iterable[T]) -> None:
        for node in nodes:
            if (follow.__name__, node) not in self._seen:
                self._seen.add((follow.__name__, node))
                self._pending.append((follow, node))

    def _word(self, word: Word) -> None:
        self.words.append(word)
        for hole in word.own_holes():
            if hole.variable:
                self._visit(self._variable, [(hole.variable, hole.function)])
            else:
                self.holes.add(hole)
        self._visit(self._stdout_unless_piped, word.commands)
        if self._reads_names:
            self._variables_named_in(word)

    def _variables_named_in(self, word: Word) -> None:
        self._visit(self._variable, [(name, "") for name in IDENTIFIER.findall(word.text)])

    def _variable(self, scoped: tuple[str, str]) -> None:
        name, function = scoped
        use = use_of(name)
        use.function = function
        given, readers = self._wiring.given(use), self._wiring.readers
        self._visit(self._word, given)
        self._visit(self._stdin, readers.get(name, []) + readers.get(UNKNOWN, []))
        # Only its values are known of an array, and a pattern gives the names of files.
        self.is_open |= any(word.is_array or GLOB.search(word.text) for word in given)
        if name in _HOLD_ANYTHING or name in self._wiring.references:
            self.is_open = True
            self.holes.update(self._wiring.script.holes)

    def _stdout(self, command: Command) -> None:
        wiring = self._wiring
        program, arguments = wiring.program(command), wiring.arguments(command)
        for group in wiring.ending_at.get(command, []) + wiring.functions.get(program, []):
            self._visit(self._stdout_unless_piped, group.body)
        if command in wiring.redirections:
            self._visit(self._any_stdout, [None])
        if program in _PRINT_NOTHING or program in wiring.functions:
            return
        if is_counter(program, [word.text for word in arguments]):
            # Beside a count `wc` prints the file's name, and so does `grep` if it has several.
            operands = [word for word in arguments if not word.text.startswith("-")]
            if self._through_programs and (program == "wc" or len(operands) > 2):
                self._visit(self._word, operands)
            return
        if program not in _READ_NO_FILES:
            self._visit(self._stdin, [command])
            self._visit(self._contents, arguments)
        if program in _PRINT_ARGUMENTS:
            self._visit(self._word, arguments)
        elif self._through_programs:
            self._program_output(command)

    def _stdout_unless_piped(self, command: Command) -> None:
        if command.written or command not in self._wiring.piped:
            self._visit(self._stdout, [command])

    def _any_stdout(self, _: None) -> None:
        self._visit(self._stdout, self._wiring.calls)

    def _program_output(self, command: Command) -> None:
        """A program may print its arguments, and the variables that they name."""
        program = self._wiring.program(command)
        if program in _PRINT_VARIABLES or (not program and command.words):
            self._visit(self._variable, [(name, "") for name in self._wiring.assigned])
        # With `2>&1` a complaint about an argument is output too.
        if program not in _PRINT_CONTENTS or any(word.text == "1" for word in command.written):
            self._visit(self._word, command.words + command.assignments)
            self._visit(self._variables_named_in, command.words[1:])

    def _stdin(self, command: Command) -> None:
        wiring = self._wiring
        self.is_open = True
        self._visit(self._word, command.fed)
        self._visit(self._contents, [word for word in command.files if word not in command.written])
        self._visit(self._stdout, filter(None, [command.piped_from]))
        self._visit(self._stdin, wiring.redirections)
        if "COPROC" in wiring.script.arrays:
            self._visit(self._any_stdout, [None])
        for host, word in wiring.hosts.get(command, ()):
            self._visit(self._stdout if word.pipe == ">" else self._stdin, [host])
        for group in wiring.around.get(command, ()):
            callers = wiring.callers.get(group.function, []) if group.function else []
            self._visit(self._stdin, [group.end, *callers])
            self._visit(self._stdout, filter(None, [group.piped_from]))

    def _file(self, name: str) -> None:
        self._visit(self._stdout, self._wiring.writers[name])

    def _contents(self, path: Word) -> None:
        self._visit(self._file, self._wiring.files_read_as(path))
        self._visit(self._stdout_unless_piped, path.commands if path.pipe else [])
