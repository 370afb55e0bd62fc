"""The later tries at a run's work."""

from contextlib import suppress

from scheduling.engine.failures import entries
from scheduling.engine.kinds import UNFINISHED, RunRow
from scheduling.engine.store import Store, pages
from scheduling.jobs.job import Job, Period
from scheduling.model.errors import NotFound, UnreadableData
from scheduling.runs.resubmissions import stands_for
from scheduling.runs.run import CLOCK_ERROR, Origin, Run, RunStatus, ordered_id, row_key, stamp
from scheduling.storage.interface import Query
from scheduling.storage.tables import PAYLOADS, RUNS


async def find_try(store: Store, job: Job | str, run_id: str) -> tuple[RunRow, Run] | None:
    """Given the job's id, it reads the job now, and so misses no run that exists."""
    with suppress(NotFound):
        return await store.find_run((await store.find_job(job))[1] if isinstance(job, str) else job, run_id)
    return None


async def last_try(store: Store, job: Job | str, original: Run) -> tuple[RunRow, Run] | None:
    """The tries at one piece of work form a chain, so a request about any of them is about the last."""
    last, run_id = None, original.resubmitted_as
    while run_id and (found := await find_try(store, job, run_id)):
        last, run_id = found, found[1].resubmitted_as
        if stands_for(found[1], original) or original.status is RunStatus.SUCCEEDED:
            break
    return last


async def last_resubmission(store: Store, job: Job | str, original: Run) -> Run | None:
    """For showing. A try that cannot be read must not hide the run."""
    with suppress(UnreadableData):
        return last[1] if (last := await last_try(store, job, original)) else None
    return None


async def taken_by_others(store: Store, job: Job, original: Run) -> list[Period]:
    """What backfills and resubmissions will run, are running or have made good.

    An occurrence moves from the job's row to a run's row, and then to a mend. They are read in that order.
    """
    storage, work = store.world.storage, original.key_seed or original.id
    runs = [*(claim.run for claim in job.work.claims), *job.work.waiting]
    # No try at an occurrence is older than the occurrence.
    oldest = ordered_id(max(0, stamp(min(original.scheduled_time, original.created) - CLOCK_ERROR)), "0")
    newer = Query(job.id, job.incarnation, row_key(job.incarnation, oldest), {"ended": UNFINISHED}, blobs=("state",))
    async for page in pages(storage.table(RUNS), newer):
        for record in page.records:
            with suppress(UnreadableData):
                runs += filter(None, [RunRow.format.decode(record.blobs["state"]).value])
    times = [
        run.scheduled_time
        for run in runs
        if run.origin in (Origin.RESUBMIT, Origin.BACKFILL)
        and (not run.finished or run.status is RunStatus.SUCCEEDED)
        and (run.key_seed or run.id) != work
    ]
    async for mended in entries.mends(storage.table(PAYLOADS), job.id, job.incarnation, original):
        times += mended
    return [*((each.cursor.time, each.last) for each in job.work.backfills), *zip(times, times, strict=True)]
