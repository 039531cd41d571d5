import os
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reach_flow.core.errors import StepError

REUSING_FOLDER = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize(
    ("data", "lines"),
    [
        ([{"b": 1, "a": None}, {"c": True, "b": [1, "名"]}], ["b,a,c", "1,,", '"[1, ""名""]",,true']),
        ({"a": "x\ry"}, ["a", '"x\ry"']),
        (["a", 2], ["value", "a", "2"]),
        ([["a", "b"], [1, None]], ["a,b", "1,"]),
        ([{"a": 1, "b": 2}, None], ["a,b", "1,2", ","]),
        ('a;b\n"x,y";=1+1\n', ["a,b", '"x,y",\'=1+1']),
        ([{"=a": "=1+1", "b": "@x", "c": " -1+2", "d": "\tx"}], ["'=a,b,c,d", "'=1+1,'@x,' -1+2,'\tx"]),
        ([[-5, "-5", "+86", "-1,234.5%", "-1e-3", "-"]], ['-5,-5,+86,"-1,234.5%",-1e-3,-']),
    ],
)
def test_csv_is_written_for_excel(folder, data, lines):
    assert folder.write("new/dir/a.csv", data) == "new/dir/a.csv"
    assert folder.get("new/dir/a.csv").decode() == "\ufeff" + "\r\n".join(lines) + "\r\n"


@pytest.mark.parametrize(
    ("name", "data", "options", "content"),
    [
        ("a.txt", "as it is", {}, "as it is"),
        ("a.txt", ["a", 1, {"b": "名"}], {}, 'a\n1\n{"b": "名"}\n'),
        ("a.md", {"b": 1}, {}, '{\n  "b": 1\n}\n'),
        ("a.txt", None, {}, ""),
        ("a.json", {"z": "名", "a": 10**30}, {}, f'{{\n  "z": "名",\n  "a": {10**30}\n}}\n'),
        ("a.json", '{"a":1}', {}, '{"a":1}\n'),
        ("a.json", "[draft] notes", {}, '"[draft] notes"\n'),
        ("a.jsonl", [{"a": 1}, "x\ny"], {}, '{"a":1}\n"x\\ny"\n'),
        ("a.jsonl", '{\n "a": 1\n}', {}, '{"a":1}\n'),
        ("a.jsonl", "1\n2", {}, "1\n2\n"),
        (
            "a.yaml",
            {"z": "名😀", "a": ["n", "1e3", "x\ny\n"]},
            {},
            'z: 名😀\na:\n- "n"\n- "1e3"\n- |\n  x\n  y\n',
        ),
        ("a.yaml", "# kept\na: 1", {}, "# kept\na: 1\n"),
        ("a.yaml", "no", {}, "'no'\n"),
        ("a.csv", [], {}, "\ufeff"),
        ("a.csv", [{"a": 1}], {"encoding": "utf-8"}, "a\r\n1\r\n"),
        ("a.out", [{"a": 1, "b": "x,y"}], {"format": "tsv"}, "\ufeffa\tb\r\n1\tx,y\r\n"),
    ],
)
def test_data_of_any_shape_is_written_as_expected(folder, name, data, options, content):
    folder.write(name, data, **options)
    assert folder.get(name).decode() == content
    assert folder.names() == [name]


CELLS = st.text("ab1名 ,;|\t\n\"'=-@#:", max_size=5)


@REUSING_FOLDER
@given(st.lists(CELLS.map(str.strip).filter(bool), min_size=1, max_size=4, unique=True), st.data())
def test_a_table_reads_back_as_it_was_written(folder, header, draws):
    row = st.fixed_dictionaries(dict.fromkeys(header, CELLS)).filter(
        lambda row: "".join(row.values()).strip()
    )
    rows = draws.draw(st.lists(row, min_size=1, max_size=4))
    name = draws.draw(st.sampled_from(["a.csv", "a.tsv"]))
    folder.write(name, rows)
    assert folder.read(name) == rows


