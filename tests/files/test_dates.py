from datetime import UTC, datetime

import pytest

from evalgap.files.dates import is_day_first, iso_date, parse_datetime


@pytest.mark.parametrize(
    "text",
    [
        "2026/12/14",
        "14 Dec 2026",
        "14.12.2026",
        "12/14/2026",
        "Dec 14th, 2026",
        "14-DEC-2026",
        "46370",
    ],
)
def test_a_date_with_one_meaning_is_read(text):
    assert iso_date(text) == "2026-12-14"


@pytest.mark.parametrize(
    "text",
    [
        "2026/02/01 07:05",
        "Jan 31 2026 11:05:00 PM -0800",
        "Sat Jan 31 2026 23:05:00 GMT-0800",
        "Sun, 01 Feb 2026 02:05:00 EST",
        "Sunday, 01-Feb-26 07:05:00 GMT",
        "2026-02-01 07:05:00 UTC",
        1769929500,
        46054.295138889,
        "46054,295138889",
    ],
)
def test_a_time_is_given_in_utc(text):
    assert parse_datetime(text) == datetime(2026, 2, 1, 7, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        *("03/04/2026", "3.4.2026", "14/12/26", "10:00 03/04/2026", "Tue 03/04/2026"),
        *("Dec 2026", "14 Dec", "09:30", "12345", "2026", "", None, "soon"),
        *("202701312305", "1 Feb 2026 00:05 IST"),
    ],
)
def test_a_date_with_several_meanings_or_a_part_missing_is_not_guessed(text):
    assert parse_datetime(text) is None


@pytest.mark.parametrize(
    ("others", "read"),
    [
        (["25/04/2026"], "2026-04-03"),
        (["04/25/2026"], "2026-03-04"),
        (["25/04/2026", "04/25/2026"], "03/04/2026"),
        (["2026-04-25", "05/04/2026"], "03/04/2026"),
    ],
)
def test_the_rest_of_a_column_can_settle_the_order(others, read):
    assert iso_date("03/04/2026", is_day_first(others)) == read
