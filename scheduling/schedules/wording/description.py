"""A schedule in a sentence."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from scheduling.model.dates import MONTH_NAMES, WEEKDAY_NAMES, is_end_of_day
from scheduling.schedules.cron.expressions import Cron
from scheduling.schedules.instants import DAY, MINUTE, SECOND, place, to_date
from scheduling.schedules.layout import Layout
from scheduling.schedules.options import Calendar, OnDayOff
from scheduling.schedules.patterns import cron_pattern, listed_weekdays
from scheduling.schedules.recurrence import STEPS, Frequency, Recurrence
from scheduling.schedules.wording import words
from scheduling.schedules.wording.words import amount, length, listing, moment, numbered, ordinals

if TYPE_CHECKING:
    from scheduling.schedules.rules.parts import Rule


def describe(layout: Layout) -> str:
    trigger, bounds = layout.trigger, layout.bounds
    if trigger.type == "Request":
        return "When requested"
    if trigger.type == "Once":
        return f"Once, on {moment(layout.anchor.wall)} ({layout.zone_name or 'UTC'})"
    text = _repetition(layout)
    if layout.end:
        wall = place(layout.end, layout.zone)[1]
        text += (
            f", until the end of {words.full_date(wall)}" if is_end_of_day(layout.end) else f", until {moment(wall)}"
        )
    if layout.walls or layout.end:
        text += f" ({layout.zone_name or 'UTC'})"
    if trigger.type == "SlidingWindow":
        text = f"a window {text}"
        if trigger.inputs and (delay := trigger.inputs.delay):
            text += f", run {length(round(delay.total_seconds() * SECOND))} after it ends"
    if trigger.type == "Http":
        text = f"polls {text}"
    text += _days_off(layout)
    if bounds and bounds.count:
        text += f", for {amount(bounds.count, 'run')}"
    return text[0].upper() + text[1:]


def _repetition(layout: Layout) -> str:
    if layout.trigger.type == "Cron":
        return "; and ".join(map(_cron, layout.trigger.crons))
    if layout.rule:
        return _rule(layout.rule, layout.anchor.wall)
    assert layout.recurrence is not None
    text = every(layout.recurrence.frequency, layout.recurrence.interval)
    if (pattern := layout.pattern) is None:
        return text
    return _with_times(text + _days(layout.recurrence, layout.anchor.wall // DAY), pattern.hours, pattern.minutes)


def every(frequency: Frequency, interval: int) -> str:
    return f"every {amount(interval, frequency.lower()).removeprefix('1 ')}"


def _with_times(days: str, hours: Sequence[int], minutes: Sequence[int]) -> str:
    times = words.times_of_day(hours, minutes)
    return f"{days} {times}" if times.startswith("at") else f"{days}, {times}"


def _days(recurrence: Recurrence, anchor_day: int) -> str:
    frequency, schedule, date = recurrence.frequency, recurrence.schedule, to_date(anchor_day)
    if frequency is Frequency.DAY:
        return ""
    if frequency is Frequency.WEEK:
        return f" on {listing(words.ranges(listed_weekdays(recurrence, anchor_day), WEEKDAY_NAMES.__getitem__))}"
    if frequency is Frequency.YEAR:
        return f" on {date.day} {MONTH_NAMES[date.month - 1]}"
    if schedule and schedule.working_days:
        return f" on the {ordinals(schedule.working_days)} working day"
    if schedule and schedule.monthly_occurrences:
        return f" on {listing(words.weekdays(schedule.nths, 'every '))}"
    return (
        f" on the {listing(words.month_days(schedule.month_days if schedule and schedule.month_days else [date.day]))}"
    )


def _cron(cron: Cron) -> str:
    times = words.times_of_day(cron.hours, cron_pattern(cron).minutes)
    nearest = [
        "last weekday" if number == -1 else f"weekday nearest the {words.month_days([number])[0]}"
        for number in sorted(cron.nearest_days)
    ]
    dates = f"the {listing(words.month_days(cron.month_days) + nearest)}"
    weekdays = words.weekdays(cron.weekdays)
    if (any if cron.either_day else all)((cron.any_date, cron.any_weekday)):
        days = " every day" if times.startswith("at") and " past " not in times else ""
    elif cron.any_date:
        days = f" on {listing(weekdays)}" + " of the month" * any(nth for _, nth in cron.weekdays)
    elif cron.any_weekday:
        days = f" on {dates} of the month"
    elif cron.either_day:
        days = f" on {dates} of the month, and also on {listing(words.weekdays(cron.weekdays, 'every '))}"
    else:
        days = f" on {dates} of the month, but only if that is {listing(weekdays, 'or')}"
    months = f", in {words.months(cron.months)}" if len(cron.months) < 12 else ""
    years = f", in {listing(words.ranges(cron.years, str))}" if cron.years else ""
    return times + days + months + years


def _rule(rule: "Rule", start: int) -> str:
    text = every(rule.frequency, rule.interval)
    if rule.months:
        text += f" in {words.months(rule.months)}"
    if rule.weeks:
        text += f" in the {ordinals(rule.weeks)} week of the year"
    days = [f"the {ordinals(rule.year_days)} day of the year"] if rule.year_days else []
    each_month = " of each month" * (rule.frequency is Frequency.YEAR and not rule.months)
    days += [f"the {listing(words.month_days(rule.month_days))}{each_month}"] if rule.month_days else []
    # "Every month on Monday" would read as one run a month.
    several = rule.frequency in (Frequency.MONTH, Frequency.YEAR) and not (days or rule.weeks or rule.positions)
    days += (
        [listing(words.weekdays(rule.weekdays, "every " * several), "or" if days else "and")] if rule.weekdays else []
    )
    if days or rule.weeks:
        text += f" on {' if that is '.join(days) or 'every day'}"
    if rule.frequency in STEPS:
        for word, unit, numbers in (("in", "hour", rule.hours), ("at", "minute", rule.minutes)):
            text += f" {word} {numbered(unit, numbers)}" if numbers else ""
        shown = any(rule.seconds) or (rule.seconds and rule.frequency is Frequency.SECOND)
        text += f" at {numbered('second', rule.seconds)}" if shown else ""
    else:
        past = [minute * MINUTE + second * SECOND for minute in rule.minutes for second in rule.seconds if second < 60]
        text = _with_times(text, rule.hours, past) if past else text
    if rule.positions:
        text += f", but only the {ordinals(rule.positions)} of these in each {rule.frequency.lower()}"
    if rule.count:
        text += f", {amount(rule.count, 'time')} from {words.full_date(start)}"
    if rule.excluded:
        text += f", less {amount(len(rule.excluded), 'exception')}"
    return text


def _days_off(layout: Layout) -> str:
    if layout.days_off is None:
        return ""
    calendar = layout.options.calendar or Calendar()
    weekend = layout.days_off.weekend(to_date(layout.anchor.wall // DAY).year)
    kinds = ["weekends"] if weekend == [5, 6] else [f"{WEEKDAY_NAMES[day]}s" for day in weekend]
    if calendar.holidays:
        kinds.append(f"{calendar.holidays} holidays")
    if calendar.exclude:
        kinds.append(amount(len({day for each in calendar.exclude for day in each.days}), "excluded date"))
    if not kinds:
        return ""
    if layout.shift is not layout.days_off:
        return f", not counting {listing(kinds)}"
    if calendar.on_day_off is OnDayOff.SKIP:
        return f", except on {listing(kinds)}"
    return f", moved from {listing(kinds)} to the {calendar.on_day_off.lower()} working day"
