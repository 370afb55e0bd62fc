"""Operating jobs on the page."""

import re

import pytest
from playwright.sync_api import expect

from scheduling.web.page import files
from tests.support.live import create
from tests.support.page import WAITS, YEARLY, confirm, http_job, listed, look_again, press, run_until
from tests.support.target import Reply

pytestmark = pytest.mark.browser
pytest_plugins = ["tests.support.browser"]


@pytest.fixture
def server(api):
    return api


def test_a_failure_is_found_read_and_resubmitted_once(server, target, visit):
    target.answer("/broken", Reply(503, b"down for maintenance"), Reply(500, b"ledger is locked"), Reply())
    create(server, "fine", http_job(target.url))
    create(server, "broken", http_job(f"{target.url}/broken", retry={"type": "fixed", "count": 1, "interval": "PT1S"}))
    run_until(server, "broken")

    page = visit("#/jobs")
    expect(listed(page)).to_have_text(["broken", "fine"])
    page.get_by_label("Failing only").check()
    expect(listed(page)).to_have_text(["broken"])
    listed(page).click()
    expect(page.get_by_role("img", name="Outcome and lateness of 1 run")).to_be_visible()
    expect(page.locator(".counters")).to_contain_text("Failed1")
    page.locator(".plot g[data-status=Failed]").click()
    attempts = page.get_by_role("list", name="Attempts").get_by_role("listitem")
    expect(attempts).to_have_text([re.compile("503.*down for maintenance"), re.compile("500.*ledger is locked")])

    page.get_by_role("button", name="Resubmit the run").click()
    page.get_by_role("dialog").get_by_role("button", name="Resubmit").evaluate("b => { b.click(); b.click() }")
    server.wait_for_runs("broken")
    look_again(page)
    expect(page.locator(".sequel")).to_have_text("ResubmittedSucceeded")
    expect(page.locator(".badges")).to_contain_text("Made good")
    page.get_by_role("link", name="broken").click()
    expect(page.locator(".runs td > .badge")).to_have_text(["Succeeded", "Failed"])
    assert len(target.calls) == 3

    page.get_by_label("Filter by status").select_option("Failed")
    expect(page.locator(".runs td > .badge")).to_have_text(["Failed"])
    page.reload()
    expect(page.get_by_label("Filter by status")).to_have_value("Failed")
    expect(page.locator(".sequel")).to_have_text("ResubmittedSucceeded")


def test_a_job_is_paused_resumed_run_with_a_body_and_deleted(server, target, visit):
    job = http_job(target.url, YEARLY)
    job["actions"]["Call"]["inputs"]["body"] = "@triggerBody()"
    create(server, "a:b@c", job)
    page = visit("#/jobs/a:b@c", path="/api/ui/")

    press(page, "Pause")
    expect(page.locator(".badges")).to_have_text("Paused")
    assert server.get("/jobs/a:b@c").json()["state"] == "Paused"
    press(page, "Resume")
    expect(page.locator(".badges")).to_have_text("Active")

    press(page, "Run now")
    page.get_by_label("Body").fill("{oops")
    press(page, "Run")
    expect(page.get_by_role("dialog")).to_contain_text("not valid JSON")
    page.get_by_label("Body").fill('{"invoice": 9007199254740993}')
    confirm(page, "Run")
    assert [call.json() for call in target.wait()] == [{"invoice": 9007199254740993}]

    press(page, "Delete")
    confirm(page, "Cancel")
    assert server.get("/jobs/a:b@c").status == 200
    press(page, "Delete")
    confirm(page, "Delete")
    expect(page.get_by_role("heading", name="No jobs yet")).to_be_visible()

    for route, heading in [
        ("jobs/a:b@c", "no such job"),
        ("jobs/x/runs/y", "no such run"),
        ("jobs/not an id", "no such job"),
        ("jobs/not an id/runs/y", "no such run"),
        ("jobs/%", "no such page"),
    ]:
        page.goto(f"{server.url}/api/ui/#/{route}")
        expect(page.get_by_role("heading", name=heading)).to_be_visible()


