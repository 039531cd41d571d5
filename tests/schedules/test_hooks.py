"""Hooks run once for each new outcome, whatever crashes."""

import pytest
from harness import GATE

WORK = {"id": "work", "run": "echo work >> worked; test ! -e broken"}
HOURLY = {"schedule": {"cron": "@hourly", "timezone": "UTC"}}


def telling(*names):
    return {
        name: [{"id": f"tell_{name}", "run": f"echo {name} {{{{ session.status }}}} >> log"}]
        for name in names
    }


def test_the_same_failure_is_one_alert_and_success_is_news(project):
    project.flow({"steps": [WORK], "hooks": telling("on_success", "on_failure", "finally")})
    broken = project.write("broken", "")
    project.run(code=1)
    project.run(code=1)
    broken.unlink()
    project.run()
    project.run()
    assert project.lines() == [
        "on_failure failed",
        "finally failed",
        "on_success succeeded",
        "finally succeeded",
    ]


@pytest.mark.parametrize("point", ["before_hooks", "after_hooks"])
@pytest.mark.parametrize(("code", "told"), [(0, "on_success succeeded"), (1, "on_failure failed")])
def test_a_crash_neither_loses_nor_repeats_a_hook(project, point, code, told):
    project.flow(HOURLY | {"steps": [WORK], "hooks": telling("on_success", "on_failure")})
    if code:
        project.write("broken", "")
    project.crash_at(point, "--at", "2024-01-02T07:00")
    project.run("--at", "2024-01-02T07:01", code=code)
    assert project.lines() == [told]


def test_a_crash_inside_a_hook_goes_on_from_that_step(project):
    hook = [{"id": "first", "run": "echo first >> log"}, {"id": "gate", "run": GATE}]
    project.flow({"steps": [WORK], "hooks": {"on_success": hook}})
    project.crash(lambda: "gate" in project.lines())
    project.write("go", "")
    project.run()
    assert (project.lines(), project.lines("worked")) == (["first", "gate", "gate"], ["work"])


def test_under_a_schedule_waiting_is_told_as_a_failure(project):
    project.flow(HOURLY | {"steps": [{"id": "ask", "approval": "Go?"}], "hooks": telling("on_failure")})
    project.run("--at", "2024-01-02T07:00", code=3)
    project.run("--at", "2024-01-02T07:01")
    assert project.lines() == ["on_failure waiting"]


def test_a_failed_hook_changes_no_status_and_is_tried_again(project):
    hook = [{"id": "tell", "run": "test -e up; echo told >> log"}]
    project.flow(HOURLY | {"steps": [WORK], "hooks": {"on_success": hook}})
    assert project.run("--at", "2024-01-02T07:00")["status"] == "succeeded"
    project.write("up", "")
    project.run("--at", "2024-01-02T07:01")
    assert (project.lines(), project.lines("worked")) == (["told"], ["work"])
