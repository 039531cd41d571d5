"""`steps` and `workflow`."""

CHILD = """
    inputs: {n: {type: integer}}
    steps:
      - {id: double, run: "echo {{ inputs.n }} >> log; echo $(( {{ inputs.n }} * 2 ))", parse: json}
      - {id: gate, run: "test {{ inputs.n }} != 2 || test -e go"}
    outputs: {twice: "{{ steps.double.output }}"}
"""


def test_inner_steps_see_their_own_item_and_the_outer_steps(project):
    project.flow("""
        steps:
          - {id: base, set: 100}
          - id: outer
            for_each: [1, 2]
            as: a
            max_concurrent: 2
            steps:
              - {id: tens, set: "{{ a * 10 }}"}
              - {id: inner, for_each: [1, 2], set: "{{ steps.base.output + steps.tens.output + item }}"}
    """)
    assert project.run()["output"] == [[111, 112], [121, 122]]
    assert project.json("output", "abc", "outer[2].inner[1]") == 121


def test_a_called_workflow_is_checkpointed_in_the_callers_session(project):
    project.write("parts/child.yaml", CHILD)
    project.flow("steps: [{id: call, for_each: [1, 2], workflow: parts/child.yaml, with: {n: '{{ item }}'}}]")
    assert "call[2].gate" in project.run(code=1)["error"]
    project.write("go", "")
    assert project.run()["output"] == [{"twice": 2}, {"twice": 4}]
    assert project.lines() == ["1", "2"]
    assert len(project.json("sessions")) == 1


def test_a_retried_group_repeats_only_what_failed(project):
    project.flow("""
        steps:
          - id: group
            retry: {max_attempts: 3, delay: 1ms}
            steps:
              - {id: a, run: echo a >> log}
              - {id: b, run: "echo b >> tries; [ $(wc -l < tries) -ge 2 ]"}
    """)
    assert project.run()["counts"]["failed"] == 0
    assert (project.lines(), project.lines("tries")) == (["a"], ["b", "b"])


def test_a_groups_timeout_stops_its_steps(project):
    project.flow("steps: [{id: group, timeout: 200ms, steps: [{id: a, run: sleep 60}]}]")
    assert "timed out" in project.run(code=1)["error"]


def test_the_steps_of_a_skipped_group_read_as_skipped(project):
    project.flow("""
        steps:
          - {id: group, when: false, steps: [{id: a, set: 1}]}
          - {id: b, set: "{{ steps.a.status }}"}
    """)
    assert project.run()["output"] == "skipped"
