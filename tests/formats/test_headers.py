"""No row is taken for a title without a sign."""

import pytest
import xlsxwriter

from reach_flow.core.errors import StepError

TICKETS = "T-1,a\nT-2,b\nT-3,c, d\nT-4,d,5\nT-5,e,6\n"


def read_sheet(folder, rows, merges=()):
    with xlsxwriter.Workbook(folder.root / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for cells in merges:
            sheet.merge_range(cells, "")
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    return folder.read("a.xlsx")


@pytest.mark.parametrize("skipped", [0, 1, 2])
def test_wider_rows_below_are_an_error_and_not_the_header(folder, skipped):
    with pytest.raises(StepError, match="the header on line 1 has 2") as raised:
        folder.read("a.csv", "id,text\n" + TICKETS.split("\n", skipped)[-1])
    assert "header_row" in raised.value.fix


@pytest.mark.parametrize("is_sheet", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "id,text,\n" + TICKETS,
        "name,,\nAnn,Paris,red\nBob,Rome,blue",
        "name,\nAnn,\nBob,\nCy,late\nDi,5",
        "id,text,\nT-1,a\nT-2,b\n\nT-3,c,dup\nT-4,d,5\nT-5,e,6",
        "By,Ann\nFor,Bob\n\nname,city\nCy,Rome\nDi,Oslo",
    ],
)
def test_in_doubt_every_row_is_kept_with_a_notice(folder, text, is_sheet):
    grid = [line.split(",") for line in text.splitlines()]
    rows = read_sheet(folder, grid) if is_sheet else folder.read("a.csv", text)
    assert [row[grid[0][0]] for row in rows] == [cells[0] for cells in grid[1:] if cells[0]]
    assert "header_row" in folder.notices[0]


@pytest.mark.parametrize(
    ("titles", "header"),
    [
        ([["Exported by", "Ann"], ["Date", "2027-01-01"], []], ["id", "name"]),
        ([["Report", "FY27"], []], ["region", 2025, 2026]),
        ([["Report"]], ["region", 2025, 2026]),
    ],
)
def test_titles_of_a_sheet(folder, titles, header):
    row = [1, "a", 2][: len(header)]
    assert read_sheet(folder, [*titles, header, row]) == [dict(zip(map(str, header), row, strict=True))]


@pytest.mark.parametrize("merge", ["C1:C2", "C1:C4"])
def test_a_name_merged_downwards_swallows_no_row(folder, merge):
    rows = read_sheet(folder, [["name", "v", "note"], ["a", 1], ["b", 2], ["c", 3]], [merge])
    assert rows == [{"name": name, "v": v, "note": ""} for v, name in enumerate("abc", 1)]


@pytest.mark.parametrize("row", [["Ann", 1, 2, 3, 4], list("abcde")])
@pytest.mark.parametrize(("upper", "lower"), [("Name", ""), ("", "Name")])
def test_a_header_of_two_rows_needs_no_vertical_merge(folder, upper, lower, row):
    grid = [[upper, "Q1", "", "Q2"], [lower, "plan", "act", "plan", "act"], row]
    names = ["Name", "Q1 plan", "Q1 act", "Q2 plan", "Q2 act"]
    assert read_sheet(folder, grid, ["B1:C1", "D1:E1"]) == [dict(zip(names, row, strict=True))]


def test_a_name_merged_sideways_swallows_no_row(folder):
    grid = [["name", "place"], ["Ann", "Rome", "IT"], ["Bob", "Oslo", "NO"]]
    assert [row["name"] for row in read_sheet(folder, grid, ["B1:C1"])] == ["Ann", "Bob"]


@pytest.mark.parametrize(
    "text",
    [
        "Sales, March 2027\nid,name,amount\n",
        "Sales, March 2027\n\nid,name\n",
        "Sales, by team, by day\n\nid,name\n",
        "Sales, March 2027\nid;name\n",
        "Sales, March 2027\nid\tname\n",
        '"Sales, March 2027"\nid,name\n',
    ],
)
def test_a_title_with_a_comma_above_a_table_with_no_rows(folder, text):
    assert folder.read("a.csv", text) == []
    assert "skipped what is above" in folder.notices[0]


def test_one_row_under_what_may_be_a_title_is_kept_with_a_notice(folder):
    assert folder.read("a.csv", "first name, city\nAnn,Rome\n") == [{"first name": "Ann", "city": "Rome"}]
    assert "header_row: 2" in folder.notices[0]
