"""What a job owes after an edit has changed its occurrences."""

from datetime import datetime
from itertools import islice

from scheduling.jobs import backfills, skips
from scheduling.jobs.dispatch import MOST_COUNTED, add_range
from scheduling.jobs.job import Job
from scheduling.jobs.occurrences.position import FEW, Position, landing
from scheduling.runs.run import Origin, RunStatus
from scheduling.schedules.grids.spans import ALWAYS, END, Spans, common, union, without
from scheduling.schedules.instants import LATEST, MICROSECOND, ORIGIN, to_datetime, to_instant
from scheduling.schedules.timetable import Occurrence, Timetable

DROPPED = "The schedule was changed before this run started."


def reschedule(old: Job, new: Job, now: datetime, mark: str) -> None:
    """`new` is a copy of `old` that has been given the new definition."""
    was, now_is = old.timetable, new.timetable
    if not _same_start(was, now_is):
        new.position.count_revision, new.position.started = old.position.count_revision + 1, 0
    if _rules(was) != _rules(now_is):
        if was.trigger.type == now_is.trigger.type == "SlidingWindow":
            _rejoin_windows(new, now)
        else:
            _carry_over(old, new, now, mark)
        backfills.follow_edit(old, new, now, mark)
        skips.follow_edit(old, new)
    if old.position.cursor and (promised := old.run_time(old.position.cursor.time)) >= now:
        new.position.excuse(now_is, promised, now)


def _same_start(was: Timetable, now_is: Timetable) -> bool:
    """As written, so that a new zone keeps the count, or as an instant, so that a new spelling does."""
    one, other = was.layout, now_is.layout
    return one.start == other.start or bool(one.start and other.start and one.anchor.instant == other.anchor.instant)


def _rules(timetable: Timetable) -> object:
    return timetable.trigger.timing, timetable.options.calendar, timetable.options.not_before


def _rejoin_windows(job: Job, now: datetime) -> None:
    position, timetable = job.position, job.timetable
    end, not_before, cursor = position.window_end, timetable.options.not_before, position.cursor
    untouched = end is None and position.since is None
    if not job.declared:
        timetable.check(end or position.since or job.created, on_creation=untouched)
    if untouched:
        # No window has been taken up, so there is none to meet. An edit brings no run on creation of its own.
        owes_creation_run = cursor is not None and cursor.time <= job.created
        cursor = timetable.first(job.created, on_creation=True, paused=not owes_creation_run)
    elif end is None:
        cursor = timetable.first(min(now, cursor.time) if cursor else now, on_creation=False)
    elif (cursor := timetable.after(end)) and not_before and timetable.unbounded().after(end) != cursor:
        position.window_end = max(cursor.window_start or end, end) if not_before > end else end
    position.taken = ()
    position.begin(timetable, ((to_instant(cursor.time), END),) if cursor else ())
    if cursor:
        backfills.count_within_backlog(job, timetable, cursor.time, now, "trigger")


def _carry_over(old: Job, new: Job, now: datetime, mark: str) -> None:
    """The new schedule is owed from now on. So is what the old one owed and the new one puts in the past."""
    position, timetable, is_once = new.position, new.timetable, new.timetable.trigger.type == "Once"
    # An occurrence that is waiting out its jitter has not passed.
    start = to_instant(now - timetable.postponement + timetable.delay)
    ranges = _overdue_ranges(old, now)
    # But a backlog is kept or recorded as a whole.
    start = max((start, *(to_instant(last) + 1 for first, last in ranges if first.time < last)))
    if past := common(position.open, ((0, start - 1),)):
        position.note_passed(old.timetable, past)
    position.open, position.cursor, position.window_end = without(position.open, past), None, None
    fresh = ALWAYS if is_once else timetable.nominal.of(position.open)
    position.set_aside(old.timetable, position.taken, now)
    position.inherit(timetable)
    overdue, moved = _overdue(old, new, ranges, now, mark), _moved_into_the_past(old, new, fresh, now, mark)
    if moved or not (overdue or position.cursor):
        position.since = now
    position.owe_the_rest(timetable, union(fresh, overdue, moved))
    # Code may end its job's schedule. Refused, it would leave the old one running.
    if is_once or not (new.declared or (position.cursor and (overdue or moved))):
        timetable.check(now, on_creation=False)


