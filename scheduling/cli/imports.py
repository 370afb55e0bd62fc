"""`tickless import`: reads the files, writes the jobs, and says what became of each workflow."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from scheduling.cli.files import paths_in, read_file, read_job, reading, write_jobs
from scheduling.cli.terminal import counted, emit, indented, say, say_verbatim, styled
from scheduling.cli.times import iso, local
from scheduling.importer.arm import entry
from scheduling.importer.blanks import is_blank
from scheduling.importer.connections import Connection
from scheduling.importer.conversion import Imported, Outcome, convert
from scheduling.importer.workflows import TEMPLATE_BYTES, find_workflows, read_template, read_values
from scheduling.model.errors import CommandError, quoted

MOST_REASONS = 5

_HEADLINES = {
    Outcome.CONVERTED: ("converted", "green"),
    Outcome.CALLS_WORKFLOW: ("not converted; a paused job calls the workflow", "yellow"),
    Outcome.LEFT_OUT: ("left out", "dim"),
    Outcome.FAILED: ("could not be converted", "red"),
}


def import_file(
    file: Path, out: Path, parameters: Sequence[str], cutover: datetime, *, force: bool, as_json: bool
) -> None:
    data = read_file(file, TEMPLATE_BYTES, read_template)
    given = _given(parameters, data)
    # A Standard app keeps each workflow in a folder of its name, and they share its connections.
    is_standard = file.name.lower() == "workflow.json"
    name = file.absolute().parent.name if is_standard else file.stem
    source = "/".join(file.resolve().parts[-2:])
    with reading(file):
        targets = _TargetFiles(out, file.resolve().parent.parent.name if is_standard else source)
        workflows = find_workflows(data, name, given)
        jobs = [job for workflow in workflows for job in convert(workflow, cutover, targets.name)]
    if not jobs:
        raise CommandError(
            f"{file} holds no workflow. Give an ARM template, a workflow.json or a workflow's code view."
        )
    ids = _ids(jobs)
    places = paths_in(out, {job_id for job_id in ids if job_id})
    if any(path.exists() and path.samefile(file) for path in places.values()):
        raise CommandError(f"A job's file would replace {file}. Give another folder in --out.")
    paths = [places[job_id] if job_id else None for job_id in ids]
    metadata = {"metadata": {"source": source}}
    documents = {path: job.document | metadata for job, path in zip(jobs, paths, strict=True) if path and job.document}
    write_jobs(documents, force=force)
    connections = {name: connection for job in jobs for name, connection in job.connections.items()}
    reports = [targets.write(name, connection) for name, connection in connections.items()]
    if as_json:
        emit({"cutover": iso(cutover), "workflows": list(map(_as_json, jobs, paths)), "targets": reports})
    else:
        for job, path in zip(jobs, paths, strict=True):
            _describe(job, path)
        for report in reports:
            _describe_target(report)
        if reports:
            say("In these commands, replace the words in capitals. They follow Microsoft's guide, but calls to")
            say("connectors have not been run on Azure: try each job with `tickless run` before the cut-over.")
        if documents:
            say(f"Wrote {counted(len(documents), 'job file')}. Nothing runs before the cut-over, {local(cutover)}.")
            say(f"Next: tickless apply {out} --dry-run")
    if failed := [f"{job.name}: {job.reasons[0]}" for job in jobs if job.outcome is Outcome.FAILED]:
        raise CommandError(*failed)
    if not documents:
        raise CommandError(f"No workflow in {file} has a schedule to import.")


def _given(parameters: Sequence[str], template: object) -> dict[str, Any]:
    """By name in lower case. Later ones win."""
    given: dict[str, Any] = {}
    for written in parameters:
        name, equals, value = written.partition("=")
        if equals and not Path(name + equals + value[:200]).is_file():
            if name.strip().lower() not in str(template).lower():
                raise CommandError(f"--parameters: The file has no parameter {quoted(name)}.")
            given[name.strip().lower()] = value
        else:
            path = Path(written.removeprefix("@"))
            values = read_file(path, TEMPLATE_BYTES, lambda body: read_values(read_template(body)))
            given |= {name.lower(): value for name, value in values.items()}
    return given


def _ids(jobs: Sequence[Imported]) -> list[str | None]:
    """A distinct id for each that has a document."""
    ids: list[str | None] = []
    taken: set[str] = set()
    for job in jobs:
        job_id = stem = re.sub(r"[^A-Za-z0-9._]+", "-", job.name).strip("._-")[:190] or "workflow"
        number = 1
        while job_id.lower() in taken:
            number += 1
            job_id = f"{stem}-{number}"
        taken.update([job_id.lower()] if job.document else [])
        ids.append(job_id if job.document else None)
    return ids


def _as_json(job: Imported, path: Path | None) -> dict[str, Any]:
    return {
        "name": job.name,
        "outcome": job.outcome,
        "file": path and str(path),
        "schedule": job.schedule,
        "hungOnCreation": job.timed_by_creation,
        "notCarriedOver": job.reasons,
        "targets": list(job.connections),
        "notes": job.notes,
        "steps": job.steps,
    }


def _describe(job: Imported, path: Path | None) -> None:
    headline, colour = _HEADLINES[job.outcome]
    is_partial = job.outcome is Outcome.CONVERTED and job.reasons
    headline += ", except for what is left out below" if is_partial else ""
    say(styled(job.name, "bold") + ": " + styled(headline, colour))
    reasons = job.reasons[:MOST_REASONS]
    if len(job.reasons) > MOST_REASONS:
        reasons.append(f"And {len(job.reasons) - MOST_REASONS} more, which --json lists.")
    indented(
        ("File", [str(path)] if path else []),
        ("Schedule", [job.schedule] if job.schedule else []),
        ("Left out" if is_partial else "Why", reasons),
        ("Note", job.notes),
        ("To do", [f"{number}. {step}" for number, step in enumerate(job.steps, 1)]),
    )
    say()


class _TargetFiles:
    """Workflows give one key, such as `sql`, to different connections, so each connection gets a name of its own.

    A file's description says whose it is. One that exists is never written again: someone has filled it in.
    """

    def __init__(self, out: Path, source: str) -> None:
        self._folder, self._source = out / "targets", source
        files = self._folder.glob("*.json*") if self._folder.is_dir() else ()
        self._present = {file.stem.lower(): file for file in files}
        self._descriptions = {name: _description_in(file) for name, file in self._present.items()}

    def name(self, connection: Connection) -> str:
        description = self._description(connection)
        names = (connection.name if number == 1 else f"{connection.name}-{number}" for number in count(1))
        name = next(name for name in names if self._descriptions.setdefault(name.lower(), description) == description)
        return self.path(name).stem

    def path(self, name: str) -> Path:
        return self._present.setdefault(name.lower(), self._folder / f"{name}.json")

    def write(self, name: str, connection: Connection) -> dict[str, Any]:
        """Returns what the report says of it."""
        path = self.path(name)
        if not path.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            document = {"description": self._description(connection), **connection.target()}
            path.write_bytes(json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n")
        steps = connection.steps(needs_url=is_blank(entry(read_job(path), "baseUrl")))
        return {"name": name, "file": str(path), "notes": [*connection.notes()], "steps": steps}

    def _description(self, connection: Connection) -> str:
        where = "" if connection.resource_id else f" of {self._source}"
        return f"The API connection {connection.identity}{where}"


def _description_in(file: Path) -> Any:
    try:
        return entry(read_job(file), "description")
    except CommandError:
        return None


def _describe_target(report: dict[str, Any]) -> None:
    say(styled(report["name"], "bold") + ": a target for an API connection")
    indented(("File", [report["file"]]), ("Note", report["notes"]))
    for number, step in enumerate(report["steps"], 1):
        say(f"  {number}. {step['do']}")
        say_verbatim(f"     {step['command']}")
    say()
