"""Reads a script just far enough to know its commands, their words, and how each value is quoted."""

import re
from contextlib import suppress

from reach_flow.templates.shell.cursor import Cursor, Unreadable
from reach_flow.templates.shell.nesting import Nesting
from reach_flow.templates.shell.syntax import (
    ANY_VARIABLE,
    HOLE,
    UNKNOWN,
    Command,
    Hole,
    Quoting,
    Script,
    Sink,
    Word,
    use_of,
)

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*")
_REDIRECT = re.compile(r"(?:\d*|&)(<<<|<<-|<<|>>|<>|>\||[<>]&|[<>](?!\())")
_SEPARATOR = re.compile(r";;&?|;&|&&|\|\||\|&|[;&|\n]")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\[[^=]*\])?\+?=")
_SUBSCRIPTED = re.compile(r"(?s)([A-Za-z_]\w*)\[(?=.*?\]\+?=)")
_ELEMENT_SUBSCRIPT = re.compile(r"(?s)\[(?=.*?\]\+?=)")
_RANGE = re.compile(r"\{(?:-?\d+|\x00)(?:\.\.(?:-?\d+|\x00)){1,2}\}")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9$?!#*@-]")
_PARAMETER = re.compile(r"([#!]?)(\w+|[$?!#*@-])")
_PLAIN = re.compile(r"[^\x00\\$`'\"{}()\[\]<>|&; \t\n]+")
_BACKTICKED = re.compile(r"(?s)((?:[^`\\]|\\.)*)`")
_EMPTY_BRACKETS = re.compile(r"\([ \t]*\)")
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "{", "}", "!"}


def scan(literals: tuple[str, ...]) -> Script:
    script = Script()
    try:
        _Scanner(HOLE.join(literals), script, Nesting(script)).commands()
        is_understood = len(script.holes) == len(literals) - 1
    except Unreadable, RecursionError:
        is_understood = False
    if is_understood:
        return script
    place = "a script with an unclosed quote or bracket"
    return Script(holes=[Hole(index, "bare", refused_in=place) for index in range(len(literals) - 1)])


def scan_quoted(code: str, script: Script, function: str) -> None:
    """Add what a shell would run of code that holds no value."""
    with suppress(Unreadable, RecursionError):
        _Scanner(code, script, Nesting(script, function)).commands()


