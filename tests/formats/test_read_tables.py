import csv
import io

import pytest

from reach_flow.core.errors import StepError

GRID = [
    ["编号", "名称", "备注"],
    ["007", "北京分公司", '营收增长, "稳定"; 1,5\n第二行'],
    ["008", "上海分公司", ""],
]
ROWS = [dict(zip(GRID[0], row, strict=True)) for row in GRID[1:]]
PEOPLE = [{"name": "Ann", "city": "Rome"}, {"name": "Bob", "city": "Oslo"}]


def saved(delimiter=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **dialect).writerows(GRID)
    return text.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_a_table_gives_the_same_rows_however_it_was_saved(folder, delimiter, line_end, encoding):
    assert folder.read("A.CSV", saved(delimiter).replace("\n", line_end).encode(encoding)) == ROWS
    assert len(folder.notices) == (not encoding.startswith("utf-8"))


@pytest.mark.parametrize(
    "text",
    [
        saved(";", quoting=csv.QUOTE_ALL),
        "sep=;\n" + saved(";"),
        "sep=~\n" + saved("~"),
        "\n\n" + saved() + ",,\n \n\x1a",
        saved().replace("编号,名称,备注", " 编号 ,名称\u3000,备注 \n,,"),
        saved().replace("备注\n", "备注,,\n"),
        saved()
        .replace(",名称,", ", 名称, ")
        .replace(",北京分公司,", ", 北京分公司, ")
        .replace(",上", ", 上"),
        f"```csv\n{saved()}```\n",
    ],
)
def test_untidiness_changes_nothing_and_needs_no_notice(folder, text):
    assert folder.read("a.csv", text) == ROWS
    assert folder.notices == []


@pytest.mark.parametrize(
    ("title", "delimiter"),
    [
        ("Report\n", ","),
        ("Report\n", ";"),
        ("Report,,\n,,\n", ","),
        (",Report,\n", ","),
        ("Report, third quarter\n", ","),
        ("Report, third quarter\n", ";"),
        ("Report\nExported:,2027-01-02\nBy:,Ann\n\n", ","),
        ("# Exported: 2027-01-02\n# Source: shop\n", "|"),
    ],
)
def test_titles_above_the_header_are_skipped_with_a_notice(folder, title, delimiter):
    assert folder.read("a.csv", title + saved(delimiter)) == ROWS
    (notice,) = folder.notices
    assert f"took line {title.count(chr(10)) + 1} as the header" in notice


@pytest.mark.parametrize("title", ["Staff\n\n", "Staff list,\n", "Source: payroll\n"])
def test_a_title_is_found_above_a_table_without_numbers(folder, title):
    assert folder.read("a.csv", title + "name,city\nAnn,Rome\nBob,Oslo\n") == PEOPLE


@pytest.mark.parametrize(
    "cells",
    [
        ["Smith, John", "Doe, Jane"],
        ["red;blue", "green", "a;b;c"],
        ["good", "bad", "fine,thanks"],
        ["1,5", "2,25"],
        ["Main St, 12", "High St, 14"],
        ["a|b"],
    ],
)
def test_one_column_is_not_split_at_what_its_cells_hold(folder, cells):
    assert folder.read("a.csv", "\n".join(["note", *cells])) == [{"note": cell} for cell in cells]


def test_what_may_be_a_title_above_one_column_is_pointed_out(folder):
    folder.read("a.csv", "Staff\n\nname\nAnn\nBob\n")
    assert "if that is a title, set `header_row`" in folder.notices[0]
    assert folder.read("a.csv", header_row=3) == [{"name": "Ann"}, {"name": "Bob"}]


def test_a_title_or_one_column_is_left_to_the_user(folder):
    with pytest.raises(StepError, match="could be a title") as raised:
        folder.read("a.csv", "Staff\nname;city\nAnn;Rome\nBob;Oslo\n")
    assert "`header_row: 2` for a table, or `header_row: 1`" in raised.value.fix
    assert folder.read("a.csv", header_row=2) == PEOPLE
    assert folder.read("a.csv", header_row=1)[0] == {"Staff": "name;city"}
    assert folder.notices == []


