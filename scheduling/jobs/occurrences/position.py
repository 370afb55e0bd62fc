"""How far a job's schedule has come.

The truth is the set of nominal times that the job still owes. The cursor is worked out from that set and the rules
of the day, so a change of calendar or of zone data can neither repeat an occurrence nor lose one.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from scheduling.jobs.occurrences.earlier import MEMORY, REACH, Earlier, extended, recalled, reduced
from scheduling.jobs.occurrences.passed import Passed
from scheduling.model.classes import dataclass
from scheduling.schedules.grids.spans import END, Spans, common, union, without
from scheduling.schedules.instants import HOUR, ORIGIN, to_datetime, to_instant, to_wall
from scheduling.schedules.nominal import NominalTimes, Scale
from scheduling.schedules.timetable import Occurrence, Timetable

# So many occurrences are followed one by one when they move. More are a backlog.
FEW = 12
RAN_KEPT, MOST_TAKEN = 8, 64
PASSED_KEPT = 4


@dataclass(kw_only=True)
class Position:
    """Its methods change it in place, so they are for a job's copy."""

    cursor: Occurrence | None = None  # the first occurrence not yet taken up
    owed: Spans | None = None  # nominal times; None in a row of format 1
    taken: Spans = ()  # What this schedule names in these spans has run or been recorded. No edit brings it back.
    earlier: Earlier = ()  # what the schedules before it took
    ran: tuple[int, ...] = ()  # the instants of the latest runs
    forgotten: int = 0  # up to this instant, there may be runs that `ran` does not tell of
    open: Spans = ()  # the instants that the job has not gone past, where a new schedule may begin
    passed: tuple[Passed, ...] = ()  # the latest few, in case the clock was wrong
    since: datetime | None = None  # when the cursor last moved into the past; no run is due, or late, before it
    promised: datetime | None = None  # when it was due before that move
    last_scheduled: datetime | None = None
    window_end: datetime | None = None  # where the next window starts
    started: int = 0  # toward the trigger's count
    count_revision: int = 1  # grows when the count restarts

    def pending(self, timetable: Timetable) -> Timetable:
        """The timetable of the occurrences that are owed."""
        return timetable.only(self.owed or (), self.open)

    def begin(self, timetable: Timetable, instants: Spans, first: Occurrence | None = None) -> None:
        """Owe all that lands on these instants. `first` is a run on creation that the schedule does not name."""
        self.open, self.cursor = instants, first
        self.owe(timetable, timetable.nominal.of(instants))

    def owe(self, timetable: Timetable, nominals: Spans) -> None:
        """Owe just these nominal times, and move the cursor to the first that lands."""
        points = timetable.nominal.points
        self.owed = (*(span for span in nominals[:-1] if next(points((span,)), None)), *nominals[-1:])
        if self.cursor and not self.cursor.counts:
            return  # the run on creation has no nominal time, and stays first
        while (cursor := (pending := self.pending(timetable)).after(ORIGIN)) and (met := self.met(pending, cursor)):
            self.owed = without(self.owed, timetable.nominal.of(((0, met),)))
            self.open = without(self.open, ((0, met),))
        if cursor and cursor.window_start and self.window_end:
            cursor = replace(cursor, window_start=self.window_end)
        self.cursor = cursor

    def take(self, timetable: Timetable, last: datetime) -> None:
        """The occurrences from the cursor to `last` have been run or recorded."""
        assert self.cursor and self.owed is not None
        nominal, first, end = timetable.nominal, to_instant(self.cursor.time), to_instant(last)
        landed = nominal.of(((first, end),))  # A run counts for all that meet it. A range leaves out its pauses.
        self._remember(timetable, nominal.trimmed(landed if first == end else common(landed, self.owed)), end)
        ran = self.ran if self.cursor.window_start else (*self.ran[1 - RAN_KEPT :], end)
        self.ran, self.forgotten = ran, max((self._latest_forgotten(), *{*self.ran, end}.difference(ran)))
        self.last_scheduled = max(last, self.last_scheduled or last)
        self.window_end = last if self.cursor.window_start else None
        self.open, self.cursor, self.promised = without(self.open, ((0, end),)), None, None
        self.owe(timetable, without(self.owed, nominal.of(((0, end),))))

    def _remember(self, timetable: Timetable, new: Spans, present: int) -> None:
        nominal, taken, oldest = timetable.nominal, self.taken, min(present, new[0][0] if new else END) - MEMORY
        if self.earlier:
            self.earlier = tuple(each for each in self.earlier if each.last >= oldest)
        if nominal.can_return:  # For the others, `open` says it all.
            # A mistyped year in `exclude` can make years of occurrences meet. They come back when it is mended.
            near = common(new[1:], ((0, to_wall(present, timetable.zone) + REACH),)) if new[1:] else ()
            taken = _joined(nominal, taken, landing(nominal, (*new[:1], *near)))
        if taken:
            self.taken = tuple(span for span in taken[-MOST_TAKEN:] if span[1] >= oldest)

    def set_aside(self, timetable: Timetable, nominals: Spans, now: datetime) -> None:
        """Keep these nominal times of a schedule that is being replaced."""
        if timetable.trigger.type != "SlidingWindow":  # A window and a plain occurrence never stand for each other.
            wall = to_wall(to_instant(now), timetable.zone)
            self.earlier = extended(self.earlier, timetable.nominal, nominals, wall)

    def inherit(self, timetable: Timetable) -> None:
        """A new schedule has taken those of its occurrences that earlier ones took."""
        self.taken = _among(timetable, self.earlier)

    def owe_the_rest(self, timetable: Timetable, nominals: Spans) -> None:
        """After `inherit`, owe these nominal times but for what is taken. Each hole makes the row longer."""
        self.owe(timetable, without(nominals, timetable.nominal.trimmed(common(self.taken, nominals))[:MOST_TAKEN]))
        past = sum(last < nominals[0][0] for _, last in self.taken) if nominals else len(self.taken)
        self.taken = self.taken[max(0, past - RAN_KEPT) :][:MOST_TAKEN]  # `earlier` still has them all

    def note_passed(self, timetable: Timetable, instants: Spans, *, missed: bool = False) -> None:
        nominal, owed, first, last = timetable.nominal, self.owed or (), instants[0][0], instants[-1][1]
        start = next((start for start, end in self.open if start <= first <= end), first)
        floor = min(to_wall(start, timetable.zone), owed[0][0] if owed else END)
        early = reduced(tuple(each for each in self.earlier if each.last >= floor), ((0, floor - 1),))
        early = extended(early, nominal, common(self.taken, ((floor, END),)), floor)
        unrun = nominal.trimmed(common(nominal.of(instants), owed)) if nominal.scale is Scale.WALL else ()
        # The longest stays, since a clock that jumped will have made it.
        older, recent = self.passed[: 1 - PASSED_KEPT], self.passed[1 - PASSED_KEPT :]
        longest = sorted(older, key=lambda each: each.last - each.first)[-1:]
        # An edit can leave occurrences on both sides of a run that a wrong clock made earlier.
        clear = without(instants, union(self._runs(), *(each.holes for each in self.passed))) if missed else instants
        holes = without(((first, last),), clear)
        self.passed = (*longest, *recent, Passed(first, last, missed, first - start, early, unrun, holes=holes))

    def note_run(self, timetable: Timetable, time: datetime) -> None:
        """Keep `reopen` from an occurrence that has run, or was skipped on request."""
        self.passed = tuple(each.with_run(timetable, time) for each in self.passed)

    def sit_out(self, timetable: Timetable, paused: datetime, now: datetime) -> None:
        """Drop what fell between the two times, in a pause."""
        pause = common(self.open, ((to_instant(paused) + 1, to_instant(now) - 1),))
        if not pause or self.owed is None:
            return
        self.note_passed(timetable, pause)
        self.open = without(self.open, pause)
        if self.cursor and self.cursor.time < now:
            self.owe(timetable, without(self.owed, timetable.nominal.of(pause)))
        # Between two distant runs, each pause would leave one more span behind.
        settled = to_instant(min(now - timetable.postponement, self.cursor.time if self.cursor else now))
        self.open = self.open[max(0, sum(last < settled for _, last in self.open) - FEW) :]

    def reopen(self, timetable: Timetable, now: datetime, after: datetime, *, missed_only: bool) -> None:
        """Owe again what a clock that was ahead went past without a run."""
        wrong = [each for each in self.passed if each.last > to_instant(after) and (each.missed or not missed_only)]
        furthest = to_instant(self.last_scheduled or ORIGIN)
        if wrong:
            nominal, early = timetable.nominal, _among(timetable, wrong[0].early)[:MOST_TAKEN]
            instants = union(*(each.reopened(to_instant(now)) for each in wrong))
            instants = without(instants, union(*(each.ran for each in wrong)))
            walls = union(*(each.unrun for each in wrong))
            unrun = walls if nominal.scale is Scale.WALL else nominal.of(instants)
            self.passed = tuple(each for each in self.passed if each not in wrong)
            self.ran = tuple(each for each in self.ran if not common(instants, ((each, each),)))
            self.open, self.earlier = union(self.open, instants), reduced(self.earlier, union(walls, unrun))
            self.taken = union(without(self.taken, unrun), _among(timetable, self.earlier)[-MOST_TAKEN:], early)
            nominals = without(union(nominal.of(instants), unrun), self.taken)
            if any(to_datetime(each.last) == self.last_scheduled for each in wrong):
                self.last_scheduled = to_datetime(max(self.ran)) if self.ran else None
            self.owe(timetable, union(self.owed or (), nominals))
            self.excuse(timetable, now, now)
        latest = max(self.ran, default=0)
        if wrong or latest > to_instant(after):
            # The job may have lost the nominal time of such a run, and an edit may have moved it since.
            aged = (each + REACH for each in self.ran if to_instant(after) < each < furthest - MEMORY + REACH)
            self.forgotten = max((self.forgotten, *aged))
            lulls = self._lulls(to_instant(now) + 1, latest if missed_only else END)
            self.open = union(self.open, lulls)  # An edit may put occurrences there.
            if not missed_only:
                self.owe(timetable, union(self.owed or (), without(timetable.nominal.of(lulls), self.taken)))

    def _lulls(self, first: int, last: int) -> Spans:
        """The instants from `first` to `last` that are known to have no run, but for those that stay passed."""
        closed = union(self._runs(), *(each.reopened(0) for each in self.passed))
        return without(union(((max(self._latest_forgotten() + 1, first), last),)), closed)

    def _latest_forgotten(self) -> int:
        """`ran` has every run after this instant. A row of format 1 has only `last_scheduled`."""
        last = to_instant(self.last_scheduled) if self.last_scheduled else 0
        return self.forgotten if last in self.ran else max(self.forgotten, last)

    def _runs(self) -> Spans:
        return union(tuple((each, each) for each in self.ran))

    def follow_rules(self, timetable: Timetable, now: datetime) -> None:
        """Work the cursor out again, since zone data or holidays may have changed."""
        was = self.cursor
        if self.owed is None:
            self._adopt(timetable, now)
        elif was:
            self.owe(timetable, self.owed)
        if was and self.cursor and self.cursor.time < was.time:
            self.excuse(timetable, was.time + timetable.postponement, now)

    def excuse(self, timetable: Timetable, promised: datetime, now: datetime) -> None:
        """No worker is late for an occurrence that has moved into the past, until the time that it had before."""
        since = min(now, promised)
        moved = self.pending(timetable).count_between(ORIGIN, since - timetable.postponement, FEW + 1)
        if self.cursor and self.cursor.time + timetable.postponement < since and moved <= FEW:
            self.since, self.promised = since, promised

    def has_taken(self, timetable: Timetable, time: datetime) -> bool:
        """Whether an occurrence that lands at this time has run or been recorded, and no other there is owed."""
        instant = to_instant(time)
        return self._took_one_at(timetable.nominal, instant) and not self.pending(timetable).between(time, time, 1)

    def unbroken_until(self) -> datetime | None:
        """Where the first pause after the cursor begins."""
        start = to_instant(self.cursor.time) if self.cursor else END
        return next((to_datetime(last) for _, last in self.open if start <= last < END), None)

    def met(self, coming: Timetable, first: Occurrence) -> int | None:
        """Occurrences that meet run once, even if one arrives after the run. Gives the last of a row that do."""
        instant, last = to_instant(first.time), to_instant(self.last_scheduled or ORIGIN)
        if instant in (last, *self.ran):
            return instant
        # After a wrong clock, the job has not gone past all that lies before its latest run.
        last = min(last, next((start for start, end in self.open if end >= instant), END) - 1)
        if instant > last or not self._took_one_at(coming.nominal, instant):
            return None
        return coming.last_shared(coming.only(self.taken), instant, last)

    def _took_one_at(self, nominal: NominalTimes, instant: int) -> bool:
        return any(nominal.points(common(nominal.of(((instant, instant),)), self.taken)))

    def _adopt(self, timetable: Timetable, now: datetime) -> None:
        """Format 1 kept only the cursor's instant, under rules that may have changed since."""
        cursor, last = self.cursor, to_instant(self.last_scheduled or ORIGIN)
        first = to_instant(cursor.time if cursor else now)
        if cursor and cursor.counts and (earlier := timetable.latest(cursor.time)):
            later, back = timetable.next_after(cursor.time), cursor.time - earlier
            reach = timedelta(microseconds=REACH if timetable.layout.moves_days else 3 * HOUR)
            if back <= reach and to_instant(earlier) > last and (later is None or back < later - cursor.time):
                first = to_instant(earlier)
        if cursor and cursor.window_start:
            self.window_end = cursor.window_start
        self.open = union(without(self.open, ((0, min(first, to_instant(now)) - 1),)), ((first, first),))
        self._remember(timetable, timetable.nominal.trimmed(timetable.nominal.of(((last, last),))), last)
        self.owe(timetable, timetable.nominal.of(without(self.open, ((0, first - 1),))))


def landing(nominal: NominalTimes, spans: Spans) -> Spans:
    """A range of occurrences does not stand for the days off that it passes over."""
    holes = [hole for first, last in spans for hole in nominal.left_out(max(first, last - MEMORY), last)]
    return nominal.trimmed(without(spans, union(tuple(holes)))) if holes else spans


def _among(timetable: Timetable, earlier: Earlier) -> Spans:
    """The spans of a schedule's occurrences that are among these times."""
    has_windows = timetable.trigger.type == "SlidingWindow"
    return () if has_windows else timetable.nominal.gathered(recalled(earlier, timetable.nominal))


def _joined(nominal: NominalTimes, taken: Spans, new: Spans) -> Spans:
    """Their union. A new span joins its neighbour if the schedule names nothing between them."""
    ends, spans = {end for span in new for end in span}, list(union(taken, new))
    for index in range(len(spans) - 1, 0, -1):
        (first, before), (after, last) = spans[index - 1 : index + 1]
        if (before in ends or after in ends) and next(nominal.points(((before + 1, END),)), END) >= after:
            spans[index - 1 : index + 1] = [(first, last)]
    return tuple(spans)
