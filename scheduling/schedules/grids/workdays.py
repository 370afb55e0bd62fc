"""A calendar's days off, and what they do to a schedule's days."""

from bisect import bisect_left
from collections.abc import Collection
from functools import cached_property
from operator import itemgetter
from typing import Protocol
from zoneinfo import ZoneInfo

from scheduling.schedules.fields import WEEK
from scheduling.schedules.grids.base import Grid, Union
from scheduling.schedules.grids.days import Days, Pattern, stand_ins
from scheduling.schedules.grids.spans import Spans, union
from scheduling.schedules.holidays import holidays_in, weekends_in
from scheduling.schedules.instants import DAY, LATEST, day_start, days_in, days_of, to_date, to_month, to_wall
from scheduling.schedules.options import Calendar, OnDayOff

# A schedule that meets only days off for this many days is taken never to run again.
_DAYS_SEARCHED = 50 * 366


class Shift(Protocol):
    merges: bool  # all the days of a span have the same target

    def target(self, day: int) -> int | None:
        """The day on which this day's occurrences run, or None if they do not."""

    def span(self, day: int) -> range:
        """The days around this one that no occurrence is moved into or out of."""


class DaysOff:
    """A `weekend` that is written is off as written. Otherwise the weekdays that the trigger lists are not."""

    merges = True

    def __init__(self, calendar: Calendar, listed: Collection[int] = (), *, counts_working_days: bool = False) -> None:
        self._region, self._on_day_off, self._listed = calendar.holidays, calendar.on_day_off, listed
        self._excluded = {day for each in calendar.exclude for day in each.days}
        self._own_weekend = calendar.weekend is None and self._region is not None
        only_excludes = calendar.exclude and calendar.on_day_off is OnDayOff.SKIP and not counts_working_days
        self._weekend = {day.number for day in calendar.weekend or ()}
        if calendar.weekend is None and not self._region and not only_excludes:
            self._weekend = {5, 6}.difference(listed)
        # The answers to the last questions, since the next is nearly always about a day close by.
        self._last_span = range(0)
        self._last_year: tuple[range, Collection[int]] = range(0), ()

    def __contains__(self, day: int) -> bool:
        if day % 7 in self._weekend or day in self._excluded:
            return True
        if self._region is None:
            return False
        days, off = self._last_year
        if day not in days:
            year = to_date(day).year
            days, off = self._last_year = days_in(year), {*holidays_in(self._region, year), *self._weekends(year)}
        return day in off

    def reason(self, day: int) -> str | None:
        if day not in self:
            return None
        holiday = holidays_in(self._region, to_date(day).year).get(day) if self._region else None
        return holiday or ("Excluded" if day in self._excluded else WEEK[day % 7].value)

    def weekend(self, year: int) -> list[int]:
        return sorted(self._weekend.union(day % 7 for day in self._weekends(year)))

    def target(self, day: int) -> int | None:
        if self._on_day_off is OnDayOff.SKIP:
            return None if day in self else day
        return self.span(day)[-1 if self._on_day_off is OnDayOff.NEXT else 0]

    def span(self, day: int) -> range:
        if self._on_day_off is OnDayOff.SKIP:
            return range(day, day + 1)
        if day not in (span := self._last_span):
            # From one working day to the next: Next takes the later of the two, and Previous the earlier.
            late = self._on_day_off is OnDayOff.NEXT
            start, stop = self.working_day(day - late, -1), self.working_day(day - late + 1, 1)
            span = self._last_span = range(start + late, stop + late)
        return span

    def working_day(self, day: int, step: int) -> int:
        """This day if it is a working day, or else the nearest in the direction of `step`."""
        while day in self:
            if day in self._excluded:
                day = self._rows[bisect_left(self._rows, day, key=itemgetter(1))][step > 0]
            day += step
        return day

    @cached_property
    def _rows(self) -> Spans:
        """The first and the last day of each unbroken row of excluded days."""
        return union(tuple((day, day) for day in self._excluded))

    def _weekends(self, year: int) -> list[int]:
        days = weekends_in(self._region, year) if self._region and self._own_weekend else ()
        return [day for day in days if day % 7 not in self._listed]


