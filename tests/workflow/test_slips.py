"""A newcomer's slips: each gets an error with its fix, never a wrong result."""

import pytest

import reach_flow

ROW = {"seven": "7", "ten": "10", "price": "￥1,200.50", "empty": "", "day": "2027/1/3", "word": "ab"}
LLM = "{id: a, for_each: [1], as: row, llm: {model: openai/gpt-4o, prompt: '%s'}}"
IN_LOOP = '{id: a, for_each: [1], as: row, set: "%s"}'
SCHEMA = "{id: a, set: 1, output_schema: %s}"
SQL = "{id: a, sql: {database: ':memory:', query: \"%s\", params: {x: [1]}}}"


def run_on_row(project, expression, code=0):
    project.flow({"steps": [{"id": "a", "for_each": [ROW], "as": "r", "set": f"{{{{ {expression} }}}}"}]})
    return project.run(code=code)


def faults_in(project, text):
    project.flow(text)
    with pytest.raises(reach_flow.UsageError) as raised:
        reach_flow.validate(project.root / "w.yaml")
    return raised.value.report()


@pytest.mark.parametrize(
    ("expression", "fix"),
    [
        ("r.price | float", "`types`"),
        ("r.word | int", "| int(0)"),
        ("r.seven * 2", "| int"),
        ("r.seven + r.ten", "`~` joins"),
        ("r.seven > r.ten", "| int"),
        ("r.seven == 7", "| int"),
        ("7 != '7'", "| int"),
        ("r.seven in [6, 7]", "| int"),
        ("7 not in [r.seven]", "| int"),
        ("[r] | selectattr('seven', 'eq', 7)", "| int"),
        ("[r.seven, r.ten] | max", "| int"),
        ("[{'n': r.seven}, {'n': r.ten}] | min(attribute='n')", "| int"),
        ("r.day | date", "`types`"),
        ("[] | max", "| default("),
        ("previous.outputs", "`previous` and `last` start as null"),
    ],
)
def test_a_value_of_the_wrong_kind_fails_with_the_fix(project, expression, fix):
    run_on_row(project, expression, code=1)
    assert fix in project.stderr.partition("fix:")[2]


def test_what_is_plainly_meant_still_works(project):
    cases = {
        "r.price | int(0)": 0,
        "r.empty | float": 0,
        "null | default(1) | int": 0,
        "[r.seven, r.empty, null] | map('int') | sum": 7,
        "('9' * 5000) == 1": False,
        "r.seven | int * 2": 14,
        "'ff' | int(base=16)": 255,
        "('0' * 2) ~ r.seven": "007",
        "r.word + r.seven": "ab7",
        "r.word * 2": "abab",
        "r.seven > '10'": True,
        "r.seven == 8": False,
        "r.seven not in [8, 'x']": True,
        "r.seven in r.ten": False,
        "1 < 2 < 3": True,
        "['20270101000000000001', '20270101000000000002'] | max": "20270101000000000002",
        "[r.seven, r.ten] | sort | last": "7",
        "[] | max | default(3)": 3,
        "[[1, [2]], [], 3] | flatten": [1, [2], 3],
        "[{'a': 1}, {'b': 2}] | fill({'b': null})": [{"a": 1, "b": None}, {"b": 2}],
        "dict({'a': 1}, **{'b': 2})": {"a": 1, "b": 2},
    }
    (values,) = run_on_row(project, f"[{', '.join(cases)}]")["output"]
    assert dict(zip(cases, values, strict=True)) == cases


