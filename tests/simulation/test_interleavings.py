"""The orders of events that break simpler protocols, one test each."""

import asyncio
import json
import os
from dataclasses import replace

import pytest

from scheduling.actions.attempts import Outcome, Result
from scheduling.engine.rows import REMINDER
from scheduling.model.errors import NotFound
from scheduling.storage.interface import Key, Unavailable
from tests.simulation.rig import DAY, HOUR, MINUTE, at, call, every, limit, once, virtual
from tests.simulation.safeguards import ROOT


@pytest.mark.parametrize("fault", ["fail", "lose reply", "stall", "land late", "die before", "die after"])
@virtual
async def test_no_claim_is_written_before_its_reminder_is_sent(rig, fault):
    await rig.save(every(HOUR))
    rig.strike("queue.send", fault)
    await rig.until(3.5 * HOUR)
    assert rig.scheduled == [HOUR, 2 * HOUR, 3 * HOUR]


@virtual
async def test_a_missed_entry_survives_the_death_of_the_worker_that_moved_the_cursor(rig):
    await rig.save(every(DAY))
    rig.cloud.stop_hosts(3.5 * DAY)
    rig.strike("jobs.update", "die after")
    await rig.until(4.5 * DAY)
    missed, ran = await rig.runs()
    assert (missed.status, missed.count, missed.scheduled_time) == ("Missed", 3, at(DAY))
    assert (missed.last_scheduled_time, ran.scheduled_time) == (at(3 * DAY), at(4 * DAY))


@virtual
async def test_a_job_whose_creator_dies_right_after_the_write_runs(rig):
    rig.strike("jobs.insert", "die after")
    with pytest.raises(Unavailable):
        await rig.save(once(HOUR))
    await rig.until(2 * HOUR)
    assert rig.scheduled == [HOUR]


@virtual(stall=8)
async def test_a_reminder_that_is_ahead_of_its_row_waits_for_it(rig):
    rig.cloud.long_time = lambda: 8
    rig.strike("jobs.insert", "stall")
    await rig.save(once(0))
    await rig.until(MINUTE)
    assert rig.scheduled == [0]
    assert rig.cloud.calls["jobs.insert"] == 1


@virtual(workers=8)
async def test_a_write_that_stalls_until_its_reminder_has_given_up_fails_and_is_made_again(rig):
    rig.cloud.long_time = lambda: 5 * MINUTE
    rig.strike("jobs.insert", "stall")
    await rig.save(once(0))
    await rig.until(HOUR)
    assert rig.scheduled == [0]
    assert rig.cloud.calls["jobs.insert"] == 2  # the stalled one, and the tombstone


@virtual
async def test_a_duplicate_of_a_tombstones_reminder_does_not_bring_it_back(rig):
    rig.strike("jobs.insert", "die before")
    with pytest.raises(Unavailable):
        await rig.save(once(0))
    await rig.until(HOUR)
    [message] = rig.cloud.queue.messages.values()
    rig.cloud.queue.send(message.body, DAY)
    await rig.until(DAY + 2 * HOUR)
    assert (rig.cloud.jobs.rows, rig.cloud.queue.messages) == ({}, {})


@virtual
async def test_a_worker_that_stalls_through_a_purge_leaves_no_tombstone(rig):
    await rig.save(once(0), {"Wait": {"type": "Wait", "inputs": {"interval": {"count": 1, "unit": "Hour"}}}})
    await rig.until(HOUR - MINUTE)
    rig.strike("runs.get", "die after")  # so its spare comes, and is ahead
    rig.cloud.long_time = lambda: 3 * HOUR
    rig.strike("runs.update", "stall")
    await rig.until(HOUR + MINUTE)
    await rig.do("delete")
    await rig.until(5 * HOUR)
    assert not rig.cloud.runs.rows


@virtual
async def test_a_takeover_does_not_call_again_when_the_outcome_was_saved(rig):
    await rig.save(once(HOUR))
    rig.strike("runs.insert", "die after")
    await rig.until(2 * HOUR)
    assert rig.scheduled == [HOUR]
    assert (await rig.job()).tally.totals == {"Succeeded": 1}


