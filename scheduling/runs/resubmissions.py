"""Running a finished run again."""

from dataclasses import replace

from scheduling.actions.attempts import TRIGGER
from scheduling.model.errors import WrongState
from scheduling.runs.run import Origin, Run, RunStatus, StepStatus


def resubmission(original: Run, new: Run) -> Run:
    """Of a record that stands for many occurrences, it runs the first."""
    if not original.finished:
        raise WrongState("The run has not ended. Wait for it, or cancel it first.")
    gate = original.steps.get(TRIGGER)
    return replace(
        new,
        scheduled_time=original.scheduled_time,
        window_start=original.window_start,
        window_number=original.window_number,
        resubmission_of=original.id,
        callers=original.callers,
        secret_body=original.secret_body,
        key_seed=None if original.status is RunStatus.SUCCEEDED else original.key_seed or original.id,
        gated=original.gated and not (gate and gate.status is StepStatus.SUCCEEDED),
    )


def leaves_occurrence(run: Run) -> bool:
    """Whether a finished run stands for an occurrence that it has not done, which other work may do too."""
    return run.status is not RunStatus.SUCCEEDED and run.origin is not Origin.MANUAL


def stands_for(earlier: Run, original: Run) -> bool:
    """Whether an earlier resubmission answers a new request: it is under way, or it has made good a failure."""
    return not earlier.finished or (earlier.status is RunStatus.SUCCEEDED and original.status is not earlier.status)


def reserve(current: Run, seen: Run, run_id: str) -> Run:
    """Reserve the id, unless a rival has reserved one or has resubmitted the run since it was `seen`."""
    if current.resubmitting or current.resubmitted_as != seen.resubmitted_as:
        return current
    return replace(current, resubmitting=run_id)


def confirm(current: Run, run_id: str) -> Run:
    return replace(current, resubmitted_as=run_id, resubmitting=None) if current.resubmitting == run_id else current
