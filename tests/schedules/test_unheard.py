"""Failures that would otherwise go unheard."""

JOB = """
    schedule: {cron: "0 7 * * *", timezone: UTC, max_runs: 1}
    steps: [{id: work, rerun: always, run: "echo work >> log; test -e fine"}]
    hooks:
      on_failure: [{id: alert, run: "test -e online; echo {{ session.id }} {{ session.error }} >> alerts"}]
"""


def call(project, day, **more):
    return project.cli("run", "w.yaml", "--at", f"2026-03-0{day}T07:00", **{"code": None, **more})


def test_an_alert_that_could_not_be_sent_goes_out_later_without_redoing_the_tick(project):
    project.flow(JOB)
    call(project, 1)
    project.write("online", "")
    project.write("fine", "")
    call(project, 2)
    assert call(project, 2).stderr == "" and project.lines() == ["work", "work"]
    assert [line[:21] for line in project.lines("alerts")] == ["w@2026-03-01T07:00 wo"]


def test_a_tick_that_always_dies_is_given_up_with_an_alert(project):
    project.flow(JOB)
    project.write("online", "")
    for _ in range(10):
        call(project, 1, code=-9, env={"REACH_FLOW_FAULT": "before_work:work"})
    call(project, 1, code=1)
    assert call(project, 1, code=0).stderr == "" and "10 times" in project.lines("alerts")[0]
