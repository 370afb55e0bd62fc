"""Tasks as a user writes them, in the sandbox."""

import asyncio
import threading
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr

from scheduling import DoNotRetry, NotFound, RetryAfter, Run, WrongState
from scheduling.api import views
from scheduling.app.documents import ScheduleOptions
from scheduling.document.compiled_inputs import NO_CONTEXT
from scheduling.expressions import Template
from scheduling.expressions.syntax import escaped
from scheduling.schedules.options import Options
from scheduling.testing import Sandbox
from tests.support.target import Reply

START = datetime(2027, 1, 4, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
ONCE = {"type": "Once", "at": "2027-01-04T01:00:00Z"}


def task_action(name, args=None, *after, **inputs):
    inputs = {"name": name, "args": args, **inputs}
    return {"type": "Task", "inputs": inputs, "runAfter": {each: ["Succeeded"] for each in after}}


def attempts(sandbox, job_id):
    [run] = sandbox.runs(job_id)
    [action] = run["actions"].values()
    return action["attempts"]


@pytest.fixture
def sent():
    return []


@pytest.fixture
def remind(scheduler, sent):
    @scheduler.task
    async def remind(run: Run, user: str, times: int = 1) -> None:
        sent.append((user, times, scheduler.now() - START))

    return remind


async def test_a_reminder_comes_after_14_days_and_not_before(scheduler, remind, sent):
    async with Sandbox(scheduler) as sandbox:
        job = await remind.schedule("tenant/42/ann+trial@example.com", after=14 * DAY, args={"user": "ann"})
        assert job.next_run_time == START + 14 * DAY
        await sandbox.advance(days=14, microseconds=-1)
        assert sent == []
        await sandbox.advance(microseconds=1)
        assert sent == [("ann", 1, 14 * DAY)]
        assert sandbox.job(job.id)["state"] == "Completed"


def test_scheduling_rescheduling_and_cancelling_from_plain_code(scheduler, remind, sent):
    with Sandbox(scheduler) as sandbox:
        remind.schedule_sync("a", at=START + DAY, args={"user": "ann"})
        remind.with_args("bob", times=2).schedule_sync("b", every=2 * DAY, count=2)
        remind.schedule_sync("c", cron="0 9 * * *", args={"user": "cy"})
        remind.reschedule_sync("a", after=3 * DAY)
        assert (remind.cancel_sync("c"), remind.cancel_sync("c")) == (True, False)
        with pytest.raises(NotFound):
            remind.reschedule_sync("c", after=DAY)
        sandbox.advance_sync(days=30)
    assert sent == [("bob", 2, 2 * DAY), ("ann", 1, 3 * DAY), ("bob", 2, 4 * DAY)]


def test_a_job_can_be_rescheduled_to_any_kind_of_trigger_and_keeps_its_limit(scheduler, remind, sent):
    with Sandbox(scheduler) as sandbox:
        remind.schedule_sync("a", every=DAY, concurrency=3, args={"user": "ann"})
        remind.reschedule_sync("a", cron="0 9 * * *")
        assert sandbox.job("a")["trigger"]["runtimeConfiguration"]["concurrency"]["runs"] == 3
        for options in {"after": HOUR}, {"after": HOUR}, {"every": HOUR, "concurrency": None}:
            remind.reschedule_sync("a", **options)
            sandbox.advance_sync(HOUR)
        assert "runtimeConfiguration" not in sandbox.job("a")["trigger"]
    assert [time for _, _, time in sent] == [HOUR, 2 * HOUR, 3 * HOUR]


@pytest.mark.parametrize("on_the_decorator", [False, True])
def test_rescheduling_keeps_the_time_zone_and_the_end(scheduler, on_the_decorator):
    times, zone = [], {"time_zone": ZoneInfo("Europe/Oslo")}
    task = scheduler.task(name="report", **zone if on_the_decorator else {})(lambda run: times.append(run))
    with Sandbox(scheduler) as sandbox:
        task.schedule_sync("a", cron="0 9 * * *", end=START + 2 * DAY, **{} if on_the_decorator else zone)
        task.reschedule_sync("a", cron="0 10 * * *")
        sandbox.advance_sync(days=9)
    assert [run.scheduled_time - START for run in times] == [9 * HOUR, DAY + 9 * HOUR]


def test_a_zone_in_the_call_wins_over_the_decorators(scheduler):
    task = scheduler.task(name="report", time_zone="Europe/Oslo")(lambda run: None)
    trigger = {"type": "Cron", "expression": "0 12 * * *", "timeZone": "Asia/Tokyo"}
    start = datetime(2027, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo"))
    with Sandbox(scheduler):
        for options in {"trigger": trigger}, {"cron": "0 12 * * *", "start": start}:
            assert task.schedule_sync("a", **options).next_run_time == START + 3 * HOUR


@pytest.mark.parametrize(
    ("options", "days"),
    [
        ({"every": 10 * DAY}, [10, 20, 30, 40]),
        ({"every": 7 * DAY}, [10, 20, 32, 39]),
        ({"cron": "0 0 1 * *"}, [10, 20, 28, 56]),
    ],
)
def test_rescheduling_keeps_what_is_left_of_the_count(scheduler, remind, sent, options, days):
    with Sandbox(scheduler) as sandbox:
        remind.schedule_sync("a", every=10 * DAY, count=4, args={"user": "ann"})
        sandbox.advance_sync(days=25)
        remind.reschedule_sync("a", **options)
        sandbox.advance_sync(days=200)
    assert [time.days for _, _, time in sent] == days


def test_an_interval_counts_from_the_call_that_first_gave_it(scheduler, remind, sent):
    with Sandbox(scheduler) as sandbox:
        remind.schedule_sync("a", after=14 * DAY, args={"user": "ann"})
        for _ in range(4):
            sandbox.advance_sync(days=20)
            remind.schedule_sync("a", every=30 * DAY, args={"user": "ann"})
    assert [time.days for _, _, time in sent] == [14, 50, 80]


def test_a_cancelled_job_keeps_its_history_and_only_scheduling_starts_it_anew(scheduler, remind, sent):
    plan = {"every": 10 * DAY, "count": 3, "args": {"user": "ann"}}
    with Sandbox(scheduler) as sandbox:
        remind.schedule_sync("a", **plan)
        sandbox.advance_sync(days=25)
        assert (remind.cancel_sync("a"), remind.cancel_sync("a")) == (True, False)
        job = sandbox.job("a")
        assert (job["state"], len(sandbox.runs("a"))) == ("Completed", 2)
        assert "cancelled" in job["notes"][0]
        with pytest.raises(NotFound):
            remind.reschedule_sync("a", after=DAY)
        with pytest.raises(ValueError, match=r"409: .*cancelled"):
            sandbox.request("PUT", "jobs/a", job | {"description": "edited"})
        sandbox.request("PUT", "jobs/a", job)
        for command in "pause", "repair", "resume":
            sandbox.request("POST", f"jobs/a/{command}")
        sandbox.advance_sync(days=18)
        remind.schedule_sync("a", **plan)
        sandbox.advance_sync(days=45)
        assert len(sandbox.runs("a")) == 5
    assert [time.days for _, _, time in sent] == [10, 20, 53, 63, 73]


@pytest.mark.parametrize("concurrency", [1, None])
def test_cancelling_stops_retries_and_waiting_runs(scheduler, concurrency):
    starts = []

    @scheduler.task
    def charge(run: Run) -> None:
        starts.append(run)
        raise RetryAfter(DAY)

    with Sandbox(scheduler, settings={"TICKLESS_COMPLETED_JOB_DAYS": "10"}) as sandbox:
        charge.schedule_sync("a", every=HOUR, concurrency=concurrency)
        sandbox.advance_sync(hours=2)
        sandbox.request("POST", "jobs/a/run")
        sandbox.advance_sync(minutes=1)
        charge.cancel_sync("a")
        sandbox.advance_sync(days=9)
        assert ([run["status"] for run in sandbox.runs("a")], len(starts)) == (["Cancelled"] * 3, concurrency or 3)
        sandbox.advance_sync(days=2)
        assert sandbox.request("GET", "jobs")["value"] == []


def test_a_task_can_cancel_its_own_job(scheduler):
    @scheduler.task
    def poll(run: Run) -> None:
        poll.cancel_sync(run.job_id)

    with Sandbox(scheduler) as sandbox:
        poll.schedule_sync("a", every=HOUR)
        sandbox.advance_sync(DAY)
        assert [each["status"] for each in attempts(sandbox, "a")] == ["Succeeded"]


def test_a_job_that_is_cancelled_before_any_run_leaves_nothing(scheduler, remind):
    with Sandbox(scheduler) as sandbox:
        remind.schedule_sync("a", after=DAY, args={"user": "ann"})
        remind.cancel_sync("a")
        assert sandbox.request("GET", "jobs")["value"] == []


def test_a_run_that_finds_the_line_full_is_a_warning(scheduler, caplog):
    @scheduler.task(cron="* * * * *")
    def stuck(run: Run) -> None:
        raise RetryAfter(DAY)

    with Sandbox(scheduler) as sandbox:
        sandbox.advance_sync(minutes=102)
    [record] = caplog.records
    assert (record.levelname, "100 waiting" in record.message) == ("WARNING", True)


def test_a_sandbox_can_leave_out_the_jobs_of_other_tasks(scheduler, remind):
    wanted, _ = (scheduler.task(name=name, every=DAY)(lambda run: None) for name in "ab")
    for only, ids in ([remind], []), ([wanted], ["a"]), (None, ["a", "b"]):
        with Sandbox(scheduler, only=only) as sandbox:
            assert [job["id"] for job in sandbox.request("GET", "jobs")["value"]] == ids


def test_a_plain_task_runs_in_a_thread_and_can_schedule_itself(scheduler):
    seen = []

    @scheduler.task
    def step(run: Run, left: int) -> None:
        seen.append((left, threading.current_thread().name))
        if left:
            step.schedule_sync(run.job_id, after=DAY, args={"left": left - 1})

    with Sandbox(scheduler) as sandbox:
        step.schedule_sync("chain", after=DAY, args={"left": 2})
        sandbox.advance_sync(days=10)
    assert seen == [(2, "tickless-task"), (1, "tickless-task"), (0, "tickless-task")]


def test_one_task_cannot_replace_or_cancel_the_job_of_another(scheduler, remind):
    @scheduler.task
    def invoice(run: Run) -> None: ...

    with Sandbox(scheduler):
        remind.schedule_sync("ann", after=DAY, args={"user": "ann"})
        for use in (lambda: invoice.schedule_sync("ann", after=DAY), lambda: invoice.cancel_sync("ann")):
            with pytest.raises(WrongState, match="does not belong to the task invoice"):
                use()


def test_a_start_in_a_zone_keeps_its_local_time(scheduler, remind, sent):
    with Sandbox(scheduler, datetime(2027, 3, 26, tzinfo=UTC)) as sandbox:
        start = datetime(2027, 3, 27, 9, tzinfo=ZoneInfo("Europe/Oslo"))
        remind.schedule_sync("a", every=DAY, start=start, args={"user": "ann"})
        sandbox.advance_sync(days=3)
    assert [(START + time).hour for _, _, time in sent] == [8, 7]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        ({"args": {"usr": "ann"}}, ValueError, "args.usr: The task remind has no such argument. Did you mean 'user'"),
        ({"args": {}}, ValueError, "args.user: It is required"),
        ({"args": {"user": 5}}, ValueError, "args.user: It must be text"),
        ({"args": {"user": "x" * 300_000}}, ValueError, "256 KiB"),
        ({"args": {"user": "\ud800"}}, ValueError, "args"),
        ({"at": datetime(2027, 2, 1)}, ValueError, "timeZone"),
        ({"at": START - 2 * DAY}, ValueError, "in the past"),
        ({"cron": "* * * * *"}, TypeError, "exactly one of"),
        ({"timezone": "UTC"}, TypeError, "Did you mean 'time_zone'"),
    ],
)
def test_a_wrong_call_is_refused_when_it_schedules(scheduler, remind, call, kind, message):
    with Sandbox(scheduler) as sandbox:
        with pytest.raises(kind, match=message):
            remind.schedule_sync("a", **{"at": START + DAY, "args": {"user": "ann"}, **call})
        assert sandbox.request("GET", "jobs")["value"] == []


