"""The template, host.json and their pages of the manual agree with the code."""

import json
import re
import shutil

import azure.functions as func
import pytest

from function_app import app
from scheduling import Scheduler
from scheduling.outbound.identities import Identities
from scheduling.runs.run import RunStatus
from scheduling.settings import MOST_QUEUES
from scheduling.storage import interface
from scheduling.storage.azure import connect
from scheduling.storage.tables import JOBS, TABLES
from tests.support.programs import ROOT
from tests.support.waiting import wait_for

HOST = json.loads((ROOT / "host.json").read_text())
SETTINGS_PAGE = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
CLIENT_IDS = {"app": "11111111-1111-1111-1111-111111111111", "jobs": "22222222-2222-2222-2222-222222222222"}
IDENTITIES = "/subscriptions/33333333-3333-3333-3333-333333333333/resourcegroups/rg/providers/microsoft.managedidentity"


@pytest.fixture(scope="module")
def build(bicep):
    return bicep("build", str(ROOT / "infra/main.bicep"), "--stdout")


@pytest.fixture(scope="module")
def template(build):
    return json.loads(build.stdout)


@pytest.fixture(scope="module")
def functions():
    """Each function's trigger, by name. The app can be indexed only once, so this asks its builders."""
    built = [builder._function for builder in app._function_builders]
    return {function.get_function_name(): function.get_trigger() for function in built}


def listed(template):
    """Bicep gives a list or, for a file that imports functions, an object."""
    return template["resources"].values() if isinstance(template["resources"], dict) else template["resources"]


def module(template, name):
    return next(each for each in listed(template) if each["name"] == name)["properties"]


def resources(template, kind):
    for each in listed(template):
        if each["type"] == kind:
            yield each
        if inner := each.get("properties", {}).get("template") if isinstance(each.get("properties"), dict) else None:
            yield from resources(inner, kind)


def deployed(expression):
    """The value that a setting would have, with made-up outputs of the modules."""
    if found := re.search(r"outputs\.endpoints\.value\.(\w+)]", expression):
        return f"https://account.{found[1]}.core.windows.net/"
    if found := re.search(r"outputs\.(app|jobs)\.value\.(clientId|id)]", expression):
        return CLIENT_IDS[found[1]] if found[2] == "clientId" else f"{IDENTITIES}/userassignedidentities/{found[1]}"
    return expression


@pytest.fixture(scope="module")
def settings(template):
    written = module(template, "settings")["parameters"]["settings"]["value"]
    return {name: deployed(value) for name, value in written.items()}


def settings_in_code():
    sources = [
        path
        for path in (ROOT / "scheduling").rglob("*.py")
        if not {"backup", "cli", "client", "importer"} & set(path.relative_to(ROOT).parts)
    ]
    return {name for path in sources for name in re.findall(r"\bTICKLESS_[A-Z_]+", path.read_text(encoding="utf-8"))}


def leaves(value, path=""):
    for key, each in value.items():
        if isinstance(each, dict):
            yield from leaves(each, f"{path}{key}.")
        else:
            yield f"{path}{key}", each


def test_the_template_builds_without_a_warning(build):
    assert (build.returncode, build.stderr) == (0, "")


def test_it_creates_the_tables_that_the_code_uses(template):
    names = module(template, "storage")["template"]["variables"]
    assert set(names["tableNames"]) == {schema.name for schema in TABLES}


