"""An occurrence's identity: its nominal time, as the schedule names it before a calendar or a zone's rules move it.

A job remembers which nominal times it still owes. Their instants are worked out from the rules of the day, so a new
holiday or a new offset can move an occurrence but never make it another one.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, StrEnum, auto
from functools import cached_property
from itertools import chain
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduling.schedules.grids.base import Grid
from scheduling.schedules.grids.daylight import SecondPass, changes
from scheduling.schedules.grids.spans import ALWAYS, END, Span, Spans, Within, union, without
from scheduling.schedules.grids.workdays import NthWorkingDays
from scheduling.schedules.instants import DAY, EARLIEST, HOUR, LATEST, place, to_datetime, to_wall
from scheduling.schedules.layout import Layout
from scheduling.schedules.recurrence import Frequency

# A schedule with more dates in a month than this is more like a daily one.
FEW_DATES = 10


class Scale(Enum):
    """What a nominal time is. Two of them can be compared only on one scale."""

    WALL = auto()  # a time on the zone's clock
    START = auto()  # elapsed time on the clock of a local `startTime` or `at`
    UTC = auto()  # the instant itself: a schedule that runs all day must have no silent hour


class Sort(StrEnum):
    """How a schedule names its days."""

    DAY = auto()  # as a daily or a weekly one does
    DATE = auto()  # a few dates in the month
    WORKING = auto()  # the nth working day
    WORKING_FROM_END = auto()
    ELAPSED = auto()

    def stands_for(self, other: "Sort") -> bool:
        """The 9th working day stands for the 9th of the month, but not for a daily job's run on the 9th."""
        return self is other or (Sort.DATE in (self, other) and Sort.ELAPSED not in (self, other))


class Meaning(NamedTuple):
    """What another schedule must know of a nominal time, to tell whether it names the same occurrence."""

    sort: Sort
    origin: tuple[int, ...]  # Schedules with one origin share their nominal times, in whatever zone.
    lead: int  # For the others, adding this gives the wall time, or the instant of an elapsed time.


class Borrowed(NamedTuple):
    """The parts of its wall times that a schedule takes from an anchor that is an instant, such as a start with Z.

    The zone's rules decide what the clock showed at that instant. So nominal times have these parts as they are in
    UTC, or a new offset on the anchor's day would give every occurrence a new identity.
    """

    anchor: int
    days: bool
    hours: bool
    minutes: bool


def nominal_times(layout: Layout) -> "NominalTimes":
    if layout.walls is not None and (layout.moves_days or not all(part.hourly for part in layout.parts)):
        return WallTimes(layout, layout.walls)
    return NominalTimes(layout)