class Order(BaseModel):
    total: Decimal
    day: date


@dataclass
class Place:
    name: str


def test_arguments_arrive_as_their_types_under_any_name(scheduler):
    seen = []

    @scheduler.task
    def bill(run: Run, order: "Order", json: Annotated[int, Field(gt=0)], _at: datetime, place: Place, **more) -> None:
        seen.append({"order": order, "json": json, "_at": _at.astimezone(UTC), "place": place, **more})

    twice = datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo"))
    args = {"order": Order(total="9.10", day=date(2027, 1, 1)), "json": 1, "_at": twice, "place": Place("x"), "n": [1]}
    with Sandbox(scheduler) as sandbox:
        with pytest.raises(ValueError, match="json: 0 is too small"):
            bill.schedule_sync("a", after=HOUR, args=args | {"json": 0})
        bill.schedule_sync("a", after=HOUR, args=args)
        sandbox.advance_sync(HOUR)
    assert seen == [args | {"_at": datetime(2027, 10, 31, 1, 30, tzinfo=UTC)}]


@pytest.mark.parametrize("args", [{"secret": SecretStr("x")}, {"any": START}, {"any": object()}, {"any": float("nan")}])
def test_an_argument_that_json_would_change_is_refused(scheduler, args):
    @scheduler.task
    def use(run: Run, secret: SecretStr | None = None, any: Any = None) -> None: ...

    with Sandbox(scheduler), pytest.raises(ValueError, match="JSON"):
        use.schedule_sync("a", after=HOUR, args=args)


