"""A declared file whose maker is no longer part of the run."""

import pytest

COPY = {"id": "copy", "run": "echo {{ item }} > {{ item }}.out", "creates": ["{{ item }}.out"]}


@pytest.mark.parametrize(
    ("steps", "notice"),
    [
        ([COPY | {"for_each": [*"ab"]}], "c.out is still there, although copy[c], which made it"),
        ([{"id": "other", "set": 1}], "a.out is still there, like 2 other such files, although copy[a]"),
    ],
)
def test_it_stays_and_the_run_says_so_once(project, steps, notice):
    project.flow({"steps": [COPY | {"for_each": [*"abc"]}]})
    project.run()
    project.flow({"steps": steps})
    project.run()
    assert notice in project.stderr
    assert project.lines("c.out") == ["c"]
    project.run()
    assert "still there" not in project.stderr


def test_nothing_is_said_of_one_that_is_gone_or_that_another_step_makes(project):
    project.flow({"steps": [COPY | {"for_each": [*"ab"]}]})
    project.run()
    (project.root / "b.out").unlink()
    project.flow({"steps": [COPY | {"id": "renamed", "for_each": ["a"]}]})
    project.run()
    assert "still there" not in project.stderr
