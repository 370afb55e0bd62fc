"""Queue messages, and the rule that ties each row to one of them.

The row is the truth, and a reminder only says when to look at it. Every row that has something to do
names one reminder, which wakes no later than the row's `due`. docs/protocol.md has the whole protocol.
"""

import math
from dataclasses import replace
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Generic, TypeVar

from scheduling.model.classes import dataclass
from scheduling.storage.interface import Key

# A reminder arrives this much early, which covers the host's polling. The rest is slept in the function.
LEAD = timedelta(seconds=3)
LONGEST_HEAD_START = timedelta(seconds=2)
LONGEST_HOP = timedelta(days=7)
WAIT_FOR_WRITE = timedelta(seconds=10)

T = TypeVar("T")


def hidden_seconds(due: datetime, now: datetime) -> int:
    """The visibility timeout for a reminder. A longer wait than the queue allows is made of hops."""
    return max(0, math.floor(min(due - now - LEAD, LONGEST_HOP).total_seconds()))


def wake_time(due: datetime, now: datetime) -> datetime:
    return min(max(due, now), now + LONGEST_HOP)


@dataclass(frozen=True)
class Reminder:
    kind: str  # of its row
    key: Key
    generation: int
    token: str
    written: datetime  # when its sender meant to write the row that names it
    due: datetime  # when it should be in a worker's hands
    spare_for: str | None = None  # the token of the reminder whose place it takes if that one's worker dies
    of_tombstone: bool = False  # a tombstone has named it, so no write is still to come
    spares: "tuple[Reminder, ...]" = ()  # if it has any, it is a bundle, and stands for them alone

    def until(self, due: datetime, now: datetime) -> "Reminder":
        return replace(self, due=wake_time(due, now))

    def spare(self, token: str, due: datetime, now: datetime) -> "Reminder":
        """The spare of a spare is a copy, so that however many workers die, all go stale together."""
        if self.spare_for:
            return replace(self, due=due)
        return Reminder(self.kind, self.key, self.generation + 1, token, now, due, self.token)

    @property
    def read_time(self) -> datetime:
        """When to read the row: after the write that names it and, with luck, after that run's close."""
        return self.written + min((self.due - self.written) / 2, timedelta(seconds=0.5))


class Standing(Enum):
    CURRENT = auto()
    AHEAD = auto()  # a spare, or sent for a write that has not landed and still could
    STALE = auto()


@dataclass(frozen=True)
class Stored(Generic[T]):
    """A row's content. With no value it is a tombstone, which makes a stalled insert fail."""

    generation: int = 0  # grows with each new token
    token: str | None = None
    due: datetime | None = None
    value: T | None = None
    valid_from: datetime | None = None  # the instant that it was written for, if it was written before that

    def standing(self, reminder: Reminder) -> Standing:
        if reminder.token == self.token:
            return Standing.CURRENT
        if reminder.of_tombstone:  # or a duplicate would bring back a tombstone that has been dropped
            return Standing.STALE
        if reminder.spare_for:  # as the reminder that it covers is current, or ahead
            ahead = reminder.spare_for == self.token or reminder.generation == self.generation + 2
        else:
            ahead = reminder.generation == self.generation + 1
        return Standing.AHEAD if ahead else Standing.STALE

    def needs_new_reminder(self, due: datetime, spent: str | None, now: datetime) -> bool:
        """Whether the row's reminder could fail to wake it by `due`. `spent` is one that the writer holds."""
        # The reminder of a row that is long overdue may have been put back for lack of room.
        return self.due is None or due < self.due or self.token == spent or self.due < now - WAIT_FOR_WRITE
