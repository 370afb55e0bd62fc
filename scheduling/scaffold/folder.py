"""Adds the files that a folder lacks, and finds what its own files lack. It never changes a file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scheduling.host_settings import HostSettings, read_settings
from scheduling.model.errors import CommandError
from scheduling.scaffold.files import app_files, azure_files
from scheduling.scaffold.wheel import pack
from scheduling.settings import BadSetting

_BUNDLE = '"extensionBundle": {"id": "Microsoft.Azure.Functions.ExtensionBundle", "version": "[4.0.0, 5.0.0)"}'
# What holds secrets, and the lines of an ignore file that cover it.
_SECRETS = {
    ".tickless/": r"^/?\.(tickless|\*|\[\^p\]\*)",
    "local.settings.json": r"^/?local\.settings",
    "*.backup": r"^/?\*\.backup",
}


class Outcome(NamedTuple):
    added: list[str]
    steps: list[str]  # for the user to take


def complete(folder: Path) -> Outcome:
    if not (folder / "function_app.py").exists() and any(folder.glob("*/function.json")):
        raise CommandError(
            f"The app in {folder} has function.json files. Tickless needs the v2 programming model, with decorators "
            "in function_app.py. Move the app to that first, or give Tickless a folder of its own."
        )
    name, wheel = pack()
    requirement = f"./vendor/{name}"
    files, steps = app_files(requirement), list(_steps(folder, requirement))
    if not _has_url(_tickless_line(folder)):
        files[f"vendor/{name}"] = wheel
    if _has_own_template(folder):
        steps.append(
            "infra/ holds a template of your own, so Tickless's is not added. The app's identity needs Storage Queue "
            "Data Contributor and Storage Table Data Contributor, and each queue function an always-ready instance."
        )
    else:
        files |= azure_files()
    return Outcome([name for name, data in files.items() if _create(folder / name, data)], steps)


def _create(path: Path, data: bytes) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        return False
    return True


def _steps(folder: Path, requirement: str) -> Iterator[str]:
    def lacks(name: str, pattern: str) -> bool:
        return (folder / name).is_file() and not re.search(pattern, _read(folder / name), re.MULTILINE)

    code = "".join(map(_read, [*folder.glob("*.py"), *folder.glob("[!.]*/*.py")]))
    if (folder / "function_app.py").exists() and not re.search(r"\bScheduler\(", code):
        yield "In function_app.py, add `from scheduling import Scheduler` and `scheduler = Scheduler(app)`."
    if prefix := re.search(r"""\bScheduler\([^)]*\bprefix=["']/?([\w/-]*[\w-])""", code):
        name = f"{prefix[1].lower().replace('/', '_')}_wake"
        yield f"The Scheduler has a prefix. Before `azd up`, run: azd env set QUEUE_FUNCTION {name}"

    line = _tickless_line(folder)
    if (folder / "requirements.txt").exists() and line != requirement and not _has_url(line):
        change = "put this in place of the line for Tickless" if line else "add the line"
        yield f"In requirements.txt, {change}: {requirement}"
    if lacks("requirements-dev.txt", r"^typer\b"):
        yield "In requirements-dev.txt, add rich and typer, which the tickless command needs."
    if (folder / "host.json").is_file():
        yield from _host_steps(folder / "host.json")
    for name in (".gitignore", ".funcignore"):
        for secret, pattern in _SECRETS.items():
            if lacks(name, pattern):
                yield f"In {name}, add the line {secret} so that your local secrets stay on this machine."
        if re.search(r"(?m)^(/?vendor/?\**|\*\.whl)\s*$", _read(folder / name)) and not _has_url(line):
            yield f"In {name}, do not ignore vendor/ or the wheel in it. Azure installs Tickless from there."
    if any(folder.glob("jobs/**/*.json*")) and lacks(".funcignore", r"^/?jobs\b"):
        yield "In .funcignore, add the line /jobs/ unless the app needs that folder. Job files can hold secrets."
    if not _has_own_template(folder) and lacks("azure.yaml", r"^\s+scheduler:"):
        yield "In azure.yaml, name this app's service `scheduler`. That is how azd finds the site that infra/ creates."


def _host_steps(path: Path) -> Iterator[str]:
    try:
        if "extensionbundle" not in map(str.lower, read_settings(path)):
            yield f"In host.json, add {_BUNDLE}. The queue trigger needs it."
        yield from HostSettings.read(path, {}).warnings()
    except BadSetting as error:
        yield str(error)


def _has_own_template(folder: Path) -> bool:
    return any(folder.glob("infra/*")) and "TICKLESS_" not in _read(folder / "infra/main.bicep")


def _tickless_line(folder: Path) -> str:
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in _read(folder / "requirements.txt").splitlines())
    return next((line for line in lines if "tickless" in line.lower()), "")


def _has_url(requirement: str) -> bool:
    """Whether Azure's build can fetch it. The user has chosen it, so it stays."""
    return "https://" in requirement


def _read(path: Path) -> str:
    data = path.read_bytes() if path.is_file() else b""
    return data.decode(json.detect_encoding(data), errors="replace")  # PowerShell writes UTF-16
