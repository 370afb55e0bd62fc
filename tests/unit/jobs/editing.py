"""Schedules whose occurrences are known, and a job that is edited and run with no storage."""

from calendar import monthrange
from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduling.jobs import dispatch, saving

DAY = timedelta(days=1)
CREATED, END = datetime(2027, 1, 1, 0, 1, tzinfo=UTC), datetime(2027, 3, 10, tzinfo=UTC)
DAYS = [date(2026, 12, 28) + n * DAY for n in range(78)]
WEEK = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
SUMMER = datetime(2026, 7, 1)  # when the clocks showed another offset


class Schedule(NamedTuple):
    sort: str
    days: tuple  # dates, whose numbers or weekdays it lists
    hours: tuple = (9,)
    zone: str = "UTC"
    on_day_off: str | None = None
    from_end: bool = False
    as_cron: bool = False

    @property
    def numbers(self):
        return sorted({number_of(day, self.from_end) for day in self.days})


def number_of(day, from_end):
    return day.day - 1 - monthrange(day.year, day.month)[1] if from_end else day.day


def document(schedule):
    sort, days, hours, zone, on_day_off, from_end, as_cron = schedule
    weekdays, at = sorted({WEEK[day.weekday()] for day in days}), datetime.combine(days[0], time(hours[0]))
    nths = [{"day": WEEK[day.weekday()], "occurrence": (day.day + 6) // 7} for day in days]
    frequency, named = {
        "weekly": ("Week", {"weekDays": weekdays}),
        "nth weekday": ("Month", {"monthlyOccurrences": nths}),
        "monthly": ("Month", {"monthDays": schedule.numbers}),
        "working": ("Month", {"workingDays": schedule.numbers}),
    }.get(sort, ("Day", {}))
    recurrence = {"frequency": frequency, "startTime": SUMMER.isoformat(), "timeZone": zone}
    trigger = {"recurrence": recurrence | {"schedule": {"hours": hours, "minutes": [0], **named}}}
    if sort == "hourly" or (as_cron and sort in ("daily", "weekly", "monthly") and not from_end):
        fields = [hours if sort != "hourly" else "*", named.get("monthDays", "*"), "*", named.get("weekDays", "*")]
        expression = " ".join(",".join(map(str, each)) for each in fields)
        trigger = {"type": "Cron", "expression": f"0 {expression}", "timeZone": zone}
    elif sort == "elapsed":
        trigger = {"recurrence": recurrence | {"frequency": "Hour", "interval": hours[0] % 3 + 2}}
    elif sort == "once":
        trigger = {"type": "Once", "at": at.isoformat(), "timeZone": zone}
    elif sort == "window":
        start = datetime.combine(CREATED.date(), time(hours[0]))
        trigger = {"type": "SlidingWindow", "recurrence": recurrence | {"startTime": start.isoformat()}}
    calendar = on_day_off and {"weekend": WEEK[5:], "onDayOff": on_day_off}
    options = {"calendar": calendar, "missed": "Run"}
    return {"trigger": trigger, "options": options, "actions": {"A": {"type": "Compose", "inputs": 1}}}


def occurrences(schedule):
    """For each instant, the local times that the schedule names and that land on it. Worked out a day at a time."""
    sort, zone, found = schedule.sort, ZoneInfo(schedule.zone), defaultdict(set)
    if sort == "elapsed":
        start, step = SUMMER.replace(tzinfo=zone).astimezone(UTC), timedelta(hours=schedule.hours[0] % 3 + 2)
        instants = (start + n * step for n in range((CREATED - start) // step, (END - start) // step + 1))
        return {instant: {instant.astimezone(zone).replace(tzinfo=None)} for instant in instants}
    hours = {"hourly": range(24), "once": schedule.hours[:1], "window": schedule.hours[:1]}.get(sort, schedule.hours)
    for day in DAYS:
        number, target = number_of(day, schedule.from_end), day
        named = {
            "weekly": day.weekday() in {each.weekday() for each in schedule.days},
            "nth weekday": any(
                (day.weekday(), (day.day + 6) // 7) == (d.weekday(), (d.day + 6) // 7) for d in schedule.days
            ),
            "monthly": number in schedule.numbers,
            "working": number in schedule.numbers,
            "once": day == schedule.days[0],
            "window": day > CREATED.date(),
        }.get(sort, True)
        if named and sort == "working":
            month = (day.replace(day=n + 1) for n in range(monthrange(day.year, day.month)[1]))
            working = [each for each in month if each.weekday() < 5]
            named = abs(number) <= len(working)
            target = working[number - (number > 0)] if named else day
        while schedule.on_day_off and target.weekday() > 4:
            named &= schedule.on_day_off != "Skip"
            target += DAY if schedule.on_day_off == "Next" else -DAY
        for hour in hours if named else ():
            found[datetime.combine(target, time(hour), zone).astimezone(UTC)].add(datetime.combine(day, time(hour)))
    return found


def run_until(job, now, *, as_one=False):
    """Take up what is due: one at a time, or as one Missed range."""
    times = []
    while job.upcoming and job.upcoming.time <= now:
        times.append(job.pending.latest(now) if as_one else job.upcoming.time)
        job.position.take(job.timetable, times[-1])
    return times


def on(day, month=1):
    return date(2027, month, day)


DAILY = Schedule("daily", (on(1),))


def january(day, hour=0, minute=0):
    return datetime(2027, 1, day, hour, minute, tzinfo=UTC)


def with_trigger(job, trigger, now, **options):
    trigger = {"type": "Cron", "expression": trigger} if isinstance(trigger, str) else trigger
    edited = document(DAILY) | {"trigger": trigger, "options": {"missed": "Run"} | options}
    return saving.save("job", edited, saving.Conditions(), job)(job, now, "mark")


def work(job, now, recorded=None):
    """The job after a worker has done all that is due, and the times of the runs that it started."""
    times = []
    while (job := dispatch.claim_due(job, now, "mark")).work.claims:
        times += [claim.run.scheduled_time for claim in job.work.claims if not claim.run.finished]
        if recorded is not None:
            recorded += [claim.run for claim in job.work.claims if claim.run.finished]
        job.work.claims = job.work.slots = ()
    return job, times
