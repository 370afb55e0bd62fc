"""Notes on what surprises people about a schedule."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from scheduling.schedules.cron import terms
from scheduling.schedules.cron.expressions import Cron
from scheduling.schedules.grids.base import Union
from scheduling.schedules.grids.daylight import changes
from scheduling.schedules.holidays import last_known_year
from scheduling.schedules.instants import DAY, HOUR, MICROSECOND, to_date, to_wall
from scheduling.schedules.layout import Layout
from scheduling.schedules.recurrence import STEPS, Frequency, Recurrence
from scheduling.schedules.wording import words
from scheduling.schedules.wording.words import amount, clock, length, listing, moment, ordinal

if TYPE_CHECKING:
    from scheduling.schedules.rules.parts import Rule

_LOOKAHEAD = 366 * DAY
_HOLIDAY_LOOKAHEAD = 10 * _LOOKAHEAD


def creation_note(layout: Layout, present: int, *, at_once: bool, owed_windows: int) -> str | None:
    """What happens the moment the job is created."""
    if at_once and layout.recurrence and layout.recurrence.schedule:
        return "No startTime is given, so the job also runs once when it is created."
    if at_once:
        return "No startTime is given, so the job first runs when it is created, and counts its intervals from then."
    if owed_windows:
        windows = "1,000 or more past windows" if owed_windows >= 1_000 else amount(owed_windows, "past window")
        return f"startTime has passed, so {windows} will run at once, oldest first."
    if layout.trigger.type == "Once" and layout.anchor.instant < present:
        return "The trigger's time has passed, so the job runs as soon as it is created."
    return None


def lasting_notes(layout: Layout, since: int, until: int) -> list[str]:
    """What holds for the occurrences from `since` to `until`."""
    notes = list(_on_recurrence(layout.recurrence, layout, since)) if layout.recurrence else []
    trigger, bounds, written, zone = layout.trigger, layout.bounds, layout.start, layout.zone_name
    if trigger.type == "Cron":
        notes += dict.fromkeys(note for cron in trigger.crons for note in _on_cron(cron, told=bool(trigger.days)))
    if trigger.type == "RRule" and layout.rule:
        from scheduling.schedules.rules.parts import parse_rule

        notes += _on_rule(parse_rule(trigger.rule), layout.rule, layout)
    notes += _on_zone(zone or "")
    offset = written.utcoffset() if written else None
    if offset is not None and offset // MICROSECOND != layout.anchor.wall - layout.anchor.instant:
        key, ending = "startTime" if bounds else "'at'", "an offset" if offset else "Z"
        if zone:
            notes.append(
                f"{key} ends in {ending}, so it means {moment(layout.anchor.wall)} in {zone}."
                " For the time as written in that zone, leave out the Z or the offset."
            )
        elif layout.walls:
            notes.append("startTime has an offset but no timeZone is given, so days and hours are those of UTC.")
    elif written and not layout.walls and (landed := to_wall(layout.anchor.instant, layout.zone)) != layout.anchor.wall:
        notes.append(f"Clocks go forward past {moment(layout.anchor.wall)}, so that time means {clock(landed)}.")
    if layout.walls:
        notes += _on_clock_changes(layout, since, min(until, since + _LOOKAHEAD))
    if layout.options.calendar and (region := layout.options.calendar.holidays):
        last = layout.anchor.instant if trigger.type == "Once" else since + _HOLIDAY_LOOKAHEAD
        if to_date(min(last, until) // DAY).year > (year := last_known_year(region)):
            notes.append(
                f"The holidays of {region} are known in full only to the end of {year}, so later ones may count as"
                " working days. List them in calendar.exclude, or upgrade the holidays package."
            )
    return notes


def _on_recurrence(recurrence: Recurrence, layout: Layout, since: int) -> Iterator[str]:
    schedule, frequency, wall = recurrence.schedule, recurrence.frequency, layout.anchor.wall
    source = "startTime" if recurrence.start_time else "the time when the job is created"
    if schedule and not schedule.hours:
        yield f"No hours are given, so the hour ({wall % DAY // HOUR}) comes from {source}."
    if schedule and not schedule.minutes and (wall % HOUR or not recurrence.start_time):
        minute, _, second = clock(wall)[3:].partition(":")
        taken = f"minute ({minute}) and second ({second}) come" if second else f"minute ({minute}) comes"
        yield f"No minutes are given, so the {taken} from {source}."
    if schedule and (schedule.month_days or schedule.monthly_occurrences):
        yield from _on_rare_days(schedule.month_days, schedule.nths, "-1")
    elif schedule and schedule.working_days:
        if rare := [number for number in schedule.working_days if abs(number) > 19]:
            yield (
                f"A month with no {words.ordinals(rare)} working day has no run for it. "
                "For the last working day, use -1."
            )
    elif frequency in (Frequency.MONTH, Frequency.YEAR):
        date = to_date(wall // DAY)
        if date.day > 28 and (frequency is Frequency.MONTH or date.month == 2):
            yield f"In a month with no {ordinal(date.day)}, the job runs on the last day."
    whole_days = frequency in STEPS and STEPS[frequency] * recurrence.interval % DAY == 0
    if whole_days and any(changes(layout.zone, since, since + _LOOKAHEAD)):
        yield (
            f"Frequency {frequency} counts elapsed time, so the local time shifts with daylight saving. "
            "Frequency Day keeps the local time."
        )


def _on_rare_days(numbers: Collection[int], nths: Collection[tuple[int, int | None]], last: str) -> Iterator[str]:
    rare = [f"the {text}" for text in words.month_days([number for number in numbers if abs(number) > 28])]
    rare += words.weekdays([(day, nth) for day, nth in nths if nth in (5, -5)])
    if rare:
        yield f"Some months lack {listing(rare)}, and have no run for it. For the last one in each month, use {last}."


def _on_cron(cron: Cron, *, told: bool) -> Iterator[str]:
    second, minute, hour, date, month, *_ = cron.written
    if not told and not (cron.any_date or cron.any_weekday):
        if cron.either_day:
            yield 'A date that matches either day field runs, as in Debian cron. To require both, set "days": "Both".'
        else:
            yield 'A date runs only if it matches both day fields. For either one, set "days": "Either".'
    for text, field, whole in (
        (second, terms.SECONDS, "minute"),
        (minute, terms.MINUTES, "hour"),
        (hour, terms.HOURS, "day"),
        (date, terms.DATES, "month"),
        (month, terms.MONTHS, "year"),
    ):
        step = int(match[1]) if (match := re.fullmatch(r"[*01]?/([0-9]+)", text)) else 1
        if len(field.every) % step:
            yield (
                f"The step in {text} starts again in each {whole}, so the runs are not always"
                f" {amount(step, field.unit.lower())} apart. For even gaps, use a Recurrence."
            )
    if cron.like_a_timer and (backward := next(_backward_ranges(cron), None)):
        yield (
            f"{backward} wraps around the end of its field. An Azure Functions timer swaps the ends of such a range,"
            " so it ran at other times."
        )
    if not re.search("[-*/]", date):
        yield from _on_rare_days(
            cron.month_days | cron.nearest_days if len(cron.months) == 12 else (), cron.weekdays, "L"
        )


def _backward_ranges(cron: Cron) -> Iterator[str]:
    fields = (terms.SECONDS, terms.MINUTES, terms.HOURS, terms.DATES, terms.MONTHS, terms.UNIX)
    for text, field in zip(cron.written, fields, strict=False):
        for written in text.split(","):
            if (
                "-" in written
                and not written.startswith("L")
                and (term := terms.read_term(written, field)).first > term.last
            ):
                yield written


def _on_rule(written: "Rule", filled: "Rule", layout: Layout) -> Iterator[str]:
    from scheduling.schedules.rules.walls import RuleWalls

    wall = layout.anchor.wall
    if layout.start is None and (filled.interval > 1 or replace(filled, seconds=written.seconds) != written):
        yield f"No startTime is given, so what the rule leaves out comes from the job's creation, {moment(wall)}."
    if layout.start and layout.walls and not written.excluded and layout.walls.after(wall - 1) != wall:
        yield f"The rule does not match its own start, {moment(wall)}, so the job does not run then."
    if isinstance(part := layout.parts[0], RuleWalls) and (idle := part.idle_exclusions()):
        yield (
            f"The rule has no occurrence on {moment(idle[0])}, so that EXDATE drops nothing. To drop the whole day,"
            " give the date alone."
        )
    if filled.frequency is Frequency.MONTH and not filled.positions:
        yield from _on_rare_days(filled.month_days, filled.weekdays, "-1")


def _on_zone(name: str) -> Iterator[str]:
    if match := re.fullmatch(r"Etc/GMT([+-])([1-9][0-9]?)", name):
        way, sign = ("behind", "-") if match[1] == "+" else ("ahead of", "+")
        yield (
            f"{name} is {amount(int(match[2]), 'hour')} {way} UTC: such names have the opposite sign. It is the"
            f" same as UTC{sign}{match[2]}, and has no daylight saving."
        )
    elif name == "GMT" or name.startswith(("UTC+", "UTC-")):
        yield f"{name} is a fixed offset, with no daylight saving. For local time, use a name like Europe/London."


def _on_clock_changes(layout: Layout, since: int, until: int) -> Iterator[str]:
    walls = layout.shifted(Union([part for part in layout.parts if not part.hourly]))
    for at, before, after in changes(layout.zone, since - 2 * HOUR, until):
        # The wall times that are left out or repeated.
        start, size = at + min(before, after), abs(after - before)
        wall = walls.after(start - 1)
        if wall is None or wall >= start + size or not since <= wall - before <= until:
            continue
        if after > before:
            yield f"Clocks go forward by {length(size)}, so the run on {moment(wall)} moves to {clock(wall + size)}."
        else:
            yield f"Clocks go back by {length(size)}, so {moment(wall)} comes twice. The job runs the first time."
