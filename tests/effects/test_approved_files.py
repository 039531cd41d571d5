import pytest

MAKERS = [
    '{id: list, run: "head -2 in.csv > pay.csv", creates: [pay.csv]}',
    '{id: list, run: "head -2 in.csv > pay.csv"}',
    '{id: list, run: "rm -f pay.csv; head -2 in.csv | dd of=pay.csv"}',
    """{id: list, for_each: [1], steps: [
            {id: rows, run: head -2 in.csv},
            {id: w, write: {path: pay.csv, format: text, data: "{{ steps.rows.output }}"}}]}""",
]


@pytest.fixture(params=MAKERS, ids=["creates", "named", "argument", "write"])
def asked(project, request):
    project.write("in.csv", "who\nann\nbob\n")
    project.flow(f"""
        steps:
          - {request.param}
          - {{id: ok, approval: Pay}}
          - {{id: pay, once: true, run: "tail -1 pay.csv >> log; mv pay.csv paid.csv"}}
    """)
    project.run(code=3)
    return project


def test_a_decision_does_not_cover_a_file_that_came_out_different(asked):
    asked.cli("approve", "abc")
    asked.edit("in.csv", "ann", "eve")
    asked.run(code=3)
    assert not asked.lines()
    asked.cli("approve", "abc")
    asked.run()
    assert asked.lines() == ["eve"]


def test_a_decision_holds_when_the_same_bytes_come_out_and_a_later_step_moves_them(asked):
    asked.cli("approve", "abc")
    asked.edit("in.csv", "bob", "eve")
    asked.run()
    assert asked.run()["counts"]["ran"] == 0
    assert asked.lines() == ["ann"]


def test_a_decision_covers_a_draft_that_the_person_edited(asked):
    asked.edit("pay.csv", "ann", "anne")
    asked.cli("approve", "abc")
    asked.run()
    assert asked.lines() == ["anne"]


def test_a_log_that_a_script_adds_to_is_no_part_of_a_decision(project):
    project.flow("steps: [{id: a, run: echo a >> log}, {id: ok, approval: Pay}]")
    project.run(code=3)
    project.cli("approve", "abc")
    project.run("--rerun", "a")
    assert project.lines() == ["a", "a"]


@pytest.mark.parametrize(
    "items", ["steps.drafts.output", "steps.drafts.rows | map(attribute='output') | list"]
)
def test_in_a_loop_only_the_item_whose_file_changed_is_asked_again(project, items):
    project.write("in.json", '[{"id": "a", "sum": 1}, {"id": "b", "sum": 2}]')
    project.flow(
        """
        steps:
          - {id: rows, read: in.json}
          - id: drafts
            for_each: "{{ steps.rows.output }}"
            key: "{{ item.id }}"
            write: {path: "{{ item.id }}.txt", data: "pay {{ item.sum }}"}
          - {id: ok, for_each: "{{ ITEMS }}", approval: Send}
        """.replace("ITEMS", items)
    )
    project.run(code=3)
    project.cli("approve", "abc", "ok")
    project.run()
    project.edit("in.json", "2", "2000")
    assert [each["step"] for each in project.run(code=3)["waiting"]] == ["ok[b.txt]"]


def test_a_row_stands_for_the_file_that_it_was_read_from(project):
    project.write("in.csv", "who\nann\nbob\n")
    project.flow("""
        steps:
          - {id: list, run: cp in.csv pay.csv, creates: [pay.csv]}
          - {id: rows, read: pay.csv}
          - {id: ok, for_each: "{{ steps.rows.output }}", key: "{{ item.who }}", approval: Pay}
    """)
    project.run(code=3)
    project.cli("approve", "abc", "ok")
    project.edit("in.csv", "bob", "eve")
    assert [each["step"] for each in project.run(code=3)["waiting"]] == ["ok[eve]"]


@pytest.mark.parametrize(
    ("old", "new", "code"), [("pay 10", "pay 99", 3), ("regards", "pay more", 3), ("sent", "SENT", 0)]
)
def test_a_decision_covers_what_was_added_to_a_draft_before_it_and_not_after(project, old, new, code):
    project.flow("""
        steps:
          - {id: draft, run: "echo pay 10 > mail.txt"}
          - {id: sign, run: "echo regards >> mail.txt"}
          - {id: ok, approval: Send}
          - {id: note, run: "echo sent >> mail.txt"}
    """)
    project.run(code=3)
    project.cli("approve", "abc")
    project.run()
    project.edit("w.yaml", old, new)
    assert project.run(code=code)["status"] == ("waiting" if code else "succeeded")


@pytest.mark.parametrize("script", ["date +%N | tee -a log > /dev/null", "date +%N > stamp"])
def test_the_log_of_a_step_that_always_runs_voids_no_decision(project, script):
    project.flow({"steps": [{"id": "a", "rerun": "always", "run": script}, {"id": "ok", "approval": "Go"}]})
    project.run(code=3)
    project.cli("approve", "abc")
    assert project.run()["status"] == "succeeded"


def test_a_decision_holds_for_a_large_file_that_came_out_the_same(project):
    project.flow({"steps": [{"id": "a", "run": "seq 50000 > f"}, {"id": "ok", "approval": "Go"}]})
    project.run(code=3)
    project.cli("approve", "abc")
    assert project.run("--rerun", "a")["status"] == "succeeded"
