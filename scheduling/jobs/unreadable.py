"""Showing and replacing a job that cannot be read."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from scheduling.document.definition import Definition
from scheduling.document.stored_definition import StoredDefinition
from scheduling.jobs.dispatch import add_range
from scheduling.jobs.expiry import STRAGGLERS
from scheduling.jobs.job import Job, Sweeps
from scheduling.jobs.occurrences.position import Position
from scheduling.model.classes import dataclass
from scheduling.model.errors import UnreadableData
from scheduling.runs.run import Origin, RunStatus, id_after
from scheduling.schedules.grids.spans import END
from scheduling.schedules.instants import to_instant
from scheduling.schedules.nominal import Scale
from scheduling.schedules.recurrence import Bounds
from scheduling.schedules.timetable import Timetable
from scheduling.schedules.triggers import AnyTrigger, RecurringTrigger

WHY = "The job could not be read from this time until it was replaced."


@dataclass(frozen=True, kw_only=True)
class _Lost(StoredDefinition):
    cause: UnreadableData

    @property
    def definition(self) -> Definition:
        raise self.cause


def stand_in(job_id: str, cause: UnreadableData, now: datetime, mark: str) -> Job:
    """For a row whose state cannot be read. It is a new incarnation, so the runs of the old one are purged."""
    sweeps, lost = Sweeps(sweep_by=now, purge_until=now + STRAGGLERS), _Lost(b"?", cause=cause)
    incarnation = id_after(None, now, mark)
    return Job(id=job_id, incarnation=incarnation, created=now, etag="0", sweeps=sweeps, current=lost, retired=lost)


def restart(old: Job, new: Job, now: datetime, mark: str) -> None:
    """The job keeps its place if its trigger is the same, in whatever zone. Otherwise it starts from now."""
    before, timetable = old.position, new.timetable
    position = Position(since=now, last_scheduled=before.last_scheduled, count_revision=before.count_revision + 1)
    position.earlier = before.earlier
    try:
        was, now_is = (_in_zone(job.definition.trigger, None) for job in (old, new))
        mended = _mended(old, timetable.layout.zone_name)
        with suppress(ValueError):  # the zone of an EXDATE is gone
            if was.timing == now_is.timing and _has_wall_times(mended or timetable) == _has_wall_times(timetable):
                return
        if _start(was) == _start(now_is):
            position.started, position.count_revision = before.started, before.count_revision
        if mended:
            position.set_aside(mended, before.taken, now)
    except UnreadableData:
        failed = (
            (claim, replace(claim.run, status=RunStatus.FAILED, error=WHY, end_time=now)) for claim in old.work.claims
        )
        new.work.claims = tuple(claim if claim.run.finished else replace(claim, run=run) for claim, run in failed)
    timetable.check(now, on_creation=False)
    owed = [(old.upcoming, Origin.SCHEDULE), *((each.cursor, Origin.BACKFILL) for each in old.work.backfills)]
    for first, origin in owed:
        if first and first.time <= min(now, old.paused or now):
            add_range(new, timetable, first, first.time, origin, RunStatus.SKIPPED, WHY, now, mark)
    first = timetable.first(now, on_creation=False)
    position.open = ((to_instant(min(now, first.time) if first else now), END),)
    position.inherit(timetable)
    position.owe_the_rest(timetable, timetable.nominal.of(position.open))
    new.position, new.work.backfills = position, ()


def _mended(job: Job, zone: str | None) -> Timetable | None:
    """A timetable with the job's nominal times. They need no holidays, and `zone` stands in for a zone that is gone."""
    trigger, options = job.definition.trigger, job.definition.options
    if options.calendar:
        options = options.model_copy(update={"calendar": options.calendar.model_copy(update={"holidays": None})})
    triggers = [trigger]
    if trigger.type == "RRule":  # The lines after the first are EXDATEs, which have zones of their own.
        triggers.append(trigger.model_copy(update={"rule": trigger.rule.partition("\n")[0]}))
    for each in (*triggers, *(_in_zone(each, zone) for each in triggers)):
        with suppress(ValueError):
            return Timetable(each, options, job.created)
    return None


def _in_zone(trigger: AnyTrigger, zone: str | None) -> AnyTrigger:
    if isinstance(trigger, RecurringTrigger):
        return trigger.model_copy(update={"recurrence": trigger.recurrence.model_copy(update={"time_zone": zone})})
    return trigger.model_copy(update={"time_zone": zone})


def _has_wall_times(timetable: Timetable) -> bool:
    """For a schedule that runs in every hour, its calendar decides this."""
    return timetable.nominal.scale is Scale.WALL


def _start(trigger: AnyTrigger) -> datetime | None:
    bounds = trigger.recurrence if isinstance(trigger, RecurringTrigger) else trigger
    return bounds.start_time if isinstance(bounds, Bounds) else None