@pytest.mark.parametrize(
    ("step", "fix"),
    [
        (IN_LOOP % "{{ row.First Name }}", "row['First Name']"),
        (IN_LOOP % "{{ row.a | int }} {{ row.金额（元） | float }}", "row['金额（元）']"),
        (IN_LOOP % "{{ row.金额(元) }}", "row['金额(元)']"),
        (IN_LOOP % "{{ row.E-mail }}", "row['E-mail']"),
        (IN_LOOP % "{{ email }}", "row.email"),
        (IN_LOOP % "{{ row.a == “x” }}", "ASCII quotes"),
        (IN_LOOP % "{{ row.a && row.b }}", "`and`"),
        (IN_LOOP % "{{ len(row) }}", "x | length"),
        (IN_LOOP % "{{ now() }}", "session.started_at"),
        (IN_LOOP % "{{ row | split(',') }}", "x.split("),
        (IN_LOOP % "Dear {{ steps.first }}", "steps.first.output"),
        (IN_LOOP % "{{ steps.first | length }}", "steps.first.output"),
        ("{id: a, set: 1, when: steps.first}", "steps.first.output"),
        (IN_LOOP % "Bearer ${{ secrets.WORD }}", "remove the $"),
        ("{id: a, http: {url: 'http://localhost', headers: {X: 'Bearer ${WORD}'}}}", "{{ secrets.WORD }}"),
        (LLM % "Label {row.text}", "{{ row.text }}"),
        (LLM % "p.j2", "prompt_file: p.j2"),
        (SCHEMA % "{情感: [正面, 负面]}", "properties"),
        (SCHEMA % "{type: object, score: {type: integer}}", "properties"),
        (SCHEMA % "{items: {requried: [a]}}", '"required"'),
        (SCHEMA % "{properties: {a: {enum: [正面，负面]}}}", "ASCII comma"),
        (SCHEMA % "{type: int}", "integer"),
        (SQL % "SELECT 1 WHERE 1 IN (:x)", "json_each"),
        (SQL % "SELECT 1 WHERE 'a' LIKE '%:x%'", "without quotes"),
    ],
)
def test_a_slip_in_a_step_is_refused_with_the_fix(project, step, fix):
    project.write("p.j2", "Hello")
    project.write(".env", "WORD=hunter22")
    report = faults_in(project, f"secrets: [WORD]\nsteps: [{{id: first, set: 1}}, {step}]")
    assert fix in report.partition("fix:")[2]


@pytest.mark.parametrize(
    ("head", "words"),
    [
        ("inputs: {n: integer}", "{type: ...}"),
        ("tools: {t: {description: d, parameters: {n: int}, set: 1}}", "{type: ...}"),
        ("budget: $5", "usd, tokens"),
        ("models: {m: {model: openai/x, api_key: k}}", "put the key in .env"),
        ("models: {m: {model: openai/x, api_key_env: sk-abc}}", "a variable's name"),
        ("models: {m: {model: openai/x, api_key_env: gsk_%s}}" % ("aB3" * 12), "a variable's name"),
    ],
)
def test_a_slip_in_the_settings_is_refused(project, head, words):
    assert words in faults_in(project, f"{head}\nsteps: [{{id: a, tool: t}}]")


def test_what_only_looks_like_a_slip_is_accepted(project):
    project.flow("""
        inputs: {kind: {default: list}, other: "path"}
        models: {m: {model: openai/x, api_key_env: AzureOpenAIProductionApiKey}}
        steps:
          - {id: a, set: 1, output_schema: {type: integer, nullable: true, example: 1, x-unit: number}}
          - {id: b, set: "${{ steps.a.output }} {{ dict(steps.a).status }}"}
          - {id: c, when: false, llm: {model: openai/gpt-4o, prompt: '{"a.b": 1} {label} {user.name} {item}'}}
          - {id: d, when: false, llm: {model: openai/gpt-4o, prompt: "{% raw %}{row.text}{% endraw %}"}}
          - {id: e, set: "{% raw %}token: ${{ secrets.GITHUB_TOKEN }}{% endraw %}"}
          - id: f
            set: {金额（元，含税）: 是，同意}
            output_schema:
              required: [金额（元，含税）]
              properties: {金额（元，含税）: {type: string, widget: text, const: 是，同意, enum: [是，同意]}}
        outputs: "{{ steps.b.output }}"
    """)
    assert project.run()["output"] == "$1 succeeded"


def test_pages_whose_records_lack_a_key_go_into_a_table(project):
    project.flow("""
        steps:
          - {id: pages, set: [[{id: 1, note: x}], [{id: 2}]]}
          - id: save
            sql:
              database: ":memory:"
              query: SELECT :id AS id, :note AS note
              params: "{{ steps.pages.output | flatten }}"
    """)
    project.run(code=1)
    assert "`| fill({'note': null})`" in project.stderr
    project.edit("w.yaml", "| flatten", "| flatten | fill({'note': null})")
    assert project.run()["output"] == [{"id": 1, "note": "x"}, {"id": 2, "note": None}]
