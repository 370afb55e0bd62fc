"""A run as a tree."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.documents import http
from tests.support.live import create
from tests.support.page import WAITS, http_job, look_again, press, run_until
from tests.support.target import Reply

pytestmark = pytest.mark.browser
pytest_plugins = ["tests.support.browser"]


@pytest.fixture
def server(api):
    return api


def step(page, path):
    return page.locator(f'.step[data-key="{path}"]')


def line(page, path):
    return step(page, path).locator(".line").first


def compose(value):
    return {"type": "Compose", "inputs": value}


def test_a_loop_of_5000_items_is_a_small_tree_that_leads_to_its_first_failure(server, target, visit):
    for item in (1207, 4001):
        target.answer(f"/{item}", Reply(422, b"no address " * 200))
    overdue = {
        "type": "If",
        "expression": "@contains(createArray(1207, 4001), item())",
        "actions": {"Send": http(f"{target.url}/@{{item()}}", retryPolicy={"type": "none"})},
    }
    each = {"type": "Foreach", "foreach": "@range(0, 5000)", "actions": {"Overdue": overdue}}
    create(server, "job", http_job(target.url) | {"actions": {"Each": each}})
    run = run_until(server, "job")
    server.put("/jobs/job", WAITS)  # The tree is of the definition that ran.

    page = visit(f"#/jobs/job/runs/{run}")
    expect(line(page, "Each")).to_contain_text("Foreach5,000 items")
    expect(page.locator(".tallies")).to_contain_text(
        re.compile("Overdue4,998 succeeded2 failedSend4,998 skipped2 failed")
    )
    assert page.locator("main *").count() < 300

    line(page, "Each").press("Enter")
    with page.expect_response(f"**/runs/{run}") as refreshed:
        look_again(page)
    refreshed.value.finished()
    expect(step(page, "Each[1207]")).to_be_hidden()
    press(page, "First failure")
    expect(line(page, "Each[1207]/Send")).to_be_focused()
    failure = step(page, "Each[1207]/Overdue").locator(step(page, "Each[1207]/Send"))
    expect(failure.locator("figure")).to_have_text(re.compile("^Reply, cut shortno address.*…$"))


def test_branches_say_which_was_taken_and_a_full_history_shows_the_data(server, visit):
    cases = {name: {"case": name.lower(), "actions": {f"Do{name}": compose(name)}} for name in ("A", "B")}
    actions = {
        "Route": {"type": "Switch", "expression": "b", "cases": cases},
        "Empty": {"type": "If", "expression": "@equals(1, 2)", "actions": {"Never": compose(1)}},
        "Broken": {"type": "If", "expression": "@equals(1, int(triggerBody()))", "actions": {"Nor": compose(1)}},
    }
    create(server, "job", WAITS | {"actions": actions, "options": {"history": "Full"}})
    page = visit(f"#/jobs/job/runs/{run_until(server, 'job')}")

    expect(line(page, "Route")).to_contain_text("Branch: B")
    expect(line(page, "Route/A")).to_have_text("Branch ANot taken")
    expect(line(page, "Route/B")).to_have_text("Branch BTaken")
    expect(line(page, "Empty")).to_contain_text("Branch: false")
    expect(line(page, "Broken")).to_have_text(re.compile("^BrokenIf(?!.*Branch).*Failed"))
    line(page, "DoB").click()
    expect(step(page, "DoB").locator("figure:visible")).to_have_text(['Inputs"B"', 'Outputs"B"'])


def test_a_loop_under_way_says_how_far_it_has_come(server, visit):
    each = {"type": "Foreach", "foreach": "@range(0, 5000)", "actions": WAITS["actions"]}
    create(server, "job", WAITS | {"actions": {"Each": each}})
    page = visit(f"#/jobs/job/runs/{run_until(server, 'job', 'Running')}")
    expect(line(page, "Each")).to_contain_text("20 items begun")
    expect(line(page, "Each[19]")).to_contain_text("Waiting")
