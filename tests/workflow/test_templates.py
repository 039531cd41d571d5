import json

import pytest

DATA = {"items": ["007", "[1]"], "b": 1, "a": "中", "raw": "{{ 1 }}", "none": None}
CASES = {
    "{{ d.items[0] }}": "007",
    "{{ d['items'] | first }}": "007",
    "{{ d.b }}": 1,
    "{{ d.b + 1 }}": 2,
    "x {{ d.none }} {{ true }}": "x null true",
    "x {{ {'b': d.b, 'a': d.a} }}": 'x {"b": 1, "a": "中"}',
    "{{ {'b': d.b, 'a': d.a} | tojson }}": '{"b": 1, "a": "中"}',
    "{{ 'x' ~ [true, none] }}!": "x[true, null]!",
    "{{ d.raw }}": "{{ 1 }}",
    "{{ d.missing | default(5) }}": 5,
    "{{ 'abcde' | chunks(3, 1) }}": ["abc", "cde"],
    "{{ ['a/b.c.txt' | stem, 'a/b.txt' | basename] }}": ["b.c", "b.txt"],
    "{{ '[1]' | fromjson }}": [1],
    "{{ '2027-01-02T03:04' | date('%d.%m.') }}": "02.01.",
    "{{ 'no. 42' | regex('[0-9]+') }}": "42",
    "{% for x in d.items %}{{ x }};{% endfor %}": "007;[1];",
    "{{ session.id }}": "abc",
}


def run_with_data(project, value, code=0):
    project.flow(
        {
            "steps": [
                {"id": "data", "read": "data.json"},
                {"id": "each", "for_each": ["{{ steps.data.output }}"], "as": "d", "set": value},
            ]
        }
    )
    project.write("data.json", json.dumps(DATA))
    return project.run(code=code)


def test_templates_keep_types_and_write_json_into_text(project):
    assert dict(zip(CASES, run_with_data(project, list(CASES))["output"][0], strict=True)) == CASES


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{{ d.nope }}", "items"),
        ("{{ [d.nope] }}", "nope"),
        ("{{ d.items.append(1) }}", "append"),
        ("{{ d.a.__class__ }}", "__class__"),
        ("{{ d.b / 0 }}", "zero"),
        ("{{ 1700000000000000000 | date }}", "date"),
        ("{{ 1e999 }}", "1e999"),
        ("{{ 10 ** 5000 }}", "JSON"),
    ],
)
def test_a_bad_template_fails_its_step_without_a_traceback(project, template, words):
    run_with_data(project, template, code=1)
    assert words in project.stderr and "w.yaml:1:" in project.stderr and "Traceback" not in project.stderr


@pytest.mark.parametrize("template", ["{{ [1, 2] | random }}", "{{ lipsum() }}"])
def test_there_is_no_randomness(project, template):
    assert run_with_data(project, template, code=2)["status"] == "failed"


def test_only_true_and_false_are_booleans_and_text_stays_as_typed(project):
    project.flow("""
        env: {VERSION: 1.10}
        steps:
          - {id: a, run: echo $VERSION}
          - {id: b, set: [no, on, 12:30, 2027-01-02, 010, true, "{{ steps.a.output }}"]}
    """)
    assert project.run()["output"] == ["no", "on", "12:30", "2027-01-02", "010", True, "1.10"]


def test_templates_of_one_shape_read_their_own_steps_and_leave_text_alone(project):
    project.flow("""
        steps:
          - {id: a, set: 1}
          - {id: b, set: "{{ steps.a.output + 1 }}"}
          - {id: c, set: "{{ steps.b.output + 1 }}"}
          - {id: d, set: "steps.a.output {{ 'steps.a.output }}' ~ steps.c.output }}"}
    """)
    assert project.run()["output"] == "steps.a.output steps.a.output }}3"
    project.edit("w.yaml", "steps.b.output + 1", "steps.b.output / 0")
    assert "steps.b.output / 0" in project.run(code=1)["error"]


def test_a_list_of_outputs_keeps_its_order_and_is_told_from_a_subscript(project):
    project.flow("""
        steps:
          - {id: a, set: 1}
          - {id: 乙, set: [5, 6]}
          - id: c
            set:
              - "{{ [steps.乙.output,steps.a.output, steps.a.output] }}"
              - "{{ [steps.a.output, steps.乙.output] | last | sum }}"
              - "{{ [steps.a.output] }}"
              - "{{ steps.乙.output[steps.a.output] }}"
              - "{{ steps.乙.output[steps.a.output, steps.a.output] | default('none') }}"
    """)
    assert project.run()["output"] == [[[5, 6], 1, 1], 11, [1], 6, "none"]
