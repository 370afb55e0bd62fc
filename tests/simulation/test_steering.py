"""Skips, timed pauses, resubmitted ranges, and the history of a job's changes."""

import asyncio
from datetime import UTC, datetime
from functools import partial

import pytest

from scheduling.actions.attempts import Outcome, Result
from scheduling.jobs import changes, ranges, saving
from scheduling.jobs.job import PauseTerms
from scheduling.model.errors import InvalidInput, PreconditionFailed, WrongState
from scheduling.storage.interface import Unavailable
from scheduling.testing.virtual_time import START
from tests.simulation.operating import listed
from tests.simulation.rig import DAY, HOUR, MINUTE, at, call, every, limit, once, virtual

STRICT = {"grace": "PT1S"}


def cron(expression):
    return {"type": "Cron", "expression": expression}


def seconds_to(*date):
    return (datetime(*date, tzinfo=UTC) - START).total_seconds()


@virtual
async def test_a_skip_is_recorded_once_and_survives_a_save(rig):
    await rig.save(every(HOUR, count=2))
    for expected in (None, None, at(HOUR)):
        await rig.do("skip", expected)
    with pytest.raises(WrongState):
        await rig.do("skip", at(2 * HOUR))
    await rig.save(every(HOUR, count=2), state="Active", description="new")
    await rig.until(DAY)
    assert rig.scheduled == [2 * HOUR, 3 * HOUR]
    assert await rig.statuses() == ["Skipped", "Succeeded", "Succeeded"]
    assert [each.resolution for each in await listed(rig.cloud)] == ["Dismissed"]


@pytest.mark.parametrize(
    ("edit", "options", "runs"),
    [
        ("0 9 31 * *", {"calendar": {"onDayOff": "Previous"}}, [(3, 31, 9)]),  # 31 January is a Sunday
        ("0 17 31 * *", {}, [(3, 31, 17)]),
        ("0 9 20,31 1 *", {}, [(1, 20, 9)]),
    ],
)
@virtual
async def test_a_skip_follows_its_occurrence(rig, edit, options, runs):
    await rig.save(cron("0 9 31 * *"))
    await rig.do("skip")
    await rig.save(cron(edit), options=options)
    await rig.until(seconds_to(2027, 4, 2))
    assert rig.scheduled == [seconds_to(2027, *run) for run in runs]


@virtual
async def test_a_skip_can_be_taken_back(rig):
    await rig.save(every(HOUR, count=1))
    await rig.do("skip")
    await rig.do("unskip")
    await rig.until(DAY)
    assert rig.scheduled == [HOUR]


@virtual
async def test_a_pause_ends_by_itself_even_if_no_worker_is_there(rig):
    await rig.save(every(HOUR), options={"missed": "Run"})
    with pytest.raises(InvalidInput):
        await rig.do("pause", PauseTerms(at(-1)))
    await rig.do("pause", PauseTerms(at(3 * HOUR), "A move"))
    assert (await rig.save(every(HOUR), options={"missed": "Run"}, state="Active")).job.paused
    rig.cloud.stop_hosts(4.5 * HOUR)
    await rig.until(5.5 * HOUR)
    assert rig.scheduled == [3 * HOUR, 4 * HOUR, 5 * HOUR]
    resumed, paused, created = changes.history(await rig.job())
    assert (resumed.kind, resumed.time, paused.reason, created.kind) == ("Resumed", at(3 * HOUR), "A move", "Created")


@virtual
async def test_what_was_read_during_a_pause_cannot_be_saved_back_after_its_end(rig):
    await rig.save(every(DAY))
    read = saving.Conditions((await rig.do("pause", PauseTerms(at(HOUR)))).etag)
    await rig.until(HOUR + 1)
    document = {"trigger": every(DAY), "actions": {"A": call()}, "state": "Paused"}
    with pytest.raises(PreconditionFailed):
        await rig.do("save", partial(saving.save, "job", document, read))


