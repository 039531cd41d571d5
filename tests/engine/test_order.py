"""`needs`, `when`, `on_error`, `retry`, `timeout` and the checks on an output."""

import pytest


def test_a_step_waits_for_the_steps_that_its_templates_name(project):
    project.flow("""
        steps:
          - {id: slow, run: sleep 0.2; echo 1}
          - {id: next, needs: [], set: "got {{ steps.slow.output }}"}
    """)
    assert project.run()["output"] == "got 1"


def test_branches_run_side_by_side_and_join(project):
    project.flow("""
        defaults: {timeout: 20s}
        steps:
          - {id: a, run: "touch a; until [ -e b ]; do sleep 0.02; done; echo a"}
          - {id: b, needs: [], run: "touch b; until [ -e a ]; do sleep 0.02; done; echo b"}
          - {id: both, needs: [a, b], set: "{{ steps.a.output }}{{ steps.b.output }}"}
    """)
    assert project.run()["output"] == "ab"


def test_after_a_failure_running_steps_finish_and_nothing_new_starts(project):
    project.flow("""
        steps:
          - {id: slow, run: "until [ -e failed ]; do sleep 0.02; done; sleep 0.3; echo slow >> log"}
          - {id: after, run: echo after >> log}
          - {id: bad, needs: [], run: touch failed; exit 7}
    """)
    result = project.run(code=1)
    assert project.lines() == ["slow"]
    assert result["counts"] == {"ran": 1, "reused": 0, "skipped": 0, "failed": 1}
    assert result["error"].startswith("bad: ") and "7" in result["error"]
    assert "w.yaml:4" in project.stderr


def test_a_skipped_step_gives_null_and_later_steps_run(project):
    project.flow("""
        inputs: {go: false}
        steps:
          - {id: a, when: inputs.go, set: 1}
          - {id: b, set: ["{{ steps.a.status }}", "{{ steps.a.output }}"]}
    """)
    assert project.run()["output"] == ["skipped", None]
    assert project.run("-i", "go=true")["output"] == ["succeeded", 1]
    assert project.run("-i", "go=false")["counts"] == {"ran": 1, "reused": 0, "skipped": 1, "failed": 0}


def test_the_text_false_is_not_a_condition(project):
    project.flow("steps: [{id: a, run: echo false}, {id: b, when: steps.a.output, run: touch log}]")
    assert "neither true nor false" in project.run(code=1)["error"]
    assert not (project.root / "log").exists()


def test_a_tolerated_failure_is_the_result_and_stays(project):
    project.flow("""
        steps:
          - {id: a, on_error: continue, run: echo a >> log; exit 3}
          - {id: b, set: ["{{ steps.a.status }}", "{{ steps.a.output }}", "{{ steps.a.exit_code }}"]}
    """)
    assert project.run()["output"] == project.run()["output"] == ["failed", None, 3]
    assert project.lines() == ["a"]
    project.edit("w.yaml", "on_error: continue, ", "")
    project.run(code=1)
    assert project.lines() == ["a", "a"]


@pytest.mark.parametrize(("attempts", "code"), [(3, 0), (2, 1)])
def test_retry_counts_the_first_attempt(project, attempts, code):
    project.flow(f"""
        steps:
          - id: a
            retry: {{max_attempts: {attempts}, delay: 1ms}}
            run: echo x >> log; [ $(wc -l < log) -ge 3 ]
    """)
    project.run(code=code)
    assert len(project.lines()) == project.json("show", "abc", "a")["attempts"] == attempts


def test_fail_if_and_a_schema_mismatch_fail_the_attempt(project):
    project.flow("""
        steps:
          - id: a
            run: echo x >> log; n=$(wc -l < log); [ $n = 1 ] && echo '{}' || echo "{\\"code\\":$((3 - n))}"
            output_schema: {type: object, required: [code]}
            fail_if: output.code != 0
            retry: {max_attempts: 5, delay: 1ms}
    """)
    assert project.run()["output"] == {"code": 0}
    logs = project.cli("logs", "abc").stdout
    assert "output_schema" in logs and "fail_if" in logs


def test_the_timeout_of_a_whole_run_keeps_what_finished(project):
    project.flow("""
        timeout: 1500ms
        steps: [{id: a, run: echo a >> log}, {id: b, run: "[ -e go ] || sleep 60"}]
    """)
    assert "timed out" in project.run(code=1)["error"]
    project.write("go", "")
    project.run()
    assert project.lines() == ["a"]


def test_an_output_past_the_limit_is_refused_and_never_cut(project):
    project.flow("steps: [{id: a, max_output: 1KiB, run: head -c 5000 /dev/zero | tr '\\0' x}]")
    assert "1 KiB" in project.run(code=1)["error"]
    project.edit("w.yaml", "1KiB", "1MiB")
    assert project.run()["output"] == "x" * 5000


def test_output_file_holds_the_output(project):
    project.flow(
        "steps: [{id: a, set: {名: [1]}}, {id: b, run: 'cat {{ steps.a.output_file }}', parse: json}]"
    )
    assert project.run()["output"] == {"名": [1]}
