"""One workflow to one job for each of its schedules, with what its owner needs to know."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from itertools import groupby
from typing import Any

from scheduling.actions.sending import connection_key
from scheduling.document.checks import body_notes
from scheduling.document.definition import Definition
from scheduling.document.masking import masked_paths
from scheduling.expressions import Context, ExpressionError, Template
from scheduling.expressions.inspection import whole_parameter
from scheduling.importer.actions import adapt, take, walk
from scheduling.importer.arm import entry, section
from scheduling.importer.blanks import UNFILLED_URL, blank, blanks_in, is_blank
from scheduling.importer.connections import Connection
from scheduling.importer.rewriting import literal, named, with_calls_replaced
from scheduling.importer.stand_ins import read_with_blanks
from scheduling.importer.workflows import SETTING, Workflow
from scheduling.model.base import EXPORT_KEYS
from scheduling.model.errors import InvalidInput, Problem, quoted
from scheduling.model.paths import strings
from scheduling.model.readers import read_at
from scheduling.model.times import format_time
from scheduling.schedules.recurrence import Frequency, Recurrence
from scheduling.schedules.timetable import Timetable
from scheduling.schedules.triggers import RecurringTrigger
from scheduling.schedules.wording.description import every

SECRET_PREFIX = "TICKLESS_SECRET_"

NameTarget = Callable[[Connection], str]


class Outcome(StrEnum):
    CONVERTED = "converted"
    CALLS_WORKFLOW = "callsWorkflow"
    LEFT_OUT = "leftOut"
    FAILED = "failed"


@dataclass
class Imported:
    name: str
    outcome: Outcome = Outcome.CONVERTED
    document: dict[str, Any] | None = None
    schedule: str | None = None
    reasons: list[str] = field(default_factory=list)  # what could not be carried over
    notes: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    timed_by_creation: bool = False
    connections: dict[str, Connection] = field(default_factory=dict)  # by the name of its target


def convert(
    workflow: Workflow, cutover: datetime, name_target: NameTarget = lambda each: each.name
) -> Iterator[Imported]:
    triggers = section(workflow.definition, "triggers")
    scheduled = {name: trigger for name, trigger in triggers.items() if _is_schedule(trigger)}
    if not scheduled:
        yield Imported(workflow.name, Outcome.LEFT_OUT, reasons=[workflow.left_out or _why_no_schedule(triggers)])
    for name, trigger in scheduled.items():
        job = Imported(f"{workflow.name}-{name}" if len(scheduled) > 1 else workflow.name, notes=[*workflow.notes])
        if others := triggers.keys() - scheduled.keys():
            job.notes.append(f"The workflow's other triggers stay in Logic Apps: {', '.join(sorted(others))}.")
        try:
            _fill(job, workflow, trigger, cutover, name_target)
        except InvalidInput as refusal:
            job = Imported(job.name, Outcome.FAILED, reasons=list(map(str, refusal.problems)))
        yield job


def _is_schedule(trigger: object) -> bool:
    kind = entry(trigger, "type", default="Recurrence" if entry(trigger, "recurrence") else "")
    return is_blank(trigger) or is_blank(kind) or str(kind).strip().lower() in ("recurrence", "slidingwindow", "http")


def _why_no_schedule(triggers: Mapping[str, Any]) -> str:
    if any(entry(trigger, "recurrence") for trigger in triggers.values()):
        return "The trigger polls a connector for new items, which only Logic Apps can do."
    kinds = ", ".join(sorted({str(entry(trigger, "type")) for trigger in triggers.values()}))
    return f"The workflow has no schedule: its trigger is {kinds}." if kinds else "The workflow has no trigger."


def _fill(job: Imported, workflow: Workflow, written: Any, cutover: datetime, name_target: NameTarget) -> None:
    parameters = _parameters(workflow, cutover)
    trigger = _trigger(job, written, parameters, workflow, cutover)
    schedule = {"trigger": trigger, "options": {"runOnCreate": False, "notBefore": format_time(cutover)}}
    definition = _check(_complete(schedule, parameters), need_actions=False)
    assert isinstance(definition.trigger, RecurringTrigger)
    if ended := _carry_count_over(job, trigger, definition, cutover):
        job.outcome, job.reasons = Outcome.LEFT_OUT, [ended]
        return
    if refusals := _carry_actions_over(job, workflow, schedule, parameters, cutover, name_target):
        job.outcome, job.reasons = Outcome.CALLS_WORKFLOW, list(map(str, refusals))
        job.document = _complete(schedule | {"actions": _calling_actions(definition)}, parameters)
    assert job.document
    definition = _check(job.document)
    if description := entry(workflow.definition, "description"):
        job.document = {"description": str(description)[:1000]} | job.document
    enabled = str(workflow.state or "Enabled").strip().lower() == "enabled"
    if unknown := blanks_in(workflow.state):
        job.notes.append(f"Whether the workflow runs depends on {unknown[0][1]}, so the job is Paused.")
    elif not enabled:
        job.notes.append(f"The workflow is {workflow.state}, so the job is Paused.")
    if not enabled or job.outcome is Outcome.CALLS_WORKFLOW:
        job.document = {"state": "Paused"} | job.document
    _advise(job, definition, cutover)


def _carry_actions_over(
    job: Imported,
    workflow: Workflow,
    schedule: dict[str, Any],
    parameters: Mapping[str, Any],
    now: datetime,
    name_target: NameTarget,
) -> list[Problem]:
    """Gives the job the workflow's actions, or returns why it cannot."""
    connections: dict[str, Connection] = {}

    def connect(inputs: dict[str, Any]) -> None:
        key = read_at("inputs.host", connection_key, take(inputs, "host"))
        declared = _evaluate(entry(parameters, "$connections", "value", key), parameters, workflow, now)
        name = name_target(connection := Connection(key, declared))
        connections[name] = connection
        take(inputs, "authentication")  # Power Automate's token for the connection, which the target now has
        inputs["host"] = {"connection": {"referenceName": name}}

    adapted = adapt(entry(workflow.definition, "actions"), workflow.resource, connect)
    document = _complete(schedule | {"actions": adapted.actions}, _with_url_blanks(parameters, adapted.actions))
    try:
        _check(document)
    except InvalidInput as refusal:
        told = {problem.target for problem in adapted.obstacles}
        return adapted.obstacles + [each for each in refusal.problems if each.target not in told]
    if not adapted.obstacles:
        job.document, job.connections, job.reasons = document, connections, adapted.left_out
        if outputs := section(workflow.definition, "outputs"):
            job.reasons.append(f"The outputs ({', '.join(outputs)}): a run has none. Send them with an action.")
    return adapted.obstacles


