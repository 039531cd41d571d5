import pytest

from reach_flow.core.errors import StepError


@pytest.mark.parametrize(
    ("name", "appended", "content"),
    [
        ("a.log", ["a", "b\n", {"c": 1}, [2, 3]], 'a\nb\n{"c": 1}\n2\n3\n'),
        ("a.jsonl", [{"a": 1}, "text", [1, 2], []], '{"a":1}\n"text"\n1\n2\n'),
        (
            "a.csv",
            [[], {"a": 1, "b": 2}, [{"b": "=x"}, {"b": 4, "a": 3}]],
            "\ufeffa,b\r\n1,2\r\n,'=x\r\n3,4\r\n",
        ),
        ("a.csv", ["a,b\n1,2", "a,b\n3,4", "5,6", [[7]]], "\ufeffa,b\r\n1,2\r\n3,4\r\n5,6\r\n7,\r\n"),
        ("a.csv", [{"tag": "a"}, ["b;c"], {"tag": "d;e"}], '\ufefftag\r\na\r\n"b;c"\r\n"d;e"\r\n'),
        ("a.csv", [{"=a": 1, "b": 2}] * 2, "\ufeff'=a,b\r\n1,2\r\n1,2\r\n"),
    ],
)
def test_appends_add_whole_lines_and_one_header(folder, name, appended, content):
    for data in appended:
        folder.write(name, data, append=True)
    assert folder.get(name).decode() == content
    assert folder.names() == [name]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("rows", [1, 9000])
def test_an_append_follows_the_file_that_is_there(folder, encoding, line_end, rows):
    existing = line_end.join(["第三季度报表", "", "名称; 编号 ;备注", *["北京分公司;007;营收增长"] * rows])
    folder.put("a.csv", existing.encode(encoding))
    folder.write("a.csv", {"编号": "008", "名称": "上海;分公司"}, append=True)
    folder.write("a.csv", {"备注": "稳定"}, append=True)
    expected = line_end.join([existing, '"上海;分公司";008;', ";;稳定", ""])
    assert folder.get("a.csv") == expected.encode(encoding)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({"id": 2, "nmae": "x"}, 'did you mean "name"'),
        ([[2, "x", "extra"]], "3 cells, but the file has 2 columns"),
        ([2, "x"], "[[a, b]]"),
        ({"name": "名"}, "cp1252 has no character"),
    ],
)
def test_a_row_that_does_not_fit_is_refused(folder, data, said):
    existing = "id,name\n1,José Müller\n".encode("cp1252")
    folder.put("a.csv", existing)
    with pytest.raises(StepError) as raised:
        folder.write("a.csv", data, append=True)
    assert said in raised.value.report()
    assert (folder.names(), folder.get("a.csv")) == (["a.csv"], existing)


def test_a_refused_first_append_makes_no_file(folder):
    with pytest.raises(StepError):
        folder.write("a.log", "名", encoding="ascii", append=True)
    assert folder.names() == []
