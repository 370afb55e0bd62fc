"""Spares: reminders that come in seconds if a worker dies, since the host hides its message for ten minutes.

Wake-ups that begin together share one message, a bundle, so that under load a spare costs almost no storage call.
Each spare leaves the bundle when it is moved or removed. A worker that dies may leave spares that had left already.
Those are only duplicates, which any message can have.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from scheduling.engine.reminders import Reminder, hidden_seconds
from scheduling.engine.rows import Sent, World
from scheduling.runs.run import RECOVERY
from scheduling.settings import BadSetting
from scheduling.storage.interface import Unavailable

SLOWEST = timedelta(minutes=3)  # so a spare never takes longer than the host's lease
# A bundle costs two calls, so a smaller one saves nothing. The largest fits a message even with the longest ids.
FEWEST, MOST = 3, 32
UNPACKING = timedelta(seconds=1)  # a bundle comes this much earlier, since its spares pass through the queue again
CLOSING_SECONDS = 3  # before a bundle would come, the spares that are still in it get messages of their own

SLOW_SEND = timedelta(seconds=1.5)  # with calls this slow, a bundle could not be closed before it comes


class Spares:
    """Sends the spares of one process."""

    def __init__(self, world: World) -> None:
        self._world, self._slow_until = world, world.clock.now()
        self._queue_is_slow = False
        self._latest: _Bundle | None = None
        self._keeping: set[asyncio.Task[None]] = set()

    async def send(self, reminder: Reminder) -> Sent:
        now = self._world.clock.now()
        spare = reminder.spare(self._world.mark(), self._due(now), now)
        # The store's own rows use only the first queue, and a bundle may go to any.
        may_share = spare.key.partition != "-" and not self._queue_is_slow
        try:
            return (may_share and await self._open_bundle().join(spare)) or await self._world.send(spare)
        finally:
            self._queue_is_slow = self._world.clock.now() - now > SLOW_SEND

    async def unpack(self, arrived: Reminder, *, first_delivery: bool) -> None:
        """Give each spare of a bundle a message of its own, so that all instances share the work."""
        bundle = _Bundle(self._world, arrived.spares)
        if first_delivery:  # This worker may die too.
            await bundle.send(self._due(self._world.clock.now()))
        await bundle.close()

    async def close(self) -> None:
        for task in self._keeping:
            task.cancel()
        await asyncio.gather(*self._keeping, return_exceptions=True)

    def note_read(self, asked: datetime) -> None:
        now = self._world.clock.now()
        self._slow_until = now + (now - asked)

    def _open_bundle(self) -> "_Bundle":
        """It waits for no other wake-up but those that the event loop already holds."""
        if self._latest is None or not self._latest.has_room:
            self._latest = _Bundle(self._world)
            self._keeping.add(task := asyncio.create_task(self._latest.keep()))
            task.add_done_callback(self._keeping.remove)
        return self._latest

    def _due(self, now: datetime) -> datetime:
        # Where wake-ups outlast their spares, each would cause another, and the overload would keep itself up.
        return now + RECOVERY + 3 * min(max(self._slow_until - now, timedelta()), SLOWEST)


class _Bundle:
    def __init__(self, world: World, spares: tuple[Reminder, ...] = ()) -> None:
        self._world = world
        self.spares = [_Bundled(world, spare, self) for spare in spares]  # those that have not left
        self._is_gathering = True
        self._sent: Sent | None = None
        self._tried, self._emptied = asyncio.Event(), asyncio.Event()

    @property
    def has_room(self) -> bool:
        return self._is_gathering and len(self.spares) < MOST

    async def join(self, spare: Reminder) -> Sent | None:
        """None if the bundle was not sent, and the spare must go alone."""
        self.spares.append(bundled := _Bundled(self._world, spare, self))
        await self._tried.wait()
        return bundled if self._sent else None

    def release(self, spare: "_Bundled") -> None:
        self.spares.remove(spare)
        if not self.spares:
            self._emptied.set()

    async def keep(self) -> None:
        """Its whole life. If that is cut short, the bundle comes, and nothing is lost."""
        self._is_gathering = False
        with suppress(Unavailable, BadSetting):  # The wake-ups meet these too, and report them.
            try:
                if len(self.spares) >= FEWEST:
                    await self.send(min(each.reminder.due for each in self.spares))
            finally:
                self._tried.set()
            if self._sent:
                seconds = hidden_seconds(self._sent.reminder.due, self._world.clock.now()) - CLOSING_SECONDS
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await self._emptied.wait()
                await self.close()

    async def send(self, due: datetime) -> None:
        self._sent = await self._world.send(self._message(due - UNPACKING))

    async def close(self) -> None:
        """Only the spares that cannot be sent alone stay, or one failure would repeat all the others."""
        await asyncio.gather(*(each.leave() for each in self.spares))
        if not self._sent:
            if self.spares:
                await self.send(self._world.clock.now() + RECOVERY)
            return
        with suppress(Unavailable):
            await (self._sent.move(self._message(self._sent.reminder.due)) if self.spares else self._sent.remove())

    def _message(self, due: datetime) -> Reminder:
        """It has the key of its first spare, which chooses its queue."""
        spares = tuple(each.reminder for each in self.spares)
        return replace(spares[0], due=due, spares=spares)


class _Bundled(Sent):
    """A spare that has no message of its own until it is moved."""

    def __init__(self, world: World, reminder: Reminder, bundle: _Bundle) -> None:
        super().__init__(world, reminder, None)
        self._bundle: _Bundle | None = bundle
        self._turn = asyncio.Lock()  # between its wake-up and its bundle

    async def move(self, to: Reminder) -> bool:
        async with self._turn:
            if not self._bundle:
                return await super().move(to)
            await self._send_alone(to)
            return True

    async def remove(self) -> None:
        async with self._turn:
            self._release()
            await super().remove()

    async def leave(self) -> None:
        async with self._turn:
            if self._bundle:
                with suppress(Unavailable):
                    await self._send_alone(self.reminder)

    async def _send_alone(self, reminder: Reminder) -> None:
        self.reminder, self.receipt = reminder, (await self.world.send(reminder)).receipt
        self._release()

    def _release(self) -> None:
        bundle, self._bundle = self._bundle, None
        if bundle:
            bundle.release(self)
