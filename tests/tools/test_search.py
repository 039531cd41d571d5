"""`search_files` runs a pattern that a model wrote."""

import pytest


def search(project, pattern, **more):
    step = {
        "id": "s",
        "tool": {"name": "search_files", "allow": {"read": ["d"]}},
        "with": {"pattern": pattern},
    }
    project.flow({"steps": [step], **more})


@pytest.mark.parametrize(
    ("pattern", "complaint"),
    [("(a+)+$", "simplify `pattern`"), ("(", "not a regular"), ("a{99999999999999999999}", "not a regular")],
)
def test_a_bad_pattern_fails_the_call(project, pattern, complaint):
    project.write("d/a", "a" * 80 + "!")
    search(project, pattern)
    assert complaint in project.run(code=1)["error"]


def test_matches_are_found_across_large_files_and_capped(project):
    project.write("d/a", "filler\n" * 300_000 + "é one\n")
    project.write("d/b", "é two\n" * 300)
    search(project, "^é")
    lines = project.run()["output"].splitlines()
    assert lines[:2] == ["d/a:300001: é one", "d/b:1: é two"]
    assert lines[200:] == ["(there are more; narrow the search)"]


def test_a_pattern_cannot_test_a_guess_at_a_secret(project):
    project.env["TOKEN"] = "made-up-0123456789"
    project.write("d/a", "token=made-up-0123456789\n")
    search(project, "token=made", secrets=["TOKEN"])
    assert project.run()["output"] == "no matches"
