"""What a target's rate, concurrency and state mean for the calls to it."""

from datetime import timedelta
from typing import Self

from scheduling.model.classes import dataclass
from scheduling.targets.target import Target

# Calls are spread over this much more than `per`. It covers a late start, the network, and clocks that differ.
SLACK, MOST_SLACK = 0.07, timedelta(seconds=5)


@dataclass(frozen=True)
class Limits:
    """The defaults limit nothing, as for an origin with no target."""

    gap: timedelta = timedelta()  # between two turns
    leeway: timedelta = timedelta(seconds=1)  # how long after its turn a call may still start
    concurrency: int | None = None
    paused: bool = False

    @classmethod
    def of(cls, target: Target | None) -> Self:
        if target is None:
            return cls()
        rate, concurrency = target.definition.rate, target.definition.concurrency
        if rate is None:
            return cls(concurrency=concurrency, paused=target.paused)
        slack = min(rate.per * SLACK, MOST_SLACK)
        gap = (rate.per + slack) / rate.count + timedelta.resolution
        return cls(gap, slack * 0.7, concurrency, target.paused)


NO_LIMITS = Limits()
