"""Runs a handler job for the failures that it has not been told of.

A failure's entry names its handler. The handler's own row only says when to look for such entries, so a storm
writes that row a few times a minute. The entries that are found are fixed there as a batch, the handler is run
under the batch's id as its idempotency key, and the entries are marked. Each step can be repeated.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from heapq import nsmallest
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from scheduling.engine import events
from scheduling.engine.failures import entries
from scheduling.engine.failures.entries import Entry
from scheduling.engine.formats import Format
from scheduling.engine.reminders import Stored
from scheduling.engine.rows import LAST, Row, World
from scheduling.engine.store import Store, pages
from scheduling.engine.waking.wakeups import WakeUp
from scheduling.jobs.job import Job
from scheduling.model.classes import dataclass
from scheduling.model.errors import Busy, NotFound, UnreadableData, WrongState
from scheduling.model.times import format_time
from scheduling.runs.run import RECOVERY, Run
from scheduling.storage.interface import Key, Query, Record, Tags, Unavailable
from scheduling.storage.tables import FAILURES

if TYPE_CHECKING:
    from scheduling.engine.commands import Commands

QUIET = timedelta(minutes=1)  # between two runs of a handler
LONGEST_WAIT = timedelta(hours=1)  # between two looks at a handler that cannot run
SLACK = timedelta(minutes=5)  # so that failures which are reported out of order need no write
MOST_SHOWN, MOST_IN_BATCH, AT_ONCE = 20, 10_000, 32
DEEPEST = 2  # a handler's failure goes to its own handler, and no further
_PREFIX = "handler."


@dataclass(frozen=True)
class Batch:
    id: str
    body: dict[str, Any]
    depth: int
    rows: tuple[str, ...]  # its entries' keys


@dataclass(frozen=True)
class Alert:
    handler: str
    due: datetime | None = None
    since: datetime | None = None  # entries from this time on may be waiting
    taken: datetime | None = None  # the `since` that a worker is seeing to
    turn: str | None = None  # the mark of that worker's write
    batch: Batch | None = None
    told: datetime | None = None
    stuck: datetime | None = None  # since when the handler has been unable to run

    def next_time(self, now: datetime) -> datetime:
        return now if self.told is None else min(max(now, self.told + QUIET), now + QUIET)


class AlertRow(Row[Alert]):
    kind, schema, format = "alert", FAILURES, Format(Stored[Alert])

    @classmethod
    def holds(cls, key: Key) -> bool:
        return key.partition == "-" and key.row.startswith(_PREFIX)

    def due(self, value: Alert, now: datetime) -> datetime | None:
        return value.due

    def tags(self, value: Alert) -> Tags:
        return dict.fromkeys(FAILURES.tags, LAST) | ({"status": "Stuck"} if value.stuck else {})


# Failures that end together in one process share their reads.
_rows: WeakValueDictionary[tuple[int, str], AlertRow] = WeakValueDictionary()


def handler_of(job: Job, run: Run, default: str | None) -> str | None:
    handler = (None if job.unreadable else job.definition.options.on_failure) or default
    is_its_own = handler == job.id or (run.alert_depth and handler in run.callers)
    return None if is_its_own or run.alert_depth >= DEEPEST else handler


async def call_for(world: World, handler: str, time: datetime) -> None:
    """See that an entry which has just been stored will be found."""

    def cover(alert: Alert | None, now: datetime) -> Alert:
        alert = alert or Alert(handler)
        if alert.due and alert.due < now - QUIET:  # Its reminder may be lost, and this write sends another.
            alert = replace(alert, due=now)
        if alert.since and alert.since <= time:
            return alert
        due = alert.due if alert.turn else alert.next_time(now)
        return replace(alert, since=time - SLACK, due=min(filter(None, (due, alert.due))))

    row = _row_of(world, handler)
    await row.read()
    await row.change(cover)


async def repair(world: World, handler: str) -> int:
    """Give the handler's row a new reminder, if it needs one. How many were sent."""
    row = _row_of(world, handler)
    await row.read()
    if row.stored.token is None:
        return 0
    await row.change(lambda alert, now: alert, spent=row.stored.token)
    return 1


async def wake(store: Store, commands: "Commands", wake_up: WakeUp) -> None:
    world = store.world
    row, mark = AlertRow(world, wake_up.reminder.key), world.mark()
    await row.read()
    if await wake_up.is_due_soon(row):
        alert = await wake_up.change_when_due(row, partial(_take, mark))
        if alert and alert.turn == mark:
            await _tell(store, commands, row, alert)
    await row.settle()


