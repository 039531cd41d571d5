import pytest
from harness import GATE, wait_for

JOB = """
    steps:
      - {id: a, run: echo a >> log; echo one}
      - {id: each, for_each: [x, y, z], run: "echo {{ item }} >> log"}
      - {id: save, write: {path: out.txt, data: "{{ steps.a.output }}"}}
"""


@pytest.fixture
def job(project):
    project.flow(JOB)
    return project


def planned(project, *flags):
    return {row["step"]: row for row in project.json("plan", "w.yaml", "-s", "abc", *flags)["steps"]}


def ran(project, *flags, **options):
    project.write("log", "")
    project.run(*flags, **options)
    return "".join(project.lines())


def test_a_plan_runs_nothing_and_gives_the_reason_that_the_run_gives(job):
    assert list(planned(job)) == ["a", "each", "save"]
    assert not job.lines() and not (job.root / "out.txt").exists()
    job.run()
    assert list(planned(job, "--rerun", "each[y]")["each"]["addresses"]) == ["each[y]"]
    assert planned(job) == {}
    job.edit("w.yaml", "one", "two")
    plan = planned(job)
    assert ran(job) == "axyz"
    assert plan["a"]["reason"] in job.stderr and "a ran after it" in job.stderr


def test_rerun_takes_an_item_and_can_be_repeated(job):
    job.run()
    assert [ran(job, "--rerun", "each[y]") for _ in range(2)] == ["y", "y"]


@pytest.mark.parametrize("point", ["after_start", "after_steering", "after_checkpoint:each[y]", "before_end"])
def test_rerun_repeated_after_a_crash_continues(job, point):
    job.flow(JOB.replace("[x, y, z]", "[x, y, z], once: true"))
    job.run()
    job.write("log", "")
    job.crash_at(point, "--rerun", "each")
    job.run("--rerun", "each")
    assert job.lines() == list("xyz")


@pytest.mark.parametrize("flag", ["--rerun", "--keep", "--until"])
def test_a_wrong_name_runs_nothing_and_suggests_the_right_one(job, flag):
    job.run(flag, "eech", code=2)
    assert "each" in job.stderr and not job.lines()


def test_keep_accepts_a_change_for_good(job):
    job.run()
    job.edit("w.yaml", "one", "two")
    assert (ran(job, "--keep", "a"), ran(job)) == ("", "")
    job.edit("w.yaml", "two", "three")
    assert ran(job, "--keep", "each") == "a" and ran(job) == ""


def test_retry_failed_tries_only_what_was_let_pass(project):
    project.flow("""
        steps:
          - {id: e, for_each: [x, y], on_error: continue, run: "echo {{ item }} >> log; [ {{ item }} = x ]"}
    """)
    assert [ran(project), ran(project), ran(project, "--retry-failed")] == ["xy", "", "y"]


def test_until_pauses_with_that_steps_output(job):
    for _ in range(2):
        result = job.run("--until", "a")
        assert (result["status"], result["output"], job.lines()) == ("paused", "one", ["a"])
    assert ran(job) == "xyz"


def test_limit_tries_some_items_and_writes_nothing(job):
    assert job.run("--limit", "2")["status"] == "paused"
    assert job.lines() == list("axy") and not (job.root / "out.txt").exists()
    assert ran(job) == "z" and job.lines("out.txt") == ["one"]


def test_limit_on_a_finished_session_loses_nothing(job):
    job.run()
    assert (ran(job, "--limit", "1"), ran(job)) == ("", "")


def test_step_asks_before_each_step_and_no_pauses(job, terminal):
    run = terminal("--step")
    for step, answer in (("a", "\n"), ("each", "y\n"), ("save", "n\n")):
        run.answer(f"run {step}?", answer)
    assert run.end() == 0
    assert job.lines() == list("axyz") and job.json("sessions")[0]["status"] == "paused"


def test_a_fork_reuses_results_and_leaves_the_original_alone(project):
    project.flow("""
        steps:
          - {id: pay, once: true, run: echo p >> log}
          - {id: a, run: echo a >> log; echo one}
    """)
    project.run()
    project.cli("fork", "abc", "new")
    project.cli("fork", "abc", "new", code=2)
    assert ran(project, session="new") == ""
    project.edit("w.yaml", "one", "two")
    assert ran(project, session="new") == "a"
    assert project.cli("output", "abc").stdout == "one\n"


