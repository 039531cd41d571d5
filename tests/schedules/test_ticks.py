"""What one call of a schedule does."""

import json

from harness import GATE, wait_for

NOTE = {"id": "note", "run": "echo {{ session.tick | date('%H') }} >> log"}
CHECK = {"id": "check", "run": "test ! -e broken"}
CURSOR = {"id": "cursor", "set": "{{ previous.id if previous else 'none' }}"}
ASK = {"id": "ask", "approval": "Go?"}


def hourly(project, *steps, top=None, **schedule):
    schedule = {"cron": "@hourly", "timezone": "Asia/Shanghai"} | schedule
    project.flow({"schedule": schedule, "steps": steps} | (top or {}))


def at(time):
    return "--at", f"2024-01-02T{time}"


def tick(time):
    return f"abc@2024-01-02T{time}"


def test_a_tick_runs_once_and_missed_ones_are_counted(project):
    hourly(project, NOTE)
    assert project.run("--at", "2024-01-01T23:20Z")["session"] == tick("07:00")
    again = project.cli("run", "w.yaml", "-s", "abc", *at("07:59"))
    assert (again.stdout, again.stderr) == ("", "")
    project.cli("run", "w.yaml", "-s", "abc", *at("10:00"))
    assert "2 missed ticks" in project.stderr
    project.run(*at("08:30"))
    assert project.lines() == ["07", "10", "08"]


def test_catching_up_stops_at_a_failure_and_goes_on_in_order(project):
    hourly(project, CHECK, NOTE, catch_up="all")
    project.run(*at("07:00"))
    broken = project.write("broken", "")
    assert project.run(*at("10:00"), code=1)["session"] == tick("08:00")
    broken.unlink()
    project.run(*at("10:01"))
    assert project.lines() == ["07", "08", "09", "10"]


def test_a_failed_tick_is_tried_up_to_max_runs_and_until_a_newer_one(project):
    hourly(project, {"id": "work", "run": NOTE["run"] + "; false"}, max_runs=2)
    for time, code in [("07:00", 1), ("07:01", 1), ("07:02", 0), ("08:00", 1), ("09:00", 1)]:
        project.run(*at(time), code=code)
    assert project.lines() == ["07", "07", "08", "09"]


def test_ticks_never_overlap_and_an_interrupted_one_goes_first(project):
    hourly(project, {"id": "gate", "run": GATE}, NOTE)
    process = project.start(*at("07:00"))
    wait_for(project.lines)
    project.cli("run", "w.yaml", "-s", "abc", *at("08:00"), code=4)
    process.kill()
    process.wait()
    project.write("go", "")
    project.run(*at("08:00"))
    assert project.lines() == ["gate", "gate", "07", "gate", "08"]


def test_a_waiting_tick_holds_up_a_cursor_until_it_is_decided(project):
    hourly(project, CURSOR, NOTE, ASK)
    project.run(*at("07:00"), code=3)
    project.run(*at("08:00"), code=3)
    assert project.lines() == ["07"]
    project.cli("approve", tick("07:00"))
    assert project.run(*at("08:01"), code=3)["session"] == tick("08:00")


def test_without_a_cursor_a_waiting_tick_holds_up_nothing(project):
    hourly(project, NOTE, ASK)
    project.run(*at("07:00"), code=3)
    project.run(*at("08:00"), code=3)
    assert project.lines() == ["07", "08"]


def test_a_failure_after_an_effect_holds_up_a_cursor_until_it_is_cancelled(project):
    hourly(project, CURSOR, NOTE | {"once": True}, CHECK, top={"outputs": {"was": CURSOR["set"]}}, max_runs=1)
    broken = project.write("broken", "")
    project.run(*at("07:00"), code=1)
    assert project.run(*at("08:00"), code=1)["session"] == tick("07:00")
    broken.unlink()
    project.cli("cancel", tick("07:00"))
    assert project.run(*at("08:01"))["output"] == {"was": "none"}
    assert project.run(*at("09:00"))["output"] == {"was": tick("08:00")}
    assert project.lines() == ["07", "08", "09"]