def _with_url_blanks(parameters: Mapping[str, Any], actions: Any) -> dict[str, Any]:
    """A parameter that is an action's whole URL, and holds no URL, is a template's placeholder."""
    changed = dict(parameters)
    for _, _, action in walk(actions):
        name = whole_parameter(entry(action, "inputs", "uri")) or ""
        value = entry(parameters, name.lower(), "value")
        if name and isinstance(value, str) and "://" not in value and not is_blank(value):
            changed[name.lower()] = parameters[name.lower()] | {"value": blank(f"the URL for parameters('{name}')")}
    return changed


def _check(document: dict[str, Any], *, need_actions: bool = True) -> Definition:
    return read_with_blanks(document, need_actions=need_actions).definition


def _parameters(workflow: Workflow, now: datetime) -> dict[str, dict[str, Any]]:
    """Each parameter's declaration with the value that counts, by its name in lower case."""
    declared = {name.lower(): item for name, item in section(workflow.definition, "parameters").items()}
    found = {}
    for name in declared.keys() | workflow.values.keys():
        value = workflow.values.get(name, entry(declared.get(name), "defaultValue"))
        value = _with_settings(value, workflow, now)
        kind = str(entry(declared.get(name), "type", default=""))
        if isinstance(value, str) and kind.lower() in ("int", "float", "bool", "array", "object"):
            with suppress(ValueError):
                value = value if is_blank(value) else json.loads(value)
        # A blank is text until it is filled in, but a secret must stay one.
        keeps_type = kind.lower().startswith("secure") or not (value is None or is_blank(value))
        found[name] = ({"type": kind} if kind and keeps_type else {}) | ({} if value is None else {"value": value})
    return found