def test_a_run_is_started_and_cancelled_by_keyboard_alone(server, visit):
    create(server, "other", WAITS)
    create(server, "slow", WAITS)
    page = visit("#/jobs")

    def tab_to(element):
        expect(element).to_be_visible()
        for _ in range(25):
            page.keyboard.press("Tab")
            if element.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {element}")

    def use(role, name, scope=page):
        tab_to(scope.get_by_role(role, name=name))
        page.keyboard.press("Enter")

    tab_to(page.get_by_role("searchbox"))
    page.keyboard.type("sl")
    expect(listed(page)).to_have_text(["slow"])
    use("link", "slow")
    expect(page.get_by_role("heading", name="slow")).to_be_focused()
    use("button", "Run now")
    use("button", "Run", page.get_by_role("dialog"))
    expect(page.get_by_role("button", name="Run now")).to_be_focused()
    use("button", "Cancel the run of")
    use("button", "Cancel the run", page.get_by_role("dialog"))
    expect(page.locator(".runs td > .badge")).to_have_text("Cancelled")
    expect(listed(page)).to_be_focused()
    assert [run["status"] for run in server.collect("/jobs/slow/runs")] == ["Cancelled"]


def test_pages_and_filters_are_links_and_empty_pages_are_passed_over(server, visit):
    ids = [f"job-{number:03}" for number in range(110)]
    for job_id in ids:
        create(server, job_id, WAITS | {"state": "Paused" if job_id == "job-107" else "Active"})
    page = visit("#/jobs")
    expect(listed(page)).to_have_text(ids[:50])
    page.get_by_role("link", name="Next").click()
    expect(listed(page)).to_have_text(ids[50:100])
    page.get_by_role("link", name="Next").click()
    expect(listed(page)).to_have_text(ids[100:])
    expect(page.get_by_role("link", name="Next")).to_have_count(0)
    page.get_by_role("link", name="Previous").click()
    page.reload()
    expect(listed(page)).to_have_text(ids[50:100])

    page.get_by_role("searchbox").fill("job-01")
    expect(listed(page)).to_have_text(ids[10:20])

    # Azure can answer a filtered query with nothing but a link to go on from.
    onward = {"value": [], "nextLink": "https://inner-name.invalid/api/jobs?state=Paused"}
    page.route("**/api/jobs?state=Paused&limit=50", lambda route: route.fulfill(json=onward))
    page.goto(f"{server.url}/api/ui#/?state=Paused")
    expect(listed(page)).to_have_text(["job-107"])


def test_refreshing_keeps_focus_and_scroll_and_rests_while_hidden(server, visit):
    for number in range(30):
        create(server, f"job-{number:02}", WAITS)
    page = visit("#/jobs")
    link = page.get_by_role("link", name="job-20")
    link.focus()
    place = link.bounding_box()
    assert page.evaluate("scrollY") > 0

    create(server, "first", WAITS)
    page.clock.fast_forward("01:00")
    expect(listed(page)).to_have_count(31)
    expect(link).to_be_focused()
    assert link.bounding_box() == pytest.approx(place, abs=1)

    hide = "value => Object.defineProperty(document, 'hidden', {value, configurable: true})"
    page.evaluate(hide, True)
    page.evaluate("() => { const real = fetch; window.calls = 0; fetch = (...all) => (calls++, real(...all)) }")
    page.clock.run_for("01:00")
    assert page.evaluate("calls") == 0
    server.delete("/jobs/first")
    page.evaluate(hide, False)
    look_again(page)
    expect(listed(page)).to_have_count(30)
    assert page.evaluate("calls") > 0

    # With nobody at the page it refreshes seldom, until the pointer moves.
    create(server, "first", WAITS)
    page.clock.fast_forward("06:00")
    expect(listed(page)).to_have_count(31)
    page.evaluate("calls = 0")
    page.clock.fast_forward("00:10")
    assert page.evaluate("calls") == 0
    assert page.evaluate("dispatchEvent(new Event('pointermove')), calls") > 0


