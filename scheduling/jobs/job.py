"""A job as it is stored."""

from dataclasses import field, replace
from datetime import datetime
from typing import Annotated, Literal, TypeVar

from scheduling.document.definition import Definition
from scheduling.document.stored_definition import NO_DEFINITION, Beside
from scheduling.jobs.occurrences.position import Position
from scheduling.model.choices import State as State
from scheduling.model.classes import dataclass
from scheduling.model.errors import UnreadableData
from scheduling.model.shapes import UNSTORED, Shape
from scheduling.runs.progress import advance
from scheduling.runs.run import Run
from scheduling.runs.values import Desk
from scheduling.schedules.grids.spans import Spans, without
from scheduling.schedules.instants import MICROSECOND, ORIGIN, to_instant
from scheduling.schedules.timetable import Occurrence, Timetable
from scheduling.schedules.triggers import RequestTrigger

T = TypeVar("T")
Period = tuple[datetime, datetime]  # with both ends


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A run or a record that the job owes to the history. It stays open until the run has a row."""

    run: Run  # as it was before it began, or else a finished record
    revision: int  # of the definition that it runs
    time: datetime
    mark: str  # of the write that made it
    taker: str | None = None  # the mark of the write that took it over
    deadline: datetime
    begins: bool = True  # False if a request made it. The run then begins once it has its row.
    # Never stored. Its writer has worked this out ahead of time, and so need not at the instant of the run.
    begun: Annotated[Run | None, UNSTORED] = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class Backfill:
    cursor: Occurrence
    owed: Spans | None = None  # nominal times; None in a row of format 1
    first: datetime
    last: datetime
    requested: datetime
    held: bool = False
    record: str | None = None  # the id of the entry that it resubmits

    def by_rules(self, timetable: Timetable) -> "tuple[Backfill, ...]":
        """With its cursor worked out from what it owes, or nothing if that is none."""
        instants = ((to_instant(self.cursor.time), to_instant(self.last)),)
        owed = timetable.nominal.of(instants) if self.owed is None else self.owed
        cursor = timetable.unbounded().only(owed, instants).after(ORIGIN)
        if cursor and cursor.window_start:  # it starts where the last one ended
            cursor = replace(cursor, window_start=self.cursor.window_start)
        return (replace(self, cursor=cursor, owed=owed),) if cursor else ()

    def after_cursor(self, timetable: Timetable) -> "tuple[Backfill, ...]":
        done = self.cursor.time
        owed = without(self.owed or (), timetable.nominal.of(((0, to_instant(done)),)))
        return replace(self, cursor=Occurrence(done + MICROSECOND, done), owed=owed).by_rules(timetable)


@dataclass(kw_only=True)
class Work:
    """What is under way or in line."""

    claims: tuple[Claim, ...] = ()
    slots: tuple[str, ...] = ()  # unfinished runs, as far as a limit could need them
    uncounted: bool = False  # some may be missing from the slots
    waiting: tuple[Run, ...] = ()
    backfills: tuple[Backfill, ...] = ()
    backfilling: str | None = None  # the latest run of a backfill
    resubmitted: tuple[Period, ...] = ()  # the occurrences of the latest resubmissions
    resubmissions: int = 0  # how many that list has ever had
    last_id: str | None = None
    last_start: datetime | None = None


@dataclass(frozen=True)
class Retry:
    run: str
    due: datetime  # of its next attempt, or that attempt's deadline


@dataclass(kw_only=True)
class Tally:
    """How the runs have ended."""

    last_run: Run | None = None
    failing: bool = False
    action_failed: bool = False  # a Skipped run does not clear it
    retries: tuple[Retry, ...] = ()  # a few of the runs that are retrying
    skipping: bool = False  # the latest occurrence found the line full
    totals: dict[str, int] = field(default_factory=dict)  # by run status
    reported: tuple[str, ...] = ()  # ended runs that could be reported, or asked for, a second time
    prunings: int = 0  # how often ids were taken out of that


@dataclass(kw_only=True)
class Sweeps:
    """When old rows are deleted."""

    swept: datetime | None = None
    sweep_by: datetime | None = None  # set when a sweep cannot wait for the job's next wake-up
    sweeper: str | None = None
    purge_until: datetime | None = None  # a deleted incarnation's workers may write rows until then
    completed: datetime | None = None  # kept only where Completed jobs have an age


@dataclass(frozen=True)
class Requests:
    """The API's latest writes, by which one knows its own success after a lost reply."""

    marks: tuple[str, ...] = ()
    count: int = 0


@dataclass(frozen=True)
class Remains:
    """Of an expired job, beside its position: enough to know it again, so that saving it does not run it again."""

    start: datetime | None  # its `startTime` or `at`, as written


