"""One instance's side of a gate: it lets calls through, and writes the gate's row for all of them at once."""

import asyncio
from collections import deque
from dataclasses import field
from datetime import datetime, timedelta

from scheduling.engine import events
from scheduling.engine.targets.rows import GateRow
from scheduling.engine.waking.wakeups import OUTAGE_SECONDS
from scheduling.model.classes import dataclass
from scheduling.storage.interface import Unavailable
from scheduling.targets import gates
from scheduling.targets.gates import BEAT, SECOND, SKEW, Demand, Gate, Grant, News
from scheduling.targets.limits import NO_LIMITS, Limits

HOLD = 2.5 * SECOND  # the longest that a call waits in its slot. It is well inside an attempt's margin.


@dataclass(eq=False)
class _Waiter:
    timeout: timedelta
    give_up: datetime
    answer: "asyncio.Future[datetime | None]" = field(init=False)  # the latest time to start, or None for no


class Keeper:
    def __init__(self, row: GateRow) -> None:
        self._row, self._world, self._instance = row, row.world, row.world.mark()
        self._limits, self.asked = NO_LIMITS, row.world.clock.now()
        self._waiters, self._turns = deque[_Waiter](), deque[datetime]()
        self._busy = self._peak = self._allowed = 0
        self._allowed_until, self._timeout, self._delay = self.asked, timedelta(), timedelta()
        self._news, self._told = News(), News()  # since the last write began, and what that write carries
        self._is_known = self._has_changed = False
        self._beats: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_idle(self) -> bool:
        return not (self._beats or self._busy or self._waiters)

    def limits_nothing(self, limits: Limits) -> bool:
        return not (limits.concurrency or self._is_paced(limits))

    async def enter(self, limits: Limits, timeout: timedelta, *, called: bool) -> bool:
        """Whether the call may start now. If so, `leave` must follow."""
        now, gate = self._world.clock.now(), self._row.value
        self._limits, self.asked = limits, now
        self._news.arrived += called
        self._stir()
        gap = gate.gap(limits) if gate and gate.is_slowed(now) else limits.gap
        if len(self._waiters) * gap > HOLD or (gate and gate.is_crowded(now) and not called):
            return False
        waiter, join = _Waiter(timeout, now + HOLD), self._waiters.append
        while True:
            waiter.answer = asyncio.get_running_loop().create_future()
            join(waiter)
            self._admit()
            try:
                latest = await waiter.answer
            except asyncio.CancelledError:
                if not waiter.answer.cancelled() and waiter.answer.result():
                    self.leave(None)
                raise
            if latest is None or self._world.clock.now() <= latest:
                return latest is not None
            self._busy, join = self._busy - 1, self._waiters.appendleft  # a busy process has made it miss its turn

    def leave(self, began: datetime | None) -> None:
        self._busy -= 1
        self._news.quick += bool(began and self._limits.concurrency and self._world.clock.now() < began + HOLD / 2)
        self._stir()
        self._admit()

    def note_accepted(self) -> None:
        self._news.accepted += 1

    def note_refusal(self, limits: Limits, began: datetime, retry_after: timedelta | None) -> None:
        news, self._limits, self.asked = self._news, limits, self._world.clock.now()
        news.refused = max(news.refused or began, began)
        news.retry_after = max(news.retry_after, retry_after or timedelta())
        self._stir()

    async def open_line(self) -> None:
        if self._row.etag is None:
            await self._world.patiently(self._row.read, OUTAGE_SECONDS)
        await self._row.change(gates.open_line, patience=OUTAGE_SECONDS)

    def _is_paced(self, limits: Limits) -> bool:
        slowed = (gate := self._row.value) and gate.is_slowed(self._world.clock.now())
        return bool(limits.gap or self._news.refused or self._told.refused or not self._is_known or slowed)

    def _admit(self) -> None:
        """Answer each waiter whose time has come, and set a timer for the next."""
        now, limits, turns = self._world.clock.now(), self._limits, self._turns
        while turns and now > turns[0] + limits.leeway:
            turns.popleft()
        while self._waiters:
            waiter, paced = self._waiters[0], self._is_paced(limits)
            latest = self._allowed_until - waiter.timeout - SKEW if limits.concurrency else now + HOLD
            has_room = not limits.concurrency or (self._busy < self._allowed and now < latest)
            if waiter.answer.cancelled():
                pass
            elif has_room and (not paced or (turns and turns[0] <= now)):
                waiter.answer.set_result(min(latest, turns.popleft() + limits.leeway) if paced else latest)
                self._busy, self._timeout = self._busy + 1, max(self._timeout, waiter.timeout)
                self._peak = max(self._peak, self._busy)
            elif not now < waiter.give_up <= now + HOLD:
                waiter.answer.set_result(None)
            else:
                break
            self._waiters.popleft()
        if self._timer:
            self._timer.cancel()
        if self._waiters:
            time = min(self._waiters[0].give_up, next((turn for turn in turns if turn > now), now + HOLD))
            self._timer = asyncio.get_running_loop().call_later((time - now).total_seconds(), self._admit)

    def _stir(self) -> None:
        self._has_changed = True
        self._beats = self._beats or asyncio.create_task(self._beat())

    async def _beat(self) -> None:
        """It ends a second after the last call. If the process ends first, its allowance runs out by itself."""
        try:
            while self._has_changed or self._waiters or self._allowed > self._busy:
                began, self._has_changed = self._world.clock.now(), False
                try:
                    await self._write()
                except Unavailable:
                    self._has_changed |= began < self._allowed_until  # it may still have to give that back
                    self._allowed = min(self._allowed, self._busy)
                except Exception as error:
                    events.log_failure(self._row.key.partition, error)
                    return
                await self._world.clock.sleep_until(began + BEAT)
        finally:
            self._beats = None

    async def _write(self) -> None:
        grants: list[tuple[datetime, Grant]] = []

        def decide(gate: Gate | None, now: datetime) -> Gate:
            timeout = max((waiter.timeout for waiter in self._waiters), default=timedelta())
            self._timeout = max(timeout, self._timeout if self._peak else timedelta())
            turns = sum(turn >= now for turn in self._turns)
            demand = Demand(len(self._waiters), turns, self._busy, self._peak, self._timeout, self._delay)
            grant = gates.grant(gate, self._instance, self._limits, demand, self._told, now)
            # What it gives back is gone from now on, whether or not it learns that the write has landed.
            self._allowed = min(self._allowed, grant.calls)
            if own := grant.gate.allowances.get(self._instance):
                self._allowed_until = min(self._allowed_until, own.until)
            self._has_changed |= demand.waiting > 0  # The others must learn when those have gone.
            grants.append((now, grant))
            return grant.gate

        await self._row.read()
        self._told, self._news = self._news, News()
        try:
            await self._row.change(decide)
        finally:
            self._told = News()
        (time, grant), now = grants[-1], self._world.clock.now()
        own = grant.gate.allowances.get(self._instance)
        self._allowed, self._allowed_until = (grant.calls, own.until) if own else (0, now)
        self._peak, self._is_known = self._busy, True
        self._delay = max(min(1.5 * (now - time), SECOND), timedelta())
        self._turns += grant.turns
        # Those for whom there will be no turn in time need not wait to learn it.
        soonest = grant.gate.next_turn(self._limits, now)
        while len(self._waiters) > len(self._turns) and self._waiters[-1].give_up < soonest:
            if not (answer := self._waiters.pop().answer).cancelled():
                answer.set_result(None)
        self._admit()
