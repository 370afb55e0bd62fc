"""The writes that users ask for."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from scheduling.actions.payloads import pack, unpacked
from scheduling.engine import reports
from scheduling.engine.failures import alerts
from scheduling.engine.failures.tries import find_try, last_try, taken_by_others
from scheduling.engine.kinds import JobRow, PayloadGone, RunRow, request_key_row
from scheduling.engine.store import Store
from scheduling.jobs import backfills, edits, expiry, ranges, skips
from scheduling.jobs.declarations import declared
from scheduling.jobs.job import Job, PauseTerms, Requests
from scheduling.jobs.saving import KEY_REUSED, Conditions, Outdated, digest
from scheduling.migrations import VERSION
from scheduling.model.errors import NewerFormat, NotFound, UnreadableData, WrongState
from scheduling.runs import progress
from scheduling.runs.resubmissions import confirm, leaves_occurrence, reserve, resubmission, stands_for
from scheduling.runs.run import Origin, Run, RunStatus, id_after
from scheduling.schedules.triggers import RequestTrigger
from scheduling.settings import Retention
from scheduling.storage.interface import Conflict, Key, Unavailable
from scheduling.storage.tables import PAYLOADS

BODY = "body"
REQUESTS_KEPT = 16

Admit = Callable[[Job, datetime], Job]  # goes into the write that asks for a run, and may refuse it


class Edited(NamedTuple):
    before: Job | None
    job: Job


class _Overtaken(Unavailable):
    """So many requests came after this one that the job's row no longer shows whether it was stored."""


class _Request:
    """One write that a user asked for. It takes effect once, although its own success can look like a conflict."""

    result: Edited  # of the latest try, which is the one that was stored

    def __init__(self, edit: edits.Edit, mark: str, retention: Retention) -> None:
        self._edit, self._mark, self._retention = edit, mark, retention
        self._tried_at: int | None = None

    def decide(self, job: Job | None, now: datetime) -> Job | None:
        requests = job.requests if job else Requests()
        if self._mark in requests.marks:
            return job
        if self._tried_at is not None and requests.count - self._tried_at > REQUESTS_KEPT:
            raise _Overtaken("The job changed too often to tell whether this request was stored.")
        self._tried_at = requests.count
        self.result = Edited(job and job.live, self._edit(job, now, self._mark))
        if self.result.job == job:
            return job
        changed = expiry.note_completion(self.result.job, self._retention, now).copy()
        changed.requests = Requests((*requests.marks[1 - REQUESTS_KEPT :], self._mark), requests.count + 1)
        return changed


