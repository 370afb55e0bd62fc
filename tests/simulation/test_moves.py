"""An occurrence runs once when new data, an edit or a wrong clock moves its time."""

import asyncio
from datetime import date, timedelta

import pytest

from scheduling.actions.attempts import Outcome, Result
from scheduling.document import stored_definition
from scheduling.jobs.edits import edit_note
from scheduling.runs.run import RunStatus
from scheduling.schedules import zones
from scheduling.schedules.rules.parts import parse_rule
from tests.simulation import world_data
from tests.simulation.rig import DAY, HOUR, MINUTE, at, call, every, limit, virtual
from tests.simulation.world_data import REGION, ZONE, Data


@pytest.fixture
def installed():
    with world_data.installed() as data:
        yield data


def on(day, hour=0):
    """Seconds from the start to an hour in UTC of a day that counts from 1 January."""
    return (day - 4) * DAY + hour * HOUR


def ran(rig):
    return [f"{time:%m-%d %H:%M}" for *_, time in rig.calls]


def monthly(day, **more):
    schedule = {"monthDays": [day], "hours": [9], "minutes": [0]}
    return {"recurrence": {"frequency": "Month", "startTime": "2027-01-01T00:00Z", "schedule": schedule, **more}}


def calendar(on_day_off, **more):
    return {"calendar": {"onDayOff": on_day_off, "weekend": ["Saturday", "Sunday"], **more}}


LOCAL = {"startTime": "2027-01-15T09:00", "timeZone": ZONE}
AT_NINE = [
    {"type": "Cron", "expression": "0 9 15 * *", "timeZone": ZONE},
    {"recurrence": {"frequency": "Month", **LOCAL}},
    {"recurrence": {"frequency": "Hour", "interval": 31 * 24, **LOCAL}},
    {"type": "SlidingWindow", "recurrence": {"frequency": "Month", **LOCAL}},
    {"type": "Once", "at": LOCAL["startTime"], "timeZone": ZONE},
]


@pytest.mark.parametrize("trigger", AT_NINE)
@pytest.mark.parametrize(
    ("rule", "upgraded", "runs_at"),
    [
        ("<+05>-5", on(5), "04:00"),
        ("<+05>-5", on(15, 2), "04:00"),
        ("<+05>-5", on(15, 3.5), "03:00"),
        ("<+08>-8", on(5), "01:00"),
        ("<+08>-8", on(14), "03:00"),  # it was asleep, and is not Missed for that
    ],
)
@virtual
async def test_new_zone_data_moves_a_run_and_never_repeats_it(rig, installed, trigger, rule, upgraded, runs_at):
    await rig.save(trigger)
    await rig.until(upgraded)
    installed.upgrade(rig.cloud, Data(rule))
    await rig.until(on(20))
    await rig.do("repair")
    await rig.until(on(21))
    assert ran(rig) == [f"01-15 {runs_at}"]
    assert await rig.statuses() == ["Succeeded"]


@virtual
async def test_a_late_worker_runs_nothing_early_when_the_newest_occurrence_has_met_a_run(rig, installed):
    schedule = {"workingDays": [8, 9, 10, -1], "hours": [9], "minutes": [0]}
    trigger = {"recurrence": {"frequency": "Month", "startTime": "2027-01-01T00:00Z", "schedule": schedule}}
    installed.upgrade(rig.cloud, installed.data._replace(holidays=frozenset({date(2027, 1, 5), date(2027, 1, 6)})))
    await rig.save(trigger, options=calendar("Skip", holidays=REGION))
    await rig.until(on(18, 8.9))
    installed.upgrade(rig.cloud, installed.data._replace(holidays=frozenset()))
    rig.cloud.stop_hosts(10 * MINUTE)
    await rig.until(on(30))
    assert ran(rig) == ["01-15 09:00", "01-29 09:00"]


@pytest.mark.parametrize(
    ("on_day_off", "declared", "runs"),
    [
        ("Next", on(14), ["01-18 09:00"]),
        ("Next", on(15, 12), ["01-15 09:00"]),
        ("Skip", on(14), []),
        ("Previous", on(5), ["01-14 09:00"]),
        ("Previous", on(14, 12), ["01-15 09:00"]),
    ],
)
@virtual
async def test_a_new_holiday_moves_a_run_once(rig, installed, on_day_off, declared, runs):
    await rig.save(monthly(15), options=calendar(on_day_off, holidays=REGION))
    await rig.until(declared)
    installed.upgrade(rig.cloud, Data(holidays=frozenset({date(2027, 1, 15)})))
    await rig.until(on(31))
    assert ran(rig) == runs


