"""What the page says about a command is what happened."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.live import create
from tests.support.page import (
    WAITS,
    YEARLY,
    confirm,
    delay_request,
    http_job,
    look_again,
    lose_replies,
    news,
    press,
    run_until,
)
from tests.support.target import Reply

pytestmark = pytest.mark.browser
pytest_plugins = ["tests.support.browser"]


@pytest.fixture
def server(api):
    return api


def test_after_a_lost_reply_the_state_is_read_again(server, target, visit):
    create(server, "job", http_job(target.url, YEARLY))
    page = visit("#/jobs/job")

    lose_replies(page, "**/pause", status=None)
    press(page, "Pause")
    expect(news(page)).to_have_text("job is paused.")

    page.route("**/resume", lambda route: route.fulfill(status=504))
    press(page, "Resume")
    expect(news(page)).to_contain_text("The change is not there now, but it may still arrive.")

    lose_replies(page, "**/run")
    press(page, "Run now")
    confirm(page, "Run")
    expect(news(page)).to_contain_text(re.compile("The run (was accepted|has ended: it is Succeeded)"))
    assert len(server.collect("/jobs/job/runs")) == 1

    lose_replies(page, "**/jobs/job", "DELETE")
    press(page, "Delete")
    confirm(page, "Delete")
    expect(news(page)).to_have_text("job was deleted.")


def test_a_second_press_does_not_repeat_a_request_that_arrived_late(server, target, visit):
    target.answer("/", Reply(500))
    create(server, "job", http_job(f"{target.url}/", YEARLY))
    run_until(server, "job")
    page = visit("#/jobs/job")

    def press_twice(name, url, failures):
        arrive = delay_request(page, url)
        press(page.get_by_role("dialog"), name)
        expect(page.get_by_role("dialog")).to_contain_text("may still arrive")
        assert arrive(server).status == 202
        server.wait_for_runs("job", failures, "Failed")
        confirm(page, name)
        assert len(server.collect("/jobs/job/runs")) == failures

    press(page, "Replay")
    press_twice("Replay", "**/resubmit", 2)
    press(page, "Backfill…")
    page.get_by_label("From").fill("2024-01-01T00:00")
    page.get_by_label("Up to").fill("2025-01-01T00:00")
    press(page, "Count them")
    press_twice("Backfill", "**/backfill", 3)
    assert not server.get("/jobs/job").json()["backfilling"]


def test_a_request_that_starts_nothing_says_so(server, target, visit):
    limits = {"runtimeConfiguration": {"concurrency": {"runs": 1, "maximumWaitingRuns": 0}}}
    create(server, "full", WAITS | {"trigger": {"type": "Request", **limits}})
    run_until(server, "full", "Running")
    page = visit("#/jobs/full")
    press(page, "Run now")
    confirm(page, "Run")
    expect(news(page)).to_contain_text(
        "Nothing will run. The job is at its concurrency limit: 1 running and 0 waiting."
    )

    target.answer("/", Reply(500), Reply())
    create(server, "mended", http_job(f"{target.url}/"))
    failed = run_until(server, "mended")
    page.goto(f"{server.url}/api/ui#/jobs/mended/runs/{failed}")
    resubmit = page.get_by_role("button", name="Resubmit the run")
    resubmit.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    server.post(f"/jobs/mended/runs/{failed}/resubmit")  # someone else is first
    server.wait_for_runs("mended")
    confirm(page, "Resubmit")
    expect(news(page)).to_contain_text("Nothing will run. An earlier resubmission has succeeded.")
    page.reload()
    resubmit.click()
    expect(news(page)).to_contain_text("Nothing will run. An earlier resubmission has succeeded.")
    assert len(target.calls) == 2


def test_pausing_a_job_that_is_retrying_offers_to_cancel_its_runs(server, target, visit):
    target.answer("/", Reply(503))
    create(server, "job", http_job(f"{target.url}/", retry={"type": "fixed", "count": 6, "interval": "PT10M"}))
    run_until(server, "job", "Running", times=2)
    page = visit("#/jobs/job")
    press(page, "Pause")
    expect(news(page)).to_have_text("job is paused, with 2 runs still under way.")
    expect(page.locator(".callout")).to_contain_text("their calls and retries go on")
    press(page, "Cancel runs")
    confirm(page, "Cancel the runs")
    expect(page.locator(".callout")).to_have_count(0)
    assert [run["status"] for run in server.collect("/jobs/job/runs")] == ["Cancelled"] * 2


def test_a_window_job_warns_before_an_extra_run_and_offers_a_window(server, target, visit):
    trigger = {"type": "SlidingWindow", "recurrence": {"frequency": "Day", "interval": 1}}
    create(server, "job", http_job(target.url, trigger, state="Paused"))
    page = visit("#/jobs/job")
    press(page, "Run now")
    expect(page.get_by_role("dialog")).to_contain_text("An extra run has no window.")
    press(page, "Choose a window…")
    page.get_by_label("From").fill("2026-01-10T00:00")
    page.get_by_label("Up to").fill("2026-01-10T00:00")
    press(page, "Count them")
    expect(page.get_by_role("dialog")).to_contain_text("That period has no past window.")
    page.get_by_label("Up to").fill("2026-01-12T00:00")
    press(page, "Count them")
    expect(page.get_by_role("dialog", name="Run 2 windows?")).to_be_visible()
    assert target.calls == []

    lose_replies(page, "**/backfill")
    confirm(page, "Backfill")
    expect(news(page)).to_have_text("The backfill of 2 windows was accepted.")
    server.wait_for_runs("job", 2)
    first, second = (datetime.fromisoformat(call.headers["x-tickless-window-start"]) for call in target.calls)
    assert (
        datetime(2026, 1, 9, 23, tzinfo=UTC)
        <= first
        == second - timedelta(days=1)
        < datetime(2026, 1, 10, 23, tzinfo=UTC)
    )


def test_a_backfill_under_way_is_shown_and_stopped(server, visit):
    create(server, "job", WAITS | {"trigger": YEARLY})
    server.post("/jobs/job/backfill", {"startTime": "2012-01-01T00:00:00Z", "endTime": "2025-01-01T00:00:00Z"})
    page = visit("#/jobs/job")
    press(page, "Stop it")
    confirm(page, "Stop")
    expect(page.locator(".callout")).to_have_count(0)
    server.wait_for_runs("job", status="Cancelled")


def test_skips_and_pauses_are_made_and_stand_among_the_runs_in_the_history(server, target, visit):
    create(server, "job", http_job(target.url, YEARLY))
    run_until(server, "job", "Succeeded")
    server.put("/jobs/job", http_job(target.url, YEARLY, description="New"))
    coming = server.get("/jobs/job").json()["nextScheduledTime"]
    page = visit("#/jobs/job")

    press(page, "Skip")
    confirm(page, "Skip it")
    assert server.get("/jobs/job").json()["skippedTime"] == coming
    press(page, "Undo skip")
    expect(news(page)).to_contain_text("The next run of job is at Feb 29")

    year = datetime.now(UTC).year + 1
    press(page, "Pause until…")
    page.get_by_label("Time to resume").fill(f"{year}-07-01T09:30")
    page.get_by_label("Reason").fill("Moving house")
    confirm(page, "Pause")
    job = server.get("/jobs/job").json()
    assert (job["pausedUntil"], job["pauseReason"]) == (f"{year}-07-01T07:30:00Z", "Moving house")

    rows = [
        "Paused until Jul 1.*: Moving",
        "No longer",
        "Set to skip",
        "Edited description",
        "Succeeded",
        "Created",
    ]
    expect(page.locator(".runs tbody tr")).to_have_text([re.compile(row) for row in rows])
    page.get_by_label("Filter by status").select_option("Changes")
    expect(page.locator(".runs tbody tr")).to_have_count(5)


def test_a_declared_job_says_so_and_offers_no_edit(server, target, visit):
    create(server, "job", http_job(target.url))
    page = visit("#/jobs/job")
    expect(page.get_by_role("button", name="Delete")).to_be_visible()
    declared = server.get("/jobs/job").json() | {"declared": True}
    page.route("**/api/jobs/job", lambda route: route.fulfill(json=declared))
    look_again(page)
    expect(page.locator(".badges")).to_contain_text("Declared in code")
    expect(page.locator(".title .buttons > *")).to_have_text(["Run now", "Pause", "Definition"])


def test_a_duration_keeps_the_digits_that_tell_it_from_another(visit):
    minute, hour = 60_000, 3_600_000
    expected = {
        501: "501 ms",
        9_990: "10 s",
        59_600: "1 min",
        106_000: "1 min 46 s",
        3_590_000: "1 h",
        90 * minute: "1 h 30 min",
        149 * minute: "2 h 29 min",
        14 * hour + 20 * minute: "14 h",
        36 * hour: "1 day 12 h",
        400 * 24 * hour: "1 year 35 days",
    }
    script = "async all => all.map((await import('/api/ui/format.js')).duration)"
    assert visit().evaluate(script, list(expected)) == list(expected.values())
