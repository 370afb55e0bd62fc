"""Which version of the app's code decides the declared jobs.

Azure gives a deployment no number, so the process that started last is taken to have the newest code. But a worker
of an old instance can restart during a rolling update, and then looks like a rollback. So a build that has been
replaced, or whose files are older, decides only once it alone has been receiving the queue's messages for a while.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from scheduling.model.classes import dataclass
from scheduling.runs.run import CLOCK_ERROR

PROBE = timedelta(seconds=10)
PROBES = 18  # in a row, to accept a rollback or to forget it
# A deployment's jobs are checked again after this long, when an older instance's last writes have landed.
CHECK = timedelta(minutes=1)
LONGEST_UPDATE = timedelta(hours=1)
BUILDS_KEPT = 200


@dataclass(frozen=True)
class Code:
    """What one process runs."""

    digest: str  # of the jobs that it declares
    names: tuple[str, ...]  # their ids
    build: str  # differs each time that the files are written, even with the same content
    started: datetime
    written: float  # the time of its newest file


@dataclass(frozen=True)
class Rollback:
    digest: str
    streak: int = 0  # how many of the latest probes it has received or, below zero, has not


@dataclass(frozen=True, kw_only=True)
class Deployment:
    number: int
    digest: str
    started: datetime  # of the process that brought it
    written: float = 0.0
    time: datetime
    names: tuple[str, ...]  # of every job that was ever declared
    builds: tuple[str, ...]  # that have been seen
    rollback: Rollback | None = None
    checked: bool = False
    due: datetime | None = None


def arrive(code: Code, last: Deployment | None, now: datetime) -> Deployment | None:
    """A process shows its code."""
    if last is None:
        return _succeed(code, last, now) if code.names else None
    is_new, is_later = code.build not in last.builds, _is_later(code, last, now)
    if is_new:
        last = replace(last, builds=(*last.builds[1 - BUILDS_KEPT :], code.build))
    if code.digest == last.digest:
        return (
            replace(last, started=code.started, written=max(code.written, last.written))
            if is_new and is_later
            else last
        )
    # An old build may have left no trace: it never reached storage, or it declares nothing and came before all that do.
    may_be_old = code.written < last.written or not (code.names or last.number > 1 or now > last.time + LONGEST_UPDATE)
    if is_later and is_new and not may_be_old:
        return _succeed(code, last, now)
    if is_later and last.rollback is None:
        return replace(last, rollback=Rollback(code.digest), due=now + PROBE)
    return last


def probe(code: Code, last: Deployment | None, now: datetime) -> Deployment | None:
    """The deployment's reminder has reached this process."""
    if last is None or last.due is None or last.due > now:
        return last
    if (rollback := last.rollback) is None:
        return replace(last, due=None if last.checked else now + max(CHECK, (now - last.time) / 2))
    if code.digest != rollback.digest:
        streak = min(rollback.streak, 0) - 1
    elif _is_later(code, last, now):
        streak = max(rollback.streak, 0) + 1
    else:
        streak = rollback.streak  # an instance from before, which shows nothing either way
    if streak >= PROBES:
        return _succeed(code, last, now)
    return replace(last, rollback=replace(rollback, streak=streak) if streak > -PROBES else None, due=now + PROBE)


def note_checked(number: int, last: Deployment | None, now: datetime) -> Deployment | None:
    if last is None or last.number != number:
        return last
    return replace(last, checked=True, due=last.due if last.rollback else None)


def _is_later(code: Code, last: Deployment, now: datetime) -> bool:
    return code.started > last.started or last.started > now + CLOCK_ERROR


def _succeed(code: Code, last: Deployment | None, now: datetime) -> Deployment:
    return Deployment(
        number=last.number + 1 if last else 1,
        digest=code.digest,
        started=code.started,
        written=code.written,
        time=now,
        names=tuple(sorted({*code.names, *(last.names if last else ())})),
        builds=last.builds if last else (code.build,),
        due=now + CHECK,
    )