def test_steps_before_a_finished_effect_are_kept(project):
    send = {"id": "send", "run": "echo {{ steps.text.output }} >> log", "once": True}
    hourly(
        project,
        {"id": "text", "read": "in.txt"},
        send,
        CHECK,
        {"id": "end", "set": "{{ steps.text.output }}"},
    )
    project.write("in.txt", "old")
    broken = project.write("broken", "")
    project.run(*at("07:00"), code=1)
    project.write("in.txt", "new")
    broken.unlink()
    assert project.run(*at("07:01"))["output"] == "old" and project.lines() == ["old"]


def test_only_plan_takes_a_future_time(project):
    hourly(project, NOTE)
    project.cli("run", "w.yaml", "--at", "2999-01-01T07:10", code=2)
    about = project.json("plan", "w.yaml", "--at", "2999-01-01T07:10")["schedule"]
    assert (about["due"], about["next"][0]) == (["w@2999-01-01T07:00"], "2999-01-01T08:00")
    assert project.lines() == []


def test_the_flag_makes_a_schedule_and_inputs_pass_on(project):
    project.flow({"inputs": {"who": {"type": "string"}}, "steps": [{"id": "a", "set": "{{ inputs.who }}"}]})
    flag = ["--schedule", "@hourly"]
    assert project.run(*flag, *at("07:00"), "-i", "who=me")["session"] == tick("07:00")
    assert project.run(*flag, *at("08:00"))["output"] == "me"


def test_a_new_session_is_outside_the_schedule(project):
    hourly(project, CURSOR)
    project.run(*at("07:00"))
    outside = project.run("--new", session="trial")
    assert (outside["session"], outside["output"]) == ("trial", "none")
    assert project.run(*at("08:00"))["output"] == tick("07:00")


def test_the_model_passes_on_when_the_name_is_not_that_of_the_file(project, server):
    entry = {"model": "openai/m", "api_base": server.url}
    project.write("reach-flow.yaml", json.dumps({"models": {"m": entry}}))
    hourly(project, {"id": "say", "llm": "Hello"}, top={"name": "digest"})
    project.cli("run", "w.yaml", *at("07:00"), "--model", "m")
    project.cli("run", "w.yaml", *at("08:00"))
    assert len(server.requests) == 2


def test_catching_up_does_not_forget_an_overtaken_tick_that_fails(project):
    hourly(project, ASK, CHECK, NOTE, catch_up="all")
    project.run(*at("07:00"), code=3)
    project.run(*at("08:00"), code=3)
    broken = project.write("broken", "")
    project.cli("approve", tick("07:00"))
    project.run(*at("08:01"), code=1)
    broken.unlink()
    project.run(*at("08:02"))
    assert project.lines() == ["07"]


def test_a_time_at_the_end_of_the_calendar_is_a_bad_command_line(project):
    project.flow("{schedule: '@daily', steps: [{id: a, set: 1}]}")
    for time_given in ("0001-01-01", "9999-12-31T23:59"):
        assert "not in the years" in project.cli("plan", "w.yaml", "--at", time_given, code=2).stderr


def test_a_plan_and_a_run_name_the_tick_that_holds_up_the_rest(project):
    project.flow("{schedule: {cron: '@daily', catch_up: all}, steps: [{id: a, run: exit 1}]}")
    project.run("--at", "2026-01-01", code=1)
    plan = ("plan", "w.yaml", "-s", "abc", "--at")
    assert "holds up" not in project.cli(*plan, "2026-01-01T12:00").stdout
    assert "abc@2026-01-01T00:00 holds up later ticks" in project.cli(*plan, "2026-01-03").stdout
    project.run("--at", "2026-01-03", code=1)
    assert "abc@2026-01-01T00:00 holds up later ticks" in project.stderr


def test_resuming_a_finished_tick_does_not_suggest_a_schedule(project):
    hourly(project, NOTE)
    project.run(*at("07:00"))
    project.cli("resume", tick("07:00"))
    assert "nothing to do" in project.stderr and "schedule" not in project.stderr
