"""The four rules, and the files that a session changes itself."""

import pytest


def ran(project, *arguments):
    """The steps of this run that wrote to the log."""
    (project.root / "log").unlink(missing_ok=True)
    project.run(*arguments)
    return project.lines()


def test_only_corrected_rows_are_paid_for_and_an_undone_edit_is_free(project, server):
    project.write("rows.csv", "id,text\n" + "".join(f"{n},row {n}.\n" for n in range(20)))
    project.flow("""
        steps:
          - {id: rows, read: rows.csv}
          - {id: label, for_each: "{{ steps.rows.output }}", key: item.id, llm: "say {{ item.text }}"}
    """)
    calls = []
    for name, old, new in [("w.yaml", "", ""), ("rows.csv", "row 7.", "x"), ("w.yaml", "say", "tell")]:
        project.edit(name, old, new)
        project.run()
        calls.append(len(server.requests))
    assert project.stderr.count("label: 20 items ran again: its prompt changed") == 1
    project.edit("w.yaml", "tell", "say")
    project.edit("rows.csv", "7,x", "7,row 7.")
    project.run()
    assert [*calls, len(server.requests)] == [20, 21, 41, 41]


def test_an_earlier_writer_reruns_later_steps_item_by_item(project):
    project.write("a", "1")
    project.write("b", "1")
    project.flow("""
        steps:
          - {id: make, for_each: [a, b], run: "d=.; cat {{ item }} > $d/{{ item }}.out"}
          - {id: use, for_each: [a, b], run: "d=.; echo {{ item }}! >> log; cat $d/{{ item }}.out"}
    """)
    project.run()
    project.write("b", "2")
    assert ran(project) == ["b!"] and "make ran after it" in project.stderr
    assert project.json("output", "abc") == ["1", "2"]


INBOX = """
    steps:
      - {id: inbox, files: in/*}
      - {id: text, for_each: "{{ steps.inbox.output }}", read: "{{ item }}"}
      - {id: away, for_each: "{{ steps.inbox.output }}", run: "mkdir -p done; mv {{ item }} done/"}
    outputs: {texts: "{{ steps.text.output }}"}
"""


def test_a_moved_inbox_keeps_its_files_and_takes_new_ones_even_under_an_old_name(project):
    project.flow(INBOX)
    project.write("in/a", "1")
    project.run()
    project.write("in/b", "2")
    assert project.run()["output"] == {"texts": ["1", "2"]} and "--rerun inbox" in project.stderr
    project.write("in/a", "9")
    assert project.run()["output"] == {"texts": ["9", "2"]}
    assert project.lines("done/a") == ["9"] and project.run()["counts"]["ran"] == 0
    assert project.run("--rerun", "inbox")["output"] == {"texts": []}


def test_a_listing_that_was_cut_off_does_not_bring_back_a_deleted_file(project):
    project.flow("steps: [{id: inbox, files: in/*}]")
    project.write("in/a", "1")
    project.write("in/b", "2")
    project.run()
    (project.root / "in/b").unlink()
    project.cli("run", "w.yaml", "-s", "abc", code=-9, env={"REACH_FLOW_FAULT": "after_void:inbox"})
    assert project.run()["output"] == ["in/a"]


@pytest.mark.parametrize("point", ["before_write", "after_write"])
def test_a_file_deleted_after_an_append_was_cut_off_is_made_whole(project, point):
    project.flow("""
        steps:
          - {id: head, write: {path: t.txt, data: "one\\n"}}
          - {id: more, write: {path: t.txt, data: "two\\n", append: true}}
    """)
    project.cli("run", "w.yaml", "-s", "abc", code=-9, env={"REACH_FLOW_FAULT": f"{point}:more"})
    (project.root / "t.txt").unlink()
    project.run()
    assert project.lines("t.txt") == ["one", "two"]


def test_a_file_that_is_cleared_and_made_again_unnamed_reruns_nothing(project):
    project.write("result", "old")
    project.flow("steps: [{id: clear, run: rm -f result}, {id: make, run: 'n=result; echo new > $n'}]")
    project.run()
    assert project.run()["counts"]["ran"] == 0


@pytest.mark.parametrize("later", ["echo two >> t.txt", "rm t.txt"])
def test_a_reader_that_runs_again_meets_the_file_as_a_clean_run_would(project, later):
    project.flow(f"""
        steps:
          - {{id: a, run: echo one > t.txt}}
          - {{id: r, read: t.txt}}
          - {{id: b, run: {later}}}
        outputs: {{read: "{{{{ steps.r.output }}}}"}}
    """)
    project.run()
    project.edit("w.yaml", "read: t.txt", "read: t.txt, parse: lines")
    assert project.run()["output"] == {"read": ["one"]}


def test_a_shared_log_makes_no_earlier_step_run_again(project):
    project.flow("steps: [{id: a, run: echo a >> log}, {id: b, run: cat log}, {id: c, run: echo c >> log}]")
    project.run()
    project.edit("w.yaml", "cat log", "cat  log")
    project.run()
    assert project.lines() == ["a", "c", "c"]


def test_appends_follow_an_edited_list_without_redoing_the_work_beside_them(project):
    project.flow("""
        inputs: {items: {type: list}}
        steps:
          - {id: header, write: {path: o.txt, data: "head\\n"}}
          - id: each
            for_each: "{{ inputs.items }}"
            steps:
              - {id: work, run: "echo {{ item }} | tee -a log"}
              - {id: add, write: {path: o.txt, data: "{{ steps.work.output }}", append: true}}
    """)
    for items, new in [("a,b,c", "abc"), ("a,c", ""), ("a,x,c", "x"), ("c,x,a", "")]:
        assert "".join(ran(project, "-i", f"items={items}")) == new
        assert project.lines("o.txt") == ["head", *items.split(",")]


def test_the_last_item_of_a_reordered_loop_has_the_last_word(project):
    project.flow("steps: [{id: a, for_each: [p, q], write: {path: last.txt, data: '{{ item }}'}}]")
    project.run()
    project.edit("w.yaml", "[p, q]", "[q, p]")
    project.run()
    assert project.lines("last.txt") == ["p"] and project.run()["counts"]["ran"] == 0