TRICKY = ["no", "~", "1e3", "1E+3", "010", "0o7", "1_000", "12:30", "2027-01-02", "<<", "=", "-.5", "{{ a }}"]
TEXTS = st.text(max_size=8) | st.text(" \n#:-a\x85\u2028", max_size=6) | st.sampled_from(TRICKY)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@REUSING_FOLDER
@given(st.lists(VALUES, max_size=3))
def test_yaml_reads_back_the_same_by_our_rules_and_by_yaml_1_1(folder, data):
    folder.write("a.yaml", data)
    assert folder.read("a.yaml") == yaml.safe_load(folder.get("a.yaml")) == data


def test_a_link_and_a_mode_outlast_the_write(folder):
    folder.put("real.txt", "old")
    (folder.root / "real.txt").chmod(0o640)
    (folder.root / "link.txt").symlink_to("real.txt")
    folder.write("link.txt", "new")
    assert (folder.root / "link.txt").is_symlink()
    assert folder.get("real.txt") == b"new"
    assert (folder.root / "real.txt").stat().st_mode & 0o777 == 0o640


def test_a_pipe_is_written_to_not_replaced(folder):
    os.mkfifo(folder.root / "pipe")
    with open(os.open(folder.root / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        folder.write("pipe", "hello")
        assert reader.read() == b"hello"


def test_writers_of_one_file_never_mix(folder):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: folder.write("a.txt", str(n % 10) * (9000 + n)), range(40)))
    content = folder.get("a.txt")
    assert content == content[:1] * len(content)
    assert folder.names() == ["a.txt"]


@pytest.mark.parametrize(
    ("name", "data", "options", "said"),
    [
        ("a.txt", "名 😀", {"encoding": "gbk"}, "gbk has no character '😀'"),
        ("a.json", '{"a": 1,', {}, "`data`, line 1, column 9: not valid JSON"),
        ("a.yaml", "a: 1\n b: [\n", {}, "`data`, line 2"),
        ("a.json", 1, {"append": True}, "cannot append to a JSON file"),
        ("a.xlsx", [{"a": 1}], {"format": "csv"}, "Excel would not open it"),
    ],
)
def test_a_write_that_fails_leaves_the_old_file(folder, name, data, options, said):
    folder.put(name, "old")
    with pytest.raises(StepError) as raised:
        folder.write(name, data, **options)
    assert said in raised.value.message
    assert (folder.names(), folder.get(name)) == ([name], b"old")


@contextmanager
def room_for(size):
    """Makes the system refuse a write part of the way through, as a full disk does."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("append", "size"), [(False, 2000), (True, 500)])
def test_running_out_of_room_leaves_the_old_file(folder, append, size):
    folder.put("a.txt", "old\n" * 200)
    with pytest.raises(StepError, match=r"cannot write a\.txt: file too large"), room_for(1000):
        folder.write("a.txt", "x" * size, append=append)
    assert (folder.names(), folder.get("a.txt")) == (["a.txt"], b"old\n" * 200)


@pytest.mark.skipif(os.getuid() == 0, reason="root may write anywhere")
@pytest.mark.parametrize("append", [False, True])
def test_a_read_only_file_is_not_replaced(folder, append):
    folder.put("a.txt", "old")
    (folder.root / "a.txt").chmod(0o444)
    with pytest.raises(StepError, match="permission denied"):
        folder.write("a.txt", "new", append=append)
    assert folder.get("a.txt") == b"old"


@pytest.mark.parametrize(
    ("path", "said"),
    [(".", "is a folder"), ("out/", "is a folder"), ("file/a.txt", "cannot write"), ("", "empty")],
)
def test_a_path_that_cannot_be_a_file_is_refused(folder, path, said):
    folder.put("file", "")
    with pytest.raises(StepError, match=said):
        folder.write(path, "x")
    assert folder.names() == ["file"]
