"""The package that Azure gets, under Microsoft's own worker library."""

import json
import os
import shutil
import subprocess
import sys
from base64 import b64decode
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

import pytest
from azure.core.exceptions import ResourceNotFoundError
from azure.storage.queue import QueueClient

from scheduling.storage.interface import QUEUE
from tests.support.package import not_ignored, packed_by_azd, packed_by_core_tools
from tests.support.programs import ROOT
from tests.support.waiting import wait_for

RUNTIME = "azure-functions-runtime==1.3.0"  # its interface is internal
LEFT_BY_USE = [
    ".azure/production/.env",
    ".env",
    ".DS_Store",
    ".git/config",
    ".pgpass",
    ".pypirc",
    ".pytest_cache/README",
    ".python-version",
    ".python_history",
    "my_env/pyvenv.cfg",
    ".tickless/tickless.db",
    ".venv/pyvenv.cfg",
    "jobs.backup",
    "jobs/payroll.json",
    "local.settings.json",
    "node_modules/azurite/package.json",
    "scheduling/jobs/__pycache__/job.cpython-311.pyc",
    "venv/pyvenv.cfg",
]


LOCAL_ONLY = ("backup", "cli", "importer", "local", "scaffold", "testing")


def what_runs():
    paths = (path.relative_to(ROOT) for path in (ROOT / "scheduling").rglob("*") if path.is_file())
    inside = {path.as_posix() for path in paths if path.parts[1] not in LOCAL_ONLY and path.suffix != ".pyc"}
    return inside | {"function_app.py", "host.json", "requirements.txt"}


@pytest.mark.parametrize("pack", [packed_by_azd, packed_by_core_tools])
def test_only_what_runs_is_uploaded(pack, tmp_path):
    for name in {*not_ignored(ROOT, ROOT / ".gitignore"), *LEFT_BY_USE}:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert pack(tmp_path) == what_runs(), "List what Azure does not need in .funcignore."


@pytest.mark.parametrize("pack", [packed_by_azd, packed_by_core_tools])
def test_packages_that_were_built_beforehand_are_uploaded(pack, tmp_path):
    names = ("aiohttp/_http_parser.so", "azure/core/__init__.py", "a/tests/b.py", "a_env/b.py", "a.libs/b.so")
    built = {f".python_packages/lib/site-packages/{name}" for name in names}
    for name in {*built, *LEFT_BY_USE}:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert pack(tmp_path) == built


class Worker:
    def __init__(self, python, package, connection_string):
        self.process = subprocess.Popen(
            [python, "-I", ROOT / "tests/support/worker.py"],
            cwd=package,
            env=os.environ | {"AzureWebJobsStorage": connection_string, "TICKLESS_ALLOWED_NETWORKS": "127.0.0.1/32"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.log = []

    def read(self):
        return json.loads(self.process.stdout.readline() or pytest.fail("The worker stopped."))

    def invoke(self, function, **call):
        print(json.dumps({"function": function, **call}), file=self.process.stdin, flush=True)
        reply = self.read()
        self.log += reply["log"]
        return reply

    def http(self, function, method, path, body=None):
        url, text = f"https://app.example/api/{path}", "" if body is None else json.dumps(body)
        query = dict(parse_qsl(urlsplit(url).query))  # like the host, this leaves out a name that has no value
        return self.invoke(function, method=method, url=url, headers={}, query=query, body=text)


@pytest.fixture
def worker(python313, connection_string, proxy_settings, tmp_path, request):
    package, environment = tmp_path / "wwwroot", tmp_path / "environment"
    for name in packed_by_azd(ROOT):
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, package / name)
    for name, text in getattr(request, "param", {}).items():
        (package / name).write_text(text)
    for step in (
        ["venv", "--python", python313, environment],
        ["pip", "install", "--python", environment, "--requirement", package / "requirements.txt", RUNTIME],
    ):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *step], env=os.environ | proxy_settings, check=True)
    started = Worker(environment / "bin/python", package, connection_string)
    with started.process:
        yield started
        started.process.kill()


