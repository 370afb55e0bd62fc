"""A whole cron expression: which dialect it is in, and the days and times that it names."""

import re
from contextlib import suppress
from dataclasses import field
from functools import lru_cache

from scheduling.model.choices import Choice
from scheduling.model.classes import dataclass
from scheduling.model.errors import quoted
from scheduling.model.regexes import regex
from scheduling.schedules.cron import terms
from scheduling.schedules.cron.intervals import as_recurrence, refuse_interval
from scheduling.schedules.cron.terms import QUARTZ, SPRING, UNIX, BadField, Field, LongStep

_SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_SHAPE = (
    "Use five fields (minute, hour, day of the month, month, day of the week), six with seconds first,"
    f" seven with a year last, or one of {', '.join(_SHORTHANDS)}."
)
_ORDER = "Six or seven fields begin with seconds, unless they are inside cron(...)."
_ZONE = regex(r"(?:CRON_)?TZ=(\S+) (.*)", re.IGNORECASE)
_WRAPPED = regex(r"cron ?\( ?(.*?) ?\)", re.IGNORECASE)
_YEAR = regex(r"(19|2[01])[0-9]{2}")


class DayMatch(Choice):
    """Which of the two day fields a date must match."""

    BOTH = "Both"
    EITHER = "Either"


@dataclass(frozen=True, slots=True)
class Cron:
    """Days of the month are negative when counted from its end. Weekdays count from Monday, 0."""

    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    month_days: frozenset[int]
    nearest_days: frozenset[int]  # each stands for the nearest day of its month from Monday to Friday
    months: tuple[int, ...]
    weekdays: frozenset[tuple[int, int | None]]  # each with its place in the month, or None for every one
    years: tuple[int, ...]  # empty for all
    either_day: bool
    lists_weekdays: bool
    written: tuple[str, ...] = field(compare=False)  # its seven fields, with * for ?
    like_a_timer: bool = field(compare=False)  # it has the form of an Azure Functions timer

    @property
    def any_date(self) -> bool:
        return self.month_days.issuperset(range(1, 32))

    @property
    def any_weekday(self) -> bool:
        return sum(nth is None for _, nth in self.weekdays) == 7


def tidy_cron(expression: str) -> tuple[str | None, str]:
    """The zone that is written before an expression, and the expression in its clean form."""
    # Quotes come along from YAML and code, and long dashes from documents.
    zone, text = None, " ".join(re.sub("[\"'`]", "", expression).replace("\u2013", "-").split())
    text = re.sub(r", (?=\w)", ",", text).replace(" - ", "-")
    if match := _ZONE.fullmatch(text):
        zone, text = match.groups()
    if match := _WRAPPED.fullmatch(text):
        return zone, f"cron({match[1].upper()})"
    refuse_interval(text)
    return zone, text.lower() if text.startswith("@") else text.upper()


@lru_cache(maxsize=1024)
def parse_cron(expression: str, days: DayMatch | None = None) -> Cron:
    try:
        return _parse(_SHORTHANDS.get(expression.lower(), expression), days)
    except BadField as error:
        counted = len(expression.split()) > 5 and not _WRAPPED.fullmatch(expression)
        shape = f" {_ORDER}" if counted else ""  # the fields may not be those that its author meant
        raise ValueError(f"{quoted(expression)} is not a cron expression. {error}{shape}") from None
    except LongStep as error:
        raise ValueError(
            f"In {quoted(expression)}, the step of the {error.field.name} is longer than the field, which cron cannot"
            f" do. {as_recurrence(error.field.unit, error.step)}"
        ) from None


def _parse(text: str, days: DayMatch | None) -> Cron:
    wrapped = _WRAPPED.fullmatch(text)
    given = (wrapped[1] if wrapped else text).upper().split()
    if not 5 <= len(given) <= 7:
        raise ValueError(f"{quoted(text)} is not a cron expression. {_SHAPE}")
    # With seconds first, those two places hold the hour and the month, which take no question mark.
    year_last = len(given) == 6 and bool(wrapped or "?" in (given[2], given[4]) or _YEAR.match(given[5]))
    fields = ["0"] * (len(given) == 5 or year_last) + given
    second, minute, hour, date, month, weekday, year = [*fields, "*"][:7]
    date, weekday = ("*" if each == "?" else each for each in (date, weekday))
    if days is None:
        # As in Debian cron, where even */2 makes both fields count.
        either = len(given) == 5 and not date.startswith("*") and not weekday.startswith("*")
    else:
        either = days is DayMatch.EITHER and "*" not in (date, weekday)
    dialects = _dialects(len(given), has_year=len(fields) == 7, wrapped=bool(wrapped), open_day="?" in given)
    return Cron(
        terms.read_numbers(second, terms.SECONDS),
        terms.read_numbers(minute, terms.MINUTES),
        terms.read_numbers(hour, terms.HOURS),
        *terms.read_dates(date),
        terms.read_numbers(month, terms.MONTHS),
        _weekdays(weekday, dialects),
        years=() if year == "*" else terms.read_numbers(year, terms.YEARS),
        either_day=either,
        lists_weekdays=not weekday.startswith("*"),
        written=(second, minute, hour, date, month, weekday, year),
        like_a_timer=len(given) == 6 and dialects == (UNIX,),
    )


def _dialects(length: int, *, has_year: bool, wrapped: bool, open_day: bool) -> tuple[Field, ...]:
    """The ways to number weekdays in the systems that take an expression of this form."""
    if has_year:
        return (QUARTZ,) if wrapped or open_day else (SPRING, QUARTZ)
    return (SPRING, QUARTZ) if wrapped or (open_day and length == 6) else (UNIX,)


def _weekdays(text: str, dialects: tuple[Field, ...]) -> frozenset[tuple[int, int | None]]:
    readings = set()
    for dialect in dialects:
        with suppress(BadField):
            readings.add(terms.read_weekdays(text, dialect))
    if not readings:
        raise BadField(dialects[0])
    if len(readings) > 1:
        raise ValueError(
            f"The day of the week {quoted(text)} is ambiguous: 1 is Sunday in Quartz and EventBridge, and Monday"
            " elsewhere. Write each day's name: SUN, MON, TUE, WED, THU, FRI or SAT, as in MON-FRI, TUE#2 or FRIL."
        )
    return readings.pop()