def test_two_equally_likely_delimiters_are_left_to_the_user(folder):
    with pytest.raises(StepError, match='both "," and ";"') as raised:
        folder.read("a.csv", "a;b,c\n1;2,5\n")
    assert "`delimiter`" in raised.value.fix
    assert folder.read("a.csv", delimiter=";") == [{"a": "1", "b,c": "2,5"}]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("name;price, EUR\ntea;1,5\n", [{"name": "tea", "price, EUR": "1,5"}]),
        (
            "name,tags\nAnn,a;b;c\nBob,d;e;f\n",
            [{"name": "Ann", "tags": "a;b;c"}, {"name": "Bob", "tags": "d;e;f"}],
        ),
        ('"a,b";"c"\n"1,5";"2"\n', [{"a,b": "1,5", "c": "2"}]),
        ("a,b\n 1 , 2.50\n", [{"a": " 1 ", "b": " 2.50"}]),
        ("region,2026,2027\nnorth,1,2\n", [{"region": "north", "2026": "1", "2027": "2"}]),
        (
            'id\ttext\n1\t"Hi" she said\n2\t5" disk\n',
            [{"id": "1", "text": '"Hi" she said'}, {"id": "2", "text": '5" disk'}],
        ),
        ("a,b\n", []),
        ("\ufeff", []),
    ],
)
def test_cells_stay_as_typed(folder, text, rows):
    assert folder.read("a.csv", text) == rows


def test_empty_and_repeated_headers_get_names_of_their_own(folder):
    rows = folder.read("a.csv", ",a,a,a_2,\n0,w,x,y,\n")
    assert rows == [{"column_1": "0", "a": "w", "a_3": "x", "a_2": "y"}]
    assert "column_1, a_3" in folder.notices[0]


def test_header_row_0_says_that_there_is_no_header(folder):
    rows = folder.read("a.csv", "1;2\n3;4;5\n", header_row=0)
    assert [list(row.values()) for row in rows] == [["1", "2", ""], ["3", "4", "5"]]
    assert list(rows[0]) == ["column_1", "column_2", "column_3"]


def test_a_short_row_is_filled_with_a_notice(folder):
    assert folder.read("a.csv", "a,b\n1,2\n3\n")[1] == {"a": "3", "b": ""}
    assert "first on line 3" in folder.notices[0]


def test_a_huge_cell_is_read_whole(folder):
    assert folder.read("a.csv", f'a,b\n1,"{"x," * 500_000}"\n') == [{"a": "1", "b": "x," * 500_000}]


@pytest.mark.parametrize(
    ("text", "settings", "said"),
    [
        ('a,b\n1,"x\ny"\n2,late, again\n', {}, "a.csv, line 4: 3 cells, but the header on line 1 has 2"),
        ("a,b\nx,y,z\nu,v,w\n", {}, "line 2: 3 cells"),
        ('a,b\n1,2\n3,"open\n4,5\n', {}, "a.csv, line 3: a quote opens"),
        ('a,b\n1,"open\n2,x\n3,"closed"\n', {}, "line 2: a quote opens"),
        ('a,"b\n1,2\n', {}, "line 1: a quote opens"),
        ('a;"b\n1;2\n', {}, "line 1: a quote opens"),
        ('a,b\n1,"open', {}, "line 2: a quote opens"),
        ("Title\n\na,b\n", {"header_row": 2}, "no header on line 2"),
        ("", {}, "a.csv is empty"),
        ("a,b\n", {"header_row": 9}, "no header on line 9"),
        ("a,b\n", {"delimiter": "::"}, "cannot be a delimiter"),
        ('[{"a": 1, "b": 2}]', {}, "holds JSON"),
        ("<!DOCTYPE html><p>Sign in, please", {}, "holds HTML"),
    ],
)
def test_a_table_that_would_be_misread_is_an_error(folder, text, settings, said):
    with pytest.raises(StepError) as raised:
        folder.read("a.csv", text, **settings)
    assert said in raised.value.message


@pytest.mark.parametrize("delimiter", ["\t", r"\t", "tab"])
def test_a_delimiter_makes_a_text_file_a_table(folder, delimiter):
    assert folder.read("a.txt", saved("\t"), delimiter=delimiter) == ROWS


def test_a_quote_is_not_taken_for_the_delimiter_that_excel_names(project):
    project.write("t.csv", 'sep="";\nname;count\na;1\n')
    project.flow({"steps": [{"id": "t", "read": "t.csv"}]})
    assert project.run()["output"] == [{"name": "a", "count": "1"}]
