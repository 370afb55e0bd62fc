"""When a job runs: the occurrences of its trigger under its options. It keeps no state between questions."""

from copy import copy
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import sha256
from typing import Self

from scheduling.model.classes import dataclass
from scheduling.model.errors import InvalidInput
from scheduling.model.fields import format_duration
from scheduling.model.times import format_time
from scheduling.schedules.grids.spans import Spans
from scheduling.schedules.instants import (
    DAY,
    EARLIEST,
    HOUR,
    LATEST,
    MICROSECOND,
    MINUTE,
    ORIGIN,
    place,
    to_date,
    to_datetime,
    to_instant,
    to_month,
    to_wall,
)
from scheduling.schedules.layout import Layout
from scheduling.schedules.nominal import NominalTimes, nominal_times
from scheduling.schedules.options import Missed, OnDayOff, Options
from scheduling.schedules.triggers import AnyTrigger

_FORGIVENESS = MINUTE  # for a client whose "now" has passed by the time its request arrives
_FURTHEST_ONCE = 49  # years
_MEAN_LENGTHS = {"Day": DAY, "Week": 7 * DAY, "Month": 146_097 * DAY // 4_800, "Year": 146_097 * DAY // 400}
_PERIODS = {"day": to_date, "week": lambda day: day // 7, "month": to_month, "year": lambda day: to_date(day).year}


@dataclass(frozen=True, slots=True)
class Occurrence:
    time: datetime
    window_start: datetime | None = None
    counts: bool = True  # toward the trigger's `count`


class Timetable:
    """Takes aware times and gives UTC ones. Counting runs against `count` is left to the caller.

    Refusals have paths from the job down. Making one refuses a calendar that does not suit the trigger.
    """

    def __init__(self, trigger: AnyTrigger, options: Options, created: datetime, job_id: str = "") -> None:
        self.layout = layout = Layout(trigger, options, created)
        self.trigger, self.options, self.zone = trigger, options, layout.zone
        self.count = layout.bounds.count if layout.bounds else None
        self.delay = (trigger.type == "SlidingWindow" and trigger.inputs and trigger.inputs.delay) or timedelta()
        self.postponement = self.delay + _share(options.jitter, job_id) if options.jitter else self.delay
        self._grid = layout.grid
        self.nominals: Spans | None = None  # set by `only`
        self._windows = trigger.type == "SlidingWindow"
        self.floor = max(layout.anchor.instant, to_instant(options.not_before) if options.not_before else EARLIEST)
        self.ceiling = min(place(layout.end, layout.zone)[0], LATEST) if layout.end else LATEST
        self._check_calendar()

    def next_after(self, instant: datetime) -> datetime | None:
        """The time of the first occurrence strictly after `instant`."""
        found = self._after(to_instant(instant))
        return None if found is None else to_datetime(found)

    def after(self, instant: datetime) -> Occurrence | None:
        return self._occurrence(self._after(to_instant(instant)))

    def latest(self, instant: datetime) -> datetime | None:
        """The time of the last occurrence at or before `instant`."""
        until = min(to_instant(instant), self.ceiling)
        found = self._grid.latest(self.floor, until) if until >= self.floor else None
        return None if found is None else to_datetime(found)

    def count_between(self, start: datetime, stop: datetime, most: int) -> int:
        """How many occurrences lie from `start` up to but not including `stop`, or `most` if that is fewer."""
        begin, end = max(to_instant(start), self.floor), min(to_instant(stop), self.ceiling + 1)
        return self._grid.count(begin, end, most) if begin < end else 0

    def first(self, now: datetime, *, on_creation: bool, paused: bool = False) -> Occurrence | None:
        """Where a job begins: when it is created, or else when it is resumed or given this trigger."""
        present, anchor = to_instant(now), self.layout.anchor.instant
        if self.trigger.type == "Once" or (self._windows and on_creation and self.layout.start):
            return self._occurrence(self._after(EARLIEST))
        if on_creation and not paused:
            if self._runs_on_creation():
                return self._occurrence(anchor, counts=not (self.layout.recurrence and self.layout.recurrence.schedule))
            if self.layout.start and present - _FORGIVENESS <= anchor <= present and self._after(anchor - 1) == anchor:
                return self._occurrence(anchor)
        # Without a startTime, an occurrence at the anchor would be the run on creation by another name.
        return self._occurrence(self._after(present - 1 if self.layout.start else max(present - 1, anchor)))

    def window_number(self, end: datetime) -> int:
        """0 for the trigger's first window, whatever notBefore leaves out, and negative for those before it."""
        layout = self.layout
        assert layout.recurrence
        # Months and daylight saving move a window's end by far less than half its length.
        length = layout.step or _MEAN_LENGTHS[layout.recurrence.frequency] * layout.recurrence.interval
        number = round((to_instant(end) - layout.anchor.instant) / length)
        return number if layout.start or self.options.run_on_create else number - 1

    def unbounded(self) -> Self:
        """The same grid with no beginning and no end, for backfills."""
        timetable = copy(self)
        timetable.floor, timetable.ceiling = EARLIEST, LATEST
        return timetable

    def between(self, first: datetime, last: datetime, most: int) -> list[datetime]:
        """The earliest `most` occurrences from `first` to `last`, both included."""
        times: list[datetime] = []
        time = self.next_after(first - MICROSECOND)
        while time and time <= last and len(times) < most:
            times.append(time)
            time = self.next_after(time)
        return times

    def agrees(self, other: "Timetable", first: datetime, last: datetime) -> bool:
        """Whether both name the same occurrences from `first` to `last`. Past the first thousand, it counts them."""
        mine, theirs = (each.between(first, last, 1_000) for each in (self, other))
        if mine != theirs or len(mine) < 1_000:
            return mine == theirs
        return len({(each.latest(last), each.count_between(first, last, 100_000)) for each in (self, other)}) == 1

    def last_shared(self, other: "Timetable", instant: int, until: int) -> int:
        """The last of the occurrences after `instant` that `other` has too, with none left out. Or else `instant`."""
        while (found := self._after(instant)) is not None and found <= until and other._after(found - 1) == found:
            instant = found
        return instant

    @cached_property
    def nominal(self) -> NominalTimes:
        return nominal_times(self.layout)

    def only(self, nominals: Spans, instants: Spans = ()) -> Self:
        """The timetable of the occurrences that have these nominal times."""
        grid = self.nominal.landed(nominals, instants)
        timetable = object.__new__(type(self))  # copy() would take longer than the questions that follow
        timetable.__dict__ = self.__dict__ | {"_grid": grid, "nominals": nominals}
        return timetable

    def same_period(self, a: datetime, b: datetime) -> str | None:
        """The day, week, month or year, if the schedule runs once in each and both instants lie in one."""
        pattern = self.layout.pattern
        if pattern is None or len(pattern.hours) * len(pattern.minutes) > 1:
            return None
        days = (to_wall(to_instant(time), self.zone) // DAY for time in (a, b))
        one, other = map(_PERIODS[pattern.period], days)
        return pattern.period if one == other else None

    @property
    def description(self) -> str:
        from scheduling.schedules.wording.description import describe

        return describe(self.layout)

    def notes(self, now: datetime, *, on_creation: bool, paused: bool = False) -> list[str]:
        """What might surprise the job's owner."""
        from scheduling.schedules.wording.notes import creation_note, lasting_notes

        notes = lasting_notes(self.layout, max(to_instant(now), self.floor), self.ceiling)
        if not on_creation or paused:
            return notes
        at_once, owed = self._runs_on_creation(), self._owed(now, 1_000)
        note = creation_note(self.layout, to_instant(now), at_once=at_once, owed_windows=owed)
        return [note, *notes] if note else notes

    def check(self, now: datetime, *, on_creation: bool) -> None:
        """Refuses what only the present shows to be wrong."""
        if self.trigger.type == "Request":
            return
        if self.trigger.type == "Once":
            self._check_once(now)
        if self.first(now, on_creation=on_creation) is None:
            raise self._never(to_instant(now))
        if self._windows and on_creation:
            self._check_backlog(now)
        elif self._runs_on_creation():
            self.check_ever_runs()

    def check_ever_runs(self) -> None:
        """Refuses a schedule that names no day at all, such as 30 February."""
        if self.layout.bounds and self._grid.after(min(self.floor - 1, LATEST)) is None:
            raise self._never(self.floor)

    def _after(self, instant: int) -> int | None:
        found = self._grid.after(max(instant, self.floor - 1))
        return found if found is not None and found <= self.ceiling else None

    def _owed(self, now: datetime, most: int) -> int:
        """The windows that a startTime in the past has left to run."""
        owed = self._windows and self.layout.start
        return self.count_between(ORIGIN, now + MICROSECOND, min(most, self.count or most)) if owed else 0

    def _occurrence(self, instant: int | None, *, counts: bool = True) -> Occurrence | None:
        if instant is None:
            return None
        start = self.layout.grid.latest(EARLIEST - 4_000 * DAY, instant - 1) if self._windows else None
        return Occurrence(to_datetime(instant), None if start is None else to_datetime(start), counts)

    def _runs_on_creation(self) -> bool:
        layout, wanted = self.layout, self.options.run_on_create
        if layout.start or layout.recurrence is None or wanted is False:
            return False
        if not wanted and layout.recurrence.schedule and (self.count or layout.days_off):
            return False  # such a job, like payroll or instalments, is meant for its listed days alone
        in_bounds = self.floor <= layout.anchor.instant <= self.ceiling
        return in_bounds and not (layout.days_off and layout.anchor.wall // DAY in layout.days_off)

    def _check_calendar(self) -> None:
        if (calendar := self.options.calendar) is None:
            return
        if self._windows:
            raise InvalidInput(
                "options.calendar",
                "A SlidingWindow has no gaps between windows, so it takes no calendar. Remove the calendar.",
            )
        if self.trigger.type == "Request":
            raise InvalidInput(
                "options.calendar", "A Request trigger has no schedule, so it takes no calendar. Remove the calendar."
            )
        if calendar.on_day_off is not OnDayOff.SKIP and self.layout.walls is None:
            raise InvalidInput(
                "options.calendar.onDayOff",
                "Moving a run needs frequency Day or longer, or a Cron or RRule trigger. Use Skip.",
            )

    def _check_once(self, now: datetime) -> None:
        at, present = self.layout.anchor.instant, to_instant(now)
        if at - present > _FURTHEST_ONCE * (365 * DAY + 6 * HOUR) + DAY:
            raise InvalidInput("trigger.at", f"It is more than {_FURTHEST_ONCE} years ahead. Check the year.")
        grace = self.options.allowed_lateness
        if self.options.missed is not Missed.RUN and present - at > grace // MICROSECOND:
            raise InvalidInput(
                "trigger.at",
                f"{format_time(to_datetime(at))} is further in the past than the grace of"
                f" {format_duration(grace)}. Give a later time, or set options.missed to Run to run now.",
            )

    def _check_backlog(self, now: datetime) -> None:
        most = self.options.max_backlog
        if self.layout.walls and (to_instant(now) - self.floor) // DAY + 2 <= most:
            return  # at most one a day, so there is no need to count them
        if self._owed(now, most + 1) > most:
            raise InvalidInput(
                "trigger.recurrence.startTime",
                f"More than {most:,} past windows would run. Check the year, leave them out with"
                " options.notBefore, or allow them with a larger options.maxBacklog.",
            )

    def _never(self, present: int) -> InvalidInput:
        layout = self.layout
        path = "trigger.recurrence" if layout.recurrence else "trigger"
        since = self.floor if self._windows or self.trigger.type == "Once" else max(self.floor, present)
        if self.floor > layout.anchor.instant and (self.floor > self.ceiling or not layout.bounds):
            target, cause = "options.notBefore", "It is after the last occurrence. Make it earlier."
        elif since > LATEST:
            target, cause = f"{path}.startTime", "It is too far ahead. Check the year."
        elif self.ceiling < LATEST and self._grid.after(since - 1) is not None:
            target, cause = f"{path}.endTime", "No occurrence is left before this time. Make it later, or remove it."
            if layout.rule and layout.rule.until is layout.end:
                target, cause = "trigger.rule", "No occurrence is left before the rule's UNTIL. Make UNTIL later."
        elif self.options.calendar and (layout.walls is None or layout.walls.after(since - DAY)):
            target, cause = "options.calendar", "Every occurrence falls on a day off. Change the days, or onDayOff."
        elif layout.recurrence:
            target, cause = (
                f"{path}.schedule",
                "None of the schedule's months has such a day. Use -1 for a month's last day.",
            )
        elif layout.rule:
            target, cause = "trigger.rule", "No future time matches the rule. Check its BY parts, INTERVAL and COUNT."
        else:
            target, cause = (
                "trigger.expression",
                "No future date matches the schedule. Check its days, months and years.",
            )
        return InvalidInput(target, f"The job would never run. {cause}")


def _share(jitter: timedelta, job_id: str) -> timedelta:
    """A part of `jitter` in whole milliseconds, the same for one job on every machine."""
    share = int.from_bytes(sha256(job_id.encode()).digest()[:8])
    return timedelta(milliseconds=jitter // timedelta(milliseconds=1) * share >> 64)
