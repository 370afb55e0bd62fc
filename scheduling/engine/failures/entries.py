"""The rows of the index. An entry points to a run, whose own row stays the truth."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Literal

from scheduling.actions.attempts import TRIGGER
from scheduling.engine.formats import Format
from scheduling.engine.rows import LAST
from scheduling.engine.store import pages
from scheduling.model.classes import dataclass
from scheduling.runs.run import Origin, Run, RunStatus, stamp
from scheduling.storage.interface import Conflict, Key, Query, Record, Table, Tags

Resolution = Literal["MadeGood", "Dismissed"]
RETRYING = "Retrying"
NOBODY = "-"
_END_OF_TIME = 16**15 - 1


@dataclass(frozen=True, kw_only=True)
class Entry:
    job: str
    run: str
    status: str  # Failed, Missed, Skipped or Retrying
    time: datetime  # when it ended. One that is retrying stands at the time of its id.
    resolution: Resolution | None = None
    handler: str | None = None  # the job that has yet to be told
    # For the handler, which is told even if the run's row is gone.
    scheduled_time: datetime | None = None
    count: int | None = None
    error: str | None = None
    alert_depth: int = 0

    @property
    def key(self) -> Key:
        """Newest first. A partition holds about a second, so a storm does not all land in one."""
        place = place_of(self.time)
        return Key(place[:10], place[10:] + short(f"{self.job} {self.run} {self.status}"))

    @property
    def tags(self) -> Tags:
        untold = short(self.handler) if self.handler else NOBODY
        return {"status": self.status, "resolved": "yes" if self.resolution else "no", "untold": untold}


ENTRY = Format(Entry)


def place_of(time: datetime) -> str:
    return f"{_END_OF_TIME - max(stamp(time), 0):015x}"


def short(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


def between(since: datetime | None, until: datetime | None, equal: Tags, limit: int) -> Query:
    """The entries of a period, and of up to a second on either side."""
    start, stop = place_of(until)[:10] if until else "0", place_of(since)[:10] + "~" if since else None
    return Query(start=start, stop=stop, equal=equal, blobs=("state",), limit=limit)


def ended(job_id: str, run: Run) -> Entry | None:
    """A poll or a condition that finds nothing to do is no trouble, and may happen every second."""
    if run.end_time and (
        run.status in (RunStatus.FAILED, RunStatus.MISSED)
        or (run.status is RunStatus.SKIPPED and TRIGGER not in run.steps)
    ):
        return Entry(job=job_id, run=run.id, status=run.status.value, time=run.end_time)
    return None


def retrying(job_id: str, run: Run) -> Entry:
    return Entry(job=job_id, run=run.id, status=RETRYING, time=run.created)


def mend_key(run_key: Key, run: Run) -> Key | None:
    """The payload which says that a resubmission or a backfill has succeeded for an occurrence."""
    if run.status is RunStatus.SUCCEEDED and run.end_time and run.origin in (Origin.RESUBMIT, Origin.BACKFILL):
        start = mends_of(run_key.row.partition(".")[0], run.scheduled_time)
        return Key(run_key.partition, f"{start}.{place_of(run.end_time)}")
    return None


def mends_of(incarnation: str, scheduled: datetime) -> str:
    """How the keys of an occurrence's mends begin. The latest occurrence sorts first."""
    return f"{incarnation}.mend.{place_of(scheduled)}"


async def mends(table: Table, job_id: str, incarnation: str, run: Run) -> AsyncIterator[list[datetime]]:
    """Pages of the occurrences, from the run's last to its first, for which a repeat has succeeded."""
    first, last = run.scheduled_time, run.last_scheduled_time or run.scheduled_time
    query = Query(job_id, mends_of(incarnation, last), mends_of(incarnation, first) + LAST, limit=1000)
    # A repeat is not made good by a success that came before it.
    begun = place_of(run.created) if run.origin in (Origin.RESUBMIT, Origin.BACKFILL) else LAST
    async for page in pages(table, query):
        keys = (record.key.row.rsplit(".", 2) for record in page.records)
        if places := [int(occurrence, 16) for _, occurrence, end in keys if end <= begun]:
            yield [last - timedelta(microseconds=place - int(place_of(last), 16)) for place in places]


def entry_in(record: Record) -> Entry:
    return ENTRY.decode(record.blobs.get("state", b""))


async def add(table: Table, entry: Entry) -> None:
    """A run has one key, so it is listed once however often it is reported."""
    with suppress(Conflict):
        await table.insert(entry.key, {"state": ENTRY.encode(entry)}, entry.tags)


async def amend(table: Table, record: Record | None, change: Callable[[Entry], Entry]) -> None:
    while record and (new := change(entry := entry_in(record))) != entry:
        with suppress(Conflict):
            await table.update(record.key, record.etag, {"state": ENTRY.encode(new)}, new.tags)
            return
        record = await table.get(record.key)


async def resolve(table: Table, record: Record, how: Resolution) -> None:
    await amend(table, record, lambda entry: replace(entry, resolution=entry.resolution or how))