class NthWorkingDays:
    """Moves the days that stand in for a month's nth working days to where the calendar has them."""

    merges = False

    def __init__(self, positions: Collection[int], off: DaysOff) -> None:
        self._positions, self._off = positions, off
        self._last: tuple[range, dict[int, int]] = range(0), {}

    def target(self, day: int) -> int | None:
        month, targets = self._last
        if day not in month:
            month = self.span(day)
            working = [each for each in month if each not in self._off]
            targets = {
                month[number - 1]: working[position - (position > 0)]
                for number, position in stand_ins(self._positions, len(month)).items()
                if abs(position) <= len(working)
            }
            self._last = month, targets
        return targets.get(day)

    def position(self, day: int) -> int | None:
        """Of the working day that this day stands in for."""
        month = self.span(day)
        return stand_ins(self._positions, len(month)).get(day - month.start + 1)

    def span(self, day: int) -> range:
        return days_of(to_month(day))


class Shifted(Grid):
    """A grid of wall times once its days have been dropped or moved."""

    def __init__(self, walls: Grid, shift: Shift) -> None:
        self._walls, self._shift = walls, shift

    def after(self, wall: int, /) -> int | None:
        walls, shift, best = self._walls, self._shift, None
        span = shift.span(wall // DAY)
        nominal = walls.after(wall if len(span) == 1 else span.start * DAY - 1)
        stop = (nominal or 0) // DAY + _DAYS_SEARCHED
        while nominal is not None and (day := nominal // DAY) < stop:
            if (target := shift.target(day)) is not None:
                landed = nominal + (target - day) * DAY
                if target != day and shift.merges:
                    # A span can be years long, so leave it as soon as none of its days can give an earlier time.
                    soonest = target * DAY + walls.time_after(min(max(wall - target * DAY, -1), DAY))
                    if soonest >= (target + 1) * DAY:
                        nominal = walls.after(shift.span(day).stop * DAY - 1)
                        continue
                    if soonest in (landed, best):
                        return soonest
                if landed <= wall:
                    nominal = walls.after(min(nominal + wall - landed, (day + 1) * DAY - 1))
                    continue
                # Only another day of the same span can land earlier.
                best, stop = min(landed, best or landed), shift.span(day).stop
            nominal = walls.after((day + 1) * DAY - 1) if day + 1 < stop else None
        return best


def shifted(walls: Grid, shift: Shift) -> Grid:
    """As Shifted, but quicker where every day has the same times, so that only the days need to be moved."""
    if isinstance(walls, Union):
        return Union([shifted(grid, shift) for grid in walls.grids])
    if isinstance(walls, Pattern):
        return Pattern(_ShiftedDays(walls.days, shift), walls.hours, walls.minutes, walls.period)
    return Shifted(walls, shift)


class _ShiftedDays:
    def __init__(self, days: Days, shift: Shift) -> None:
        self._midnights = Shifted(Pattern(days, (0,), (0,), "day"), shift)
        self._last = 0, 0  # a day that was asked about, and the answer

    def first_from(self, day: int) -> int | None:
        asked, found = self._last
        if not asked <= day <= found:
            if (midnight := self._midnights.after(day * DAY - 1)) is None:
                return None
            _, found = self._last = day, midnight // DAY
        return found


class SkippingDaysOff(Grid):
    """A grid that knows nothing of days, without the points that fall on a day off."""

    def __init__(self, grid: Grid, off: DaysOff, zone: ZoneInfo) -> None:
        self._grid, self._off, self._zone = grid, off, zone

    def after(self, instant: int) -> int | None:
        give_up = None
        while (found := self._grid.after(instant)) is not None and found <= LATEST:
            day = to_wall(found, self._zone) // DAY
            if day not in self._off:
                return found
            give_up = give_up or found + _DAYS_SEARCHED * DAY
            if found > give_up:
                break
            instant = max(found, day_start(self._off.working_day(day, 1), self._zone) - 1)
        return None