class _Scanner(Cursor):
    """Each method starts after the opening mark of what it reads, and stops after the closing one."""

    def __init__(self, text: str, script: Script, nesting: Nesting, in_backticks: bool = False) -> None:
        super().__init__(text)
        self._nesting = nesting
        self._script = script
        self._in_backticks = in_backticks
        self._documents: list[tuple[Word, Word, bool]] = []
        """The here-documents that start on the next line: body, delimiter, and whether tabs are cut."""

    def commands(self, closer: str = "") -> None:
        command, in_pattern = Command(), False
        while True:
            self._match(_BLANKS)
            if (not in_pattern and self._take(closer)) if closer else self._at >= len(self._text):
                break
            if self._peek() == "#":
                self._comment()
            elif redirect := self._match(_REDIRECT):
                self._redirect(command, redirect[1])
            elif separator := self._match(_SEPARATOR):
                # The `in` of a `case` may be on the next line.
                if len(command.words) != 2 or command.words[0].text != "case" or separator[0] != "\n":
                    command = self._end(command, separator[0])
                in_pattern = in_pattern or separator[0] in (";;", ";&", ";;&")
            elif in_pattern:
                in_pattern = not self._take(")") and (self._take("(") or self._word().text != "esac")
                if not in_pattern and self._text.endswith("esac", 0, self._at):
                    self._nesting.see("esac", command)
            elif self._match(_EMPTY_BRACKETS):
                if command.words:
                    self._nesting.define(command.words[-1].text)
                    command = self._end(command, ";")
            elif self._take("("):
                command = self._end(command, ";") if command.words else command
                self._nesting.see("(", command)
                self._parenthesised()
                self._nesting.see(")", command)
            else:
                self._add_word(command)
                if [word.text for word in command.words[:3:2]] == ["case", "in"]:
                    command, in_pattern = Command(), True
        self._end(command, "")

    def _end(self, command: Command, separator: str) -> Command:
        is_empty = not (command.words or command.assignments or command.files or command.fed)
        if not is_empty:
            self._script.commands.append(command)
        if separator == "\n":
            self._here_documents()
        if separator in ("|", "|&"):
            return Command(piped_from=command)
        return command if is_empty else Command()

    def _add_word(self, command: Command) -> None:
        start = self._at
        if not command.words and (array := self._match(_SUBSCRIPTED)):
            self._arithmetic("[", "]", "an array subscript", array[1])
            self._script.arrays.add(array[1])
            word = self._word() if self._peek() not in " \t\n;&|<>()" else Word()
            word.text = array[1] + word.text
            command.assignments.append(word)
            return
        word = self._word()
        keyword = "" if word.is_quoted else word.text
        self._nesting.see_word(keyword, command)
        if command.words:
            command.words.append(word)
            if command.words[0].text == "function":
                self._nesting.define(word.text)
                command.words.clear()
        elif _ASSIGNMENT.match(self._text, start):
            command.assignments.append(word)
        elif keyword == "[[":
            command.words += [word, *self._condition()]
        elif keyword not in _KEYWORDS:
            command.words.append(word)
        if self._text[start : self._at] == HOLE and command.words:
            word.holes[0].spreads = command.words[0].text != "case"

    def _condition(self) -> list[Word]:
        words: list[Word] = []
        while not words or words[-1].text != "]]" or words[-1].is_quoted:
            self._match(_BLANKS)
            if self._peek() in "&|;<>()\n":
                self._at += 1
            else:
                words.append(self._word())
        return words

    def _parenthesised(self) -> None:
        if self._opens_arithmetic():
            self._arithmetic("(", ")", "arithmetic")
        else:
            self.commands(")")

    def _opens_arithmetic(self) -> bool:
        """`((a) | b)` is two subshells: only in arithmetic do both brackets close together."""
        if not self._text.startswith("(", self._at):
            return False
        depth = 0
        for at in range(self._at, len(self._text)):
            depth += {"(": 1, ")": -1}.get(self._text[at], 0)
            if depth == 0:
                return self._text.startswith("))", at)
        return False

    def _redirect(self, command: Command, operator: str) -> None:
        self._match(_BLANKS)
        word = self._word()
        if operator in ("<<", "<<-"):
            for hole in word.holes + word.inner:
                hole.refused_in = "the delimiter of a here-document"
            body = Word()
            command.fed.append(body)
            self._documents.append((body, word, operator == "<<-"))
        elif operator == "<<<":
            command.fed.append(word)
        elif operator.endswith("&"):
            # bash expands it a second time if it is not a number.
            number = Word(inner=word.inner, copied=word.own_holes(), commands=word.commands)
            self._script.evaluated.append((number, "a descriptor"))
            command.written += [word] * (operator == ">&")
        else:
            command.files.append(word)
            command.written += [word] * (">" in operator)
            command.extended += [word] * operator.endswith(">>")

    def _here_documents(self) -> None:
        documents, self._documents = self._documents, []
        for body, delimiter, cuts_tabs in documents:
            indent = r"\t*" if cuts_tabs else ""
            end = re.compile(rf"(?m)^{indent}{re.escape(delimiter.text)}$|\Z").search(self._text, self._at)
            assert end
            text, self._at = self._text[self._at : end.start()], end.end()
            if delimiter.is_quoted:
                body.text = text.replace(HOLE, "")
                for _ in range(text.count(HOLE)):
                    self._hole(body, "double").refused_in = "a quoted here-document"
            else:
                _Scanner(text, self._script, self._nesting, self._in_backticks)._double_quoted(body, "")

    def _comment(self) -> None:
        end = self._text.find("\n", self._at)
        end = len(self._text) if end < 0 else end
        for _ in range(self._text.count(HOLE, self._at, end)):
            self._hole(Word(), "comment")
        self._at = end

    def _word(self) -> Word:
        word, start = Word(), self._at
        while self._at < len(self._text):
            before = self._found()
            if self._take("<(") or self._take(">("):
                word.pipe = self._text[self._at - 2]
                self.commands(")")
                self._expanded(word, before)
            elif word.text.endswith(tuple("=?*+@!")) and self._take("("):
                self._elements(word, is_array=word.text.endswith("="))
                self._expanded(word, before)
            elif numbers := self._match(_RANGE):
                for _ in range(numbers[0].count(HOLE)):
                    self._hole(Word(), "range").integer_in = "a range such as {1..9}"
                self._expanded(word, before)
            elif self._peek() in " \t\n;&|<>()":
                break
            else:
                self._bare_piece(word)
        if self._at == start:
            raise Unreadable
        return word

    def _elements(self, whole: Word, is_array: bool) -> None:
        """The inside of `name=(...)`, or of a pattern such as `@(a|b)`."""
        if is_array:
            whole.is_array = True
            self._script.arrays.add(whole.text.rstrip("+="))
        while self._match(_BLANKS) and not self._take(")"):
            start = self._at
            if self._peek() in "|\n":
                self._at += 1
            elif is_array and self._peek() == "#":
                self._comment()
            elif is_array and self._match(_ELEMENT_SUBSCRIPT):
                self._arithmetic("[", "]", "an array subscript", whole.text.rstrip("+="))
                # bash expands this one twice.
                self._script.sinks.append(
                    Sink("expansions", "an array subscript", self._script.evaluated[-1][0])
                )
            else:
                word = self._word()
                whole.copied += word.own_holes()
                if self._text[start : self._at] == HOLE:
                    word.holes[0].spreads = is_array

    def _bare_piece(self, word: Word) -> None:
        if self._take("'"):
            self._single_quoted(word, "single")
        elif self._take("$'"):
            self._single_quoted(word, "ansi")
        elif self._take('"') or self._take('$"'):
            word.is_quoted = True
            self._double_quoted(word, '"')
        else:
            self._piece(word, "bare")

    def _single_quoted(self, word: Word, quoting: Quoting) -> None:
        word.is_quoted = True
        while not self._take("'"):
            if self._take(HOLE):
                self._hole(word, quoting)
            elif quoting == "ansi" and self._take("\\" + HOLE):
                self._hole(word, quoting, "\\")
            elif quoting == "ansi" and self._take("\\"):
                self._next()
                word.text += UNKNOWN
            else:
                word.text += self._plain()

    def _double_quoted(self, word: Word, closer: str) -> None:
        """Without a closer it reads to the end, as for the body of a here-document."""
        while not self._take(closer) if closer else self._at < len(self._text):
            self._piece(word, "double", in_quotes=bool(closer))

    def _piece(self, word: Word, quoting: Quoting, in_quotes: bool = False) -> None:
        """One value, escape, expansion or run of plain text."""
        before = self._found()
        for prefix in ("", "$", "\\"):
            if self._take(prefix + HOLE):
                self._hole(word, quoting, prefix)
                return
        if self._take("\\"):
            escaped = self._next() if self._at < len(self._text) else ""
            word.is_quoted = word.is_quoted or escaped != "\n"
            if escaped != "\n":
                word.text += escaped if quoting == "bare" or escaped in '$`"\\' else "\\" + escaped
        elif self._expansion(word, quoting, in_quotes):
            self._expanded(word, before)
        else:
            word.text += self._plain()

    def _expansion(self, word: Word, quoting: Quoting, in_quotes: bool) -> bool:
        if self._take("`"):
            self._backticks(in_quotes)
        elif self._take("$("):
            self._parenthesised()
        elif self._take("$["):
            self._arithmetic("[", "]", "arithmetic")
        elif self._take("${"):
            self._parameter(word, quoting)
        elif self._peek() == "$" and (name := _VARIABLE.match(self._text, self._at + 1)):
            self._at = name.end()
            self._use(word, name[0])
        else:
            return False
        return True

    def _backticks(self, in_quotes: bool) -> None:
        inside = self._match(_BACKTICKED)
        if not inside:
            raise Unreadable
        text = re.sub(r'\\([$`\\"])' if in_quotes else r"\\([$`\\])", r"\1", inside[1])
        _Scanner(text, self._script, self._nesting, in_backticks=True).commands()

    def _parameter(self, whole: Word, quoting: Quoting) -> None:
        name = self._match(_PARAMETER)
        use = self._use(whole if name and not name[1] else Word(), name[2] if name else "")
        if name and name[1] == "!" and not self._text.startswith(("[@]}", "[*]}"), self._at):
            self._use(whole, ANY_VARIABLE)
        if self._take("["):
            self._arithmetic("[", "]", "an array subscript", use.variable)
        elif name:
            use.is_name = name[1] == "!"
        if self._take("@P"):
            use.refused_in = "a prompt string"
        if self._peek() == ":" and self._text[self._at + 1 : self._at + 2] not in tuple("-=?+"):
            self._arithmetic("{", "}", "the offset of a substring")
            return
        is_named = bool(name) and self._peek() != HOLE
        word, is_ambiguous = Word(), False
        if self._text.startswith(("=", ":="), self._at):
            self._script.defaults.append((use.variable, word))
        while not self._take("}"):
            if quoting != "bare" and self._take("'"):
                # Inside double quotes, shells disagree on whether this one quotes.
                is_ambiguous = True
            else:
                self._bare_piece(word)
        whole.copied += word.own_holes()
        for hole in word.holes:
            hole.is_printed = True
            if not is_named:
                hole.refused_in = "the name of a variable"
            elif is_ambiguous:
                hole.refused_in = "a double-quoted ${...} that has single quotes"

    def _arithmetic(self, opener: str, closer: str, place: str, array: str = "") -> None:
        word, depth = Word(array=array), 1
        while depth:
            if self._peek() in (opener, closer):
                depth += 1 if self._next() == opener else -1
            else:
                self._piece(word, "arithmetic")
        self._script.evaluated.append((word, place))

    def _hole(self, word: Word, quoting: Quoting, prefix: str = "") -> Hole:
        hole = Hole(len(self._script.holes), quoting, prefix, function=self._nesting.function)
        if prefix and (self._in_backticks or quoting == "arithmetic"):
            hole.refused_in = f"the place right after this {prefix}"
        self._script.holes.append(hole)
        word.holes.append(hole)
        word.text += HOLE
        return hole

    def _use(self, word: Word, variable: str) -> Hole:
        use = use_of(variable)
        use.function = self._nesting.function
        self._script.uses.append(use)
        word.copied.append(use)
        return use

    def _found(self) -> tuple[int, int]:
        return len(self._script.holes), len(self._script.commands)

    def _expanded(self, word: Word, before: tuple[int, int]) -> None:
        first_hole, first_command = before
        word.commands += self._script.commands[first_command:]
        word.text += UNKNOWN
        word.inner += [hole for hole in self._script.holes[first_hole:] if hole.quoting != "comment"]

    def _plain(self) -> str:
        run = self._match(_PLAIN)
        return run[0] if run else self._next()
