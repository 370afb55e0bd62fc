"""How long before its instant a claim is written. A worker that dies in that time loses the attempt, so it is short."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from scheduling.engine.reminders import LONGEST_HEAD_START

SHORTEST = timedelta(seconds=0.1)  # for one write, and a connection with TLS
STEP = timedelta(seconds=0.05)  # claims that are written together take less processor time
FOR_EACH = timedelta(seconds=0.002)  # for each other claim of the same instant


class HeadStarts:
    """One for each process."""

    def __init__(self) -> None:
        self._waiting = Counter[datetime]()

    @contextmanager
    def take(self, instant: datetime, delay: timedelta) -> Iterator[timedelta]:
        """`delay` is how long storage has just taken. Each claim goes ahead of those that came before it."""
        others = self._waiting[instant]
        self._waiting[instant] += 1
        try:
            yield min(SHORTEST + STEP * round((2 * delay + others * FOR_EACH) / STEP), LONGEST_HEAD_START)
        finally:
            self._waiting[instant] -= 1
            if not self._waiting[instant]:
                del self._waiting[instant]