@virtual
async def test_a_dead_workers_attempt_is_repeated_at_its_timeout_and_five_seconds(rig):
    await rig.save(once(HOUR), {"A": call(timeout="PT30S")})
    rig.strike("perform", "die after")
    await rig.until(2 * HOUR)
    assert rig.times == pytest.approx([HOUR, HOUR + 35], abs=0.2)
    [run] = await rig.runs()
    assert [attempt.result for attempt in run.steps["A"].attempts] == ["Lost", "Succeeded"]


@virtual(workers=2)
async def test_a_slow_owner_that_returns_after_a_takeover_takes_no_reminder_with_it(rig):
    rig.cloud.long_time = lambda: 130
    await rig.save(every(HOUR))
    await rig.until(HOUR - MINUTE)
    rig.strike("deliver", "lose lease")
    rig.strike("perform", "stall reply")
    rig.strike("perform", "die before")
    await rig.until(2.5 * HOUR)
    assert await rig.statuses() == ["Succeeded", "Succeeded"]
    assert len(rig.cloud.queue.messages) == 1


@virtual
async def test_a_repeat_is_the_same_request_after_two_edits(rig):
    await rig.save(once(HOUR), description="first")
    rig.strike("perform", "die after")
    await rig.until(HOUR + 1)
    await rig.save(once(HOUR), description="second")
    await rig.save(once(HOUR), description="third")
    await rig.until(2 * HOUR)
    (first, one, _), (second, other, _) = rig.calls
    assert one.description == other.description == "first"
    assert replace(second, attempt=1) == first


@virtual
async def test_a_job_created_again_while_a_worker_is_busy_inherits_nothing(rig):
    rig.take(MINUTE)
    actions = {"A": call(), "B": call("A")}
    await rig.save(once(HOUR), actions)
    await rig.until(HOUR + 1)
    await rig.do("delete")
    await rig.save(once(HOUR), actions)
    await rig.until(DAY)
    assert [call.step for call, _, _ in rig.calls] == ["A", "A", "B"]
    assert len({call.idempotency_key for call, _, _ in rig.calls}) == 3
    assert len(rig.cloud.runs.rows) == 1
    assert (await rig.job()).tally.totals == {"Succeeded": 1}


@pytest.mark.parametrize("actions", [{"A": call()}, {"A": call(), "B": call("A")}])
@virtual
async def test_the_only_slot_is_freed_although_its_worker_died_after_the_run_ended(rig, actions):
    await rig.save(every(DAY, -DAY, "SlidingWindow"), actions)
    rig.strike("runs.update" if "B" in actions else "runs.insert", "die after")
    await rig.until(3 * MINUTE)
    assert rig.scheduled == [-DAY] * len(actions) + [0] * len(actions)


@virtual
async def test_large_replies_do_not_overflow_the_runs_row(rig):
    async def answer(call):
        failing = call.attempt < 12
        text = "\U0001f4a5\x00" * 250
        output = None if failing else {"body": os.urandom(128 * 1024).hex()}
        return Outcome(
            Result.FAILED if failing else Result.SUCCEEDED, failing, error=text, reply=text * 2, output=output
        )

    rig.answer = answer
    retry = {"type": "fixed", "count": 20, "interval": "PT1S"}
    await rig.save(once(0), {f"A{number}": call(retryPolicy=retry) for number in range(20)})
    await rig.until(HOUR)
    assert await rig.statuses() == ["Succeeded"]
    assert len(rig.calls) == 20 * 12


@virtual
async def test_a_run_that_kills_every_worker_fails_and_the_schedule_goes_on(rig):
    await rig.save(every(DAY))
    for _ in range(6):
        rig.strike("perform", "die after")
    await rig.until(2.5 * DAY)
    assert await rig.statuses() == ["Failed", "Succeeded"]