@virtual
async def test_a_job_that_its_code_cancels_and_schedules_again_keeps_no_skip_and_no_pause(rig):
    await rig.save(once(HOUR))
    await rig.do("run", None)
    await rig.until(MINUTE)
    await rig.do("skip")
    await rig.do("pause", PauseTerms(at(DAY), "A move"))
    await rig.do("cancel_job", lambda job: None)
    document = {"trigger": once(HOUR), "actions": {"A": call()}}
    saved = await rig.do("save", partial(saving.save, "job", document, saving.Conditions(), from_code=True))
    await rig.until(2 * HOUR)
    assert (rig.scheduled[1:], saved.job.pause_terms) == ([HOUR], None)


@virtual
async def test_the_history_names_fields_and_no_value(rig):
    await rig.save(every(HOUR), {"A": call(headers={"x-api-key": "first"})}, payload={"ann": 1})
    await rig.save(every(2 * HOUR, HOUR), {"A": call(headers={"x-api-key": "second"})}, payload={"bob": 1})
    assert changes.history(await rig.job())[0].fields == (
        "trigger.recurrence.interval",
        "payload",
        "actions.A.inputs.headers",
    )


@pytest.mark.parametrize("count", [4, 1005])
@virtual
async def test_resubmitting_a_range_runs_exactly_its_occurrences_once(rig, count):
    await rig.save(every(MINUTE), options=STRICT)
    rig.cloud.stop_hosts(count * MINUTE + 20)
    await rig.until(count * MINUTE + 30)
    await rig.do("pause")
    [entry] = await rig.runs()
    first, again = await asyncio.gather(rig.do("resubmit", entry.id), rig.do("resubmit", entry.id))
    await asyncio.sleep(HOUR)
    assert first.id == again.id == (await rig.do("resubmit", entry.id)).id
    await asyncio.sleep(HOUR)
    assert rig.scheduled == [n * MINUTE for n in range(1, count + 1)]
    assert [each.resolution for each in await listed(rig.cloud)] == ["MadeGood"]


@virtual
async def test_a_resubmitted_range_leaves_out_the_pause_inside_it(rig):
    await rig.save(every(MINUTE))
    rig.cloud.stop_hosts(21 * MINUTE)
    for minutes, command in ((10.5, "pause"), (15.5, "resume")):
        await rig.until(minutes * MINUTE)
        await rig.do(command)
    await rig.until(20.5 * MINUTE)
    await rig.save({"type": "Request"})
    await rig.until(HOUR)
    [entry] = await rig.runs()
    with pytest.raises(WrongState, match="schedule has changed"):
        await rig.do("resubmit", entry.id)
    await rig.save(every(MINUTE), state="Paused")
    await rig.do("resubmit", entry.id)
    await asyncio.sleep(HOUR)
    assert rig.scheduled == [n * MINUTE for n in (*range(1, 11), *range(16, 21))]


@virtual
async def test_a_resubmitted_range_has_its_windows(rig):
    await rig.save(every(HOUR, HOUR, "SlidingWindow"))
    rig.cloud.stop_hosts(MINUTE)
    await rig.do("backfill", at(-5 * HOUR), at(-2 * HOUR), dry_run=False)
    await rig.do("stop_backfills")
    await rig.until(2 * MINUTE)
    [entry] = await rig.runs()
    await rig.do("resubmit", entry.id)
    await rig.until(10 * MINUTE)
    windows = [(run.window_start, run.scheduled_time) for run in (await rig.runs())[1:]]
    assert windows == [(at(n * HOUR), at((n + 1) * HOUR)) for n in (-5, -4, -3)]


async def miss_four(rig):
    await rig.save(every(MINUTE), options=STRICT)
    rig.cloud.stop_hosts(4 * MINUTE + 20)
    await rig.until(4 * MINUTE + 30)
    await rig.do("pause")
    [entry] = await rig.runs()
    return entry


