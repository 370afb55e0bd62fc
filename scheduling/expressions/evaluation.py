"""One evaluation of a template, and the limits that keep it from holding up other jobs.

Work is counted, not timed, so the same inputs succeed or fail alike on every attempt and machine.
"""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from scheduling.expressions.binary import Binary, as_binary
from scheduling.expressions.context import Context, Spelling
from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.values import SCALARS, as_json, as_text, is_structure, json_of
from scheduling.model.json_text import is_deeper

PASSES = 16  # the work allowed, as copies of the largest value. A character that is copied or compared counts for 1,
SLOW = 3  # one that is parsed, encoded or put in a structure for this,
STEP = 25  # a step of Python code for this,
ITEM = 40  # and a new item of an array, with its memory, for this

# Twice a document's depth: room for any body inside its action, but not for wrapping it again and again.
MAX_RESULT_DEPTH = 64

MISSING: Any = object()

_MANY_KEYS = 100
_LARGE_OBJECTS_KEPT = 4


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


class Evaluation:
    __slots__ = ("_label", "_output", "_spellings", "_work", "context", "item")

    def __init__(self, context: Context, label: str = "", item: Any = MISSING) -> None:
        """`label` is added to the context's seed, and `item` replaces its item."""
        self.context, self._label, self.item = context, label, context.item if item is MISSING else item
        self._work = PASSES * context.limit
        self._output = 0
        self._spellings: dict[int, Spelling] = {}

    def spend(self, work: int) -> None:
        self._work -= work
        if self._work < 0:
            raise ExpressionError(
                "These expressions read too much data. "
                "Compute a large value once, in a Compose action, and refer to its parts."
            )

    def check_size(self, size: int, subject: str = "The result") -> None:
        if size > (limit := self.context.limit):
            shown = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
            raise ExpressionError(f"{subject} would be larger than {shown}.")

    def binary(self, value: Any) -> Binary | None:
        if type(value) is not dict or "$content" not in value:
            return None
        self.measure(value)
        return as_binary(value)

    def text(self, value: Any) -> str:
        if type(value) in SCALARS:
            return as_text(value)
        if content := self.binary(value):
            return content.text()
        self.spend(SLOW * len(text := as_text(value)))
        return text

    def measure(self, value: Any) -> int:
        """Its size, paid for as one pass over it. This also fails on a part that is Unreadable."""
        size = len(json_of(value)) if is_structure(value) else size_of(as_text(value))
        self.spend(SLOW * size if is_structure(value) else size)
        return size

    def emit(self, value: Any) -> Any:
        """Count a value as part of what the template returns."""
        data = b"" if type(value) in SCALARS else json_of(value)
        self._output += len(data) or size_of(as_text(value))
        if self._output > self.context.limit:
            self.check_size(self._output, "The results of these expressions")
        if not data:
            return as_json(value)
        self.spend(SLOW * len(data))
        if data.count(b"[") + data.count(b"{") > MAX_RESULT_DEPTH and is_deeper(value, MAX_RESULT_DEPTH):
            raise ExpressionError(f"The result is nested more than {MAX_RESULT_DEPTH} deep.")
        return value

    def random(self, place: object) -> bytes:
        source = ascii((self.context.seed + self._label, place))
        self.spend(len(source))
        return sha256(source.encode()).digest()

    def find(self, properties: Mapping[str, Any], name: str) -> Any:
        """The property of that name, or MISSING."""
        key = self.key(properties, name)
        return MISSING if key is None else properties[key]

    def key(self, properties: Mapping[str, Any], name: str) -> str | None:
        """The name itself, or else the first key that differs only in case."""
        if name in properties:
            return name
        self.spend(len(name))
        if id(properties) not in self._spellings:
            self._spellings[id(properties)] = self._spelling(properties)
        return self._spellings[id(properties)].keys.get(name.lower())

    def _spelling(self, properties: Mapping[str, Any]) -> Spelling:
        context, kept = self.context, self.context.spellings
        spelling = kept.pop(id(properties), None)
        work = spelling.work if spelling else ITEM * (1 + len(properties)) + SLOW * sum(map(len, properties))
        self.spend(work)  # even if it was kept, so that every attempt ends alike
        spelling = spelling or Spelling(properties, {key.lower(): key for key in [*properties][::-1]}, work)
        may_grow = id(properties) in map(id, (context.actions, context.variables, context.results))
        if len(properties) > _MANY_KEYS and not may_grow:
            kept[id(properties)] = spelling
            if len(kept) > _LARGE_OBJECTS_KEPT:
                del kept[next(iter(kept))]
        return spelling
