import json
import shutil

import pytest
from harness import REPOSITORY
from mock_server import chat


@pytest.fixture(autouse=True)
def examples(project):
    shutil.copytree(REPOSITORY / "workflows", project.root / "workflows")
    project.write("docs/tea.md", "绿茶 costs 12 yuan.")


def test_a_question_is_answered_from_the_documents(project, model):
    answer = {"answer": "12 yuan", "files": ["docs/tea.md"]}
    model.says(("read_file", {"path": "docs/tea.md"}), json.dumps(answer))
    assert project.json("run", "workflows/ask-documents.yaml", "-i", "question=Price?")["output"] == answer
    assert "12 yuan" in model.results[0]


def test_a_planner_hands_parts_to_sub_agents(project, server, model):
    def reply(request):
        results = [each["content"] for each in request.json["messages"] if each["role"] == "tool"]
        if results:
            return chat(" + ".join(results))
        if request.prompt == "Prices?":
            return model.calls(("research", {"question": "Tea?"}), ("research", {"question": "Rice?"}))
        return model.calls(("read_file", {"path": "docs/tea.md"}))

    server.reply = reply
    assert project.json("run", "workflows/planner.yaml", "-i", "goal=Prices?")["output"].count("12 yuan") == 2


def test_code_is_edited_until_its_tests_pass_and_the_edit_can_be_undone(project, model):
    project.write("app/sums.py", "def add(a, b):\n    return a - b\n")
    project.write("app/test_sums.py", "import sums\nassert sums.add(1, 2) == 3\n")
    model.says(("edit_file", {"path": "app/sums.py", "old": "a - b", "new": "a + b"}), "It subtracted.")
    command = [
        "run",
        "workflows/fix-tests.yaml",
        "-s",
        "abc",
        "-i",
        "folder=app",
        "-i",
        "command=python3,-B,test_sums.py",
    ]
    assert project.json(*command)["output"] == {"edits": ["It subtracted."]}
    assert project.json(*command)["counts"]["ran"] == 0
    project.cli("undo", "abc")
    assert "a - b" in project.lines("app/sums.py")[1]
