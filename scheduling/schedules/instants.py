"""Times as whole microseconds since 0001-01-01, a Monday: quick to compute with, and they cannot overflow.

An `instant` is on the UTC clock and a `wall` on a local one. A `day` counts from that origin, a `month` from year 0.
"""

from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from scheduling.model.dates import FIRST_YEAR, LAST_YEAR

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

MICROSECOND = timedelta(microseconds=1)
ORIGIN = datetime.min.replace(tzinfo=UTC)


def to_instant(time: datetime) -> int:
    return (time - ORIGIN) // MICROSECOND


def to_datetime(instant: int) -> datetime:
    return ORIGIN + MICROSECOND * instant


def to_day(value: date) -> int:
    return value.toordinal() - 1


def to_date(day: int) -> date:
    return date.fromordinal(day + 1)


def to_month(day: int) -> int:
    today = date.fromordinal(day + 1)
    return today.year * 12 + today.month - 1


@lru_cache(maxsize=8192)
def days_of(month: int) -> range:
    return range(*(to_day(date(each // 12, each % 12 + 1, 1)) for each in (month, month + 1)))


def days_in(year: int) -> range:
    return range(days_of(year * 12).start, days_of(year * 12 + 11).stop)


# No schedule has an occurrence outside these.
EARLIEST = (to_day(date(FIRST_YEAR, 1, 1)) - 1) * DAY
LATEST = to_day(date(LAST_YEAR + 1, 1, 1)) * DAY - 1


def offset_at(instant: int, zone: ZoneInfo) -> int:
    offset = to_datetime(min(max(instant, DAY), LATEST + 3_000 * DAY)).astimezone(zone).utcoffset()
    return offset // MICROSECOND if offset else 0


@lru_cache(maxsize=64)  # one step of a cursor asks several times
def to_wall(instant: int, zone: ZoneInfo) -> int:
    return instant + offset_at(instant, zone)


def place(time: datetime, zone: ZoneInfo) -> tuple[int, int]:
    """The instant and the wall time of a written time. A local one keeps its wall time even inside a gap."""
    if time.tzinfo is None:
        return to_instant(time.replace(tzinfo=zone)), (time - datetime.min) // MICROSECOND
    instant = to_instant(time)
    return instant, to_wall(instant, zone)


def day_start(day: int, zone: ZoneInfo) -> int:
    return place(datetime.min + timedelta(days=day), zone)[0]
