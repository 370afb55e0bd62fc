"""What the engine tells an attempt, and what the attempt reports back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from scheduling.model.classes import dataclass
from scheduling.outbound.bases import Base
from scheduling.outbound.retry import RetryPolicy

# The step before a run's actions, which polls an Http trigger and checks the trigger's conditions.
TRIGGER = "@trigger"


class Result(StrEnum):
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    TIMED_OUT = "TimedOut"
    ACCEPTED = "Accepted"  # a 202 whose `location` is to be polled
    WAITING = "Waiting"  # a Wait, which succeeds at `until`
    SKIPPED = "Skipped"  # the trigger step found nothing to run
    LOST = "Lost"  # the worker never reported; recorded by the engine


@dataclass(frozen=True, slots=True)
class Finished:
    """An earlier step of the run, as expressions see it."""

    status: str  # Succeeded, Failed, TimedOut or Skipped
    start_time: datetime | None
    end_time: datetime | None
    error: str | None
    output: Any  # its Outcome.output, if the definition `needs` it. This and `trigger_output` may be a Payload.
    # Of an action that is read from outside its Foreach: the parts of a list of [index, the fields above].
    iterations: tuple[Any, ...] | None = None
    dropped: bool = False  # they did not fit, so none is kept


@dataclass
class ItemsDone:
    """How far a Select, Query or Table has come. It works on a slice of its items at a time."""

    total: int = 0  # the number of items
    count: int = 0  # of those that are done
    size: int = 0  # of their values, as JSON
    seconds: float = 0  # of processor time

    @property
    def is_all(self) -> bool:
        return self.count == self.total


class Unfinished(NamedTuple):
    """What such an action gives in place of its output, at the end of a slice."""

    values: list[Any]  # of that slice's items
    done: ItemsDone


class CalledTarget(Protocol):
    def base(self, settings: Mapping[str, str]) -> Base: ...


class Turn(Protocol):
    """An attempt's way through the limits of its target or origin."""

    @property
    def target(self) -> CalledTarget | None:
        """The one that the step's rules name, as it is now."""

    async def take(self, origin: str) -> bool:
        """Just before the first request. If False, the attempt must end at once, and counts as not made."""

    @property
    def early_by(self) -> timedelta:
        """How long it is until the request may leave."""

    async def wait(self) -> None:
        """Until the request may leave. Its connection is open by then."""

    def answered(self, status: int, retry_after: timedelta | None) -> None: ...


@dataclass(frozen=True, slots=True)
class Call:
    """All that one attempt's request depends on, so that a repeat sends the same request."""

    step: str  # an action's name, or TRIGGER
    job_id: str
    run_id: str
    scheduled_time: datetime
    start_time: datetime  # of the run
    window_start: datetime | None  # a window ends at scheduled_time
    evaluation_time: datetime  # what utcNow() returns, and where a Delay counts from
    idempotency_key: str  # also the seed of guid()
    attempt: int  # from 1
    trigger_output: Any  # {"body": ...} for a requested run, or the trigger step's output; else None
    finished: Mapping[str, Finished]
    poll: bool = False  # the trigger step is to call the trigger's endpoint before it checks the conditions
    location: str | None = None  # set when this attempt polls an earlier 202
    window_number: int | None = None
    turn: Turn | None = field(default=None, compare=False)
    variables: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # those that it reads, each in parts
    items: Mapping[str, Any] = field(default_factory=dict)  # of the Foreach loops that it reads, the innermost last
    indexes: Mapping[str, int] = field(default_factory=dict)  # of the loops around it
    earlier_items: int | None = None  # on all pages so far, if this attempt asks for a later page
    items_done: ItemsDone | None = None  # in earlier slices
    item_values: tuple[list[Any], ...] = ()  # of each of those slices, once all the items are done
    secret_body: bool = False  # no history may show the trigger's body
    # Takes a job's id, a body, and whether that is secret.
    run_job: "Callable[[str, Any, bool], Awaitable[Outcome]] | None" = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Outcome:
    result: Result
    retryable: bool = False
    retry_after: timedelta | None = None
    status_code: int | None = None
    error: str | None = None  # masked, at most 500 characters
    reply: str | None = None  # the start of a failed reply: masked, at most 1,000 characters
    location: str | None = None
    until: datetime | None = None  # when a Wait ends, or when a task has asked to be retried
    retry: RetryPolicy | None = None  # a task's or a target's policy, where its action names none
    output: Any = None  # JSON for later expressions; None unless something needs it. Never shown.
    kept: Any = None  # a poll's output without the secrets that it echoes, if it echoes any
    page: list[Any] | None = None  # with ACCEPTED: this page's items. `location` is the next page.
    earlier_items: int = 0  # with a last page: how many of the step's items come before those in `output`
    request: str | None = None  # the method and the masked path
    shown: tuple[str | None, str | None] = (None, None)  # the start of its inputs and outputs, for a Full history
