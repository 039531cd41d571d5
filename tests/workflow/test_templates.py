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
        ("{{ 1e308 * 10 }}", "1e308"),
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


@pytest.mark.parametrize("name", ["नाम", "ชื่อ", "பெயர்", "น้ำ", "cafe\u0301"])
def test_a_name_may_hold_combining_marks(project, name):
    flow = """
        inputs: {NAME: 1}
        steps:
          - {id: NAME, set: "{{ inputs.NAME }}"}
          - id: each
            needs: [NAME]
            for_each: ["{{ steps.NAME.output + 1 }}"]
            as: NAME
            run: echo {{ NAME }} {{ steps.NAME.output }}
    """
    project.flow(flow.replace("NAME", name))
    assert project.run("-i", f"{name}=4")["output"] == ["5 4"]
    assert project.json("output", "abc", name) == 4


def test_the_id_that_is_suggested_keeps_its_letters(project):
    project.flow("steps: [{id: मेरा - नाम, set: 1}]")
    assert '"मेरा_नाम"' in project.cli("validate", "w.yaml", code=2).stderr


@pytest.mark.parametrize("body", ["set: '%s'", "llm: {model: openai/gpt-4o, prompt_file: p.j2} # %s"])
@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{{ steps.1a.output }}", "steps['1a']"),
        ("{{ 1e400 }}", "too large"),
        ("{{ inputs[-1e400] }}", "too large"),
        ("{{ %s }}" % ("9" * 5000), "too many digits"),
        ("{{ " + "(" * 500 + "1" + ")" * 500 + " }}", "too deeply"),
    ],
    ids=["digit", "float", "key", "integer", "depth"],
)
def test_a_template_that_cannot_be_read_says_why(project, body, template, words):
    project.write("p.j2", template)
    project.flow(f"steps:\n- {{id: 1a, set: 1}}\n- id: b\n  {body % template}")
    assert words in project.cli("validate", "w.yaml", code=2).stderr


def test_a_number_is_a_number_unless_text_is_expected(project):
    project.flow("""
        inputs: {price: 1.10, version: {type: string, default: 1.10}}
        steps:
          - {id: each, for_each: [0.05, 0.10], set: "{{ item * 2 }}"}
        outputs: ["{{ inputs }}", "{{ steps.each.output }}"]
    """)
    assert project.run()["output"] == [{"price": 1.1, "version": "1.10"}, [0.1, 0.2]]


@pytest.mark.parametrize(
    ("settings", "lines"),
    [
        ("data: 1.10, format: text", ["1.10"]),
        ("data: [1.10, '{{ 2 }}'], format: '{{ \"text\" }}'", ["1.10", "2"]),
        ("data: [{v: -1.10}], format: csv", ["\ufeffv", "-1.10"]),
        ("data: 1.10, format: json", ["1.1"]),
    ],
)
def test_write_keeps_a_number_as_typed_where_the_format_is_text(project, settings, lines):
    project.flow(f"steps: [{{id: a, write: {{path: x, {settings}}}}}]")
    project.run()
    assert project.lines("x") == lines
    project.edit("w.yaml", "1.10", "1.1")
    assert project.run()["counts"]["ran"] == (lines != ["1.1"])
