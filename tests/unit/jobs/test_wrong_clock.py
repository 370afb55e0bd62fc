"""After a clock that was ahead, a job takes back what had no run, and repeats nothing."""

from datetime import timedelta
from random import Random

import pytest

from scheduling.jobs import edits, saving, skips
from scheduling.jobs.occurrences.position import RAN_KEPT
from tests.unit.jobs.editing import DAY, Schedule, document, january, occurrences, on, run_until, with_trigger, work

HOUR = timedelta(hours=1)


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


def with_cron(job, expression, now, zone="UTC", **options):
    trigger = {"type": "Cron", "expression": expression, "timeZone": zone}
    return with_trigger(job, trigger, now, **{"missed": None} | options)


def expect_each_once(job, ran, present, end):
    assert sorted(ran + run_until(job, end)) == job.timetable.between(present, end, 1000)


@pytest.mark.parametrize("missed", [None, "Run"])
@pytest.mark.parametrize("wrong", [january(11, 9, 1), january(25, 9, 1)])
@pytest.mark.parametrize("after", ["0 9 * * *", "0 * * * *"])
def test_a_schedule_saved_after_a_repair_has_the_times_before_a_wrong_clocks_run(after, wrong, missed):
    present = january(4, 10, 30)
    job, ran = work(with_cron(None, "0 9 * * MON", present, missed=missed), wrong)
    job = with_cron(edits.repair(job, present, "mark"), after, present, missed=missed)
    expect_each_once(job, ran, present, january(28))


def test_a_wake_up_gives_that_time_back_before_later_runs_make_the_job_forget_it():
    present = january(4, 10, 30)
    job, ran = work(with_cron(None, "0 9 * * *", present), january(25, 9, 1))
    for day in range(4, 20):
        job, _ = work(job, present := january(day, 10, 30))
    expect_each_once(with_cron(job, "0 * * * *", present), ran, present, january(28))


def test_a_repair_opens_no_time_among_runs_that_the_job_has_forgotten():
    present = january(4, 10, 30)
    job, ran = work(with_cron(None, "0 * * * *", present, missed="Run"), january(6))
    assert len(ran) > RAN_KEPT
    expect_each_once(edits.repair(job, present, "mark"), ran, present, january(8))


def test_a_repair_opens_no_time_among_the_windows_of_an_earlier_schedule():
    present, hourly = january(4, 10, 30), {"frequency": "Hour", "startTime": "2027-01-04T11:00:00Z"}
    job, ran = work(with_trigger(None, {"type": "SlidingWindow", "recurrence": hourly}, present), january(5))
    job, later = work(with_cron(job, "0 * * * *", january(5, 0, 30)), january(5, 1, 1))
    expect_each_once(edits.repair(job, present, "mark"), ran + later, present, january(8))


def test_a_worker_whose_clock_is_behind_runs_nothing_from_a_pause():
    job = with_cron(None, "0 9 * * *", january(4), missed="Run")
    for day in range(4, 10):  # more pauses than the job remembers
        job = edits.resume(edits.pause(job, january(day, 8), "mark"), january(day, 10), "mark")
    job, _ = work(job, january(10, 9, 1))
    job, _ = work(job, january(4))
    assert work(job, january(11, 9, 1))[1] == [january(11, 9)]


def test_a_pause_over_the_runs_of_earlier_jumps_is_one_event():
    present, ran = january(4, 10, 30), []
    job = with_cron(None, "0 9 * * *", present)
    for days in ((6, 12, 14), (20, 22)):
        for day in days:
            job, times = work(job, january(day, 9, 1))
            ran += times
        job = edits.repair(job, present, "mark")
        if days[0] == 6:
            job = edits.resume(edits.pause(job, present, "mark"), january(18, 8), "mark")
    expect_each_once(job, ran, present, january(27))


def test_a_missed_entry_of_a_second_jump_does_not_cover_a_run_of_the_first():
    present, zone = january(4, 10, 30), "Asia/Tokyo"
    job, ran = work(with_cron(None, "0 * * * *", present, zone), january(6, 9, 1))
    job = edits.repair(with_cron(job, "0 9,12 * * *", january(6, 10, 1), zone), present, "mark")
    job, later = work(with_cron(job, "0 */6 * * *", january(7, 14, 1), zone), january(7, 15, 1))
    expect_each_once(edits.repair(job, present, "mark"), ran + later, present, january(9))


@pytest.mark.parametrize("seed", range(4))
def test_jumps_with_edits_and_pauses_repeat_no_run_and_hide_no_occurrence(seed):
    for number in range(100):
        live_through_jumps(Random(f"{seed} {number}"))


