"""CreateTimerJob: the request and replies of Microsoft's "Logic Apps job scheduler" template."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any

import azure.functions as func
from pydantic import AfterValidator, Field

from scheduling.api.exchange import Exchange, reply
from scheduling.expressions.timestamps import add_to_time
from scheduling.jobs import saving
from scheduling.jobs.dispatch import TICK
from scheduling.jobs.edits import Edit
from scheduling.jobs.job import Job
from scheduling.model.base import Model
from scheduling.model.dates import parse_instant
from scheduling.model.errors import InvalidInput, Problem, WrongState
from scheduling.model.fields import Whole, WrittenTime
from scheduling.model.ids import checked_id
from scheduling.model.times import format_time
from scheduling.schedules.recurrence import Frequency

DEFAULT_URL = "TICKLESS_TIMER_JOB_URL"
NO_RUN_LEFT = "Job completion criteria met. Its endTime or count leaves no run."

# The template reads a time without Z as UTC.
TemplateTime = Annotated[
    WrittenTime, AfterValidator(lambda time: parse_instant(time if time.tzinfo else time.replace(tzinfo=UTC)))
]


class JobRecurrence(Model):
    frequency: Frequency
    interval: Annotated[Whole, Field(ge=1, le=9_999_999)]
    count: Annotated[Whole, Field(ge=-1)] = -1
    end_time: TemplateTime | None = None


class TimerJobRequest(Model):
    verbatim = frozenset({"payload"})

    timerjobid: str
    start_time: TemplateTime | None = None
    job_recurrence: JobRecurrence
    actions: dict[str, Any] | None = None
    payload: Any = None


async def create_timer_job(x: Exchange) -> func.HttpResponse:
    asked = TimerJobRequest.read(x.json())
    job_id = checked_id(asked.timerjobid, "timerjobid")
    asked = asked.model_copy(update={"timerjobid": job_id})
    # An absent payload is left out, so that the fingerprints of stored timer jobs still match.
    fields = asked.model_dump(mode="json", exclude={"payload"} if asked.payload is None else None)
    fingerprint = saving.digest(fields)[:16]

    def plan(seen: Job | None) -> Edit:
        save = None
        if not is_repeat(seen):
            document = _document(asked, x.environ.get(DEFAULT_URL, "").strip(), x.now)
            save = saving.save(job_id, document, saving.Conditions(), seen)

        def edit(stored: Job | None, now: datetime, mark: str) -> Job:
            if stored and is_repeat(stored):
                return stored
            if save is None:
                raise saving.Outdated
            return replace(save(stored, now, mark), timer_request=fingerprint)

        return edit

    def is_repeat(stored: Job | None) -> bool:
        # The first run depends on the present, so only the request itself can show that it is a repeat.
        if stored and stored.live and not stored.timer_request:
            raise WrongState(f"The job {job_id} was saved through /jobs. Choose another timerjobid, or delete it.")
        return stored is not None and stored.timer_request == fingerprint

    try:
        _, job = await x.engine.commands.save(job_id, plan)
        if job.upcoming is None:
            raise WrongState(NO_RUN_LEFT)
    except WrongState as conflict:
        return reply(str(conflict).encode(), "text/plain", 409)
    except InvalidInput as error:
        problems = [Problem(at.replace("trigger.recurrence", "jobRecurrence"), why) for at, why in error.problems]
        raise type(error)(*problems[0], *problems[1:]) from None
    text = f"Next execution time will be at {job.upcoming.time:%Y-%m-%dT%H:%M:%S.%f}0Z"
    return reply(text.encode(), "text/plain", 201, {"Location": x.job_url(job_id)})


def _document(asked: TimerJobRequest, default_url: str, now: datetime) -> dict[str, Any]:
    every = asked.job_recurrence
    try:
        first = add_to_time(max(asked.start_time or now, now), every.interval, every.frequency.value)
    except ValueError:
        raise InvalidInput(
            "jobRecurrence.interval", "The first run would be too far ahead. Use a smaller interval."
        ) from None
    if every.count == 0 or (every.end_time and every.end_time <= first):
        raise WrongState(NO_RUN_LEFT)
    if not (asked.actions or default_url):
        raise InvalidInput("actions", f"Give the job actions, or set {DEFAULT_URL} to the address that it should call.")
    recurrence = {
        "frequency": every.frequency.value,
        "interval": every.interval,
        "startTime": format_time(first),
        "endTime": every.end_time and format_time(every.end_time - TICK),
        "count": every.count if every.count > 0 else None,
    }
    return {
        "trigger": {"type": "Recurrence", "recurrence": recurrence, "operationOptions": "SingleInstance"},
        "options": {"missed": "Run"},
        "payload": asked.payload,
        "actions": asked.actions or {"HTTP": {"type": "Http", "inputs": {"method": "GET", "uri": default_url}}},
    }
