"""A gate's wake-up: it calls up as many from the line as the limits will soon let through."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from enum import Enum, auto
from functools import partial

from scheduling.engine.kinds import RunRow
from scheduling.engine.rows import LAST, World
from scheduling.engine.targets.rows import LINE, OF_TARGET, TICKET, GateRow, TargetRow
from scheduling.engine.waking.wakeups import WakeUp
from scheduling.model.errors import NewerFormat, UnreadableData
from scheduling.runs import lines
from scheduling.storage.interface import Query, Record, Unavailable
from scheduling.targets import gates
from scheduling.targets.gates import SECOND, Gate, Look
from scheduling.targets.limits import Limits

AT_ONCE = 100
LONGEST_LOOK = 2 * SECOND  # after which it begins no further page, so that it ends before its spare comes


class _Found(Enum):
    CALLED = auto()
    STALE = auto()
    UNSURE = auto()  # the ticket stays for the next look


async def wake(world: World, wake_up: WakeUp) -> None:
    row = GateRow(world, wake_up.reminder.key)
    await row.read()
    if not await wake_up.is_due_soon(row):
        return
    await world.clock.sleep_until(row.next_time() or world.clock.now())
    gate = gates.present(await row.read(), now := world.clock.now())
    if gate.line:
        name = row.key.partition.partition(OF_TARGET)[2]
        target = await TargetRow.named(world, name).read() if name else None
        limits = Limits.of(target and target.live)
        called, remain = await _call_up(row, gates.times_to_call(gate, limits, now))
        look = Look(now, gate.line, called, remain)
        await row.read()
        await wake_up.change_when_due(row, lambda gate, now: gates.after_look(gate, limits, look, now))
    else:
        await wake_up.change_when_due(row, _unless_unused)
    await row.settle()


def _unless_unused(gate: Gate | None, now: datetime) -> Gate | None:
    return None if gate is None or (gate.line is None and gate.due <= now) else gates.present(gate, now)


async def _call_up(row: GateRow, times: list[datetime]) -> tuple[list[datetime], bool]:
    """The times that were given out, and whether any ticket remains."""
    end, called, remain = row.world.clock.now() + LONGEST_LOOK, 0, False
    query, unused = Query(row.key.partition, LINE, LINE + LAST, blobs=("state",)), iter(times)
    while True:
        wanted = len(times) - called  # and a few more, since some may be stale
        page = await row.table.query(replace(query, limit=min(wanted + 20, AT_ONCE)))
        records, done = page.records, []
        while records and (wanted := len(times) - called):
            batch, records = records[:wanted], records[wanted:]
            found = await asyncio.gather(*(_call(row.world, each, unused) for each in batch), return_exceptions=True)
            if error := next((each for each in found if isinstance(each, BaseException)), None):
                raise error
            called, remain = called + found.count(_Found.CALLED), remain or _Found.UNSURE in found
            done += [each.key for each, result in zip(batch, found, strict=True) if result is not _Found.UNSURE]
        if done:
            await row.table.delete_all(done)
        if records or page.continuation is None or row.world.clock.now() > end:
            return times[:called], remain or bool(records or page.continuation)
        query = replace(query, continuation=page.continuation)


async def _call(world: World, record: Record, times: Iterator[datetime]) -> _Found:
    key = record.key.row
    with suppress(UnreadableData):
        try:
            ticket = TICKET.decode(record.blobs["state"])
            if (run := await (row := RunRow(world, ticket.run)).read()) is None:
                return _Found.UNSURE if world.clock.now() < ticket.deadline + gates.SKEW else _Found.STALE
            if not lines.waits_under(run, ticket.step, key):
                return _Found.UNSURE if lines.is_joining(run, ticket.step, key, ticket.mark) else _Found.STALE
            call_up = partial(lines.call_up, name=ticket.step, key=key, time=next(times, world.clock.now()))
            _, run = await row.change(lambda run, now: run and call_up(run))
            return _Found.UNSURE if run and lines.is_joining(run, ticket.step, key, "") else _Found.CALLED
        except (Unavailable, NewerFormat):
            return _Found.UNSURE
    return _Found.STALE
