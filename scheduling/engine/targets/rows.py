"""The rows of targets, gates and lines."""

from datetime import datetime
from hashlib import sha256

from scheduling.engine.formats import Format
from scheduling.engine.reminders import Stored
from scheduling.engine.rows import LAST, Row, World
from scheduling.model.classes import dataclass
from scheduling.runs.run import CLOCK_ERROR
from scheduling.storage.interface import Key, Tags
from scheduling.storage.tables import GATES, TARGETS
from scheduling.targets.gates import Gate, present
from scheduling.targets.target import Target


class TargetRow(Row[Target]):
    """Only users write it, and it has no reminder."""

    kind, schema, format = "target", TARGETS, Format(Stored[Target])

    @classmethod
    def named(cls, world: World, name: str) -> "TargetRow":
        return cls(world, Key(name, "target"))

    def due(self, value: Target, now: datetime) -> datetime | None:
        return None

    def tags(self, value: Target) -> Tags:
        return {"status": "live" if value.live else LAST}

    @property
    def target(self) -> Target | None:
        return self.value and self.value.live


class GateRow(Row[Gate]):
    """Its partition also holds the tickets of its line."""

    kind, schema, format = "gate", GATES, Format(Stored[Gate])

    @classmethod
    def named(cls, world: World, gate: str) -> "GateRow":
        return cls(world, Key(gate, "gate"))

    @classmethod
    def holds(cls, key: Key) -> bool:
        return key.row == "gate"

    def due(self, value: Gate, now: datetime) -> datetime | None:
        return value.due

    def refreshed(self, value: Gate, now: datetime) -> Gate:
        return present(value, now) if value.used > now + CLOCK_ERROR else value

    def tags(self, value: Gate) -> Tags:
        return {}


@dataclass(frozen=True)
class TicketRow:
    """Written once, before its step is made to wait."""

    run: Key
    step: str
    mark: str  # of the attempt that could not start
    deadline: datetime  # of that attempt


TICKET = Format(TicketRow)
LINE, OF_TARGET = "line.", "target:"


def origins_gate(origin: str) -> str:
    return f"origin:{sha256(origin.encode()).hexdigest()[:32]}"  # a host's name can be a secret
