"""The rate that a service turns out to allow. It falls when the service answers 429, and rises while it does not."""

from dataclasses import replace
from datetime import datetime, timedelta

from scheduling.model.classes import dataclass

FIRST, LEAST, MOST = 10.0, 1.0, 10_000.0  # calls a second
CUT = 0.7
QUICK, CAREFUL = 1.4, 1.03  # growth for each second's worth of accepted calls
CALM = timedelta(seconds=30)  # after this long with no cut, growth is quick again
LIFE = timedelta(minutes=1)


@dataclass(frozen=True, kw_only=True)
class Slowing:
    rate: float
    cut: datetime  # calls that started earlier say nothing about this rate
    known: float | None = None  # a little below where it was last refused. From there on it grows carefully.
    accepted: bool = False  # any call since the cut


def after_refusal(slowing: Slowing | None, gap: timedelta, when: datetime) -> Slowing:
    """`gap` is that of the declared rate, if there is one."""
    declared = 1 / gap.total_seconds() if gap else MOST
    if slowing is None and not gap:
        return Slowing(rate=FIRST, cut=when)
    rate = max(min(slowing.rate if slowing else MOST, declared) * CUT, LEAST)
    # While everything is refused, as at the end of a minute's quota, nothing is learnt about the usual rate.
    return Slowing(rate=rate, cut=when, known=rate if slowing is None or slowing.accepted else slowing.known)


def after_accepted(slowing: Slowing, count: int, now: datetime) -> Slowing:
    most = MOST if slowing.known is None or now > slowing.cut + CALM else slowing.known
    seconds = min(count / slowing.rate, 2)
    rate = max(min(slowing.rate * QUICK**seconds, most), slowing.rate * CAREFUL**seconds)
    return replace(slowing, rate=min(rate, MOST), accepted=True)