async def warnings(store: Store) -> list[str]:
    """For health: the app's handler, and a few others that are holding up failures."""
    stuck = Query("-", equal={"status": "Stuck"}, blobs=("state",), limit=5)
    page = await store.world.storage.table(FAILURES).query(stuck)
    alerts = (AlertRow.format.decode(record.blobs["state"]).value for record in page.records)
    found = []
    for handler in dict.fromkeys(filter(None, (store.world.on_failure, *(each.handler for each in alerts if each)))):
        if why := _obstacle((await store.read_job(handler, damaged_too=True)).job):
            found.append(f"Failures are not being reported, because their handler {handler} {why}.")
    return found


async def notes(store: Store, job: Job) -> list[str]:
    """For a save, which may have been stored by now and so must not fail."""
    handler = None if job.unreadable else job.definition.options.on_failure
    with suppress(Unavailable, UnreadableData):
        if handler and handler != job.id and (why := _obstacle((await store.read_job(handler, damaged_too=True)).job)):
            return [f"options.onFailure names the job {handler}, which {why}. No failure is reported until it can run."]
    return []


def _row_of(world: World, handler: str) -> AlertRow:
    return _rows.setdefault((id(world), handler), AlertRow(world, Key("-", _PREFIX + entries.short(handler))))


def _take(mark: str, alert: Alert | None, now: datetime) -> Alert | None:
    """`since` is cleared before the search, so an entry that the search misses sets it again."""
    if alert is None or alert.due is None or alert.due > now:
        return alert
    taken = min(filter(None, (alert.since, alert.taken)), default=None)
    return replace(alert, since=None, taken=taken, turn=mark, due=now + 2 * RECOVERY)


async def _tell(store: Store, commands: "Commands", row: AlertRow, alert: Alert) -> None:
    world, batch, turn = store.world, alert.batch, alert.turn
    found = await _waiting(world, alert)
    more = batch is not None or len(found) == MOST_IN_BATCH
    why = _obstacle((await store.read_job(alert.handler, damaged_too=True)).job) if found else None
    if found and not (batch or why):
        new = _batch_of(found, world.mark())
        _, fixed = await row.change(lambda each, now: replace(each, batch=new) if each and each.turn == turn else each)
        if fixed is None or (batch := fixed.batch) != new:
            return
    if found and batch and not why:
        why = "could not be run"
        with suppress(NotFound, Busy, WrongState):
            await commands.run(alert.handler, batch.body, f"alert {batch.id}", alert_depth=batch.depth)
            why = None
    if why:
        events.log_error("handler", f"Failures are waiting, because their handler {why}.", job=alert.handler)
    else:
        table = world.storage.table(FAILURES)
        for start in range(0, len(found), AT_ONCE):
            await asyncio.gather(*(entries.amend(table, each, _told) for each in found[start : start + AT_ONCE]))

    def finish(each: Alert | None, now: datetime) -> Alert | None:
        if each is None or each.turn != turn:
            return each
        if why:
            stuck = each.stuck or now
            due = now + min(max(QUIET, (now - stuck) / 10), LONGEST_WAIT)
            return replace(each, turn=None, told=now, stuck=stuck, due=due)
        since = min(filter(None, (each.since, each.taken if more else None)), default=None)
        done = Alert(each.handler, since=since, told=now if batch else each.told)
        return replace(done, due=since and done.next_time(now))

    await row.change(finish)


async def _waiting(world: World, alert: Alert) -> list[Record]:
    """What is left of the batch, or else the oldest entries that the handler has not been told of."""
    query = entries.between(alert.taken, None, {"untold": entries.short(alert.handler)}, 1000)
    rows, found = set(alert.batch.rows if alert.batch else ()), list[Record]()
    async for page in pages(world.storage.table(FAILURES), query):
        found += (record for record in page.records if not rows or "".join(record.key) in rows)
        del found[:-MOST_IN_BATCH]
    return found


def _told(entry: Entry) -> Entry:
    return replace(entry, handler=None, scheduled_time=None, count=None, error=None, alert_depth=0)


def _obstacle(handler: Job | None) -> str | None:
    if handler is None:
        return "does not exist"
    if handler.unreadable:
        return "cannot be read"
    return "is paused" if handler.paused else None


def _batch_of(records: list[Record], batch_id: str) -> Batch:
    failures = list(map(entries.entry_in, records))
    runs = [
        {
            "job": entry.job,
            "id": entry.run,
            "status": entry.status,
            "scheduledTime": format_time(entry.scheduled_time or entry.time),
            "endTime": format_time(entry.time),
            "count": entry.count,
            "error": entry.error,
        }
        for entry in nsmallest(MOST_SHOWN, failures, key=lambda entry: entry.time)
    ]
    depth, rows = 1 + min(entry.alert_depth for entry in failures), tuple("".join(each.key) for each in records)
    return Batch(batch_id, {"count": len(failures), "runs": runs}, depth, rows)
