"""The code in the manual, as it is written there."""

import json
import re
import sys
from textwrap import dedent
from types import ModuleType

import pytest

from scheduling.scaffold.files import FUNCTION_APP
from scheduling.testing import Sandbox
from tests.support.programs import ROOT


def blocks(page):
    found = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    return [dedent(block) for block in found]


def module(code):
    exec(code, vars(loaded := ModuleType("function_app")))
    return loaded


def test_the_manuals_test_passes_on_the_manuals_app(monkeypatch, capsys):
    [app], [test] = blocks("docs/how-to/remind-each-customer.md"), blocks("docs/how-to/test-a-task.md")
    monkeypatch.setitem(sys.modules, "function_app", module(app))
    module(test).test_a_reminder_comes_after_14_days(capsys)


@pytest.mark.parametrize(
    ("page", "number", "hour"),
    [
        ("README.md", 0, "01"),
        ("docs/how-to/schedule-a-function.md", 0, "01"),
        ("docs/how-to/move-a-timer-trigger.md", 1, "02"),
    ],
)
def test_a_declared_task_runs_each_night(page, number, hour):
    with Sandbox(module(blocks(page)[number]).scheduler) as sandbox:
        sandbox.advance_sync(days=2)
        runs = [(run["scheduledTime"], run["status"]) for run in sandbox.runs("close_day")]
    assert runs == [(f"2027-01-0{day}T{hour}:00:00Z", "Succeeded") for day in (4, 5)]


@pytest.mark.parametrize("page", ["README.md", "docs/quickstart.md"])
def test_a_new_app_accepts_the_first_job(page):
    [(path, body)] = re.findall(r"curl -X PUT \S+/api/(\S+) -d '(.*?)'", (ROOT / page).read_text("utf-8"), re.DOTALL)
    with Sandbox(module(FUNCTION_APP).scheduler) as sandbox:
        sandbox.request("PUT", path, json.loads(body))
        assert list(sandbox.job(path.removeprefix("jobs/"))["actions"]) == ["Ping"]