class Commands:
    def __init__(self, store: Store, retention: Retention) -> None:
        self._store, self._retention, self._world = store, retention, store.world

    async def save(
        self,
        job_id: str,
        plan: Callable[[Job | None], edits.Edit],
        *,
        dry_run: bool = False,
        check: Callable[[], Awaitable[None]] | None = None,
    ) -> Edited:
        """`plan` validates the request, which is slow, before anything is written. `check` does what needs storage."""
        while True:
            row = await self._store.read_job(job_id, damaged_too=True)
            edit = plan(row.job)
            if check:
                await check()
            if dry_run:
                job = row.value and row.value.without_claims()
                return Edited(row.job, edit(job, self._world.clock.now(), self._world.mark()))
            try:
                with suppress(Outdated):
                    return await self._once(row, edit)
            except edits.ClaimsInTheWay as obstacle:
                for claim in obstacle.claims:
                    await self._move_run(row, self._store.run(obstacle.job, claim.run.id, obstacle.job.begun(claim)))

    async def pause(self, job_id: str, terms: PauseTerms | None = None) -> Job:
        def pause(job: Job, now: datetime, mark: str) -> Job:
            if terms and terms.until and job.declared and job.declared.gone:
                raise declared.refuse(job)
            return edits.pause(job, now, mark, terms)

        return await self._edit(*await self._find(job_id, needs_schedule=False), pause)

    async def skip(self, job_id: str, expected: datetime | None = None) -> Job:
        return await self.edit(job_id, lambda job, now, mark: skips.skip(job, expected, now))

    async def unskip(self, job_id: str) -> Job:
        return await self.edit(job_id, lambda job, now, mark: skips.unskip(job, now))

    async def resume(self, job_id: str) -> Job:
        def resume(job: Job, now: datetime, mark: str) -> Job:
            if job.declared and job.declared.gone:
                raise declared.refuse(job)
            return edits.resume(job, now, mark)

        return await self.edit(job_id, resume)

    async def edit(self, job_id: str, edit: Callable[[Job, datetime, str], Job]) -> Job:
        return await self._edit(*await self._find(job_id), edit)

    async def delete(self, job_id: str, conditions: Conditions) -> None:
        def delete(job: Job, now: datetime, mark: str) -> Job:
            conditions.check(job)
            if job.is_declared:
                raise declared.refuse(job)
            return edits.delete(job, now)

        row = await self._store.read_job(job_id, damaged_too=True)
        if row.value and row.value.remains:  # an expired job, which can then be created anew
            await row.change(lambda job, now: edits.delete(job, now) if job and job.remains else job)
        else:
            await self._edit(row, self._store.job_of(row), delete)

    async def cancel_job(self, job_id: str, check: Callable[[Job], None]) -> bool:
        """End a job and its runs, and keep its history if it has any. False if it was cancelled already."""
        row, found = await self._store.find_job(job_id, damaged_too=True)
        stored = [] if found.unreadable else await self._store.unfinished_ids(found)
        was_cancelled = found.cancelled

        def cancel(job: Job, now: datetime, mark: str) -> Job:
            check(job)
            if job.is_declared:
                raise declared.refuse(job)
            has_history = stored or job.tally.totals or job.work.slots or job.work.claims or job.work.waiting
            return edits.cancel(job, now, mark) if has_history and not job.unreadable else edits.delete(job, now)

        job = await self._edit(row, found, cancel)
        claimed = (claim.run.id for claim in job.work.claims if not claim.run.finished)
        for run_id in {*stored, *job.work.slots, *claimed}:
            with suppress(NotFound, WrongState):  # it has ended
                await self.cancel(job_id, run_id)
        return not was_cancelled

    async def backfill(self, job_id: str, start: datetime, end: datetime, *, dry_run: bool) -> int:
        row, job = await self._find(job_id)
        backfill, count = backfills.plan(job, start, end, self._world.clock.now())
        if backfill and not dry_run:
            await self._edit(row, job, lambda job, now, mark: backfills.add(job, backfill))
        return count

    async def stop_backfills(self, job_id: str) -> None:
        await self.edit(job_id, backfills.stop)

    async def run(
        self,
        job_id: str,
        body: Any,
        key: str | None = None,
        *,
        alert_depth: int = 0,
        callers: tuple[str, ...] = (),
        secret_body: bool = False,
        refusal: str | None = KEY_REUSED,
    ) -> Run:
        """Requests with one `key` make one run. One with another body gets the `refusal`, if there is one."""
        row, job = await self._find(job_id)
        run = self._new_run(Origin.MANUAL)
        run.gated, run.alert_depth = isinstance(job.definition.trigger, RequestTrigger), alert_depth
        run.callers, run.secret_body = callers, secret_body
        output = None if body is None else {"body": body}
        if key is None:
            return await self._request(row, job, run, output)
        run.request_key = digest(key)
        run.id = await self._reserve(request_key_row(job, run.request_key), run.id, digest(body), refusal)
        while True:
            with suppress(Outdated):
                return await self._request_once(row, job, run, output)
            job = self._store.job_of(row)

    async def resubmit(self, job_id: str, run_id: str) -> Run:
        while True:
            with suppress(Outdated, _Overtaken):  # Its id is reserved, so starting again makes no second run.
                return await self._resubmit(job_id, run_id)

    async def cancel(self, job_id: str, run_id: str) -> Run:
        row, job = await self._store.find_job(job_id)
        if any(run.id == run_id for run in job.work.waiting):
            job = await self.edit(job_id, lambda job, now, mark: edits.cancel_waiting(job, run_id, now, mark))
        run_row, _ = await self._store.find_run(job, run_id)
        run = await self._move_run(row, run_row, progress.cancel)
        if run is None or run.status is not RunStatus.CANCELLED:
            raise WrongState("The run has ended already.")
        return run

    async def repair(self, job_id: str) -> int:
        """Give the job and its unfinished runs new reminders. The old ones, if they exist, become stale."""
        row, job = await self._find(job_id)
        await self._edit(row, job, edits.repair)
        count = int(row.stored.due is not None)
        await row.change(lambda job, now: job, spent=row.stored.token)
        async for key in self._store.unfinished_runs(job):
            run_row = RunRow(self._world, key)
            await run_row.read()
            await run_row.change(lambda run, now: run, spent=run_row.stored.token)
            count += 1
        return count + await alerts.repair(self._world, job_id)

    async def _find(self, job_id: str, *, needs_schedule: bool = True) -> tuple[JobRow, Job]:
        """Refuses a job that cannot be read, before anything is written."""
        row, job = await self._store.find_job(job_id, damaged_too=True)
        try:
            _ = job.timetable if needs_schedule else job.definition
        except NewerFormat:
            raise
        except UnreadableData as error:
            raise WrongState(f"The job {job_id} is Unreadable. {error} Save the job again, or delete it.") from None
        return row, job

    def _new_run(self, origin: Origin) -> Run:
        now = self._world.clock.now()
        return Run(id=id_after(None, now, self._world.mark()), origin=origin, scheduled_time=now, run_time=now)

    async def _reserve(self, key: Key, run_id: str, body: str, refusal: str | None) -> str:
        """The id of the first run that was asked for under this key."""
        table = self._world.storage.table(PAYLOADS)
        with suppress(Conflict):
            await table.insert(key, {"state": to_json({"v": VERSION, "run": run_id, "body": body})}, {})
            return run_id
        if (record := await table.get(key)) is None:
            raise NotFound("The run has just been deleted from the history.")
        if (first := from_json(record.blobs["state"]))["body"] != body and refusal:
            raise WrongState(refusal)
        return str(first["run"])

    async def _resubmit(self, job_id: str, run_id: str) -> Run:
        row, job = await self._find(job_id)
        source, original = await self._store.find_run(job, run_id)
        run, admit = resubmission(original, self._new_run(Origin.RESUBMIT)), None
        if leaves_occurrence(original):
            if taken := await taken_by_others(self._store, job, original):
                original = await source.read() or original  # It may have been made good by a resubmission of its own.
            admit = partial(ranges.resubmit, job, original, taken)
        found = await last_try(self._store, job_id, original)
        if found and stands_for(found[1], original):
            return found[1]
        last_row, last = found if found and original.status is not RunStatus.SUCCEEDED else (source, original)
        if admit and not (last.resubmitting and await find_try(self._store, job_id, last.resubmitting)):
            admit(job, self._world.clock.now())  # so that most refusals come before any write
        # The id is reserved there first, so that a rival or a retry makes the same run and not another.
        reserved = await last_row.move(lambda current, now: reserve(current, last, run.id)) or last
        run.id = reserved.resubmitting or reserved.resubmitted_as or run.id
        try:
            output = unpacked(await source.load_payload(original.trigger_output)) if original.trigger_output else None
        except PayloadGone:
            raise NotFound("The run has just been deleted from the history.") from None
        run = await self._request_once(row, job, run, output, admit)
        await last_row.move(lambda current, now: confirm(current, run.id))
        if last_row is not source:
            await source.move(lambda current, now: replace(current, resubmitted_as=run.id))
        return run

    async def _request_once(self, row: JobRow, job: Job, run: Run, output: Any, admit: Admit | None = None) -> Run:
        """For a run whose id a rival may hold too. It raises Outdated if `job` is too old to tell."""
        found = await find_try(self._store, job.id, run.id)
        return found[1] if found else await self._request(row, job, run, output, admit)

    async def _request(self, row: JobRow, job: Job, run: Run, trigger_output: Any, admit: Admit | None = None) -> Run:
        run_row = self._store.run(job, run.id)
        if trigger_output is not None:
            await run_row.save_payload(BODY, pack(trigger_output))
            run.trigger_output, run.has_payloads = BODY, True
        if job.definition.trigger.limit is None and admit is None:
            # It needs no slot, so any number can be asked for at once without contending for the job's row.
            run_row.seed = replace(run, stored_definition=job.current)
            return await run_row.move(lambda run, now: run) or run

        def request(current: Job, now: datetime, mark: str) -> Job:
            if (run.request_key or run.resubmission_of) and current.tally.prunings != job.tally.prunings:
                raise Outdated  # A rival's run of this id may have ended, and been forgotten.
            return edits.request_run(admit(current, now) if admit else current, run, now, mark)

        edited = await self._edit(row, job, request)
        if (claim := edited.claim_of(run.id)) and not claim.begins:
            return await self._move_run(row, self._store.run(edited, run.id, edited.begun(claim))) or run
        return claim.run if claim else run

    async def _move_run(
        self, row: JobRow, run_row: RunRow, decide: Callable[[Run, datetime], Run] = lambda run, now: run
    ) -> Run | None:
        run = await run_row.move(decide)
        with suppress(UnreadableData):  # The run's reminder tells the job once that has been saved again.
            await reports.after_request(row, run_row, self._retention)
        return run

    async def _edit(self, row: JobRow, found: Job, edit: Callable[[Job, datetime, str], Job]) -> Job:
        def on_the_same_job(job: Job | None, now: datetime, mark: str) -> Job:
            if job is None or job.deleted or job.incarnation != found.incarnation:
                raise NotFound("The job has just been deleted.")
            return edit(job, now, mark)

        return (await self._once(row, on_the_same_job)).job

    async def _once(self, row: JobRow, edit: edits.Edit) -> Edited:
        request = _Request(edit, self._world.mark(), self._retention)
        await row.change(request.decide)
        return request.result
