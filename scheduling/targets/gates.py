"""A gate: what all instances share about the calls to one target, or to one origin that has answered 429.

An instance writes it at most twice a second, for all of its calls at once. It books a turn for each, and holds an
allowance of the concurrency. Calls that cannot start soon wait in a line, from which they are called up in order.
"""

import math
from dataclasses import field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from scheduling.model.classes import dataclass
from scheduling.runs.run import CLOCK_ERROR
from scheduling.targets import slowing
from scheduling.targets.limits import Limits
from scheduling.targets.slowing import Slowing

SECOND = timedelta(seconds=1)
BEAT = SECOND / 2  # between an instance's writes
AHEAD = 1.5 * SECOND  # no turn is booked further ahead
SKEW = 5 * SECOND  # by which clocks may differ without breaking the concurrency
LONGEST_HOLD = 10 * SECOND  # of all calls, for one's Retry-After. That call itself waits for all of it.
NOTICE = 3 * SECOND  # how early a call is called up, to come through the queue in time
LONGEST_REST = 60 * SECOND  # between two looks at a line
MOST_CALLED = 500  # in one look
KEPT = timedelta(days=1, hours=1)  # longer than any gap


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """One instance's part of the concurrency. It outlasts the timeout of each call that starts under it."""

    calls: int
    busy: int
    waiting: int
    seen: datetime
    until: datetime


@dataclass(frozen=True, kw_only=True)
class Line:
    look: datetime  # when calls are next called up
    until: datetime  # a ticket may be on its way until then, so an empty line is not yet closed
    crowded: bool = True  # some are not called up yet, so a newcomer joins them
    last_called: datetime | None = None
    expected: int = 0  # called up, and not yet seen to arrive
    quick: int = 0  # calls since the last look that ended soon enough for another to wait in place
    edits: int = 0


@dataclass(frozen=True, kw_only=True)
class Gate:
    used: datetime
    last_turn: datetime | None = None
    allowances: dict[str, Allowance] = field(default_factory=dict)  # by instance
    slowing: Slowing | None = None
    line: Line | None = None

    @property
    def due(self) -> datetime:
        return self.line.look if self.line else self.used + KEPT

    def gap(self, limits: Limits) -> timedelta:
        return max(limits.gap, SECOND / self.slowing.rate) if self.slowing else limits.gap

    def next_turn(self, limits: Limits, now: datetime) -> datetime:
        return max(self.last_turn + self.gap(limits), now) if self.last_turn else now

    def is_slowed(self, now: datetime) -> bool:
        return self.slowing is not None and (now < self.slowing.cut + slowing.LIFE or self.is_crowded(now))

    def is_crowded(self, now: datetime) -> bool:
        """When the look is late, as behind a long queue, newcomers take the turns that would go unused."""
        return self.line is not None and self.line.crowded and now < self.line.look + 2 * SECOND


@dataclass
class News:
    """What an instance has seen since its last write."""

    accepted: int = 0
    refused: datetime | None = None  # when the latest call that got a 429 started
    retry_after: timedelta = timedelta()
    arrived: int = 0  # of those that were called up
    quick: int = 0


class Demand(NamedTuple):
    waiting: int
    turns: int  # that it holds already
    busy: int
    peak: int  # the most that were busy since the last write
    timeout: timedelta  # the longest
    delay: timedelta  # that the write is likely to take


class Grant(NamedTuple):
    gate: Gate
    turns: list[datetime]
    calls: int  # that may be under way at once


def present(gate: Gate | None, now: datetime) -> Gate:
    """Without what has run out, and what a clock that was ahead has put out of reach."""
    gate = gate or Gate(used=now)
    if gate.used > now + CLOCK_ERROR:
        line = gate.line and Line(look=now, until=now)
        return Gate(used=now, last_turn=now, line=line)
    over = gate.slowing and now > gate.slowing.cut + slowing.LIFE and not (gate.line and gate.line.crowded)
    allowances = {instance: each for instance, each in gate.allowances.items() if each.until > now}
    return replace(gate, allowances=allowances, slowing=None if over else gate.slowing)


def grant(stored: Gate | None, instance: str, limits: Limits, demand: Demand, news: News, now: datetime) -> Grant:
    """Take in an instance's news, and give it what it may have."""
    gate, calls = _allow(_hear(present(stored, now), limits, news, now), instance, limits, demand, now)
    turns = _turns(gate, limits, demand, calls, now)
    gate = replace(gate, last_turn=turns[-1]) if turns else gate
    return Grant(gate if gate == stored else replace(gate, used=now), turns, calls)


def _hear(gate: Gate, limits: Limits, news: News, now: datetime) -> Gate:
    if line := gate.line:
        line = replace(line, expected=max(line.expected - news.arrived, 0), quick=line.quick + news.quick)
        gate = replace(gate, line=line)
    if news.refused and (gate.slowing is None or news.refused > gate.slowing.cut):
        booked = max(gate.last_turn or now, now)
        held = max(booked, now + min(news.retry_after, LONGEST_HOLD))
        return replace(gate, slowing=slowing.after_refusal(gate.slowing, limits.gap, booked), last_turn=held)
    if gate.slowing and news.accepted and not news.refused:
        return replace(gate, slowing=slowing.after_accepted(gate.slowing, news.accepted, now))
    return gate