@virtual
async def test_an_overdue_occurrence_that_an_edit_moves_onto_a_run_is_recorded(rig):
    trigger = monthly(29)
    trigger["recurrence"]["schedule"]["monthDays"] = [29, 31]
    await rig.save(trigger, options=calendar("Next") | {"jitter": "PT10H"})
    await rig.until(on(32, 9) + 1)
    await rig.save(trigger, options=calendar("Previous") | {"jitter": "PT10H"})
    await rig.until(on(40))
    assert await rig.statuses() == ["Succeeded", "Skipped"]


@virtual
async def test_an_occurrence_does_not_meet_a_run_of_a_day_that_the_schedule_no_longer_names(rig):
    trigger = monthly(9)  # a Saturday, and the 10th is a Sunday
    trigger["recurrence"]["schedule"] = {"workingDays": [9, 10], "hours": [9], "minutes": [0]}
    await rig.save(trigger, options=calendar("Next"))
    await rig.until(on(13, 10))
    assert ran(rig) == ["01-13 09:00"]
    await rig.save(monthly(10), options=calendar("Next"))
    await rig.until(on(20))
    assert ran(rig) == ["01-13 09:00", "01-13 10:00"]


@virtual
async def test_an_occurrence_that_an_edit_has_recorded_is_not_brought_back_by_the_next(rig):
    options = {"jitter": "P2D"}
    await rig.save(monthly(15), options=options)
    await rig.until(on(15, 9) + 1)
    await rig.save(monthly(25), options=options)
    await rig.save(monthly(15), options=options)
    await rig.until(on(20))
    assert await rig.statuses() == ["Skipped"]


@virtual
async def test_two_days_that_an_edit_moves_onto_one_earlier_day_run_once(rig):
    trigger = monthly(15)
    trigger["recurrence"]["schedule"]["monthDays"] = [15, 18]
    await rig.save(trigger, options=calendar("Previous"))
    await rig.until(on(16))
    await rig.save(trigger, options=calendar("Previous", exclude=["2027-01-15", "2027-01-18"]))
    await rig.until(on(31))
    assert ran(rig) == ["01-15 09:00"]


@pytest.mark.parametrize("pause", [MINUTE, DAY])
@virtual
async def test_a_payday_that_is_moved_into_the_past_during_a_pause_runs_on_resume(rig, pause):
    await rig.save(monthly(-1), options=calendar("Next"))
    await rig.until(on(30, 12))
    await rig.do("pause")
    await rig.save(monthly(-1), options=calendar("Previous"))
    await asyncio.sleep(pause)
    await rig.do("resume")
    await rig.until(on(60))
    assert rig.scheduled == [on(29, 9), on(57, 9)]


@virtual
async def test_a_payday_survives_an_edit_of_the_calendar_and_the_end_together(rig):
    await rig.save(monthly(15, endTime="2027-01-31T00:00Z"), options=calendar("Previous"))
    await rig.until(on(14, 12))
    await rig.save(monthly(15, endTime="2027-02-20T00:00Z"), options=calendar("Previous", exclude=["2027-01-15"]))
    await rig.until(on(60))
    assert ran(rig) == ["01-14 12:00", "02-15 09:00"]


@pytest.mark.parametrize("between", [(monthly(-1), calendar("Skip")), (monthly(15), calendar("Previous"))])
@virtual
async def test_a_payday_that_has_run_stays_done_through_any_edits(rig, between):
    await rig.save(monthly(-1), options=calendar("Previous"))
    await rig.until(on(29, 12))
    await rig.save(between[0], options=between[1])
    await rig.save(monthly(-1), options=calendar("Next"))
    await rig.until(on(61))
    assert ran(rig) == ["01-29 09:00", "03-01 09:00"]


