"""The examples that have a schedule."""

import json
import shutil

import pytest
from harness import REPOSITORY
from mock_server import chat


@pytest.fixture
def checkout(project, server):
    shutil.copytree(REPOSITORY / "workflows", project.root / "workflows")
    entry = {"model": "openai/m", "api_base": server.url}
    project.write("reach-flow.yaml", json.dumps({"defaults": {"model": "m"}, "models": {"m": entry}}))
    project.env["TZ"] = "UTC"
    server.reply = lambda request: chat(request.prompt.split("\n\n", 1)[1].upper())
    return project


@pytest.mark.parametrize("rotate", [shutil.move, shutil.copy])
def test_each_line_of_a_log_is_summarised_once_across_rotation(checkout, server, rotate):
    def tick(hour):
        at = f"2024-01-01T0{hour}:00"
        return checkout.json("run", "workflows/watch-log.yaml", "-i", "log=app.log", "--at", at)["output"]

    log = checkout.write("app.log", "a\nb\nhal")
    checkout.write("app.log.1", "old\n")
    assert checkout.lines(tick(1)["file"]) == ["A", "B"]
    log.write_text("a\nb\nhalf\n")
    rotate(log, f"{log}.1")
    log.write_text("longer than before\n")
    assert checkout.lines(tick(2)["file"]) == ["HALF", "LONGER THAN BEFORE"]
    rotate(f"{log}.1", f"{log}.2")
    rotate(log, f"{log}.1")
    log.write_text("")
    assert tick(3)["lines"] == 0 and len(server.requests) == 2
    log.write_text("c\n")
    assert checkout.lines(tick(4)["file"]) == ["C"]


def test_the_inbox_is_worked_through_despite_a_crash(checkout, server):
    command = ["run", "workflows/inbox.yaml", "--at"]
    checkout.write("inbox/a b.txt", "one")
    checkout.write("inbox/c.txt", "two")
    fault = {"REACH_FLOW_FAULT": "after_checkpoint:handle[inbox/a b.txt].move"}
    checkout.cli(*command, "2024-01-01T03:00", code=-9, env=fault)
    assert checkout.json(*command, "2024-01-01T03:05")["output"] == {"files": 2}
    assert checkout.lines("out/inbox/2024-01-01/a b.md") == ["ONE"]
    assert checkout.lines("done/2024-01-01/c.txt") == ["two"]
    assert checkout.json(*command, "2024-01-02T03:00")["output"] == {"files": 0}
    assert len(server.requests) == 2


def test_each_record_is_pulled_once_despite_a_failed_page(checkout, server):
    total, broken = 3, None

    def page(request):
        after = int(request.path.partition("after=")[2])
        ids = list(range(after + 1, total + 1))[:2]
        if after == broken:
            return 404, {}, {}
        cursor = max(ids, default=None)
        return {"records": [{"id": id} for id in ids], "cursor": cursor, "has_more": after + 2 < total}

    def tick(hour, code=0):
        at, url = f"2024-01-01T0{hour}:00", f"url={server.url}"
        return checkout.json("run", "workflows/pull-api.yaml", "-i", url, "--at", at, code=code)["output"]

    server.reply = page
    assert tick(1) == {"records": 3, "cursor": 3}
    assert tick(2) == {"records": 0, "cursor": 3}
    total, broken = 8, 5
    tick(3, code=1)
    broken = None
    assert tick(4) == {"records": 5, "cursor": 8}
    files = sorted((checkout.root / "out/pulled").iterdir())
    assert [json.loads(line)["id"] for file in files for line in checkout.lines(file)] == list(range(1, 9))
