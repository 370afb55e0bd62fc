"""What a job keeps of the time that it went past without a run, in case the clock was wrong."""

from datetime import datetime
from typing import NamedTuple

from scheduling.jobs.occurrences.earlier import REACH, Earlier
from scheduling.schedules.grids.spans import Spans, common, union, without
from scheduling.schedules.instants import to_datetime, to_instant
from scheduling.schedules.nominal import Scale
from scheduling.schedules.timetable import Timetable


class Passed(NamedTuple):
    first: int  # an instant
    last: int
    missed: bool
    gap: int = 0  # how long before `first` nothing was due. An edit may put occurrences there.
    early: Earlier = ()  # what had run early, since a long jump of the clock makes the job forget it
    unrun: Spans = ()  # the wall times that it owed there and has not run since, wherever an edit moves them
    ran: Spans = ()  # the instants at which it has run since, because an edit left an occurrence there
    holes: Spans = ()  # the instants between `first` and `last` that it had gone past before

    def reopened(self, present: int) -> Spans:
        start = max(self.first - self.gap, present)
        return without(((min(start, self.first) if self.missed else start, self.last),), self.holes)

    def with_run(self, timetable: Timetable, time: datetime) -> "Passed":
        nominal, instant, unrun, ran = timetable.nominal, to_instant(time), self.unrun, self.ran
        if instant > self.last + REACH:
            return self
        if nominal.scale is Scale.WALL and common(unrun, nominals := nominal.of(((instant, instant),))):
            unrun = nominal.trimmed(without(unrun, nominals))
        if self.first - self.gap <= instant <= self.last:  # Runs with no occurrence between them share a span.
            follows = ran and timetable.next_after(to_datetime(ran[-1][1])) == time
            ran = union(ran, ((ran[-1][1] if follows else instant, instant),))
            if nominal.scale is not Scale.WALL:  # It cannot tell which of the wall times this run stands for.
                unrun = ()
        return self._replace(unrun=unrun, ran=ran)
