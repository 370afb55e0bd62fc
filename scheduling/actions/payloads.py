"""A trigger's body or a step's output, as it is stored. Parsed, one can take forty times as much memory."""

import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import field
from itertools import chain
from typing import Any, Self
from weakref import WeakKeyDictionary

from scheduling.admission.needs import MOST_READ, parsed_size
from scheduling.migrations import VERSION
from scheduling.model.classes import dataclass
from scheduling.model.errors import NewerFormat

MOST_RECENT = 16


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Payload:
    data: bytes = field(repr=False)
    parsed_size: int

    @classmethod
    def read(cls, data: bytes) -> Self:
        text = zlib.decompress(data)
        if (version := int(text.partition(b",")[0].partition(b":")[2])) > VERSION:
            raise NewerFormat(f"A payload has format {version}.")
        return cls(data, parsed_size(text))

    def parse(self) -> Any:
        make_room(self.parsed_size)
        return json.loads(zlib.decompress(self.data))["value"]

    @property
    def text(self) -> str:
        """The JSON that `pack_text` was given."""
        return zlib.decompress(self.data).decode().partition('"value": ')[2][:-1]

    @property
    def is_recent(self) -> bool:
        return self in _recent


# The payloads that were read last stay parsed, or a loop would parse a list again for each of its items. Together
# they take no more than one action may read. Each has its value under None, and what `derived` has made of that.
_recent = WeakKeyDictionary[Payload, dict[object, Any]]()


def make_room(size: int) -> None:
    """Before something is parsed that will take this much."""
    for number, payload in enumerate(reversed(list(_recent)), 1):
        size += payload.parsed_size
        if size > MOST_READ or number >= MOST_RECENT:
            _recent.pop(payload, None)


def pack(value: Any) -> bytes:
    return pack_text(json.dumps(value, ensure_ascii=False))


def unpacked(value: Any) -> Any:
    """It is shared, so it must not be changed. Nor must it be kept across an await."""
    if not isinstance(value, Payload):
        return value
    known = _recent[value] = _recent.pop(value, {}) or {None: value.parse()}
    return known[None]


def derived(make: Callable[[Any], Any], value: Any) -> Any:
    """`make(unpacked(value))`, which is kept for as long as the value stays parsed."""
    parsed, known = unpacked(value), _recent.get(value, {}) if isinstance(value, Payload) else {}
    if make not in known:
        known[make] = make(parsed)
    return known[make]


def joined(parts: Sequence[Any]) -> Any:
    """A value that is stored in parts. Only text and lists have more than one."""
    if len(values := [unpacked(part) for part in parts]) == 1:
        return values[0]
    filled = [value for value in values if value is not None]
    return "".join(filled) if isinstance(filled[-1], str) else list(chain.from_iterable(filled))


def pack_text(text: str) -> bytes:
    """As `pack`, for a value that is JSON already."""
    return zlib.compress(f'{{"v": {VERSION}, "value": {text}}}'.encode(), 1)
