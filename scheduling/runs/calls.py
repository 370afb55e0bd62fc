"""What a step sees of its run.

A step's path is its action's name after those of the loops around it, each with an index: Each[3]/Send. The part
before the name, which is empty outside loops, is its prefix.
"""

from collections.abc import Callable
from datetime import datetime
from hashlib import blake2b
from typing import Any

from scheduling.actions.attempts import TRIGGER, Call, Finished
from scheduling.runs.run import Run, Step, StepStatus
from scheduling.runs.values import Desk, count_of
from scheduling.schedules.triggers import HttpTrigger

Fetch = Callable[[Run, str], Any]

_SKIPPED = Finished(StepStatus.SKIPPED.value, None, None, None, None)


def polls(run: Run) -> bool:
    return run.gated and run.trigger_output is None and isinstance(run.definition.trigger, HttpTrigger)


def key_of(job_id: str, run: Run, path: str) -> str:
    return idempotency_key(job_id, run.key_seed or run.id, path)


def idempotency_key(job_id: str, run_id: str, path: str) -> str:
    """In the shape of a UUID, which every receiver takes. A run's id is never used again, even after a delete."""
    key = blake2b(f"{job_id}/{run_id}/{path}".encode(), digest_size=16).hexdigest()
    return f"{key[:8]}-{key[8:12]}-4{key[13:16]}-8{key[17:20]}-{key[20:]}"


def indexes_in(prefix: str) -> dict[str, int]:
    segments = (segment[:-1].rpartition("[") for segment in prefix.split("/")[:-1])
    return {loop: int(index) for loop, _, index in segments}


def call_of(run: Run, path: str, step: Step | None, now: datetime, desk: Desk, fetch: Fetch) -> Call:
    """`step` is None for what is worked out at once. It raises Missing for a payload that is not at hand."""
    definition = run.definition
    name = definition.name_at(path)
    reads, prefix = definition.reads(name), path.removesuffix(name)
    indexes, items, outer = indexes_in(prefix), {}, ""
    for loop, index in indexes.items():
        if loop in reads.items and (state := run.steps[outer + loop].loop):
            part, place = divmod(index, state.per_part)
            items[loop] = desk.parsed(run, state.items[part])[place]
        outer += f"{loop}[{index}]/"
    # A step keeps the variables as they were when it was reached, so that a repeat is the same request.
    variables = run.variables if step is None else step.variables or {}
    # A Wait sends nothing that a repeat must match, and its Delay counts from when it really began.
    is_fresh = step is None or (not definition.rules(name).repeats_request and step.attempt_count == 1)
    return Call(
        step=name,
        job_id=desk.job_id,
        run_id=run.id,
        scheduled_time=run.scheduled_time,
        start_time=run.claim_time or now,
        window_start=run.window_start,
        window_number=run.window_number,
        evaluation_time=now if is_fresh or step is None else step.start_time or now,
        idempotency_key=key_of(desk.job_id, run, path),
        attempt=step.attempt_count if step else 1,
        trigger_output=fetch(run, run.trigger_output) if run.trigger_output and TRIGGER in reads.outputs else None,
        finished={other: finished(run, other, indexes, fetch) for other in reads.outputs if other != TRIGGER},
        poll=name == TRIGGER and polls(run),
        location=step.location if step else None,
        variables={
            definition.variables[each].name: tuple(fetch(run, part) for part in variables[each])
            for each in reads.variables
            if each in variables
        },
        items=items,
        indexes=indexes,
        earlier_items=count_of(step.pages) if step and step.pages else None,
        items_done=step.items_done if step else None,
        secret_body=run.secret_body,
    )


def finished(run: Run, name: str, indexes: dict[str, int], fetch: Fetch) -> Finished:
    """An action as it is seen from within these iterations. Of an Until that has ended, its last round is seen."""
    prefix = ""
    for loop in run.definition.outline[name].loops:
        if (index := indexes.get(loop)) is None:
            state = step.loop if (step := run.steps.get(prefix + loop)) else None
            if run.definition.steps[loop].type == "Foreach":
                parts = state.gathered.get(name, ()) if state else ()
                dropped = state is not None and name in state.dropped
                return Finished("", None, None, None, None, tuple(fetch(run, part) for part in parts), dropped)
            index = state.begun - 1 if state else 0
        prefix += f"{loop}[{index}]/"
    if (step := run.steps.get(prefix + name)) is None:
        return _SKIPPED
    output = fetch(run, step.output) if step.output else None
    return Finished(step.status.value, step.start_time, step.end_time, step.error, output)
