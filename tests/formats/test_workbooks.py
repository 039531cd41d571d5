import zipfile
from datetime import date, datetime, time

import pytest
import xlsxwriter

from reach_flow.core.errors import StepError


@pytest.fixture
def book(folder):
    return xlsxwriter.Workbook(folder.root / "a.xlsx")


def test_values_read_back_exactly(folder):
    texts = [
        "=1+1",
        "007",
        " x ",
        "<r>a&</r>",
        "a\r\nb",
        "_x0041_",
        "\x01",
        "http://a.example",
        "名😀",
        "{=1}",
    ]
    values = [*texts, -5, 0.1 + 0.2, 1e300, 10**15 - 1, True]
    rows = [{"v": value} for value in values]
    assert folder.read(folder.write("a.xlsx", rows)) == rows
    assert b"<f>" not in zipfile.ZipFile(folder.root / "a.xlsx").read("xl/worksheets/sheet1.xml")


def test_what_a_cell_cannot_hold_as_a_value_becomes_text(folder):
    folder.write("a.xlsx", [{"id": 10**18 + 1, "list": [1], "none": None}], sheet="数据")
    assert folder.read("a.xlsx", sheet="数据") == [{"id": "1000000000000000001", "list": "[1]", "none": ""}]


def test_a_written_workbook_holds_no_clock(folder):
    archive = zipfile.ZipFile(folder.root / folder.write("a.xlsx", [{"a": 1}]))
    assert {entry.date_time[0] for entry in archive.infolist()} == {1980}
    assert archive.read("docProps/core.xml").count(b"2000-01-01T00:00:00Z") == 2


@pytest.mark.parametrize(
    ("data", "options", "said"),
    [
        ([{"a": "😀" * 16_384}], {}, "cell A2 has 32,768 characters"),
        ([[0] * 16_385], {}, "16,385 columns"),
        ([None] * 1_048_577, {}, "1,048,577 rows"),
        ([], {"sheet": "a/b"}, "sheet name"),
        ([], {"append": True}, "cannot append"),
    ],
    ids=["cell", "columns", "rows", "sheet", "append"],
)
def test_what_excel_cannot_hold_is_refused(folder, data, options, said):
    with pytest.raises(StepError, match=said):
        folder.write("a.xlsx", data, **options)


def test_dates_formula_results_and_errors(folder, book):
    sheet = book.add_worksheet()
    sheet.write_row(0, 0, ["day", "moment", "time", "sum", "error", 2027])
    moments = {
        "yyyy-mm-dd": date(2027, 4, 3),
        "d/m/yy h:mm": datetime(2027, 4, 3, 9, 30),
        "h:mm": time(9, 30),
    }
    for column, (shown, value) in enumerate(moments.items()):
        sheet.write_datetime(1, column, value, book.add_format({"num_format": shown}))
    sheet.write_formula(1, 3, "=1+1", None, 2)
    sheet.write_formula(1, 4, "=1/0", None, "#DIV/0!")
    book.close()
    [row] = folder.read("a.xlsx")
    assert list(row.values()) == ["2027-04-03", "2027-04-03T09:30:00", "09:30:00", 2, "#DIV/0!", ""]
    assert list(row)[-1] == "2027"


def test_a_formula_without_a_result_is_told_of(folder, book):
    sheet = book.add_worksheet()
    sheet.write_column(0, 0, ["a", 1])
    sheet.write_formula("B2", "=A2", None, "")
    book.close()
    folder.read("a.xlsx")
    assert "no saved result" in folder.notices[0]


def test_a_title_a_margin_and_merged_cells(folder, book):
    sheet = book.add_worksheet()
    for cells, text in {"B1:D1": "Sales", "B3:B4": "region", "C3:D3": "Q1", "B5:B6": "north"}.items():
        sheet.merge_range(cells, text)
    for at, row in enumerate([["plan", "actual"], [1, 2], [3, 4]], 3):
        sheet.write_row(at, 2, row)
    book.close()
    assert folder.read("a.xlsx") == [
        {"region": "north", "Q1 plan": 1, "Q1 actual": 2},
        {"region": "north", "Q1 plan": 3, "Q1 actual": 4},
    ]
    assert "rows 3 to 4" in folder.notices[0]


def test_choosing_a_sheet(folder, book):
    for name in ("hidden", "first", "second"):
        book.add_worksheet(name).write_column(0, 0, ["a", name])
    book.worksheets()[1].activate()
    book.worksheets()[0].hide()
    book.close()
    assert folder.read("a.xlsx") == [{"a": "first"}] and "second" in folder.notices[0]
    assert folder.read("a.xlsx", sheet="3") == folder.read("a.xlsx", sheet="second") == [{"a": "second"}]
    with pytest.raises(StepError, match='no sheet "secnd"'):
        folder.read("a.xlsx", sheet="secnd")


def test_a_stray_cell_in_the_far_corner_is_named_as_the_cause(folder, book):
    sheet = book.add_worksheet()
    sheet.write("A1", "a")
    sheet.write("XFD1048576", "x")
    book.close()
    with pytest.raises(StepError, match="spans too many cells"):
        folder.read("a.xlsx")


def test_a_damaged_empty_or_misnamed_workbook(folder):
    whole = folder.get(folder.write("a.xlsx", [{"a": 1}]))
    assert folder.read("old.xls", whole) == [{"a": 1}]
    for name, content, said in [
        ("b.xlsx", whole[:-200], "b.xlsx is damaged"),
        ("b.xlsx", b"", "b.xlsx is empty"),
        ("b.xls", "<html><table>", "b.xls .* holds HTML"),
        ("b.csv", whole, "b.csv .* holds a workbook"),
    ]:
        with pytest.raises(StepError, match=said):
            folder.read(name, content)