def test_a_server_that_is_down_is_reported_until_it_is_back(start_server, visit):
    server = start_server()
    create(server, "job", WAITS)
    page = visit("#/jobs/job", server.url)
    expect(page.get_by_role("heading", name="No runs yet")).to_be_visible()
    server.kill()
    press(page, "Run now")
    press(page, "Run")
    expect(page.get_by_role("dialog")).to_contain_text("The change may have been made")
    confirm(page, "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("The server is not answering. What you see is from")
    page.get_by_role("link", name="Targets").click()
    expect(page.locator(".loading")).to_have_text("This could not be loaded.")
    server.start()
    page.clock.fast_forward("01:00")
    expect(page.locator("#trouble")).to_be_empty()


@pytest.fixture
def keyed(server, target):
    """A proxy that wants a key for all but the page's files, as the Functions host does."""

    def forward(call):
        if not call.path.startswith("/api/ui") and call.headers["x-functions-key"] != "s3cret==":
            return Reply(401)
        answer = server.get(call.path)
        kept = {name: value for name, value in answer.headers.items() if name.lower().startswith("content-")}
        return Reply(answer.status, answer.body, kept)

    for path in ["/api/ui", "/api/jobs", "/api/runs", *(f"/api/ui/{name}" for name in files())]:
        target.answer(path, forward)
    return target


def test_the_key_is_asked_for_kept_for_the_tab_and_never_put_in_a_url(server, keyed, visit):
    create(server, "job", WAITS)
    page = visit("#/jobs", keyed.url)
    confirm(page, "Cancel")
    press(page, "Enter key")
    for typed, complaint in [("nøkkel", "Copy it again"), ("wrong", "refused that key")]:
        page.get_by_label("Host key", exact=True).fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text(complaint)
    page.get_by_label("Host key", exact=True).fill(" s3cret== ")
    page.keyboard.press("Enter")
    expect(listed(page)).to_have_text(["job"])

    page.reload()
    expect(listed(page)).to_have_text(["job"])
    assert "s3cret" not in page.url + "".join(call.path for call in keyed.calls)
    assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]
    press(page, "Forget key")
    expect(page.get_by_role("dialog", name="Enter the host key")).to_be_visible()


def test_markup_and_terminal_escapes_are_shown_as_text_and_fit_a_phone(server, target, visit):
    hostile = "<img src=x onerror=alert(1)><b>bold</b>\x1b[31m\u202e" + "W" * 200
    shown = r"<img src=x onerror=alert(1)><b>bold</b>\u001b[31m\u202eWWW"
    job_id = "W" * 200
    target.answer("/", Reply(500, hostile.encode()))
    job = http_job(f"{target.url}/", YEARLY, description=hostile, labels={"note": "<b>" + "W" * 190})
    # An expression's error quotes the key that it did not find.
    lookup = {"type": "Compose", "inputs": f"@triggerBody()['{hostile}']"}
    job["actions"] = {"<b>All</b>": {"type": "Scope", "actions": {"<b>Find</b>": lookup} | job["actions"]}}
    server.put(f"/targets/{job_id[:100]}", {"baseUrl": target.url, "description": hostile, "state": "Paused"})
    create(server, job_id, job)
    run_id = server.post(f"/jobs/{job_id}/run", {}).json()["id"]
    server.wait_for_runs(job_id, status="Failed")

    page = visit(viewport={"width": 320, "height": 640}, is_mobile=True, color_scheme="dark")
    for route, selector, text in [
        ("/", ".unresolved .error", "<img src=x onerror=alert(1)>"),
        ("/targets", ".targets tbody th", shown),
        ("/jobs", ".jobs th .clamp", shown),
        ("/jobs", ".jobs .error", "<img src=x onerror=alert(1)>"),
        (f"/jobs/{job_id}", ".description", shown),
        (f"/jobs/{job_id}", ".runs .error", "<img src=x onerror=alert(1)>"),
        (f"/jobs/{job_id}/runs/{run_id}", "pre", shown),
        (f"/jobs/{job_id}/runs/{run_id}", ".step .step:has-text('<b>Find</b>')", "<img src=x onerror=alert(1)>"),
        (f"/jobs/{job_id}/edit", ".calendar", "February"),
        ("/new", ".calendar", "08:30"),
    ]:
        page.goto(f"{server.url}/api/ui#{route}")
        expect(page.locator(selector)).to_contain_text(text)
        expect(page.locator("main img, main b")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 320, route