def _with_settings(value: Any, workflow: Workflow, now: datetime) -> Any:
    """A Standard app's parameters may read its settings, at any depth. A job's parameter is only data."""
    if isinstance(value, dict):
        return {key: _with_settings(item, workflow, now) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_settings(item, workflow, now) for item in value]
    reads_only_settings = named(value, "appsetting") and not named(value, "parameters")
    return _evaluate(value, {}, workflow, now) if reads_only_settings else value


def _evaluate(value: Any, parameters: Mapping[str, Any], workflow: Workflow, now: datetime) -> Any:
    """The value with each expression worked out, or a blank where that cannot be done here."""
    if isinstance(value, dict):
        return {key: _evaluate(item, parameters, workflow, now) for key, item in value.items()}
    if isinstance(value, list):
        return [_evaluate(item, parameters, workflow, now) for item in value]
    if not isinstance(value, str) or "@" not in value or is_blank(value):
        return value
    if "utcnow" in value.lower():
        return blank(value)
    try:
        settings = {
            name.lower(): literal(str(workflow.values[SETTING + name.lower()])) for name in named(value, "appsetting")
        }
        template = Template(with_calls_replaced(value, "appsetting", settings))
        values = {name: parameters[name.lower()]["value"] for name in template.references.parameters}
        if unknown := blanks_in(values):
            return blank(unknown[0][1])
        return template.evaluate(Context(now, "", {}, {}, values, {}, str))
    except (ExpressionError, KeyError):
        return blank(value.removeprefix("@"))


def _trigger(
    job: Imported, written: Any, parameters: Mapping[str, Any], workflow: Workflow, now: datetime
) -> dict[str, Any]:
    if not isinstance(written, dict):
        raise _unknown(blanks_in({"trigger": written}))
    polls = str(entry(written, "type")).strip().lower() == "http"
    kept = {key: value for key, value in written.items() if key.lower() not in EXPORT_KEYS}
    late = {key: kept[key] for key in kept if key.lower() in ("conditions", "spliton", "inputs" if polls else "")}
    trigger = _evaluate({key: kept[key] for key in kept if key not in late}, parameters, workflow, now)
    key = next((key for key in trigger if key.lower() == "recurrence"), "recurrence")
    recurrence = trigger.pop(key, None)
    if blanks_in(recurrence) and (evaluated := section(written, "evaluatedRecurrence")) and not blanks_in(evaluated):
        recurrence = evaluated
        job.notes.append("The recurrence uses values that are not known here, so evaluatedRecurrence is used.")
    if is_blank(start := entry(recurrence, "startTime")) and "utcnow" in start.lower():
        recurrence = {key: value for key, value in recurrence.items() if key.lower() != "starttime"}
        job.notes.append("The startTime was computed from the time of deployment, so it is left out.")
    trigger = {**trigger, "recurrence": recurrence.copy() if isinstance(recurrence, dict) else recurrence}
    if unknown := blanks_in({"trigger": trigger}):
        raise _unknown(unknown)
    return {**trigger, **late}


def _unknown(blanks: list[tuple[str, str]]) -> InvalidInput:
    first, *more = (
        Problem(path, f"The value of {what} is not known. Give it with --parameters.") for path, what in blanks
    )
    return InvalidInput(*first, *more)


def _carry_count_over(job: Imported, trigger: dict[str, Any], definition: Definition, cutover: datetime) -> str | None:
    """Takes the runs before the cut-over off the count. Returns a reason if the schedule has no run left."""
    timetable = Timetable(definition.trigger, definition.options, cutover)
    if timetable.first(cutover, on_creation=True) is None:
        return "The schedule has no run left after the cut-over."
    if timetable.count is None:
        return None
    assert isinstance(definition.trigger, RecurringTrigger)
    if definition.trigger.recurrence.start_time is None:
        job.notes.append(
            f"The count of {timetable.count} starts again. Subtract the runs that the workflow has already made."
        )
        return None
    from_start = Timetable(definition.trigger, definition.options.model_copy(update={"not_before": None}), cutover)
    used = from_start.count_between(datetime.min.replace(tzinfo=cutover.tzinfo), cutover, timetable.count)
    if used >= timetable.count:
        return f"All {used:,} runs of its count fall before the cut-over."
    if used:
        recurrence = trigger["recurrence"]
        recurrence[next(key for key in recurrence if key.strip().lower() == "count")] = timetable.count - used
        job.notes.append(
            f"{used:,} of its {timetable.count:,} runs fall before the cut-over, and are subtracted from the count."
        )
    return None


