"""The parts of a rule, checked as section 3.3.10 of RFC 5545 asks."""

import re
from dataclasses import replace
from datetime import date, datetime
from functools import lru_cache
from typing import Any, Self

from scheduling.model.classes import dataclass
from scheduling.model.dates import parse_end
from scheduling.model.errors import did_you_mean, quoted
from scheduling.schedules.instants import DAY, to_datetime
from scheduling.schedules.recurrence import Frequency
from scheduling.schedules.rules.lines import read_lines

_FREQUENCIES = {each.in_a_rule: each for each in Frequency}
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_WEEKDAY = re.compile(rf"([+-]?[0-9]{{1,2}})?({'|'.join(_WEEKDAYS)})")
_NUMBER = re.compile(r"[+-]?[0-9]{1,12}")
# Each with its field, and its least and greatest value. Those that count from the end too have no 0.
_LISTS = {
    "BYSECOND": ("seconds", 0, 60),
    "BYMINUTE": ("minutes", 0, 59),
    "BYHOUR": ("hours", 0, 23),
    "BYMONTHDAY": ("month_days", -31, 31),
    "BYYEARDAY": ("year_days", -366, 366),
    "BYWEEKNO": ("weeks", -53, 53),
    "BYMONTH": ("months", 1, 12),
    "BYSETPOS": ("positions", -366, 366),
}
_PARTS = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", *_LISTS)
_NOT_WITH = {
    "BYMONTHDAY": {"WEEKLY"},
    "BYYEARDAY": {"DAILY", "WEEKLY", "MONTHLY"},
    "BYWEEKNO": _FREQUENCIES.keys() - {"YEARLY"},
}


@dataclass(frozen=True, slots=True)
class Rule:
    frequency: Frequency
    interval: int = 1
    count: int | None = None
    until: datetime | None = None
    week_start: int = 0  # weekdays count from Monday, 0
    seconds: tuple[int, ...] = ()
    minutes: tuple[int, ...] = ()
    hours: tuple[int, ...] = ()
    weekdays: frozenset[tuple[int, int | None]] = frozenset()  # each with its place, or None for every one
    month_days: tuple[int, ...] = ()
    year_days: tuple[int, ...] = ()
    weeks: tuple[int, ...] = ()
    months: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()
    excluded: frozenset[date | datetime] = frozenset()

    def filled(self, start: int) -> Self:
        """With what it leaves out taken from the wall time at which it starts."""
        time, rank = to_datetime(start), list(Frequency).index(self.frequency)
        smaller = (("seconds", time.second), ("minutes", time.minute), ("hours", time.hour))[:rank]
        taken: dict[str, Any] = {name: getattr(self, name) or (value,) for name, value in smaller}
        if not (self.weekdays or self.month_days or self.year_days or self.weeks):
            if self.frequency is Frequency.WEEK:
                taken["weekdays"] = frozenset({(start // DAY % 7, None)})
            if self.frequency in (Frequency.MONTH, Frequency.YEAR):
                taken["month_days"] = (time.day,)
            if self.frequency is Frequency.YEAR:
                taken["months"] = self.months or (time.month,)
        return replace(self, **taken)


@lru_cache(maxsize=1024)
def parse_rule(text: str) -> Rule:
    lines = read_lines(text)
    parts = _by_name(lines.parts)
    if (frequency := parts.get("FREQ")) not in _FREQUENCIES:
        raise ValueError(f"It needs FREQ= and one of {', '.join(_FREQUENCIES)}.")
    for name, frequencies in _NOT_WITH.items():
        if name in parts and frequency in frequencies:
            raise ValueError(f"FREQ={frequency} does not take {name}. Remove it, or change FREQ.")
    if "COUNT" in parts and "UNTIL" in parts:
        raise ValueError("COUNT cannot be combined with UNTIL. Keep one.")
    if [name for name in parts if name.startswith("BY")] == ["BYSETPOS"]:
        raise ValueError("BYSETPOS picks from the times that other BY parts name. Add one, such as BYDAY.")
    if (week_start := parts.get("WKST", "MO")) not in _WEEKDAYS:
        raise ValueError(f"WKST must be one of {', '.join(_WEEKDAYS)}.")
    lists: dict[str, Any] = {
        field: tuple(sorted({_number(name, each, least, most) for each in parts[name].split(",")}))
        for name, (field, least, most) in _LISTS.items()
        if name in parts
    }
    return Rule(
        frequency=_FREQUENCIES[frequency],
        interval=_number("INTERVAL", parts.get("INTERVAL", "1"), 1, 9_999_999),
        count=_number("COUNT", parts["COUNT"], 1, 1_000_000_000) if "COUNT" in parts else None,
        until=parse_end(parts["UNTIL"]) if "UNTIL" in parts else None,
        week_start=_WEEKDAYS.index(week_start),
        weekdays=frozenset(_weekday(each, parts) for each in parts["BYDAY"].split(","))
        if "BYDAY" in parts
        else frozenset(),
        excluded=frozenset(lines.excluded),
        **lists,
    )


def _by_name(text: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for part in filter(None, text.split(";")):
        name, _, value = part.partition("=")
        if name not in _PARTS:
            hint = did_you_mean(name, _PARTS)
            raise ValueError(f"{quoted(name)} is not a part of a rule.{hint} Use {', '.join(_PARTS)}.")
        if name in parts:
            raise ValueError(f"{name} is given twice. Keep one.")
        parts[name] = value
    return parts


def _number(name: str, text: str, least: int, most: int) -> int:
    if _NUMBER.fullmatch(text) and least <= int(text) <= most and (int(text) or least == 0):
        return int(text)
    allowed = f"1 to {most}, or -1 to {least}" if least < 0 else f"{least} to {most:,}"
    raise ValueError(f"{name} cannot be {quoted(text)}. Use {allowed}.")


def _weekday(text: str, parts: dict[str, str]) -> tuple[int, int | None]:
    if not (match := _WEEKDAY.fullmatch(text)):
        raise ValueError(f"BYDAY cannot be {quoted(text)}. Use {', '.join(_WEEKDAYS)}, or a number first as in -1FR.")
    if match[1] and (parts["FREQ"] not in ("MONTHLY", "YEARLY") or "BYWEEKNO" in parts):
        raise ValueError(f"BYDAY={text} has a number, which needs FREQ=MONTHLY, or FREQ=YEARLY without BYWEEKNO.")
    most = 5 if parts["FREQ"] == "MONTHLY" or "BYMONTH" in parts else 53
    return _WEEKDAYS.index(match[2]), _number("The number in BYDAY", match[1], -most, most) if match[1] else None