@virtual
async def test_a_storage_outage_of_weeks_poisons_no_reminder(rig):
    await rig.save(once(HOUR))
    await rig.until(HOUR - 1)
    rig.cloud.stop_storage(21 * DAY)
    await rig.until(22 * DAY)
    assert rig.scheduled == [HOUR]
    assert not rig.cloud.poison.messages

    queues = json.loads((ROOT / "host.json").read_text(encoding="utf-8"))["extensions"]["queues"]
    hours, minutes, seconds = map(int, queues["visibilityTimeout"].split(":"))
    assert queues["maxDequeueCount"] * (hours * HOUR + minutes * MINUTE + seconds) > 30 * DAY


@virtual
async def test_a_short_outage_after_the_call_causes_no_repeat(rig):
    rig.take(1)
    await rig.save(once(HOUR))
    await rig.until(HOUR + 0.5)
    rig.cloud.stop_storage(45)
    await rig.until(2 * HOUR)
    assert rig.scheduled == [HOUR]


@virtual
async def test_only_what_can_never_be_read_is_set_aside(rig, caplog):
    newer = b'{"v":3,"shape":"unknown"}'
    for body in (b"not a reminder", newer):
        rig.cloud.queue.send(body, 0)
    await rig.until(HOUR)
    assert [message.body for message in rig.cloud.poison.messages.values()] == [b"not a reminder"]
    assert [message.body for message in rig.cloud.queue.messages.values()] == [newer]
    assert [(record.levelname, json.loads(record.message)["event"]) for record in caplog.records] == [
        ("ERROR", "poison")
    ]


@pytest.mark.parametrize("blobs", [{"state": b'{"v":3}'}, {"state": b"{"}, {"definition": b"[]"}])
@virtual
async def test_an_unreadable_job_delays_no_other_and_goes_on_once_it_can_be_read(rig, blobs):
    await rig.save(once(HOUR), id="broken")
    await rig.save(once(HOUR + 1))
    table, key = rig.cloud.jobs, Key("broken", "job")
    record, tags = table.rows[key]
    table.rows[key] = record._replace(etag="other", blobs=record.blobs | blobs), tags
    await rig.until(2 * HOUR)
    assert rig.times == pytest.approx([HOUR + 1], abs=0.1)
    table.rows[key] = record, tags
    await rig.until(3 * HOUR)
    assert rig.scheduled == [HOUR + 1, HOUR]


@virtual(workers=3)
async def test_duplicate_reminders_make_one_run_and_die_at_the_next_claim(rig):
    await rig.save(every(HOUR))
    [message] = rig.cloud.queue.messages.values()
    for _ in range(10):
        rig.cloud.queue.send(message.body, 0)
    await rig.until(2.5 * HOUR)
    assert rig.scheduled == [HOUR, 2 * HOUR]
    [message] = rig.cloud.queue.messages.values()
    assert REMINDER.decode(message.body).due == at(3 * HOUR)


@pytest.mark.parametrize("command", ["pause", "delete"])
@virtual(workers=2)
async def test_an_edit_beats_a_worker_that_is_already_waiting_for_the_instant(rig, command):
    await rig.save(every(HOUR))
    await rig.until(HOUR - 0.2)
    await rig.do(command)
    await rig.until(3 * HOUR)
    assert rig.calls == []


@virtual
async def test_a_requested_run_whose_write_is_repeated_by_the_sdk_runs_once(rig):
    await rig.save({"type": "Request", **limit(1)})
    rig.strike("jobs.update", "repeat")
    await rig.do("run", None)
    await rig.until(HOUR)
    assert len(rig.calls) == 1


@virtual
async def test_repair_revives_a_job_and_its_waiting_run_after_the_queue_was_cleared(rig):
    wait = {"type": "Wait", "inputs": {"interval": {"count": 1, "unit": "Hour"}}}
    await rig.save(every(DAY, 0), {"Wait": wait, "A": call("Wait")})
    await rig.until(MINUTE)
    rig.cloud.queue.messages.clear()
    await rig.until(2 * HOUR)
    assert rig.calls == []
    assert await asyncio.gather(rig.do("repair"), rig.do("repair")) == [2, 2]
    await rig.until(1.5 * DAY)
    assert rig.scheduled == [0, DAY]
    with pytest.raises(NotFound):
        await rig.do("repair", id="other")
