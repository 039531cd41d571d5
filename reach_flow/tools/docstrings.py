"""What a docstring says of a function and of each parameter, in the Google, NumPy or Sphinx style."""

import re
from collections.abc import Iterator
from textwrap import dedent

_HEADING = r"(?:Args|Arguments|Parameters|Params|Keyword Arg(?:ument)?s|Other Parameters)"
_INDENTED = r"(?:\n*^[ \t]+.*\n)*"
_GOOGLE = re.compile(rf"^{_HEADING}:[ \t]*\n({_INDENTED})", re.M)
_GOOGLE_ENTRY = re.compile(rf"^(\w+)[ \t]*(?:\(.*?\))?[ \t]*:(.*\n{_INDENTED})", re.M)
_NUMPY = re.compile(rf"^{_HEADING}\n-{{3,}}\n((?:(?!.+\n-{{3,}}\n).*\n)*)", re.M)
_NUMPY_ENTRY = re.compile(rf"^(\w+(?:, *\w+)*)[ \t]*(?::.*)?\n({_INDENTED})", re.M)
_SPHINX = re.compile(rf"^:(param|parameter|arg|argument|type) (?:[^:\n]* )?(\w+):(.*\n{_INDENTED})", re.M)


def read_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """The text without its parameters, and the text for each of them."""
    text = f"{docstring}\n"
    notes = {name: " ".join(note.split()) for name, note in _notes(text)}
    for section in (_GOOGLE, _NUMPY, _SPHINX):
        text = section.sub("", text)
    return re.sub(r"\n{3,}", "\n\n", text).strip(), notes


def _notes(text: str) -> Iterator[tuple[str, str]]:
    for section in _GOOGLE.findall(text):
        yield from _GOOGLE_ENTRY.findall(dedent(section))
    for section in _NUMPY.findall(text):
        for names, note in _NUMPY_ENTRY.findall(section):
            yield from ((name.strip(), note) for name in names.split(","))
    yield from ((name, note) for field, name, note in _SPHINX.findall(text) if field != "type")
