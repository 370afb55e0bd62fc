"""Finds the rows of jobs and runs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from weakref import WeakValueDictionary

from scheduling.engine.kinds import UNFINISHED, JobRow, RunRow
from scheduling.engine.rows import LAST, World
from scheduling.engine.waking.remembered import Remembered
from scheduling.jobs import slots
from scheduling.jobs.job import Job
from scheduling.jobs.unreadable import stand_in
from scheduling.model.errors import NewerFormat, NotFound, UnreadableData, quoted
from scheduling.runs.run import RUN_ID, Run, id_in, row_key
from scheduling.storage.interface import Key, Page, Query, Record, Table
from scheduling.storage.tables import RUNS


async def pages(table: Table, query: Query) -> AsyncGenerator[Page, None]:
    while True:
        yield (page := await table.query(query))
        if page.continuation is None:
            return
        query = replace(query, continuation=page.continuation)


async def keys_of(table: Table, query: Query) -> AsyncGenerator[Key, None]:
    async for page in pages(table, query):
        for record in page.records:
            yield record.key


class Store:
    def __init__(self, world: World) -> None:
        self.world = world
        self._jobs: WeakValueDictionary[str, JobRow] = WeakValueDictionary()
        self.remembered = Remembered()

    def job(self, job_id: str) -> JobRow:
        """One object for all in this process who are working on the job, so each starts from the latest write."""
        if (row := self._jobs.get(job_id)) is None:
            row = self._jobs[job_id] = JobRow(self.world, Key(job_id, "job"))
        return row

    async def read_job(self, job_id: str, *, damaged_too: bool = False) -> JobRow:
        row = self.job(job_id)
        try:
            await row.read()
            await row.wait_until_valid()
        except UnreadableData as error:
            if not damaged_too or isinstance(error, NewerFormat):
                raise
            return self.job_in(await row.table.get(row.key) or Record(row.key, "", {}))
        return row

    def job_in(self, record: Record) -> JobRow:
        """A row that cannot be read holds a stand-in for its job, which can be shown, replaced or deleted."""
        row = JobRow(self.world, record.key)
        try:
            row.take(record)
        except UnreadableData as error:
            job = stand_in(record.key.partition, error, self.world.clock.now(), self.world.mark())
            row.stored, row.etag = replace(row.stored, value=job), record.etag
        return row

    async def find_job(self, job_id: str, *, damaged_too: bool = False) -> tuple[JobRow, Job]:
        row = await self.read_job(job_id, damaged_too=damaged_too)
        return row, self.job_of(row)

    def job_of(self, row: JobRow) -> Job:
        if row.job is None:
            raise NotFound(f"There is no job {row.key.partition}.")
        return row.job

    async def find_run(self, job: Job, run_id: str) -> tuple[RunRow, Run]:
        """`job` was read first, so a run that has left its row by now has a row of its own."""
        row = self.run(job, run_id, next((run for run in job.unstored_runs() if run.id == run_id), None))
        if run := (await row.read() if RUN_ID.fullmatch(run_id) else None) or row.seed:
            return row, run
        raise NotFound(f"Job {job.id} has no run {quoted(run_id)}.")

    def unfinished_runs(self, job: Job) -> AsyncGenerator[Key, None]:
        query = Query(job.id, job.incarnation, job.incarnation + LAST, equal={"ended": UNFINISHED})
        return keys_of(self.world.storage.table(RUNS), query)

    async def unfinished_ids(self, job: Job) -> list[str]:
        """Of the runs that have a row and no slot: all, or one more than any limit."""
        ids, known = list[str](), {*job.work.slots, *job.tally.reported}
        async with aclosing(self.unfinished_runs(job)) as keys:
            while len(ids) <= slots.MOST_SLOTS and (key := await anext(keys, None)):
                ids += {id_in(key.row)} - known
        return ids

    def run(self, job: Job, run_id: str, seed: Run | None = None) -> RunRow:
        row = RunRow(self.world, Key(job.id, row_key(job.incarnation, run_id)))
        row.seed, row.prunings = seed, job.tally.prunings
        return row