@settings(max_examples=500, derandomize=True)
@given(st.text("@{}a '", max_size=8))
def test_escaped_text_evaluates_to_itself(text):
    value = {text: [text, {"k": text}]}
    assert Template(escaped(value)).evaluate(NO_CONTEXT) == value


def test_arguments_from_python_are_never_evaluated(scheduler):
    seen = []

    @scheduler.task
    def keep(run: Run, data: dict[str, str]) -> None:
        seen.append(data)

    data = {"a": "@appsetting('TICKLESS_SECRET_X')", "@{b}": "x @{utcNow()} ", "c": "@ann", "password": "***", "e": ""}
    with Sandbox(scheduler, settings={"TICKLESS_SECRET_X": "hunter2"}) as sandbox:
        keep.schedule_sync("a", after=HOUR, args={"data": data | {"password": "real"}})
        keep.schedule_sync("a", after=HOUR, args={"data": data})
        keep.reschedule_sync("a", after=2 * HOUR)
        sandbox.advance_sync(DAY)
    assert seen == [data]


def test_a_workflow_computes_arguments_from_what_a_task_returns(scheduler, remind, sent):
    @scheduler.task
    def find(run: Run) -> dict[str, Any]:
        return {"user": "ann", "order": Order(total=3, day=date(2027, 1, 1))}

    args = {"user": "@body('A').user", "times": "@body('A').order.total"}
    actions = {"A": task_action("find"), "B": task_action("remind", args, "A")}
    with Sandbox(scheduler) as sandbox:
        sandbox.request("PUT", "jobs/flow", {"trigger": ONCE, "actions": actions})
        sandbox.advance_sync(HOUR)
    assert sent == [("ann", 3, HOUR)]


