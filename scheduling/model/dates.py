"""Dates and times as people write them. One that could mean two days is refused."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone

from scheduling.model.base import shown
from scheduling.model.regexes import regex

# Far enough inside datetime's range that adding any allowed duration cannot overflow.
FIRST_YEAR, LAST_YEAR = 1900, 8999

MONTH_NAMES = tuple("January February March April May June July August September October November December".split())  # noqa: SIM905
WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
ISO_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}(:?[0-9]{2})?)?)?"
OFFSET = r"(?P<sign>[+\u2212-]) ?(?P<hours>[0-9]{1,2})(?::?(?P<minutes>[0-5][0-9]))?"

_ISO = regex(rf"{ISO_TIME}|[0-9]{{8}}(T[0-9]{{4}}([0-9]{{2}})?Z?)?")
_DAY = r"(?P<day>\d\d?)(?:ST|ND|RD|TH)?"
_DATES = (
    r"(?P<year>\d{4})[-/. ](?P<month>\d\d?|[A-Z]+)[-/. ](?P<day>\d\d?)",
    r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]",
    _DAY + r"(?: OF |\. |[-/ ])?(?P<month>[A-Z]+)(?:[.,]? |[-/])?(?P<year>\d{4})",
    r"(?P<month>[A-Z]+)(?:\.? |[-/])" + _DAY + r"(?:, ?|[-/ ])(?P<year>\d{4})",
    r"(?P<one>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d{4})",
)
_WEEKDAY = r"(?:(?P<weekday>[A-Z]+),? )?"
_CLOCK = (
    r"(?:(?:,? AT |,? |T)(?P<hour>\d\d?)(?=:| ?[AP])(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<part>\d+))?)?)?"
    rf"(?: ?(?P<half>[AP])\.?M\.?)? ?(?P<utc>Z|UTC|GMT)?(?:{OFFSET})?)?"
    r"(?:(?<=[+-]\d{4}) \([^()]*\))?"  # JavaScript ends with the zone's name, after its offset
)
_ZONE_AFTER = regex(r":[0-9]{2}(?:Z| ?[AP]M)?[ \[]([A-Z][A-Z_/]+)\]?$")


def parse_time(value: object, *, first_year: int = FIRST_YEAR) -> datetime:
    """A date and time. It is naive if it was written without Z or an offset."""
    text = _plain(value)
    try:
        found = datetime.fromisoformat(text) if _ISO.fullmatch(text) else _spelt_out(text)
    except ValueError as error:
        raise ValueError(f"{shown(value)} is not a real time: {error}.") from None
    if found is None and (zone := _ZONE_AFTER.search(text)) and zone[1] not in ("AM", "PM", "UTC", "GMT"):
        raise ValueError(f"{shown(value)} ends with a zone's name. Give that as timeZone, or end with an offset.")
    if found is None:
        raise ValueError(
            "It must be a time with the year first or the month by name, such as 2027-01-31T09:00:00Z or"
            f" 31 January 2027 09:00, not {shown(value)}."
        )
    if found.year < first_year:
        raise ValueError(f"{shown(value)} is too long ago. Use the year {first_year} or later.")
    return found


def parse_instant(value: object) -> datetime:
    """A time with Z or an offset, in UTC."""
    found = parse_time(value)
    if found.tzinfo is None:
        raise ValueError(f"{shown(value)} could be in any time zone. End it with Z or an offset: {found.isoformat()}Z.")
    if found.year > LAST_YEAR:
        raise ValueError(f"{shown(value)} is too far ahead. Use the year {LAST_YEAR} or earlier.")
    return found.astimezone(UTC)


def parse_end(value: object) -> datetime:
    """As parse_time, but a date alone is that day's last moment."""
    found = parse_time(value)
    return found if has_time_of_day(value) else datetime.combine(found, time.max).replace(fold=1)


def is_end_of_day(end: datetime) -> bool:
    """Whether parse_end made this of a date alone."""
    return end.fold == 1 and end.time() == time.max


def parse_date(value: object) -> date:
    found = parse_time(value)
    if found.hour or found.minute or found.second:
        raise ValueError(f"{shown(value)} has a time of day. Give the date alone: {found.date()}.")
    return found.date()


def has_time_of_day(value: object) -> bool:
    return bool(re.search(r":|[0-9]T[0-9]|[0-9] ?[AP]\.?M", _plain(value)))


def number_of(word: str, names: Sequence[str]) -> int | None:
    """The place of the only name that begins with this word, in capitals, of two letters or more."""
    places = [place for place, name in enumerate(names) if name.upper().startswith(word)]
    return places[0] if len(places) == 1 and len(word) > 1 else None


def read_offset(match: re.Match[str]) -> timedelta:
    """The offset from UTC that the pattern OFFSET found."""
    size = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
    return size if match["sign"] == "+" else -size


def _plain(value: object) -> str:
    text = value.isoformat() if isinstance(value, date) else value
    return " ".join(text.upper().split()) if isinstance(text, str) else ""


def _spelt_out(text: str) -> datetime | None:
    # A text can have the shape of two forms: in "March 4th, 2027", one takes "th" for the month.
    matches = filter(None, (re.fullmatch(_WEEKDAY + form + _CLOCK, text, re.ASCII) for form in _DATES))
    if not (found := next(((match, day) for match in matches if (day := _day(match.groupdict()))), None)):
        return None
    match, day = found
    if match["weekday"] and (weekday := number_of(match["weekday"], WEEKDAY_NAMES)) != day.weekday():
        if weekday is None:
            return None
        raise ValueError(f"that day is a {WEEKDAY_NAMES[day.weekday()]}")
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("the hour before AM or PM must be from 1 to 12")
        hour = hour % 12 + 12 * (match["half"] == "P")
    zone = timezone(read_offset(match)) if match["utc"] or match["sign"] else None
    return datetime.combine(day, time(hour, minute, second, int((match["part"] or "").ljust(6, "0")[:6])), zone)


def _day(parts: dict[str, str]) -> date | None:
    if "one" in parts:
        month, day = sorted((int(parts["one"]), int(parts["other"])))
        return date(int(parts["year"]), month, day) if day > 12 or day == month else None
    if parts["month"].isdigit():
        return date(int(parts["year"]), int(parts["month"]), int(parts["day"]))
    place = number_of(parts["month"], MONTH_NAMES)
    return None if place is None else date(int(parts["year"]), place + 1, int(parts["day"]))
