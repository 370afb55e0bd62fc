"""The Scheduler as a guest in someone's app."""

import asyncio
import json
import subprocess
import sys
import threading
from base64 import b64decode
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import azure.functions as func
import pytest

from scheduling import Run, Scheduler
from scheduling.host_settings import HostSettings
from scheduling.model.choices import State
from scheduling.settings import BadSetting
from scheduling.storage.sqlite import SqliteStorage
from scheduling.testing import Sandbox
from tests.support.programs import ROOT


@pytest.fixture
def host_json(tmp_path):
    def write(**settings):
        (tmp_path / "host.json").write_text(json.dumps({"version": "2.0", **settings}))
        return tmp_path / "host.json"

    return write


def triggers(app):
    return {each.get_function_name(): each.get_trigger() for each in app.get_functions()}


def get(scheduler, path):
    return scheduler.answer(func.HttpRequest("GET", f"https://app.example{path}", body=b""))


def test_a_prefix_goes_before_every_name_and_route_and_the_api_keeps_its_key(host_json):
    app = func.FunctionApp(http_auth_level=func.AuthLevel.ANONYMOUS)
    Scheduler(app, prefix="ops/cron", host_json=host_json())
    app.function_name("health")(app.route("health")(lambda req: None))
    ours = triggers(app)
    del ours["health"]
    assert all(name.startswith("ops_cron_") for name in ours) and {"ops_cron_wake", "ops_cron_rescue"} < ours.keys()
    routes = {each.route: each.auth_level for each in ours.values() if hasattr(each, "route")}
    assert all(route.startswith("ops/cron/") for route in routes)
    assert [route for route, level in routes.items() if level is not func.AuthLevel.FUNCTION] == ["ops/cron/ui/{*file}"]


@pytest.mark.parametrize(("name", "route"), [("Health", "a"), ("health", "a"), ("a", "Health"), ("a", "jobs/{id}")])
def test_a_clash_with_the_users_function_names_the_remedy(name, route):
    app = func.FunctionApp()
    Scheduler(app)
    app.function_name(name)(app.route(route)(lambda req: None))
    with pytest.raises(ValueError, match='prefix="tickless"'):
        app.get_functions()


@pytest.mark.parametrize(
    ("route_prefix", "prefix", "root"), [("api", "t", "/api/t"), ("", "", ""), ("a/b", "c", "/a/b/c")]
)
async def test_links_and_the_page_follow_the_prefixes(host_json, route_prefix, prefix, root):
    path = host_json(extensions={"http": {"routePrefix": route_prefix}})
    scheduler = Scheduler(func.FunctionApp(), prefix=prefix, host_json=path)
    for name in "ab":
        scheduler.task(name=name, cron="@daily")(lambda run: None)
    async with Sandbox(scheduler):
        link = json.loads((await get(scheduler, f"{root}/jobs?limit=1")).get_body())["nextLink"]
        following = await get(scheduler, link.removeprefix("https://app.example"))
        assert [job["id"] for job in json.loads(following.get_body())["value"]] == ["b"]
        assert f'src="{root}/ui/app.js"' in (await get(scheduler, f"{root}/ui")).get_body().decode()
        assert (await get(scheduler, f"{root}/ui/app.js")).status_code == 200
        described = json.loads((await get(scheduler, f"{root}/openapi.json")).get_body())
        assert described["servers"] == [{"url": root or "/"}]


def test_health_and_the_log_name_each_setting_that_makes_runs_late(host_json, caplog):
    app = func.FunctionApp()
    path = host_json(functionTimeout="00:05:00", extensions={"Queues": {"visibilityTimeout": "00:10:00"}})
    with Sandbox(Scheduler(app, host_json=path)) as sandbox:
        warnings = sandbox.request("GET", "health")["warnings"]
    app.get_functions()
    assert caplog.messages == warnings
    names = ["maxPollingInterval", "newBatchThreshold", "visibilityTimeout", "functionTimeout"]
    assert [name in warning for name, warning in zip(names, warnings, strict=True)] == [True] * 4
    assert HostSettings.read(ROOT / "host.json", {}).warnings() == []


@pytest.mark.parametrize(
    ("written", "environ", "timeout"),
    [
        (None, {}, timedelta(minutes=30)),
        (None, {"WEBSITE_SKU": "Dynamic"}, timedelta(minutes=5)),
        ("1.02:00:00", {}, timedelta(hours=26)),
        ("-1", {}, None),
        ("00:10:00", {"AzureFunctionsJobHost__functionTimeout": "02:00:00"}, timedelta(hours=2)),
    ],
)
def test_the_function_timeout_is_read_as_the_host_reads_it(host_json, written, environ, timeout):
    assert HostSettings.read(host_json(functionTimeout=written), environ).function_timeout == timeout


@pytest.mark.parametrize(("text", "count"), [("", 1), (" 3 ", 3), ("8", 8), ("0", 0), ("9", 0), ("two", 0)])
async def test_each_queue_has_a_function_and_a_wrong_number_stops_only_the_scheduler(monkeypatch, text, count):
    monkeypatch.setenv("TICKLESS_QUEUES", text)
    scheduler = Scheduler(app := func.FunctionApp(), host_json=ROOT / "host.json")
    assert sum(name.startswith("wake") for name in triggers(app)) == (count or 1)
    if not count:
        assert b"TICKLESS_QUEUES must be" in (await get(scheduler, "/api/health")).get_body()


