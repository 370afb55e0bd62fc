import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduling.document.reading import read_document
from scheduling.importer.conversion import convert
from scheduling.importer.workflows import find_workflows
from scheduling.model.errors import InvalidInput
from tests.support.command import every, job, tickless, write

CUTOVER = datetime(2027, 6, 1, tzinfo=UTC)
DAILY = every("Day", startTime="2020-01-01T06:00:00Z")
CALL = job(None)["actions"]
CONNECTOR = {"Mail": {"type": "ServiceProvider", "inputs": {"parameters": {"to": "@parameters('to')"}}}}


def definition(trigger=DAILY, actions=CALL, **more):
    return {"triggers": {"Timer": trigger}, "actions": actions, **more}


def template(body, parameters=None, **properties):
    resource = {"type": "Microsoft.Logic/workflows", "name": "flow", "properties": {"definition": body, **properties}}
    return {"parameters": parameters or {}, "resources": [resource]}


def converted(data, **given):
    [only] = [job for workflow in find_workflows(data, "flow", given) for job in convert(workflow, CUTOVER)]
    return only


@pytest.mark.parametrize(
    "data",
    [
        definition(),
        {"definition": definition(), "kind": "Stateful"},
        {"definition": definition(), "parameters": {"$connections": {"value": {}}}},
        {"value": [{"name": "flow", "properties": {"state": "Enabled", "definition": definition()}}]},
        template(definition(DAILY | {"evaluatedRecurrence": DAILY["recurrence"]}, staticResults={"A": {}})),
    ],
)
def test_every_form_of_a_workflow_gives_the_same_job(data):
    options = {"runOnCreate": False, "notBefore": "2027-06-01T00:00:00Z"}
    assert converted(data).document == {"trigger": DAILY, "options": options, "actions": CALL}


@pytest.mark.parametrize("state", ["Disabled", "Suspended", "[parameters('unknown')]"])
def test_a_workflow_that_may_not_be_running_is_paused(state):
    assert converted(template(definition(), state=state)).document["state"] == "Paused"


def test_parameters_come_from_the_user_then_the_resource_then_the_default():
    trigger = every("@parameters('unit')", "@parameters('n')", timeZone="@{parameters('zone')}")
    defaults = {"unit": "Day", "n": 1, "zone": "UTC"}
    declared = {name: {"defaultValue": value} for name, value in defaults.items()}
    data = template(definition(trigger, parameters=declared), parameters={"n": {"type": "int", "defaultValue": 2}})
    data["resources"][0]["properties"]["parameters"] = {"N": {"value": "[add(parameters('n'), 1)]"}}
    assert converted(data).document["trigger"] == every("Day", 3, timeZone="UTC")
    assert converted(data, n=5, zone="Europe/Oslo").document["trigger"] == every("Day", 6, timeZone="Europe/Oslo")


def test_a_schedule_that_needs_an_unknown_value_fails_and_names_it():
    imported = converted(template(definition(every("Day", "[parameters('days')]"))))
    assert (imported.outcome, imported.document) == ("failed", None)
    assert "parameters('days')" in imported.reasons[0]


def test_an_export_falls_back_on_the_recurrence_that_azure_worked_out():
    trigger = every("Day", startTime="@{utcNow()}") | {"evaluatedRecurrence": DAILY["recurrence"]}
    assert converted(definition(trigger)).document["trigger"] == DAILY


def test_a_start_at_the_time_of_deployment_is_not_passed_off_as_fixed():
    parameters = {"base": {"type": "string", "defaultValue": "[utcNow('u')]"}}
    trigger = every("Day", startTime="[dateTimeAdd(parameters('base'), 'PT1H')]")
    imported = converted(template(definition(trigger), parameters))
    assert imported.document["trigger"] == every("Day") and imported.timed_by_creation


@pytest.mark.parametrize(
    ("trigger", "timed"),
    [
        (DAILY, False),
        (every("Hour"), True),
        (every("Day", schedule={"hours": [8]}), True),
        (every("Day", schedule={"hours": [8], "minutes": [0]}), False),
        (every("Day", 2, schedule={"hours": [8], "minutes": [0]}), True),
        (every("Week", schedule={"hours": [8], "minutes": [0]}), True),
        (every("Week", schedule={"hours": [8], "minutes": [0], "weekDays": ["Monday"]}), False),
    ],
)
def test_it_says_whose_timing_depends_on_creation(trigger, timed):
    assert converted(definition(trigger)).timed_by_creation is timed


@pytest.mark.parametrize(
    ("trigger", "schedule"),
    [
        (every("Day"), "Every day, at times that depend on when the job is created"),
        (every("Week", 2, schedule={"hours": [8]}), "Every 2 weeks, at times that depend on when the job is created"),
        (every("Hour"), "Every hour"),
    ],
)
def test_a_schedule_without_a_start_is_not_described_by_the_cut_over(trigger, schedule):
    assert converted(definition(trigger)).schedule == schedule


def test_runs_before_the_cutover_come_off_the_count():
    def counted(count):
        return converted(definition(every("Month", startTime="2027-01-01T00:00:00Z", count=count)))

    assert counted(9).document["trigger"]["recurrence"]["count"] == 4
    assert counted(5).outcome == "leftOut"


def test_a_workflow_with_a_built_in_connector_becomes_a_paused_job_that_calls_it():
    imported = converted(definition(every("Hour", kind="SlidingWindow"), CONNECTOR))
    assert read_document(imported.document).state == "Paused"
    assert "windowStartTime" in imported.document["actions"]["Call_workflow"]["inputs"]["body"]
    assert "Mail" in imported.reasons[0] and "Request trigger" in imported.steps[0]


