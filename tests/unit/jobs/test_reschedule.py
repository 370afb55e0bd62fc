"""An edit from any sort of schedule to any other loses no run, repeats none, and makes none up."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random

import pytest
from pydantic import TypeAdapter

from scheduling.jobs import edits, saving
from scheduling.jobs.occurrences.position import MOST_TAKEN, RAN_KEPT, Position
from tests.unit.jobs.editing import (
    CREATED,
    DAILY,
    DAY,
    END,
    WEEK,
    Schedule,
    document,
    january,
    number_of,
    occurrences,
    on,
    run_until,
    with_trigger,
    work,
)

ON_THE_CLOCK = ("daily", "weekly", "nth weekday", "monthly", "working")
SORTS = (*ON_THE_CLOCK, "hourly", "elapsed", "once", "window")
ROUNDS = 12


def are_related(*sorts):
    """Whether one local time is one occurrence in both. A working day stands only for a day of the month."""
    return set(sorts) <= ({"working", "monthly"} if "working" in sorts else {*ON_THE_CLOCK, "hourly"})


def save(job, schedule, now):
    return saving.save("job", document(schedule), saving.Conditions(), job)(job, now, "mark")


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


FIFTEENTH = Schedule("monthly", (on(15),))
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
