"""Making and changing jobs in the page's form."""

import json
import re
import shutil
from random import Random

import pytest
from playwright.sync_api import expect

from scheduling.model.json_text import read_json
from tests.support.live import create
from tests.support.page import confirm, delay_request, http_job, press
from tests.support.programs import ROOT
from tests.support.server import Server

pytestmark = pytest.mark.browser
pytest_plugins = ["tests.support.browser"]

APP = '''
import azure.functions as func
from scheduling import Scheduler

app = func.FunctionApp()
scheduler = Scheduler(app)

@scheduler.task(cron="0 0 29 2 *")
def leap(run): ...

@scheduler.task
def remind(run, user: str, account: int, loud: bool = False):
    """Sends one reminder."""
'''
NOWHERE = "http://127.0.0.1:9/"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    (folder / "function_app.py").write_text(APP)
    shutil.copy(ROOT / "host.json", folder)
    server = Server(folder)
    yield server
    server.kill()


def fill(page, fields):
    for label, value in fields.items():
        field = page.get_by_label(label, exact=True)
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.fill(value)


def text(page):
    return page.get_by_label("Definition").input_value()


def saved(page, server, job_id, button="Create job"):
    press(page, button)
    expect(page.get_by_role("heading", level=1)).to_have_text(job_id)
    return server.get(f"/jobs/{job_id}").json()


def test_a_call_is_scheduled_by_keyboard_with_no_json_in_sight(server, target, visit):
    page = visit("#/new")
    expect(page.locator("#outlook")).to_have_text("Still to fill in: URL")
    expect(page.locator(".lead")).to_contain_text("08:30")

    def go_to(label):
        field = page.get_by_label(label, exact=True)
        for _ in range(30):
            if field.evaluate("field => field === document.activeElement"):
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not lead to {label}.")

    for label, keys in [
        ("Id", "weekly"),
        ("Interval", "2"),
        ("Tuesday", " "),
        ("Saturday", " "),
        ("At these hours", "7, 16"),
        ("Time zone", "Asia/Tokyo"),
        ("URL", f"{target.url}/report"),
        ("Body", '{"account": 12345678901234567890123}'),
    ]:
        go_to(label)
        page.keyboard.type(keys)
    expect(page.locator(".lead")).to_contain_text("07:30 and 16:30")
    expect(page.locator("#outlook")).to_contain_text("It does not run at once.")
    expect(page.get_by_label("Definition")).to_be_hidden()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("weekly")

    job = server.get("/jobs/weekly").json()
    days = ["Monday", "Wednesday", "Thursday", "Friday", "Saturday"]
    assert job["trigger"]["recurrence"] == {
        "frequency": "Week",
        "interval": 2,
        "timeZone": "Asia/Tokyo",
        "schedule": {"weekDays": days, "hours": [7, 16], "minutes": [30]},
    }
    assert job["actions"]["Call"]["inputs"]["body"] == {"account": 12345678901234567890123}
    assert job["counters"]["started"] == 0


def test_a_target_is_called_on_working_days_from_a_phone(server, visit):
    server.put("/targets/mail", {"baseUrl": f"{NOWHERE}v1"})
    page = visit("#/new", viewport={"width": 320, "height": 640}, is_mobile=True, color_scheme="dark")
    expect(page.locator("summary")).to_have_count(3)
    for summary in page.locator("summary").all():
        summary.click()
    fill(
        page,
        {
            "Id": "payroll",
            "Labels": "tenant: 42\nplan: a:b",
            "Frequency": "Month",
            "On": "Days of the month",
            "Days": "25",
            "On a day off": "Previous working day",
            "Public holidays": "NO",
            "Start time": "2060-12-01T00:00",
            "Action": "Call a target",
            "Path": "/pay",
            "Headers": "X-Team: pay: roll\nX-Count: 2",
            "Authentication": "Basic",
            "User name": "ann",
            "Password": "hunter2",
            "Retry policy": "Fixed interval",
            "Retries": "2",
        },
    )
    expect(page.locator(".upcoming li").first).to_contain_text("Dec 24, 2060, 08:30")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert saved(page, server, "payroll")["actions"]["Call"]["inputs"] == {
        "method": "POST",
        "target": "mail",
        "uri": "/pay",
        "headers": {"X-Team": "pay: roll", "X-Count": "2"},
        "authentication": {"type": "Basic", "username": "ann", "password": "***"},
        "retryPolicy": {"type": "fixed", "count": 2, "interval": "PT30S"},
    }
    assert server.get("/jobs/payroll").json()["labels"] == {"tenant": "42", "plan": "a:b"}


