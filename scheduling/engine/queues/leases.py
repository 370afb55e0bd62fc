"""The row that lists the extra queues in use, which are all but the first.

A process sends to an extra queue only while this row has a lease for it. A lease is removed only when it has ended and
its queue is empty. So every message in an extra queue is covered by this row, whose own reminder is in the first queue.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from scheduling.engine.formats import Format
from scheduling.engine.kinds import SingleRow
from scheduling.engine.reminders import Stored
from scheduling.model.classes import dataclass
from scheduling.runs.progress import LATE_WRITES
from scheduling.storage.interface import Key
from scheduling.storage.tables import JOBS

# From one look at the extra queues to the next.
TURN = timedelta(seconds=10)


@dataclass(frozen=True)
class Leases:
    due: datetime
    ends: dict[int, datetime]  # by the queue's number

    def last_send(self, count: int) -> datetime:
        """Until when a process may send to the first `count` queues. A call can land long after it was sent."""
        return min(self.ends[number] for number in range(2, count + 1)) - LATE_WRITES


def extend(count: int, leases: Leases | None, now: datetime) -> Leases | None:
    """See that the first `count` queues can be sent to for another hour or more."""
    ends = leases.ends if leases else {}
    short = [number for number in range(2, count + 1) if ends.get(number, now) < now + 2 * LATE_WRITES]
    if not short:
        return leases
    return Leases(leases.due if leases else now + TURN, ends | dict.fromkeys(short, now + 3 * LATE_WRITES))


def next_turn(leases: Leases | None, now: datetime) -> Leases | None:
    return leases and replace(leases, due=now + TURN)


def remove(ended: dict[int, datetime], leases: Leases | None, now: datetime) -> Leases | None:
    """`ended` are the leases whose queues were then found empty. One that has been extended since stays."""
    ends = {number: end for number, end in leases.ends.items() if ended.get(number) != end} if leases else {}
    return replace(leases, ends=ends) if leases and ends else None


class LeasesRow(SingleRow[Leases]):
    kind, schema, format = "queues", JOBS, Format(Stored[Leases])
    KEY = Key("-", "queues")

    def refreshed(self, value: Leases, now: datetime) -> Leases:
        """The clock may have been set back."""
        return replace(value, due=now) if value.due > now + 2 * TURN else value
