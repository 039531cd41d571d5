"""Faults in a workflow file: found before anything runs, with place, cause and fix."""

import json

import pytest

STEP = "steps: [{id: a, set: 1}]\n"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("steps: [{id: a, command: ls}]", "1:17", '"run"'),
        ("steps: [{id: a, set: 1}, {id: b, set: 1, depends_on: [a]}]", "1:42", '"needs"'),
        ("steps: [{id: a, set: 1, if: x}]", "1:25", '"when"'),
        ("steps: [{id: a, set: 1}, {id: a, set: 2}]", "1:31", "twice"),
        ("steps: [{id: a-b, set: 1}]", "1:14", "a_b"),
        ("steps: [{id: a, set: 1, run: ls}]", "1:25", "one kind"),
        ("steps: [{id: a}]", "1:9", "does nothing"),
        ("steps: [{id: a, needs: [b], set: 1}, {id: b, set: 1}]", "1:25", "above"),
        ("steps: [{id: total, set: 1}, {id: b, set: '{{ steps.totl.output }}'}]", "1:53", '"total"'),
        ("steps: [{id: a, set: '{{ inputs.x }}'}]", "1:33", "unknown input"),
        ("steps: [{id: a, set: 1, fail_if: ²}]", "1:", "²"),
        ("steps: [{id: a, set: '{{ item }}'}]", "1:26", "for_each"),
        ("steps: [{id: a, set: '{{ 1 | nosuch }}'}]", "1:", "nosuch"),
        ("steps: [{id: a, set: 1, timeout: soon}]", "1:34", "duration"),
        ("steps: [{id: a, set: 1, retry: {attempts: 2}}]", "1:32", "max_attempts"),
        ("steps: [{id: a, set: 1, output_schema: {type: 5}}]", "1:40", "JSON Schema"),
        ("steps: [{id: a, workflow: w.yaml}]", "1:27", "itself"),
        ('steps: [{id: a, workflow: "\\0"}]', "1:27", "NUL"),
        ('steps: [{id: a, set: 1, output_schema: "\\0"}]', "1:40", "NUL"),
        ("steps:\n  - id: a\n    set: {{ 1 }}", "3:10", "quot"),
        ("steps:\n  - id: a\n    set: 1\n    set: 2", "4:5", "set"),
        (STEP + "input: {}", "2:1", '"inputs"'),
        (STEP + "inputs: {n: {type: integer, default: many}}", "2:38", "whole number"),
    ],
)
def test_a_fault_has_its_place_and_its_fix(project, text, place, words):
    project.flow(text)
    report = project.cli("validate", "w.yaml", code=2).stderr
    assert f"w.yaml:{place}" in report and words in report and "^" in report


def test_all_faults_are_reported_at_once_and_nothing_runs(project):
    project.flow("""
        steps:
          - {id: a, run: echo a >> log}
          - {id: b, set: "{{ steps.x.output }}", retry: lots}
          - {id: c, sleep: forever}
    """)
    assert project.run(code=2)["status"] == "failed"
    assert project.stderr.count("error:") == 3
    assert sorted(path.name for path in project.root.iterdir()) == ["w.yaml"]
    assert [fault["line"] for fault in project.json("validate", "w.yaml", code=2)[0]["faults"]] == [3, 3, 4]


def laughs():
    lines = ["x-0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]"]
    lines += [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 9)]
    return "\n".join(lines) + "\nsteps: [{id: a, set: *a8}]"


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (lambda: STEP + "#" * 10_000_000, "10 MB"),
        (lambda: "steps: [{id: a, set: " + "[" * 5000 + "]" * 5000 + "}]", "32"),
        (laughs, "1,000,000"),
        (lambda: "steps: [{id: a, set: '{{ " + "9" * 5000 + " }}'}]", "too many digits"),
        (lambda: "steps: [{id: a, set: '{{ " + "1+" * 2000 + "1 }}'}]", "too deeply"),
    ],
)
def test_a_file_past_a_limit_is_refused_by_name(project, text, limit):
    project.flow(text())
    assert limit in project.run(code=2)["error"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_a_workflow_reads_the_same_however_it_was_saved(project, encoding):
    text = (
        "# 每天的销售报表\r\nx-base: &base {set: 营业收入同比增长}\r\nsteps:\r\n  - {id: 报表, <<: *base}\r\n"
    )
    project.write("w.yaml", text.encode(encoding))
    assert project.run()["output"] == "营业收入同比增长"


def test_json_is_a_workflow_too_with_its_escapes(project):
    text = "😀 \\ud83d\\ude00"
    project.flow(json.dumps({"steps": [{"id": "a", "set": text}]}))
    assert project.run()["output"] == text
