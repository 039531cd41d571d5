import pytest

from reach_flow.core.errors import StepError


def column(folder, wanted, cells, **settings):
    text = "id;v\n" + "".join(f"{at};{cell}\n" for at, cell in enumerate(cells))
    return [row["v"] for row in folder.read("a.csv", text, types={"v": wanted}, **settings)]


@pytest.mark.parametrize(
    ("wanted", "cells", "values"),
    [
        (
            "number",
            ["$1,234.50", "1,234", "(5)", "−2", "12.5%", "1e3", ""],
            [1234.5, 1234, -5, -2, 0.125, 1000, None],
        ),
        ("number", ["1.234", "0,5", "1 234,5 €", "7-"], [1234, 0.5, 1234.5, -7]),
        ("number", ["0.125", "1'234.5", "12,34,567", "１２"], [0.125, 1234.5, 1234567, 12]),
        ("integer", ["007", "1" * 40, "3.0"], [7, int("1" * 40), 3]),
        ("boolean", ["Yes", "FALSE", "是"], [True, False, True]),
        ("date", ["03/04/2027", "25/04/2027"], ["2027-04-03", "2027-04-25"]),
        (
            "date",
            ["2027年4月3日", "April 3rd, 2027", "3-Apr-27", "20270403", "2027/4/3 0:00"],
            ["2027-04-03"] * 5,
        ),
        (
            "datetime",
            ["4/25/2027 12:05 AM", "2027-04-03T09:30:00Z"],
            ["2027-04-25T00:05:00", "2027-04-03T09:30:00+00:00"],
        ),
    ],
)
def test_usual_spellings(folder, wanted, cells, values):
    assert column(folder, wanted, cells) == values


@pytest.mark.parametrize(
    ("wanted", "cell", "setting", "value"),
    [
        ("number", "1,234", {"decimal": ","}, 1.234),
        ("date", "03/04/2027", {"date_order": "mdy"}, "2027-03-04"),
    ],
)
def test_an_ambiguous_cell_names_the_setting_that_settles_it(folder, wanted, cell, setting, value):
    with pytest.raises(StepError, match=f'line 3, column "v": "{cell}" is ambiguous') as raised:
        column(folder, wanted, ["", cell])
    assert next(iter(setting)) in raised.value.fix
    assert column(folder, wanted, [cell], **setting) == [value]


@pytest.mark.parametrize(
    ("wanted", "cells", "said"),
    [
        ("number", ["1.5", "2,5"], "line 3.*another way"),
        ("number", ["1e999"], "not a number"),
        ("number", ["1,2,3"], "not a number"),
        ("integer", ["1.5"], "not a whole number"),
        ("date", ["31/02/2027"], "not a date"),
        ("nmber", ["1"], "unknown type"),
    ],
)
def test_a_cell_that_does_not_fit(folder, wanted, cells, said):
    with pytest.raises(StepError, match=said):
        column(folder, wanted, cells)


def test_a_workbook_s_own_numbers_are_never_ambiguous(folder):
    folder.write("a.xlsx", [{"a": 1.234, "b": 17}, {"a": "2,5", "b": "x"}])
    rows = folder.read("a.xlsx", types={"a": "number", "b": "string"})
    assert rows == [{"a": 1.234, "b": "17"}, {"a": 2.5, "b": "x"}]


@pytest.mark.parametrize("cell", ["10²", "1₂", "①"])
def test_raised_and_circled_digits_are_not_digits(folder, cell):
    with pytest.raises(StepError, match="is not a number"):
        column(folder, "number", [cell])


@pytest.mark.parametrize(
    ("order", "day"), [("ymd", "2027-04-03"), ("mdy", "2003-04-27"), (None, "2003-04-27")]
)
def test_date_order_settles_a_named_month(folder, order, day):
    assert column(folder, "date", ["27-Apr-03"], date_order=order) == [day]
