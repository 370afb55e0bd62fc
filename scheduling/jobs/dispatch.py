"""What a job does when: taking up occurrences, handing out slots, and closing claims."""

import zlib
from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from scheduling.actions.attempts import TRIGGER
from scheduling.document.stored_definition import NO_DEFINITION
from scheduling.jobs import skips, slots
from scheduling.jobs.job import Backfill, Claim, Job, Retry
from scheduling.jobs.present import refresh
from scheduling.runs.run import MARGIN, RECOVERY, Origin, Run, RunStatus, id_after
from scheduling.schedules.grids.spans import common
from scheduling.schedules.instants import to_instant
from scheduling.schedules.timetable import Occurrence, Timetable

TICK = timedelta(microseconds=1)
# A worker this late has had a hiccup, not an outage, and still runs every occurrence.
HICCUP = timedelta(seconds=3)
# With no limit, a backlog's next run starts when the others have ended or after this long.
PACE = timedelta(seconds=0.5)
MOST_CLAIMS = 200
RETRIES_KEPT = 8
MOST_COUNTED = 1000

Move = Callable[[Job, datetime, str], None]


def due(job: Job, now: datetime) -> datetime | None:
    """When the job next needs a worker."""
    times = [claim.deadline for claim in job.work.claims]
    times += [job.sweeps.sweep_by] if job.sweeps.sweep_by else []
    times += [now] if slots.needs_count(job) else []
    times += [job.paused_until] if job.paused_until else []
    times += (time for time, _ in _moves(job, now))
    return min(times, default=None)


def claim_due(job: Job, now: datetime, mark: str) -> Job:
    """Claim all that is due for the writer whose mark this is, and take over what others have left."""
    job = refresh(job, now)
    job.work.claims = tuple(
        replace(claim, taker=mark, deadline=now + MARGIN) if claim.deadline <= now else claim
        for claim in job.work.claims
    )
    while move := next((move for time, move in _moves(job, now) if time <= now), None):
        move(job, now, mark)
    return job


def only_starts(before: Job, after: Job) -> bool:
    """Whether a decision does nothing but start runs. No report that comes before its time could change that."""
    known, claims = len(before.work.claims), after.work.claims
    starts = claims[:known] == before.work.claims and not any(claim.run.finished for claim in claims[known:])
    return starts and len(claims) > known and after.work.waiting == before.work.waiting


def close(job: Job, run: Run) -> Job:
    """Take note that a run has its row, and of its end if it has ended."""
    news = is_news(job, run)
    job = job.copy()
    job.work.claims = tuple(claim for claim in job.work.claims if claim.run.id != run.id)
    if all(claim.revision == job.revision for claim in job.work.claims):
        job.retired = NO_DEFINITION
    if run.finished:
        job.work.slots = tuple(slot for slot in job.work.slots if slot != run.id)
    if run.retrying or job.tally.retries:
        job.tally.retries = retries_with(job, run)
    if news:
        _count(job, run)
    return job


def retries_with(job: Job, run: Run) -> tuple[Retry, ...]:
    """The job's note of its retrying runs, once it has heard from this one."""
    others = tuple(each for each in job.tally.retries if each.run != run.id)
    if (step := run.retrying) is None or step.due is None:
        return others
    # One that has gone unheard for so long was noted by a late report, after its end.
    others = tuple(each for each in others if each.due > step.due - timedelta(days=2))
    noted = (*others, Retry(run.id, step.due))
    return others if len(noted) > RETRIES_KEPT else tuple(sorted(noted, key=lambda each: each.run))


def is_news(job: Job, run: Run) -> bool:
    """Whether this run's end has yet to be counted."""
    if run.detached:
        return run.finished and run.report_by is not None and run.id not in job.tally.reported
    return run.finished and job.claim_of(run.id) is not None


def prune(job: Job, done: Set[str]) -> Job:
    """Forget that these runs were reported. Whoever read one of them before this must read it again."""
    if done.isdisjoint(job.tally.reported):
        return job
    job = job.copy()
    job.tally.reported = tuple(each for each in job.tally.reported if each not in done)
    job.tally.prunings += 1
    return job


