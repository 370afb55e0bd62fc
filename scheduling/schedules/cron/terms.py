"""One field of a cron expression: a list of terms such as 5, 9-17, */15, 15W or FRI#2."""

import re
from typing import NamedTuple

from scheduling.model.dates import MONTH_NAMES, WEEKDAY_NAMES, number_of
from scheduling.model.regexes import regex
from scheduling.schedules.recurrence import Frequency

_RANGE = regex(r"(?:\*|(?=/)|(\w+)(?:-(\w+))?)(?:/([0-9]+))?", re.ASCII)
_SPECIAL_DATE = regex(r"(?:L(?:-([0-9]+))?|([0-9]+)(?=W))(W?)")
_NTH_WEEKDAY = regex(r"(\w+?)(?:L|#([1-5]))", re.ASCII)
_FROM_SUNDAY = (WEEKDAY_NAMES[-1], *WEEKDAY_NAMES[:-1])


class Field(NamedTuple):
    name: str
    unit: Frequency
    advice: str
    allowed: range
    every: range  # what * stands for
    names: tuple[str, ...] = ()  # of the allowed values, from the first


def _plain(name: str, unit: Frequency, advice: str, values: range, names: tuple[str, ...] = ()) -> Field:
    return Field(name, unit, advice, values, values, names)


SECONDS = _plain("second", Frequency.SECOND, "0 to 59", range(60))
MINUTES = _plain("minute", Frequency.MINUTE, "0 to 59", range(60))
HOURS = _plain("hour", Frequency.HOUR, "0 to 23", range(24))
DATES = _plain("day of the month", Frequency.DAY, "1 to 31, L, L-3, 15W, LW, * or ?", range(1, 32))
MONTHS = _plain("month", Frequency.MONTH, "1 to 12, or JAN to DEC", range(1, 13), MONTH_NAMES)
YEARS = _plain("year", Frequency.YEAR, "1970 to 2199, or *", range(1970, 2200))

# The dialects agree on all but the days of the week.
UNIX = Field("day of the week", Frequency.DAY, "0 to 7, SUN to SAT, FRIL, TUE#2 or *", range(8), range(7), _FROM_SUNDAY)
SPRING = UNIX._replace(every=range(1, 8))
QUARTZ = SPRING._replace(allowed=range(1, 8), advice="SUN to SAT, FRIL, TUE#2, * or ?")


class BadField(ValueError):
    def __init__(self, field: Field) -> None:
        super().__init__(f"Its {field.name} is wrong. Use {field.advice}.")


class LongStep(Exception):
    """A step that never fits its field, so that only the first value would ever match."""

    def __init__(self, field: Field, step: int) -> None:
        self.field, self.step = field, step


class Term(NamedTuple):
    first: int
    last: int  # less than `first` in a range that wraps
    step: int


def read_term(text: str, field: Field) -> Term:
    if not text or not (match := _RANGE.fullmatch(text)):
        raise BadField(field)
    low, high, step = match[1], match[2], int(match[3] or 1)
    first = _value(low, field) if low else field.every[0]
    last = _value(high, field) if high else first if low and not match[3] else max(first, field.every[-1])
    if step == 0 or (last < first and field is YEARS):
        raise BadField(field)
    if step > len(field.every):
        raise LongStep(field, step)
    return Term(first, last, step)


def read_numbers(text: str, field: Field) -> tuple[int, ...]:
    size, least = len(field.every), field.allowed[0]
    numbers: set[int] = set()
    for first, last, step in (read_term(each, field) for each in text.split(",")):
        numbers.update((n - least) % size + least for n in range(first, last + size * (last < first) + 1, step))
    return tuple(sorted(numbers))


def read_dates(text: str) -> tuple[frozenset[int], frozenset[int]]:
    """The days of the month, and those that stand for the nearest weekday. Negative ones count from the end."""
    exact: set[int] = set()
    nearest: set[int] = set()
    for term in text.split(","):
        if not (match := _SPECIAL_DATE.fullmatch(term)):
            exact.update(read_numbers(term, DATES))
            continue
        number = int(match[2]) if match[2] else -1 - int(match[1] or 0)
        if abs(number) not in DATES.allowed:
            raise BadField(DATES)
        (nearest if match[3] else exact).add(number)
    return frozenset(exact), frozenset(nearest)


def read_weekdays(text: str, field: Field) -> frozenset[tuple[int, int | None]]:
    """Weekdays counted from Monday, 0, each with its place in the month, or None for every one."""
    monday = field.allowed[1]
    weekdays: set[tuple[int, int | None]] = set()
    for term in text.split(","):
        if match := _NTH_WEEKDAY.fullmatch(term):
            weekdays.add(((_value(match[1], field) - monday) % 7, int(match[2] or -1)))
        else:
            # L alone is the last day of the week.
            weekdays.update(((n - monday) % 7, None) for n in read_numbers("SAT" if term == "L" else term, field))
    return frozenset(weekdays)


def _value(text: str, field: Field) -> int:
    if text.isdigit() and int(text) in field.allowed:
        return int(text)
    if (number := number_of(text, field.names)) is None:
        raise BadField(field)
    return field.allowed[number]
