"""Trimming, purging and health on a virtual clock."""

from datetime import timedelta

import pytest

from scheduling.model.errors import NotFound
from scheduling.settings import Retention
from tests.simulation.rig import DAY, HOUR, MINUTE, at, call, every, once, virtual

YEAR = {"type": "Wait", "inputs": {"interval": {"count": 12, "unit": "Month"}}}


@virtual
async def test_history_is_kept_for_ninety_days_and_trimmed_within_a_week_of_that(rig):
    await rig.save(every(DAY))
    await rig.do("run", "a body")
    for day in (89, 120, 150):
        await rig.until(day * DAY + HOUR)
        oldest = (await rig.runs())[0].scheduled_time
        assert at((day - 98) * DAY) <= oldest <= max(at((day - 89) * DAY), at(1))
    assert not rig.cloud.payloads.rows


@virtual
async def test_an_unfinished_run_is_never_trimmed_and_its_age_counts_from_its_end(rig):
    await rig.save(every(DAY, 0), {"Wait": YEAR})
    await rig.until(HOUR)
    await rig.save(every(DAY, 0))
    await rig.until(400 * DAY)
    assert (await rig.runs())[0].scheduled_time == at(0)
    await rig.until(470 * DAY)
    assert (await rig.runs())[0].scheduled_time > at(370 * DAY)


@virtual
async def test_a_long_history_is_purged_a_piece_at_a_time_and_nothing_is_left(rig):
    await rig.save(every(HOUR, -2500 * HOUR, "SlidingWindow"))
    await rig.do("run", "a body")
    await rig.until(10 * MINUTE)
    assert len(rig.cloud.runs.rows) == 2502
    sent = rig.cloud.calls["queue.send"]
    await rig.do("delete")
    await rig.until(11 * MINUTE)
    assert not rig.cloud.runs.rows and not rig.cloud.payloads.rows
    assert rig.cloud.calls["queue.send"] - sent > 3
    await rig.until(2 * DAY)
    assert not rig.cloud.jobs.rows and not rig.cloud.queue.messages


@virtual
async def test_a_completed_job_stays(rig):
    await rig.save(once(0))
    await rig.until(1000 * DAY)
    assert await rig.statuses() == ["Succeeded"]


@virtual(retention=Retention(completed_jobs=timedelta(days=30)))
async def test_a_completed_job_goes_at_the_age_that_is_set_unless_it_is_revived_or_busy(rig):
    for name in ("done", "revived", "busy"):
        await rig.save(once(0), id=name)
    await rig.until(29 * DAY)
    assert (await rig.job("done")).state == "Completed"
    await rig.save(once(100 * DAY), id="revived")
    await rig.save(once(0), {"Wait": YEAR, "A": call("Wait")}, id="busy")
    await rig.do("run", None, id="busy")
    await rig.until(31 * DAY)
    with pytest.raises(NotFound):
        await rig.job("done")
    await rig.until(500 * DAY)
    assert [call.job_id for call, _, _ in rig.calls[3:]] == ["revived", "busy"]
    assert not [key for key in rig.cloud.jobs.rows if key.partition != "-"]


@pytest.mark.parametrize(
    ("trigger", "options", "calls"),
    [
        ({"recurrence": {"frequency": "Day", "count": 3}}, {}, 3),
        (every(DAY, count=3), {}, 3),
        (every(DAY, 0, "SlidingWindow", count=3), {}, 3),
        (once(HOUR), {"missed": "Run"}, 1),
    ],
)
@virtual(retention=Retention(completed_jobs=timedelta(days=7)))
async def test_a_daily_apply_does_not_run_an_expired_job_again(rig, trigger, options, calls):
    created = 0
    for day in range(60):
        await rig.until(day * DAY)
        created += (await rig.save(trigger, options=options)).before is None
    assert (len(rig.calls), created > 3) == (calls, True)
    await rig.until(80 * DAY)
    with pytest.raises(NotFound):
        await rig.job()
    await rig.do("delete")
    await rig.save(trigger, options=options)
    await rig.until(90 * DAY)
    assert len(rig.calls) == 2 * calls


@pytest.mark.parametrize("age_before", [None, timedelta(days=1000)])
@virtual
async def test_a_new_age_reaches_jobs_that_were_completed_before(rig, age_before):
    rig.cloud.retention = Retention(completed_jobs=age_before)
    rig.cloud.stop_hosts(0)
    for number in range(130):
        await rig.save(once(HOUR), id=f"old-{number}")
    await rig.save(once(25 * DAY), id="recent")
    await rig.save(once(31 * DAY), id="coming")
    await rig.until(30 * DAY)
    rig.cloud.retention = Retention(completed_jobs=timedelta(days=10))
    rig.cloud.stop_hosts(0)
    await rig.until(34 * DAY)
    assert {key.partition for key in rig.cloud.jobs.rows} == {"-", "recent", "coming"}
    await rig.until(50 * DAY)
    assert ({key.partition for key in rig.cloud.jobs.rows}, rig.cloud.queue.messages) == ({"-"}, {})


@virtual
async def test_health_notices_a_dead_queue_trigger_and_not_a_sleeping_job(rig):
    def stalled():
        return rig.cloud.request(lambda engine: engine.queues.stalled_for(1))

    await rig.save(once(30 * DAY))
    rig.cloud.stop_hosts(8 * DAY)
    await rig.until(7 * DAY + MINUTE)
    assert await stalled() is None
    await rig.until(7 * DAY + 5 * MINUTE)
    assert await stalled() > timedelta(minutes=4)
    await rig.until(8 * DAY + MINUTE)
    assert await stalled() is None


@pytest.mark.parametrize(("hour", "days"), [(20, [4, 5, 6, 7]), (9, [7])])
@virtual(retention=Retention(completed_jobs=timedelta(days=1)))
async def test_an_expired_job_that_is_saved_again_leaves_out_just_what_ran_early(rig, hour, days):
    early = {"calendar": {"onDayOff": "Previous", "exclude": ["2027-01-05/2027-01-10"]}}
    await rig.save({"type": "Cron", "expression": "0 9 * * *", "count": 1}, options=early)
    await rig.until(4 * DAY)
    with pytest.raises(NotFound):
        await rig.job()
    await rig.save({"type": "Cron", "expression": f"0 {hour} * * *"})
    await rig.until(8 * DAY)
    assert rig.scheduled == [9 * HOUR, *(day * DAY + hour * HOUR for day in days)]
