"""Stored jobs and runs as the API shows them. A reply takes each stored field that has the name of one of its own."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from scheduling.api.replies import (
    ActionDetail,
    AttemptDetail,
    Counters,
    Failure,
    JobStatus,
    OutlineEntry,
    Resolution,
    Resubmission,
    RunDetail,
    RunSummary,
)
from scheduling.engine.events import milliseconds
from scheduling.engine.failures import listing
from scheduling.jobs import dispatch, skips
from scheduling.jobs.declarations import declared
from scheduling.jobs.job import Job, State
from scheduling.jobs.present import refresh
from scheduling.jobs.saving import CANCELLED
from scheduling.model.errors import NewerFormat, UnreadableData
from scheduling.runs import history
from scheduling.runs.run import Node, Run, RunStatus, Step, StepStatus

# A run that is retrying reports after each attempt, and a task's attempt can take long.
_UNHEARD = timedelta(hours=1)
_COUNTED = {status: status.lower() for status in RunStatus}


def job_view(
    job: Job,
    now: datetime,
    *,
    created: bool = False,
    notes: Sequence[str] = (),
    warning: str | None = None,
    under_way: int | None = None,
) -> dict[str, Any]:
    etag, job = job.etag, job if job.unreadable else refresh(job, now)
    upcoming, state, total = job.upcoming, job.state, job.tally.totals.get
    timetable, document = None if job.unreadable else job.timetable, {}
    with suppress(UnreadableData):
        document = job.definition.masked()
    if timetable:
        notes = [*notes, *timetable.notes(now, on_creation=created, paused=job.paused is not None)]
    else:
        newer = isinstance(job.unreadable, NewerFormat)
        advice = (
            "Only a newer version of Tickless can run this job."
            if newer
            else "The job does not run. Replace it or delete it."
        )
        notes, upcoming = [f"{job.unreadable} {advice}"], None
    if timetable and job.position.cursor and not upcoming:
        notes = [
            *notes,
            "The job has made all the runs of its count. Raise the count, or give a new startTime to restart it.",
        ]
    if skipped := skips.skipped_time(job) if timetable else None:
        upcoming = next(dispatch.ahead(job), None)
    retrying = any(each.due > now - _UNHEARD for each in job.tally.retries)
    skipping = job.tally.skipping and bool(job.work.slots) and not job.paused
    if job.paused and state is State.COMPLETED:
        notes = [*notes, "The job is also paused. After you give it a new trigger, resume it."]
    if note := CANCELLED if job.cancelled else declared.note(job):
        notes = [note, *notes]
    status = JobStatus(
        id=job.id,
        state=state.value if timetable else "Unreadable",
        etag=f'"{etag}"',
        created_time=job.created,
        schedule_description=timetable.description if timetable else "Unknown",
        next_scheduled_time=upcoming.time if upcoming else None,
        next_window_start_time=upcoming.window_start if upcoming else None,
        next_run_time=upcoming.time + job.timetable.postponement if upcoming and state is State.ACTIVE else None,
        failing=job.tally.failing,
        last_run=run_summary(job.tally.last_run) if job.tally.last_run else None,
        counters=Counters(started=job.position.started, **{name: total(each, 0) for each, name in _COUNTED.items()}),
        declared=job.is_declared,
        paused_until=job.paused_until,
        pause_reason=job.pause_terms.reason if job.pause_terms else None,
        skipped_time=skipped,
        retrying=retrying,
        skipping=skipping,
        backfilling=bool(job.work.backfills),
        runs_under_way=under_way,
        revision=job.revision,
        warning=warning,
        notes=[warning, *notes] if warning else list(notes),
    )
    return {"id": job.id, **document, **status.model_dump()}


def run_summary(run: Run, last_try: Run | None = None) -> RunSummary:
    return RunSummary(**_summary(run, last_try))


def failure(found: listing.Failure, last_try: Run | None = None) -> Failure:
    step, shown = found.run.retrying, _summary(found.run, last_try)
    if step and step.attempts:
        shown["error"] = step.attempts[-1].error
    next_time = step.due if step and step.status is StepStatus.WAITING else None
    return Failure(**shown, job=found.job, resolution=found.resolution, next_attempt_time=next_time)


def run_detail(run: Run, last_try: Run | None = None, resolution: Resolution | None = None) -> RunDetail:
    counts = {name: Counter(each) for name, each in run.counts.items()}
    for path, step in run.steps.items():
        if "]/" in path and path.partition("/")[0].rpartition("[")[0] in run.steps:
            counts.setdefault(path.rpartition("/")[2], Counter())[step.status] += 1
    nodes = history.outline(run)
    branches = {node.name: node.branches for node in nodes}
    actions = {
        path: _action(step, branches.get(path, branches.get(path.rpartition("/")[2], ())))
        for path, step in (run.steps | run.samples).items()
    }
    outline = [_entry(node, None if node.parent is None else nodes[node.parent]) for node in nodes]
    details = {"actions": actions, "counts": counts, "outline": outline, "resolution": resolution}
    return RunDetail(**_summary(run, last_try) | details)


def _entry(node: Node, parent: Node | None) -> OutlineEntry:
    branch = parent.branches[node.block] if parent and parent.branches else None
    return OutlineEntry(name=node.name, type=node.type, parent=parent.name if parent else None, branch=branch)


def _summary(run: Run, last_try: Run | None) -> dict[str, Any]:
    return vars(run) | {
        "last_resubmission": last_try and Resubmission(id=last_try.id, status=last_try.status),
        "start_time": run.start_time or run.claim_time,
        "lateness_ms": milliseconds(run.run_time, run.start_time),
        "window_start_time": run.window_start,
        "window_end_time": run.window_start and run.scheduled_time,
    }


def _action(step: Step, branches: Sequence[str]) -> ActionDetail:
    attempts = [
        AttemptDetail(**vars(each), status=each.result, duration_ms=milliseconds(each.start_time, each.end_time))
        for each in step.attempts
    ]
    next_time = step.due if step.status is StepStatus.WAITING else None
    # A failure with no cause is that of its own expression.
    has_chosen = branches and step.status is not StepStatus.SKIPPED and (step.cause or not step.failed)
    flow = {"iterations": step.loop and step.loop.begun, "branch": branches[step.branch] if has_chosen else None}
    return ActionDetail(**vars(step) | flow | {"next_time": next_time, "attempts": attempts})
