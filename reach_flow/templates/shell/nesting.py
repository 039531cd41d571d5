"""Keeps track of the compound commands and functions that the scanner is inside."""

from reach_flow.templates.shell.syntax import Command, Group, Script

_OPENERS = {"if", "while", "until", "for", "select", "case", "{", "("}
_CLOSERS = {"fi", "done", "esac", "}", ")"}


class Nesting:
    def __init__(self, script: Script, function: str = "") -> None:
        self._script = script
        self._outer_function = function
        self._open: list[tuple[int, Group]] = []
        self._next_function = ""

    @property
    def function(self) -> str:
        """The one whose arguments `$1` refers to here."""
        names = (group.function for _, group in reversed(self._open) if group.function)
        return next(names, self._outer_function)

    def define(self, function: str) -> None:
        self._next_function = function

    def see_word(self, keyword: str, command: Command) -> None:
        """Before the word is added to the command."""
        is_prefixed = len(command.words) == 1 and command.words[0].text in ("time", "coproc")
        if is_prefixed and keyword in (*_OPENERS, "[[", "!"):
            command.words.clear()
        if not command.words:
            self.see(keyword, command)
            if keyword == "coproc":
                self._script.arrays.add("COPROC")

    def see(self, keyword: str, command: Command) -> None:
        if keyword in _OPENERS:
            group = Group(command, piped_from=command.piped_from, function=self._next_function)
            self._open.append((len(self._script.commands), group))
            self._next_function = ""
        elif keyword in _CLOSERS and self._open:
            first, group = self._open.pop()
            group.end, group.body = command, self._script.commands[first:]
            self._script.groups.append(group)
