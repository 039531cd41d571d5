"""Every example runs as its comment says."""

import csv
import json
import shutil

import pytest
from harness import REPOSITORY
from mock_server import chat


@pytest.fixture
def checkout(project):
    for folder in ("workflows", "prompts"):
        shutil.copytree(REPOSITORY / folder, project.root / folder)
    return project


def test_init_gives_a_project_that_runs_and_keeps_what_exists(project):
    project.write("reach-flow.yaml", "# mine")
    project.cli("init")
    assert project.json("run", "workflows/hello.yaml")["output"] == {"words": 32, "table": "out/words.csv"}
    assert project.lines("reach-flow.yaml") == ["# mine"] and ".env" in project.lines(".gitignore")


def test_the_code_report_has_a_row_for_every_file(checkout):
    checkout.write("src/a.py", 'class A:\n    def f(self):\n        "Doc."\n')
    checkout.write("src/deep/坏.py", "def (")
    checkout.cli("run", "workflows/code-report.yaml", "-i", "folder=src")
    with open(checkout.root / "out/code-report.csv", encoding="utf-8-sig") as report:
        good, bad = csv.DictReader(report)
    assert (good["lines"], good["classes"], good["documented"], good["problem"]) == ("3", "1", "1", "")
    assert bad["file"] == "src/deep/坏.py" and bad["problem"]


def test_the_financial_report_never_repeats_its_first_call(checkout, server):
    figures = {"revenue": 1, "net_income": 2, "operating_cash_flow": 3, "gross_margin": 4}
    server.script(chat(json.dumps(figures)), chat("Fine."))
    command = ["run", "workflows/financial-report.yaml", "-s", "abc"]
    checkout.cli(*command, code=-9, env={"REACH_FLOW_FAULT": "after_checkpoint:metrics"})
    assert checkout.json(*command)["output"] == {"metrics": figures, "summary": "Fine."}
    assert len(server.requests) == 2


def test_the_announcement_goes_out_once_after_approval_despite_a_crash(checkout):
    command = ["run", "workflows/announce.yaml", "-s", "abc", "-i", "text=你好"]
    assert [each["step"] for each in checkout.json(*command, code=3)["waiting"]] == ["check"]
    checkout.cli("approve", "abc", "--by", "lead")
    checkout.cli(*command, code=-9, env={"REACH_FLOW_FAULT": "after_effect:send[support@example.com]"})
    assert checkout.json(*command)["output"] == {"sent": 3, "approved_by": "lead"}
    assert len(checkout.lines("out/sent.log")) == 3


def test_rows_are_labelled_after_a_trial_and_the_result_reads_back(checkout, server):
    server.reply = lambda request: chat(
        json.dumps({"topic": "billing" if "charged" in request.prompt else "other"})
    )
    command = ["run", "workflows/label-rows.yaml", "-s", "abc"]
    assert checkout.json(*command, "--limit", "2")["estimate"]["calls"] == 3
    assert not (checkout.root / "out").exists()
    assert checkout.json(*command)["output"] == {"file": "out/labelled.xlsx", "failed": 0}
    checkout.flow("steps: [{id: back, read: out/labelled.xlsx}]")
    second = checkout.run(session="back")["output"][1]
    assert (second["id"], second["topic"], len(server.requests)) == ("002", "billing", 5)