@dataclass(frozen=True)
class Declaration:
    """Of a job that a task's decorator made."""

    deployment: int  # the number of the one that wrote it last
    gone: bool = False  # the code no longer declares it
    holds_pause: bool = False  # it is paused for that reason alone


@dataclass(frozen=True)
class PauseTerms:
    until: datetime | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Skip:
    time: datetime
    nominals: Spans  # none for an occurrence that the schedule does not name, such as the run on creation


ChangeKind = Literal["Created", "Edited", "Paused", "Resumed", "Skipped", "Unskipped"]


@dataclass(frozen=True, kw_only=True)
class Change:
    kind: ChangeKind
    time: datetime
    fields: tuple[str, ...] = ()
    until: datetime | None = None
    reason: str | None = None
    scheduled_time: datetime | None = None


@dataclass(kw_only=True)
class Job(Shape):
    """Decisions change a copy. A value that has been stored or shared is never changed in place."""

    id: str
    incarnation: str  # new each time the id is created again
    created: datetime
    etag: str
    revision: int = 1  # of the definition
    paused: datetime | None = None
    pause_terms: PauseTerms | None = None
    skip: Skip | None = None
    changes: tuple[Change, ...] = ()  # the latest
    deleted: bool = False
    cancelled: bool = False  # by its task. It owes nothing, and is kept for its history.
    timer_request: str | None = None  # a digest of the CreateTimerJob body that gave the definition
    creation_request: str | None = None  # a digest of the body that created it under an Idempotency-Key
    restored_from: str | None = None  # the id of a backup, so that restoring it again leaves the job alone
    remains: Remains | None = None
    declared: Declaration | None = None
    position: Position = field(default_factory=Position)
    work: Work = field(default_factory=Work)
    tally: Tally = field(default_factory=Tally)
    sweeps: Sweeps = field(default_factory=Sweeps)
    requests: Requests = Requests()
    current: Beside = NO_DEFINITION
    retired: Beside = NO_DEFINITION  # the definition before, while claims made under it are open

    def copy(self) -> "Job":
        job = _twin(self)
        job.position, job.work = _twin(self.position), _twin(self.work)
        job.tally, job.sweeps = _twin(self.tally), _twin(self.sweeps)
        return job

    @property
    def definition(self) -> Definition:
        return self.current.definition

    @property
    def timetable(self) -> Timetable:
        return self.current.timetable(self.created, self.id)

    @property
    def pending(self) -> Timetable:
        return self.position.pending(self.timetable)

    @property
    def live(self) -> "Job | None":
        return None if self.deleted else self

    @property
    def paused_until(self) -> datetime | None:
        return self.pause_terms.until if self.pause_terms else None

    @property
    def is_declared(self) -> bool:
        return self.declared is not None and not self.declared.gone

    @property
    def unreadable(self) -> UnreadableData | None:
        try:
            _ = self.timetable
        except UnreadableData as error:
            return error
        return None

    @property
    def upcoming(self) -> Occurrence | None:
        """The cursor, unless the count is used up. A run that turns out Skipped gives its share back."""
        count = None if self.unreadable else self.timetable.count
        return None if count and self.position.started >= count else self.position.cursor

    @property
    def state(self) -> State:
        busy = self.upcoming or self.work.claims or self.work.slots or self.work.waiting or self.work.backfills
        if not busy and not self.unreadable and not isinstance(self.definition.trigger, RequestTrigger):
            return State.COMPLETED
        return State.PAUSED if self.paused else State.ACTIVE

    def without_claims(self) -> "Job":
        """For a dry run, which cannot give runs their rows."""
        return replace(self, work=replace(self.work, claims=()))

    def run_time(self, scheduled: datetime) -> datetime:
        return max(scheduled + self.timetable.postponement, self.position.since or self.created)

    def claim_of(self, run_id: str) -> Claim | None:
        return next((claim for claim in self.work.claims if claim.run.id == run_id), None)

    def begun(self, claim: Claim) -> Run:
        """The claimed run with its first attempts begun. Whoever works it out gets the same."""
        if claim.begun or claim.run.finished:
            return claim.begun or claim.run
        run = claim.run.copy()
        run.stored_definition = self.current if claim.revision == self.revision else self.retired
        return advance(run, claim.time, claim.mark, Desk(self.id)) if claim.begins else run

    def unstored_runs(self) -> list[Run]:
        """The runs that may have no row yet."""
        return [*map(self.begun, self.work.claims), *self.work.waiting]


def _twin(value: T) -> T:
    """As copy.copy, which takes several times as long."""
    twin = object.__new__(type(value))
    twin.__dict__ = value.__dict__.copy()
    return twin
