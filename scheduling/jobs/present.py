"""Brings a stored job into line with the present: today's rules, a pause's end, and a clock that was put back."""

from dataclasses import replace
from datetime import datetime

from scheduling.jobs import pauses
from scheduling.jobs.job import Job
from scheduling.runs.run import CLOCK_ERROR


def refresh(job: Job, now: datetime, *, asked: bool = False) -> Job:
    """A copy of the job. Every decision about its schedule starts from this.

    A worker owes again only what was Missed in the future, which is harmless if its own clock is the wrong one.
    When a user has `asked`, so is what a pause or an edit went past.
    """
    job = job.copy()
    if job.deleted:
        return job
    position, work, future = job.position, job.work, now + CLOCK_ERROR
    if position.since and position.since > future:
        position.since = now
    position.follow_rules(job.timetable, now)
    if (until := job.paused_until) and until <= now:
        pauses.end(job, until)
        job.etag += "-"  # or saving back what was read during the pause would pause it for good
    if asked and job.paused and job.paused > future:
        job.paused = now
    position.reopen(job.timetable, now, future, missed_only=not asked)
    if work.last_start and work.last_start > future:
        work.last_start, job.sweeps.swept = now, None
    if any(claim.time > future and not claim.taker for claim in work.claims):
        work.claims = tuple(replace(each, deadline=now) if each.time > future else each for each in work.claims)
    if any(run.run_time > future for run in work.waiting):
        work.waiting = tuple(replace(run, run_time=min(run.run_time, now)) for run in work.waiting)
    if work.backfills:
        backfills = (replace(each, requested=now) if each.requested > future else each for each in work.backfills)
        work.backfills = tuple(rest for each in backfills for rest in each.by_rules(job.timetable))
    return job
