"""The nominal times that a job's earlier schedules took.

A span of nominal times means something only beside the schedule that names the times in it. So an edit writes out
each time that the old schedule took, and no later edit changes it.
"""

import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, chain, islice, pairwise
from typing import NamedTuple, Self

from scheduling.schedules.grids.spans import END, Spans, common
from scheduling.schedules.instants import DAY
from scheduling.schedules.nominal import Meaning, NominalTimes

# Weekends and holidays move an occurrence less far than this.
REACH = 14 * DAY
# How far back from its latest run a job remembers: a month for a working day, and two weeks of days off.
MEMORY = 45 * DAY
MOST_TIMES, MOST_MEANINGS = 10_000, 8


class Times(NamedTuple):
    meaning: Meaning
    last: int
    steps: str  # from each time to the next, compressed. A schedule repeats itself, so this is short.

    @classmethod
    def of(cls, meaning: Meaning, times: list[int]) -> Self:
        steps = " ".join(str(later - time) for time, later in pairwise([0, *times]))
        return cls(meaning, times[-1], b64encode(zlib.compress(steps.encode())).decode())

    def unpacked(self) -> list[int]:
        return list(accumulate(map(int, zlib.decompress(b64decode(self.steps)).split())))


Earlier = tuple[Times, ...]


def recalled(earlier: Earlier, nominal: NominalTimes) -> set[int]:
    """The nominal times that these would have in a schedule, whether or not it names them."""
    return {time for each in earlier for time in nominal.adopted(each.meaning, each.unpacked())}


def extended(earlier: Earlier, nominal: NominalTimes, taken: Spans, wall: int) -> Earlier:
    """With the times that a schedule names in `taken`. Those nearest to the present come first, if they are many."""
    if not taken or not nominal.can_return:
        return earlier
    today = min(wall, taken[-1][1]) // DAY * DAY
    days = ((today, END), *((day - DAY, day - 1) for day in range(today, today - MEMORY, -DAY)))
    named = chain.from_iterable(nominal.points(part) for day in days if (part := common((day,), taken)))
    times = defaultdict(list, {each.meaning: each.unpacked() for each in earlier})
    for point in set(islice(named, MOST_TIMES)) - recalled(earlier, nominal):
        meaning, time = nominal.identity(point)
        times[meaning].append(time)
    return _packed((meaning, [time for time in each if time >= today - MEMORY]) for meaning, each in times.items())


def reduced(earlier: Earlier, holes: Spans) -> Earlier:
    def outside(times: Times) -> list[int]:
        return [time for time in times.unpacked() if not common(((time, time),), holes)]

    return _packed((each.meaning, outside(each)) for each in earlier)


def _packed(times: Iterable[tuple[Meaning, list[int]]]) -> Earlier:
    packed = (Times.of(meaning, sorted(each)[-MOST_TIMES:]) for meaning, each in times if each)
    return tuple(sorted(packed, key=lambda each: each.last)[-MOST_MEANINGS:])
