"""Several queues, whose number changes."""

import asyncio
import json
from collections import Counter
from datetime import timedelta

import azure.functions as func
import pytest

from scheduling.api.router import answer
from scheduling.engine.queues import leases
from scheduling.engine.queues.leases import LeasesRow
from scheduling.storage.interface import QUEUE, queue_name
from tests.simulation.queues import NamedQueue, QueueCloud
from tests.simulation.rig import DAY, HOUR, MINUTE, every, once, virtual
from tests.simulation.test_backups import back_up, restore, unwatched

JOBS = [f"job{number}" for number in range(12)]
ALL = {queue_name(number) for number in range(1, 5)}
with_four = virtual(cloud_kind=QueueCloud, queues=4)


@pytest.fixture
def short_leases(monkeypatch):
    """They last six minutes, and not three hours."""
    monkeypatch.setattr(leases, "LATE_WRITES", timedelta(minutes=2))


async def save_all(rig, trigger):
    for job in JOBS:
        await rig.save(trigger, id=job)


async def ask(rig, method, path):
    request = func.HttpRequest(method, f"http://localhost/api/{path}", body=b"")
    reply = await rig.cloud.request(lambda engine: answer(request, lambda: engine, {}, "/api"))
    return json.loads(reply.get_body())


def clear(rig, *names):
    for message in list(rig.cloud.queue.messages.values()):
        if rig.cloud.home_of(message) in names:
            del rig.cloud.queue.messages[message.id]


def lateness(rig):
    return [time - scheduled for time, scheduled in zip(rig.times, rig.scheduled, strict=True)]


@virtual(cloud_kind=QueueCloud, queues=1)
async def test_one_queue_needs_no_lease_and_jobs_spread_at_their_next_run_when_there_are_more(rig):
    await save_all(rig, every(MINUTE))
    await rig.until(1.5 * MINUTE)
    assert (rig.cloud.used(), rig.cloud.jobs.get(LeasesRow.KEY)) == ({QUEUE}, None)
    rig.cloud.set_queues(4)
    await rig.until(3.5 * MINUTE)
    assert rig.cloud.used() == ALL
    assert len(rig.calls) == 36 and max(lateness(rig)) < 0.1


@with_four
async def test_jobs_that_sleep_in_queues_with_no_function_run_on_time_and_then_nothing_is_left(rig, short_leases):
    await save_all(rig, once(10 * MINUTE))  # after the leases have ended
    assert rig.cloud.used() == ALL
    rig.cloud.set_queues(1)
    await rig.until(11 * MINUTE)
    assert len(rig.calls) == 12 and max(lateness(rig)) < 0.1
    assert rig.cloud.used() == {QUEUE}
    await rig.until(2 * DAY)
    assert (rig.cloud.queue.messages, rig.cloud.jobs.get(LeasesRow.KEY)) == ({}, None)


@with_four
async def test_the_spare_of_the_leases_is_not_left_in_a_queue_with_no_function(rig):
    await save_all(rig, once(MINUTE))
    await rig.until(31)
    hidden = [each for each in rig.cloud.queue.messages.values() if not each.deliveries]
    for message in sorted(hidden, key=rig.cloud.home_of, reverse=True):  # all at once, and the first queue's last
        message.timer.cancel()
        rig.cloud._deliver(message)
    rig.cloud.choose = lambda what, faults, detail: "fail" if what == "jobs.get" else None
    await asyncio.sleep(5)
    rig.cloud.choose = lambda what, faults, detail: None
    rig.cloud.set_queues(1)
    await rig.until(2 * MINUTE)
    assert len(rig.calls) == len(JOBS)


@with_four
async def test_a_lease_that_is_extended_while_its_queue_is_found_empty_stays(rig, short_leases):
    await save_all(rig, once(MINUTE))
    await rig.until(5 * MINUTE)
    rig.cloud.long_time = lambda: 5
    rig.strike("queue.count", "stall reply")
    while rig.script:  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    await save_all(rig, once(4 * HOUR))
    await asyncio.sleep(MINUTE)
    assert rig.cloud.used() == ALL
    rig.cloud.expect_leases()


