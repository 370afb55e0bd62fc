from datetime import UTC, datetime

import pytest

from scheduling.expressions import ExpressionError
from scheduling.expressions.timestamps import add_to_time, parse_timestamp

AFTERNOON = "2027-03-07T14:05:09.1200340Z"
MIDNIGHT = "0009-11-21T00:00:00"


@pytest.mark.parametrize(
    ("timestamp", "pattern", "text"),
    [
        (AFTERNOON, "d", "3/7/2027"),
        (AFTERNOON, "D", "Sunday, March 7, 2027"),
        (AFTERNOON, "f", "Sunday, March 7, 2027 2:05 PM"),
        (AFTERNOON, "F", "Sunday, March 7, 2027 2:05:09 PM"),
        (AFTERNOON, "g", "3/7/2027 2:05 PM"),
        (AFTERNOON, "G", "3/7/2027 2:05:09 PM"),
        (AFTERNOON, "", "3/7/2027 2:05:09 PM"),
        (AFTERNOON, "m", "March 7"),
        (AFTERNOON, "M", "March 7"),
        (AFTERNOON, "o", AFTERNOON),
        (MIDNIGHT, "O", "0009-11-21T00:00:00.0000000"),
        (AFTERNOON, "r", "Sun, 07 Mar 2027 14:05:09 GMT"),
        (AFTERNOON, "R", "Sun, 07 Mar 2027 14:05:09 GMT"),
        (AFTERNOON, "s", "2027-03-07T14:05:09"),
        (AFTERNOON, "t", "2:05 PM"),
        (AFTERNOON, "T", "2:05:09 PM"),
        (AFTERNOON, "u", "2027-03-07 14:05:09Z"),
        (AFTERNOON, "U", "Sunday, March 7, 2027 2:05:09 PM"),
        (AFTERNOON, "y", "March 2027"),
        (AFTERNOON, "Y", "March 2027"),
        (AFTERNOON, "d dd ddd dddd ddddd", "7 07 Sun Sunday Sunday"),
        (AFTERNOON, "M MM MMM MMMM", "3 03 Mar March"),
        (AFTERNOON, "y yy yyy yyyy yyyyy", "27 27 2027 2027 02027"),
        (MIDNIGHT, "y yy yyy yyyy gg", "9 09 009 0009 AD"),
        (AFTERNOON, "h hh hhh H HH t tt", "2 02 02 14 14 P PM"),
        (MIDNIGHT, "h H HH tt", "12 0 00 AM"),
        ("2027-01-01T12:00", "h tt", "12 PM"),
        (AFTERNOON, "m mm s ss", "5 05 9 09"),
        (AFTERNOON, "f fff fffffff", "1 120 1200340"),
        (AFTERNOON, "ss.FFF ss.FFFFFFF", "09.12 09.120034"),
        (MIDNIGHT, "ss.FFF", "00"),
        (AFTERNOON, "K z zz zzz", "Z +0 +00 +00:00"),
        (MIDNIGHT, "[K]", "[]"),
        (AFTERNOON, "%d", "7"),
        (AFTERNOON, "%H", "14"),
        (AFTERNOON, r"""'day' d "of" \M 'it\'s'""", "day 7 of M it's"),
        (AFTERNOON, "yyyy-MM-ddTHH:mm:ssZ", "2027-03-07T14:05:09Z"),
        (AFTERNOON, "YYYY-MM-DD", "YYYY-03-DD"),
    ],
)
def test_a_format_is_written_as_dotnet_writes_it(evaluate, timestamp, pattern, text):
    literal = pattern.replace("'", "''")
    calls = [f"@formatDateTime('{timestamp}', '{literal}')", f"@formatDateTime('{timestamp}', parameters('f'))"]
    assert evaluate(calls, f=pattern) == [text, text]


@pytest.mark.parametrize(
    ("written", "round_trip"),
    [
        ("2027-03-07", "2027-03-07T00:00:00.0000000"),
        (" 2027-03-07  9:05 ", "2027-03-07T09:05:00.0000000"),
        ("2027-03-07t09:05:01z", "2027-03-07T09:05:01.0000000Z"),
        ("2027-03-07T09:05:01.5Z", "2027-03-07T09:05:01.5000000Z"),
        ("2027-03-07T09:05:01.123456701Z", "2027-03-07T09:05:01.1234567Z"),
        ("2027-03-07T01:00:00+05:30", "2027-03-06T19:30:00.0000000+00:00"),
        ("2027-03-07T01:00:00-0800", "2027-03-07T09:00:00.0000000+00:00"),
        ("2027/3/7", "2027-03-07T00:00:00.0000000"),
        ("3/7/2027 12:05 AM", "2027-03-07T00:05:00.0000000"),
        ("Sun, 07 Mar 2027 14:05:09 GMT", "2027-03-07T14:05:09.0000000Z"),
        ("Sunday, March 7, 2027 2:05:09 PM", "2027-03-07T14:05:09.0000000"),
    ],
)
def test_a_timestamp_is_read_in_its_usual_forms(evaluate, written, round_trip):
    assert evaluate(f"@formatDateTime('{written}')") == round_trip


@pytest.mark.parametrize("text", ["2027-03-07T09:00:00Z", "2027-03-07 09:00", "2027-03-07T10:00:00.0000000+01:00"])
def test_parse_timestamp_gives_an_instant_in_utc(text):
    assert parse_timestamp(text).isoformat() == "2027-03-07T09:00:00+00:00"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "Expected a timestamp"),
        ("tomorrow", "Expected a timestamp"),
        ("09:00", "Expected a timestamp"),
        ("2027-01-01T00:00+25:00", "Expected a timestamp"),
        ("01/02/2027", "is ambiguous"),
        ("2027-02-29", "no such date"),
        ("2027-01-01T24:00", "no such date"),
        ("2027-01-01 13:00 AM", "no such date"),
        ("1 Smarch 2027", "no such date"),
        ("0001-01-01T00:00+01:00", "no such date"),
    ],
)
def test_parse_timestamp_refuses_what_names_no_one_instant(text, reason):
    with pytest.raises(ExpressionError, match=reason):
        parse_timestamp(text)


@pytest.mark.parametrize(
    ("count", "unit", "expected"),
    [
        (61, "Second", "2028-01-31T08:01:01"),
        (-1, "Minute", "2028-01-31T07:59:00"),
        (16, "HOUR", "2028-02-01T00:00:00"),
        (30, "Day", "2028-03-01T08:00:00"),
        (2, "Week", "2028-02-14T08:00:00"),
        (1, "Month", "2028-02-29T08:00:00"),
        (2, "Month", "2028-03-31T08:00:00"),
        (-2, "Month", "2027-11-30T08:00:00"),
        (13, "Month", "2029-02-28T08:00:00"),
        (-1, "Year", "2027-01-31T08:00:00"),
    ],
)
def test_add_to_time_counts_each_unit_and_clamps_the_day(count, unit, expected):
    assert add_to_time(datetime(2028, 1, 31, 8, tzinfo=UTC), count, unit).isoformat() == f"{expected}+00:00"


@pytest.mark.parametrize("unit", ["Second", "Week", "Month", "Year"])
@pytest.mark.parametrize("count", [10**12, -(10**12), 10**400])
def test_add_to_time_refuses_to_leave_the_calendar(count, unit):
    with pytest.raises(ExpressionError, match="years 1 to 9999"):
        add_to_time(datetime(2027, 1, 1, tzinfo=UTC), count, unit)
