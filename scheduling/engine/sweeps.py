"""Deletes old history and what deleted jobs left, a bounded piece at a time."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from scheduling.engine.failures import index
from scheduling.engine.kinds import JobRow, RunRow, SurveyRow, ended_tag, request_key_row
from scheduling.engine.rows import LAST
from scheduling.engine.store import Store
from scheduling.engine.waking.wakeups import WakeUp
from scheduling.jobs import expiry
from scheduling.jobs.job import Job
from scheduling.model.choices import State
from scheduling.model.errors import UnreadableData
from scheduling.runs.run import Run, ordered_id, row_key, stamp
from scheduling.settings import Retention
from scheduling.storage.interface import Query, Record, Table
from scheduling.storage.tables import JOBS, PAYLOADS, RUNS

MOST_PAGES = 10


async def sweep(store: Store, row: JobRow, job: Job, retention: Retention) -> None:
    storage, now = store.world.storage, store.world.clock.now()
    more = False
    if job.sweeps.purge_until:
        # Incarnations sort by age, so this cannot touch one that is created meanwhile.
        dead = Query(partition=job.id, stop=job.incarnation + (LAST if job.deleted else ""))
        more |= await _delete(storage.table(RUNS), replace(dead, blobs=("state",)), partial(_purge, store, job))
        more |= await _delete(storage.table(PAYLOADS), dead)
    if not job.deleted and now >= job.created + retention.history:
        more |= await _trim(store, job, now - retention.history)
    expired = expiry.is_expired(job, retention, now) and not await anext(store.unfinished_runs(job), None)

    def decide(current: Job | None, now: datetime) -> Job | None:
        if expired and current and (current.etag, current.sweeps.completed) == (job.etag, job.sweeps.completed):
            from scheduling.jobs import edits

            return edits.expire(current, now)
        return current and expiry.end_sweep(current, job, more, retention, now)

    await row.change(decide)


async def survey(store: Store, wake_up: WakeUp, retention: Retention) -> None:
    """One page of the pass over the Completed jobs."""
    row, age = SurveyRow(store.world, wake_up.reminder.key), retention.completed_jobs
    await row.read()
    if not await wake_up.is_due_soon(row):
        return
    due = store.world.clock.now() + expiry.SWEEP_DEADLINE if age else None
    taken = await wake_up.change_when_due(row, lambda each, now: each and replace(each, due=each.due and due))
    if not (age and taken and taken.due):
        return
    completed = Query(equal={"status": State.COMPLETED.value}, continuation=taken.continuation)
    page = await store.world.storage.table(JOBS).query(completed)
    for record in page.records:
        with suppress(UnreadableData):
            job_row = await store.read_job(record.key.partition)
            await job_row.change(lambda job, now: job and expiry.give_age(job, age))
    following = replace(taken, continuation=page.continuation, due=taken.begun if page.continuation else None)
    await row.change(lambda each, now: following if each == taken else each)
    await row.settle()


async def _trim(store: Store, job: Job, cutoff: datetime) -> bool:
    storage = store.world.storage

    # Payloads go first, since only their run's row leads to them.
    async def delete_payloads(record: Record) -> None:
        run = await _unlist(store, record)
        if run and run.request_key:
            await storage.table(PAYLOADS).delete_all([request_key_row(job, run.request_key)])
        if run and run.has_payloads:
            await _delete(storage.table(PAYLOADS), Query(job.id, record.key.row, record.key.row + LAST))

    start = row_key(job.incarnation, ordered_id(stamp(cutoff), "0"))
    old = Query(job.id, start, job.incarnation + LAST, below={"ended": ended_tag(cutoff)}, blobs=("state",))
    return await _delete(storage.table(RUNS), old, delete_payloads)


async def _purge(store: Store, job: Job, record: Record) -> None:
    """A run that a restore has copied into the present incarnation shares its entry in the index with that copy."""
    if job.restored_from and not job.deleted:
        with suppress(UnreadableData):
            run = RunRow.format.decode(record.blobs.get("state", b"")).value
            if run and (twin := await store.run(job, run.id).read()) and twin.end_time == run.end_time:
                return
    await _unlist(store, record)


async def _unlist(store: Store, record: Record) -> Run | None:
    """Take a run out of the index of failures, while its row still leads there."""
    with suppress(UnreadableData):
        if run := RunRow.format.decode(record.blobs.get("state", b"")).value:
            await index.forget(store.world, record.key, run)
        return run
    return None


async def _delete(table: Table, query: Query, first: Callable[[Record], Awaitable[object]] | None = None) -> bool:
    """True if there may be more."""
    for _ in range(MOST_PAGES):
        page = await table.query(query)
        if first:
            for record in page.records:
                await first(record)
        if page.records:
            await table.delete_all([record.key for record in page.records])
        if page.continuation is None:
            return False
        query = replace(query, continuation=page.continuation)
    return True
