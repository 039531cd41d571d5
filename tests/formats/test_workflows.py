"""`read`, `write` and `parse` as a user meets them, with real crashes."""

import pytest

LOOP = """
    inputs: {tag: a, count: 3}
    steps:
      - id: add
        for_each: "{{ range(inputs.count) | list }}"
        max_concurrent: 8
        write: {path: out/rows.csv, append: true, data: {tag: "{{ inputs.tag }}", n: "{{ item }}"}}
"""
ONE_LINE = "steps: [{id: add, write: {path: out/log.txt, append: true, data: the same line}}]"


def left_in_out(project):
    return [path.name for path in (project.root / "out").iterdir()]


def test_a_messy_table_is_read_with_notices_and_saved_clean(project):
    project.write("in.csv", "第三季度报表\n\n编号;名称\n007;北京分公司\n".encode("gbk"))
    project.flow("""
        steps:
          - {id: rows, read: in.csv}
          - {id: save, write: {path: out/clean.csv, data: "{{ steps.rows.output }}"}}
    """)
    assert project.run()["output"] == "out/clean.csv"
    assert "gb18030" in project.stderr and "line 3" in project.stderr
    assert project.lines("out/clean.csv") == ["\ufeff编号,名称", "007,北京分公司"]


def test_a_file_is_read_again_only_when_it_or_a_setting_changes(project):
    project.write("in.csv", "a,b\n1,2\n")
    project.flow("steps: [{id: rows, read: {path: in.csv}}]")
    project.run()
    assert project.run()["counts"]["ran"] == 0
    project.write("in.csv", "a,b\n1,34\n")
    assert project.run()["output"] == [{"a": "1", "b": "34"}]
    project.edit("w.yaml", "in.csv", "in.csv, header_row: 0")
    assert len(project.run()["output"]) == 2


def test_a_new_column_order_is_written(project):
    project.flow("steps: [{id: save, write: {path: a.csv, encoding: utf-8, data: [{a: 1, b: 2}]}}]")
    project.run()
    project.edit("w.yaml", "a: 1, b: 2", "b: 2, a: 1")
    project.run()
    assert project.lines("a.csv") == ["b,a", "2,1"]


def test_wrong_settings_are_all_found_before_anything_runs(project):
    project.flow("""
        steps:
          - {id: a, read: {path: a.csv, format: cvs, encoding: gkb, delimiter: ab, header_row: -1}}
          - {id: b, write: {path: b.json, data: 1, append: true}}
          - {id: c, write: {path: c.xls, data: 1}}
    """)
    project.run(code=2)
    expected = [
        'mean "csv"',
        'mean "gbk"',
        "cannot be a delimiter",
        "not a line number",
        ".jsonl",
        ".xls files",
    ]
    assert [words for words in expected if words not in project.stderr] == []


@pytest.mark.parametrize(("point", "after_crash"), [("before_write", "old"), ("after_write", "new")])
def test_a_crash_leaves_the_old_file_or_the_new(project, point, after_crash):
    project.write("out/a.txt", "old")
    project.flow("steps: [{id: save, write: {path: out/a.txt, data: new}}]")
    project.crash_at(point)
    assert project.lines("out/a.txt") == [after_crash]
    project.run()
    assert (project.lines("out/a.txt"), left_in_out(project)) == (["new"], ["a.txt"])


@pytest.mark.parametrize("point", ["before_write", "after_write", "before_checkpoint"])
@pytest.mark.parametrize("others", [0, 1], ids=["alone", "another-session-between"])
def test_an_append_lands_once_even_beside_its_twin(project, point, others):
    project.flow(ONE_LINE)
    project.crash_at(point)
    if others:
        project.run(session="other")
    project.run()
    assert project.lines("out/log.txt") == ["the same line"] * (1 + others)
    assert left_in_out(project) == ["log.txt"]


@pytest.mark.parametrize(
    ("tail", "lines"),
    [
        ("the sa", ["the same line"] * 2),
        ("someone else's", ["someone else's", "the same line", "the same line"]),
    ],
    ids=["half-written", "foreign"],
)
def test_a_tail_is_finished_only_if_it_is_ours(project, tail, lines):
    project.flow(ONE_LINE)
    project.crash_at("before_write")
    project.write("out/log.txt", tail)
    project.run(session="other")
    project.run()
    assert (project.lines("out/log.txt"), left_in_out(project)) == (lines, ["log.txt"])


def test_an_append_that_was_overwritten_before_its_checkpoint_lands_again(project):
    project.flow(ONE_LINE)
    project.crash_at("after_write")
    project.crash_at("before_checkpoint")
    project.write("out/log.txt", "a fresh start\n")
    project.run()
    assert project.lines("out/log.txt") == ["a fresh start", "the same line"]


def test_items_appending_at_once_each_land_once_across_crashes(project):
    project.flow(LOOP)
    for lines in (20, 150):
        project.crash(lambda lines=lines: len(project.lines("out/rows.csv")) > lines, "-i", "count=500")
    project.run()
    header, *rows = project.lines("out/rows.csv")
    assert (header, sorted(rows)) == ("\ufefftag,n", sorted(f"a,{n}" for n in range(500)))
    assert left_in_out(project) == ["rows.csv"]


def test_two_runs_share_a_file(project):
    project.flow(LOOP)
    runs = [project.start("-i", f"tag={tag}", "-i", "count=200", session=tag) for tag in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    header, *rows = project.lines("out/rows.csv")
    assert (header, sorted(rows)) == ("\ufefftag,n", sorted(f"{tag},{n}" for tag in "ab" for n in range(200)))