@with_four
async def test_the_jobs_of_a_function_that_azure_does_not_run_are_late_and_not_lost(rig, caplog):
    rig.cloud.disabled = {3}
    await save_all(rig, once(MINUTE))
    await rig.until(5 * MINUTE)
    assert len(rig.calls) == 12 and 3 * MINUTE < max(lateness(rig)) < 3.5 * MINUTE
    assert '"event": "stalled", "queue": "tickless-3"' in caplog.text


@with_four
async def test_health_and_the_log_name_a_first_queue_that_has_stalled_while_the_others_go_on(rig, caplog):
    await save_all(rig, every(MINUTE))
    await rig.until(2.5 * MINUTE)
    assert "stalled" not in caplog.text
    rig.cloud.disabled = {1}
    await rig.until(8 * MINUTE)
    assert '"event": "stalled", "queue": "tickless"' in caplog.text
    assert "the function named wake." in (await ask(rig, "GET", "health"))["error"]["message"]


@with_four
async def test_health_names_the_function_of_a_stalled_queue(rig):
    await save_all(rig, once(MINUTE))
    clear(rig, QUEUE)
    rig.cloud.stop_hosts(HOUR)
    await rig.until(5 * MINUTE)
    assert "the function named wake2." in (await ask(rig, "GET", "health"))["error"]["message"]


@pytest.mark.parametrize("cleared", sorted(ALL))
@with_four
async def test_health_counts_every_queue_and_repair_mends_a_cleared_one(rig, cleared):
    await save_all(rig, once(5 * MINUTE))
    await rig.until(2 * MINUTE)
    assert (await ask(rig, "GET", "health"))["status"] == "Healthy"
    clear(rig, cleared)
    assert (await ask(rig, "GET", "health"))["error"]["code"] == "RemindersLost"
    for job in JOBS:
        await ask(rig, "POST", f"jobs/{job}/repair")
    rig.cloud.set_queues(1)
    assert (await ask(rig, "GET", "health"))["status"] == "Healthy"
    await rig.until(6 * MINUTE)
    assert Counter(call.job_id for call, _, _ in rig.calls) == dict.fromkeys(JOBS, 1)


@with_four
async def test_repair_starts_the_draining_again_after_the_first_queue_was_cleared(rig):
    await save_all(rig, once(MINUTE))
    rig.cloud.set_queues(1)
    clear(rig, QUEUE)
    for job in JOBS:
        await ask(rig, "POST", f"jobs/{job}/repair")
    await rig.until(5 * MINUTE)
    assert (len(rig.calls), rig.cloud.used()) == (12, {QUEUE})
    assert (await ask(rig, "GET", "health"))["status"] == "Healthy"


@with_four
async def test_what_is_no_reminder_is_set_aside_from_a_queue_with_no_function(rig):
    await save_all(rig, once(5 * MINUTE))
    rig.cloud.set_queues(2)
    NamedQueue(rig.cloud, queue_name(4)).send(b"[]", 0)
    await asyncio.sleep(MINUTE)
    assert [message.body for message in rig.cloud.poison.messages.values()] == [b"[]"]


@pytest.mark.parametrize(("restoring", "running"), [(1, 4), (4, 1)])
@with_four
async def test_a_backup_is_restored_under_any_number_of_queues(rig, restoring, running):
    await save_all(rig, once(5 * MINUTE))
    new = unwatched(type(rig)(cloud_kind=QueueCloud, queues=restoring))
    new.cloud.expect_leases = lambda: None  # it reports to the watcher
    await restore(new, await back_up(rig.cloud))
    new.cloud.set_queues(running)
    await rig.until(6 * MINUTE)
    assert sorted(call.job_id for call, _, _ in new.calls) == sorted(JOBS)
