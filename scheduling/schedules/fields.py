"""Field types for weekdays, time zones and ranges of dates."""

from datetime import date
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator, WithJsonSchema

from scheduling.model.choices import Choice
from scheduling.model.dates import parse_date
from scheduling.model.errors import quoted
from scheduling.model.fields import as_list
from scheduling.model.judging import judge
from scheduling.model.regexes import regex
from scheduling.schedules.instants import to_day
from scheduling.schedules.zones import zone_name

_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_BETWEEN_DATES = regex(r"\.\.| - |\u2013| to ")  # what people write in place of ISO 8601's slash


class Weekday(Choice):
    MONDAY = "Monday"
    TUESDAY = "Tuesday"
    WEDNESDAY = "Wednesday"
    THURSDAY = "Thursday"
    FRIDAY = "Friday"
    SATURDAY = "Saturday"
    SUNDAY = "Sunday"

    def spellings(self) -> tuple[str, ...]:
        return self.lower(), self[:3].lower()

    @property
    def number(self) -> int:
        """As date.weekday(): Monday is 0."""
        return WEEK.index(self)


WEEK = tuple(Weekday)
ZoneName = Annotated[str, AfterValidator(judge(zone_name))]
Weekdays = Annotated[
    tuple[Weekday, ...], BeforeValidator(as_list), AfterValidator(lambda days: tuple(d for d in WEEK if d in days))
]


class DateRange(NamedTuple):
    """Both ends are included, and are the same for a single date."""

    first: date
    last: date

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}/{self.last}"

    @property
    def days(self) -> range:
        return range(to_day(self.first), to_day(self.last) + 1)


def _read_range(value: object) -> DateRange:
    if isinstance(value, DateRange):
        return value
    pieces = _BETWEEN_DATES.sub("/", value).split("/") if isinstance(value, str) else []
    if not pieces or len(pieces) % 2:  # a date may hold two slashes of its own
        return DateRange(*[parse_date(value)] * 2)
    half = len(pieces) // 2
    first, last = (parse_date("/".join(each)) for each in (pieces[:half], pieces[half:]))
    if last < first:
        raise ValueError(f"{quoted(value)} ends before it begins. Write the earlier date first.")
    return DateRange(first, last)


def _as_dates(value: object) -> list[object]:
    """As `as_list`, but the commas in "Thursday, March 4, 2027" part nothing."""
    items = value if isinstance(value, list | tuple) else [value]
    return as_list([_INNER_COMMA.sub(" ", item) if isinstance(item, str) else item for item in items])


_INNER_COMMA = regex(r"(?<=[A-Za-y]),|,(?= ?[0-9]{4} *(?:,|/ ?[A-Za-z]|$))")
DateRanges = Annotated[
    tuple[
        Annotated[
            DateRange,
            PlainValidator(_read_range),
            PlainSerializer(str, when_used="json"),
            WithJsonSchema(
                {"type": "string", "pattern": f"^{_DATE}(/{_DATE})?$", "examples": ["2027-12-20/2028-01-02"]}
            ),
        ],
        ...,
    ],
    BeforeValidator(_as_dates),
    AfterValidator(lambda ranges: tuple(sorted(set(ranges)))),
]