@pytest.mark.parametrize("value", [object(), "x" * 300_000], ids=["not JSON", "too large"])
def test_a_return_value_that_cannot_be_kept_fails_only_if_read_and_is_not_retried(scheduler, remind, value):
    scheduler.task(name="find")(lambda run: value)
    read = {"A": task_action("find"), "B": task_action("remind", {"user": "@body('A')"}, "A")}
    with Sandbox(scheduler) as sandbox:
        sandbox.request("PUT", "jobs/read", {"trigger": ONCE, "actions": read})
        sandbox.request("PUT", "jobs/unread", {"trigger": ONCE, "actions": {"A": task_action("find")}})
        sandbox.advance_sync(DAY)
        [run] = sandbox.runs("read")
        assert (run["status"], run["actions"]["A"]["attemptCount"]) == ("Failed", 1)
        assert [each["status"] for each in attempts(sandbox, "unread")] == ["Succeeded"]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (task_action("remnd"), "actions.A.inputs.name: This app has no task named 'remnd'. Did you mean 'remind'"),
        (task_action("os.system"), "no task named"),
        (task_action("@triggerBody()"), "cannot be computed"),
        (task_action("remind", {"user": "@utcNow()", "times": "many"}), "inputs.args.times: It must be a whole"),
        (task_action("remind", {"times": "@add(1, 1)"}), "inputs.args.user: It is required"),
        (task_action("remind", [1]), "must be an object"),
        (task_action("remind", {"user": "a"}, timeout="PT1M"), "functionTimeout"),
    ],
)
def test_a_job_is_checked_against_the_tasks_when_it_is_saved(scheduler, remind, action, message):
    with Sandbox(scheduler) as sandbox, pytest.raises(ValueError, match=f"400: .*{message}"):
        sandbox.request("PUT", "jobs/a", {"trigger": ONCE, "actions": {"A": action}})


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (ValueError("no"), [0, 60, 120]),
        (TimeoutError(), [0, 60, 120]),
        (SystemExit(1), [0, 60, 120]),
        (KeyboardInterrupt(), [0, 60, 120]),
        (asyncio.CancelledError(), [0, 60, 120]),
        (DoNotRetry("no"), [0]),
        (RetryAfter(timedelta(seconds=5)), [0, 5, 10]),
        (RetryAfter(7200), [0, 7200, 14400]),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_an_exception_is_retried_by_the_tasks_policy(scheduler, error, seconds, is_async):
    runs = []

    def plain(run: Run) -> None:
        runs.append((run, (scheduler.now() - START - HOUR).total_seconds()))
        raise error

    async def awaited(run: Run) -> None:
        plain(run)

    retry = {"type": "fixed", "count": 2, "interval": timedelta(minutes=1)}
    scheduler.task(name="fail", retry=retry)(awaited if is_async else plain)
    with Sandbox(scheduler) as sandbox:
        sandbox.request("PUT", "jobs/a", {"trigger": ONCE, "actions": {"A": task_action("fail")}})
        sandbox.advance_sync(DAY)
        assert [(run.attempt, time) for run, time in runs] == list(enumerate(seconds, 1))
        assert len({run.idempotency_key for run, _ in runs}) == 1
        assert all(type(error).__name__ in each["error"] for each in attempts(sandbox, "a"))


