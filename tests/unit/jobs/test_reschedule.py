"""An edit from any sort of schedule to any other loses no run, repeats none, and makes none up."""

from calendar import monthrange
from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from random import Random
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pytest
from pydantic import TypeAdapter

from scheduling.jobs import dispatch, edits, saving, skips
from scheduling.jobs.occurrences.position import MOST_TAKEN, RAN_KEPT, Position

DAY = timedelta(days=1)
CREATED, END = datetime(2027, 1, 1, 0, 1, tzinfo=UTC), datetime(2027, 3, 10, tzinfo=UTC)
DAYS = [date(2026, 12, 28) + n * DAY for n in range(78)]
WEEK = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
SUMMER = datetime(2026, 7, 1)  # when the clocks showed another offset
ON_THE_CLOCK = ("daily", "weekly", "nth weekday", "monthly", "working")
SORTS = (*ON_THE_CLOCK, "hourly", "elapsed", "once", "window")
ROUNDS = 12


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


def are_related(*sorts):
    """Whether one local time is one occurrence in both. A working day stands only for a day of the month."""
    return set(sorts) <= ({"working", "monthly"} if "working" in sorts else {*ON_THE_CLOCK, "hourly"})


def save(job, schedule, now):
    return saving.save("job", document(schedule), saving.Conditions(), job)(job, now, "mark")


def run_until(job, now, *, as_one=False):
    """Take up what is due: one at a time, or as one Missed range."""
    times = []
    while job.upcoming and job.upcoming.time <= now:
        times.append(job.pending.latest(now) if as_one else job.upcoming.time)
        job.position.take(job.timetable, times[-1])
    return times


def draw(random, sort, now, zone):
    """Its days are close to the edit, where two schedules can be confused."""
    near = [day for n in range(-5, 6) if 3 < (day := now.date() + n * DAY).day <= 31 and day.day != 29]
    from_end = near[0].day > 18 or near[-1].day > 22
    days = [day for day in near if abs(number_of(day, from_end)) <= 20 and (sort != "nth weekday" or day.day < 29)]
    days = [now.date()] if sort == "once" and random.random() < 0.7 else random.sample(days, random.randint(1, 2))
    hours = sorted(random.sample([8, 9, 12, 13, 17], random.choice([1, 1, 2, 3])))
    on_day_off = random.choice([None, None, "Skip", "Next", "Next", "Previous"]) if sort in ON_THE_CLOCK else None
    if on_day_off == "Skip" and sort in ("weekly", "nth weekday"):
        on_day_off = None
    return Schedule(sort, tuple(days), tuple(hours), zone, on_day_off, from_end, random.random() < 0.5)