@pytest.mark.parametrize("failing", [1, 3])
@virtual
async def test_a_range_that_partly_failed_again_repeats_only_that_occurrence_under_its_key(rig, failing):
    async def answer(call):
        return Outcome(Result.FAILED if call.scheduled_time == at(failing * MINUTE) else Result.SUCCEEDED)

    entry, rig.answer = await miss_four(rig), answer
    await rig.do("resubmit", entry.id)
    await asyncio.sleep(HOUR)
    [failed], rig.answer = [run for run in await rig.runs() if run.status == "Failed"], rig.succeed
    for run in (entry, failed, entry):
        await rig.do("resubmit", run.id)
        await asyncio.sleep(HOUR)
    assert rig.scheduled == [n * MINUTE for n in (1, 2, 3, 4, failing)]
    assert rig.calls[-1][0].idempotency_key == rig.calls[failing - 1][0].idempotency_key
    assert [each.resolution for each in await listed(rig.cloud)] == ["MadeGood"] * 2


@pytest.mark.parametrize("wait", [0, 25, HOUR])
@virtual
async def test_a_range_is_not_resubmitted_over_a_backfill_of_part_of_it(rig, wait):
    entry = await miss_four(rig)
    rig.take(10)
    await rig.do("backfill", entry.scheduled_time, entry.last_scheduled_time, dry_run=False)
    await asyncio.sleep(wait)
    with pytest.raises(WrongState, match="twice"):
        await rig.do("resubmit", entry.id)
    await asyncio.sleep(HOUR)
    assert rig.scheduled == [MINUTE, 2 * MINUTE, 3 * MINUTE]


async def not_done(rig, status):
    """The entry of a job's only occurrence, which is at 60 seconds."""
    await rig.save(
        every(MINUTE), {"A": call(retryPolicy={"type": "fixed", "count": 1, "interval": "PT1H"})}, options=STRICT
    )
    if status == "Missed":
        rig.cloud.stop_hosts(80)
    elif status == "Skipped":
        await rig.do("skip")
    rig.answer = fail
    await rig.until(100)
    await rig.do("pause")
    [entry] = await rig.runs()
    assert entry.status == status
    rig.calls.clear()
    return entry


async def fail(call):
    return Outcome(Result.FAILED)


