"""What other systems take in place of a cron expression, and the trigger to write for it here."""

import json
import re

from scheduling.model.errors import quoted
from scheduling.model.regexes import regex
from scheduling.schedules.recurrence import MAX_INTERVAL, Frequency

_INTERVAL = regex(
    r"rate ?\((.*)\)|@?every (.*)|(?:([0-9]{1,8})\.)?([0-9]{1,8}):([0-9]{1,2})(?::([0-9]{1,2})(?:\.[0-9]+)?)?",
    re.IGNORECASE,
)
_AMOUNT = regex(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])(?:ec|in|our|ay|eek|r|\b|(?=[0-9]))", re.IGNORECASE)
_AT = regex(r"at ?\((.{1,40})\)", re.IGNORECASE)
_SECONDS_IN = {
    Frequency.WEEK: 604_800,
    Frequency.DAY: 86_400,
    Frequency.HOUR: 3_600,
    Frequency.MINUTE: 60,
    Frequency.SECOND: 1,
}


def refuse_interval(text: str) -> None:
    """Refuses rate(5 minutes), @every 6h, 00:05:00 and at(...)."""
    if match := _AT.fullmatch(text):
        once = json.dumps({"type": "Once", "at": match[1], "timeZone": "UTC"})
        raise ValueError(f"{quoted(text)} is one time, not a cron expression. Use this trigger: {once}.")
    if not (match := _INTERVAL.fullmatch(text)):
        return
    if match[4] and not match[6] and int(match[4]) < 24:
        daily = f"{int(match[5])} {int(match[4])} * * *"
        raise ValueError(
            f"{quoted(text)} is not a cron expression. Use '{daily}' for that time each day, or a Recurrence."
        )
    if match[4]:
        days, hours, minutes, seconds = (int(each or 0) for each in match.groups()[2:])
        if hours > 23:
            remedy = as_recurrence(Frequency.HOUR, hours)
            raise ValueError(
                f"{quoted(text)} is an interval. A timer reads its {hours} as days, but you may mean hours. {remedy}"
            )
        seconds += 60 * (minutes + 60 * (hours + 24 * days))
    else:
        units = {unit[0].lower(): size for unit, size in _SECONDS_IN.items()}
        seconds = int(sum(float(number) * units[unit.lower()] for number, unit in _AMOUNT.findall(text)))
    remedy = "Use a Recurrence trigger, with a frequency and an interval."
    if seconds:
        unit, size = next((unit, size) for unit, size in _SECONDS_IN.items() if seconds % size == 0)
        remedy = as_recurrence(unit, seconds // size)
    raise ValueError(f"{quoted(text)} is an interval, not a cron expression. {remedy}")


def as_recurrence(frequency: Frequency, interval: int) -> str:
    trigger: dict[str, object] = {"type": "Recurrence", "recurrence": {"frequency": frequency, "interval": interval}}
    advice = "Use this trigger"
    if interval > MAX_INTERVAL[frequency]:
        rule = f"FREQ={frequency.in_a_rule};INTERVAL={min(interval, 9_999_999)}"
        trigger, advice = {"type": "RRule", "rule": rule}, "That is too long for a Recurrence. Use this trigger"
    return f"{advice}, with a startTime to say when it begins: {json.dumps(trigger)}."
