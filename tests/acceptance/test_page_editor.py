"""Writing jobs as JSON on the page, and saving them without losing anyone's work."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.live import create
from tests.support.page import confirm, http_job, lose_replies, press
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser
pytest_plugins = ["tests.support.browser"]

DAILY = {"type": "Cron", "expression": "30 2 * * *", "timeZone": "Europe/Berlin", "startTime": "2060-03-01T00:00:00"}


@pytest.fixture
def server(api):
    return api


@pytest.fixture
def edit(visit):
    def open_json(job_id=None, **options):
        page = visit(f"#/jobs/{job_id}/edit" if job_id else "#/new", **options)
        page.on("dialog", lambda question: question.accept())  # about leaving the page
        press(page, "JSON")
        return page

    return open_json


def hold_timers(page):
    page.clock.pause_at(datetime.now(UTC) + timedelta(seconds=20))


def alert(page):
    return page.locator("form").get_by_role("alert")


def with_secret(url, secret, **more):
    job = http_job(url, **more)
    job["actions"]["Call"]["inputs"]["headers"] = {"Authorization": secret}
    return job


def definition(page):
    return page.get_by_label("Definition")


def rewrite(page, old, new):
    expect(definition(page)).to_have_value(re.compile(re.escape(old)))
    definition(page).fill(definition(page).input_value().replace(old, new))


def test_the_calendar_marks_runs_days_off_and_clock_changes(target, edit):
    page = edit()
    calendar = {"holidays": "DE", "weekend": ["Saturday"], "exclude": ["2060-03-10"]}
    definition(page).fill(json.dumps(http_job(target.url, DAILY, options={"calendar": calendar})))
    expect(page.get_by_role("table", name="March 2060")).to_be_visible()

    def day(date):
        return page.locator(f"[data-day='2060-{date}'] .unseen")

    expect(day("03-01")).to_have_text("1 run: 02:30")
    expect(page.locator(".calendar td").first).to_have_attribute("data-day", "2060-03-01")  # a Monday
    expect(day("03-06")).to_have_text("Day off: Saturday")
    expect(day("03-10")).to_have_text("Day off: Excluded")
    expect(day("03-28")).to_contain_text("1 run: 03:30. Clocks go forward")
    press(page, "Next month with runs")
    expect(page.locator(".events")).to_contain_text("Apr 16 Good Friday")
    expect(page.locator(".calendar td").nth(3)).to_have_attribute("data-day", "2060-04-01")


def test_a_new_job_names_its_faults_and_never_replaces_another(server, target, edit):
    create(server, "taken", http_job(target.url, description="the first"))
    page = edit()
    definition(page).fill('{\n  "trigger": {,\n}')
    expect(page.locator("#problems")).to_contain_text("line 2, column 15")

    definition(page).fill(json.dumps(http_job(target.url, DAILY | {"timeZone": "Europe/Berlim"}), indent=2))
    press(page, "trigger.timeZone")
    assert definition(page).evaluate("t => t.value.slice(t.selectionStart, t.selectionEnd)") == (
        '"timeZone": "Europe/Berlim"'
    )
    rewrite(page, "Berlim", "Berlin")
    expect(page.locator("#problems")).to_be_empty()

    for job_id, complaint in [("..", "starting with a letter or digit"), ("taken", "exists already")]:
        page.get_by_label("Id", exact=True).fill(job_id)
        press(page, "Create job")
        expect(page.locator(".foot")).to_contain_text(complaint)
    assert server.get("/jobs/taken").json()["description"] == "the first"

    # Only a save needs actions, and the preview that follows it must not take the complaint away.
    whole = definition(page).input_value()
    definition(page).fill(json.dumps({"trigger": DAILY | {"expression": "45 4 * * *"}}))
    page.get_by_label("Id", exact=True).fill("fresh")
    press(page, "Create job")
    expect(page.locator(".lead")).to_contain_text("04:45")
    expect(page.locator("#problems")).to_contain_text("actions")
    definition(page).fill(whole)

    page.get_by_label("Breadcrumb").get_by_role("link", name="Jobs").click()
    page.get_by_role("link", name="New job").click()
    expect(page.get_by_label("Id", exact=True)).to_have_value("fresh")
    definition(page).press("Control+Enter")
    expect(page.get_by_role("heading", name="fresh")).to_be_visible()
    assert server.get("/jobs/fresh").json()["nextRunTime"] == "2060-03-01T01:30:00Z"


def test_an_edit_keeps_large_numbers_secrets_and_a_pause_made_meanwhile(server, target, edit):
    job = http_job(target.url, DAILY, description="before", payload=["@ann", {}], metadata={"owner": "ops"})
    body = {"account": 12345678901234567890123, "rate": 1.0, "text": 'a "{[,:]}" \\', "none": {}}
    job["actions"]["Call"]["inputs"] |= {"body": body, "headers": {"Authorization": "Bearer hunter2"}}
    create(server, "job", job)
    page = edit("job")
    expect(page.get_by_role("table", name="March 2060")).to_be_visible()
    assert set(json.loads(definition(page).input_value())) == set(job)
    assert "hunter2" not in definition(page).input_value()

    for command in ("pause", "resume", "pause"):
        server.post(f"/jobs/job/{command}")
    rewrite(page, "before", "after")
    press(page, "Format")
    press(page, "Save")
    expect(page.locator(".description")).to_have_text("after")
    expect(page.locator(".badges")).to_have_text("Paused")
    saved = server.post("/jobs/job/resume").json()
    assert (saved["payload"], saved["metadata"]) == (job["payload"], job["metadata"])
    server.post("/jobs/job/run")
    [call] = target.wait()
    assert json.dumps(call.json(), sort_keys=True) == json.dumps(body, sort_keys=True)
    assert call.headers["Authorization"] == "Bearer hunter2"


def test_an_existing_job_is_previewed_from_its_next_run(server, target, edit):
    create(server, "job", http_job(target.url, {"recurrence": {"frequency": "Day"}}))
    server.wait_for_runs("job")
    page = edit("job")
    expected = server.get("/jobs/job").json()["nextRunTime"]
    expect(page.locator(".upcoming time").first).to_have_attribute("datetime", expected)


def test_an_id_may_hold_slashes_and_any_letters(server, target, edit):
    job_id = "請求/runs/ann+1|#é@example.com"
    page = edit()
    definition(page).fill(json.dumps(http_job(target.url)))
    page.get_by_label("Id", exact=True).fill(job_id)
    press(page, "Create job")
    expect(page.get_by_role("heading", level=1)).to_have_text(job_id)
    press(page, "Run now")
    page.get_by_role("dialog").get_by_role("button", name="Run").click()
    page.get_by_role("link", name="Open it").click()
    page.get_by_role("link", name=job_id).click()
    press(page, "Pause")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert [(job["id"], job["state"]) for job in server.collect("/jobs")] == [(job_id, "Paused")]


def test_the_server_s_warning_comes_before_the_save(server, target, edit):
    # In this zone it is about noon, so there is always a later time today.
    offset = 12 - datetime.now(UTC).hour
    daily = {"frequency": "Day", "timeZone": f"UTC{offset:+}", "schedule": {"hours": [3], "minutes": [0]}}
    create(server, "job", http_job(target.url, {"recurrence": daily}))
    server.wait_for_runs("job")
    etag = server.get("/jobs/job").json()["etag"]
    page = edit("job")
    rewrite(page, "[3]", "[18]")
    expect(page.locator("#outlook")).to_contain_text("The job has already run this day")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("runs a second time")
    confirm(page, "Cancel")
    assert server.get("/jobs/job").json()["etag"] == etag
    press(page, "Save")
    confirm(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("job")
    assert server.get("/jobs/job").json()["revision"] == 2


def test_a_save_whose_reply_is_lost_is_found_to_be_stored(server, target, edit):
    page = edit()
    lose_replies(page, "**/api/jobs/job", "PUT")
    definition(page).fill(json.dumps(with_secret(target.url, "Bearer hunter2")))
    page.get_by_label("Id", exact=True).fill("job")
    press(page, "Create job")
    expect(page.locator("#news")).to_have_text("job was saved.")


def test_a_save_that_arrives_late_never_becomes_a_second_job(server, target, edit):
    page = edit()
    page.route(
        "**/api/jobs/job",
        lambda route: route.fulfill(status=504) if route.request.method == "PUT" else route.fallback(),
    )
    job = http_job(target.url)
    definition(page).fill(json.dumps(job))
    page.get_by_label("Id", exact=True).fill("job")
    press(page, "Create job")
    expect(alert(page)).to_contain_text("may still arrive")
    expect(alert(page)).not_to_contain_text(re.compile("Nothing was saved|arrive.*arrive"))
    page.reload()
    expect(alert(page)).to_contain_text("may still arrive")
    expect(page.locator("#outlook")).to_have_text("No run is scheduled.")
    hold_timers(page)  # so that only the button looks again
    create(server, "job", job)
    page.get_by_label("Id", exact=True).fill("job2")
    press(page, "Create job")
    expect(page.locator("#news")).to_have_text("job was saved.")
    assert [each["id"] for each in server.collect("/jobs")] == ["job"]


def test_a_changed_secret_is_a_conflict_even_with_a_pause(server, target, edit):
    create(server, "job", with_secret(target.url, "Bearer first"))
    page = edit("job")
    server.put("/jobs/job", with_secret(target.url, "Bearer theirs", state="Paused"))
    rewrite(page, "***", "Bearer mine")
    press(page, "Save")
    expect(page.get_by_role("region", name="Someone changed this job")).to_contain_text("changed a secret")
    server.post("/jobs/job/run")
    assert target.wait()[0].headers["Authorization"] == "Bearer theirs"


def test_a_conflict_shows_the_differences_until_it_is_settled(server, target, edit):
    create(server, "job", http_job(target.url, description="original"))
    page = edit("job")
    server.put("/jobs/job", http_job(target.url, description="changed meanwhile", labels={"team": "ops"}))
    rewrite(page, "original", "mine")
    press(page, "Save")
    expect(page.get_by_role("heading", name="Someone changed this job")).to_be_focused()
    rewrite(page, "mine", "still mine")
    expect(page.locator("del")).to_have_text(['"changed meanwhile"', '"ops"'])
    expect(page.locator("ins")).to_have_text(['"still mine"', "(not there)"])

    press(page, "Edit theirs instead")
    expect(definition(page)).to_have_value(re.compile("changed meanwhile"))
    press(page, "Bring them back")
    expect(page.locator("ins").first).to_have_text('"still mine"')
    server.put("/jobs/job", http_job(target.url, description="changed again"))
    press(page, "Overwrite theirs")
    expect(page.locator("del")).to_have_text(['"changed again"'])
    press(page, "Overwrite theirs")
    expect(page.locator(".description")).to_have_text("still mine")


def test_a_job_that_was_deleted_meanwhile_is_created_again_from_the_text(server, target, edit):
    create(server, "job", http_job(target.url, description="original"))
    page = edit("job")
    rewrite(page, "original", "mine")
    server.delete("/jobs/job")
    page.reload()
    press(page, "Create it again")
    expect(page.locator(".description")).to_have_text("mine")


def test_a_draft_survives_a_reload_and_a_discard_but_not_the_tab(server, target, edit):
    create(server, "job", with_secret(target.url, "Bearer first"))
    page = edit("job")
    rewrite(page, "***", "Bearer hunter2")
    page.reload()
    expect(definition(page)).to_have_value(re.compile("hunter2"))
    page.get_by_role("link", name="Discard").click()
    page.get_by_role("link", name="Go back to them").click()
    expect(definition(page)).to_have_value(re.compile(r"\*\*\*"))
    page.reload()
    press(page, "Bring them back")
    expect(definition(page)).to_have_value(re.compile("hunter2"))
    assert page.context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("job")
    assert "hunter2" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_text_that_is_typed_during_a_save_is_kept(server, target, edit):
    page, held = edit(), []
    page.route(
        "**/api/jobs/job", lambda route: held.append(route) if route.request.method == "PUT" else route.fallback()
    )
    definition(page).fill(json.dumps(http_job(target.url, description="first")))
    page.get_by_label("Id", exact=True).fill("job")
    for button, old, new in [("Create job", "first", "second"), ("Save", "second", "third")]:
        with page.expect_request(lambda request: request.method == "PUT" and "dryRun" not in request.url):
            press(page, button)
        rewrite(page, old, new)
        with page.expect_response(held[-1].request.url):
            held[-1].continue_()
        expect(page.locator("#news")).to_contain_text("not saved yet")
        expect(page.get_by_role("button", name="Save")).to_be_enabled()
        expect(definition(page)).to_have_value(re.compile(new))
        assert server.get("/jobs/job").json()["description"] == old
    page.unroute("**/api/jobs/job")
    press(page, "Save")
    expect(page.locator(".description")).to_have_text("third")


def test_a_refused_key_does_not_interrupt_typing(server, target, edit):
    create(server, "job", http_job(target.url, description="start"))
    page = edit("job")
    expect(page.locator("#outlook")).not_to_be_empty()
    definition(page).evaluate("t => { t.focus(); t.selectionStart = t.selectionEnd = t.value.indexOf('start') + 5 }")
    key = "new"

    def demand(route):
        return route.fallback() if route.request.headers.get("x-functions-key") == key else route.fulfill(status=401)

    page.route("**/api/**", demand)
    page.keyboard.type(" one")
    expect(page.locator("#trouble")).to_contain_text("host key")
    page.keyboard.type(" two")
    press(page, "Enter key")
    page.get_by_label("Host key", exact=True).fill(key)
    confirm(page, "Continue")
    page.keyboard.type(" three")
    expect(page.locator("#trouble")).to_be_empty()

    key = "newer"
    page.keyboard.press("Control+Enter")
    page.get_by_label("Host key", exact=True).fill(key)
    confirm(page, "Continue")
    expect(page.locator(".description")).to_have_text("start one two three")


def test_an_error_in_a_logic_apps_definition_leads_to_its_place_and_does_not_cover_the_caret(edit):
    page = edit(viewport={"width": 900, "height": 600})
    actions = {f"Step{n}": {"type": "Compose", "inputs": "@nope()" if n < 8 else n} for n in range(30)}
    wrapped = {"definition": {"actions": actions, "triggers": {"Daily": {"recurrence": {"frequency": "Dai"}}}}}
    definition(page).fill("// pasted\n" + json.dumps(wrapped, indent=2))
    selection = "t => t.value.slice(t.selectionStart, t.selectionEnd)"
    press(page, "trigger.recurrence.frequency")
    assert definition(page).evaluate(selection) == '"frequency": "Dai"'
    page.keyboard.insert_text('"frequency": "Day"')
    press(page, "actions.Step0.inputs")
    assert definition(page).evaluate(selection) == '"inputs": "@nope()"'

    definition(page).fill(definition(page).input_value().replace("@nope()", "fine"))
    expect(page.locator("#problems")).to_be_empty()
    line = page.locator(".copy > div", has_text='"Step15"')
    hidden = "e => e.getBoundingClientRect().bottom - document.querySelector('.foot').getBoundingClientRect().top"
    definition(page).evaluate("t => { t.focus(); t.selectionStart = t.selectionEnd = t.value.indexOf('\"Step15') }")
    hold_timers(page)
    page.keyboard.type("x")
    page.evaluate("by => scrollBy(0, by + 2)", line.evaluate(hidden))  # the caret is now just above the buttons
    page.clock.resume()
    expect(page.locator("#problems")).to_contain_text("not valid JSON")
    wait_for(lambda: line.evaluate(hidden) <= 0)
