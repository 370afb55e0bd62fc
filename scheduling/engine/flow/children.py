"""An attempt of a Job action. The first asks for a run of the other job, and the later ones look how it has ended."""

import asyncio
from typing import Any

from scheduling.actions.attempts import Outcome, Result
from scheduling.engine.store import Store
from scheduling.model.errors import Busy, NotFound, UnreadableData, WrongState
from scheduling.runs.calls import key_of
from scheduling.runs.run import Run, RunStatus
from scheduling.settings import Retention
from scheduling.storage.interface import Unavailable

LONGEST_CHAIN = 8
OTHER_ITEM = "Before the resubmission, this action ran the job with another body. The loop's items may have changed."


class Children:
    def __init__(self, store: Store, retention: Retention, job_id: str) -> None:
        from scheduling.engine.commands import Commands  # which a plain run does not need

        self._store, self._commands, self._job_id = store, Commands(store, retention), job_id

    async def attempt(self, run: Run, path: str, job_id: str, body: Any, is_secret: bool) -> Outcome:
        callers = (*run.callers, self._job_id)
        if job_id in callers or len(callers) > LONGEST_CHAIN:
            why = f"Jobs cannot run each other in a circle, or more than {LONGEST_CHAIN} deep"
            return Outcome(Result.FAILED, error=f"{why}: {' runs '.join((*callers, job_id))}."[:500])
        try:
            async with asyncio.timeout(run.definition.rules(path).timeout.total_seconds() - 1):
                child = await self._child(run, path, job_id, body, is_secret)
        except (Busy, Unavailable, TimeoutError) as error:
            # It looks again. To fail would be to report a run as failed that may be succeeding.
            return Outcome(Result.ACCEPTED, error=f"The other job could not be reached. {error}".strip()[:500])
        except (NotFound, WrongState, UnreadableData) as error:
            return Outcome(Result.FAILED, error=f"The other job cannot be run. {error}"[:500])
        if not child.finished:
            return Outcome(Result.ACCEPTED, location=child.id)
        output = {"body": {"job": job_id, "run": child.id, "status": child.status.value, "error": child.error}}
        if child.status is RunStatus.SUCCEEDED:
            return Outcome(Result.SUCCEEDED, output=output)
        why = f"The run {child.id} of the other job ended as {child.status.value}. {child.error or ''}"
        return Outcome(Result.FAILED, error=why.strip()[:500], output=output)

    async def _child(self, run: Run, path: str, job_id: str, body: Any, is_secret: bool) -> Run:
        if run_id := run.steps[path].location:
            return await self._find(job_id, run_id)
        # Outside a loop a step is the same work, even if its body holds the time or the run's id.
        key, refusal = key_of(self._job_id, run, path), None if run.definition.name_at(path) == path else OTHER_ITEM
        callers = (*run.callers, self._job_id)
        child = await self._commands.run(
            job_id, body, key, alert_depth=run.alert_depth, callers=callers, secret_body=is_secret, refusal=refusal
        )
        # A resubmission has the keys of its original, so it has found that one's child.
        if run.key_seed and child.finished and child.status is not RunStatus.SUCCEEDED:
            last = await self._find(job_id, child.resubmitted_as) if child.resubmitted_as else child
            # A later run is this step's own, from an attempt that was lost.
            return last if last.created > run.created else await self._commands.resubmit(job_id, child.id)
        return child

    async def _find(self, job_id: str, run_id: str) -> Run:
        _, job = await self._store.find_job(job_id)
        return (await self._store.find_run(job, run_id))[1]
