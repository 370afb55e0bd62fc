"""The list of failures across jobs, and dismissing them."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic_core import from_json

from scheduling.engine.failures import entries, index
from scheduling.engine.failures.entries import RETRYING, Entry, Resolution
from scheduling.engine.kinds import RunRow
from scheduling.engine.listings import Place, in_batches, page_of
from scheduling.engine.store import Store
from scheduling.jobs import ranges
from scheduling.jobs.dispatch import MOST_COUNTED, TICK
from scheduling.model.classes import dataclass
from scheduling.model.errors import NotFound, UnreadableData, WrongState
from scheduling.runs.run import Run, row_key
from scheduling.storage.interface import Key, Query, Record
from scheduling.storage.tables import FAILURES, JOBS, PAYLOADS, RUNS

# A request reads on while its page is not full, for this long.
LONGEST_SEARCH, LONGEST_DISMISSAL = timedelta(seconds=1), timedelta(seconds=10)
# A younger entry with no run may belong to a restore that is under way.
ORPHAN_AGE = timedelta(days=90)


@dataclass(frozen=True)
class Filter:
    status: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    prefix: str = ""
    unresolved: bool = False

    def query(self, limit: int) -> Query:
        equal = ({"status": self.status} if self.status else {}) | ({"resolved": "no"} if self.unresolved else {})
        return entries.between(self.since, self.until, equal, limit)

    def admits(self, entry: Entry) -> bool:
        in_time = (self.since or entry.time) <= entry.time and (self.until is None or entry.time < self.until)
        return in_time and entry.job.startswith(self.prefix)


class Failure(NamedTuple):
    job: str
    run: Run
    resolution: Resolution | None
    record: Record


async def list_failures(store: Store, wanted: Filter, limit: int, place: Place) -> tuple[list[Failure], Place | None]:
    table, clock = store.world.storage.table(FAILURES), store.world.clock
    found: list[Failure] = []
    give_up, after, continuation = clock.now() + LONGEST_SEARCH, place.after, place.continuation
    while True:
        query = replace(wanted.query(1000 if wanted.prefix else limit), continuation=continuation)
        page = await page_of(table, query)
        decoded = ((record, entries.entry_in(record)) for record in page.records if "".join(record.key) > after)
        admitted = [(record, entry) for record, entry in decoded if wanted.admits(entry)]
        taken = admitted[: limit - len(found)]
        failures = await in_batches(_look_up(store, *each) for each in taken)
        found += (each for each in failures if each and not (wanted.unresolved and each.resolution))
        if len(taken) < len(admitted):
            after = "".join(taken[-1][0].key)
        elif (continuation := page.continuation) is None:
            return found, None
        if len(found) == limit or clock.now() >= give_up:
            return found, Place(after, continuation)


async def resolution_of(store: Store, job_id: str, run: Run) -> Resolution | None:
    """As the list would give it."""
    entry = entries.ended(job_id, run)
    record = await store.world.storage.table(FAILURES).get(entry.key) if entry else None
    found = await _look_up(store, record, entries.entry_in(record)) if record else None
    return found.resolution if found else None


async def dismiss(store: Store, job_id: str, run_id: str) -> Failure:
    _, job = await store.find_job(job_id)
    row, run = await store.find_run(job, run_id)
    if (entry := entries.ended(job_id, run)) is None:
        raise WrongState("Only a run that is listed as Failed, Missed or Skipped can be dismissed.")
    table = store.world.storage.table(FAILURES)
    await index.note_end(store.world, row.key, run, job if run.report_by or job.claim_of(run.id) else None)
    if (record := await table.get(entry.key)) is None:
        raise NotFound("The run has just been deleted from the history.")
    await entries.resolve(table, record, "Dismissed")
    return Failure(job_id, run, entries.entry_in(record).resolution or "Dismissed", record)


async def dismiss_all(store: Store, wanted: Filter) -> tuple[int, bool]:
    """How many were dismissed, and whether time ran out before the last."""
    table, clock, count = store.world.storage.table(FAILURES), store.world.clock, 0
    give_up, place = clock.now() + LONGEST_DISMISSAL, Place()
    while True:
        found, following = await list_failures(store, replace(wanted, unresolved=True), 100, place)
        ended = [each.record for each in found if each.run.finished]
        await asyncio.gather(*(entries.resolve(table, record, "Dismissed") for record in ended))
        count += len(ended)
        if following is None or (count and clock.now() >= give_up):
            return count, following is not None
        place = following


async def _look_up(store: Store, record: Record, entry: Entry) -> Failure | None:
    """None if the run is gone, or is no longer retrying."""
    storage, run = store.world.storage, None
    if incarnation := await _incarnation(store, entry.job):
        stored = await storage.table(RUNS).get(Key(entry.job, row_key(incarnation, entry.run)))
        with suppress(UnreadableData):
            run = stored and RunRow.format.decode(stored.blobs["state"]).value
    is_retry, resolution = entry.status == RETRYING, entry.resolution
    if not (incarnation and run) or (is_retry and not run.retrying):
        if run.finished if run else entry.time < store.world.clock.now() - ORPHAN_AGE:
            await storage.table(FAILURES).delete_all([record.key])
        return None
    if not (resolution or is_retry) and await _is_made_good(store, entry.job, incarnation, run):
        await entries.resolve(storage.table(FAILURES), record, resolution := "MadeGood")
    return Failure(entry.job, run, resolution, record)


async def _incarnation(store: Store, job_id: str) -> str | None:
    """Building the whole job would take most of a page's time."""
    record = await store.world.storage.table(JOBS).get(Key(job_id, "job"))
    with suppress(ValueError, LookupError, TypeError):
        if record and "deleted" not in (job := from_json(record.blobs["state"])["value"]):
            return str(job["incarnation"])
    return None


async def _is_made_good(store: Store, job_id: str, incarnation: str, run: Run) -> bool:
    """Whether a resubmission or a backfill has succeeded for each of the run's occurrences."""
    first, last = run.scheduled_time, run.last_scheduled_time or run.scheduled_time
    mended: set[datetime] = set()
    async for times in entries.mends(store.world.storage.table(PAYLOADS), job_id, incarnation, run):
        mended.update(times)
        if last not in mended:
            return False
    if len(mended) < (run.count or 1) or first not in mended:
        return False
    if not ranges.is_range(run):
        return True
    job = (await store.read_job(job_id)).job
    if (rest := ranges.rest_of(job, run) if job else None) is None:
        return (run.count or 1) < MOST_COUNTED
    return mended.issuperset(rest.between(first + TICK, last, len(mended)))