@pytest.mark.parametrize(("before", "after"), list(product(SORTS, SORTS)))
def test_an_edit_keeps_each_occurrence_once(before, after):
    random = Random(f"{before} {after}")
    for _ in range(ROUNDS if {before, after} <= {*ON_THE_CLOCK, "once"} else ROUNDS // 3):
        now = datetime(2027, 1, random.randint(8, 29), random.randint(7, 19), 30, tzinfo=UTC)
        zones = [random.choice(["Europe/Oslo", "America/Chicago"])] * 2
        if {before, after} <= {*ON_THE_CLOCK} and random.random() < 0.3:
            zones[1] = random.choice(["UTC", "America/Los_Angeles"])
        old, new = draw(random, before, now, zones[0]), draw(random, after, now, zones[1])
        if before == after == "window":
            new = old._replace(days=new.days)  # A window that is edited starts where the last one ended.
        job = save(None, old, max(CREATED, now - 6 * DAY) if before in ("hourly", "elapsed") else CREATED)
        was, created = occurrences(old), job.created
        run_until(job, now, as_one=random.random() < 0.3)
        horizon = now + (3 if after in ("hourly", "elapsed") else 35) * DAY
        ran = set(run_until(save(job, new, now), horizon))

        related = are_related(before, after)
        remembers = related and before != "hourly"  # The runs of an hourly job have nowhere to move.
        done = {each for instant in was if remembers and created < instant <= now for each in was[instant]}
        # An occurrence on a day off is still owed, since a new calendar can move it.
        named = occurrences(old._replace(on_day_off=None)) if old.on_day_off == "Skip" else was
        owed = {each for instant in named if related and instant > now for each in named[instant]}
        will = {instant: times for instant, times in occurrences(new).items() if instant <= horizon}
        must = {instant for instant in will if instant > now and will[instant] - done}
        may = {instant for instant in will if instant <= now and (will[instant] & owed or after == "once")}
        assert must - ran == set(), ("lost", old, new, now)
        assert ran - must - may == set(), ("doubled or made up", old, new, now)


def not_yet_run(schedule, times, done):
    """`done` has, for each local time, the schedules that ran it."""

    def stands_for(was):
        same_end = was.from_end == schedule.from_end or not was.sort == schedule.sort == "working"
        return are_related(was.sort, schedule.sort) and same_end

    return [each for each in times if not any(map(stands_for, done[each]))]


@pytest.mark.parametrize("seed", range(10))
def test_a_chain_of_edits_keeps_each_occurrence_once(seed):
    for number in range(30):
        follow_a_chain(Random(f"{seed} {number}"))


def follow_a_chain(random):
    """After each edit, what lies ahead is just what no schedule before it has run."""
    began = now = datetime(2027, 1, random.randint(8, 29), random.randint(7, 19), 30, tzinfo=UTC)
    job, chain, done, instants = None, [], defaultdict(list), set()
    for _ in range(random.randint(4, 7)):
        zone = random.choice(["Europe/Oslo"] * 3 + ["America/Chicago"])
        sort = random.choice([*ON_THE_CLOCK * 3, "hourly", "elapsed", "window"] if job else ON_THE_CLOCK)
        new = draw(random, sort, began, zone)
        if chain and random.random() < 0.4 and (back := random.choice(chain)[0]).sort in ON_THE_CLOCK:
            new = back._replace(zone=zone, on_day_off=random.choice([None, "Next", "Previous"]))
        if job and new.sort == chain[-1][0].sort == "window":
            continue
        chain.append((new, now))
        named, job = occurrences(new), save(job, new, now if job else CREATED)
        if len(chain) > 1 and new.sort in (*ON_THE_CLOCK, "hourly"):
            horizon = now + (3 if new.sort == "hourly" else 20) * DAY
            owed = {each for each in named if now < each <= horizon and not_yet_run(new, named[each], done)}
            ahead = {each for each in run_until(job.copy(), horizon) if each > now}
            assert owed - ahead == set(), ("lost", chain)
            assert ahead - owed == set(), ("doubled", chain)
        if len(chain) > 1 and random.random() < 0.5:
            now += timedelta(hours=random.choice([1, 4, 20, 50]))
        elif len(chain) > 1 and not (job.upcoming and job.upcoming.time <= now):
            continue
        ran = job.pending.between(CREATED, now, 1000)
        singly = run_until(job, now, as_one=random.random() < 0.3)
        assert instants.isdisjoint(ran), ("doubled", chain)
        instants.update(singly if new.sort in ON_THE_CLOCK else ())
        for instant in ran if new.sort in ON_THE_CLOCK else ():
            fresh = not_yet_run(new, named[instant], done)
            assert fresh, ("doubled", instant, chain)
            for each in fresh:
                done[each].append(new)


def on(day, month=1):
    return date(2027, month, day)


DAILY, FIFTEENTH = Schedule("daily", (on(1),)), Schedule("monthly", (on(15),))
NINTH_WORKING, LAST_WORKING = Schedule("working", (on(9),)), Schedule("working", (on(31),), from_end=True)
LAST_OR_BEFORE, LAST_OR_AFTER = (LAST_WORKING._replace(sort="monthly", on_day_off=to) for to in ("Previous", "Next"))


@pytest.mark.parametrize(
    ("edited", "schedules", "next_run"),
    [
        (10, [DAILY, NINTH_WORKING], on(13)),
        (10, [DAILY, FIFTEENTH, NINTH_WORKING], on(13)),
        (30, [LAST_WORKING, DAILY], on(31)),
        (30, [LAST_WORKING, FIFTEENTH, DAILY], on(31)),
        (30, [LAST_WORKING, LAST_OR_AFTER], on(1, 3)),
        (30, [LAST_WORKING, FIFTEENTH, LAST_OR_AFTER], on(1, 3)),
        (30, [LAST_WORKING, DAILY, LAST_OR_AFTER], on(1, 3)),
        (30, [LAST_OR_BEFORE, NINTH_WORKING, LAST_OR_AFTER], on(1, 3)),
        (10, [Schedule("monthly", (on(9),)), DAILY, NINTH_WORKING], on(11, 2)),
    ],
)
def test_what_has_run_keeps_its_meaning_through_several_edits(edited, schedules, next_run):
    job, now = save(None, schedules[0], CREATED), datetime(2027, 1, edited, 12, tzinfo=UTC)
    run_until(job, now)
    for schedule in schedules[1:]:
        job = save(job, schedule, now)
    assert job.upcoming.time.date() == next_run


def with_working_days(job, days, now, weekend=WEEK[5:]):
    edited = document(NINTH_WORKING._replace(on_day_off="Skip"))
    edited["trigger"]["recurrence"]["schedule"]["workingDays"] = days
    edited["options"]["calendar"]["weekend"] = weekend
    return saving.save("job", edited, saving.Conditions(), job)(job, now, "mark")


def test_a_working_day_is_not_taken_for_one_that_counts_from_the_other_end():
    job, now = with_working_days(None, [-12], CREATED), datetime(2027, 1, 16, tzinfo=UTC)
    assert [each.date() for each in run_until(job, now)] == [on(14)]
    assert with_working_days(job, [20, -12], now).upcoming.time.date() == on(28)


def test_a_working_day_stays_done_when_another_takes_its_date():
    job, now = with_working_days(None, [20, -12], CREATED), datetime(2027, 1, 14, 12, tzinfo=UTC)
    assert [each.date() for each in run_until(job, now)] == [on(14)]
    job = with_working_days(job, [-12], now, ["Sunday"])  # which moves it to the 18th
    assert job.upcoming.time.month == 2


def with_cron(job, expression, now, on_day_off=None):
    edited = document(DAILY._replace(on_day_off=on_day_off)) | {"trigger": {"type": "Cron", "expression": expression}}
    return saving.save("job", edited, saving.Conditions(), job)(job, now, "mark")


def size_of(job):
    return len(TypeAdapter(Position).dump_json(job.position, exclude_defaults=True))


def test_a_row_stays_small_through_edits_and_forgets_them_in_time():
    job, now = None, CREATED
    for minute in range(20):
        job = with_cron(job, f"{minute},{minute + 7},45 8,9,13-17 * * MON-FRI", now)
        run_until(job, now := now + 3 * DAY)
        assert size_of(job) < 1600
    assert job.position.earlier
    run_until(job, now + 46 * DAY)
    assert not job.position.earlier


def test_a_dense_schedule_leaves_out_only_so_many_times_that_ran_early():
    friday = datetime(2027, 1, 8, 23, tzinfo=UTC)
    job = with_cron(None, "*/5 9-17 * * *", friday - DAY, "Previous")
    run_until(job, friday)
    job = with_cron(job, "* 9-17 * * *", friday)
    assert size_of(job) < 6000
    ran = run_until(job, friday + 2 * DAY)
    assert len(ran) == 2 * 9 * 60 - MOST_TAKEN
    assert [each.minute for each in ran[:5]] == [1, 2, 3, 4, 6]


def test_a_start_that_gives_no_times_is_no_kind_of_its_own():
    job = None
    for now in (CREATED + n * DAY for n in range(5)):
        edited = document(DAILY)
        edited["trigger"]["recurrence"]["startTime"] = now.isoformat()
        job = saving.save("job", edited, saving.Conditions(), job)(job, now, "mark")
        run_until(job, now + DAY / 2)
    assert len(job.position.earlier) == 1


def with_days_off(job, expression, now, exclude):
    edited = document(DAILY._replace(on_day_off="Previous")) | {"trigger": {"type": "Cron", "expression": expression}}
    edited["options"]["calendar"]["exclude"] = exclude
    return saving.save("job", edited, saving.Conditions(), job)(job, now, "mark")


@pytest.mark.parametrize(
    ("expression", "hours"),
    [("0 3,9,23 * * THU,SUN", [9, 23]), (["0 3 * * THU", "0 3,5 * * SUN"], [5]), ("0 3 * * THU,SUN", [])],
)
def test_a_run_counts_only_for_the_occurrences_that_move_to_its_own_time(expression, hours):
    thursday = datetime(2027, 1, 14, 4, tzinfo=UTC)
    job = with_days_off(None, expression, thursday - 3 * DAY, [])
    assert [each.hour for each in run_until(job, thursday)] == [3]
    job = with_days_off(job, expression, thursday, ["2027-01-13/2027-01-17"])
    assert run_until(job, thursday + 4 * DAY) == [datetime(2027, 1, 12, hour, tzinfo=UTC) for hour in hours]


@pytest.mark.parametrize("days_apart", [2, 3, 5])
def test_edits_during_an_outage_lose_no_overdue_occurrence(days_apart):
    job = with_cron(None, "0 1,2,3 * * *", CREATED)
    for number in range(1, 4):
        now = CREATED + number * days_apart * DAY
        job = with_cron(job, "0 1,2,3 * * *" if number % 2 == 0 else "0 1-3 * 1,2 *", now)
    days = range(3 * days_apart)
    assert run_until(job, now) == [CREATED.replace(hour=hour, minute=0) + n * DAY for n in days for hour in (1, 2, 3)]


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


EVERY_TWO_HOURS = {"frequency": "Hour", "interval": 2, "startTime": "2027-01-04T01:00:00", "timeZone": "Europe/Oslo"}


@pytest.mark.parametrize("between", [None, "7 * * * *", "7 9 * * *"])
@pytest.mark.parametrize(
    "before",
    [
        "0 2,4,6,8,10,12 * * *",
        "0 * * * *",
        {"recurrence": {"frequency": "Minute", "interval": 60}},
        {"recurrence": EVERY_TWO_HOURS},
        {"type": "RRule", "rule": "FREQ=HOURLY", "startTime": "2027-01-04T00:00:00Z"},
    ],
)
def test_a_once_joins_a_recent_run_of_any_schedule_but_runs_where_a_pause_left_none(before, between):
    now = january(4, 12, 5)
    job, ran = work(with_trigger(None, before, january(4)), january(4, 7, 30))
    job, later = work(edits.resume(edits.pause(job, january(4, 7, 30), "mark"), january(4, 8, 30), "mark"), now)
    job = with_trigger(job, between, now) if between else job

    def runs_of_a_once(at):
        return work(with_trigger(job, {"type": "Once", "at": at.isoformat()}, now), now)[1]

    assert len(ran + later) >= 5
    assert [runs_of_a_once(at) for at in (ran + later)[-RAN_KEPT:] if runs_of_a_once(at)] == []
    assert runs_of_a_once(january(4, 8)) == [january(4, 8)]


def test_a_once_does_not_join_the_run_of_an_earlier_window():
    trigger, now = {"type": "SlidingWindow", "recurrence": EVERY_TWO_HOURS}, january(4, 12, 5)
    job, ran = work(with_trigger(None, trigger, january(4)), now)
    assert work(with_trigger(job, {"type": "Once", "at": ran[-2].isoformat()}, now), now)[1] == [ran[-2]]


@pytest.mark.parametrize(("on_day_off", "day"), [("Next", 11), ("Previous", 8)])
def test_a_backlog_that_an_edit_keeps_has_nothing_from_a_pause(on_day_off, day):
    job = with_cron(None, "0 9,11,13 * * *", january(4), on_day_off)
    job = edits.resume(edits.pause(job, january(day, 10), "mark"), january(day, 12), "mark")
    owed = run_until(job.copy(), january(13))
    assert january(day, 11) not in owed
    assert run_until(with_cron(job, "0 9,11,13 * 1,2 *", january(13), on_day_off), january(13)) == owed


@pytest.mark.parametrize("days", [2, 4, 9])
def test_an_edit_keeps_the_run_on_creation_before_a_backlog(days):
    recurrence, now = {"frequency": "Day", "schedule": {"hours": [1, 2, 3], "minutes": [0]}}, CREATED + days * DAY
    job = with_trigger(None, {"recurrence": recurrence}, CREATED)
    owed = run_until(job.copy(), now)
    assert owed[0] == CREATED
    job = with_trigger(job, {"recurrence": recurrence | {"endTime": END.isoformat()}}, now)
    assert run_until(job, now) == owed


@pytest.mark.parametrize(("after", "skipped"), [("*/2 * * * *", True), ("* * * 1,2 *", False)])
def test_a_backlog_that_waits_out_its_jitter_either_runs_or_is_skipped(after, skipped):
    now = january(4, 2)
    job, _ = work(with_trigger(None, "* * * * *", january(4), jitter="PT1H"), now)
    waiting = run_until(job.copy(), now)
    job = with_trigger(job, after, now, jitter="PT1H")
    assert [claim.run.count for claim in job.work.claims] == [len(waiting)] * skipped
    assert run_until(job, now) == ([] if skipped else waiting)


@pytest.mark.parametrize(("before", "after"), [([], ["2027-01-05"]), (["2027-01-05"], [])])
def test_a_long_backlog_is_skipped_if_the_schedules_differ_in_its_middle(before, after):
    job = with_trigger(None, "* * * * *", january(4), calendar={"exclude": before, "weekend": ["Sunday"]})
    job = with_trigger(job, "* * * * *", january(7), calendar={"exclude": after, "weekend": ["Sunday"]})
    assert [claim.run.status for claim in job.work.claims] == ["Skipped"]
    assert job.upcoming.time == january(7, 0, 1)


@pytest.mark.parametrize("missed", ["Run", "Skip"])
@pytest.mark.parametrize(("before", "after"), [("0 9 * * *", "0 9,12 * * *"), ("0 * * * *", "0 * * 1,2 *")])
def test_a_repair_repeats_no_run_that_an_edit_kept_under_a_wrong_clock(before, after, missed):
    present, wrong, end = january(4, 10), january(8, 9, 1), january(10)
    job, _ = work(with_trigger(None, before, january(4), missed=missed), present)
    job, ran = work(with_trigger(job, after, wrong, missed=missed), wrong)
    job, later = work(job, january(8, 12, 1))
    job = edits.repair(job, present, "mark")
    assert sorted(ran + later + run_until(job, end)) == job.timetable.between(january(4, 11), end, 1000)


@pytest.mark.parametrize("before", ["0 * * * *", {"recurrence": {"frequency": "Hour", "interval": 3}}])
def test_a_repair_repeats_no_run_of_an_hourly_schedule_that_became_a_daily_one(before):
    present, wrong = january(4, 10), january(8, 12, 1)
    job, _ = work(with_trigger(None, before, january(4), missed=None), present)
    job, ran = work(job, january(8, 9, 1))
    job, _ = work(job, wrong)
    job = edits.repair(with_trigger(job, "0 9 * * *", wrong, missed=None), present, "mark")
    assert [each.day for each in ran + run_until(job, january(10))] == [8, 5, 6, 7, 9]


def test_a_repair_repeats_no_run_that_a_second_jump_made_the_job_forget():
    present, wrong, end = january(4, 10), january(8, 18), january(8, 18) + 60 * DAY
    job, _ = work(with_trigger(None, "0 9 * * *", january(4)), present)
    job, ran = work(with_trigger(job, "0 9,12 * * *", wrong), end)
    assert not set(ran) & set(run_until(edits.repair(job, present, "mark"), end))


def test_a_repair_repeats_no_run_that_an_hourly_schedule_made_for_a_daily_one():
    present, wrong = january(4, 10), january(8, 9, 1)
    job, _ = work(with_trigger(None, "0 9 * * *", january(4)), present)
    job, ran = work(with_trigger(job, "0 * * * *", wrong), wrong)
    job = edits.repair(with_trigger(job, "0 9 * * *", wrong), present, "mark")
    assert [each.day for each in ran + run_until(job, january(10))] == [5, 6, 7, 8, 9]


@pytest.mark.parametrize("after", ["0 9 * * *", "0 * * * *"])
def test_a_repair_starts_from_now_a_schedule_that_was_saved_after_a_pause_under_the_wrong_clock(after):
    present, wrong, end = january(4, 10, 30), january(14, 10, 30), january(16)
    job = edits.pause(with_trigger(None, "0 9 28 * *", present), wrong, "mark")
    job = with_trigger(edits.resume(job, wrong + DAY / 24, "mark"), after, wrong + DAY / 12)
    job = edits.repair(job, present, "mark")
    assert run_until(job, end) == job.timetable.between(present, end, 1000)


def test_a_second_repair_repeats_no_run_that_lies_within_a_pause():
    present, end = january(4, 10, 30), january(10)
    job, ran = work(with_trigger(None, "0 * * * *", present, missed=None), january(6, 9, 1))
    job, later = work(job, january(6, 10, 1))
    job = edits.pause(edits.repair(job, present, "mark"), january(5, 0, 30), "mark")
    job = edits.repair(edits.resume(job, january(8), "mark"), present, "mark")
    assert sorted(ran + later + run_until(job, end)) == job.timetable.between(present, end, 1000)


@pytest.mark.parametrize("zone", ["America/Chicago", "Asia/Tokyo"])
def test_a_repair_gives_an_hourly_schedule_the_times_that_a_daily_one_missed(zone):
    present, wrong, end = january(4, 5, 30), january(8, 20, 30), january(10)
    daily = {"type": "Cron", "expression": "0 2 * * *", "timeZone": zone}
    job, _ = work(with_trigger(None, daily, present, missed=None), wrong)
    job = edits.repair(with_trigger(job, daily | {"expression": "0 * * * *"}, wrong, missed=None), present, "mark")
    assert run_until(job, end) == job.timetable.between(present, end, 1000)


def test_a_repair_runs_no_occurrence_that_was_skipped_on_request():
    present, wrong = january(4, 10), january(8, 9, 1)
    job = skips.skip(with_trigger(None, "0 9 * * *", present), None, present)
    job, _ = work(with_trigger(job, "0 9 * 1,2 *", wrong), wrong)
    assert edits.repair(job, present, "mark").upcoming.time == january(9, 9)


@pytest.mark.parametrize("seed", range(4))
def test_a_repair_repeats_and_hides_nothing_whatever_was_edited_under_the_wrong_clock(seed):
    for number in range(40):
        edit_under_a_wrong_clock(Random(f"{seed} {number}"))


@pytest.mark.parametrize("zone", ["Europe/London", "America/Chicago", "Asia/Tokyo"])
def test_a_repair_follows_a_zone_that_was_changed_under_the_wrong_clock(zone):
    daily = {"type": "Cron", "expression": "0 9 * * *"}
    job, _ = work(with_trigger(None, daily, january(4), missed=None), january(4, 9, 1))
    job, ran = work(job, january(8, 9, 1))
    job = with_trigger(job, daily | {"timeZone": zone}, january(8, 18), missed=None)
    later = run_until(edits.repair(job, january(4, 10), "mark"), january(9, 20))
    assert [each.day for each in ran + later] == [8, 5, 6, 7, 9]


def edit_under_a_wrong_clock(random):
    recorded = []

    def daily():
        hours, zone = random.sample([3, 9, 17], random.randint(1, 2)), random.choice(["UTC", "America/Chicago"])
        return Schedule("daily", (on(4),), tuple(sorted(hours)), zone, random.choice([None, "Next", "Previous"]))

    def edited(job, now):
        skipping = document(schedule) | {"options": document(schedule)["options"] | {"missed": None}}
        return saving.save("job", skipping, saving.Conditions(), job)(job, now, "mark")

    def worked(job, now):
        job, times = work(job, now, recorded)
        for each in times:
            assert occurrences(schedule)[each] - done, ("doubled", each)
            done.update(occurrences(schedule)[each])
        return job

    schedule, done = daily(), set()
    present = january(random.randint(6, 12), random.randint(0, 23), 30)
    job = edited(None, january(4))
    while job.upcoming.time < present:
        job = worked(job, job.upcoming.time)
    wrong = present + random.uniform(2, 9) * DAY
    for step in random.choice(["we", "ew", "wew", "ewe"]):
        schedule, wrong = daily() if step == "e" else schedule, wrong + random.uniform(0, 0.4) * DAY
        job = edited(job, wrong) if step == "e" else worked(job, wrong)
    last_run = job.position.last_scheduled
    job, horizon = edits.repair(job, present, "mark"), present + 14 * DAY
    while job.upcoming.time < horizon:
        job = worked(job, max(present, job.upcoming.time))
    left = [each for each, named in occurrences(schedule).items() if present < each < horizon and not named & done]
    left = [each for each in left if each > last_run]
    assert all(any(run.scheduled_time <= each <= run.last_scheduled_time for run in recorded) for each in left)
