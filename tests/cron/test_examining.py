import jsonschema
from harness import REPOSITORY

from reach_flow.workflow.reader import Reader


def test_the_schema_takes_the_examples_and_refuses_a_misspelt_key(project):
    schema = project.json("schema")
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    examples = [Reader(path, []).root.data() for path in (REPOSITORY / "workflows").rglob("*.yaml")]
    assert len(examples) > 5
    for example in examples:
        validator.validate(example)
    for wrong in (
        {"run": "x", "retyr": 2},
        {"run": "x", "sandbox": {"netwrok": True}},
        {"read": {"pth": "a"}},
        {"read": "a", "stdin": "x"},
        {"steps": [{"id": "b", "rnu": "x"}]},
    ):
        assert not validator.is_valid({"steps": [{"id": "a", **wrong}]}), wrong


def test_graph(project):
    project.flow("""
        steps:
          - {id: end, set: 1}
          - {id: _b_, needs: [], for_each: [1], steps: [{id: c, set: 1}]}
          - {id: d, needs: [end, _b_], set: 1, repeat: {until: true, max: 2}}
    """)
    assert [line.strip() for line in project.cli("graph", "w.yaml").stdout.splitlines()] == [
        "flowchart TD",
        'n1["end: set"]',
        'subgraph n2 ["#95;b#95;: for each item"]',
        'n4["c: set"]',
        "end",
        'n3["d: set, repeat"]',
        "n1 --> n3",
        "n2 --> n3",
    ]


def test_doctor_names_what_is_missing(project):
    project.flow("""
        secrets: [HOOK]
        defaults: {model: m}
        models: {m: {model: openai/x, api_key_env: MY_KEY}}
        steps: [{id: a, run: no-such-program x}, {id: b, run: cd .}, {id: c, llm: hi}]
    """)
    project.write("data.yaml", "a: 1\n")
    project.write("other.yaml", "steps: [{id: a, llm: hi}]")
    assert [each["message"] for each in project.json("doctor") if each["subject"].endswith(".yaml")] == [
        "no model is set",
        "the secret HOOK is not set",
        "the model key MY_KEY is not set",
        "the program no-such-program is not on PATH",
    ]
    assert not (project.root / "var").exists()


def test_doctor_goes_on_after_a_fault(project):
    project.flow("steps: [{id: a, rnu: x}]")
    project.write("var/reach-flow.db", "not a database" * 100)
    faults = {each["subject"] for each in project.json("doctor", code=1) if each["level"] == "fault"}
    assert faults >= {"state", "w.yaml"}
