"""`tickless init` in folders of several kinds."""

import json

import pytest

from scheduling.host_settings import HostSettings
from tests.support.command import tickless
from tests.support.package import not_ignored, packed_by_azd, packed_by_core_tools
from tests.support.programs import ROOT

OWN = {
    "function_app.py": b"import azure.functions as func\napp = func.FunctionApp()\n",
    "host.json": b'{"version": "2.0"}',
    "requirements.txt": "azure-functions\r\n# tickless, one day\r\n".encode("utf-16"),
    ".gitignore": b"local.settings.json\n*.whl\n",
    ".funcignore": b".git*\n",
    "azure.yaml": b"services:\n  api:\n",
    "jobs/pay.json": b"{}",
}


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def steps(folder):
    finished = tickless("init", folder)
    assert finished.code == 0, finished.err
    return [line[2:] for line in finished.out.splitlines() if line.startswith("- ")]


def test_a_new_folder_gets_a_whole_app_and_a_second_time_nothing(tmp_path):
    folder = tmp_path / "new"
    assert steps(folder) == []
    made = contents(folder)
    assert (steps(folder), contents(folder)) == ([], made)
    assert made["infra/main.bicep"] == (ROOT / "infra/main.bicep").read_bytes()
    host = HostSettings.read(folder / "host.json", {})
    assert (host.warnings(), host.max_dequeue_count) == ([], 5)
    assert json.loads(made["local.settings.json"])["Values"]["FUNCTIONS_WORKER_RUNTIME"] == "python"

    fill(folder, dict.fromkeys((".tickless/tickless.db", ".venv/pyvenv.cfg", ".env", "jobs/mine.py"), b""))
    fill(folder, dict.fromkeys(("jobs.backup", "jobs/pay.json", "jobs/pay.jsonc", "jobs/targets/crm.json"), b""))
    assert "jobs.backup" not in not_ignored(folder, folder / ".gitignore")
    wheel = made["requirements.txt"].decode().split()[-1].removeprefix("./")
    deployed = {"function_app.py", "host.json", "requirements.txt", "requirements-dev.txt", "jobs/mine.py", wheel}
    for pack in (packed_by_azd, packed_by_core_tools):
        assert pack(folder, folder / ".funcignore") == deployed


def test_an_existing_app_keeps_its_files_and_is_told_what_they_lack(tmp_path):
    fill(tmp_path, OWN)
    told = "\n".join(steps(tmp_path))
    assert contents(tmp_path).items() >= OWN.items()
    [wheel] = (tmp_path / "vendor").iterdir()
    for part in (
        *("Scheduler(app)", f"add the line: ./vendor/{wheel.name}", "extensionBundle", "maxPollingInterval"),
        *(".gitignore, add the line .tickless/", ".funcignore, add the line local.settings.json"),
        *(
            ".gitignore, add the line *.backup",
            ".funcignore, add the line *.backup",
            ".funcignore, add the line /jobs/",
        ),
        *(".gitignore, do not ignore vendor/", "service `scheduler`"),
    ):
        assert part in told
    assert ".gitignore, add the line local" not in told


@pytest.mark.parametrize(
    ("files", "told", "absent"),
    [
        ({"infra/main.tf": b""}, ["template of your own"], ["azure.yaml", "infra/modules"]),
        ({"requirements.txt": b"tickless @ git+https://example.com/tickless"}, [], ["vendor"]),
        ({"requirements.txt": b"./vendor/tickless-0.0.1-py3-none-any.whl"}, ["in place of"], []),
        ({"function_app.py": b'Scheduler(app, prefix="Own/Clock")'}, ["QUEUE_FUNCTION own_clock_wake"], []),
        ({"host.json": b"{"}, ["host.json"], []),
    ],
)
def test_what_the_user_has_chosen_stays(tmp_path, files, told, absent):
    fill(tmp_path, files)
    assert all(part in step for part, step in zip(told, steps(tmp_path), strict=True))
    assert not any((tmp_path / name).exists() for name in absent)


def test_an_app_of_the_older_model_is_refused_untouched(tmp_path):
    fill(tmp_path, {"Hello/function.json": b"{}"})
    finished = tickless("init", tmp_path)
    assert (finished.code, list(contents(tmp_path))) == (1, ["Hello/function.json"])
    assert "v2 programming model" in finished.err
