"""One attempt's way through the gate of its target or origin, or else into the line."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from scheduling.actions.attempts import Outcome, Result
from scheduling.admission.permits import Share
from scheduling.document.kept_secrets import targets_given_secrets
from scheduling.engine import attempts
from scheduling.engine.kinds import RunRow
from scheduling.engine.rows import World
from scheduling.engine.targets.directory import Directory
from scheduling.engine.targets.keeper import Keeper
from scheduling.engine.targets.rows import LINE, OF_TARGET, TICKET, GateRow, TicketRow, origins_gate
from scheduling.engine.waking.wakeups import OUTAGE_SECONDS
from scheduling.outbound.retry import DEFAULT_POLICY
from scheduling.performer import Performer
from scheduling.runs import lines
from scheduling.runs.progress import Ending
from scheduling.runs.run import Run, Ticket, stamp
from scheduling.storage.interface import Conflict, Key
from scheduling.storage.tables import GATES
from scheduling.targets.limits import NO_LIMITS, Limits
from scheduling.targets.target import Target

# From reading the target to asking for a turn. An attempt that takes longer may have an old key or old limits.
LONGEST_START = timedelta(seconds=5)
FORGOTTEN = timedelta(minutes=5)  # an idle keeper
# A call that is refused again and again most likely has a quota of its own, and must not slow the others.
MOST_REFUSALS_HEARD = 3
MOVED = "The target has moved to another origin since the run began, and the run's secrets are for the old origin."


class Gates:
    """One for each process. A call to which no limit applies reads and writes nothing."""

    def __init__(self, world: World, directory: Directory) -> None:
        self._world, self._directory = world, directory
        self.keepers: dict[str, Keeper] = {}

    def keeper(self, gate: str) -> Keeper:
        if gate not in self.keepers:
            old = self._world.clock.now() - FORGOTTEN
            self.keepers = {name: each for name, each in self.keepers.items() if each.asked > old or not each.is_idle}
            self.keepers[gate] = Keeper(GateRow.named(self._world, gate))
        return self.keepers[gate]

    async def perform(self, performer: Performer, share: Share, row: RunRow, run: Run, name: str) -> Ending | None:
        """As for any attempt. None also if it has joined a line."""
        rules, target, asked = run.definition.rules(name), None, self._world.clock.now()
        if rules.target:
            target = await self._world.patiently(partial(self._directory.recent, rules.target), OUTAGE_SECONDS)
        if target and _is_unsafe(run, target):
            return Ending(Outcome(Result.FAILED, error=MOVED), now := self._world.clock.now(), now)
        turn, ending = _Turn(self, row, run, name, target, asked), None
        if not turn.is_refused:
            try:
                ending = await attempts.perform(performer, share, row, run, name, turn)
            finally:
                turn.leave()
        if turn.is_refused:
            await turn.join_line()
            return None
        if ending and turn.began:
            ending = ending._replace(start=turn.began)
        if ending and target and target.definition.retry_policy and rules.retry is DEFAULT_POLICY:
            return ending._replace(outcome=replace(ending.outcome, retry=target.definition.retry_policy))
        return ending


def _is_unsafe(run: Run, target: Target) -> bool:
    moved = target.moved and run.claim_time and run.claim_time < target.moved
    return bool(moved) and target.name in targets_given_secrets(run.definition)


class _Turn:
    def __init__(self, gates: Gates, row: RunRow, run: Run, name: str, target: Target | None, asked: datetime) -> None:
        self._gates, self._row, self._run, self._name, self._world = gates, row, run, name, row.world
        self._step, self._target, self._origin = run.steps[name], target, ""
        self._limits, self._inside = Limits.of(target) if target else NO_LIMITS, list[Keeper]()
        self.target = target.definition if target else None
        self.is_refused = self._limits.paused
        self._outdated = asked + LONGEST_START
        self.began: datetime | None = None

    @property
    def _gate(self) -> str:
        return OF_TARGET + self._target.name if self._target else origins_gate(self._origin)

    async def take(self, origin: str) -> bool:
        self._origin, limits, ticket, keepers = origin, self._limits, self._step.ticket, self._gates.keepers
        if self._target and self._world.clock.now() > self._outdated:
            self.is_refused = True
        elif ticket or limits.gap or limits.concurrency or (keepers and self._gate in keepers):
            keeper, called = self._gates.keeper(self._gate), ticket is not None and ticket.key is None
            if ticket or not keeper.limits_nothing(limits):
                await self._row.wait_until_valid()  # A turn must be used at once.
                if await keeper.enter(limits, self._run.definition.rules(self._name).timeout, called=called):
                    self._inside.append(keeper)
                self.is_refused = not (self._inside and self._step.due and self._world.clock.now() < self._step.due)
        self.began = self._world.clock.now() + self.early_by
        return not self.is_refused

    @property
    def early_by(self) -> timedelta:
        return self._row.early_by

    async def wait(self) -> None:
        await self._row.wait_until_valid()
        self.began = self._world.clock.now()

    def answered(self, status: int, retry_after: timedelta | None) -> None:
        if status != 429:
            for keeper in self._inside:
                keeper.note_accepted()
        elif self.began and self._step.refusals < MOST_REFUSALS_HEARD:
            self._gates.keeper(self._gate).note_refusal(self._limits, self.began, retry_after)

    def leave(self) -> None:
        while self._inside:
            self._inside.pop().leave(self.began)

    async def join_line(self) -> None:
        """The ticket and the line's reminder come first. If this worker dies then, the attempt is only lost."""
        world, gate, step = self._world, self._gate, self._step
        held = step.ticket if step.ticket and step.ticket.gate == gate else None
        since = held.since if held else world.clock.now()  # It keeps its place.
        key = (held.key if held else None) or f"{LINE}{stamp(since):014x}.{world.mark()}"
        assert step.mark and step.due
        mark, blobs = step.mark, {"state": TICKET.encode(TicketRow(self._row.key, self._name, step.mark, step.due))}
        with suppress(Conflict):
            await world.patiently(lambda: world.storage.table(GATES).insert(Key(gate, key), blobs, {}), OUTAGE_SECONDS)
        await self._gates.keeper(gate).open_line()
        ticket, why, chance = Ticket(gate, key, since, self._target is not None), self._why(), world.random.random()
        await self._row.move(
            lambda run, now: lines.join(run, self._name, mark, ticket, why, now, chance), OUTAGE_SECONDS
        )

    def _why(self) -> str:
        if self._target is None:
            return f"The call is waiting, because {self._origin} has answered 429 (too many requests)."
        return (
            "The call is waiting to be sent to the target "
            f"{self._target.name}{', which is paused' * self._limits.paused}."
        )