@pytest.mark.parametrize(
    ("trigger", "options"),
    [(monthly(-1), calendar("Next")), (monthly(-1), {}), (monthly(-1, timeZone="Europe/Oslo"), calendar("Previous"))],
)
@virtual
async def test_an_edit_during_the_jitter_keeps_the_month(rig, trigger, options):
    _, job = await rig.save(monthly(-1), options=calendar("Previous") | {"jitter": "PT12H"})
    await rig.until(on(29, 9) + job.timetable.postponement.total_seconds() / 2)
    await rig.save(trigger, options=options | {"jitter": "PT12H"})
    await rig.until(on(40))
    assert await rig.statuses() == ["Succeeded"]


@pytest.mark.parametrize(
    ("before", "after", "runs"),
    [
        ("Europe/Oslo", "America/New_York", ["01-04 08:00", "01-05 14:00"]),
        ("America/New_York", "Europe/Oslo", ["01-04 12:00", "01-05 08:00"]),
    ],
)
@virtual
async def test_a_new_zone_leaves_the_day_with_one_run(rig, before, after, runs):
    await rig.save({"type": "Cron", "expression": "0 9 * * *", "timeZone": before})
    await rig.until(12 * HOUR)
    await rig.save({"type": "Cron", "expression": "0 9 * * *", "timeZone": after})
    await rig.until(2 * DAY)
    assert ran(rig) == runs


@virtual
async def test_a_schedule_that_runs_all_day_has_no_silent_hour_after_a_new_zone(rig):
    await rig.save({"type": "Cron", "expression": "30 * * * *", "timeZone": "Europe/Oslo"})
    await rig.until(2 * HOUR)
    await rig.save({"type": "Cron", "expression": "30 * * * *", "timeZone": "America/New_York"})
    await rig.until(4 * HOUR)
    assert ran(rig) == ["01-04 00:30", "01-04 01:30", "01-04 02:30", "01-04 03:30"]


@pytest.mark.parametrize(
    "edit", [{"count": 4}, {"count": 4, "endTime": "2028-01-01T00:00Z"}, {"count": 4, "timeZone": ZONE}]
)
@virtual
async def test_only_a_new_start_restarts_the_count(rig, edit):
    daily = {"frequency": "Day", "startTime": "2027-01-04T09:00", "timeZone": "UTC", "count": 3}
    await rig.save({"recurrence": daily})
    await rig.until(1.5 * DAY)
    await rig.save({"recurrence": daily | edit})
    await rig.until(10 * DAY)
    assert len(rig.calls) == 4
    await rig.save({"recurrence": daily | {"count": 5}}, options={"missed": "Run"})
    await rig.until(20 * DAY)
    assert rig.scheduled[4:] == [10 * DAY + 9 * HOUR]
    await rig.save({"recurrence": daily | {"startTime": "2027-02-01T09:00"}})
    await rig.until(40 * DAY)
    assert len(rig.calls) == 8


async def with_the_clock_ahead(rig, seconds, meanwhile=None, days=365):
    for process in rig.cloud.processes:
        process.clock._start += timedelta(days=days)
    await asyncio.sleep(seconds / 2)
    if meanwhile:
        await meanwhile()
    await asyncio.sleep(seconds / 2)
    for process in rig.cloud.processes:
        process.clock._start -= timedelta(days=days)


@pytest.mark.parametrize("interval", [1, 2, 20, 3600])
@pytest.mark.parametrize("more", [{}, limit(1)])
@virtual
async def test_a_job_goes_on_by_itself_after_the_clock_was_a_year_ahead(rig, interval, more):
    rig.cloud.watcher, rig.watcher.called = None, lambda *_: None
    await rig.save(every(interval, **more))
    await rig.until(3 * interval - 20)
    await with_the_clock_ahead(rig, MINUTE)
    back, before = rig.cloud.loop.time(), len(rig.calls)
    await asyncio.sleep(5 * interval + 30)
    assert any(time > 300 * DAY for time in rig.scheduled)
    assert len([time for time in rig.scheduled[before:] if back < time < DAY]) >= 4
    assert len(set(rig.scheduled)) == len(rig.scheduled)
    assert (await rig.runs())[-1].status is not RunStatus.MISSED


