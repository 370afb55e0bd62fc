"""The cost of finding a schedule's next occurrence."""

import time
from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

from benchmarks.bench import Bench
from benchmarks.table import Fault, Table
from scheduling import parse_schedule
from scheduling.jobs.occurrences.position import Position
from scheduling.schedules.grids.spans import END
from scheduling.schedules.instants import to_instant
from scheduling.schedules.timetable import Timetable

_ZONE = ZoneInfo("America/Chicago")
_START = datetime(2017, 1, 2, tzinfo=_ZONE)
_PEERS = ("APScheduler", "cronsim", "cronsim, reused")


def _recurrence(frequency: str, interval: int = 1, **schedule) -> dict:
    fixed = {"startTime": "2017-01-02T00:00:00", "timeZone": _ZONE.key}
    return {"recurrence": {"frequency": frequency, "interval": interval, "schedule": schedule, **fixed}}


# Each is the same schedule as a Recurrence and in cron. With no Recurrence, Tickless is given the cron too.
_SCHEDULES = {
    "Every 15 minutes": (_recurrence("Minute", 15), "*/15 * * * *"),
    "Daily": (_recurrence("Day", hours=8, minutes=30), "30 8 * * *"),
    "Weekly": (_recurrence("Week", weekDays="Monday", hours=[8, 16], minutes=30), "30 8,16 * * mon"),
    "Monthly": (_recurrence("Month", monthDays=15, hours=8, minutes=30), "30 8 15 * *"),
    "Cron, weekdays": (None, "30 8 * * mon-fri"),
    "Cron, every 5 minutes": (None, "*/5 * * * *"),
}


def next_occurrence(bench: Bench, table: Table) -> None:
    table.note = (
        f"Microseconds to find the next occurrence in {_ZONE.key}, after random instants within one year. "
        "Tickless's caches of the zone's offsets and of the pattern are warm after the first round. "
        "cronsim parses its expression each time, unless it is reused by setting its iterator's position. "
        "Moving the cursor is all that a job does to go on to its next occurrence: it also notes which have run."
    )
    for name, (recurrence, cron) in _SCHEDULES.items():
        ours = parse_schedule(recurrence or {"type": "Cron", "expression": cron, "timeZone": _ZONE.key}, _START)
        finders = _finders(ours, recurrence, cron)
        for years in (0, 10, 100):
            row, random = f"{name}, {years} years old", Random(years)
            for side in bench.turns(finders):
                days = [365.25 * (years + random.random()) for _ in range(bench.size(2000, 20))]
                instants = [_START.astimezone(UTC) + timedelta(days=each) for each in days]
                find, began = finders[side], time.process_time()
                found = [find(instant) for instant in instants]
                table.add(row, side, 1e6 * (time.process_time() - began) / len(instants))
                # They may differ within the hour that a change of the clocks repeats.
                wanted = map(finders["Tickless"], instants)
                if sum(a.timestamp() != b.timestamp() for a, b in zip(found, wanted, strict=True)) > len(found) / 500:
                    raise Fault(f"{side} finds other occurrences than Tickless for: {row}.")
                if side == "Tickless":
                    table.add(row, "Tickless, moving the cursor", _moving(ours, instants[: len(instants) // 10]))
            table.compare(row, "Tickless", _PEERS, most=0.5)


def _moving(timetable: Timetable, instants: list[datetime]) -> float:
    positions = [Position() for _ in instants]
    for position, instant in zip(positions, instants, strict=True):
        position.begin(timetable, ((to_instant(instant), END),))
    began = time.process_time()
    for position in positions:
        position.take(timetable, position.cursor.time)
    return 1e6 * (time.process_time() - began) / len(positions)


def _finders(ours: Timetable, recurrence: dict | None, cron: str) -> dict:
    from apscheduler.triggers.cron import CronTrigger
    from apscheduler.triggers.interval import IntervalTrigger
    from cronsim import CronSim

    theirs, kept = CronTrigger.from_crontab(cron, _ZONE), CronSim(cron, _START)
    if recurrence and recurrence["recurrence"]["frequency"] == "Minute":
        theirs = IntervalTrigger(minutes=recurrence["recurrence"]["interval"], start_date=_START, timezone=_ZONE)

    def reused(instant: datetime) -> datetime:
        local = instant.astimezone(_ZONE).replace(microsecond=0)
        kept.dt = local.replace(tzinfo=None) if kept.fixup_tz else local
        return next(kept)

    # APScheduler's cron trigger reads the fields of `now` as they are, so it needs local time.
    local = isinstance(theirs, CronTrigger)
    return {
        "Tickless": lambda instant: ours.after(instant).time,
        _PEERS[0]: lambda instant: theirs.get_next_fire_time(None, instant.astimezone(_ZONE) if local else instant),
        _PEERS[1]: lambda instant: next(CronSim(cron, instant.astimezone(_ZONE))),
        _PEERS[2]: reused,
    }
