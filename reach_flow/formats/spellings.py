"""The usual spellings of numbers, dates and truth values.

A function here gives every way to read a cell, keyed by the convention that it takes. ANY needs none,
and yields only to a convention that the user chose.
"""

import math
import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal

from reach_flow.core.values import Json

type Readings = dict[str, Json]
ANY = ""
DECIMALS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")

_CURRENCY = re.compile(r"(?:US|HK|NT|R)?[$€£¥₹₩]|元|\b(?:USD|EUR|GBP|CNY|RMB|JPY|CHF)\b")
_PLAIN_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_GROUPED = {
    mark: re.compile(rf"[1-9]\d{{0,2}}(?:([{group} '’])(?:\d{{2}}\1)*\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d*)?")
    for mark, group in (".,", ",.")
}
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: at for at, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_CLOCK = re.compile(r"[ t,]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?$")
_TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "1", "是"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0", "否"), False
)


def numbers(text: str) -> Readings:
    bare = _CURRENCY.sub("", text).replace("−", "-").strip()
    is_percent = bare.endswith("%")
    bare = bare.removesuffix("%").strip()
    negative = re.fullmatch(r"-(.+)|(.+)-|\((.+)\)", bare)
    bare = ("".join(negative.groups("")) if negative else bare.removeprefix("+")).strip()
    readings: Readings = {}
    for mark, grouped in _GROUPED.items():
        groups = grouped.fullmatch(bare)
        digits = bare.replace(groups[1], "") if groups else bare
        if (mark == "." or "." not in digits) and _PLAIN_NUMBER.fullmatch(
            digits := digits.replace(mark, ".")
        ):
            exact = Decimal("-" * bool(negative) + digits)
            exact = exact.scaleb(-2) if is_percent else exact
            if math.isfinite(exact):
                readings[mark] = int(exact) if exact == int(exact) else float(exact)
    return _merged(readings, len(DECIMALS))


def booleans(text: str) -> Readings:
    return {ANY: _TRUTHS[text.lower()]} if text.lower() in _TRUTHS else {}


def moments(text: str) -> Readings:
    """As ISO 8601, with a time of day."""
    text = _WEEKDAY.sub("", text.lower())
    clock = _CLOCK.search(text)
    try:
        time_of_day = _time_of_day(clock) if clock else time()
    except ValueError:
        return {}
    days = _days(text[: clock.start()] if clock else text)
    return {order: datetime.combine(day, time_of_day).isoformat() for order, day in days.items()}


def dates(text: str) -> Readings:
    return {order: moment[:10] for order, moment in moments(text).items()}


def _time_of_day(clock: re.Match[str]) -> time:
    hour, minute, second, half, zone = clock.groups("")
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return time.fromisoformat(f"{hours:02}:{minute}:{second or '00'}{zone.replace('utc', 'z').upper()}")


def _days(text: str) -> dict[str, date]:
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        text = "-".join(compact.groups())
    parts = re.split(r"[-/., 年月日]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text).rstrip("日."))
    if len(parts) != 3:
        return {}
    if len(parts[0]) == 4 and parts[0].isdecimal():
        orders = {ANY: "ymd"}
    elif parts[0] in _MONTHS:
        orders = {ANY: "mdy"}
    elif parts[1] in _MONTHS:
        orders = {ANY: "dmy", "ymd": "ymd"}
    else:
        orders = {order: order for order in DATE_ORDERS}
    days = {}
    for convention, order in orders.items():
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        if len(year) in (2, 4):
            with suppress(ValueError, OverflowError):
                # Excel's rule for two digits: 1930 to 2029.
                century = 0 if len(year) == 4 else 2000 if int(year) < 30 else 1900
                days[convention] = date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    return days


def _merged(readings: Readings, conventions: int) -> Readings:
    values = set(readings.values())
    return {ANY: values.pop()} if len(readings) == conventions and len(values) == 1 else readings
