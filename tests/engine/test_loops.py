"""`for_each` and `repeat`."""

import itertools

import pytest
from mock_server import chat, failure


def test_outputs_are_in_input_order_whatever_ends_first(project):
    project.flow("""
        steps:
          - id: each
            for_each: [3, 1, 2]
            as: n
            max_concurrent: 3
            run: sleep 0.{{ n }}; echo {{ index }}:{{ n }}
    """)
    assert project.run()["output"] == ["0:3", "1:1", "2:2"]


def test_no_more_items_run_at_once_than_allowed(project):
    project.flow("""
        steps:
          - id: a
            for_each: "{{ range(12) }}"
            max_concurrent: 3
            run: echo 1 >> log; sleep 0.1; echo -1 >> log
    """)
    project.run()
    assert max(itertools.accumulate(map(int, project.lines()))) == 3


def test_a_mapping_gives_keys_and_values_and_text_is_an_error(project):
    project.flow("steps: [{id: a, for_each: {x: 1, y: 2}, set: '{{ item.key }}={{ item.value }}'}]")
    assert project.run()["output"] == ["x=1", "y=2"]
    project.flow("steps: [{id: t, set: abc}, {id: a, for_each: '{{ steps.t.output }}', set: 1}]")
    assert "takes a list" in project.run(code=1)["error"]


def test_an_edited_list_runs_only_the_new_items(project):
    project.flow("steps: [{id: a, for_each: [p, q, q], run: 'echo {{ item }} | tee -a log'}]")
    project.run()
    project.edit("w.yaml", "[p, q, q]", "[q, r, q, q]")
    assert project.run()["output"] == project.json("output", "abc", "a") == ["q", "r", "q", "q"]
    assert project.lines() == ["p", "q", "q", "r", "q"]


def test_a_repeated_key_is_refused_before_any_item_runs(project):
    project.flow("steps: [{id: a, for_each: [{n: 1}, {n: 1}], key: '{{ item.n }}', run: echo x >> log}]")
    assert "unique" in project.run(code=1)["error"]
    assert project.lines() == []


def test_a_key_shows_its_unprintable_characters_as_escapes(project):
    project.flow({"steps": [{"id": "a", "for_each": ["\t2027", "张\u3000三"], "set": "{{ index }}"}]})
    project.run()
    assert [project.json("output", "abc", f"a[{key}]") for key in (r"\t2027", r"张\u3000三")] == [0, 1]


def test_results_and_rows_keep_failed_items(project):
    project.flow("""
        steps:
          - id: a
            for_each: [{id: x, n: 1}, {id: y, n: 0}]
            key: "{{ item.id }}"
            on_error: continue
            set: {half: "{{ 2 // item.n }}"}
        outputs: {rows: "{{ steps.a.rows }}", results: "{{ steps.a.results }}"}
    """)
    output = project.run()["output"]
    assert output["rows"][0] == {"id": "x", "n": 1, "half": 2}
    assert "zero" in output["rows"][1]["error"]
    assert [(each["key"], each["status"]) for each in output["results"]] == [
        ("x", "succeeded"),
        ("y", "failed"),
    ]


def test_when_may_choose_items(project):
    project.flow("steps: [{id: a, for_each: [1, 2, 3], when: item != 2, set: '{{ item }}'}]")
    result = project.run()
    assert result["output"] == [1, None, 3] and result["counts"]["skipped"] == 1


@pytest.mark.parametrize("on_error", ["fail", "continue"])
def test_failures_in_a_row_stop_the_loop_and_untried_items_go_first(project, on_error):
    project.flow(f"""
        steps:
          - id: a
            for_each: [1, 2, 3, 4, 5]
            max_failures: 2
            on_error: {on_error}
            run: echo {{{{ item }}}} >> log; test -e go
    """)
    assert "max_failures" in project.run(code=1)["error"]
    project.write("go", "")
    assert project.run()["counts"]["ran"] == 5
    assert "".join(project.lines()) == "1234512"


def test_a_rate_limit_spaces_the_starts(project):
    project.flow("steps: [{id: a, for_each: [1, 2, 3], max_concurrent: 3, rate_limit: 2/s, set: 1}]")
    assert project.run()["duration_ms"] >= 1000


def test_a_loop_past_the_limit_is_refused(project):
    project.flow("steps: [{id: a, for_each: '{{ range(5000001) }}', set: 1}]")
    assert "5,000,000" in project.run(code=1)["error"]


COUNTER = """
    steps:
      - id: count
        repeat: {until: output >= 4, max: 2}
        run: echo x >> log; echo $(( {{ last or 0 }} + 1 ))
        parse: json
    outputs: {last: "{{ steps.count.output }}", all: "{{ steps.count.rounds }}"}
"""


def test_raising_max_goes_on_from_the_last_round(project):
    project.flow(COUNTER)
    assert "2 rounds" in project.run(code=1)["error"]
    project.edit("w.yaml", "max: 2", "max: 9")
    assert project.run()["output"] == {"last": 4, "all": [1, 2, 3, 4]}
    assert len(project.lines()) == 4
    project.edit("w.yaml", ">= 4", ">= 3")
    assert project.run()["output"] == {"last": 3, "all": [1, 2, 3]}
    assert project.json("output", "abc", "count") == 3


def test_until_sees_the_inner_steps_of_its_round(project):
    project.flow("""
        steps:
          - id: poll
            repeat: {until: steps.n.output == 3, max: 5}
            steps:
              - {id: n, run: echo x >> log; wc -l < log, parse: json}
              - {id: said, set: "round {{ steps.n.output }}"}
    """)
    assert project.run()["output"] == "round 3"
    assert project.run()["counts"] == {"ran": 0, "reused": 6, "skipped": 0, "failed": 0}


def test_a_bad_key_stops_a_loop_at_once_and_is_never_a_result(project, server):
    server.script(failure(401, "no"), chat("yes"))
    project.flow("steps: [{id: a, for_each: [1, 2, 3], max_concurrent: 1, on_error: continue, llm: hi}]")
    assert "MOCK_KEY" in project.run(code=1)["error"] and len(server.requests) == 1
    assert project.run()["output"] == ["yes"] * 3


def test_a_listing_leaves_out_the_state_but_not_the_sessions_folder(project):
    project.flow("steps: [{id: a, run: 'touch {{ session.dir }}/x'}, {id: b, files: '**'}]")
    assert project.run()["output"] == ["var/sessions/abc/x", "w.yaml"]


def test_a_column_that_an_output_replaces_is_named(project):
    project.flow("""
        steps: [{id: a, for_each: [{id: 1, topic: mine}], set: {id: 1, topic: new}}]
        outputs: {rows: "{{ steps.a.rows }}"}
    """)
    assert project.run()["output"]["rows"] == [{"id": 1, "topic": "new"}] and "own topic\n" in project.stderr
