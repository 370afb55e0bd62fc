"""A target as it is stored, and how a user's request changes it."""

from dataclasses import field, replace
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from pydantic_core import from_json

from scheduling.model.classes import dataclass
from scheduling.model.errors import UnreadableData
from scheduling.model.judging import as_stored
from scheduling.model.readers import compact
from scheduling.targets.definition import TargetDefinition

if TYPE_CHECKING:
    from scheduling.targets.reading import Document


@dataclass(frozen=True, kw_only=True)
class Target:
    name: str
    created: datetime
    etag: str  # the mark of the last write that changed it
    source: str = field(repr=False)  # its definition. A deleted target has none.
    paused: bool = False
    origin: str  # kept after a delete, since jobs can still hold secrets that were given for it
    moved: datetime | None = None  # when the origin last changed

    @property
    def live(self) -> "Target | None":
        return self if self.source else None

    @property
    def definition(self) -> TargetDefinition:
        return _parsed(self.source)


@lru_cache(maxsize=256)
def _parsed(source: str) -> TargetDefinition:
    try:
        with as_stored():
            return TargetDefinition.read(from_json(source))
    except ValueError:
        raise UnreadableData("The target's stored definition cannot be read.") from None


def save(before: Target | None, name: str, document: "Document", now: datetime) -> Target:
    live, origin = before and before.live, document.definition.origin
    return Target(
        name=name,
        created=live.created if live else now,
        etag=before.etag if before else "",
        source=compact(document.definition.dump()),
        paused=bool(live and live.paused) if document.paused is None else document.paused,
        origin=origin,
        moved=(before.moved if before.origin == origin else now) if before else None,
    )


def delete(target: Target) -> Target:
    return replace(target, source="", paused=False)