@pytest.mark.parametrize("status", ["Missed", "Skipped", "Failed"])
@pytest.mark.parametrize("wait", [0, 5, MINUTE, 2 * HOUR], ids=["asked for", "calling", "retrying", "done"])
@virtual
async def test_one_occurrence_is_not_resubmitted_over_a_backfill(rig, status, wait):
    async def answer(call):
        await asyncio.sleep(10)
        return Outcome(Result.FAILED, retryable=True) if call.attempt == 1 else Outcome(Result.SUCCEEDED)

    entry, rig.answer = await not_done(rig, status), answer
    await rig.do("backfill", at(30), at(100), dry_run=False)
    await asyncio.sleep(wait)
    with pytest.raises(WrongState, match="twice"):
        await rig.do("resubmit", entry.id)
    await asyncio.sleep(2 * HOUR)
    assert [run.status for run in await rig.runs()] == [status, "Succeeded"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("wait", [0, HOUR])
@virtual
async def test_of_two_entries_for_one_occurrence_only_one_is_resubmitted(rig, order, wait):
    await not_done(rig, "Missed")
    await rig.do("backfill", at(30), at(100), dry_run=False)
    await asyncio.sleep(MINUTE)
    first, second = (await rig.runs())[::order]
    rig.take(10)
    repeat = await rig.do("resubmit", first.id)
    await asyncio.sleep(wait)
    with pytest.raises(WrongState, match="twice"):
        await rig.do("resubmit", second.id)
    assert (await rig.do("resubmit", first.id)).id == repeat.id
    await asyncio.sleep(HOUR)
    assert await rig.statuses() == ["Missed", "Failed", "Succeeded"]


@virtual
async def test_a_backfill_s_failed_run_is_resubmitted_while_the_backfill_goes_on(rig):
    async def answer(call):
        await asyncio.sleep(10)
        return Outcome(Result.FAILED if len(rig.calls) == 1 else Result.SUCCEEDED)

    _, rig.answer = await miss_four(rig), answer
    await rig.do("backfill", at(30), at(250), dry_run=False)
    await asyncio.sleep(15)
    await rig.do("resubmit", (await rig.runs())[1].id)
    await asyncio.sleep(HOUR)
    assert sorted(rig.scheduled) == [n * MINUTE for n in (1, 1, 2, 3, 4)]


async def rivals(rig, kind, **more):
    """Two entries that stand for the occurrence at 60 seconds."""
    await rig.save(every(MINUTE, **more), options=STRICT)
    rig.answer = fail
    if kind != "two failures":
        rig.cloud.stop_hosts(4 * MINUTE + 20)
    await rig.until(100 if kind == "two failures" else 4 * MINUTE + 30)
    await rig.do("pause")
    if kind == "two ranges":
        rig.cloud.stop_hosts(10)
    await rig.do("backfill", at(30), at(150 if kind == "two ranges" else 100), dry_run=False)
    if kind == "two ranges":
        await rig.do("stop_backfills")
    await asyncio.sleep(MINUTE)
    rig.calls.clear()
    rig.answer = rig.succeed
    first, second = await rig.runs()
    return first, second


@pytest.mark.parametrize("more", [{}, limit(1)], ids=["no limit", "a limit"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("kind", ["two failures", "a range and a failure", "two ranges"])
@virtual(workers=3)
async def test_of_two_simultaneous_resubmissions_for_one_occurrence_one_is_refused(rig, kind, order, more):
    entries = (await rivals(rig, kind, **more))[::order]
    replies = await asyncio.gather(*(rig.do("resubmit", each.id) for each in entries), return_exceptions=True)
    await asyncio.sleep(HOUR)
    [winner] = [each for each, reply in zip(entries, replies, strict=True) if not isinstance(reply, WrongState)]
    assert rig.scheduled == [n * MINUTE for n in range(1, (winner.count or 1) + 1)]


@pytest.mark.parametrize("others", [0, ranges.RESUBMITTED_KEPT])
@virtual(workers=3)
async def test_a_stalled_resubmission_does_not_repeat_what_was_made_good_meanwhile(rig, others):
    first, _ = await rivals(rig, "two failures")
    rig.answer = fail
    await rig.do("backfill", at(-others * MINUTE), at(0), dry_run=False)
    await asyncio.sleep(5 * MINUTE)
    rig.answer, rig.cloud.long_time = rig.succeed, lambda: HOUR / 2
    rig.strike("runs.update", "stall reply")
    stalled = asyncio.ensure_future(rig.do("resubmit", first.id))
    await asyncio.sleep(1)
    for run in (await rig.runs())[1:]:
        await rig.do("resubmit", run.id)
    with pytest.raises(WrongState, match="twice"):
        await stalled
    assert rig.scheduled.count(MINUTE) == 1


@virtual
async def test_a_resubmission_whose_request_dies_before_it_has_a_row_still_runs(rig):
    first, _ = await rivals(rig, "two failures")
    rig.strike("runs.insert", "die before")
    with pytest.raises(Unavailable):
        await rig.do("resubmit", first.id)
    await asyncio.sleep(15)
    assert [call.attempt for call, _, _ in rig.calls] == [1]
    assert (await rig.do("resubmit", first.id)).status == "Succeeded"


@virtual
async def test_a_failed_backfill_is_not_resubmitted_beside_an_older_resubmission(rig):
    entry = await not_done(rig, "Missed")
    rig.take(30)
    await rig.do("resubmit", entry.id)
    await asyncio.sleep(3)
    rig.answer = fail
    await rig.do("backfill", at(30), at(100), dry_run=False)
    await asyncio.sleep(5)
    assert await rig.statuses() == ["Missed", "Running", "Failed"]
    with pytest.raises(WrongState, match="twice"):
        await rig.do("resubmit", (await rig.runs())[-1].id)


@virtual(workers=3)
async def test_many_failures_of_one_job_can_be_resubmitted_at_once(rig):
    await rig.save(every(MINUTE))
    rig.answer = fail
    await rig.until(100.5 * MINUTE)
    await rig.do("pause")
    rig.take(20)
    runs = await rig.runs()
    await asyncio.gather(*(rig.do("resubmit", run.id) for run in runs))
    await asyncio.sleep(HOUR)
    assert sorted(rig.scheduled[100:]) == rig.scheduled[:100]
