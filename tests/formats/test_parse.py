import pytest

from reach_flow.core.errors import StepError
from reach_flow.formats.parse import json_in_reply, parse_fault, parse_output


@pytest.mark.parametrize(
    ("text", "how", "data"),
    [
        ('\ufeff{"n": 123456789012345678901234567890}\n', "json", {"n": 123456789012345678901234567890}),
        ('1\r\n\r\n"a\u2028b"\r\n', "jsonl", [1, "a\u2028b"]),
        ("a: no\nb: 010\nc: 2", "yaml", {"a": "no", "b": "010", "c": 2}),
        ("```yaml\na: 1\n```", "yaml", {"a": 1}),
        ("a,b\n007,x", "csv", [{"a": "007", "b": "x"}]),
        ("```csv\na,b\nx,y\n```", "csv", [{"a": "x", "b": "y"}]),
        (" a\r\n\r\nb c\n", "lines", [" a", "b c"]),
        ("", "lines", []),
        ("Here:\n```json\n[1]\n```", "auto", [1]),
        ("007", "auto", "007"),
        (
            "x\r\ntotal: 5\r\ntotal: 6",
            {"regex": r"^total: (?P<n>\d+)(?P<unit>kg)?$"},
            {"n": "5", "unit": None},
        ),
        ({"already": "data"}, "lines", {"already": "data"}),
    ],
)
def test_text_becomes_data(text, how, data):
    assert parse_fault(how) is None
    assert parse_output(text, how) == data


@pytest.mark.parametrize(
    ("text", "how", "said"),
    [
        ('{"名": 1,\n "称": NaN}', "json", ["line 2, column 7", '"称": NaN', "null"]),
        ("{'a': 1}", "json", ["line 1, column 2", "json.dumps"]),
        ('{"a": [1,', "json", ["column 10", "ends before"]),
        ("1\n2", "json", ["line 2", "jsonl"]),
        ("[\n1e999]", "json", ["line 2", "out of range"]),
        (" ", "json", ["empty"]),
        pytest.param("[" * 100_000, "json", ["nested too deeply"], id="deep"),
        ('{"a": 1}\n\n{"a": }', "jsonl", ["line 3, column 7"]),
        ("a: 1\na: 2", "yaml", ["line 2", "duplicate key"]),
        ("a,b\n1,2,3", "csv", ["line 2", "settings of `read`"]),
        ("no total", {"regex": r"(?P<n>\d+)"}, ["no match", "no total"]),
    ],
)
def test_a_failure_says_where_and_shows_the_text(text, how, said):
    with pytest.raises(StepError) as raised:
        parse_output(text, how)
    report = raised.value.report() + raised.value.detail
    assert [words for words in said if words not in report] == []


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ("jsn", 'did you mean "json"'),
        ("regex", "{regex: PATTERN}"),
        ({"regexp": "a"}, "{regex: PATTERN}"),
        (True, "takes json"),
        ({"regex": "(a)"}, "named group"),
        ({"regex": "(?<n>a)"}, "(?P<name>"),
    ],
)
def test_a_bad_parse_setting_is_explained(how, said):
    assert said in parse_fault(how)


@pytest.mark.parametrize(
    "reply",
    [
        '{"a": "```x```"}',
        '```json\n{"a": "```x```"}\n```',
        'Sure!\r\n```JSON\r\n{"a": "```x```"}\r\n```\r\nAnything else?',
        '```sh\nls\n```\nthen\n```\n{"a": "```x```"}\n```',
        '```json {"a": "```x```"}```',
        '<think>maybe\n```json\n{"a": 0}\n```\n</think>\n{"a": "```x```"}',
        'no opening tag</think>\n```json\n{"a": "```x```"}\n```',
    ],
)
def test_json_is_found_in_a_reply(reply):
    assert json_in_reply(reply) == {"a": "```x```"}


def test_broken_json_in_a_fence_is_reported_for_itself():
    with pytest.raises(StepError, match=r"code block, line 1.*trailing comma"):
        json_in_reply('Here:\n```json\n{"a": 1,}\n```')