def test_a_target_is_created_edited_and_deleted(server, target, visit):
    page = visit("#/targets")
    dialog = page.get_by_role("dialog")
    press(page, "New target")
    dialog.locator("summary").click()
    fill(dialog, {"Name": "sms", "Base URL": "nowhere", "Rate limit": "90", "Period": "a minute"})
    fill(dialog, {"Headers": "Authorization: Bearer hunter2"})
    page.keyboard.press("Escape")
    press(page, "New target")
    press(dialog, "Bring them back")
    press(dialog, "Create target")
    expect(dialog.get_by_role("alert")).to_contain_text("baseUrl")
    fill(dialog, {"Base URL": target.url})
    arrive = delay_request(page, "**/targets/sms", "PUT")
    press(dialog, "Create target")
    expect(dialog).to_contain_text("may still arrive")
    arrive(server)
    confirm(page, "Create target")
    expect(page.get_by_role("row", name="sms")).to_contain_text("90 a minute")

    press(page, "Edit sms")
    expect(dialog.get_by_label("Headers")).to_have_value("Authorization: ***")
    fill(dialog, {"Rate limit": "", "Calls at once": "3"})
    server.post("/targets/sms/pause")
    press(dialog, "Save")
    expect(dialog).to_contain_text("Nothing was saved. Someone has changed")
    confirm(page, "Save")
    expect(page.get_by_role("row", name="sms")).to_contain_text(re.compile(r"\d3 at oncePaused"))

    job = http_job("/")
    job["actions"]["Call"]["inputs"]["target"] = "sms"
    create(server, "texts", job)
    server.post("/targets/sms/resume")
    server.post("/jobs/texts/run")
    assert target.wait()[0].headers["Authorization"] == "Bearer hunter2"
    press(page, "Delete sms")
    press(dialog, "Delete")
    expect(dialog.get_by_role("alert")).to_contain_text("texts")
    server.delete("/jobs/texts")
    confirm(page, "Delete")
    assert server.get("/targets/sms").status == 404


def test_a_task_is_offered_with_its_arguments_and_an_error_leads_to_its_field(server, visit):
    page = visit("#/new")
    fill(page, {"Id": "trial", "Schedule": "Once", "At": "2060-06-01T09:00", "Action": "Run a task", "Task": "remind"})
    expect(page.get_by_text("Sends one reminder.")).to_be_visible()
    expect(page.locator("#outlook")).to_have_text("Still to fill in: user, account")
    fill(page, {"account": "many", "user": "42"})
    press(page.locator("#problems"), "account")
    expect(page.get_by_label("account")).to_be_focused()
    expect(page.get_by_label("account")).to_have_attribute("aria-invalid", "true")
    fill(page, {"account": "9007199254740993"})
    job = saved(page, server, "trial")
    assert job["actions"]["Call"]["inputs"] == {"name": "remind", "args": {"user": "42", "account": 9007199254740993}}
    assert job["nextRunTime"] == "2060-06-01T07:00:00Z"


