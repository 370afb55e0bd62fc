"""The occurrences that a history entry stands for, and taking them up again."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from scheduling.jobs import backfills
from scheduling.jobs.conditions import Outdated
from scheduling.jobs.dispatch import MOST_COUNTED, TICK, fingerprint
from scheduling.jobs.job import Backfill, Job, Period
from scheduling.model.errors import WrongState
from scheduling.model.times import format_time
from scheduling.runs.run import Run
from scheduling.schedules.grids.spans import ALWAYS, common
from scheduling.schedules.instants import to_instant
from scheduling.schedules.timetable import Occurrence, Timetable

RESUBMITTED_KEPT = 16
# The rest of a range waits this long, so that its first occurrence starts first.
REST_DELAY = timedelta(seconds=2)


def is_range(run: Run) -> bool:
    return (run.count or 1) > 1


def rest_of(job: Job, record: Run) -> Timetable | None:
    """A timetable that names the record's occurrences after its first. None if the schedule no longer does."""
    if job.unreadable:
        return None
    first, last, whole = record.scheduled_time, record.last_scheduled_time or record.scheduled_time, job.timetable
    grid = whole.unbounded().only(record.nominals or ALWAYS, ((to_instant(first), to_instant(last)),))
    count = 1 + grid.count_between(first + TICK, last + TICK, MOST_COUNTED - 1)
    same = count == record.count and grid.latest(last) == last and record.fingerprint in (None, fingerprint(whole))
    return grid if same else None


def plan(job: Job, record: Run, now: datetime) -> Backfill:
    """What runs the record's occurrences after its first."""
    grid, first, last = rest_of(job, record), record.scheduled_time, record.last_scheduled_time
    if grid is None or last is None:
        raise WrongState(
            "The schedule has changed, and no longer has the occurrences that this history entry stands for. "
            "Use a backfill."
        )
    if grid.count_between(first, last, backfills.LONGEST_BACKFILL) >= backfills.LONGEST_BACKFILL:
        raise WrongState(
            f"This history entry stands for over {backfills.LONGEST_BACKFILL:,} runs. Backfill it in parts."
        )
    owed = common(job.timetable.nominal.of(((to_instant(first) + 1, to_instant(last)),)), record.nominals or ALWAYS)
    backfill = Backfill(cursor=Occurrence(first + TICK, first), owed=owed, first=first, last=last, requested=now)
    return replace(backfill, requested=now + REST_DELAY, record=record.id).by_rules(job.timetable)[0]


def _refuse_repeat(job: Job, run: Run, taken: Iterable[Period], rest: Timetable | None) -> None:
    """Raise if the run's occurrence, or one of the `rest`, is in a period that something else runs or has run."""
    first, last = run.scheduled_time, run.last_scheduled_time or run.scheduled_time
    for start, end in taken:
        time = first if start <= first or rest is None else rest.next_after(start - TICK)
        # A backfill runs only what the schedule names.
        if (
            time
            and start <= time <= min(end, last)
            and (start == end or job.timetable.unbounded().latest(time) == time)
        ):
            raise WrongState(
                f"The occurrence at {format_time(time)} would run twice, because a backfill or another resubmission "
                "has run it or will run it. Use a backfill for what you still want to run."
            )


def resubmit(seen: Job, entry: Run, taken: Iterable[Period], job: Job, now: datetime) -> Job:
    """Reserve the entry's occurrences. `taken` is what other work covered, and was read after the job was `seen`."""
    # The others of a range run once. After that, each has a run of its own to resubmit.
    with_rest = is_range(entry) and not entry.resubmitted_as
    first = entry.scheduled_time
    last = (with_rest and entry.last_scheduled_time) or first
    unseen, latest = job.work.resubmissions - seen.work.resubmissions, job.work.resubmitted[::-1]
    if unseen > len(latest) or any(start <= last and first <= end for start, end in latest[:unseen]):
        raise Outdated  # `taken` may lack a rival
    backfill = plan(job, entry, now) if with_rest else None
    _refuse_repeat(job, entry, taken, rest_of(job, entry) if with_rest else None)
    job = backfills.add(job, backfill) if backfill else job.copy()
    job.work.resubmitted = (*job.work.resubmitted[1 - RESUBMITTED_KEPT :], (first, last))
    job.work.resubmissions += 1
    return job
