"""Finding what is wrong on the page, across jobs, and putting it right."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.acceptance.test_unreadable_jobs import damage
from tests.support.live import create, every, from_now
from tests.support.page import (
    WAITS,
    YEARLY,
    confirm,
    http_job,
    listed,
    look_again,
    lose_replies,
    news,
    press,
    run_until,
)
from tests.support.target import Reply
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser
pytest_plugins = ["tests.support.browser"]

SLOW_RETRY = {"type": "fixed", "count": 6, "interval": "PT10M"}


@pytest.fixture
def server(api):
    return api


def tile(page, label):
    return page.get_by_role("list", name="Summary").get_by_role("listitem").filter(has_text=label).locator("strong")


def test_an_outage_is_counted_in_occurrences_everywhere_and_replayed_once(start_server, target, visit):
    server = start_server()
    create(server, "sync", http_job(target.url, every(5, "Minute")))
    server.wait_for_runs("sync")
    server.kill()
    server.start_later(106 * 60)
    [missed] = server.wait_for_runs("sync", status="Missed")
    server.wait_for_runs("sync", 2)

    page = visit("#/jobs", server.url)
    expect(page.get_by_role("row", name="sync")).to_contain_text(re.compile("Succeeded.*Unresolved: 20 missed"))
    listed(page).click()
    expect(page.locator(".callout")).to_contain_text("Unresolved: 20 missed")
    expect(page.locator(".plot figcaption")).to_contain_text("20 missed")
    expect(page.locator(".pager")).to_have_text("22 runs")

    page.get_by_role("link", name="Overview").click()
    expect(tile(page, "Missed")).to_have_text("20")
    page.get_by_label("Select all").check()
    press(page, "Replay")
    expect(page.get_by_role("dialog", name="Replay 20 runs of sync?")).to_be_visible()
    confirm(page, "Replay")
    runs = server.wait_for_runs("sync", 22)
    wait_for(lambda: server.collect("/runs?unresolved") == [])
    look_again(page)
    expect(page.get_by_role("heading", name="No failed or missed run is unresolved")).to_be_visible()
    assert len({run["scheduledTime"] for run in runs}) == len(target.calls) == 22

    # The first of them was due 101 minutes before it ran.
    [first] = (run for run in runs if run["scheduledTime"] == missed["scheduledTime"])
    page.goto(f"{server.url}/api/ui#/jobs/sync")
    expect(page.locator(f"tr[data-key='{first['id']}']")).to_contain_text(re.compile("1 h 4[12] min.*Started"))


def test_chosen_jobs_are_replayed_by_keyboard_and_the_rest_dismissed(server, target, visit):
    target.answer("/a", *[Reply(500)] * 4, Reply())
    target.answer("/b", Reply(500))
    for name in "ab":
        create(server, name, http_job(f"{target.url}/{name}"))
        failed = run_until(server, name, times=3)
        server.post(f"/jobs/{name}/runs/{failed}/resubmit")
        server.wait_for_runs(name, 4, "Failed")
    page = visit()
    expect(tile(page, "Failed")).to_have_text("8")
    expect(tile(page, "Health")).to_have_text("Healthy")

    lose_replies(page, "**/resubmit")
    page.get_by_label("Select the failed runs of a").press("Space")
    page.get_by_role("button", name="Replay").press("Enter")
    # A run and its failed resubmission are one piece of work.
    page.get_by_role("dialog", name="Replay 3 runs of a?").get_by_role("button", name="Replay").press("Enter")
    expect(news(page)).to_have_text("Replayed 3 runs.")
    wait_for(lambda: server.collect("/runs?unresolved&prefix=a") == [])
    look_again(page)
    expect(listed(page)).to_have_text(["b"])

    page.get_by_label("Select all").check()
    press(page, "Dismiss")
    expect(page.get_by_role("dialog", name="Dismiss 4 runs of b?")).to_be_visible()
    newer = server.post("/jobs/b/run").json()["id"]
    wait_for(lambda: len(server.collect("/runs?unresolved")) == 5)
    confirm(page, "Dismiss")
    expect(tile(page, "Failed")).to_have_text("1")
    assert [run["id"] for run in server.collect("/runs?unresolved")] == [newer]
    assert (len(target.calls_to("/a")), len(target.calls_to("/b"))) == (7, 5)


def test_an_occurrence_that_failed_in_several_runs_is_replayed_once(server, target, visit):
    target.answer("/", *[Reply(500)] * 3, Reply())
    create(server, "job", http_job(f"{target.url}/", YEARLY))
    for count in (1, 2):
        server.post("/jobs/job/backfill", {"startTime": "2024-01-01T00:00:00Z", "endTime": "2025-01-01T00:00:00Z"})
        server.wait_for_runs("job", count, "Failed")
        wait_for(lambda: not server.get("/jobs/job").json()["backfilling"])
    server.post("/jobs/job/run")
    wait_for(lambda: len(server.collect("/runs?unresolved")) == 3)
    page = visit("#/jobs/job")
    press(page, "Replay")
    expect(page.get_by_role("dialog", name="Replay 2 runs of job?")).to_contain_text("does the same work: 1.")
    confirm(page, "Replay")
    wait_for(lambda: server.collect("/runs?unresolved") == [])
    assert len(target.calls) == 5


def test_an_open_tab_reads_a_long_list_seldom_and_says_how_old_it_is(server, target, visit):
    target.answer("/", Reply(500))
    create(server, "job", http_job(f"{target.url}/"))
    run_until(server, "job")
    [run] = wait_for(lambda: server.collect("/runs?unresolved"))
    page, reads, extra = visit("#/targets"), [], {}

    def long_list(route):
        reads.append(route)
        route.fulfill(json={"value": [run | {"id": str(each)} for each in range(500)], "complete": True, **extra})

    page.route("**/api/runs?*status=Failed*", long_list)
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".titled")).to_contain_text("As of")
    due = page.get_by_role("region", name="Due next")
    expect(due).to_be_visible()
    for name, wait, count in [("a", "01:00", 1), ("b", "05:00", 2)]:
        create(server, name, http_job(target.url, every(1, "Day", start=from_now(7200))))
        page.clock.fast_forward(wait)
        expect(due.get_by_role("link", name=name)).to_be_visible()
        assert len(reads) == count
    with page.expect_response("**/api/runs?*status=Failed*"):
        page.locator(".titled").get_by_role("button", name="Refresh").dispatch_event("click")

    # The failures of a job with a longer id hide this one's.
    run["job"] = "job2"
    extra["nextLink"] = f"{server.url}/api/runs?status=Failed"
    page.goto(f"{server.url}/api/ui#/jobs/job")
    expect(page.locator(".callout")).to_contain_text("Older runs may be unresolved")


def test_what_is_due_next_is_found_among_all_jobs(server, target, visit):
    hours = [20, 9, 19, 18, 17, 16, 15, 21, 22, 14, 3, 23, 13, 1, 12, 2]
    for number, hour in enumerate(hours):
        create(server, f"{number:02}-in-{hour}", http_job(target.url, every(1, "Day", start=from_now(hour * 3600))))
    page, asked = visit("#/targets"), []

    def in_short_pages(route):
        asked.append(route.request.url)
        route.continue_(url=route.request.url.replace("limit=100", "limit=3"))

    page.route("**/api/jobs?*", in_short_pages)
    page.get_by_role("link", name="Overview").click()
    expected = [f"{hours.index(hour):02}-in-{hour}" for hour in sorted(hours)[:6]]
    expect(page.get_by_role("region", name="Due next").get_by_role("link")).to_have_text(expected)
    assert len({re.search("dueBefore=[^&]*", url)[0] for url in asked}) > 2


def test_select_all_takes_what_is_not_listed_and_a_failure_leaves_the_rest_to_do(server, target, visit):
    target.answer("/", Reply(500))
    for name in "ab":
        create(server, name, http_job(f"{target.url}/"))
        run_until(server, name, times=2)
    page = visit("#/targets")
    # As if three runs were all that the overview reads.
    page.route("**/api/runs?limit=500*", lambda route: route.continue_(url=route.request.url.replace("=500", "=1")))
    page.get_by_role("link", name="Overview").click()
    expect(tile(page, "Failed")).to_have_text("3+")

    refusal = {"error": {"code": "Busy", "message": "It is busy.", "details": []}}
    page.route("**/jobs/a/runs/*/dismiss", lambda route: route.fulfill(status=429, json=refusal), times=1)
    page.get_by_label("Select all").check()
    press(page, "Dismiss")
    dialog = page.get_by_role("dialog", name="Dismiss 4 runs of 2 jobs?")
    press(dialog, "Dismiss")
    expect(dialog).to_contain_text("a: It is busy.Dismissed 2 runs. Still to do: 2 runs.")
    confirm(page, "Dismiss")
    assert server.collect("/runs?unresolved") == []


def test_retries_held_targets_next_runs_and_health_are_on_the_first_screen(server, target, visit):
    target.answer("/down", Reply(503))
    target.answer("/v1/sms", Reply(429, headers={"Retry-After": "600"}))
    for name, state in [("mail", "Paused"), ("sms", "Active"), ("well", "Active")]:
        server.put(f"/targets/{name}", {"baseUrl": f"{target.url}/v1", "state": state})
        job = http_job(f"/{name}", retry=SLOW_RETRY)
        job["actions"]["Call"]["inputs"]["target"] = name
        create(server, f"to-{name}", job)
        server.post(f"/jobs/to-{name}/run")
    create(server, "flaky", http_job(f"{target.url}/down", retry=SLOW_RETRY))
    server.post("/jobs/flaky/run")
    create(server, "a-later", http_job(target.url, every(5, "Hour")))
    create(server, "b-sooner", http_job(target.url, every(1, "Hour")))
    wait_for(lambda: server.collect("/runs?status=Retrying") and server.get("/targets/mail").json()["waiting"])
    wait_for(lambda: server.get("/targets/sms").json()["slowedTo"])

    page = visit()
    expect(page.get_by_role("region", name="Retrying")).to_contain_text(re.compile("flaky.*503.*Next attempt in"))
    expect(page.get_by_role("region", name="Due next").get_by_role("link")).to_have_text(["b-sooner", "a-later"])
    held = page.get_by_role("region", name="Targets held").get_by_role("listitem")
    expect(held).to_have_text([re.compile("mail Paused1 call in line"), re.compile("sms ThrottledSlowed to 10 a")])

    stalled = {"error": {"code": "QueueStalled", "message": "A reminder has been waiting.", "details": []}}
    page.route("**/api/health", lambda route: route.fulfill(status=503, json=stalled))
    look_again(page)
    expect(page.locator(".callout")).to_have_text("Tickless is not healthy. A reminder has been waiting.")
    expect(tile(page, "Health")).to_have_text("Failing")

    tile(page, "Targets held").click()
    press(page, "Pause well")
    expect(page.get_by_role("row", name="well")).to_contain_text("Paused")
    assert server.get("/targets/well").json()["state"] == "Paused"


def test_filters_lead_somewhere_and_the_way_back_keeps_them(server, target, visit):
    target.answer("/bad", Reply(500))
    job = http_job(f"{target.url}/bad", labels={"tenant": "42"})
    job["actions"]["Note"] = {"type": "Compose", "inputs": 1, "runAfter": {"Call": ["Failed"]}}
    create(server, "a:handled", job)
    create(server, "waits", WAITS | {"labels": {"tenant": "7"}})
    run_until(server, "a:handled", "Succeeded")
    run_until(server, "waits", "Running")

    page = visit("#/?prefix=wa&state=Paused")
    expect(page.locator(".empty p").first).to_have_text("No job has an id that starts with wa and is Paused.")
    page.get_by_role("link", name="Clear the filters").click()
    page.get_by_label("Filter by label").fill("no colon")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="That filter cannot be used")).to_be_visible()
    page.get_by_role("link", name="Clear the filters").click()
    page.get_by_role("link", name="tenant: 42").click()
    expect(listed(page)).to_have_text(["a:handled"])

    listed(page).click()
    page.get_by_label("Filter by status").select_option("Failed")
    page.get_by_role("link", name="Show the runs with a handled failure").click()
    listed(page).click()
    crumbs = page.get_by_role("navigation", name="Breadcrumb")
    crumbs.get_by_role("link", name="a:handled").click()
    expect(page.get_by_label("Filter by status")).to_have_value("Handled")
    crumbs.get_by_role("link", name="Jobs").click()
    expect(page.get_by_label("Filter by label")).to_have_value("tenant:42")

    page.goto(f"{server.url}/api/ui#/jobs/waits?status=Waiting")
    expect(page.locator(".runs .badge")).to_have_text(["Running"])


def test_an_unreadable_job_says_why_and_is_mended_in_the_editor(start_server, target, visit):
    server = start_server()
    for job_id in ("zone", "state"):
        create(server, job_id, http_job(target.url, YEARLY | {"timeZone": "Europe/Berlin"}))
    server.stop()
    with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop
        pool.submit(asyncio.run, damage(server.directory / ".tickless", ["zone", "state"])).result()
    server.start()

    page = visit("#/jobs", server.url)
    expect(page.locator(".jobs .badge")).to_have_text(["Unreadable"] * 2)
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".callout")).to_contain_text("cannot be read, so it does not run. tickless show says why.")
    for job_id in ("state", "zone"):
        page.goto(f"{server.url}/api/ui#/jobs/{job_id}")
        expect(page.get_by_role("heading", level=1)).to_have_text(job_id)
        expect(page.get_by_role("list", name="Notes")).to_contain_text("Replace it or delete it.")
        expect(page.locator(".title .buttons > *")).to_have_text(["Edit", "Delete"])
    page.get_by_role("link", name="Edit").click()
    expect(page.locator("#problems")).to_contain_text("Europe/Atlantis")
    page.get_by_label("Time zone").fill("Europe/Berlin")
    press(page, "Save")
    expect(page.locator(".badges")).to_have_text("Active")
