"""One invocation of the queue function: from a reminder to the calls that it causes.

Read it from the top. Each duty does one thing and returns the duties that follow, and `_carry_out` starts those.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from scheduling.actions.attempts import Outcome
from scheduling.actions.sending import SendingAction
from scheduling.admission.permits import Share
from scheduling.engine import events, reports
from scheduling.engine.failures import alerts, index, upgrade
from scheduling.engine.flow.children import Children
from scheduling.engine.flow.endings import Heard
from scheduling.engine.kinds import JobRow, PayloadGone, RunRow
from scheduling.engine.queues import draining
from scheduling.engine.reminders import Stored, hidden_seconds
from scheduling.engine.rows import Decide
from scheduling.engine.store import Store
from scheduling.engine.sweeps import survey, sweep
from scheduling.engine.targets import lines
from scheduling.engine.targets.turns import Gates
from scheduling.engine.tasks import attempts as task_attempts
from scheduling.engine.tasks.declarations import Declarations
from scheduling.engine.waking.wakeups import OUTAGE_SECONDS, WakeUp
from scheduling.jobs import dispatch, expiry, slots
from scheduling.jobs.job import Job
from scheduling.performer import Performer
from scheduling.runs import progress
from scheduling.runs.run import Run
from scheduling.settings import Retention

Duty = Callable[[], Awaitable[list["Duty"] | None]]

# After this long an invocation begins nothing new, so that with its last attempt it ends inside functionTimeout.
SHIFT = timedelta(minutes=5)
# Later than this it begins no task, which may need the whole of functionTimeout.
TASK_SHIFT = timedelta(seconds=10)
# With more claims open than this, a run gets its row before its first attempt, to keep the job's row small.
ROOMY_CLAIMS = 32
# A request is built, and its connection opened, at most this early. Servers close one that stays idle for longer.
PREPARATION = timedelta(seconds=1)


def _count_first(seen: Job, unfinished: list[str], then: Decide[Job], job: Job | None, now: datetime) -> Job | None:
    return then(job and slots.count(job, seen, unfinished), now)


class Worker:
    def __init__(
        self,
        store: Store,
        retention: Retention,
        performer: Performer,
        declarations: Declarations,
        gates: Gates,
        share: Share,
        wake_up: WakeUp,
    ) -> None:
        self._store, self._retention, self._performer, self._share = store, retention, performer, share
        self._world, self._wake_up, self._job = store.world, wake_up, store.job(wake_up.reminder.key.partition)
        self._declarations, self._tasks = declarations, declarations.tasks
        self._gates = gates
        self._began, self._first_mark = self._world.clock.now(), self._world.mark()
        timeout = self._tasks.host.function_timeout
        self._shift_end = self._began + (min(SHIFT, timeout / 6) if timeout else SHIFT)

    async def wake_job(self) -> None:
        row, mark = self._job, self._first_mark
        if not self._store.remembered.recall(row, self._wake_up.reminder):
            await row.read()
        if await self._wake_up.is_due_soon(row) and self._has_memory(row, row.size):
            claim: Decide[Job] = partial(self._claim, mark)
            if (seen := row.job) and slots.needs_count(seen):
                claim = partial(_count_first, seen, await self._store.unfinished_ids(seen), claim)
            job = await self._wake_up.change_when_due(row, claim, early_if=dispatch.only_starts)
            await self._carry_out(row, self._claimed(job, mark))
        await row.settle()
        self._store.remembered.keep(row)

    async def wake_run(self) -> None:
        row, mark = self._equipped(RunRow(self._world, self._wake_up.reminder.key)), self._first_mark
        await row.read()
        if row.etag is None and not (await self._job.read() and self._job.owner_of(row)):
            return  # A deleted job's run needs no tombstone.
        if not (await self._wake_up.is_due_soon(row) and self._has_room(row)):
            return
        if job := await self._job.read():
            row.prunings = job.tally.prunings
        if self._has_memory(row, row.size + self._job.size + row.values_size) and await self._has_slot(row):
            await self._wake_up.change_when_due(
                row, lambda run, now: run and progress.advance(run, now, mark, row.desk)
            )
            await self._carry_out(row, [partial(self._follow_write, row, mark)])
        await self._job.settle()
        self._store.remembered.keep(self._job)

    async def wake_survey(self) -> None:
        await survey(self._store, self._wake_up, self._retention)

    async def wake_alert(self) -> None:
        from scheduling.engine.commands import Commands

        await alerts.wake(self._store, Commands(self._store, self._retention), self._wake_up)

    async def wake_upgrade(self) -> None:
        await upgrade.wake(self._world, self._wake_up)

    async def wake_deployment(self) -> None:
        await self._declarations.wake(self._wake_up)

    async def wake_gate(self) -> None:
        await lines.wake(self._world, self._wake_up)

    async def wake_queues(self) -> None:
        await draining.wake(self._world, self._wake_up)

    def _equipped(self, row: RunRow) -> RunRow:
        row.desk.work_out, row.children = self._performer.work_out, self._attempt_child
        return row

    async def _attempt_child(self, run: Run, path: str, job_id: str, body: Any, is_secret: bool) -> Outcome:
        children = Children(self._store, self._retention, self._job.key.partition)
        return await children.attempt(run, path, job_id, body, is_secret)

    def _has_memory(self, row: JobRow | RunRow, size: int) -> bool:
        if not (taken := self._share.take_rows(size)):
            self._wake_up.back_off(row.stored.due or self._began)
        return taken

    def _has_room(self, row: RunRow) -> bool:
        """A run whose next attempt still lacks room goes back to the queue with no write."""
        steps = [step for step in row.value.steps.values() if step.due] if row.value else []
        times = [row.value.resume_by if row.value else None, *(step.due for step in steps if not step.lacks)]
        others = min(filter(None, times), default=None)
        lacks = [step.lacks for step in steps if step.lacks]
        if not lacks or (others and not hidden_seconds(others, self._world.clock.now())) or self._share.has_room(lacks):
            return True
        self._wake_up.back_off(min(step.put_off_since or self._began for step in steps if step.lacks), others)
        return False

    async def _has_slot(self, row: RunRow) -> bool:
        seen, run = self._job.owner_of(row), row.value
        # The row is read again, so that any end of the run comes after `seen`.
        if seen and run and slots.lacks_slot(seen, run) and (run := await row.read()) and slots.lacks_slot(seen, run):
            _, job = await self._job.change(lambda job, now: job and slots.give_slot(job, seen, run))
            if job and run.id not in job.work.slots:
                self._wake_up.back_off(run.run_time)
                return False
        return True

    def _claim(self, mark: str, job: Job | None, now: datetime) -> Job | None:
        if job and now < self._shift_end:
            job = expiry.claim_sweep(dispatch.claim_due(job, now, mark), self._retention, now, mark)
        return job and expiry.note_completion(job, self._retention, now)

    def _claimed(self, job: Job | None, mark: str) -> list[Duty]:
        """What the write with this mark gave to its writer."""
        if job is None:
            return []
        duties: list[Duty] = []
        for claim in job.work.claims:
            if (claim.taker or claim.mark) == mark:
                run = job.begun(claim)
                row = self._equipped(self._store.run(job, run.id, run))
                row.stored = Stored(valid_from=claim.time)
                store_first = claim.taker or run.finished or run.resume_by or len(job.work.claims) > ROOMY_CLAIMS
                duties += [partial(self._store_run, row, mark)] if store_first else self._begun(row, run, mark)
        if job.sweeps.sweeper == mark:
            duties.append(partial(sweep, self._store, self._job, job, self._retention))
        return duties

    async def _store_run(self, row: RunRow, mark: str) -> list[Duty]:
        await row.move(lambda run, now: progress.advance(run, now, mark, row.desk), OUTAGE_SECONDS)
        return await self._follow_write(row, mark)

    def _begun(self, row: RunRow, run: Run, mark: str) -> list[Duty]:
        names = [name for name, step in run.steps.items() if step.mark == mark and not step.finished]
        return [partial(self._attempt, row, run, name, mark) for name in names]

    async def _attempt(self, row: RunRow, run: Run, name: str, mark: str) -> list[Duty]:
        performer, share = self._performer, self._share
        sends = isinstance(run.definition.steps.get(name), SendingAction)
        await row.wait_until_valid(PREPARATION if sends else timedelta())
        if run.definition.rules(name).open_ended:
            in_time = mark == self._first_mark or self._world.clock.now() < self._began + TASK_SHIFT
            ending = await task_attempts.perform(performer, share, self._tasks, row, run, name, in_time=in_time)
        else:
            ending = await self._gates.perform(performer, share, row, run, name)
        if ending is None:
            return await self._follow(row, self._world.mark())  # it has begun nothing
        is_first = row.endings.add(Heard(name, mark, ending, self._world.random.random()))
        return [partial(self._go_on, row)] if is_first else []

    async def _go_on(self, row: RunRow) -> list[Duty]:
        """One write records the outcomes so far, works out what follows from them, and begins the next attempts."""
        async with row.endings.taken() as heard:
            next_mark = self._world.mark()

            def record(run: Run, now: datetime) -> Run:
                for each in heard:
                    run = progress.record(run, *each, row.desk)
                return progress.advance(run, now, next_mark if now < self._shift_end else None, row.desk)

            await row.move(record, OUTAGE_SECONDS)
            return await self._follow_write(row, next_mark)

    async def _follow_write(self, row: RunRow, mark: str) -> list[Duty]:
        """For a write that may have left work in memory. Other jobs get their turn while it is being stored."""
        duties = await self._follow(row, mark)
        goes_on = duties and row.value and row.value.resume_by and self._world.clock.now() < self._shift_end
        return [*duties, partial(self._resume, row)] if goes_on else duties

    async def _resume(self, row: RunRow) -> list[Duty]:
        return await self._go_on(row) if row.endings.add(None) else []

    async def _follow(self, row: RunRow, mark: str) -> list[Duty]:
        """What follows a write of a run's row: the attempts that it began, and a report to the job."""
        if (run := row.value) is None:
            return []
        if not run.finished:
            await self._world.patiently(self._job.read, OUTAGE_SECONDS)  # A delete stops the run here.
        if self._job.owner_of(row) is None:  # deleted
            await index.forget(self._world, row.key, run)
            if run.has_payloads:  # A reply can come after the purge.
                await reports.delete_payloads(row)
            await row.table.delete_all([row.key])
            return []
        begun = self._begun(row, run, mark)
        return [*begun, partial(self._report, row, idle=not begun)]

    async def _report(self, row: RunRow, *, idle: bool) -> list[Duty]:
        """The same write claims whatever the run's end makes room for."""
        mark = self._world.mark()
        job, run = await reports.report(self._job, row, partial(self._claim, mark), OUTAGE_SECONDS)
        return [*self._claimed(job, mark), partial(reports.tidy, self._job, row, run, idle=idle)]

    async def _carry_out(self, woken: JobRow | RunRow, duties: list[Duty]) -> None:
        """Do these duties side by side, and those that they return, until none is left."""
        returned, running = asyncio.Queue[list[Duty]](), 0
        async with asyncio.TaskGroup() as tasks:
            # If the calls are slow, the spare is moved just before it would wake another worker.
            seconds = self._wake_up.seconds_left - 0.5
            timer = asyncio.get_running_loop().call_later(seconds, lambda: tasks.create_task(woken.settle()))
            try:
                while duties or running:
                    for duty in duties:
                        tasks.create_task(self._do(duty, returned))
                    running += len(duties) - 1
                    duties = await returned.get()
            finally:
                timer.cancel()

    async def _do(self, duty: Duty, returned: asyncio.Queue[list[Duty]]) -> None:
        # A failure stops no other duty. Whatever is left undone has a deadline in a row, whose reminder sees to it.
        following = None
        try:
            with suppress(PayloadGone):
                following = await duty()
        except Exception as error:
            events.log_failure(self._job.key.partition, error)
        returned.put_nowait(following or [])
