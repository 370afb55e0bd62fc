"""What a run remembers: outputs, variables and the items of loops.

A value is named after its content, so it never changes, and any worker may store it any number of times. A small one
lies in the run's row. A large one is a payload, which is stored before the row that names it.
"""

import json
from collections.abc import Callable, Iterator
from hashlib import blake2b
from typing import Any

from scheduling.actions.attempts import Call, Outcome
from scheduling.actions.payloads import Payload, pack_text, unpacked
from scheduling.admission.needs import MOST_READ, parsed_size
from scheduling.document.definition import Definition
from scheduling.expressions.context import MAX_RESULT
from scheduling.model.errors import InvalidInput
from scheduling.runs.run import Parts, Run

LARGEST_IN_ROW, MOST_IN_ROW = 4096, 96 * 1024
MOST_AT_HAND = 1 << 20  # of payloads that are no longer parsed, between two writes of a run with a loop
MOST_PARSED = 256 * 1024  # of their text
TOO_LARGE = f"The result would be larger than {MAX_RESULT >> 20} MiB. Work on less data at once."
READS_TOO_MUCH = f"The outputs that this action reads are larger than {MOST_READ >> 20} MiB. Read fewer in one action."

_to_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Missing(Exception):
    """A payload has to be read first."""

    def __init__(self, name: str) -> None:
        self.name = name


def name_of(text: str, count: int = 0) -> str:
    data = text.encode()
    return f"{blake2b(data, digest_size=12).hexdigest()}-{len(data)}-{count}"


def size_of(parts: Parts) -> int:
    """In bytes of JSON, as if it were one."""
    return sum(int(part.split("-")[1]) - 1 for part in parts) + 1


def count_of(parts: Parts) -> int:
    return sum(int(part.split("-")[2]) for part in parts)


class Desk:
    """The values of one run that a worker has at hand.

    With no `work_out` it is a claim's: it has no payloads and no settings, and anyone gets the same result from it.
    """

    def __init__(self, job_id: str, work_out: Callable[[Definition, Call], Outcome] | None = None) -> None:
        self.job_id, self.work_out = job_id, work_out
        self.payloads: dict[str, Payload | None] = {}  # None if it is gone
        self.unsaved: set[str] = set()
        self._parsed: dict[str, Any] = {}
        self._parsed_text = 0

    def borrowed(self) -> "Desk":
        """For one attempt."""
        desk = Desk(self.job_id)
        desk.payloads = {name: payload for name, payload in self.payloads.items() if payload}
        return desk

    def offer(self, run: Run, name: str, payload: Payload) -> None:
        """An attempt has read this, and in a loop the next one will need it too."""
        if run.definition.has_loops:
            self.payloads.setdefault(name, payload)

    def keep(self, run: Run, value: Any) -> str:
        """Put a value in a run that is being changed."""
        text = _to_text(value)
        name = name_of(text, len(value) if isinstance(value, list) else 0)
        run.values[name], self._parsed[name] = text, value
        self._parsed_text += len(text)
        return name

    def append(self, run: Run, parts: Parts, more: Any) -> Parts:
        return self.merged(run, (*parts, self.keep(run, more)))

    def merged(self, run: Run, parts: Parts) -> Parts:
        """Each part is at least twice as large as the next. So there are few, and little is stored again."""
        first = len(parts) - 1
        while first and size_of(parts[first - 1 : first]) < 2 * size_of(parts[first:]):
            first -= 1
        if first == len(parts) - 1:
            return parts
        return (*parts[:first], self._join(run, parts[first:]))

    def _join(self, run: Run, parts: Parts) -> str:
        """Lists or strings are joined as JSON text, which is many times quicker than to parse and write them."""
        texts = [text for part in parts if (text := self._text(run, part)) != "null"]
        opening, closing, comma = texts[-1][0], texts[-1][-1], "," * texts[-1].startswith("[")
        text = opening + comma.join(filter(None, (each[1:-1] for each in texts))) + closing
        run.values[name := name_of(text, count_of(parts))] = text
        return name

    def _text(self, run: Run, name: str) -> str:
        return run.values[name] if name in run.values else self.stored(run, name).text

    def stored(self, run: Run, name: str) -> Any:
        """The value, or else its Payload."""
        if name in run.values:
            return self.parsed(run, name)
        if name not in self.payloads:
            raise Missing(name)
        if (payload := self.payloads[name]) is None:
            raise InvalidInput("", "A value that this action reads is no longer stored.")
        return payload

    def parsed(self, run: Run, name: str) -> Any:
        if name not in self._parsed:
            if name in run.values:
                value, size = json.loads(run.values[name]), len(run.values[name])
            elif (payload := self.stored(run, name)).parsed_size > MOST_READ:
                raise InvalidInput("", READS_TOO_MUCH)
            else:
                value, size = unpacked(payload), payload.parsed_size // 4
            self._parsed[name] = value
            self._parsed_text += size
        return self._parsed[name]

    def reader(self) -> Callable[[Run, str], Any]:
        """As `parsed`, for all that one action reads, which has a limit together."""
        sizes: dict[str, int] = {}

        def read(run: Run, name: str) -> Any:
            if name not in run.values and (payload := self.payloads.get(name)):
                sizes[name] = payload.parsed_size
                if sum(sizes.values()) > MOST_READ:
                    raise InvalidInput("", READS_TOO_MUCH)
            return self.parsed(run, name)

        return read

    def forget_parsed(self, most: int = MOST_PARSED) -> None:
        if self._parsed_text > most:
            self._parsed, self._parsed_text = {}, 0

    def settle(self, run: Run) -> None:
        """Drop the values that nothing names any more, and move those for which the row has no room."""
        self.forget_parsed()
        kept, room = {}, MOST_IN_ROW
        for name in sorted(run.values.keys() & set(names_in(run))):
            text, size = run.values[name], size_of((name,))
            if size <= min(room, LARGEST_IN_ROW) or not self.work_out:
                kept[name], room = text, room - size
                continue
            # A rival can store the same value at any time, so the run's end is followed by a second look.
            run.has_payloads, run.has_outputs, run.clear_by = True, True, run.clear_by or run.run_time
            run.largest_payload = max(run.largest_payload, size)
            if not self.payloads.get(name):
                self.payloads[name] = Payload(pack_text(text), parsed_size(text.encode()))
                self.unsaved.add(name)
        run.values = kept

    def tidy(self, run: Run | None) -> None:
        """After a write. Only a loop, or an action that works in slices, reads the same payloads again and again."""
        goes_on = self.payloads and run and not run.finished and (run.resume_by or run.definition.has_loops)
        named = set(names_in(run)) if run and goes_on else ()
        known = [(name, payload) for name, payload in self.payloads.items() if payload and name in named]
        self.payloads, room = {}, MOST_AT_HAND
        for name, payload in reversed(known):
            if name not in self.unsaved and (size := 0 if payload.is_recent else len(payload.data)) <= room:
                self.payloads[name], room = payload, room - size
        self.unsaved.clear()
        self.forget_parsed(MOST_PARSED if named else -1)


def names_in(run: Run) -> Iterator[str]:
    if run.trigger_output:
        yield run.trigger_output
    for parts in run.variables.values():
        yield from parts
    for step in run.steps.values():
        if step.output:
            yield step.output
        yield from step.pages
        for parts in (step.variables or {}).values():
            yield from parts
        if step.loop:
            for parts in step.loop.items, *step.loop.gathered.values():
                yield from parts
