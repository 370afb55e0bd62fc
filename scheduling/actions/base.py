"""What every type of action has, and what each must say for itself."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from scheduling.actions.attempts import Call, Outcome, Result
from scheduling.model.classes import dataclass
from scheduling.model.errors import InvalidInput
from scheduling.model.fields import Duration, Section, Several, Terse, Whole, as_list
from scheduling.model.judging import judge
from scheduling.model.paths import Path
from scheduling.model.readers import Reader, choice, one_of
from scheduling.outbound.bases import Base
from scheduling.outbound.exchange import Request, Response
from scheduling.outbound.retry import NO_RETRY, RetryPolicy
from scheduling.secrets.search import Holds

STATUSES = ("Succeeded", "Failed", "TimedOut", "Skipped")
MOST_ITEMS = 100_000  # of a loop or a variable
read_status = choice(*STATUSES)


@dataclass(frozen=True, slots=True)
class Rules:
    """What the engine needs to know of a step. The defaults suit one that calls no one."""

    run_after: Mapping[str, frozenset[str]]
    limit: timedelta | None = None  # of the whole action
    repeats_request: bool = True  # a repeated attempt must evaluate its inputs as the first did
    timeout: timedelta = timedelta(seconds=5)  # of one attempt
    retry: RetryPolicy = NO_RETRY
    open_ended: bool = False  # once it has started nothing can stop an attempt, so its worker moves the deadline
    target: str | None = None  # the name of the one that it calls


class Runtime(Protocol):
    """All that an action may use in one attempt."""

    call: Call
    is_read: bool  # whether anything reads the step's output

    def now(self) -> datetime: ...

    def base(self) -> Base:
        """Of the target that the step's rules name."""

    async def send(self, request: Request) -> Response: ...

    async def run_task(self, name: str, args: Mapping[str, Any]) -> Outcome: ...

    def is_secret(self, value: Any) -> bool:
        """Whether a value among the inputs holds something that no history may show."""

    def redact(self, text: str | None) -> str | None:
        """The start of someone else's text, without the job's secrets."""


@judge
def _positive(timeout: timedelta) -> timedelta:
    if not timeout:
        raise ValueError("Give a duration longer than zero, such as PT1H.")
    return timeout


class Limit(Terse):
    timeout: Annotated[Duration, AfterValidator(_positive)] | None = None


class SecureData(Terse):
    properties: Several[Annotated[Literal["inputs", "outputs"], one_of("inputs", "outputs")]] = ()


class Repetitions(Terse):
    repetitions: Annotated[Whole, Field(ge=1, le=50)]


class Pagination(Terse):
    minimum_item_count: Annotated[Whole, Field(ge=1, le=100_000)]


class ActionConfiguration(Terse):
    """How many items a Foreach works on at once, how many a call pages through, and what the history must not show."""

    ignored = frozenset({"contenttransfer"})
    unsupported = {
        "staticresult": "staticResult is not supported: the action would really run. Remove it.",
        "requestoptions": "requestOptions is not supported. Give its timeout as inputs.timeout.",
    }

    concurrency: Section[Repetitions] = None
    pagination_policy: Section[Pagination] = None
    secure_data: Section[SecureData] = None


def _read_statuses(value: Any) -> tuple[str, ...]:
    named = {read_status(status) for status in as_list(value)}
    if not named:
        raise ValueError('Name at least one status, such as ["Succeeded"].')
    return tuple(status for status in STATUSES if status in named)


Statuses = Annotated[tuple[Literal["Succeeded", "Failed", "TimedOut", "Skipped"], ...], BeforeValidator(_read_statuses)]


class Action(Terse):
    unsupported = {
        "trackedproperties": "trackedProperties is not supported: logs hold no inputs or outputs. Remove it."
    }
    readers: ClassVar[Mapping[str, Reader]]  # of the inputs that may hold expressions
    holds: ClassVar[Mapping[str, Holds]] = {}  # any other input is searched for secrets as data
    is_value: ClassVar[bool] = False  # its inputs are one value, read under "", which is also its output
    source: ClassVar[str] = "inputs"  # the key under which its inputs are written
    conditions: ClassVar[frozenset[str]] = frozenset()  # inputs that are tests
    per_item: ClassVar[frozenset[str]] = frozenset()  # inputs that it gets as a function of item()
    repeats_request: ClassVar[bool] = True
    has_pages: ClassVar[bool] = False
    takes_trigger_body: ClassVar[bool] = False  # of a Request or Http trigger, even if no expression reads it
    is_loop: ClassVar[bool] = False

    type: str
    inputs: Any
    run_after: dict[str, Statuses] = Field(default_factory=dict, json_schema_extra={"default": {}})
    limit: Section[Limit] = None
    runtime_configuration: Section[ActionConfiguration] = None

    @model_validator(mode="after")
    def _pages_only_of_a_call(self) -> Self:
        if self.pagination and not self.has_pages:
            raise InvalidInput(
                "runtimeConfiguration.paginationPolicy", "Only Http and ApiConnection actions can read pages."
            )
        return self

    @property
    def pagination(self) -> Pagination | None:
        return self.runtime_configuration.pagination_policy if self.runtime_configuration else None

    @property
    def reads_reply(self) -> bool:
        """Whether it needs its own output, even if no expression does."""
        return self.pagination is not None

    @property
    def secured(self) -> tuple[str, ...]:
        """Of "inputs" and "outputs", those that no history may show."""
        secure = self.runtime_configuration and self.runtime_configuration.secure_data
        return secure.properties if secure else ()

    @property
    def blocks(self) -> Mapping[Path, Mapping[str, "Action"]]:
        """The sets of actions that it holds, each under its path from this action down."""
        return {}

    @property
    def branches(self) -> tuple[str, ...]:
        """The name of each block, if it chooses one of them."""
        return ()

    @property
    def variables_set(self) -> Sequence[str]:
        """By their names as they are written."""
        return ()

    def input_readers(self) -> Mapping[str, Reader]:
        return self.readers

    def check(self, inputs: Mapping[str, Any]) -> None:
        """Checks the inputs against each other, as far as their values are known."""

    def rules(self) -> Rules:
        run_after = {name: frozenset(statuses) for name, statuses in self.run_after.items()}
        return Rules(run_after, self.limit.timeout if self.limit else None, self.repeats_request)

    @abstractmethod
    async def perform(self, inputs: Mapping[str, Any], runtime: Runtime) -> Outcome:
        """One attempt, with the inputs as their readers gave them. It may raise Failure or InvalidInput."""


class Computed(Action):
    """An action that calls nothing. It is worked out in memory, within the write that records the step before it."""

    @abstractmethod
    def work_out(self, inputs: Mapping[str, Any], call: Call) -> Any:
        """Its output. It may raise InvalidInput."""

    async def perform(self, inputs: Mapping[str, Any], runtime: Runtime) -> Outcome:
        return Outcome(Result.SUCCEEDED, output=self.work_out(inputs, runtime.call) if runtime.is_read else None)
