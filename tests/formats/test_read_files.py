import gzip
import os

import pytest

from reach_flow.core.errors import StepError


@pytest.mark.parametrize(
    ("name", "content", "settings", "output"),
    [
        ("a.JSON", b'\xef\xbb\xbf{"id": 98765432109876543210987}', {}, {"id": 98765432109876543210987}),
        ("a.ndjson", '{"a": "é"}\r\n2\r\n'.encode("utf-16"), {}, [{"a": "é"}, 2]),
        ("a.yml", "a: no\nb: 12:30\n", {}, {"a": "no", "b": "12:30"}),
        ("notes", "a,b\r\n1,2\r\n", {}, "a,b\n1,2\n"),
        ("a.json", "[1]", {"format": "text"}, "[1]"),
        ("export.xls", "a\tb\n1\t2\n", {"format": "tsv"}, [{"a": "1", "b": "2"}]),
        ("a.txt", "Привет".encode("cp1251"), {"encoding": "cp1251"}, "Привет"),
    ],
)
def test_the_format_follows_the_extension_unless_it_is_set(folder, name, content, settings, output):
    assert folder.read(name, content, **settings) == output


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.json", '{\n  "a": NaN\n}', "a.json, line 2, column 8: not valid JSON"),
        ("a.jsonl", "1\n[2,]\n", "a.jsonl, line 2, column 4: not valid JSON"),
        ("a.yaml", "a: 1\nb: [2\n", "a.yaml, line"),
        pytest.param("a.csv", gzip.compress(str([*range(99)]).encode()), "a.csv is damaged", id="gzip"),
        ("a.txt", b"\0" * 100, "a.txt is damaged or is not text"),
        ("a.XLSX", "a,b\n1,2\n", "a.XLSX is read as a workbook, but holds text"),
        ("a.pdf", "%PDF-1.4\n", "a.pdf is damaged"),
    ],
)
def test_a_bad_file_gets_an_error_that_names_it(folder, name, content, said):
    with pytest.raises(StepError) as raised:
        folder.read(name, content)
    assert said in raised.value.message


@pytest.mark.parametrize("typed", ["data/ticket.csv", "Data/Tickets.CSV", "dat/tickets.csv"])
def test_a_missing_file_suggests_the_nearest(folder, typed):
    (folder.root / "data").mkdir()
    folder.put("data/tickets.csv", "a\n")
    if (folder.root / typed).exists():
        pytest.skip("this file system ignores letter case")
    with pytest.raises(StepError, match=f"{typed} does not exist") as raised:
        folder.read(typed)
    assert raised.value.fix == 'did you mean "data/tickets.csv"?'


@pytest.mark.parametrize(("make", "said"), [(os.mkdir, "it is a folder"), (os.mkfifo, "it is a pipe")])
def test_what_is_not_a_file_is_refused(folder, make, said):
    make(folder.root / "a.csv")
    with pytest.raises(StepError, match=f"cannot read a.csv: {said}"):
        folder.read("a.csv")


def test_a_file_over_the_limit_is_refused_unread(folder):
    folder.put("a.json", "")
    os.truncate(folder.root / "a.json", 2**40)
    with pytest.raises(StepError, match=r"a\.json is larger than the limit of 256 MiB"):
        folder.read("a.json")


def test_table_settings_on_json_are_refused_not_ignored(folder):
    with pytest.raises(StepError, match="is for tables"):
        folder.read("a.json", "[]", header_row=2)
