"""The wake-up of the leases. It empties each extra queue that has no function, and removes leases that are over.

A hidden message cannot be received. So each is moved when it appears, which is three seconds before it is due.
"""

import asyncio
from base64 import b64decode
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import compress

from scheduling.engine import events
from scheduling.engine.queues import leases
from scheduling.engine.queues.leases import LeasesRow
from scheduling.engine.queues.spread import Spread
from scheduling.engine.rows import World
from scheduling.engine.waking.wakeups import WakeUp
from scheduling.storage.interface import Delivery, Queue, Unavailable, queue_name

POLL = timedelta(seconds=1)
BATCH = 32
HIDDEN_SECONDS = 10  # a message that was received and not moved appears again after this long


async def wake(world: World, wake_up: WakeUp) -> None:
    row, spread = LeasesRow(world, LeasesRow.KEY), world.storage.queue
    assert isinstance(spread, Spread)
    await row.read()
    if await wake_up.is_due_soon(row) and (stored := await wake_up.change_when_due(row, leases.next_turn)):
        await row.settle()
        are_over = await asyncio.gather(*(_look(spread, *lease, stored.due) for lease in stored.ends.items()))
        if ended := dict(compress(stored.ends.items(), are_over)):
            await row.change(partial(leases.remove, ended))
    await row.settle()


async def _look(spread: Spread, number: int, lease_end: datetime, next_turn: datetime) -> bool:
    """One turn at one queue. True if it is empty for good."""
    queue, poison = spread.queue(number), spread.poison(number)
    with suppress(Unavailable):
        # In this order, since the host moves messages from the one to the other.
        if lease_end < spread.world.clock.now() and not (await queue.count(1) or await poison.count(1)):
            return True
        if number <= spread.functions:
            if not await spread.stalled_for(number):
                return False
            why = "No function takes this queue's messages in time, so they are moved to the first queue."
            events.log_error("stalled", why, queue=queue_name(number))
        await _move_batch(spread, number, poison)
        await _drain(spread, number, next_turn)
    return False


async def _drain(spread: Spread, number: int, until: datetime) -> None:
    clock = spread.world.clock
    while True:
        began = clock.now()
        if await _move_batch(spread, number, spread.queue(number)) < BATCH:
            await clock.sleep_until(min(began + POLL, until))
        if clock.now() >= until:
            return


async def _move_batch(spread: Spread, number: int, source: Queue) -> int:
    async def move(delivery: Delivery) -> None:
        body = delivery.text.encode()
        with suppress(ValueError):
            body = b64decode(body, validate=True)
        with suppress(Unavailable):
            await (spread.queue(1) if number <= spread.functions else spread).send(body, 0)
            await source.remove(delivery.receipt)

    return len(await asyncio.gather(*map(move, await source.receive(BATCH, HIDDEN_SECONDS))))