def line_up(job: Job, run: Run, now: datetime, mark: str) -> None:
    """Make a run wait for a slot, or record it as Skipped if the line is full."""
    trigger = job.definition.trigger
    free = trigger.limit - len(job.work.slots) if trigger.limit else slots.MOST_SLOTS
    ahead = sum(not other.held and other.origin is not Origin.RESUBMIT for other in job.work.waiting)
    if run.origin is Origin.RESUBMIT or run.alert_depth or ahead < trigger.max_waiting + max(free, 0):
        job.work.waiting += (run,)
    else:
        why = f"The job is at its concurrency limit: {trigger.limit} running and {trigger.max_waiting} waiting."
        job.tally.skipping |= run.origin is Origin.SCHEDULE
        add_record(job, replace(run, status=RunStatus.SKIPPED, error=why, end_time=now), now, mark)


def add_record(job: Job, run: Run, now: datetime, mark: str) -> None:
    job.work.claims += (Claim(run=run, revision=job.revision, time=now, mark=mark, deadline=now + MARGIN),)


def add_range(
    job: Job,
    grid: Timetable,
    first: Occurrence,
    last: datetime,
    origin: Origin,
    status: RunStatus,
    why: str,
    now: datetime,
    mark: str,
) -> None:
    """One record for all the occurrences from `first` to `last`, none of which will run."""
    run = _new_run(job, first, now, mark)
    run.origin, run.status, run.error, run.end_time, run.last_scheduled_time = origin, status, why, now, last
    run.count = 1 + grid.count_between(first.time + TICK, last + TICK, MOST_COUNTED - 1)
    if run.count > 1 and grid.nominals:
        whole = grid.nominal.of(((to_instant(first.time), to_instant(last)),))
        run.nominals = () if (owed := common(whole, grid.nominals)) == whole else owed
    run.fingerprint = fingerprint(grid) if run.count == MOST_COUNTED else None
    add_record(job, run, now, mark)


def fingerprint(timetable: Timetable) -> int:
    return zlib.crc32(timetable.description.encode())


def _miss(job: Job, last: datetime, why: str, now: datetime, mark: str) -> None:
    """Record the occurrences from the cursor to `last` in one entry, and move the cursor past them."""
    position = job.position
    assert position.cursor
    add_range(job, job.pending, position.cursor, last, Origin.SCHEDULE, RunStatus.MISSED, why, now, mark)
    position.note_passed(job.timetable, ((to_instant(position.cursor.time), to_instant(last)),), missed=True)
    position.take(job.timetable, last)


def never_skips(job: Job) -> bool:
    return job.definition.options.runs_however_late(job.definition.trigger)


def _newest_owed(job: Job, horizon: datetime) -> datetime:
    """The last occurrence up to `horizon` that follows the cursor with no pause between."""
    assert job.position.cursor
    newest = job.pending.latest(min(horizon, job.position.unbroken_until() or horizon))
    return max(newest or job.position.cursor.time, job.position.cursor.time)


def ahead(job: Job) -> Iterator[Occurrence]:
    """The occurrences that the job has yet to run."""
    job, skipped = job.copy(), skips.skipped_time(job)
    while occurrence := job.upcoming:
        if occurrence.time != skipped:
            yield occurrence
            job.position.started += occurrence.counts
        job.position.take(job.timetable, occurrence.time)


def _moves(job: Job, now: datetime) -> Iterator[tuple[datetime, Move]]:
    """What the job can do next and from when, by rank. `due` and `claim_due` share it, so they cannot disagree."""
    if job.deleted or len(job.work.claims) >= MOST_CLAIMS or slots.needs_count(job):
        return
    limit = job.definition.trigger.limit
    room = limit is None or len(job.work.slots) < limit
    if room and (first := next((run for run in job.work.waiting if not run.held), None)):
        yield first.run_time, partial(_promote, first)
    if not job.paused and (upcoming := job.upcoming):
        time = job.run_time(upcoming.time)
        if job.skip and skips.skipped_time(job) == upcoming.time:
            yield time, _skip
        elif not never_skips(job):
            yield time, _take_newest
        elif limit is None:
            last = job.work.last_start
            yield last + PACE if job.work.slots and last and time <= last else time, _take_next
        elif room or time > now:
            # The slot will most likely be free by then, and this keeps the reminder where it will be needed.
            yield time, _take_next
    if room and (limit or job.work.backfilling not in job.work.slots):
        for backfill in job.work.backfills:
            if not backfill.held:
                yield backfill.requested, partial(_take_backfill, backfill)


def _promote(run: Run, job: Job, now: datetime, mark: str) -> None:
    job.work.waiting = tuple(other for other in job.work.waiting if other is not run)
    _start(job, run, now, mark)