def test_it_creates_each_queue_and_keeps_its_function_ready(template, bicep, tmp_path, monkeypatch):
    shutil.copy(ROOT / "infra/modules/names.bicep", tmp_path)
    (tmp_path / "takes.bicep").write_text("param names object\noutput names object = names\n")
    (tmp_path / "gives.bicepparam").write_text(
        "using 'takes.bicep'\nimport { queueNames, readyGroups } from 'names.bicep'\n"
        "param names = { queues: queueNames(3), ready: readyGroups('Wake', 3, 2), none: readyGroups('wake', 3, 0) }\n"
    )
    built = bicep("build-params", str(tmp_path / "gives.bicepparam"), "--stdout")
    names = json.loads(json.loads(built.stdout)["parametersJson"])["parameters"]["names"]["value"]
    monkeypatch.setenv("TICKLESS_QUEUES", "3")
    (tmp_path / "host.json").write_text("{}")
    Scheduler(own := func.FunctionApp(), host_json=tmp_path / "host.json")
    triggers = {each.get_function_name(): each.get_trigger() for each in own.get_functions()}
    queues = {name: trigger.queue_name for name, trigger in triggers.items() if trigger.type == "queueTrigger"}
    assert list(queues) == ["wake", "rescue", "wake2", "rescue2", "wake3", "rescue3"]
    assert names["queues"] == list(queues.values())
    assert names["queues"][:2] == [interface.QUEUE, interface.POISON_QUEUE]
    assert names["ready"] == [{"name": f"function:{name}", "instanceCount": 2} for name in list(queues)[::2]]
    assert names["none"] == []
    assert template["parameters"]["queueFunction"]["defaultValue"] == "wake"
    assert template["parameters"]["queues"]["maxValue"] == MOST_QUEUES


async def test_the_code_accepts_the_templates_storage_settings(settings, functions, monkeypatch, target):
    monkeypatch.setenv("IDENTITY_ENDPOINT", target.url)
    monkeypatch.setenv("IDENTITY_HEADER", "from the platform")
    storage = connect(settings)
    await storage.close()
    assert storage.queue._client.url == f"https://account.queue.core.windows.net/{interface.QUEUE}"
    assert storage.table(JOBS)._client.url == "https://account.table.core.windows.net"
    [connection] = [trigger.connection for trigger in functions.values() if trigger.type == "queueTrigger"]
    assert settings[f"{connection}__clientId"] == CLIENT_IDS["app"]


def test_jobs_get_their_own_identity_and_know_both_names_of_the_apps(settings):
    identities = Identities.read(settings)
    assert identities.jobs == CLIENT_IDS["jobs"]
    assert identities.apps == {CLIENT_IDS["app"], f"{IDENTITIES}/userassignedidentities/app"}


def test_only_the_apps_identity_is_given_roles(template):
    assigned = list(resources(template, "Microsoft.Authorization/roleAssignments"))
    assert {each["properties"]["principalId"] for each in assigned} == {"[parameters('appPrincipalId')]"}
    for name in ("storage", "logs"):
        assert module(template, name)["parameters"]["appPrincipalId"]["value"].endswith(
            "outputs.app.value.principalId]"
        )


def test_storage_takes_no_shared_key_and_no_plain_http(template):
    [account] = resources(template, "Microsoft.Storage/storageAccounts")
    assert account["properties"]["allowSharedKeyAccess"] is False
    assert account["properties"]["supportsHttpsTrafficOnly"] is True


def test_the_users_settings_are_read_before_they_are_written_and_stay_secret(template):
    [site] = resources(template, "Microsoft.Web/sites")
    assert "siteConfig" not in site["properties"]
    write = module(module(template, "settings")["template"], "write-settings")
    assert re.fullmatch(
        r"\[union\(list\(.*'appsettings'.*, parameters\('settings'\)\)]", write["parameters"]["settings"]["value"]
    )
    assert write["template"]["parameters"]["settings"]["type"].lower() == "secureobject"


def test_azd_finds_the_site_by_its_service_name(template):
    [site] = resources(template, "Microsoft.Web/sites")
    [service] = re.findall(r"^services:\n  (\w+):", (ROOT / "azure.yaml").read_text(), re.MULTILINE)
    assert f"'azd-service-name', '{service}'" in site["tags"]


