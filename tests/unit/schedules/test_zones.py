from datetime import datetime
from importlib.resources import files

import pytest

from scheduling.schedules.zones import find_zone
from tests.support.schedules import assert_runs, cron, previewed, refused


@pytest.mark.parametrize(
    ("zone", "first", "note"),
    [
        ("GMT+2", "2027-02-10 22:00", "UTC+02:00 is a fixed offset"),
        ("gmt+08:00", "2027-02-10 16:00", "no daylight saving"),
        ("UTC +5:45", "2027-02-10 18:15", "UTC+05:45"),
        ("UTC\u22120330", "2027-02-11 03:30", "UTC-03:30"),
        ("-05:00", "2027-02-11 05:00", "no daylight saving"),
        ("UTC-11", "2027-02-11 11:00", "no daylight saving"),
        ("Etc/GMT+2", "2027-02-11 02:00", "2 hours behind UTC"),
        ("Etc/GMT-1", "2027-02-10 23:00", "1 hour ahead of UTC"),
    ],
)
def test_an_offset_has_its_everyday_sense_and_a_note(zone, first, note):
    assert_runs(cron("@daily", zone), first)
    assert [note in each for each in previewed(cron("@daily", zone)).notes] == [True]


@pytest.mark.parametrize(
    ("zone", "named"),
    [
        ("est", "America/New_York"),
        ("MST", "America/Denver or America/Phoenix"),
        ("CET", "Europe/Berlin"),
        ("IST", "Asia/Kolkata or Asia/Jerusalem or Europe/Dublin"),
        ("(UTC-08:00) Pacific Time (US & Canada)", "id: 'Pacific Standard Time'."),
        ("(UTC+01:00) Amsterdam, Berlin, Bern, Rome, Stockholm, Vienna", "id: 'W. Europe Standard Time'."),
        ("(GMT+05:30) Chennai, Kolkata, Mumbai, New Delhi", "'India Standard Time'"),
        ("(UTC+00:00) Dublin, Edinburgh, Lisbon, London", "id: 'GMT Standard Time'."),
        ("(UTC-07:00) Arizona", "'US Mountain Standard Time'"),
        ("(UTC-03:00) Greenland", "id: 'Greenland Standard Time'"),
        ("(UTC+02:00) Helsinki, Kyiv, Riga, Sofia, Tallinn, Vilnius", "id: 'FLE Standard Time'."),
        ("Central Time (US & Canada)", "Did you mean 'Central Standard Time'"),
        ("(UTC) Coordinated Universal Time", "id: 'UTC'."),
        ("(UTC-09:00) Coordinated Universal Time-09", "id: 'UTC-09'."),
        ("(UTC-03:00) Brasilia", "id: 'E. South America Standard Time'."),
        ("(UTC-05:00) Chetumal", "id: 'Eastern Standard Time (Mexico)'."),
        ("(UTC+03:00) Moscow, St. Petersburg, Volgograd", "id: 'Russian Standard Time'."),
        ("British Summer Time", "id: 'GMT Standard Time'."),
    ],
)
def test_an_abbreviation_or_a_label_is_refused_with_what_it_can_mean(zone, named):
    assert named in refused(cron("@daily", zone)).message


@pytest.mark.parametrize("zone", ["GMT+15", "UTC+2:75", "XST", "Etc/GMT+13"])
def test_no_zone_with_another_offset_is_suggested(zone):
    assert "Did you mean" not in refused(cron("@daily", zone)).message


def test_every_abbreviation_in_use_names_a_zone_that_uses_it():
    def used_in(zone):
        return {datetime(2025, month, 1, tzinfo=find_zone(zone)).tzname() for month in (1, 7)}

    zones = files("tzdata").joinpath("zones").read_text(encoding="utf-8").split()
    for word in {word for zone in zones for word in used_in(zone) if word.isalpha()} - {"UTC", "GMT"}:
        named = refused(cron("@daily", word)).message.rpartition(": ")[2].removesuffix(".").split(" or ")
        assert any(word in used_in(zone) for zone in named), word


@pytest.mark.parametrize(
    ("trigger", "now", "expected"),
    [
        (cron("0 9 * * *", "Asia/Tokyo", endTime="12 Feb 2027"), "2027-02-10 12:00", "2027-02-11, 2027-02-12."),
        (cron("0 9 * * *", "Asia/Tokyo", endTime="2027-02-12T00:00"), "2027-02-10 12:00", "2027-02-11."),
        # Clocks go back at midnight, so that this day has its last hour twice.
        (
            cron("30 * * * *", "America/Sao_Paulo", endTime="2018-02-17"),
            "2018-02-18 01:00",
            "2018-02-18 01:30, 2018-02-18 02:30.",
        ),
    ],
)
def test_an_end_date_includes_its_whole_local_day(trigger, now, expected):
    assert_runs(trigger, expected, now)
