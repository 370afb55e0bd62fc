"""The files of a new app. Those that the repository has too are made from its own."""

import json

from scheduling.local.template import PACKAGE, TEMPLATE
from scheduling.scaffold.wheel import files_at, requirements_in

FUNCTION_APP = '''import logging

import azure.functions as func

from scheduling import Run, Scheduler

app = func.FunctionApp()
scheduler = Scheduler(app)


@scheduler.task(cron="* * * * *", time_zone="UTC")
def hello(run: Run) -> None:
    """Runs every minute. Put your own work here."""
    logging.info("Hello from the run for %s.", run.scheduled_time)
'''

_NOT_COMMITTED = (".tickless/", "local.settings.json", ".azure/", ".python_packages/", ".venv/", "__pycache__/")
_BACKUPS = "*.backup"
# The .json and .jsonc files, in lines that both tools read alike. The folder may also be a package of the app's code.
_JOB_FILES = ("/jobs/*.jso*", "/jobs/**/*.jso*")
_NOT_DEPLOYED = ("**/__pycache__/", "/azure.yaml", "/infra/", "/local.settings*", "/tests/", "/env/", "/venv/")


def app_files(requirement: str) -> dict[str, bytes]:
    tools = requirements_in(PACKAGE / "local/requirements.txt")
    hidden_names = (TEMPLATE / ".funcignore").read_text(encoding="utf-8").partition(f"\n{_NOT_DEPLOYED[0]}")[0]
    texts = {
        "function_app.py": FUNCTION_APP.splitlines(),
        "host.json": [_host_json()],
        "local.settings.json": (TEMPLATE / "local.settings.sample.json").read_text(encoding="utf-8").splitlines(),
        "requirements.txt": ["# What Azure installs.", "azure-functions", requirement],
        "requirements-dev.txt": ["# For your own machine: the tickless command too.", "-r requirements.txt", *tools],
        ".funcignore": [hidden_names, *_NOT_DEPLOYED, *_JOB_FILES, _BACKUPS],
        ".gitignore": [*_NOT_COMMITTED, _BACKUPS],
    }
    return {name: "\n".join([*lines, ""]).encode() for name, lines in texts.items()}


def azure_files() -> dict[str, bytes]:
    return {name: data for top in ("azure.yaml", "infra") for name, data in files_at(TEMPLATE / top, top)}


def _host_json() -> str:
    host = json.loads((TEMPLATE / "host.json").read_bytes())
    # It would apply to the app's own queues too, and their bad messages would never be set aside.
    del host["extensions"]["queues"]["maxDequeueCount"]
    return json.dumps(host, indent=2)
