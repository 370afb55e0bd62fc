"""Steps that the tests of the page share."""

from playwright.sync_api import expect

YEARLY = {"type": "Cron", "expression": "0 9 29 2 *"}
WAITS = {
    "trigger": {"type": "Request"},
    "actions": {"Rest": {"type": "Wait", "inputs": {"interval": {"count": 1, "unit": "Day"}}}},
}


def http_job(uri, trigger=None, retry=None, **more):
    inputs = {"method": "POST", "uri": uri, "retryPolicy": retry or {"type": "none"}}
    return {"trigger": trigger or {"type": "Request"}, "actions": {"Call": {"type": "Http", "inputs": inputs}}, **more}


def run_until(server, job_id, status="Failed", times=1):
    """Runs the job so many times, and gives the last run's id once they all have that status."""
    ids = [server.post(f"/jobs/{job_id}/run").json()["id"] for _ in range(times)]
    server.wait_for_runs(job_id, times, status)
    return ids[-1]


def listed(page):
    return page.locator("tbody th > a")


def news(page):
    return page.locator("#news")


def look_again(page):
    """Refreshes the view now, as coming back to its tab does."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def lose_replies(page, url, method="POST", status=504, times=1):
    """The server acts on such requests, and the page gets a gateway's `status`, or with None no reply at all."""
    left = iter(range(times))

    def handle(route):
        if route.request.method != method or next(left, None) is None:
            return route.fallback()
        route.fetch()
        return route.fulfill(status=status, body="Gateway Timeout") if status else route.abort()

    page.route(url, handle)


def delay_request(page, url, method="POST"):
    """The page gets a gateway's 504 for the next such request. The result lets the server have it after all."""
    held = []

    def handle(route):
        request = route.request
        if held or request.method != method or "dryRun" in request.url + (request.post_data or ""):
            return route.fallback()
        held.append(request)
        return route.fulfill(status=504)

    page.route(url, handle)
    return lambda server: server.request(method, held[0].url, held[0].post_data_buffer)