@pytest.mark.parametrize("trigger", [{"type": "Request"}, every("Minute", 3, "ApiConnection")])
def test_a_workflow_that_answers_events_is_left_out(trigger):
    assert converted(definition(trigger)).outcome == "leftOut"


def test_each_schedule_of_a_workflow_is_a_job():
    [workflow] = find_workflows({"triggers": {"A": DAILY, "B": every("Week")}, "actions": CALL}, "flow", {})
    assert [each.name for each in convert(workflow, CUTOVER)] == ["flow-A", "flow-B"]


def test_variables_and_app_settings_are_carried_over():
    actions = {
        "It's set": {"type": "InitializeVariable", "inputs": {"variables": [{"name": "Path", "type": "string"}]}},
        "Call": {
            "type": "Http",
            "inputs": {"method": "GET", "uri": "@{appsetting('site-url')}/@{variables('path')}"},
            "runAfter": {"It's set": ["Succeeded"]},
            "trackedProperties": {"a": 1},
        },
    }
    imported = converted(definition(actions=actions))
    uri = "@{appsetting('TICKLESS_SECRET_site_url')}/@{variables('path')}"
    assert imported.document["actions"]["Call"]["inputs"]["uri"] == uri
    assert "TICKLESS_SECRET_site_url" in imported.steps[0]


def test_what_only_azure_knows_is_left_to_fill_in():
    authentication = {"type": "ManagedServiceIdentity", "audience": "api://x", "identity": "[resourceId('a', 'b')]"}
    inputs = {"method": "GET", "uri": "[reference('site').url]", "authentication": authentication}
    imported = converted(template(definition(actions={"Call": {"type": "Http", "inputs": inputs}})))
    assert imported.outcome == "converted"
    assert "reference('site').url" in imported.steps[0] and "resourceId" in imported.steps[1]


MAIL = {"host": {"connection": {"name": "@parameters('$connections')['mail']"}}, "method": "get", "path": "/[x()]"}
NESTED = {
    "type": "Foreach",
    "foreach": "@split(workflow().id, '/')",
    "actions": {
        "Mail": {"type": "ApiConnection", "inputs": MAIL, "runtimeConfiguration": {"contentTransfer": {}}},
        "Child": {"type": "Function", "inputs": {"function": {"id": "[resourceId('a')]"}}},
    },
}
JUNK = st.sampled_from([None, 1, True, "", "x", "[x()]", "@parameters('x')", "@{", [], [1], [{}], {}, {"a": 1}])


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.data())
def test_a_damaged_template_gives_a_report_or_a_refusal_never_a_crash(data):
    variable = {"type": "InitializeVariable", "inputs": {"variables": [{"name": "v", "type": "string"}]}}
    body = definition(
        every("Day", "@parameters('x')", count=9999, startTime="2020-01-01T00:00:00Z"),
        CALL | {"V": variable, "Each": NESTED},
    )
    body["parameters"] = {"x": {"type": "Int", "defaultValue": "[parameters('n')]"}}
    damaged = json.loads(json.dumps(template(body, {"n": {"type": "int", "defaultValue": 1}}, state="Enabled")))
    holder, key = data.draw(st.sampled_from(list(places(damaged))))
    holder[key] = data.draw(JUNK)
    try:
        jobs = [job for workflow in find_workflows(damaged, "flow", {}) for job in convert(workflow, CUTOVER)]
    except InvalidInput as refusal:
        assert str(refusal)
    else:
        assert all(job.document or job.reasons for job in jobs)


def test_an_edited_file_or_another_workflows_is_never_overwritten_unasked(tmp_path):
    source, out = write(tmp_path / "one/flow.json", template(definition())), tmp_path / "jobs"
    assert tickless("import", source, "--out", out).code == 0
    assert tickless("import", source, "--out", out, "--cutover", "2070-01-01").code == 0
    assert tickless("import", write(tmp_path / "two/flow.json", template(definition())), "--out", out).code == 1

    file = out / "flow.json"
    file.write_text(file.read_text().replace("POST", "PUT"))
    assert tickless("import", source, "--out", out).code == 1
    assert "PUT" in file.read_text()
    assert tickless("import", source, "--out", out, answer="y\n").code == 0
    assert "PUT" not in file.read_text()


def test_a_standard_apps_workflow_takes_its_folders_name_and_the_apps_files(tmp_path):
    source = write(
        tmp_path / "Nightly load/workflow.json", {"definition": definition(every("Day", "@parameters('n')"))}
    )
    parameters = write(tmp_path / "parameters.json", {"n": {"type": "String", "value": "@appsetting('DAYS')"}})
    local = write(tmp_path / "local.settings.json", {"IsEncrypted": False, "Values": {"DAYS": "3"}})
    report = tickless("import", source, "-o", tmp_path, "-p", parameters, "-p", local, "--json").json()
    assert report["workflows"][0]["schedule"].startswith("Every 3 days")
    assert tickless("preview", tmp_path / "Nightly-load.json").code == 0
    assert "no parameter 'typo'" in tickless("import", source, "-o", tmp_path, "-p", "typo=1").err


def test_a_job_that_calls_its_workflow_cannot_be_made_active_without_the_url(tmp_path):
    document = converted(definition(actions=CONNECTOR)).document | {"state": "Active"}
    assert "workflow's URL" in tickless("apply", write(tmp_path / "flow.json", document), "--url", "127.0.0.1:1").err