def test_the_history_has_the_exception_and_where_it_was_raised_without_secrets(scheduler):
    secrets = {"SQL": "Server=db;Password=pw-in-a-setting;", "MAIL_API_KEY": "key-in-a-setting"}

    def connect(token, depth):
        if depth:
            return connect(token, depth - 1)
        raise OSError(f"pw-in-a-setting key-in-a-setting {token} https://x.example/?sig=made-at-run-time")

    @scheduler.task
    def fail(run: Run, token: str) -> None:
        try:
            connect(token, 20)
        except OSError as error:
            raise KeyError(f"refused {token}") from error

    with Sandbox(scheduler, settings=secrets) as sandbox:
        fail.schedule_sync("a", after=HOUR, args={"token": "an-argument"}, retry={"type": "none"})
        sandbox.advance_sync(DAY)
        [attempt] = attempts(sandbox, "a")
    assert attempt["error"] == "KeyError: 'refused ***'"
    frame, cause = attempt["reply"].splitlines()
    assert frame.startswith("test_tasks.py, line ") and frame.endswith(", in fail")
    assert cause == "Caused by OSError: *** *** *** https://x.example/?sig=***"


@pytest.mark.parametrize(
    ("errors", "count", "error", "last_line"),
    [
        ([DoNotRetry("expired")], 1, "DoNotRetry: expired", "in charge"),
        ([OSError("a"), OSError("b")], 5, "ExceptionGroup", "Caused by OSError: b"),
        ([DoNotRetry({"api_key": "made-now", "n": 1})], 1, "DoNotRetry: {'api_key': '***', 'n': 1}", "in charge"),
        ([DoNotRetry("401 for Bearer eyJhbGciOi.eyJzdWIi.x")], 1, "DoNotRetry: 401 for Bearer ***", "in charge"),
    ],
)
def test_the_history_looks_into_a_task_group_and_hides_headers(scheduler, errors, count, error, last_line):
    async def charge(error):
        raise error

    @scheduler.task
    async def fail(run: Run) -> None:
        async with asyncio.TaskGroup() as group:
            for each in errors:
                group.create_task(charge(each))

    with Sandbox(scheduler) as sandbox:
        fail.schedule_sync("a", after=HOUR)
        sandbox.advance_sync(DAY)
        made = attempts(sandbox, "a")
    assert (len(made), made[0]["error"][: len(error)]) == (count, error)
    assert made[0]["reply"].endswith(last_line)


