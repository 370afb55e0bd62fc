"""When a job's old rows are swept: history past its age, what a deleted job left, and expired jobs."""

from datetime import datetime, timedelta

from scheduling.jobs.job import Job, State
from scheduling.model.classes import dataclass
from scheduling.settings import Retention

# A worker that was busy with a deleted job can write a row until its attempt has timed out.
STRAGGLERS = timedelta(hours=1)
SWEEP_DEADLINE = timedelta(minutes=2)
# So about weekly by default, which spreads a sweep's three storage calls over many runs.
SWEEPS_PER_RETENTION = 13

SURVEY_LIFE = timedelta(days=1)


@dataclass(frozen=True)
class Survey:
    """A pass over the Completed jobs. They have no reminder, so nothing else would tell them of a new age."""

    age: timedelta
    begun: datetime
    due: datetime | None
    continuation: str | None = None


def begin_survey(last: Survey | None, age: timedelta, now: datetime) -> Survey:
    """An old one is repeated, since the setting may have been off meanwhile."""
    if last and last.age == age and last.begun > now - SURVEY_LIFE:
        return last
    return Survey(age, now, now)


def give_age(job: Job, age: timedelta) -> Job:
    """A Completed job that the survey has found. Its age counts from its last run."""
    if not _ages(job):
        return job
    job, last = job.copy(), job.tally.last_run
    completed = job.sweeps.completed = (
        job.sweeps.completed or (last and last.end_time) or job.position.since or job.created
    )
    if job.sweeps.sweep_by is None or (job.sweeps.sweep_by > completed + age and not job.sweeps.sweeper):
        job.sweeps.sweep_by = completed + age
    return job


def claim_sweep(job: Job, retention: Retention, now: datetime, mark: str) -> Job:
    """Trimming rides on wake-ups that happen anyway, so an idle job is never woken for it."""
    trim = now >= job.created + retention.history and (
        job.sweeps.swept is None or now >= job.sweeps.swept + retention.history / SWEEPS_PER_RETENTION
    )
    urgent = job.sweeps.sweep_by is not None and job.sweeps.sweep_by <= now
    if not (trim or urgent):
        return job
    job = job.copy()
    job.sweeps.swept, job.sweeps.sweeper = now, mark
    if urgent:
        job.sweeps.sweep_by = now + SWEEP_DEADLINE
    return job


def note_completion(job: Job, retention: Retention, now: datetime) -> Job:
    """Where Completed jobs have an age, start or stop counting it."""
    age = retention.completed_jobs
    completed = (job.sweeps.completed or now) if age and _ages(job) else None
    if completed == job.sweeps.completed:
        return job
    job = job.copy()
    job.sweeps.completed = completed
    if age and completed:
        job.sweeps.sweep_by = min(job.sweeps.sweep_by or completed + age, completed + age)
    return job


def _ages(job: Job) -> bool:
    """A declared job is kept, or the next deployment would start it again."""
    return not job.deleted and not job.is_declared and job.state is State.COMPLETED


def is_expired(job: Job, retention: Retention, now: datetime) -> bool:
    completed, age = job.sweeps.completed, retention.completed_jobs
    return bool(completed and age and now >= completed + age)


def end_sweep(job: Job, swept: Job, more: bool, retention: Retention, now: datetime) -> Job | None:
    """`swept` is the job as the sweep found it. None means that nothing is left of a deleted job."""
    if (job.incarnation, job.deleted) != (swept.incarnation, swept.deleted):
        return job
    job = job.copy()
    job.sweeps.sweeper = None
    if not more and job.sweeps.purge_until and swept.sweeps.swept and swept.sweeps.swept >= job.sweeps.purge_until:
        job.sweeps.purge_until = None
    times = [now if more else job.sweeps.purge_until]
    if job.sweeps.completed and retention.completed_jobs:
        # Past its age but still here, it has an unfinished run.
        expiry = job.sweeps.completed + retention.completed_jobs
        times.append(expiry if expiry > now else now + timedelta(days=1))
    job.sweeps.sweep_by = min(filter(None, times), default=None)
    return None if job.deleted and not (job.sweeps.sweep_by or job.remains) else job
