"""What users' requests do to a job."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from scheduling.document.stored_definition import NO_DEFINITION, StoredDefinition
from scheduling.jobs import backfills, changes, expiry, pauses
from scheduling.jobs.dispatch import add_record, line_up
from scheduling.jobs.job import Claim, Declaration, Job, PauseTerms, Remains, Sweeps
from scheduling.jobs.occurrences.position import Position
from scheduling.jobs.present import refresh
from scheduling.jobs.reschedule import reschedule
from scheduling.jobs.slots import note_new_limit
from scheduling.jobs.unreadable import restart
from scheduling.model.errors import Busy, InvalidInput, UnreadableData
from scheduling.model.times import format_time
from scheduling.runs import progress
from scheduling.runs.run import CLOCK_ERROR, MARGIN, Run, id_after
from scheduling.schedules.grids.spans import END, union
from scheduling.schedules.instants import to_instant

MOST_WAITING = 300

Edit = Callable[[Job | None, datetime, str], Job]  # from what is stored, the time and a mark


class ClaimsInTheWay(Exception):
    """A row has room for one retired definition. These claims hold an older one, and must get their rows first."""

    def __init__(self, job: Job, claims: list[Claim]) -> None:
        self.job, self.claims = job, claims


def create(
    before: Job | None,
    job_id: str,
    definition: StoredDefinition,
    paused: bool,
    now: datetime,
    mark: str,
    declared: Declaration | None = None,
) -> Job:
    """`before` is a deleted job of this id, if its row is still there. Only the duty to purge it is inherited."""
    incarnation = id_after(before.incarnation if before else None, now, mark)
    job = Job(id=job_id, incarnation=incarnation, created=now, etag=mark, current=definition, declared=declared)
    if before:
        job.sweeps.sweep_by, job.sweeps.purge_until = before.sweeps.sweep_by, before.sweeps.purge_until
    job.paused = now if paused else None
    if before and not declared and before.remains == Remains(job.timetable.layout.start):
        _go_on_from(before, job, now)
    else:
        _begin(job, now)
    return job


def _go_on_from(expired: Job, job: Job, now: datetime) -> None:
    """The same job is saved again, as by a daily `apply`. It must not repeat what it has done."""
    job.created, job.position = expired.created, replace(expired.position, since=now)
    position, timetable = job.position, job.timetable
    start = (position.last_scheduled if pauses.runs_its_past(job) else None) or now
    position.open = ((to_instant(start) + 1, END),)
    position.inherit(timetable)
    position.owe_the_rest(timetable, timetable.nominal.of(position.open))
    if position.cursor:
        backfills.count_within_backlog(job, timetable, position.cursor.time, now, "trigger")


def _begin(job: Job, now: datetime) -> None:
    timetable, present = job.timetable, to_instant(now)
    if job.declared:  # Nothing runs on its creation, and a schedule that has ended is no error.
        job.position.since = now
        job.position.begin(timetable, ((present + 1, END),))
        return
    timetable.check(now, on_creation=True)
    first = timetable.first(now, on_creation=True, paused=job.paused is not None)
    start = min(to_instant(first.time), present + 1) if first else present + 1
    if pauses.runs_its_past(job):
        job.position.begin(timetable, ((start, END),))
    elif job.paused or start > present:
        job.position.begin(timetable, ((present + 1, END),))
    else:
        # The run on creation, or a forgiven start: whatever lies between it and now is discarded.
        job.position.begin(timetable, union(((start, start), (present + 1, END))), first)


def redefine(job: Job, definition: StoredDefinition, now: datetime, mark: str) -> Job:
    if definition.same_as(job.current) and not job.cancelled:
        return job
    under_way = [claim for claim in job.work.claims if not claim.run.finished]
    if older := [claim for claim in under_way if claim.revision != job.revision]:
        raise ClaimsInTheWay(job, older)
    if not job.unreadable:
        job = repair(job, now, mark)
        pauses.sit_out(job, now)
    new = job.copy()
    new.current, new.retired = definition, job.current if under_way else NO_DEFINITION
    new.revision, new.etag, new.timer_request = job.revision + 1, mark, None
    if job.cancelled:
        new.cancelled, new.created = False, now
        new.position = Position(count_revision=job.position.count_revision + 1)
        _begin(new, now)
    else:
        (restart if job.unreadable else reschedule)(job, new, now, mark)
    note_new_limit(job, new)
    changes.note_edit(job, new, now)
    return new


def repair(job: Job, now: datetime, mark: str) -> Job:
    """Undo what a clock that was ahead has done to the schedule."""
    if job.created > now + CLOCK_ERROR and not (job.work.last_id or job.cancelled):
        job = replace(job, created=now, position=Position())
        _begin(job, now)
    return refresh(job, now, asked=True)


def up_to_date(job: Job, now: datetime) -> Job:
    """The job without a pause that is over."""
    is_over = job.paused_until is not None and job.paused_until <= now
    return refresh(job, now) if is_over and not job.unreadable else job


def pause(job: Job, now: datetime, mark: str, terms: PauseTerms | None = None) -> Job:
    """The terms replace those of a pause that is in force."""
    if terms and terms.until and terms.until <= now:
        raise InvalidInput("until", "That time has passed. Give a time in the future.")
    return pauses.begin(up_to_date(job, now), terms, now, mark)


def resume(job: Job, now: datetime, mark: str) -> Job:
    if job.paused and (job := refresh(job, now)).paused:
        pauses.end(job, now)
        job.etag = mark
    return job


def delete(job: Job, now: datetime) -> Job:
    return Job(
        id=job.id,
        incarnation=job.incarnation,
        created=job.created,
        etag=job.etag,
        deleted=True,
        creation_request=job.creation_request,
        restored_from=job.restored_from,
        sweeps=Sweeps(sweep_by=now, purge_until=now + expiry.STRAGGLERS),
    )


def cancel(job: Job, now: datetime, mark: str) -> Job:
    """End the schedule, and all that waits. A new definition begins as a new job does."""
    if job.cancelled:
        return job
    job = backfills.stop(job, now, mark)
    for run in job.work.waiting:
        job = cancel_waiting(job, run.id, now, mark)
    job.position = Position(owed=(), started=job.position.started, count_revision=job.position.count_revision)
    job.cancelled, job.paused, job.declared, job.etag = True, None, None, mark
    job.pause_terms = job.skip = None
    return job


def expire(job: Job, now: datetime) -> Job:
    """Delete a Completed job for its age. If it would run again when created anew, keep what prevents that."""
    gone = delete(job, now)
    with suppress(InvalidInput, UnreadableData):
        if not job.cancelled and create(None, job.id, job.current, False, now, job.etag).position.cursor:
            gone.remains, gone.position = Remains(job.timetable.layout.start), replace(job.position, cursor=None)
            gone.position.set_aside(job.timetable, job.position.taken, now)
    return gone


def request_run(job: Job, run: Run, now: datetime, mark: str) -> Job:
    known = (*job.work.slots, *job.tally.reported, *(other.id for other in job.work.waiting))
    if run.id in known or job.claim_of(run.id):
        return job
    if len(job.work.waiting) + len(job.work.claims) >= MOST_WAITING:
        raise Busy(f"{MOST_WAITING} runs of this job are waiting already. Try again when some have run.")
    job = job.copy()
    if job.definition.trigger.limit:
        line_up(job, run, now, mark)
    else:
        claim = Claim(run=run, revision=job.revision, time=now, mark=mark, deadline=now + MARGIN, begins=False)
        job.work.claims += (claim,)
    return job


def cancel_waiting(job: Job, run_id: str, now: datetime, mark: str) -> Job:
    job = job.copy()
    for run in job.work.waiting:
        if run.id == run_id:
            add_record(job, progress.cancel(run, now), now, mark)
    job.work.waiting = tuple(run for run in job.work.waiting if run.id != run_id)
    return job


def edit_note(before: Job, after: Job) -> str | None:
    """A warning for an edit that starts a run at once, or that gives a period two runs or none."""
    last, upcoming, since = before.position.last_scheduled, after.upcoming, after.position.since
    timetable, edited = after.timetable, since if since != before.position.since else None
    if edited and upcoming and upcoming.time + timetable.postponement < edited:
        return "The change puts the next run in the past, so it is due at once."
    if edited and (named := timetable.next_after(edited)) and after.position.has_taken(timetable, named):
        return f"The occurrence at {format_time(named)} has already run at an earlier time, so it does not run again."
    if not upcoming or upcoming == before.upcoming:
        return None
    if period := last and timetable.same_period(last, upcoming.time):
        return f"The job has already run this {period}. After this change it runs a second time this {period}."
    if edited and before.upcoming and (period := timetable.same_period(edited, before.upcoming.time)):
        passed, ran, will_run = (
            time and timetable.same_period(edited, time) for time in (timetable.latest(edited), last, upcoming.time)
        )
        if passed and not (ran or will_run):
            return f"After this change the job does not run this {period}. If you need that run, run the job now."
    return None
