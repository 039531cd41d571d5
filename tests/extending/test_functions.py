import subprocess
import sys
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal, TypedDict

import msgspec
import pytest
from jsonschema import Draft202012Validator

from reach_flow import tool
from reach_flow.tools.docstrings import read_docstring

ADD = """
import os
from reach_flow import tool

open("importers", "a").write(f"{os.getpid()}\\n")

@tool(OPTIONS)
async def add(a: int, b: int = 2):
    open("log", "a").write("added\\n")
    return a // b
"""


def calling(project, options="", name="add", **arguments):
    project.write("tools/sums.py", ADD.replace("OPTIONS", options))
    project.flow(
        {"steps": [{"id": "a", "tool": name, "with": arguments}], "outputs": {"a": "{{ steps.a.output }}"}}
    )


class Colour(Enum):
    RED = "red"


class Size(TypedDict):
    width: int


@dataclass
class Tree:
    children: list[Tree]


def test_hints_give_the_schema_and_the_types_of_arguments():
    @tool
    def draw(
        colour: Colour,
        /,
        sizes: dict[str, Size],
        tree: Tree | None = None,
        mode: Annotated[Literal["a", "b"], "How"] = "a",
        count: Annotated[int, msgspec.Meta(ge=1)] = 1,
        to: Path = Path("x"),
    ):
        return [colour.name, tree.children[0], to.suffix]

    schema = draw.as_tool.describe()["parameters"]
    assert schema["required"] == ["colour", "sizes"]
    assert schema["properties"]["mode"].items() >= {"description": "How", "default": "a"}.items()
    assert schema["properties"]["colour"]["enum"] == ["red"]
    good = {
        "colour": "red",
        "sizes": {"s": {"width": 1}},
        "tree": {"children": [{"children": []}]},
        "to": "a.b",
    }
    fits = Draft202012Validator(schema).is_valid
    assert fits(good)
    for bad in ({"count": 0}, {"mode": "c"}, {"sizes": {"s": {}}}, {"tree": {"children": [1]}}, {"other": 1}):
        assert not fits(good | bad)
    assert draw.as_tool.call(**good) == ["RED", {"children": []}, ".b"]


def test_an_alias_counts_as_its_value_and_the_return_hint_not_at_all():
    type City = Annotated[str, "城市名"]
    type Tree = list[Tree] | int
    units = ["c", "f"]

    @tool
    def weather(city: City, unit: Annotated[str, " or ".join(units)]) -> DataFrame: ...  # noqa: F821

    @tool
    def climb(tree: Tree): ...

    @tool
    def plot(frames: list[DataFrame]): ...  # noqa: F821

    properties = weather.as_tool.describe()["parameters"]["properties"]
    assert [each["description"] for each in properties.values()] == ["城市名", "c or f"]
    with pytest.raises(TypeError, match="`tree` is an alias that holds itself"):
        climb.as_tool.describe()
    with pytest.raises(NameError, match="`frames` has the type `DataFrame`, which cannot be resolved"):
        plot.as_tool.describe()


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    a (int): The\n        first.\n    b: Second: b.",
        "Parameters\n----------\na : int\n    The\n    first.\nb\n    Second: b.",
        ":param int a: The\n    first.\n:param b: Second: b.\n:type b: int",
    ],
)
def test_docstring_styles(section):
    rest = "Returns\n-------\nThe sum."
    notes = {"a": "The first.", "b": "Second: b."}
    assert read_docstring(f"Add.\n\n{section}\n\n{rest}") == (f"Add.\n\n{rest}", notes)


def test_a_call_is_kept_until_the_code_changes(project):
    calling(project, 'name="half"', "half", a=8)
    process = project.start()
    assert process.wait() == 0
    assert str(process.pid) not in project.lines("importers")
    assert project.run()["output"] == {"a": 4}
    assert project.lines() == ["added"]
    project.edit("tools/sums.py", "a // b", "a * b")
    assert project.run()["output"] == {"a": 16}


def test_cache_spans_sessions(project):
    calling(project, 'cache="1h"', a=8)
    project.run()
    project.run(session="other")
    assert project.lines() == ["added"]


def test_approve_waits(project):
    calling(project, "approve=True", a=8)
    assert project.run(code=3)["status"] == "waiting"
    assert not project.lines()


@pytest.mark.parametrize(
    ("options", "name", "code", "message"),
    [
        ("", "ad", 2, '"add"'),
        ("name=NAME", "add", 2, "tools/sums.py:add needs a `name`"),
        ("((", "add", 2, "is not valid Python"),
        ('timeout="soon"', "add", 1, "`timeout` of the tool tools/sums.py:add"),
        ("", "add", 1, "tools/sums.py:add raised ZeroDivisionError"),
    ],
)
def test_faults(project, options, name, code, message):
    calling(project, options, name, a=1, b=0)
    project.cli("run", "w.yaml", code=code)
    assert message in project.stderr
    assert bool(project.lines("importers")) == (code == 1)


def test_every_name_can_be_imported_without_langchain():
    code = "import sys; from reach_flow import *; print(as_langchain_tool.__name__, *sys.modules)"
    name, *imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert name == "as_langchain_tool" and "langchain_core" not in imported


def test_importing_the_package_imports_nothing_else():
    code = "import sys; old = set(sys.modules); import reach_flow; print(*set(sys.modules) - old)"
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert imported == {"reach_flow"}
