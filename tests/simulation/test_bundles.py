"""Wake-ups that begin together share one message for their spares."""

import asyncio
import base64
from collections import Counter
from dataclasses import replace

import pytest

from scheduling.engine.reminders import Reminder
from scheduling.engine.rows import REMINDER
from scheduling.engine.waking.spares import MOST
from scheduling.storage.interface import Key
from tests.simulation.cloud import Cloud, Remote
from tests.simulation.rig import HOUR, MINUTE, at, every, once, virtual

JOBS = 20


class Batching(Cloud):
    batches = True


together = virtual(cloud_kind=Batching)


async def save_all(rig, trigger, jobs=JOBS):
    await asyncio.gather(*(rig.save(trigger, id=f"job{number}") for number in range(jobs)))


def runs_by_job(rig):
    return Counter(call.job_id for call, _, _ in rig.calls)


@pytest.mark.parametrize(("jobs", "for_spares"), [(1, 1), (2, 2), (3, 2), (32, 2), (33, 3), (96, 6)])
@together
async def test_a_run_takes_four_calls_and_its_share_of_a_spare(rig, jobs, for_spares):
    await save_all(rig, every(HOUR), jobs)
    await rig.until(1.5 * HOUR)
    rig.cloud.calls.clear()
    await rig.until(2.5 * HOUR)
    assert rig.cloud.calls.total() == 4 * jobs + for_spares
    assert rig.times == pytest.approx([HOUR] * jobs + [2 * HOUR] * jobs, abs=0.01)
    assert len(rig.cloud.queue.messages) == jobs


@pytest.mark.parametrize("takes", [5, 9, 100])
@together
async def test_slow_calls_leave_the_bundle_before_it_comes(rig, takes):
    await save_all(rig, every(HOUR))
    rig.take(takes)
    await rig.until(1.5 * HOUR)
    assert rig.cloud.calls["jobs.get"] == 2 * JOBS  # to create each, and for its one wake-up
    assert len(rig.cloud.queue.messages) == JOBS


@pytest.mark.parametrize("seconds", [2.4, 4.8, 7])
@together
async def test_no_bundles_are_sent_while_the_queue_is_slow(rig, monkeypatch, seconds):
    await save_all(rig, every(MINUTE))
    at_once, delivered = Remote._call, []

    async def slowly(remote, method, arguments):
        await asyncio.sleep(seconds if method in ("send", "hide", "remove") else 0)
        return await at_once(remote, method, arguments)

    rig.cloud.choose = lambda what, faults, detail: (what == "deliver" and delivered.append(detail.body)) or None
    with monkeypatch.context() as patch:
        patch.setattr(Remote, "_call", slowly)
        await rig.until(1.9 * MINUTE)  # The first bundle shows it, and may come.
        rig.cloud.calls.clear()
        delivered.clear()
        await rig.until(10.9 * MINUTE)
    assert not any(b'"spares"' in body for body in delivered)
    assert rig.cloud.calls["queue.send"] + rig.cloud.calls["queue.hide"] >= 9 * 2 * JOBS
    await rig.until(12.5 * MINUTE)
    rig.cloud.calls.clear()
    await rig.until(13.5 * MINUTE)
    assert rig.cloud.calls.total() == 4 * JOBS + 2
    assert list(runs_by_job(rig).values()) == [13] * JOBS


@pytest.mark.parametrize(
    "death", [("queue.send", "die after"), ("jobs.get", "die after"), ("jobs.update", "die before")]
)
@together
async def test_every_job_of_a_dead_workers_bundle_goes_on_within_15_seconds(rig, death):
    await save_all(rig, once(HOUR))
    rig.strike(*death)
    await rig.until(2 * HOUR)
    assert list(runs_by_job(rig).values()) == [1] * JOBS
    assert min(rig.times) < rig.cloud.last_death + 15
    assert not rig.cloud.queue.messages


@pytest.mark.parametrize("sent", [1, 5])
@together
async def test_a_worker_can_die_while_it_unpacks_a_bundle(rig, sent):
    await save_all(rig, once(HOUR))
    rig.strike("jobs.get", "die after")
    await rig.until(HOUR + 1)
    rig.strike("queue.send", "die before", skip=sent)
    await rig.until(2 * HOUR)
    assert list(runs_by_job(rig).values()) == [1] * JOBS
    assert max(rig.times) < rig.cloud.last_death + 15
    assert not rig.cloud.queue.messages


@together
async def test_a_bundle_that_comes_again_loses_no_spare_that_it_cannot_send(rig):
    await save_all(rig, once(HOUR))
    rig.strike("jobs.get", "die after")
    await rig.until(HOUR + 1)
    [bundle] = [each for each in rig.cloud.queue.messages.values() if b'"spares"' in each.body]
    bundle.deliveries = 1
    rig.strike("queue.send", "fail")
    await rig.until(HOUR + MINUTE)
    assert list(runs_by_job(rig).values()) == [1] * JOBS


@together
async def test_a_job_that_keeps_failing_does_not_multiply_the_others_reminders(rig):
    await save_all(rig, every(HOUR))
    rig.cloud.most_reminders = 0
    rig.cloud.choose = lambda what, faults, detail: "fail" if what == "jobs.get" and detail[0][0] == "job3" else None
    await rig.until(1.5 * HOUR)
    assert len(runs_by_job(rig)) == JOBS - 1
    assert len(rig.cloud.queue.messages) <= JOBS + 1


@together
async def test_bundles_do_not_multiply_while_every_wake_up_fails(rig):
    await save_all(rig, once(HOUR), jobs=5)
    rig.cloud.most_reminders = 0
    rig.cloud.choose = lambda what, faults, detail: "fail" if what == "jobs.get" else None
    await rig.until(HOUR + 20 * MINUTE)
    assert len(rig.cloud.queue.messages) <= 2 * 5
    rig.cloud.choose = lambda what, faults, detail: None
    await rig.until(2 * HOUR)
    assert rig.scheduled == [HOUR] * 5


def test_the_largest_bundle_fits_a_queue_message():
    spare = Reminder("alert", Key("é" * 100, "x" * 300), 10**9, "f" * 12, at(0.5), at(0.5), "f" * 12, True)
    assert len(base64.b64encode(REMINDER.encode(replace(spare, spares=(spare,) * MOST)))) < 64 * 1024
