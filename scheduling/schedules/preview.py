"""What a job would do if it were created now, by the timetable that the engine follows."""

import datetime as dt
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from pydantic import PlainSerializer, WithJsonSchema

from scheduling.model.base import Reply
from scheduling.schedules.grids.daylight import changes
from scheduling.schedules.instants import DAY, MICROSECOND, day_start, days_of, to_date, to_day, to_month
from scheduling.schedules.timetable import Occurrence, Timetable
from scheduling.schedules.wording.words import clock, length

_MONTHS_MARKED = 36


class PreviewOccurrence(Reply):
    scheduled_time: dt.datetime
    run_time: dt.datetime  # with any delay, and never before now
    local_time: Annotated[
        dt.datetime, PlainSerializer(dt.datetime.isoformat, when_used="json"), WithJsonSchema({"type": "string"})
    ]


class PreviewWindow(PreviewOccurrence):
    window_start_time: dt.datetime
    window_end_time: dt.datetime


class DayOff(Reply):
    date: dt.date
    reason: str


class ClockChange(Reply):
    date: dt.date
    description: str


class Preview(Reply):
    description: str
    notes: list[str]
    occurrences: list[PreviewWindow] | list[PreviewOccurrence]
    time_zone: str  # an IANA name, or an offset such as UTC+02:00
    days_off: list[DayOff]  # these two cover the months of the occurrences, up to the first 36
    clock_changes: list[ClockChange]


def preview(
    timetable: Timetable,
    now: dt.datetime,
    count: int,
    *,
    paused: bool = False,
    ahead: Iterator[Occurrence] | None = None,
) -> Preview:
    """A new job's first `count` runs; if it is paused, as if resumed at once. A stored job brings its own `ahead`."""
    now = now.astimezone(dt.UTC)
    shown = [_show(each, timetable, now) for each in islice(ahead or _runs(timetable, now, paused), count)]
    months = sorted({to_month(to_day(each.local_time)) for each in shown})
    spans = [days_of(month) for month in months[:_MONTHS_MARKED]]
    notes = timetable.notes(now, on_creation=ahead is None, paused=paused)
    if timetable.options.jitter:
        notes.append("Jitter delays every run by one fixed amount, which depends on the job's id and is not shown.")
    return Preview(
        description=timetable.description,
        notes=notes,
        occurrences=shown,
        time_zone=timetable.zone.key,
        days_off=_days_off(timetable, spans),
        clock_changes=_clock_changes(timetable, spans),
    )


def _runs(timetable: Timetable, now: dt.datetime, paused: bool) -> Iterator[Occurrence]:
    counted = 0
    occurrence = timetable.first(now, on_creation=True, paused=paused)
    while occurrence is not None and counted != timetable.count:
        yield occurrence
        counted += occurrence.counts
        # Only windows catch up on the time before the job was created.
        since = occurrence.time if occurrence.window_start else max(occurrence.time, now - MICROSECOND)
        occurrence = timetable.after(since)


def _show(occurrence: Occurrence, timetable: Timetable, now: dt.datetime) -> PreviewOccurrence:
    time, start = occurrence.time, occurrence.window_start
    run_time, local_time = max(time + timetable.delay, now), time.astimezone(timetable.zone)
    times = {"scheduled_time": time, "run_time": run_time, "local_time": local_time}
    if start is None:
        return PreviewOccurrence(**times)
    return PreviewWindow(**times, window_start_time=start, window_end_time=time)


def _days_off(timetable: Timetable, spans: list[range]) -> list[DayOff]:
    if (off := timetable.layout.days_off) is None:
        return []
    return [DayOff(date=to_date(day), reason=reason) for span in spans for day in span if (reason := off.reason(day))]


def _clock_changes(timetable: Timetable, spans: list[range]) -> list[ClockChange]:
    zone = timetable.zone
    return [
        ClockChange(
            date=to_date((at + after) // DAY),
            description=f"Clocks go {'forward' if after > before else 'back'} by {length(abs(after - before))},"
            f" from {clock(at + before)} to {clock(at + after)}",
        )
        for span in spans
        for at, before, after in changes(zone, day_start(span.start, zone), day_start(span.stop, zone))
    ]