def _skip(job: Job, now: datetime, mark: str) -> None:
    cursor = job.position.cursor
    assert cursor
    add_range(job, job.pending, cursor, cursor.time, Origin.SCHEDULE, RunStatus.SKIPPED, skips.WHY, now, mark)
    job.position.note_run(job.timetable, cursor.time)
    job.position.take(job.timetable, cursor.time)
    job.skip = None


def _take_next(job: Job, now: datetime, mark: str) -> None:
    assert job.position.cursor
    occurrence = job.position.cursor
    run, job.tally.skipping = _new_run(job, occurrence, now, mark), False
    if occurrence.counts:
        run.counted_by = job.position.count_revision
        job.position.started += 1
    limit = job.definition.trigger.limit
    if limit is None or len(job.work.slots) < limit:
        _start(job, run, now, mark)
    else:
        line_up(job, run, now, mark)
    job.position.note_run(job.timetable, occurrence.time)
    job.position.take(job.timetable, occurrence.time)


def _take_newest(job: Job, now: datetime, mark: str) -> None:
    assert job.position.cursor
    grace = job.definition.options.allowed_lateness
    if now - job.run_time(job.position.cursor.time) > min(HICCUP, grace):
        horizon, skipped = now - job.timetable.postponement, skips.skipped_time(job)
        newest = _newest_owed(job, min(horizon, skipped - TICK) if skipped else horizon)
        if now - job.run_time(newest) > grace:
            _miss(job, newest, "The run could not start within the time that options.grace allows.", now, mark)
            return
        if newest > job.position.cursor.time:
            why = "A later occurrence was already due before this one could start."
            _miss(job, _newest_owed(job, newest - TICK), why, now, mark)
            return  # The cursor is not always at `newest` now: that one may have met a run.
    _take_next(job, now, mark)


def _take_backfill(backfill: Backfill, job: Job, now: datetime, mark: str) -> None:
    run = _new_run(job, backfill.cursor, now, mark)
    run.origin, run.run_time, run.resubmission_of = Origin.BACKFILL, backfill.requested, backfill.record
    job.work.backfilling = run.id
    _start(job, run, now, mark)
    rest = backfill.after_cursor(job.timetable)
    place = job.work.backfills.index(backfill)
    job.work.backfills = job.work.backfills[:place] + rest + job.work.backfills[place + 1 :]


def _new_run(job: Job, occurrence: Occurrence, now: datetime, mark: str) -> Run:
    job.work.last_id = id_after(job.work.last_id, now, mark)
    # A window that an edit drops is recorded under the new trigger, which may have no windows.
    is_window = occurrence.window_start and job.timetable.trigger.type == "SlidingWindow"
    return Run(
        id=job.work.last_id,
        scheduled_time=occurrence.time,
        window_start=occurrence.window_start,
        window_number=job.timetable.window_number(occurrence.time) if is_window else None,
        run_time=job.run_time(occurrence.time),
    )


def _start(job: Job, run: Run, now: datetime, mark: str) -> None:
    claim = Claim(run=run, revision=job.revision, time=now, mark=mark, deadline=now)
    begun = job.begun(claim)
    # An earlier deadline than the worker's spare reminder would cost a storage call.
    job.work.claims += (replace(claim, deadline=max(begun.due or now, now + RECOVERY), begun=begun),)
    job.work.last_start = now
    if len(job.work.slots) < slots.MOST_SLOTS or run.origin is Origin.BACKFILL:
        job.work.slots += (run.id,)


def _count(job: Job, run: Run) -> None:
    job.tally.totals = {**job.tally.totals, run.status: job.tally.totals.get(run.status, 0) + (run.count or 1)}
    if run.detached or run.origin is Origin.RESUBMIT or run.request_key:
        job.tally.reported += (run.id,)
    began, skipped, missed = run.claim_time is not None, run.status is RunStatus.SKIPPED, run.status is RunStatus.MISSED
    if run.counted_by == job.position.count_revision and (skipped or not began):
        job.position.started -= 1
    if skipped and job.tally.action_failed:
        return
    if began or (missed and (job.tally.last_run is None or job.tally.last_run.id < run.id)):
        job.tally.last_run = run.copy()
        job.tally.last_run.steps, job.tally.last_run.samples, job.tally.last_run.counts = {}, {}, {}
        job.tally.last_run.outline = ()
        failed = {name for name, step in (run.steps | run.samples).items() if step.failed}
        stays = run.status is RunStatus.CANCELLED  # it does not show that anything works again
        job.tally.failing = missed or bool(failed) or (stays and job.tally.failing)
        job.tally.action_failed = bool(failed - {TRIGGER}) or (stays and job.tally.action_failed)