@pytest.mark.parametrize("step", ["create", "resume", "edit"])
@virtual
async def test_a_repair_undoes_a_request_that_was_made_while_the_clock_was_ahead(rig, step):
    if step != "create":
        await rig.save(every(DAY), state="Paused" if step == "resume" else "Active")
    ask = {"create": lambda: rig.save(every(DAY)), "resume": lambda: rig.do("resume")}
    await with_the_clock_ahead(rig, MINUTE, ask.get(step, lambda: rig.save(every(DAY // 2))))
    await rig.do("repair")
    await rig.until(2.2 * DAY)
    assert rig.scheduled[-1:] == [2 * DAY]


@virtual
async def test_a_retry_and_a_wait_that_began_while_the_clock_was_ahead_go_on(rig):
    rig.cloud.watcher, rig.watcher.called = None, lambda *_: None
    retry = {"type": "fixed", "count": 1, "interval": "PT5M"}
    wait = {"type": "Wait", "inputs": {"interval": {"count": 5, "unit": "Minute"}}}
    await rig.save({"type": "Request"}, {"A": call(retryPolicy=retry), "Wait": wait})

    async def fail_once(call):
        return Outcome(Result.FAILED, retryable=True) if call.attempt == 1 else await rig.succeed(call)

    rig.answer = fail_once
    await with_the_clock_ahead(rig, MINUTE, lambda: rig.do("run", None))
    await rig.until(HOUR)
    assert await rig.statuses() == ["Succeeded"]


@virtual
async def test_a_clock_that_is_behind_repeats_nothing(rig):
    await rig.save(every(DAY, -400 * DAY), options={"missed": "Run"})
    await rig.until(5.5 * DAY)
    [process] = rig.cloud.processes
    process.clock._start -= timedelta(days=365)
    await rig.until(6.5 * DAY)
    process.clock._start += timedelta(days=365)
    await rig.until(20.5 * DAY)
    assert rig.scheduled == [day * DAY for day in range(1, 21)]
    assert rig.calls[0][0].scheduled_time == at(DAY)


FROM_AN_INSTANT = {"startTime": "2027-01-04T04:00Z", "timeZone": ZONE}


@pytest.mark.parametrize(
    "trigger",
    [
        {"recurrence": {"frequency": "Day", **FROM_AN_INSTANT}},
        {"recurrence": {"frequency": "Week", "schedule": {"weekDays": ["Wed", "Thu"]}, **FROM_AN_INSTANT}},
        {"type": "RRule", "rule": "FREQ=DAILY", **FROM_AN_INSTANT},
    ],
)
@virtual
async def test_new_zone_data_for_the_day_of_the_start_repeats_nothing(rig, installed, trigger):
    installed.upgrade(rig.cloud, Data("<+05>-5<+06>,J15/2,J29/3"))
    await rig.save(trigger)
    await rig.until(on(20, 12))
    installed.upgrade(rig.cloud, Data("<+06>-6"))
    await rig.until(on(21, 12))
    assert ran(rig)[-2:] == ["01-20 03:00", "01-21 04:00"]


@pytest.mark.parametrize(
    ("schedule", "before", "after", "edited", "runs"),
    [
        ({}, "Europe/London", "UTC", 8.5, ["01-04 10:00", "01-05 09:00", "01-06 09:00"]),
        ({}, "UTC", "Europe/London", 9.5, ["01-04 09:00", "01-05 09:00", "01-06 10:00"]),
        ({}, "Europe/London", "UTC", 9.5, ["01-04 10:00", "01-05 09:30", "01-06 09:00"]),
        ({"hours": [9]}, "Asia/Dhaka", "Asia/Kolkata", 3.25, ["01-04 03:00", "01-05 03:00", "01-06 04:00"]),
    ],
)
@virtual
async def test_a_new_zone_leaves_one_run_when_the_time_comes_from_a_start_in_utc(
    rig, schedule, before, after, edited, runs
):
    daily = {"frequency": "Day", "startTime": "2026-07-01T09:00Z", "schedule": schedule}
    await rig.save({"recurrence": daily | {"timeZone": before}})
    await rig.until(on(5, edited))
    await rig.save({"recurrence": daily | {"timeZone": after}})
    await rig.until(on(7))
    assert ran(rig) == runs


@virtual
async def test_new_zone_data_adds_no_run_to_a_job_that_counts_hours(rig, installed):
    await rig.save({"recurrence": {"frequency": "Hour", "interval": 12, **LOCAL}})
    await rig.until(on(15, 6))
    installed.upgrade(rig.cloud, Data("<+05>-5"))
    await rig.until(on(16))
    assert ran(rig) == ["01-15 03:00", "01-15 16:00"]


def cron(expression, **more):
    return {"type": "Cron", "expression": expression, **more}


@virtual
async def test_runs_that_came_early_hide_no_other_time_from_a_new_schedule(rig):
    await rig.save(cron("0 9-17 * * *"), options=calendar("Previous"))
    await rig.until(on(8, 18))
    await rig.save(cron("0 20 * * *"))
    await rig.until(on(11))
    assert ran(rig)[-4:] == ["01-08 17:00", "01-08 20:00", "01-09 20:00", "01-10 20:00"]


@virtual
async def test_a_busy_day_does_not_make_a_job_forget_its_payday(rig):
    trigger = cron(["0 8-17 * * MON", "0 20 9 * *"])
    await rig.save(trigger, options=calendar("Previous"))
    await rig.until(on(11, 18))
    await rig.save(trigger, options=calendar("Next"))
    await rig.until(on(12))
    assert [time for time in ran(rig) if time.endswith("20:00")] == ["01-08 20:00"]


@pytest.mark.parametrize(("days", "next_run"), [("*", "2027-01-20"), ("25", "2027-02-25")])
@virtual
async def test_a_mistyped_year_in_a_range_does_not_silence_a_job_for_years(rig, days, next_run):
    await rig.save(cron(f"0 9 {days} * *"), options=calendar("Previous", exclude=["2027-01-06/2037-01-06"]))
    await rig.until(on(5, 12))
    before, job = await rig.save(cron(f"0 9 {days} * *"))
    assert str(job.upcoming.time.date()) == next_run
    assert "has already run" in edit_note(before, job)


@virtual
async def test_an_edit_that_leaves_a_month_without_its_run_says_so(rig):
    await rig.save(cron("0 17 15 * *"))
    await rig.until(on(15, 12))
    assert edit_note(*await rig.save(cron("0 18 15 * *"))) is None
    assert edit_note(*await rig.save(cron("0 9 15 * *"))).startswith(
        "After this change the job does not run this month"
    )


@pytest.mark.parametrize("trigger", [{"type": "Request"}, cron("@yearly"), cron("@hourly", count=1)])
@virtual
async def test_pauses_do_not_make_a_row_grow(rig, trigger):
    await rig.save(trigger)
    for command in ["pause", "resume"] * 30:
        await asyncio.sleep(2 * HOUR)
        await rig.do(command)
    position = (await rig.job()).position
    assert len(position.open) + len(position.owed) < 16


@virtual
async def test_many_edits_under_a_wrong_clock_are_undone_too(rig):
    async def edits():
        for hour in range(1, 9):
            await rig.save(cron(f"0 {hour} * * *"))
            await asyncio.sleep(1)

    await rig.save(cron("@daily"))
    await with_the_clock_ahead(rig, MINUTE, edits)
    await rig.do("repair")
    await rig.until(on(6))
    assert ran(rig) == ["01-04 08:00", "01-05 08:00"]


@pytest.mark.parametrize("step", ["count", "zone"])
@virtual
async def test_a_job_whose_zone_is_gone_keeps_its_count(rig, installed, monkeypatch, step):
    daily = {"frequency": "Day", "startTime": "2027-01-04T09:00", "count": 3}
    await rig.save({"recurrence": daily | {"timeZone": ZONE}})
    await rig.until(on(5, 3.5))
    monkeypatch.delitem(zones._iana(), ZONE.lower())
    installed.upgrade(rig.cloud, Data())
    await rig.until(on(5, 3.6))
    assert (await rig.job()).unreadable
    await rig.save({"recurrence": daily | {"timeZone": "UTC+5"} | ({"count": 4} if step == "count" else {})})
    await rig.until(on(12))
    assert ran(rig) == ["01-04 03:00", "01-05 03:00", "01-06 04:00", "01-07 04:00"][: 4 if step == "count" else 3]


@pytest.mark.parametrize(
    ("trigger", "runs"),
    [
        (cron("0 0 5 1 *", endTime="2027-12-01T00:00Z"), ["01-05 00:00"]),
        (cron("0 0 5-7 1 *", endTime="2027-12-01T00:00Z"), ["01-05 00:00", "01-06 00:00", "01-07 00:00"]),
        ({"type": "Once", "at": "2027-01-05T00:00Z"}, ["01-05 00:00"]),
    ],
)
@virtual
async def test_the_last_occurrence_that_a_wrong_clock_missed_is_taken_back_too(rig, trigger, runs):
    await rig.save(trigger, options={"grace": "PT1H"})
    await with_the_clock_ahead(rig, MINUTE, lambda: rig.do("repair"))
    assert await rig.statuses() == ["Missed"]
    await rig.do("repair")
    await rig.until(on(10))
    assert ran(rig) == runs


@virtual
async def test_a_working_day_that_a_withdrawn_holiday_brings_back_runs(rig, installed):
    schedule = {"workingDays": [14, 20], "hours": [9], "minutes": [0]}
    installed.upgrade(rig.cloud, Data(holidays=frozenset({date(2027, 1, 5)})))
    await rig.save(monthly(1, schedule=schedule), options=calendar("Skip", holidays=REGION))
    await rig.until(on(23))
    installed.upgrade(rig.cloud, Data())
    await rig.do("repair")
    await rig.until(on(32))
    assert ran(rig) == ["01-22 09:00", "01-29 09:00"]


@virtual
async def test_a_missed_range_does_not_hide_a_time_that_it_never_named(rig):
    await rig.save(cron("0 9 * * FRI,SUN"), options={"grace": "PT1M"})
    rig.cloud.stop_hosts(on(10, 12))
    await rig.until(on(10, 13))
    await rig.save(monthly(9), options=calendar("Next"))
    await rig.until(on(12))
    assert ran(rig) == ["01-11 09:00"]


@virtual
async def test_a_daily_run_on_the_ninth_is_not_the_run_of_the_ninth_working_day(rig):
    await rig.save(cron("0 9 * * *"))
    await rig.until(on(10, 12))
    await rig.save(monthly(9, schedule={"workingDays": [9], "hours": [9], "minutes": [0]}))
    await rig.until(on(31))
    assert ran(rig)[-2:] == ["01-10 09:00", "01-13 09:00"]


@virtual
async def test_a_monthly_job_west_of_greenwich_can_become_an_hourly_one(rig):
    await rig.save(monthly(15, timeZone="America/Chicago"))
    await rig.save(cron("30 * * * *", timeZone="America/Chicago"))
    await rig.until(2 * HOUR)
    assert ran(rig) == ["01-04 00:30", "01-04 01:30"]


@pytest.mark.parametrize("between", [[], [monthly(20)], [monthly(20), cron("0 12 * * MON")]])
@virtual
async def test_the_runs_of_a_day_hide_no_time_between_them_after_several_edits(rig, between):
    await rig.save(cron("0 8-17 * * *"))
    await rig.until(on(9, 18))
    for trigger in between:
        await rig.save(trigger)
    await rig.save(cron("0,30 12,13 9 * *"), options=calendar("Next"))
    await rig.until(on(12))
    assert ran(rig)[-3:] == ["01-09 17:00", "01-11 12:30", "01-11 13:30"]


@pytest.mark.parametrize(
    "between",
    [
        {"type": "Request"},
        {"type": "Once", "at": "2027-03-01T09:00", "timeZone": "UTC"},
        {"type": "SlidingWindow", "recurrence": {"frequency": "Day", "startTime": "2027-02-10T00:00Z"}},
        {"recurrence": {"frequency": "Hour", "interval": 5, "startTime": "2027-02-10T00:00Z"}},
    ],
)
@virtual
async def test_a_payday_stays_done_through_a_schedule_that_has_no_days(rig, between):
    await rig.save(monthly(-1), options=calendar("Previous"))
    await rig.until(on(29, 12))
    await rig.save(between)
    await rig.save(monthly(-1), options=calendar("Next"))
    await rig.until(on(40))
    assert ran(rig) == ["01-29 09:00"]


@virtual
async def test_a_missed_range_does_not_hide_a_day_off_that_it_passed_over(rig):
    await rig.save(cron("0 9,12 8,9,11 * *"), options=calendar("Skip") | {"grace": "PT1M"})
    rig.cloud.stop_hosts(on(11, 10))
    await rig.until(on(11, 11))
    await rig.save(cron("0 12 9 * *"), options=calendar("Next"))
    await rig.until(on(12))
    assert ran(rig) == ["01-11 12:00"]


@virtual
async def test_a_run_that_was_put_off_for_months_is_remembered(rig):
    await rig.save(cron("0 9 15 1 *"), options=calendar("Next", exclude=["2027-01-15/2027-03-31"]))
    await rig.until(on(91, 12))
    await rig.save(cron("0 9 15 1 *"), options=calendar("Next", exclude=["2027-01-15/2027-04-01"]))
    await rig.until(on(95))
    assert ran(rig) == ["04-01 09:00"]


@pytest.mark.parametrize(
    ("expression", "runs"),
    [("0 9 * * *", ["01-08 03:00"]), ("0 20 * * *", ["01-08 03:00", "01-08 14:00", "01-09 14:00"])],
)
@virtual
async def test_a_job_whose_zone_is_gone_knows_just_what_ran_early(rig, installed, monkeypatch, expression, runs):
    await rig.save(cron("0 9 * * FRI,SAT,SUN", timeZone=ZONE), options=calendar("Previous"))
    await rig.until(on(8, 4))
    monkeypatch.delitem(zones._iana(), ZONE.lower())
    installed.upgrade(rig.cloud, Data())
    await rig.until(on(8, 5))
    assert (await rig.job()).unreadable
    await rig.save(cron(expression, timeZone="UTC+6"))
    await rig.until(on(10, 5))
    assert ran(rig) == runs


async def lose(what, rig, installed, monkeypatch):
    """An upgrade removes the job's zone or its holiday region."""

    def refuse(region):
        raise ValueError(f"{region} is not a known region.")

    if what == "zone":
        monkeypatch.delitem(zones._iana(), ZONE.lower())
    else:
        monkeypatch.setattr(stored_definition, "region_code", refuse)
    parse_rule.cache_clear()
    installed.upgrade(rig.cloud, Data())
    await asyncio.sleep(MINUTE)
    assert (await rig.job()).unreadable


@pytest.mark.parametrize("lost", ["zone", "region"])
@pytest.mark.parametrize(
    "trigger",
    [
        {"recurrence": {"frequency": "Day", "startTime": "2027-01-08T03:00Z", "timeZone": ZONE}},
        {"type": "RRule", "rule": f"DTSTART;TZID={ZONE}:20270108T090000 RRULE:FREQ=DAILY EXDATE;TZID={ZONE}:20270301"},
        cron("0 * 8-10 * *", timeZone=ZONE),
    ],
)
@virtual
async def test_a_job_that_could_not_be_read_repeats_no_early_run(rig, installed, monkeypatch, trigger, lost):
    await rig.save(trigger, options=calendar("Previous", holidays=REGION))
    await rig.until(on(8, 4.5))
    await lose(lost, rig, installed, monkeypatch)
    rig.calls.clear()
    await rig.save(cron("0 9 * * *", timeZone="UTC+6"))
    await rig.until(on(11, 5))
    assert ran(rig) == ["01-11 03:00"]


@pytest.mark.parametrize("lost", ["zone", "region"])
@virtual
async def test_a_job_that_could_not_be_read_loses_no_run_to_its_zones_offset(rig, installed, monkeypatch, lost):
    every_other_hour = {"frequency": "Hour", "interval": 2, "startTime": "2027-01-04T08:00", "timeZone": ZONE}
    await rig.save({"recurrence": every_other_hour}, options=calendar("Skip", holidays=REGION))
    await rig.until(5 * HOUR)
    await lose(lost, rig, installed, monkeypatch)
    await rig.save({"recurrence": every_other_hour | {"startTime": "2027-01-01T00:00", "timeZone": "UTC+6"}})
    await rig.until(11 * HOUR)
    assert rig.scheduled == [hour * HOUR for hour in (2, 4, 6, 8, 10)]


@pytest.mark.parametrize("zone", [ZONE, "America/Chicago"])
@pytest.mark.parametrize(("before", "after"), [("Next", "Skip"), ("Skip", "Next")])
@virtual
async def test_an_hourly_job_can_be_mended_with_another_calendar(rig, installed, monkeypatch, zone, before, after):
    trigger = cron("30 * 5,6 * *", timeZone=zone)
    await rig.save(trigger, options=calendar(before, holidays=REGION) | {"missed": "Run"})
    await rig.until(on(6))
    await lose("region", rig, installed, monkeypatch)
    await rig.save(trigger, options=calendar(after) | {"missed": "Run"})
    await rig.until(on(8))
    assert len(rig.scheduled) == len(set(rig.scheduled)) == 48


@pytest.mark.parametrize("first", ["2027-01-04T09:00", "2027-01-04T09:00Z"])
@pytest.mark.parametrize("again", ["2027-01-04T09:00", "2027-01-04T09:00Z"])
@pytest.mark.parametrize("between", [{"type": "Once", "at": "2027-01-04T10:00Z"}, cron("0 10 * * *")])
@virtual
async def test_a_once_that_is_put_back_does_not_run_again(rig, first, between, again):
    await rig.save({"type": "Once", "at": first, "timeZone": "UTC"})
    await rig.until(9.5 * HOUR)
    await rig.save(between)
    await rig.until(11 * HOUR)
    await rig.save({"type": "Once", "at": again, "timeZone": "UTC"}, options={"missed": "Run"})
    await rig.until(12 * HOUR)
    assert ran(rig) == ["01-04 09:00", "01-04 10:00"]


@virtual
async def test_a_missed_range_does_not_hide_a_day_off_that_follows_an_early_run(rig):
    await rig.save(cron("0 12 8 * *"), options=calendar("Previous", exclude=["2027-01-07/2027-01-08"]))
    await rig.until(on(6, 13))
    await rig.save(cron(["0 9 7,11 * *", "0 12 8,9 * *"]), options=calendar("Skip") | {"grace": "PT1M"})
    rig.cloud.stop_hosts(on(11, 10) - on(6, 13))
    await rig.until(on(11, 11))
    await rig.save(cron("0 12 9 * *"), options=calendar("Next"))
    await rig.until(on(12))
    assert ran(rig) == ["01-06 12:00", "01-11 12:00"]


async def with_a_wrong_clock_and_a_repair(rig, days, meanwhile=None):
    async def wake_and_edit():
        await rig.do("repair")
        await asyncio.sleep(5)
        if meanwhile:
            await meanwhile()

    await with_the_clock_ahead(rig, MINUTE, wake_and_edit, days)
    rig.calls.clear()
    await rig.do("repair")


@pytest.mark.parametrize("days", [12, 365])
@pytest.mark.parametrize("edited", ["before", "meanwhile"])
@virtual
async def test_a_wrong_clock_brings_back_no_occurrence_that_ran_early(rig, days, edited):
    def edit():
        return rig.save(cron("0 9,12 * * *"))

    await rig.save(cron("0 9 * * *"), options=calendar("Previous"))
    await rig.until(on(8, 10))
    if edited == "before":
        await edit()
    await with_a_wrong_clock_and_a_repair(rig, days, edit if edited == "meanwhile" else None)
    await rig.until(on(11, 10))
    assert ran(rig)[-3:] == ["01-09 12:00", "01-10 12:00", "01-11 09:00"]
    assert "01-09 09:00" not in ran(rig)


@virtual
async def test_a_wrong_clock_brings_back_no_occurrence_that_an_edit_moved_later(rig):
    await rig.save(cron("0 9 4,6 * *"))
    await rig.until(on(4, 10))
    later = calendar("Next", exclude=["2027-01-04/2027-01-06"])
    await with_a_wrong_clock_and_a_repair(rig, 12, lambda: rig.save(cron("0 9 4,8 * *"), options=later))
    await rig.until(on(10))
    assert ran(rig) == ["01-08 09:00"]


@virtual
async def test_a_wrong_clock_gives_back_an_occurrence_that_waited_for_a_working_day(rig):
    await rig.save(cron("0 9 9 * *"), options=calendar("Next"))
    await rig.until(on(10))
    await with_a_wrong_clock_and_a_repair(rig, 12)
    await rig.until(on(12))
    assert ran(rig) == ["01-11 09:00"]