def test_a_run_at_once_is_announced_and_asked_about(server, target, visit):
    page = visit("#/new")
    fill(page, {"Id": "eager", "URL": target.url, "When it is created": "Also run at once"})
    expect(page.locator("#outlook")).to_have_text("The job runs at once when it is created.")
    press(page, "Create job")
    confirm(page, "Cancel")
    assert server.get("/jobs/eager").status == 404
    press(page, "Create job")
    confirm(page, "Create and run")
    target.wait()


def test_a_template_needs_only_its_urls_uses_the_browser_s_zone_and_is_not_saved_by_enter(server, visit):
    page = visit("#/new")
    fill(page, {"Id": "untouched"})
    press(page, "Create job")
    expect(page.locator("#problems")).to_contain_text("URL")
    names = page.get_by_label("Template").get_by_role("option").all_inner_texts()
    assert len(names) > 3
    for name in names:
        page.get_by_label("Template").select_option(name)
        assert server.put("/jobs/untouched?dryRun", text(page).encode()).status == 400, name
        for field in page.get_by_label("URL", exact=True).all():
            field.fill(NOWHERE)
        job = server.put("/jobs/untouched?dryRun", text(page).encode()).json()
        assert job["nextRunTime"] > job["createdTime"], name
        assert "Europe/Oslo" in json.dumps(job["trigger"]), name
    for view in ("Form", "JSON"):
        press(page, view)
        page.get_by_label("Id", exact=True).press("Enter")
    fill(page, {"Id": "touched"})
    saved(page, server, "touched")
    assert server.get("/jobs/untouched").status == 404


def test_every_choice_gives_a_valid_job_and_can_be_taken_back(server, visit):
    page = visit("#/new")
    page.get_by_text("Working days", exact=True).click()
    fill(page, {"URL": NOWHERE, "Body": "hello", "On a day off": "Skip the run", "Time zone": "Asia/Tokyo"})
    before = json.loads(text(page))
    for label, back in [("Schedule", "Repeats"), ("Frequency", "Week"), ("On a day off", "Skip the run")]:
        for name in page.get_by_label(label, exact=True).get_by_role("option").all_inner_texts():
            fill(page, {label: name} | ({"Address to poll": NOWHERE} if "poll" in name else {}))
            # With a calendar, whether tomorrow has its one run depends on the day of the test.
            job = json.loads(text(page)) | ({"options": {}} if name == "Once" else {})
            answer = server.put("/jobs/choices?dryRun", job)
            assert answer.status == 201, (name, answer.body)
            assert name == "Only when asked" or "Asia/Tokyo" in text(page)
        fill(page, {label: back})
    fill(page, {"Action": "Run a task"})
    fill(page, {"Action": "Call a URL"})
    assert json.loads(text(page)) == before


PASTED = """{ // from the code view
  "definition": {
    "$schema": "kept", "contentVersion": "1.0.0.0",
    "Triggers": {"Every day": {"type": "recurrence",
      "recurrence": {"Frequency": "day", "interval": "1", /* why */ "count": 5,
                     "schedule": {"hours": "8,9", "minutes": {"odd": 1}}, // last
                     "startTime": "2060-01-01T00:00:00Z"},}},
    "actions": {
      "Get it": {"type": "http", "inputs": {"method": "get", "uri": "http://127.0.0.1:9/\\u0061",
                                            "queries": {"2": 1.0, "1": 1e3}}},
      "Keep": {"type": "Compose", "inputs": 12345678901234567890123}
    }
  },
  "unknown": [ ]
}"""


