"""Dates and times in any spelling that has one meaning. 03/04/2026 alone has two."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

_EPOCH = re.compile(r"([0-9]{9,10}|[0-9]{13}|[0-9]{16}|[0-9]{19})(\.[0-9]+)?")
"""Other lengths are no time of this century, but may be a date and an hour run together."""
_SERIAL = re.compile(r"[45][0-9]{4}(?:[.,][0-9]+)?")
_SERIAL_DAYS = range(42_005, 54_789)
"""Excel's count of days, from 2015 to 2049. Outside that, five digits are hardly a date."""
_SERIAL_START = datetime(1899, 12, 30)
_YEAR_LAST = re.compile(r"(?<![0-9:./-])([0-9]{1,2})[./ -]+([0-9]{1,2})[./ -]+[0-9]{2}")
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
"""Those that an HTTP date may name. Other abbreviations mean several zones."""
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))
"""A part that the text lacks shows as a difference between the two readings."""


def parse_datetime(value: object, day_first: bool | None = None) -> datetime | None:
    """In UTC, which is also the zone of a time that names none."""
    time = _as_written(value, day_first)
    with suppress(OverflowError, ValueError):
        return time and (time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC))
    return None


def iso_date(text: str, day_first: bool | None = None) -> str:
    """As 2026-12-14; or the text itself, for validation to refuse."""
    time = _as_written(text, day_first)
    return time.date().isoformat() if time else text


def is_day_first(column: Iterable[object]) -> bool | None:
    """One 14/12/2026 settles the order for its whole column, unless a 12/14/2026 is there too."""
    pairs = (match for cell in column if (match := _YEAR_LAST.search(str(cell))))
    orders = {int(match[1]) > 12 for match in pairs if max(int(match[1]), int(match[2])) > 12}
    return orders.pop() if len(orders) == 1 else None


def _as_written(value: object, day_first: bool | None) -> datetime | None:
    if not value:
        return None
    text = str(value).strip()
    if _EPOCH.fullmatch(text):
        seconds = float(text)
        while seconds > 1e11:
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    if _SERIAL.fullmatch(text) and int(text[:5]) in _SERIAL_DAYS:
        days = float(text.replace(",", "."))
        return _SERIAL_START + timedelta(seconds=round(days * 86_400))
    if (text[:9].isdigit() and len(text) != 8) or len(text) > 100:
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-])", "", text)  # dateutil takes GMT-8 to be east, as POSIX.
    orders: tuple[bool, ...] = (False, True) if day_first is None else (day_first,)
    if re.match(r"\D*[0-9]{4}", text):
        orders = (False,)
    # A year of two digits could also be the first number, unless a weekday's name leads.
    short_year = text[:1].isdigit() and not re.search(r"(?<![+0-9])(?:19|20)[0-9]{2}", text)
    try:
        readings = {
            parser.parse(
                text, default=default, dayfirst=order, yearfirst=year_first, tzinfos=_offset
            )
            for default, year_first in zip(_DEFAULTS, (False, short_year), strict=True)
            for order in orders
        }
    except (ValueError, ArithmeticError, KeyError):
        return None
    return readings.pop() if len(readings) == 1 else None


def _offset(name: str | None, seconds: int | None) -> int | None:
    return _ZONES[name] * 3600 if name and seconds is None else seconds