class NominalTimes:
    """For a schedule that counts elapsed time, or that runs in every hour."""

    _borrowed: Borrowed | None = None
    _lead = 0  # a wall time less its nominal time, which only borrowed parts make differ

    def __init__(self, layout: Layout) -> None:
        self._layout, self.scale, self._offset = layout, Scale.UTC, 0  # a nominal time less its instant
        local = layout.start is not None and layout.start.tzinfo is None
        if local and layout.walls is None and (layout.step is None or layout.step > HOUR):
            self.scale, self._offset = Scale.START, layout.anchor.wall - layout.anchor.instant

    @property
    def can_return(self) -> bool:
        """Whether an edit could bring back an occurrence. An instant cannot move, but a Once runs even in the past."""
        return self.scale is not Scale.UTC or self._layout.trigger.type == "Once"

    @cached_property
    def meaning(self) -> Meaning:
        layout = self._layout
        if layout.walls is None:
            origin = (layout.anchor.wall,) if self.scale is Scale.START else ()
            return Meaning(Sort.ELAPSED, origin, -self._offset)
        sort = Sort.DATE if 0 < _dates_in_a_month(layout) <= FEW_DATES else Sort.DAY
        sort = Sort.WORKING if isinstance(layout.shift, NthWorkingDays) else sort
        borrowed = self._borrowed
        return Meaning(sort, tuple(map(int, borrowed)) if borrowed and any(borrowed[1:]) else (), self._lead)

    def identity(self, nominal: int) -> tuple[Meaning, int]:
        """An occurrence in terms that need no schedule. The nth working day is on the nth day from the same end."""
        shift, day = self._layout.shift, (nominal + self._lead) // DAY
        if not isinstance(shift, NthWorkingDays) or not (nth := shift.position(day)):
            return self.meaning, nominal
        meaning = self.meaning if nth > 0 else self.meaning._replace(sort=Sort.WORKING_FROM_END)
        return meaning, nominal + (shift.span(day)[nth - (nth > 0)] - day) * DAY

    def adopted(self, meaning: Meaning, times: list[int]) -> list[int]:
        """The reverse of `identity`, for the occurrences of any schedule. It leaves out what cannot be compared."""
        own, shift = self.meaning, self._layout.shift
        if meaning.origin != own.origin:
            times = [time + meaning.lead - own.lead for time in times]
        if isinstance(shift, NthWorkingDays):
            return self._on_stand_ins(shift, meaning.sort, times)
        if not own.sort.stands_for(meaning.sort):
            return []
        if own.sort is Sort.ELAPSED:
            return times if self.can_return else []
        return [_placed(time, self._layout.zone) for time in times] if self.scale is Scale.UTC else times

    def _on_stand_ins(self, shift: NthWorkingDays, sort: Sort, times: list[int]) -> list[int]:
        """Where two working days have one date, one of them has another day as its nominal time."""
        moves = {}
        for day in chain.from_iterable({shift.span((time + self._lead) // DAY) for time in times}):
            meaning, midnight = self.identity(day * DAY - self._lead)
            if shift.position(day) and meaning.sort.stands_for(sort):
                moves[(midnight + self._lead) // DAY] = day * DAY - self._lead - midnight
        return [time + moves[day] for time in times if (day := (time + self._lead) // DAY) in moves]

    def gathered(self, nominals: Iterable[int]) -> Spans:
        """The fewest spans in which the schedule names only these times, and all of them that it does name."""
        spans: list[Span] = []
        named, unbroken = EARLIEST, False
        for nominal in sorted(nominals):
            if named < nominal:
                named, unbroken = next(self.points(((nominal, END),)), END), False
            if named == nominal:
                spans.append((spans.pop()[0] if unbroken else nominal, nominal))
                named, unbroken = next(self.points(((nominal + 1, END),)), END), True
        return tuple(spans)

    def left_out(self, first: int, last: int) -> Spans:
        """The days from one nominal time to another whose occurrences the calendar drops."""
        if (shift := self._layout.shift) is None:
            return ()
        days = range((first + self._lead) // DAY, (last + self._lead) // DAY + 1)
        return _moved(tuple((day * DAY, (day + 1) * DAY - 1) for day in days if not shift.target(day)), -self._lead)

    def of(self, instants: Spans) -> Spans:
        """The nominal times that land on these instants."""
        return _moved(instants, self._offset)

    def landed(self, nominals: Spans, instants: Spans = ()) -> Grid:
        """The instants on which the occurrences with these nominal times land."""
        return Within(self._layout.grid, _moved(nominals, -self._offset))

    def points(self, nominals: Spans) -> Iterator[int]:
        """Those that the schedule names, whatever its bounds."""
        grid = self.landed(nominals)
        return (instant + self._offset for instant in _points(grid))

    def converted(self, nominals: Spans, other: "NominalTimes") -> Spans:
        """Another schedule's nominal times as this one's, or none if the two cannot be compared."""
        sorts = self.meaning.sort, other.meaning.sort
        if Sort.WORKING in sorts and not Sort.stands_for(*sorts):
            return ()
        if other.scale is self.scale is Scale.START and other._layout.start != self._layout.start:
            return _moved(nominals, self._offset - other._offset)  # Each has the clock of its own start.
        if other.scale is self.scale:
            return nominals if other._borrowed == self._borrowed else _moved(nominals, other._lead - self._lead)
        if self._layout.walls is None or other._layout.walls is None:
            return ()
        convert = to_wall if self.scale is Scale.WALL else _placed
        zone = (self if self.scale is Scale.WALL else other)._layout.zone
        spans = tuple((convert(first, zone), convert(last, zone)) for first, last in _moved(nominals, other._lead))
        return _moved(union(spans), -self._lead)

    def trimmed(self, nominals: Spans) -> Spans:
        """The same occurrences, each span from its first to its last."""
        grid, offset = self._layout.grid, self._offset
        return _moved(_trimmed(grid, _moved(nominals, -offset)), offset)


class WallTimes(NominalTimes):
    """For a schedule that follows the local calendar."""

    def __init__(self, layout: Layout, walls: Grid) -> None:
        self._layout, self._walls, self.scale = layout, walls, Scale.WALL
        if borrowed := _borrowed(layout):
            self._borrowed = borrowed
            self._lead = _parts_of(layout.anchor.wall, borrowed) - _parts_of(layout.anchor.instant, borrowed)

    def of(self, instants: Spans) -> Spans:
        walls = union(*(without(self._up_to(last), self._up_to(first - 1)) for first, last in instants))
        return _moved(walls, -self._lead)

    def landed(self, nominals: Spans, instants: Spans = ()) -> Grid:
        """The second pass of a repeated hour has no wall time of its own, so it counts if it is in `instants`."""
        layout, walls = self._layout, _moved(nominals, self._lead)
        if not walls:
            return Grid()
        grid = layout.placed(Within(self._walls, walls), False)
        if isinstance(layout.grid, SecondPass):
            grid = SecondPass(grid, layout.grid.twin, layout.grid.anchor)
        # Nothing lands before this, which spares a search from the job's start.
        day = max(walls[0][0], EARLIEST) // DAY
        earliest = ((layout.shift.span(day).start if layout.shift else day) - 2) * DAY
        grid = Within(grid, ((earliest, END),))
        return _WithSecondPasses(grid, Within(layout.grid, instants), layout) if layout.both_passes else grid

    def points(self, nominals: Spans) -> Iterator[int]:
        return (wall - self._lead for wall in _points(Within(self._walls, _moved(nominals, self._lead))))

    def trimmed(self, nominals: Spans) -> Spans:
        return _moved(_trimmed(self._walls, _moved(nominals, self._lead)), -self._lead)

    def _up_to(self, instant: int) -> Spans:
        """The schedule's wall times that land on or before an instant."""
        if not EARLIEST <= instant < LATEST:
            return () if instant < EARLIEST else ALWAYS
        layout = self._layout
        if isinstance(layout.grid, SecondPass) and layout.grid.twin <= instant < layout.grid.anchor:
            instant = layout.grid.twin - 1
        wall = to_wall(instant, layout.zone)
        for at, before, after in changes(layout.zone, instant - DAY, instant + 1):
            if instant < at + before - after:  # the repeated hour has had its first pass
                return self._unshifted(at + before - 1)
            if instant < at + after - before:  # the rest of the gap has yet to land
                gap = without(self._unshifted(at + after - 1), self._unshifted(instant + before))
                return without(self._unshifted(wall), gap)
        return self._unshifted(wall)

    def _unshifted(self, wall: int) -> Spans:
        """The schedule's wall times that the calendar puts on or before this one."""
        today, time = divmod(wall, DAY)
        if (shift := self._layout.shift) is None or len(span := shift.span(today)) == 1:
            return ((0, wall),)
        if shift.merges and (to := shift.target(today)) and to != today:
            return ((0, (span.stop if to < today else span.start) * DAY - 1),)
        # A working day that its month lacks stays owed to the month's end, since a holiday may be withdrawn.
        targets = ((day, shift.target(day) or span[-1]) for day in span)
        days = tuple((day * DAY, day * DAY + (time if to == today else DAY - 1)) for day, to in targets if to <= today)
        return union(((0, span.start * DAY - 1),), days)


class _WithSecondPasses(Grid):
    def __init__(self, first_passes: Grid, every_pass: Grid, layout: Layout) -> None:
        self._first_passes, self._every_pass, self._zone = first_passes, every_pass, layout.zone

    def after(self, instant: int, /) -> int | None:
        found, other = self._first_passes.after(instant), self._every_pass.after(instant)
        repeats = other is not None and to_datetime(other).astimezone(self._zone).fold
        return min(other, found or other) if other and repeats else found


def _borrowed(layout: Layout) -> Borrowed | None:
    trigger, anchor = layout.trigger, layout.anchor.instant
    if trigger.type == "Cron" or (layout.start and layout.start.tzinfo is None):
        return None
    if trigger.type == "RRule":
        from scheduling.schedules.rules.parts import parse_rule

        rule = parse_rule(trigger.rule)
        names_days = rule.weekdays or rule.month_days or rule.year_days or rule.weeks
        return Borrowed(anchor, not (names_days or rule.hours), not rule.hours, not rule.minutes)
    if layout.recurrence is None or (schedule := layout.recurrence.schedule) is None:
        return Borrowed(anchor, True, True, True)
    days = schedule.week_days or schedule.month_days or schedule.monthly_occurrences or schedule.working_days
    return Borrowed(anchor, not (days or schedule.hours), not schedule.hours, not schedule.minutes)


def _dates_in_a_month(layout: Layout) -> int:
    """0 if its days are chosen in some other way."""
    if layout.trigger.type == "Cron":
        crons = layout.trigger.crons
        plain = all(cron.any_weekday and not cron.either_day for cron in crons)
        return len({day for cron in crons for day in cron.month_days}) if plain else 0
    if rule := layout.rule:
        return 0 if rule.weekdays else len(rule.month_days)
    if (recurrence := layout.recurrence) is None or recurrence.frequency not in (Frequency.MONTH, Frequency.YEAR):
        return 0
    if (schedule := recurrence.schedule) and (schedule.nths or schedule.working_days):
        return 0
    return len(schedule.month_days) if schedule and schedule.month_days else 1


def _parts_of(time: int, borrowed: Borrowed) -> int:
    day, past_midnight, past_hour = time - time % DAY, time % DAY - time % HOUR, time % HOUR
    return borrowed.days * day + borrowed.hours * past_midnight + borrowed.minutes * past_hour


def _placed(wall: int, zone: ZoneInfo) -> int:
    return place(to_datetime(wall).replace(tzinfo=None), zone)[0] if EARLIEST < wall < LATEST else wall


def _moved(spans: Spans, offset: int) -> Spans:
    return tuple((first + offset, last + offset) for first, last in spans) if offset else spans


def _points(grid: Grid) -> Iterator[int]:
    point: int | None = EARLIEST
    while point is not None and (point := grid.after(point)) is not None:
        yield point


def _trimmed(grid: Grid, spans: Spans) -> Spans:
    starts = ((grid.after(first - 1), last) for first, last in spans)
    return tuple(
        (first, first if first == last else grid.latest(first, last) or first)
        for first, last in starts
        if first is not None and first <= last
    )
