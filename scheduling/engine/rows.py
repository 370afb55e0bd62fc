"""A row and its reminder: the one way in which every kind of row is written."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from random import Random
from typing import ClassVar, Generic, NamedTuple, TypeVar

from scheduling.admission.needs import parsed_size
from scheduling.clock import Clock
from scheduling.document.stored_definition import NO_DEFINITION, load_definition
from scheduling.engine.formats import Format
from scheduling.engine.reminders import LONGEST_HEAD_START, Reminder, Stored, hidden_seconds, wake_time
from scheduling.model.classes import dataclass
from scheduling.runs.run import MARGIN
from scheduling.storage.interface import Blobs, Conflict, Key, Receipt, Record, Storage, Tags, Unavailable
from scheduling.storage.tables import Schema

T = TypeVar("T")
Decide = Callable[[T | None, datetime], T | None]

REMINDER = Format(Reminder)
TOMBSTONE_LIFE = timedelta(days=1)
LAST = "~"  # sorts after every row key and every other tag
COPIES = 3  # of a row in memory: as it is stored, parsed, and compiled
MOST_CONFLICTS = 60
PLAN_LIFE = timedelta(seconds=1)
NO_TIME = timedelta()


@dataclass(frozen=True)
class World:
    """All that the engine takes from outside."""

    storage: Storage
    clock: Clock
    random: Random
    on_failure: str | None = None  # the job that is told of failures, unless the failing job names another

    def mark(self) -> str:
        return f"{self.random.getrandbits(48):012x}"

    async def send(self, reminder: Reminder) -> "Sent":
        seconds = hidden_seconds(reminder.due, self.clock.now())
        receipt = await self.storage.queue.send(REMINDER.encode(reminder), seconds)
        return Sent(self, reminder, receipt if seconds else None)

    async def patiently(self, call: Callable[[], Awaitable[T]], seconds: float) -> T:
        """Sit out an outage for so many seconds."""
        give_up = self.clock.now() + timedelta(seconds=seconds)
        while True:
            try:
                return await call()
            except Unavailable:
                if self.clock.now() >= give_up:
                    raise
            await self.sleep(1)

    async def sleep(self, seconds: float) -> None:
        await self.clock.sleep_until(self.clock.now() + timedelta(seconds=seconds))


@dataclass(eq=False)
class Sent:
    """A reminder that this process has sent. It can be changed until someone receives it."""

    world: World
    reminder: Reminder
    receipt: Receipt | None  # None if it is no use trying
    named: bool = False  # by a write, which may or may not have landed
    withdrawn: bool = False  # no write may name it

    async def move(self, to: Reminder) -> bool:
        receipt, self.receipt, seconds = self.receipt, None, hidden_seconds(to.due, self.world.clock.now())
        if receipt := receipt and await self.world.storage.queue.hide(receipt, seconds, REMINDER.encode(to)):
            self.reminder, self.receipt = to, receipt if seconds else None
        return receipt is not None

    async def remove(self) -> None:
        receipt, self.receipt = self.receipt, None
        if receipt:
            await self.world.storage.queue.remove(receipt)


class Write(NamedTuple, Generic[T]):
    """A write that is ready to go, with its reminder already sent."""

    base: Stored[T]
    time: datetime
    stored: Stored[T]
    blobs: Blobs
    tags: Tags


class Change(NamedTuple, Generic[T]):
    before: T | None  # what the last write that was tried was to replace; with no write, the same as `after`
    after: T | None  # what the row holds now


class Row(ABC, Generic[T]):
    """The last known content of a row. It may be stale, which is safe because every write is conditional."""

    kind: ClassVar[str]  # as reminders name it
    schema: ClassVar[Schema]
    format: Format[Stored[T]]
    beside: ClassVar[dict[str, str]] = {}  # blob name -> the field of the value that holds that definition

    def __init__(self, world: World, key: Key) -> None:
        self.world, self.table, self.key = world, world.storage.table(self.schema), key
        self.stored: Stored[T] = Stored()
        self.etag: str | None = None
        self._state = b""  # `stored`, as it is in storage
        self._sent: Sent | None = None
        self.size = 0  # about what it takes in memory
        self._asked = self._answered = 0
        self._outage: str | None = None  # why the last read failed
        self._in_doubt = False  # the last write failed, so what is known is stale or may be
        # Writers in one process take turns instead of making each other's writes fail.
        self._turn = asyncio.Lock()

    @classmethod
    def holds(cls, key: Key) -> bool:
        """Whether the row with this key is of this kind. A kind that shares its table must say."""
        return True

    @abstractmethod
    def due(self, value: T, now: datetime) -> datetime | None: ...

    @abstractmethod
    def tags(self, value: T) -> Tags: ...

    def refreshed(self, value: T, now: datetime) -> T:
        """The value by today's rules and today's clock."""
        return value

    def next_time(self) -> datetime | None:
        """When the row is due: at once, if what its last writer worked out no longer holds."""
        due, value, now = self.stored.due, self.value, self.world.clock.now()
        return now if due and value and hidden_seconds(due, now) and self.refreshed(value, now) != value else due

    @property
    def value(self) -> T | None:
        return self.stored.value

    @property
    def early_by(self) -> timedelta:
        """How long it is until the instant that the row was written for. More than this is a wrong clock."""
        wait = self.stored.valid_from - self.world.clock.now() if self.stored.valid_from else NO_TIME
        return wait if NO_TIME < wait <= LONGEST_HEAD_START + MARGIN else NO_TIME

    async def wait_until_valid(self, lead: timedelta = NO_TIME) -> None:
        while self.stored.valid_from and self.early_by > lead:
            await self.world.clock.sleep_until(self.stored.valid_from - lead)

    @property
    def is_known(self) -> bool:
        """Whether what it holds was in storage at some time."""
        return self.etag is not None and not self._in_doubt

    @property
    def is_new(self) -> bool:
        """Whether nothing has been asked of storage through this object."""
        return not self._asked and self.etag is None

    def record(self) -> Record:
        assert self.etag
        beside = {blob: getattr(self.value, name).source for blob, name in self.beside.items()}
        return Record(self.key, self.etag, {"state": self._state, **beside})

    async def read(self) -> T | None:
        """The row as it was at some moment after this call began. Callers who wait together share one read."""
        self._asked = asked = self._asked + 1
        async with self._turn:
            if self._answered < asked:
                covers, self._outage = self._asked, None
                try:
                    self.take(await self.table.get(self.key))
                except Unavailable as error:
                    self._outage = str(error)
                self._answered = covers
            if self._outage is not None:
                raise Unavailable(self._outage)
        return self.value

    def take(self, record: Record | None, parsed: Stored[T] | None = None) -> None:
        self.size = COPIES * sum(map(parsed_size, record.blobs.values())) if record else 0
        if record is None:
            self.stored, self.etag = Stored(), None
        elif record.etag != self.etag:
            self.stored = parsed or self._parse(record.blobs)
            self.etag, self._state = record.etag, record.blobs["state"]
        self._in_doubt = False

    def _parse(self, blobs: Blobs) -> Stored[T]:
        stored = self.format.decode(blobs.get("state", b""))
        for blob, name in self.beside.items() if stored.value else ():
            known, source = getattr(self.value, name, NO_DEFINITION), blobs.get(blob, b"")
            setattr(stored.value, name, known if known.source == source else load_definition(source))
        return stored

    def offer(self, spare: Sent) -> None:
        """The next write that needs a reminder will use this one."""
        self._sent = spare

    async def prepare(self, decide: Decide[T], at: datetime, spent: str) -> Write[T] | None:
        """Do ahead of time all of a change but its write, so that only that stands between `at` and the call."""
        async with self._turn:
            return await self._prepare(decide, at, spent)

    async def change_early(
        self, decide: Decide[T], at: datetime, spent: str, ready: Write[T] | None, allows: Callable[[T, T], bool]
    ) -> bool:
        """Write now what is decided for `at`, if `allows` agrees. No other change is made until then."""
        for _ in range(2):  # The first finds out if what is known is stale.
            with suppress(Conflict, Unavailable):
                async with self._turn:
                    await self._resolve_doubt()
                    # After a slow try, the decision for `at` would be too old.
                    if self.stored.token != spent or self.world.clock.now() >= at:
                        return False
                    write = ready if ready and ready.base is self.stored else await self._prepare(decide, at, spent)
                    if not (write and self.value and write.stored.value and allows(self.value, write.stored.value)):
                        return False
                    await self._write(write)
                    return True
        return False

    async def change(
        self, decide: Decide[T], *, spent: str | None = None, ready: Write[T] | None = None, patience: float = 0
    ) -> Change[T]:
        """Store what `decide` makes of the row.

        `spent` is the token of a reminder that the caller is using up. An outage is sat out for `patience`
        seconds. `decide` must be idempotent: after a lost reply it is called again on the row that it wrote.
        """
        tried: list[Write[T]] = []

        async def write_once() -> None:
            while True:
                async with self._turn:
                    await self._resolve_doubt()
                    if not self.early_by:
                        now = self.world.clock.now()
                        fresh = ready and ready.base is self.stored and ready.time <= now < ready.time + PLAN_LIFE
                        if write := ready if fresh else await self._prepare(decide, now, spent):
                            tried[:] = [write]
                            await self._write(write)
                        return
                await self.wait_until_valid()

        for conflicts in range(MOST_CONFLICTS):
            try:
                await self.world.patiently(write_once, patience)
                return Change(tried[-1].base.value if tried else self.value, self.value)
            except Conflict as conflict:
                conflict.__traceback__ = None  # or its frames keep the write in memory until the collector comes
            await self.world.sleep(self.world.random.random() * min(conflicts, 20) * 0.005)
        raise Unavailable("Too many workers are changing the same data at once.")

    async def put(self, stored: Stored[T], blobs: Blobs, tags: Tags, token: str | None = None) -> None:
        """Replace the row with one from a backup. It gets a reminder, unless it is given a `token` that none has."""
        async with self._turn:
            now = self.world.clock.now()
            token = (token or (await self._remind(stored.due, now)).token) if stored.due else None
            stored = Stored(self.stored.generation + 1, token, stored.due, stored.value)
            await self._write(Write(self.stored, now, stored, {**blobs, "state": self.format.encode(stored)}, tags))

    async def fence(self, ahead: Reminder) -> None:
        """Name a reminder whose write has not come. If that write is only stalled, it will now fail."""
        base = self.stored
        async with self._turn:
            if base is self.stored:
                due = self._due(base.value, now := self.world.clock.now())
                fenced = replace(base, generation=base.generation + 1, token=ahead.token if due else None, due=due)
                await self._write(self._write_of(fenced, now))

    async def drop(self) -> None:
        async with self._turn:
            if self.etag and self.value is None and self.stored.due and self.stored.due <= self.world.clock.now():
                await self.table.delete(self.key, self.etag)
                self.take(None)

    async def settle(self) -> None:
        """Move a reminder that was a spare, or set for a deadline, to the row's real time. It only saves a wake-up."""
        sent, stored = self._sent, self.stored
        if sent is None or not sent.named or sent.reminder.generation != stored.generation:
            return
        with suppress(Unavailable):
            if stored.due is None:
                await sent.remove()
            elif stored.token == sent.reminder.token and stored.due > sent.reminder.due:
                await sent.move(replace(sent.reminder.until(stored.due, self.world.clock.now()), spare_for=None))

    async def _resolve_doubt(self) -> None:
        if self._in_doubt:
            self.take(await self.table.get(self.key))

    async def _prepare(self, decide: Decide[T], now: datetime, spent: str | None) -> Write[T] | None:
        value = decide(self.value, now)
        if value == self.value and (spent is None or spent != self.stored.token):
            return None
        due = self._due(value, now)
        generation, token = self.stored.generation, self.stored.token
        if due and self.stored.needs_new_reminder(due, spent, now):
            # The reminder goes first: if this worker dies between the two, a stray message is all that is left.
            reminder = await self._remind(due, now)
            generation, token = reminder.generation, reminder.token
        valid_from = now if now > self.world.clock.now() else None
        return self._write_of(Stored(generation, token if due else None, due, value, valid_from), now)

    def _due(self, value: T | None, now: datetime) -> datetime | None:
        return now + TOMBSTONE_LIFE if value is None else self.due(value, now)

    async def _remind(self, due: datetime, now: datetime) -> Reminder:
        generation, sent = self.stored.generation + 1, self._sent
        # A spare will serve, or one sent for a write that failed, unless the row may have been dropped since.
        if (
            sent
            and not sent.withdrawn
            and sent.reminder.generation == generation
            and sent.reminder.spare_for in (None, self.stored.token)
            and sent.reminder.written > now - TOMBSTONE_LIFE / 2
        ):
            sent.named = True
            earlier = replace(sent.reminder, written=now, due=wake_time(due, now), spare_for=None)
            if sent.reminder.due <= max(due, now) or await sent.move(earlier):
                return sent.reminder
        reminder = Reminder(self.kind, self.key, generation, self.world.mark(), now, wake_time(due, now))
        self._sent = await self.world.send(reminder)
        self._sent.named = True
        return reminder

    def _write_of(self, stored: Stored[T], now: datetime) -> Write[T]:
        blobs, value = {"state": self.format.encode(stored)}, stored.value
        for blob, name in self.beside.items():
            if (definition := getattr(value, name, NO_DEFINITION)) != getattr(self.value, name, NO_DEFINITION):
                blobs[blob] = definition.source
        tags = dict.fromkeys(self.schema.tags, LAST) if value is None else self.tags(value)
        return Write(self.stored, now, stored, blobs, tags)

    async def _write(self, write: Write[T]) -> None:
        self._in_doubt = True
        if self.etag is None:
            self.etag = await self.table.insert(self.key, write.blobs, write.tags)
        else:
            self.etag = await self.table.update(self.key, self.etag, write.blobs, write.tags)
        self.stored, self._state, self._in_doubt = write.stored, write.blobs["state"], False
        self.size += COPIES * sum(parsed_size(write.blobs[name]) for name in self.beside if name in write.blobs)