def test_a_sandbox_runs_an_app_that_has_several_queues(monkeypatch):
    monkeypatch.setenv("TICKLESS_QUEUES", "4")
    scheduler, runs = Scheduler(func.FunctionApp()), []
    scheduler.task(name="tick", cron="@daily")(lambda run: runs.append(run))
    with Sandbox(scheduler, start=datetime(2027, 1, 4, 12, tzinfo=UTC)) as sandbox:
        sandbox.advance_sync(days=30)
    assert len(runs) == 30


def test_a_wrong_host_setting_is_named(host_json):
    with pytest.raises(BadSetting, match="functionTimeout: 'PT5M' is not a time"):
        HostSettings.read(host_json(functionTimeout="PT5M"), {})


SCRIPT = """
import asyncio, gc, logging, resource, sys
from datetime import timedelta
import azure.functions as func
from azure.core.settings import settings

def process():
    loggers = [(each.level, each.handlers[:]) for each in map(logging.getLogger, ("", "azure", "tickless"))]
    files = resource.getrlimit(resource.RLIMIT_NOFILE)
    return gc.get_threshold(), gc.get_freeze_count(), files, settings.tracing_enabled(), loggers

resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
settings.tracing_enabled = True
before = process()
from scheduling import Scheduler
task = Scheduler(func.FunctionApp(), tune_process=sys.argv[1] == "tune").task(name="t")(lambda run: None)
task.schedule_sync("a", after=timedelta(days=1))
asyncio.run(task.reschedule("a", after=timedelta(days=2)))
print(asyncio.run(task.cancel("a")), *(one == other for one, other in zip(before, process())))
"""


@pytest.mark.parametrize(
    ("asked", "same"), [("no", "True True True True True"), ("tune", "False False False False True")]
)
def test_a_script_schedules_on_azurite_and_changes_the_process_only_if_asked(
    connection_string, monkeypatch, asked, same
):
    monkeypatch.setenv("AzureWebJobsStorage", connection_string)
    result = subprocess.run([sys.executable, "-c", SCRIPT, asked], cwd=ROOT, capture_output=True, text=True)
    assert result.stdout.strip() == f"True {same}", result.stderr
    assert "Unclosed" not in result.stderr


@asynccontextmanager
async def hosted(scheduler, folder):
    """On SQLite and the real clock. It gives the invocations that are under way."""
    storage, invocations = SqliteStorage(folder), set()

    async def deliver():
        while True:
            for delivery in await storage.queue.receive(32, 600):
                # Every other one as under messageEncoding "none".
                body = b64decode(delivery.text) if len(invocations) % 2 else delivery.text.encode()
                invocations.add(task := asyncio.create_task(scheduler.wake(body)))
                task.add_done_callback(invocations.discard)
            await asyncio.sleep(0.02)

    await scheduler.start(storage)
    listener = asyncio.create_task(deliver())
    try:
        async with asyncio.timeout(30):
            yield invocations
    finally:
        for task in (tasks := [listener, *invocations]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await scheduler.close()
        await storage.close()


async def test_blocked_threads_delay_no_async_task_and_the_pool_is_bounded(tmp_path):
    scheduler, go, started, pinged = Scheduler(func.FunctionApp(), threads=2), threading.Event(), [], asyncio.Event()

    @scheduler.task
    def block(run: Run) -> None:
        started.append(run.attempt)
        go.wait(30)

    @scheduler.task
    async def ping(run: Run) -> None:
        with pytest.raises(RuntimeError, match="without _sync"):
            ping.cancel_sync("nothing")
        pinged.set()

    async with hosted(scheduler, tmp_path):
        for number in range(5):
            await block.schedule(f"b{number}", after=timedelta())
        while len(started) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        await asyncio.to_thread(ping.schedule_sync, "p", after=timedelta())
        await pinged.wait()
        assert len(started) == 2
        go.set()
        while len(started) < 5:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    assert started == [1] * 5


def test_importing_the_package_or_run_loads_nothing_heavy():
    code = (
        "import sys; from scheduling import Run, RetryAfter; print({'pydantic', 'azure', 'asyncio'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"


def test_the_api_lists_each_task_with_its_arguments_and_no_default_value(host_json):
    scheduler = Scheduler(func.FunctionApp(), host_json=host_json())

    @scheduler.task
    def remind(run: Run, user: str, wait: timedelta | None = None, state: State = State.ACTIVE, pin=1234, **more):
        """Sends one
        reminder.

        Not this part.
        """

    @scheduler.task
    def broken(run: Run, count: int | list[int], what: "Missing"): ...  # noqa: F821

    with Sandbox(scheduler) as sandbox:
        tasks = sandbox.request("GET", "tasks")["value"]
    assert [(task["name"], task["description"]) for task in tasks] == [
        ("broken", None),
        ("remind", "Sends one reminder."),
    ]
    assert [[tuple(each.values()) for each in task["arguments"]] for task in tasks] == [
        [("count", True, None), ("what", True, None)],
        [("user", True, "string"), ("wait", False, "string"), ("state", False, "string"), ("pin", False, None)],
    ]