def test_a_run_has_its_window_and_a_request_its_body(scheduler):
    runs = []
    scheduler.task(name="windows", window=HOUR, start=START - DAY)(lambda run: runs.append(run))
    scheduler.task(name="asked", trigger={"type": "Request"})(lambda run: runs.append(run))
    with Sandbox(scheduler) as sandbox:
        sandbox.request("POST", "jobs/asked/run", {"n": 1})
        sandbox.advance_sync(HOUR)
        sandbox.request(
            "POST", "jobs/windows/backfill", {"startTime": "2027-01-03T05:00Z", "endTime": "2027-01-03T05:30Z"}
        )
        sandbox.advance_sync(seconds=1)
    assert [(run.job_id, run.trigger_body, run.window_start, run.window_end) for run in runs] == [
        ("asked", {"n": 1}, None, None),
        ("windows", None, START, START + HOUR),
        ("windows", None, START - 19 * HOUR, START - 18 * HOUR),
    ]


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({"cron": "0 2 * * *", "time_zone": "Europe/Oslo"}, "2027-01-04T01:00:00Z"),
        ({"cron": "0 0 * * *"}, "2027-01-05T00:00:00Z"),
        ({"every": 15 * timedelta(minutes=1)}, "2027-01-04T00:15:00Z"),
        ({"every": DAY, "start": START - timedelta(seconds=5)}, "2027-01-04T23:59:55Z"),
        ({"rrule": "FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=9;BYMINUTE=0;BYSECOND=0"}, "2027-01-29T09:00:00Z"),
        ({"cron": "0 9 6 1 *", "calendar": {"holidays": "DE-BY", "onDayOff": "Next"}}, "2027-01-07T09:00:00Z"),
        ({"trigger": {"recurrence": {"frequency": "Month"}}, "count": 2}, "2027-02-04T00:00:00Z"),
        ({"at": START + DAY}, "2027-01-05T00:00:00Z"),
        ({"at": START - timedelta(minutes=1)}, None),
        ({"every": DAY, "end": START - DAY}, None),
    ],
)
def test_a_declared_job_is_there_from_the_start_and_does_not_run_on_creation(scheduler, options, first):
    runs = []
    scheduler.task(name="close_day", **options)(lambda run: runs.append(run))
    with Sandbox(scheduler) as sandbox:
        sandbox.advance_sync(minutes=5)
        job = sandbox.job("close_day")
        assert (job["declared"], job["nextScheduledTime"], runs) == (True, first, [])
        assert sandbox.request("GET", "health")["status"] == "Healthy"


def test_every_option_of_a_job_can_be_given_from_python():
    assert set(Options.model_fields) <= ScheduleOptions.__optional_keys__


def test_a_declared_job_can_be_paused_but_not_changed_or_deleted(scheduler):
    task = scheduler.task(name="daily", every=DAY)(lambda run: None)
    with Sandbox(scheduler) as sandbox:
        job = sandbox.job("daily")
        assert sandbox.request("PUT", "jobs/daily", job | {"state": "Paused"})["state"] == "Paused"
        for method, body in ("PUT", job | {"trigger": ONCE}), ("DELETE", None):
            with pytest.raises(ValueError, match=r"409: .*declared in the app's code"):
                sandbox.request(method, "jobs/daily", body)
        with pytest.raises(WrongState):
            task.reschedule_sync("daily", every=HOUR)