def _allow(gate: Gate, instance: str, limits: Limits, demand: Demand, now: datetime) -> tuple[Gate, int]:
    others = {name: each for name, each in gate.allowances.items() if name != instance}
    # It keeps what it has just used, for its next calls, unless another instance is waiting for that.
    kept = 0 if any(each.waiting and each.seen > now - SKEW for each in others.values()) else demand.peak
    wanted = max(kept, demand.busy + demand.waiting)
    if limits.concurrency is None or not wanted:
        return replace(gate, allowances=others), wanted
    rivals = [each.busy + each.waiting for each in others.values() if each.seen > now - SKEW]
    fair = max(math.ceil(limits.concurrency / (len(rivals) + 1)), limits.concurrency - sum(rivals))
    free = limits.concurrency - sum(each.calls for each in others.values())
    calls = max(min(wanted, fair, free), 0)
    held = max(calls, demand.busy)
    until = now + 2 * SKEW + (demand.timeout if held else timedelta())
    own = Allowance(calls=held, busy=demand.busy, waiting=demand.waiting, seen=now, until=until)
    return replace(gate, allowances={**others, instance: own}), calls


def _turns(gate: Gate, limits: Limits, demand: Demand, calls: int, now: datetime) -> list[datetime]:
    gap, first = gate.gap(limits), gate.next_turn(limits, now + demand.delay)
    if not (gap and calls and demand.waiting) or limits.paused or first > now + AHEAD:
        return []
    count = demand.waiting
    if demand.busy + demand.waiting > calls:
        # A turn is lost if it comes while the allowance is in use, so take enough for a beat.
        count = max(count if gap < BEAT else calls - demand.busy, 0) and max(count, BEAT // gap + 1)
    count = min(count - demand.turns, (now + AHEAD - first) // gap + 1)
    return [first + number * gap for number in range(count)]


def open_line(stored: Gate | None, now: datetime) -> Gate:
    """See that the line is looked at, since a ticket has been added. Mostly that needs no write."""
    if stored and stored.line and stored.line.crowded and stored.line.until > now + SKEW:
        return stored
    gate, until = present(stored, now), now + 3 * SKEW
    line = gate.line or Line(look=now + SECOND, until=until)
    return replace(gate, used=now, line=replace(line, crowded=True, until=max(line.until, until)))


def note_edit(gate: Gate | None, look: datetime) -> Gate | None:
    if gate is None or gate.line is None:
        return gate
    return replace(gate, line=replace(gate.line, look=min(gate.line.look, look), edits=gate.line.edits + 1))


def times_to_call(gate: Gate, limits: Limits, now: datetime) -> list[datetime]:
    """When the first calls in the line are to come back."""
    if gate.line is None or limits.paused:
        return []
    most, gap = MOST_CALLED, gate.gap(limits)
    if limits.concurrency:
        taken = sum(each.busy + each.waiting * (each.seen > now - SKEW) for each in gate.allowances.values())
        most = min(most, limits.concurrency + 3 * gate.line.quick - taken - gate.line.expected)
    if not gap:
        return [now] * most
    # A little faster than the rate, so that a call is ready for each turn.
    first, gap = _first_time(gate, limits, now), gap * 0.97
    return [first + number * gap for number in range(min(most, (now + NOTICE - first) // gap + 1))]


def _first_time(gate: Gate, limits: Limits, now: datetime) -> datetime:
    first, last = gate.next_turn(limits, now) - SECOND, gate.line.last_called if gate.line else None
    if last:  # If too many have come, the next ones come that much later.
        late = min(max(first - now, timedelta()), BEAT) if gate.gap(limits) < SECOND else timedelta()
        first = max(first, last + gate.gap(limits) * 0.97 + late)
    return max(first, now)


class Look(NamedTuple):
    """What one look at the line came to."""

    began: datetime
    line: Line  # as it was then
    called: list[datetime]
    remain: bool  # tickets


def after_look(stored: Gate | None, limits: Limits, look: Look, now: datetime) -> Gate:
    gate = replace(present(stored, now), used=now)
    if (line := gate.line) is None or not (look.remain or line.until > look.began):
        return replace(gate, line=None)
    line = replace(
        line,
        crowded=look.remain,
        last_called=look.called[-1] if look.called else line.last_called,
        expected=line.expected // 2 + len(look.called),  # some never arrive
        quick=max(line.quick - look.line.quick, 0),
    )
    gate = replace(gate, line=line)
    rest = LONGEST_REST if limits.paused else _first_time(gate, limits, now) - now - NOTICE + SECOND
    rest = min(max(rest, SECOND), LONGEST_REST) if line.edits == look.line.edits else SECOND
    return replace(gate, line=replace(line, look=now + rest))
