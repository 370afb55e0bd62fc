"""From a reminder to the write that it causes, in the same way for every kind of row.

A wake-up first sends a spare, which takes the reminder's place in seconds unless it is moved or removed.
Usually the spare becomes the row's next reminder.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from scheduling.admission.needs import pause_after
from scheduling.engine.reminders import LEAD, WAIT_FOR_WRITE, Reminder, Standing, hidden_seconds
from scheduling.engine.rows import Decide, Row, Sent, T, World
from scheduling.engine.waking.head_starts import HeadStarts
from scheduling.engine.waking.spares import Spares
from scheduling.storage.interface import Conflict

# How long a worker sits out an outage, since giving up after a call was made means making it again.
OUTAGE_SECONDS = 60


class WakeUp:
    """One reminder in a worker's hands."""

    def __init__(self, world: World, spares: Spares, head_starts: HeadStarts, reminder: Reminder) -> None:
        self._world, self._spares, self._head_starts, self.reminder = world, spares, head_starts, reminder
        now = world.clock.now()
        self._read_time = max(now, min(reminder.read_time, now + 2 * LEAD))
        self.spare: Sent | None = None
        self._due: datetime | None = None
        self._again: datetime | None = None
        self._has_fenced = False

    async def begin(self, *, first_delivery: bool) -> None:
        # One that comes again has most likely left a spare already. With another, each death would double them.
        if first_delivery:
            self.spare = await self._spares.send(self.reminder)
        await self._world.clock.sleep_until(self._read_time)

    async def is_due_soon(self, row: Row[T]) -> bool:
        """For a row that has just been read. If False, the reminder is stale or has been put back."""
        clock, reminder, pause = self._world.clock, self.reminder, 0.02
        self._spares.note_read(self._read_time)
        give_up = min(reminder.written, clock.now()) + WAIT_FOR_WRITE
        while row.stored.standing(reminder) is Standing.AHEAD:
            if clock.now() < give_up:
                await self._world.sleep(pause)
                pause = min(2 * pause, 1)
            else:
                self._has_fenced = True
                with suppress(Conflict):
                    await row.fence(reminder)
            existed = row.etag is not None
            await row.read()
            if existed and row.etag is None:  # The delayed write cannot land now.
                return False
        if row.stored.standing(reminder) is Standing.STALE or (due := row.next_time()) is None:
            return False
        if row.value is None:
            self.reminder = replace(reminder, of_tombstone=True)
        if hidden_seconds(due, clock.now()):
            self.put_back(due)
            return False
        self._due = due
        if not (self.spare or reminder.spare_for):  # It came again and is still current, so it left none.
            self.spare = await self._spares.send(reminder)
        if row.value is None:
            await clock.sleep_until(due)
            with suppress(Conflict):
                await row.drop()
                return row.etag is not None
        return True

    async def change_when_due(
        self, row: Row[T], decide: Decide[T], early_if: Callable[[T, T], bool] | None = None
    ) -> T | None:
        """Spend the reminder on a change. All but the write is done ahead, so only that follows the instant.

        If `early_if` accepts the value before and after, the write is made ahead too, and this returns early.
        """
        clock, token, due, ready = self._world.clock, self.reminder.token, self._due, None
        if self.spare:
            row.offer(self.spare)
        if due and due > clock.now():
            ready = await row.prepare(decide, due, token)
            if early_if:
                with self._head_starts.take(due, max(clock.now() - self._read_time, timedelta())) as head_start:
                    await clock.sleep_until(due - head_start)
                if await row.change_early(decide, due, token, ready, early_if):
                    return row.value
            await clock.sleep_until(due)
        return (await row.change(decide, spent=token, ready=ready, patience=OUTAGE_SECONDS)).after

    def put_back(self, due: datetime) -> None:
        """Have the reminder come again. That is done at the end, when the rows are no longer in memory."""
        self._again = due

    def back_off(self, since: datetime, latest: datetime | None = None) -> None:
        """Put it back for lack of room. It comes with no lead, so it holds no slot while it waits."""
        now = self._world.clock.now()
        again = now + pause_after(now - since, self._world.random.random()) + LEAD
        self.put_back(min(again, latest or again))

    async def end(self) -> None:
        """If this is not reached, or fails, the spare comes in the reminder's place."""
        spare, again = self.spare, self._again and self.reminder.until(self._again, self._world.clock.now())
        if spare and not spare.named:
            spare.withdrawn = True
            if not again:
                await spare.remove()
            elif not await spare.move(again) and self._has_fenced:
                await self._world.send(again)  # The spare may have come and gone before the row named this one.
        elif again and not spare:
            await self._world.send(again)

    @property
    def seconds_left(self) -> float:
        """Until the spare can be received."""
        return hidden_seconds(self.spare.reminder.due, self._world.clock.now()) if self.spare else 0
