"""A job that cannot be read is listed as such, fails health, and can be replaced or deleted."""

import asyncio

import pytest

from scheduling.storage.interface import Key
from scheduling.storage.sqlite import SqliteStorage
from scheduling.storage.tables import JOBS
from tests.support.live import create, expect, next_year, refused
from tests.support.server import Server
from tests.support.waiting import wait_for

JOB = {
    "trigger": {"type": "Cron", "expression": "0 9 15 * *", "timeZone": "Europe/Berlin", "startTime": "2070-01-01"},
    "options": {"calendar": {"holidays": "DE-BY"}},
    "actions": {"A": {"type": "Http", "inputs": {"method": "GET", "uri": "https://example.com/?sig=hidden-value"}}},
}
DAMAGE = {
    "region": ("definition", lambda blob: blob.replace(b"DE-BY", b"DE-XX")),
    "zone": ("definition", lambda blob: blob.replace(b"Berlin", b"Atlantis")),
    "definition": ("definition", lambda blob: blob[:40]),
    "state": ("state", lambda blob: blob[:40]),
}
NEWER = {"newer": ("state", lambda blob: b'{"v":999}')}


async def damage(directory, job_ids):
    storage = SqliteStorage(directory)
    for job_id in job_ids:
        key, (name, change) = Key(job_id, "job"), (DAMAGE | NEWER)[job_id.partition("-")[0]]
        record = await storage.table(JOBS).get(key)
        tags = {"status": "Active", "failing": "no"}
        await storage.table(JOBS).update(key, record.etag, {name: change(record.blobs[name])}, tags)
    await storage.close()


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    yield server
    server.kill()


def test_such_jobs_are_listed_and_can_be_replaced_or_deleted(server):
    broken = sorted(f"{kind}-{fate}" for kind in DAMAGE for fate in ("deleted", "replaced"))
    for job_id in (*broken, "newer", "whole"):
        create(server, job_id, JOB)
    server.stop()
    asyncio.run(damage(server.directory / ".tickless", [*broken, "newer"]))
    server.start()

    states = {job["id"]: job["state"] for job in server.collect("/jobs")}
    assert states == dict.fromkeys([*broken, "newer"], "Unreadable") | {"whole": "Active"}
    assert refused(503, server.get("/health"))["code"] == "JobUnreadable"
    shown = expect(200, server.get("/jobs/region-replaced"))
    assert "DE-XX" in shown["notes"][0]
    assert (shown["nextRunTime"], "hidden-value" in str(shown)) == (None, False)
    expect(200, server.post("/jobs/region-deleted/pause"))

    shown["options"]["calendar"]["holidays"] = "DE-BY"
    assert expect(200, server.put("/jobs/region-replaced", shown))["state"] == "Active"
    for kind in DAMAGE:
        expect(204, server.delete(f"/jobs/{kind}-deleted"))
        assert expect(200, server.put(f"/jobs/{kind}-replaced", JOB | {"trigger": next_year()}))["nextRunTime"]
    assert refused(503, server.delete("/jobs/newer"))["code"] == "NewerFormat"
    assert "newer version" in server.collect("/jobs?prefix=newer")[0]["notes"][0]
    assert [job["state"] for job in server.collect("/jobs") if job["id"] != "newer"] == ["Active"] * 5
    expect(200, server.get("/health"))
    assert "Traceback" not in server.log


def test_a_request_that_needs_what_is_damaged_is_refused_with_the_remedy(server):
    waits = {"A": {"type": "Wait", "inputs": {"interval": {"count": 1, "unit": "Hour"}}}}
    runs = {}
    for kind in DAMAGE:
        create(server, kind, JOB | {"actions": waits})
        runs[kind] = [expect(202, server.post(f"/jobs/{kind}/run"))["id"] for _ in range(2)]
        expect(202, server.post(f"/jobs/{kind}/runs/{runs[kind][0]}/cancel"))
    server.stop()
    asyncio.run(damage(server.directory / ".tickless", DAMAGE))
    server.start()

    period = {"startTime": "2026-01-01T00:00Z", "endTime": "2026-03-01T00:00Z"}
    for kind, (ended, waiting) in runs.items():
        posts = ["resume", "skip", "run", "repair", f"runs/{ended}/resubmit"]
        if kind != "state":
            assert expect(202, server.post(f"/jobs/{kind}/runs/{waiting}/cancel"))["status"] == "Cancelled"
        if kind in ("region", "zone"):
            expect(200, server.post(f"/jobs/{kind}/pause"))
        else:
            posts.append("pause")
        answers = [server.post(f"/jobs/{kind}/{path}") for path in posts]
        answers += [server.delete(f"/jobs/{kind}/{path}") for path in ("skip", "backfill")]
        for answer in (*answers, server.post(f"/jobs/{kind}/backfill", period)):
            assert refused(409, answer)["message"].endswith("Save the job again, or delete it.")


def test_an_expression_that_no_longer_compiles_fails_its_run_and_the_schedule_goes_on(server):
    local = "convertFromUtc(utcNow(), 'Europe/Berlin')"
    trigger = {"recurrence": {"frequency": "Second", "interval": 1}}
    gated = trigger | {"conditions": [f"@not(empty({local}))"]}
    jobs = {
        "zone-input": {"trigger": trigger, "actions": {"A": {"type": "Compose", "inputs": f"@{local}"}}},
        "zone-condition": {"trigger": gated, "actions": {"A": {"type": "Compose", "inputs": 1}}},
    }
    for job_id, job in jobs.items():
        create(server, job_id, job | {"state": "Paused"})
    server.stop()
    asyncio.run(damage(server.directory / ".tickless", jobs))
    server.start()

    for job_id in jobs:
        expect(200, server.post(f"/jobs/{job_id}/resume"))
    wait_for(lambda: all(job["counters"]["failed"] > 1 for job in server.collect("/jobs")))
    for job in server.collect("/jobs"):
        assert job["failing"]
        assert "'Europe/Atlantis' is not a known time zone" in job["lastRun"]["error"]
    assert "Traceback" not in server.log