def test_a_finished_declared_job_does_not_expire(scheduler):
    scheduler.task(name="twice", every=DAY, count=2)(lambda run: None)
    with Sandbox(scheduler, settings={"TICKLESS_COMPLETED_JOB_DAYS": "1"}) as sandbox:
        sandbox.advance_sync(days=30)
        assert (sandbox.job("twice")["state"], len(sandbox.runs("twice"))) == ("Completed", 2)


def generator(run: Run):
    yield


@pytest.mark.parametrize(
    ("code", "options", "message"),
    [
        (lambda: None, {}, "first parameter"),
        (lambda run, *args: None, {}, "by name"),
        (generator, {}, "yield"),
        (lambda run, user: None, {"cron": "* * * * *"}, "args.user: It is required"),
        (lambda run: None, {"cron": "61 * * * *"}, "trigger.expression"),
        (lambda run: None, {"cron": "* * * * *", "time_zone": "Oslo/Europe"}, "timeZone"),
        (lambda run: None, {"every": 5}, "timedelta"),
        (lambda run: None, {"retry": {"type": "fixed"}}, "retry.count"),
        (lambda run: None, {"every": DAY, "run_on_create": True}, "no option run_on_create"),
        (lambda run: None, {"name": "remind"}, "Two tasks"),
    ],
)
def test_a_wrong_declaration_is_refused_as_the_app_loads(scheduler, remind, code, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        scheduler.task(**{"name": "task", **options})(code)


def three_jobs_at_one_time(scheduler):
    for name in "abc":
        scheduler.task(name=name, cron="* * * * *")(lambda run: None)
    return scheduler


def test_a_sandbox_can_end_just_before_several_jobs_are_due(scheduler):
    with Sandbox(three_jobs_at_one_time(scheduler)) as sandbox:
        sandbox.advance_sync(seconds=119)
        assert [len(sandbox.runs(name)) for name in "abc"] == [1, 1, 1]


async def test_an_async_sandbox_can_end_just_before_several_jobs_are_due(scheduler):
    async with Sandbox(three_jobs_at_one_time(scheduler)) as sandbox:
        await sandbox.advance(seconds=119)


def test_a_sandbox_leaves_nothing_behind(scheduler, remind):
    threads, parts = threading.active_count(), scheduler._parts
    for _ in range(2):
        with Sandbox(scheduler) as sandbox:
            assert sandbox.request("GET", "jobs")["value"] == []
            remind.schedule_sync("a", after=timedelta(seconds=2), args={"user": "ann"})
            sandbox.advance_sync(seconds=1)
    assert (threading.active_count(), scheduler._parts) == (threads, parts)


@pytest.mark.parametrize("limit", [{"rate": {"count": 1, "per": "PT1S"}}, {"concurrency": 2}, {}])
def test_the_clock_moves_while_calls_wait_for_a_targets_limit_or_after_a_429(scheduler, target, limit):
    target.answer("/", Reply(429), Reply())
    call = {"type": "Http", "inputs": {"target": "mail", "method": "POST", "uri": "/"}}
    with Sandbox(scheduler) as sandbox:
        sandbox.request("PUT", "targets/mail", {"baseUrl": target.url} | limit)
        for number in range(6):
            sandbox.request("PUT", f"jobs/{number}", {"trigger": ONCE, "actions": {"Call": call}})
        sandbox.advance_sync(2 * HOUR)
        made = [attempt for number in range(6) for attempt in attempts(sandbox, str(number))]
    assert sorted(attempt["statusCode"] for attempt in made) == [200] * 6 + [429]
    starts = sorted(datetime.fromisoformat(attempt["startTime"]) for attempt in made)
    assert "rate" not in limit or all(later - one >= timedelta(seconds=0.9) for one, later in pairwise(starts))


def test_a_long_page_of_jobs_lets_other_work_go_on(scheduler, remind, monkeypatch):
    events, job_view = [], views.job_view

    def watched(*arguments, **options):
        events.append("job")
        asyncio.get_running_loop().call_soon(events.append, "other work")
        return job_view(*arguments, **options)

    with Sandbox(scheduler) as sandbox:
        for number in range(60):
            remind.schedule_sync(str(number), after=DAY, args={"user": "ann"})
        monkeypatch.setattr(views, "job_view", watched)
        assert len(sandbox.request("GET", "jobs")["value"]) == 60
    assert events.index("other work") < 30