def test_microsofts_worker_indexes_the_package_and_runs_a_job(worker, connection_string, target):
    triggers = {
        name: next(each for each in bindings if each["direction"] == "IN") for name, bindings in worker.read().items()
    }
    [wake] = [name for name, trigger in triggers.items() if trigger["type"] != "httpTrigger"]
    assert (triggers[wake]["type"], triggers[wake]["queueName"]) == ("queueTrigger", QUEUE)
    assert [name for name, trigger in triggers.items() if trigger.get("authLevel") == "ANONYMOUS"] == ["Page"]

    # The zone, the holidays and the cron expression each need a package that is imported only on use.
    cron = {"type": "Cron", "expression": "30 8 * * *", "timeZone": "W. Europe Standard Time"}
    previewed = worker.http(
        "Preview", "POST", "preview", {"trigger": cron, "options": {"calendar": {"holidays": "DE"}}}
    )
    assert previewed["status"] == 200, previewed
    for function, path in (("Page", "ui"), ("OpenApi", "openapi.json"), ("Health", "health")):
        assert worker.http(function, "GET", path)["status"] == 200

    job = {
        "trigger": {"recurrence": {"frequency": "Hour"}},
        "actions": {"Call": {"type": "Http", "inputs": {"method": "POST", "uri": f"{target.url}/hook"}}},
    }
    assert worker.http("Jobs", "PUT", "jobs/a:b@c.d?dryRun", job)["status"] == 201
    assert worker.http("Jobs", "GET", "jobs/a:b@c.d")["status"] == 404
    assert worker.http("Jobs", "PUT", "jobs/a:b@c.d", job)["status"] == 201
    assert worker.http("Jobs", "DELETE", "jobs/a:b@c.d?dryRun")["status"] == 400
    assert target.calls == []
    with QueueClient.from_connection_string(connection_string, QUEUE) as queue:
        message = wait_for(queue.receive_message)
        worker.invoke(wake, message=b64decode(message.content).decode())
        queue.delete_message(message)
        assert (queue.get_queue_properties().approximate_message_count, queue.peek_messages()) == (1, [])

    assert [call.headers["x-tickless-job-id"] for call in target.calls] == ["a:b@c.d"]
    [run] = json.loads(worker.http("Jobs", "GET", "jobs/a:b@c.d/runs")["body"])["value"]
    # Every line is billed, and the SDKs would add several for each storage call.
    [event] = map(json.loads, worker.log)
    assert (event["run"], event["status"], run["status"]) == (run["id"], "Succeeded", "Succeeded")


STOCK_APP = """
import logging
import azure.functions as func
from azure_functions_runtime import invocation_id_cv
from scheduling import Scheduler

app = func.FunctionApp()

@Scheduler(app, prefix="tickless").task(cron="* * * * * *")
def tick(run):
    logging.info("A tick in invocation %s", invocation_id_cv.get())
"""


@pytest.mark.parametrize("worker", [{"function_app.py": STOCK_APP, "host.json": '{"version": "2.0"}'}], indirect=True)
def test_under_a_stock_host_json_loading_declares_a_job_and_its_poisoned_reminder_comes_back(
    two_queues, worker, connection_string
):
    queues = {name: [each.get("queueName") for each in bindings] for name, bindings in worker.read().items()}
    assert queues["tickless_wake2"] == ["tickless-2"]
    assert sorted(queues["tickless_rescue2"]) == [QUEUE, "tickless-2-poison"]
    with QueueClient.from_connection_string(connection_string, QUEUE) as queue:
        wait_for(lambda: exists(queue))
        reminder = b64decode(wait_for(queue.receive_message).content).decode()
    assert worker.invoke("tickless_rescue", message=reminder)["outputs"] == {"again": reminder}
    assert "outputs" not in worker.invoke("tickless_rescue", message="not a reminder")
    worker.invoke("tickless_wake", message=reminder)
    assert "A tick in invocation 1" in worker.log
    assert any("maxPollingInterval" in line for line in worker.log)

    job = {
        "trigger": {"recurrence": {"frequency": "Hour"}},
        "actions": {"A": {"type": "Task", "inputs": {"name": "tick"}}},
    }
    for name in ("job0", "job1", "job4", "job5"):
        assert worker.http("tickless_Jobs", "PUT", f"tickless/jobs/{name}", job)["status"] == 201
    with QueueClient.from_connection_string(connection_string, "tickless-2") as queue:
        reminder = b64decode(wait_for(queue.receive_message).content).decode()
    assert "A tick in invocation 1" in worker.invoke("tickless_wake2", message=reminder)["log"]


@pytest.fixture
def two_queues(monkeypatch):
    monkeypatch.setenv("TICKLESS_QUEUES", "2")


def exists(queue):
    with suppress(ResourceNotFoundError):
        return queue.get_queue_properties()