def test_the_form_changes_only_what_is_typed_in_it(visit):
    page = visit("#/new")
    press(page, "JSON")
    page.get_by_label("Definition").fill(PASTED)
    press(page, "Form")
    expect(page.get_by_label("Frequency")).to_have_value("Day")
    expect(page.get_by_label("At these hours")).to_have_value("8,9")
    expect(page.get_by_label("Start time")).to_have_value("2060-01-01T00:00:00Z")
    expect(page.get_by_role("region", name="Only in the JSON")).to_contain_text("definition.actions.Keep")
    assert text(page) == PASTED

    fill(page, {"At these hours": "10", "Number of runs": "", "Start time": "", "Method": "PUT", "Description": "é"})
    expected = PASTED
    for old, new in [
        ('"8,9"', "[10]"),
        ('"count": 5,\n                     ', ""),
        (', // last\n                     "startTime": "2060-01-01T00:00:00Z"', " // last\n                     "),
        ('"get"', '"PUT"'),
        ("[ ]", '[ ],\n  "description": "é"'),
    ]:
        expected = expected.replace(old, new)
    assert text(page) == expected

    press(page, "Kept as written. See the JSON.")
    selected = page.get_by_label("Definition").evaluate("t => t.value.slice(t.selectionStart, t.selectionEnd)")
    assert selected == '"minutes": {"odd": 1}'
    page.get_by_label("Definition").fill("{")
    press(page, "Form")
    expect(page.locator("#news")).to_contain_text("valid JSON")
    assert text(page) == "{"


def test_an_edit_in_the_form_keeps_the_rest_of_the_job(server, target, visit):
    job = http_job(
        target.url, {"type": "Cron", "expression": "0 0 29 2 *"}, payload=[2**80], options={"jitter": "PT5M"}
    )
    job["actions"]["Call"]["inputs"] |= {"headers": {"Authorization": "Bearer hunter2"}, "body": "@triggerBody()"}
    create(server, "kept", job)
    page = visit("#/jobs/kept/edit")
    expect(page.get_by_role("region", name="Only in the JSON")).to_contain_text("options.jitter")
    fill(page, {"Headers": "Authorization: ***\nX-New: yes"})
    assert saved(page, server, "kept", "Save")["options"] == job["options"]
    server.post("/jobs/kept/run")
    [call] = target.wait()
    assert (call.headers["Authorization"], call.headers["X-New"], call.json()) == ("Bearer hunter2", "yes", [2**80])


def test_a_declared_job_can_be_read_but_not_changed(visit):
    page = visit("#/jobs/leap/edit")
    expect(page.locator("form")).to_contain_text("code declares this job")
    expect(page.get_by_label("Cron expression")).to_be_disabled()
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
    press(page, "JSON")
    expect(page.get_by_label("Definition")).not_to_be_editable()


SPLICE = """async (cases) => {
  const { spliced } = await import("/api/ui/editor/splice.js");
  return cases.map(([text, path, json]) => spliced(text, path, json ?? undefined));
}"""


def test_one_value_is_changed_in_any_layout_of_json(visit):
    random = Random(1)

    def value(depth):
        if depth and random.random() < 0.7:
            return {key: value(depth - 1) for key in random.sample("abc", random.randint(1, 3))}
        return random.choice([2**70, 'a, "//b" /* }', [1, {"a": []}], None])

    def written(data):
        gaps = iter(lambda: random.choice(["", "", " ", "\n  ", " // x, }\n", '/* ", */']), None)
        if not isinstance(data, dict):
            return next(gaps) + json.dumps(data) + next(gaps)
        members = ",".join(f'{next(gaps)}"{key}"{next(gaps)}:{written(each)}' for key, each in data.items())
        return "{" + members + random.choice(["", ","]) + next(gaps) + "}"

    def changed(data, path, new):
        key, *below = path
        inner = data.get(key)
        if below and new is None and not isinstance(inner, dict):
            return data
        new = changed(inner if isinstance(inner, dict) else {}, below, new) if below else new
        return data | {key: new} if new else {name: each for name, each in data.items() if name != key}

    cases = [
        ({"a": value(2), "b": value(2)}, random.choices("abc", k=random.randint(1, 3)), random.choice([None, 7]))
        for _ in range(500)
    ]
    texts = visit().evaluate(SPLICE, [[written(data), path, new and str(new)] for data, path, new in cases])
    assert [read_json(each.encode(), comments=True) for each in texts] == [changed(*case) for case in cases]
