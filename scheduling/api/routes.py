"""The table of routes, from which both the router and the OpenAPI description work."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import azure.functions as func
from pydantic import BaseModel

from scheduling.api import across, handlers, targets, tasks
from scheduling.api.exchange import Exchange
from scheduling.api.queries import (
    BackfillRequest,
    DryRunQuery,
    FailureFilter,
    FailureQuery,
    ForceQuery,
    JobQuery,
    Paging,
    PauseRequest,
    PreviewRequest,
    RunQuery,
    SaveQuery,
    SkipRequest,
)
from scheduling.api.replies import (
    BackfillAccepted,
    ChangePage,
    Dismissed,
    Failure,
    FailurePage,
    Health,
    JobPage,
    JobStatus,
    Repaired,
    RunDetail,
    RunPage,
    TargetPage,
    TargetStatus,
    TaskPage,
)
from scheduling.api.timer_jobs import TimerJobRequest, create_timer_job
from scheduling.document.reading import JobDocument
from scheduling.model.classes import dataclass
from scheduling.schedules.preview import Preview
from scheduling.targets.definition import TargetDocument


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[[Exchange], Awaitable[func.HttpResponse]]
    summary: str
    replies: Mapping[int, type | None]  # beside the errors
    body: Any = None
    query: type[BaseModel] | None = None


_JOB, _RUN = "jobs/{id}", "jobs/{id}/runs/{runId}"
_TARGET, _ONE = "targets/{name}", {200: TargetStatus}
_SAVED = {200: JobStatus, 201: JobStatus}

ROUTES = (
    Route("GET", "jobs", handlers.list_jobs, "List jobs in order of id", {200: JobPage}, query=JobQuery),
    Route("POST", "jobs", handlers.post_job, "Create a job with a new id", {201: JobStatus}, JobDocument, SaveQuery),
    Route("PUT", _JOB, handlers.put_job, "Create or replace a job", _SAVED, JobDocument, SaveQuery),
    Route("GET", _JOB, handlers.get_job, "Get a job", {200: JobStatus}),
    Route("DELETE", _JOB, handlers.delete_job, "Delete a job and its history", {204: None}),
    Route("POST", f"{_JOB}/pause", handlers.pause, "Pause a job", {200: JobStatus}, PauseRequest),
    Route("POST", f"{_JOB}/skip", handlers.skip, "Skip the next occurrence", {200: JobStatus}, SkipRequest),
    Route("DELETE", f"{_JOB}/skip", handlers.unskip, "Undo a skip", {200: JobStatus}),
    Route("GET", f"{_JOB}/changes", handlers.list_changes, "List a job's changes, newest first", {200: ChangePage}),
    Route("POST", f"{_JOB}/resume", handlers.resume, "Resume a job", {200: JobStatus}),
    Route("POST", f"{_JOB}/run", handlers.run, "Run a job now; the body is triggerBody()", {202: RunDetail}, object),
    Route(
        "POST",
        f"{_JOB}/backfill",
        handlers.backfill,
        "Run past occurrences",
        {202: BackfillAccepted},
        BackfillRequest,
        DryRunQuery,
    ),
    Route("DELETE", f"{_JOB}/backfill", handlers.stop_backfills, "Stop a job's backfills", {204: None}),
    Route("POST", f"{_JOB}/repair", handlers.repair, "Send a job's queue messages again", {200: Repaired}),
    Route("GET", f"{_JOB}/runs", handlers.list_runs, "List runs, newest first", {200: RunPage}, query=RunQuery),
    Route("GET", _RUN, handlers.get_run, "Get a run with its attempts", {200: RunDetail}),
    Route("POST", f"{_RUN}/cancel", handlers.cancel, "Cancel a run", {202: RunDetail}),
    Route("POST", f"{_RUN}/resubmit", handlers.resubmit, "Run a finished run again", {202: RunDetail}),
    Route("GET", "targets", targets.list_targets, "List targets in order of name", {200: TargetPage}, query=Paging),
    Route(
        "PUT",
        _TARGET,
        targets.put_target,
        "Create or replace a target",
        _ONE | {201: TargetStatus},
        TargetDocument,
        DryRunQuery,
    ),
    Route("GET", _TARGET, targets.get_target, "Get a target", _ONE),
    Route("DELETE", _TARGET, targets.delete_target, "Delete a target", {204: None}, query=ForceQuery),
    Route("POST", f"{_TARGET}/pause", targets.pause_target, "Pause the calls to a target", _ONE),
    Route("POST", f"{_TARGET}/resume", targets.resume_target, "Resume the calls to a target", _ONE),
    Route("POST", f"{_RUN}/dismiss", across.dismiss, "Mark a failure as resolved", {200: Failure}),
    Route("GET", "runs", across.list_failures, "List failures across jobs", {200: FailurePage}, query=FailureQuery),
    Route("POST", "runs/dismiss", across.dismiss_all, "Dismiss many failures", {200: Dismissed}, query=FailureFilter),
    Route("GET", "tasks", tasks.list_tasks, "List the app's tasks in order of name", {200: TaskPage}),
    Route("POST", "preview", handlers.preview_job, "Show what a job would do", {200: Preview}, PreviewRequest),
    Route("POST", "CreateTimerJob", create_timer_job, "Create a timer job", {201: str, 409: str}, TimerJobRequest),
    Route("GET", "health", handlers.health, "Check storage and the queue trigger", {200: Health}),
)
