"""What a new process loads to make one run. These counts stand in for the time, which `benchmarks processor` takes."""

import json
import os
import subprocess
import sys
from base64 import b64decode
from datetime import UTC, datetime

import pytest

from scheduling.storage.azure import connect
from tests.support.programs import ROOT

# Handles one message, and prints the modules that were loaded when the run was claimed and when it had ended.
WAKE = """
import asyncio, json, sys
from function_app import scheduler
from scheduling.storage.azure.table import AzureTable

loaded, update = [], AzureTable.update

def noting(*arguments, **options):
    loaded.append(list(sys.modules))
    return update(*arguments, **options)

async def main():
    await scheduler.wake(sys.argv[1].encode())
    print(json.dumps([loaded[0], list(sys.modules)]))
    await scheduler.close()

AzureTable.update = noting
asyncio.run(main())
"""
MOST_MODULES = 195  # of Tickless's own. Each adds about 0.3 ms to a cold start of 300 ms.
NOT_FOR_A_PLAIN_RUN = (
    *("api", "document.reading", "engine.commands", "jobs.edits", "schedules.rules", "schedules.wording"),
    *("actions.connection", "actions.control", "actions.job", "actions.task", "actions.variables"),
    *("expressions.compiler", "expressions.functions.run", "storage.sqlite"),
)


@pytest.fixture
def cold_run(connection_string, target):
    def python(*arguments):
        settings = {"AzureWebJobsStorage": connection_string, "TICKLESS_ALLOWED_NETWORKS": "127.0.0.1/32"}
        environ = os.environ | settings | {"PYTHONPATH": str(ROOT)}
        return subprocess.check_output([sys.executable, *arguments], cwd=ROOT, env=environ, timeout=60)

    async def run(actions):
        trigger = {"type": "Once", "at": datetime.now(UTC).isoformat()}
        python("benchmarks/cold.py", "Jobs", "job", json.dumps({"trigger": trigger, "actions": actions}))
        storage = connect({"AzureWebJobsStorage": connection_string})
        [message] = await storage.queue.receive(32, 3600)
        await storage.close()
        claimed, ended = json.loads(python("-c", WAKE, b64decode(message.text)))
        assert len(target.calls) == 1
        return set(claimed), set(ended)

    return run


def ours(modules):
    return {name.removeprefix("scheduling.") for name in modules if name.startswith("scheduling.")}


async def test_a_plain_run_loads_no_feature_that_it_does_not_use(cold_run, target):
    _, loaded = await cold_run({"Call": {"type": "Http", "inputs": {"method": "POST", "uri": target.url}}})
    assert "engine.worker" in ours(loaded)
    assert ours(loaded).intersection(NOT_FOR_A_PLAIN_RUN) == set()
    assert loaded & {"azure.identity", "dateutil", "holidays", "jsonschema_rs", "sqlite3", "tzlocal"} == set()
    assert len(ours(loaded)) <= MOST_MODULES


async def test_what_a_job_uses_is_loaded_before_its_run_is_claimed(cold_run, target):
    body = "@toUpper(convertFromUtc(utcNow(), 'Tokyo Standard Time'))"
    call = {"type": "Http", "inputs": {"method": "POST", "uri": target.url, "body": body}}
    join = {"type": "Join", "inputs": {"from": "@range(0, 2)", "joinWith": ","}, "runAfter": {"Call": ["Succeeded"]}}
    claimed, ended = await cold_run({"All": {"type": "Scope", "actions": {"Call": call, "Join": join}}})
    assert {"actions.control", "actions.data.arrays", "expressions.functions.strings"} <= ours(claimed)
    assert "actions.service_bus" not in ours(ended)
    assert ended - claimed == set()
