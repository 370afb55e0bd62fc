"""A definition as a row holds it: JSON whose `v` is its format version, parsed only when something needs it."""

from dataclasses import field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Annotated, Self

from scheduling.document.definition import Definition
from scheduling.migrations import VERSION
from scheduling.model.classes import dataclass
from scheduling.model.errors import InvalidInput, UnreadableData
from scheduling.model.shapes import UNSTORED
from scheduling.schedules.holidays import region_code
from scheduling.schedules.timetable import Timetable


@dataclass(frozen=True)
class StoredDefinition:
    source: bytes = b""
    _timetables: dict[tuple[datetime, str], Timetable] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, definition: Definition) -> Self:
        stored = cls(b'{"v":%d,%b' % (VERSION, definition.encode()[1:]))
        vars(stored)["definition"] = definition
        return stored

    @cached_property
    def definition(self) -> Definition:
        try:
            return Definition.decode(self.source)
        except ValueError as error:
            # Only the field is named: the reason could quote a secret.
            target = error.problems[0].target if isinstance(error, InvalidInput) else "its JSON"
            raise UnreadableData(f"The job's stored definition cannot be read: {target or 'it'} is damaged.") from None

    def timetable(self, created: datetime, job_id: str) -> Timetable:
        key = (created, job_id)
        if key not in self._timetables:
            trigger, options = self.definition.trigger, self.definition.options
            try:
                if options.calendar and options.calendar.holidays:
                    region_code(options.calendar.holidays)  # or only some later question would fail
                self._timetables[key] = Timetable(trigger, options, created, job_id)
            except ValueError as error:
                raise UnreadableData(f"The job's schedule no longer works. {error}") from None
        return self._timetables[key]

    def same_as(self, other: "StoredDefinition") -> bool:
        """Whether the two mean the same, in whichever formats they are stored."""
        try:
            return self == other or self.definition.encode() == other.definition.encode()
        except UnreadableData:
            return False


NO_DEFINITION = StoredDefinition()

_remembered = lru_cache(maxsize=8)(StoredDefinition)


def load_definition(source: bytes) -> StoredDefinition:
    """A large definition is slow to parse and would hold up other jobs each time, so the latest few are kept."""
    return _remembered(source) if len(source) > 16_384 else StoredDefinition(source)


# Stored beside the row's state rather than in it, so that a run does not rewrite a large definition.
Beside = Annotated[StoredDefinition, UNSTORED]