def _overdue_ranges(job: Job, now: datetime) -> list[tuple[Occurrence, datetime]]:
    """Each overdue occurrence alone, or a backlog as one. The run on creation is no part of a backlog."""
    if (cursor := job.upcoming) is None or cursor.time > now:
        return []
    later = job.pending.between(cursor.time + MICROSECOND, now, FEW + 1)
    ranges = [(cursor, cursor.time), *((Occurrence(time), time) for time in later)]
    apart = 0 if cursor.counts or cursor.window_start else 1
    if len(ranges) - apart > FEW or cursor.window_start:
        ranges[apart:] = [(ranges[apart][0], job.pending.latest(now) or cursor.time)]
    return ranges


def _overdue(old: Job, new: Job, ranges: list[tuple[Occurrence, datetime]], now: datetime, mark: str) -> Spans:
    """The nominal times of the overdue occurrences that the new schedule names too. The others are recorded."""
    was, now_is, position = old.timetable, new.timetable, new.position
    kept: Spans = ()
    dropped: Spans = ()
    for first, last in ranges:
        instants: Spans = ((to_instant(first.time), to_instant(last)),)
        owed = was.nominal.trimmed(common(was.nominal.of(instants), old.position.owed or ()))
        nominals = now_is.nominal.converted(owed, was.nominal)
        if _has_windows(old, new):
            pass  # a window and a plain occurrence never stand for each other
        elif not first.counts:  # the run on creation, which no schedule names
            if now_is.layout.recurrence and (now_is.options.not_before or last) <= last:
                position.cursor = first
                continue
        elif first.time == last and _will_run(position, now_is.only(nominals)):  # named still, wherever it now lands
            kept = union(kept, nominals)
            continue
        elif was.agrees(now_is, first.time, last):  # a backlog, or another scale: the instants must be the same
            instants = instants if first.time == last else _landed(old, instants)
            kept, position.open = union(kept, now_is.nominal.of(instants)), union(position.open, instants)
            continue
        _drop(new, old.pending, first, last, now, mark)
        dropped = union(dropped, owed)
    if dropped and now_is.trigger.type != "Once":  # which its owner may well put back
        position.set_aside(was, landing(was.nominal, dropped), now)
        position.inherit(now_is)
    return kept


def _landed(job: Job, instants: Spans) -> Spans:
    """These instants without the job's pauses. `open` also lacks those that an earlier edit has kept."""
    pending, kept = job.pending, []
    for first, last in without(instants, job.position.open):
        end = first - 1
        while (time := pending.next_after(to_datetime(end))) and (start := to_instant(time)) <= last:
            end = job.timetable.last_shared(pending, start, last)
            kept.append((start, end))
    return union(common(instants, job.position.open), tuple(kept))


def _will_run(position: Position, named: Timetable) -> bool:
    landed = named.after(ORIGIN)
    while landed and (met := position.met(named, landed)):
        landed = named.after(to_datetime(met))
    return landed is not None


def _moved_into_the_past(old: Job, new: Job, fresh: Spans, now: datetime, mark: str) -> Spans:
    """The nominal times that were still to come, and now land before the present. A backlog is only recorded."""
    was, now_is = old.timetable.nominal, new.timetable.nominal
    coming = common(was.of(((to_instant(now) + 1, END),)), old.position.owed or ())
    # A conversion also moves the end of an endless span, which leaves a gap there.
    behind = without(coming, union(was.converted(fresh, now_is), ((LATEST, 2 * END),)))
    named = tuple((point, point) for point in islice(was.points(behind), MOST_COUNTED))
    nominals = without(now_is.converted(named, was), union(fresh, new.position.taken))
    moved = new.timetable.only(nominals)
    if _has_windows(old, new) or (first := moved.after(ORIGIN)) is None:
        return ()
    if moved.count_between(ORIGIN, now + MICROSECOND, FEW + 1) <= FEW:
        return nominals
    _drop(new, moved, first, moved.latest(now) or first.time, now, mark)
    return ()


def _drop(job: Job, timetable: Timetable, first: Occurrence, last: datetime, now: datetime, mark: str) -> None:
    add_range(job, timetable, first, last, Origin.SCHEDULE, RunStatus.SKIPPED, DROPPED, now, mark)


def _has_windows(*jobs: Job) -> bool:
    return any(job.timetable.trigger.type == "SlidingWindow" for job in jobs)