def live_through_jumps(random):
    """One zone and no calendar, so that an instant is an occurrence. March has a change of the clocks."""
    zone, missed = random.choice(["UTC", "America/Chicago", "Asia/Tokyo"]), random.choice([None, None, "Skip", "Run"])
    hours = {"frequency": "Hour", "interval": 3, "startTime": "2027-01-01T00:00:00", "timeZone": zone}
    crons = ("0 9 * * *", "0 9,12 * * *", "0 12 * * MON,THU", "0 */6 * * *", "0 * * * *")
    triggers = [{"recurrence": hours}, *({"type": "Cron", "expression": each, "timeZone": zone} for each in crons)]
    present, ran, recorded = random.choice([january(4, 10, 1), january(4, 10, 1) + 66 * DAY]), [], []
    job, within_limits, history = with_trigger(None, random.choice(triggers), present, missed=missed), True, []

    def do(step, job, now):
        history.append((step, now))
        if step == "work":
            job, times = work(job, now, recorded)
            ran.extend(times)
        elif step == "edit":
            job = with_trigger(job, random.choice(triggers), now, missed=missed)
        else:
            job = getattr(edits, step)(job, now, "mark")
        return job

    for _ in range(random.choice([1, 1, 2])):
        wrong = present + random.randint(20, 110) * HOUR
        for step in random.choices(["work", "work", "edit", "pause", "resume"], k=random.randint(1, 4)):
            job, wrong = do(step, job, wrong), wrong + random.choice([0, 1, 3, 24]) * HOUR
        for step in (*random.choice([(), ("work",)]), "repair", "resume", *random.choice([(), ("edit",)])):
            job = do(step, job, present)
        within_limits &= len(ran) + len(recorded) <= RAN_KEPT
    job, end = do("work", job, present), present + 12 * DAY
    ran += run_until(job.copy(), end)
    assert len(ran) == len(set(ran)), ("doubled", history)
    left = set(job.timetable.between(present, end, 1000)) - set(ran)
    hidden = [each for each in left if not any(r.scheduled_time <= each <= r.last_scheduled_time for r in recorded)]
    assert not (hidden and within_limits), ("hidden", hidden, history)


@pytest.mark.parametrize(("expression", "days"), [("0 9 15 * *", 167), ("0 9 * * MON", 57)])
def test_a_repair_repeats_no_run_that_a_long_jump_made_the_job_forget_and_an_edit_moved(expression, days):
    present, wrong = january(4, 10, 30), january(4, 10, 30) + days * DAY
    job, ran = work(with_cron(None, expression, present, missed="Run"), wrong)
    job = edits.repair(with_cron(job, expression, wrong, "Europe/Oslo", missed="Run"), present, "mark")
    job = edits.repair(job, present, "mark")
    assert len(ran) <= RAN_KEPT
    assert not {each.date() for each in ran} & {each.date() for each in run_until(job, wrong)}


def test_an_occurrence_that_moves_beside_an_old_one_runs_although_a_wrong_clock_ran_a_later_one():
    sunday = january(3, 9, 1)
    job, _ = work(with_cron(None, "0 9 * * *", january(3)), sunday)
    job = edits.repair(work(job, january(8, 9, 1))[0], sunday, "mark")
    job = with_cron(job, "0 9 * * *", sunday, calendar={"weekend": ["Saturday", "Sunday"], "onDayOff": "Next"})
    assert [each.day for each in run_until(job, january(9))] == [4, 5, 6, 7]


@pytest.mark.parametrize("paused", [january(4, 1), january(20)])
def test_a_pause_that_goes_on_after_a_repair_drops_its_occurrences(paused):
    job = edits.pause(with_cron(None, "0 9 * * *", january(4), missed="Run"), paused, "mark")
    job = edits.repair(with_cron(job, "0 10 * * *", january(20), missed="Run"), january(4, 2), "mark")
    assert run_until(edits.resume(job, january(7), "mark"), january(9)) == [january(7, 10), january(8, 10)]


def test_a_repair_takes_back_any_number_of_pauses_if_the_wrong_clock_ran_nothing():
    present = january(4, 10, 30)
    job = with_cron(None, "0 9 * * *", present)
    for day in range(5, 15):
        job = edits.resume(edits.pause(job, january(day, 8), "mark"), january(day, 10), "mark")
    expect_each_once(edits.repair(job, present, "mark"), [], present, january(20))


def test_a_real_run_long_before_the_jump_keeps_no_time_from_a_new_schedule():
    present, wrong = january(4, 10, 30), january(1, 9, 1) + 59 * DAY
    job, _ = work(with_cron(None, "0 9 1 */2 *", january(1)), january(1, 9, 1))
    job, ran = work(job, wrong)
    job = with_cron(edits.repair(job, present, "mark"), "0 9 * * *", present)
    expect_each_once(job, ran, present, wrong + 2 * DAY)