def test_a_fork_has_its_own_copy_of_the_sessions_folder(project):
    project.flow("""
        steps:
          - {id: a, write: {path: "{{ session.dir }}/f.txt", data: one}}
          - {id: b, run: "cat {{ steps.a.output }}"}
    """)
    project.run()
    project.cli("fork", "abc", "new")
    project.edit("w.yaml", "one", "two")
    assert project.run(session="new")["output"] == "two"
    assert project.lines("var/sessions/abc/f.txt") == ["one"]


def test_cancel_stops_a_live_run_and_only_resume_revives_it(project):
    project.flow({"steps": [{"id": "a", "run": GATE}]})
    process = project.start()
    wait_for(project.lines)
    assert project.json("cancel", "abc")["status"] == "cancelled"
    assert process.wait() == 143
    project.write("go", "")
    assert project.run(code=2)["status"] == "cancelled"
    assert project.json("resume", "abc")["status"] == "succeeded"


def test_a_terminal_asks_before_redoing_over_a_hundred_model_calls(project, server, terminal):
    project.flow("steps: [{id: label, for_each: '{{ range(101) | list }}', llm: 'one {{ item }}'}]")
    project.run()
    project.edit("w.yaml", "one", "two")
    for answer, calls in (("\n", 101), ("y\n", 202)):
        run = terminal()
        run.answer("Go on?", answer)
        assert (run.end(), len(server.requests)) == (0, calls)
        assert b"101 finished model calls" in run.shown and b"4,242 tokens" in run.shown
    project.edit("w.yaml", "two", "one")
    assert (terminal().end(), len(server.requests)) == (0, 202)


def test_a_loop_gives_its_reason_once_with_a_count(job):
    job.run()
    job.edit("w.yaml", "echo {{ item }}", "echo  {{ item }}")
    reason = planned(job)["each"]["reason"]
    job.run()
    [line] = [line for line in job.stderr.splitlines() if "changed" in line and line.startswith("each")]
    assert "3" in line and reason in line


def test_a_plan_foretells_waiting_and_decides_nothing(project):
    project.flow("steps: [{id: ok, approval: Pay}, {id: pay, once: true, run: echo p >> log; false}]")
    assert planned(project)["ok"]["action"] == "waits"
    project.run(code=3)
    project.cli("approve", "abc")
    assert planned(project)["pay"]["action"] == "runs"
    project.run(code=3)
    assert planned(project, "--rerun", "pay")["pay"]["action"] == "runs"
    assert planned(project)["pay"]["action"] == "waits"
    assert ran(project, code=3) == ""


def test_rerun_repeated_after_a_later_step_waited_does_not_repeat_the_effect(project):
    project.flow("steps: [{id: pay, once: true, run: echo p >> log; wc -l < log}, {id: ok, approval: Go}]")
    project.run(code=3)
    project.run("--rerun", "pay", code=3)
    project.cli("approve", "abc")
    project.run("--rerun", "pay")
    assert project.lines() == ["p", "p"]


def test_limit_holds_back_an_effect_after_a_loop(project):
    project.flow("""
        steps:
          - {id: each, for_each: [x, y], run: "echo {{ item }} >> log"}
          - {id: pay, once: true, run: echo p >> log}
    """)
    assert (ran(project, "--limit", "1"), ran(project, "--until", "each"), ran(project)) == ("x", "y", "p")


def test_a_fork_decides_its_waiting_approval_apart_from_the_original(project):
    project.flow("steps: [{id: ok, approval: Go}]")
    project.run(code=3)
    project.cli("fork", "abc", "new")
    project.cli("approve", "new")
    project.run(session="new")
    project.run(code=3)


def test_a_live_run_refuses_fork_and_resolve_but_takes_an_approval(project):
    project.flow({"steps": [{"id": "ok", "approval": "Go"}, {"id": "a", "needs": [], "run": GATE}]})
    process = project.start()
    wait_for(lambda: project.lines() and "waiting" in project.cli("show", "abc").stdout)
    project.cli("fork", "abc", "new", code=4)
    project.cli("resolve", "abc", "a", "--done", code=4)
    project.cli("approve", "abc")
    project.write("go", "")
    process.wait()
    project.run()