def test_azd_can_set_every_parameter_and_has_the_same_defaults(template):
    given = json.loads((ROOT / "infra/main.parameters.json").read_text())["parameters"]
    assert given.keys() == template["parameters"].keys()
    for name, parameter in template["parameters"].items():
        variable, _, default = given[name]["value"].strip("${}").partition("=")
        assert default == json.dumps(parameter.get("defaultValue", "")).strip('"')
        assert f"| `{name}` | `{variable}` | {f'`{default}`' if default else 'none'} |" in SETTINGS_PAGE


def test_alerts_ask_for_fields_and_values_that_the_app_logs(template, start_server):
    server = start_server(options=["--json"])
    server.put("/jobs/heartbeat", (ROOT / "infra/heartbeat.json").read_bytes())
    server.wait_for_runs("heartbeat")
    records = [json.loads(line) for line in wait_for(lambda: re.findall(r'^\{.*"event": ?"run".*', server.log, re.M))]
    variables = module(template, "alerts")["template"]["variables"]
    queries = {rule["name"]: variables["runs"] + rule["query"] for rule in variables["rules"]}
    asked = dict(re.findall(r'(\w+)\)? == \\?"(\w+)', queries["stalled-queue"]))
    assert asked == {name: records[0][name] for name in ("event", "job", "status")}
    everything = "".join(queries.values()) + (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\be\.(\w+)", everything)) <= records[0].keys()
    assert set(re.findall(r'status\) == "(\w+)', everything)) <= set(RunStatus)


def test_the_template_sets_only_settings_that_the_code_reads_and_the_manual_has_all(settings):
    assert {name for name in settings if name.startswith("TICKLESS_")} <= settings_in_code()
    assert [name for name in settings.keys() | settings_in_code() if f"`{name}" not in SETTINGS_PAGE] == []


def test_the_manual_gives_every_value_of_host_json():
    for path, value in leaves(HOST):
        path = re.sub(r"wake\d", "wake", path)
        shown = value if isinstance(value, str) else json.dumps(value)
        assert re.search(
            rf"\| `(\S*\.)?{re.escape(path.rpartition('.')[2])}` \| `{re.escape(shown)}` \|", SETTINGS_PAGE
        ), path


def test_run_events_are_neither_filtered_nor_sampled(functions):
    levels = HOST["logging"]["logLevel"]
    verbose = {category.split(".")[1].lower() for category, level in levels.items() if level == "Information"}
    wakes = {interface.numbered("wake", number) for number in range(1, MOST_QUEUES + 1)}
    assert {*wakes, "jobs"} <= verbose <= {*wakes, *(name.lower() for name in functions)}
    assert HOST["logging"]["applicationInsights"]["samplingSettings"]["isEnabled"] is False


def test_the_update_strategy_reaches_the_site(template):
    [site] = resources(template, "Microsoft.Web/sites")
    given = "[parameters('updateStrategy')]"
    assert site["properties"]["functionAppConfig"]["siteUpdateStrategy"] == {"type": given}
    assert module(template, "app")["parameters"]["updateStrategy"] == {"value": given}
    assert site["apiVersion"] >= "2023-12-01"


def test_the_template_takes_the_rolling_update_that_the_manual_sets(bicep, tmp_path):
    manual = (ROOT / "docs/deploying.md").read_text(encoding="utf-8")
    [strategy] = re.findall(r"azd env set UPDATE_STRATEGY (\w+)", manual)
    shutil.copytree(ROOT / "infra", tmp_path, dirs_exist_ok=True)
    (tmp_path / "rolling.bicepparam").write_text(
        "using 'main.bicep'\nparam environmentName = 'test'\nparam location = 'westeurope'\n"
        f"param updateStrategy = '{strategy}'\n"
    )
    built = bicep("build-params", str(tmp_path / "rolling.bicepparam"), "--stdout")
    assert built.returncode == 0, built.stderr  # Bicep refuses a value that the template does not allow
    given = json.loads(json.loads(built.stdout)["parametersJson"])["parameters"]
    assert given["updateStrategy"] == {"value": "RollingUpdate"}
