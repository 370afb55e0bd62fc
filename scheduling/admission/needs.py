"""What work needs of an instance, and how long it waits when that is taken. Pure."""

from datetime import timedelta
from typing import NamedTuple, Self
from zlib import crc32

from scheduling.model.regexes import regex

MOST_READ = 96 << 20  # bytes that the values which one action reads may take once they are parsed
LONGEST_PAUSE = timedelta(minutes=5)
_ID = regex(r"/[^/\d]*+\d[^/]*")


class Need(NamedTuple):
    """Of one attempt. It is stored with a step that waits, so that a look for room needs no evaluation."""

    target: str  # an origin, or a task; empty if the attempt calls no one
    route: int  # tells a target's endpoints apart, since one can hang while the others answer
    size: int  # of what it holds until it ends

    @classmethod
    def of(cls, target: str, path: str, size: int) -> Self:
        # A digest, because a path can hold a secret. Segments with a digit are most likely ids.
        return cls(target, crc32(_ID.sub("", path).encode()), size)


def parsed_size(text: bytes) -> int:
    """About what this JSON takes as Python objects. Small records take six times their text, empty ones far more."""
    characters = len(text) * (1 if text.isascii() else 4)
    return characters + 50 * text.count(b",") + 170 * text.count(b"{") + 90 * text.count(b"[")


def pause_after(waited: timedelta, chance: float) -> timedelta:
    """Before the next look for room. It grows with the wait, so that a long line costs few storage calls."""
    return min(timedelta(seconds=1) + max(waited, timedelta()) / 4, LONGEST_PAUSE) * (1 + chance)