def _complete(document: dict[str, Any], parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the parameters that it reads, and points its settings at those that a job may read."""
    foreign = [name for name in named(document, "appsetting") if not name.startswith(SECRET_PREFIX)]
    renamed = {name.lower(): "appsetting('" + SECRET_PREFIX + re.sub(r"\W", "_", name) + "')" for name in foreign}
    used = {
        name: {"value": blank(f"parameters('{name}')")} | parameters.get(name.lower(), {})
        for name in named(document, "parameters")
    }
    return {**with_calls_replaced(document, "appsetting", renamed), **({"parameters": used} if used else {})}


def _calling_actions(definition: Definition) -> dict[str, Any]:
    body: Any = {"scheduledTime": "@trigger().scheduledTime"}
    if definition.trigger.type == "SlidingWindow":
        body |= {name: f"@triggerOutputs().{name}" for name in ("windowStartTime", "windowEndTime")}
    elif definition.trigger.type == "Http":
        body = "@triggerBody()"
    return {"Call_workflow": {"type": "Http", "inputs": {"method": "POST", "uri": UNFILLED_URL, "body": body}}}


def _advise(job: Imported, definition: Definition, cutover: datetime) -> None:
    trigger = definition.trigger
    assert job.document and isinstance(trigger, RecurringTrigger)
    timetable = Timetable(trigger, definition.options, cutover)
    job.schedule = timetable.description
    job.timed_by_creation = _is_timed_by_creation(trigger.recurrence)
    if job.timed_by_creation:
        if timetable.layout.pattern:  # its description would name days and times that come from the cut-over
            period = every(trigger.recurrence.frequency, trigger.recurrence.interval)
            job.schedule = f"{period.capitalize()}, at times that depend on when the job is created"
        job.notes.append(
            "The workflow has no startTime, so its times came from when it was created. The job's times will come from"
            " when you apply it. To keep the old times, set trigger.recurrence.startTime to the time of a past run."
        )
    else:
        job.notes += timetable.notes(cutover, on_creation=False)
    job.notes += dict.fromkeys(body_notes(definition))
    if secrets := masked_paths(definition.masked()):
        job.notes.append(f"Keep the file out of version control. It holds secrets: {', '.join(secrets)}.")
    for path, blanks in groupby(blanks_in(job.document), key=lambda each: each[0]):
        job.steps.append(f"In the file, fill in {path}: it needs {', '.join(what for _, what in blanks)}.")
    job.steps += [f"Give the function app the setting {quoted(name)}." for name in named(job.document, "appsetting")]
    if any(text.strip().lower() == "managedserviceidentity" for _, text in strings(job.document)):
        job.steps.append("Give the jobs' identity the roles that the workflow's own identity has.")
    if job.connections:
        job.steps.append(f"Set up the targets of its connections: {', '.join(job.connections)}.")
    if job.outcome is Outcome.CALLS_WORKFLOW:
        job.steps += _calling_steps(trigger)
    else:
        job.steps.append("Disable the workflow at the cut-over, so that nothing runs twice.")


def _calling_steps(trigger: RecurringTrigger) -> Iterator[str]:
    limit = f", with a concurrency of {trigger.limit}" if trigger.limit else ""
    yield f"In the workflow, replace the trigger with a Request trigger ('When an HTTP request is received'){limit}."
    if trigger.type == "SlidingWindow":
        yield "Make the workflow's actions read windowStartTime and windowEndTime from triggerBody()."
    yield "Save it, and copy the trigger's URL to actions.Call_workflow.inputs.uri in the job file."
    yield "In the file, set options.notBefore to when you saved the workflow, and state to Active. Then apply it."


def _is_timed_by_creation(recurrence: Recurrence) -> bool:
    if recurrence.start_time:
        return False
    schedule = recurrence.schedule
    if schedule is None or recurrence.interval > 1 or not (schedule.hours and schedule.minutes):
        return True
    days = schedule.week_days or schedule.month_days or schedule.monthly_occurrences
    return recurrence.frequency is not Frequency.DAY and not days
