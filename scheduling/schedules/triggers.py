"""The triggers as users write them. What they mean in time is the Timetable's business."""

import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from scheduling.model.base import CONNECTORS, EXPORT_KEYS, GIVEN_TWICE, Model, shown
from scheduling.model.choices import Choice
from scheduling.model.errors import InvalidInput, Problem, did_you_mean, quoted
from scheduling.model.fields import Duration, Section, Terse, Whole, WrittenTime
from scheduling.model.judging import judge
from scheduling.model.paths import strings
from scheduling.model.readers import by_type
from scheduling.model.regexes import regex
from scheduling.schedules.cron.expressions import Cron, DayMatch, parse_cron, tidy_cron
from scheduling.schedules.fields import ZoneName
from scheduling.schedules.instants import EARLIEST, place
from scheduling.schedules.patterns import cron_pattern
from scheduling.schedules.recurrence import Bounds, Recurrence, require_zone
from scheduling.schedules.zones import find_zone, zone_name

_ARM_EXPRESSION = regex(r"^\[(\w+\(.*)?(parameters|variables)\('", re.IGNORECASE)
_ANY_EXPRESSION = regex(r"^\s*\[\s*\w+\s*\(|@\{?\s*\w+\s*\(")
_MOST_EXPRESSIONS, _LONGEST_EXPRESSION = 20, 1_000
_NO_SCHEDULE: dict[str, Any] = {"properties": {"schedule": {"maxProperties": 0}}}


class OperationOptions(Choice):
    SINGLE_INSTANCE = "SingleInstance"


class Concurrency(Terse):
    """How many runs may overlap, and how many more may wait."""

    runs: Annotated[Whole, Field(ge=1, le=100)] | None = None
    maximum_waiting_runs: Annotated[Whole, Field(ge=0, le=100)] | None = None


class RuntimeConfiguration(Terse):
    concurrency: Section[Concurrency] = None


class Condition(Terse):
    """An expression that must be true for an occurrence to run."""

    expression: str


def _as_conditions(value: object) -> list[object]:
    items = value if isinstance(value, list | tuple) else [value]
    return [{"expression": item} if isinstance(item, str) else item for item in items if item not in (None, "", {})]


class BaseTrigger(Terse):
    spelt_out = frozenset({"type"})
    unsupported = {
        "spliton": "splitOn is not supported: an occurrence starts one run. Remove it, and use a Foreach for the list."
    }

    type: str
    conditions: Annotated[tuple[Condition, ...], Field(max_length=50), BeforeValidator(_as_conditions)] = ()
    operation_options: OperationOptions | None = None
    runtime_configuration: Section[RuntimeConfiguration] = None

    @model_validator(mode="after")
    @judge
    def _check_overlap(self) -> Self:
        if self.operation_options and self.limit != 1:
            raise InvalidInput("operationOptions", "SingleInstance contradicts concurrency.runs. Keep one.")
        return self

    @property
    def _concurrency(self) -> Concurrency | None:
        return self.runtime_configuration.concurrency if self.runtime_configuration else None

    @property
    def limit(self) -> int | None:
        """How many runs may overlap; None for any number."""
        if (concurrency := self._concurrency) and concurrency.runs:
            return concurrency.runs
        return 1 if self.operation_options or self.type == "SlidingWindow" else None

    @property
    def max_waiting(self) -> int:
        waiting = concurrency.maximum_waiting_runs if (concurrency := self._concurrency) else None
        return 10 if waiting is None else waiting

    @property
    def timing(self) -> Hashable:
        """Only what decides the occurrences: an edit that leaves this equal keeps the next run and the count."""
        return (self.type,)


class RecurringTrigger(BaseTrigger):
    recurrence: Recurrence

    @property
    def timing(self) -> Hashable:
        recurrence = self.recurrence
        in_windows = self.type == "SlidingWindow"
        return in_windows, recurrence.frequency, recurrence.interval, recurrence.schedule, recurrence.extent


class RecurrenceTrigger(RecurringTrigger):
    """Runs at each occurrence of a recurrence."""

    type: Literal["Recurrence"] = "Recurrence"


class WindowInputs(Terse):
    delay: Duration | None = None


class SlidingWindowTrigger(RecurringTrigger):
    """Runs once for each of a series of time windows with no gaps, including past ones. It takes no schedule."""

    model_config = ConfigDict(json_schema_extra={"allOf": [{"properties": {"recurrence": _NO_SCHEDULE}}]})

    type: Literal["SlidingWindow"]
    inputs: Section[WindowInputs] = None

    @model_validator(mode="after")
    @judge
    def _check_even(self) -> Self:
        if self.recurrence.schedule:
            raise InvalidInput(
                "recurrence.schedule", "A SlidingWindow takes no schedule. Remove it, or use Recurrence."
            )
        return self


class HttpTrigger(RecurringTrigger):
    """Calls an endpoint at each occurrence, and runs if it answers 200. Its inputs are an Http action's."""

    type: Literal["Http"]
    inputs: dict[str, Any]


class OnceTrigger(BaseTrigger):
    """Runs one time."""

    type: Literal["Once"]
    at: WrittenTime
    time_zone: ZoneName | None = None

    @model_validator(mode="after")
    @judge
    def _check_zone(self) -> Self:
        require_zone("at", self.at, self.time_zone)
        return self

    @property
    def timing(self) -> Hashable:
        return self.type, place(self.at, find_zone(self.time_zone))[0]


class BoundedTrigger(Bounds, BaseTrigger):
    """A trigger that has its bounds as fields of its own."""


def _as_expressions(value: object) -> object:
    expressions = value if isinstance(value, list | tuple) else [value]
    for each in expressions:
        if not isinstance(each, str):
            raise ValueError(f"A cron expression must be text, not {shown(each)}.")
        if len(each) > _LONGEST_EXPRESSION:
            raise ValueError(f"It is too long. Use at most {_LONGEST_EXPRESSION} characters.")
    return expressions


def _one_or_all(expressions: tuple[str, ...]) -> str | list[str]:
    return expressions[0] if len(expressions) == 1 else list(expressions)


_EXPRESSION = {"type": "string", "maxLength": _LONGEST_EXPRESSION, "examples": ["30 8 * * MON-FRI"]}
Expressions = Annotated[
    tuple[str, ...],
    Field(max_length=_MOST_EXPRESSIONS),
    BeforeValidator(_as_expressions),
    PlainSerializer(_one_or_all),
    WithJsonSchema(
        {"anyOf": [_EXPRESSION, {"type": "array", "items": _EXPRESSION, "minItems": 1, "maxItems": _MOST_EXPRESSIONS}]}
    ),
]


class CronTrigger(BoundedTrigger):
    """Runs at the times that a cron expression names, or that any in a list of them does."""

    type: Literal["Cron"]
    expression: Expressions
    days: DayMatch | None = None

    def _cleaned(self) -> Self:
        with _about("expression"):
            tidy = [tidy_cron(each) for each in self.expression if each.strip() or len(self.expression) == 1]
            zones = {zone_name(zone) if zone else self.time_zone for zone, _ in tidy}
            if len({zone and find_zone(zone) for zone in zones}) != 1:
                raise ValueError("A list needs one or more expressions, all in one zone. Give the zone as timeZone.")
            expressions = tuple(dict.fromkeys(text for _, text in tidy))
            for text in expressions:
                if cron_pattern(parse_cron(text, self.days)).after(EARLIEST) is None:
                    raise ValueError(f"{quoted(text)} would never run: no date matches it. Check its days and months.")
        return self.model_copy(update={"expression": expressions, "time_zone": self._zone_with(max(zones, key=str))})

    @property
    def crons(self) -> list[Cron]:
        return [parse_cron(each, self.days) for each in self.expression]

    @property
    def timing(self) -> Hashable:
        return frozenset(self.crons), self.extent


def _as_lines(value: object) -> object:
    return "\n".join(value) if isinstance(value, list) and all(isinstance(line, str) for line in value) else value


class RRuleTrigger(BoundedTrigger):
    """Runs at the times that an iCalendar recurrence rule (RFC 5545) names."""

    type: Literal["RRule"]
    rule: Annotated[str, Field(max_length=20_000, examples=["FREQ=MONTHLY;BYDAY=-1FR"]), BeforeValidator(_as_lines)]

    def _cleaned(self) -> Self:
        from scheduling.schedules.rules.lines import read_lines
        from scheduling.schedules.rules.parts import parse_rule

        with _about("rule"):
            lines, rule = read_lines(self.rule), parse_rule(self.rule)
        name, parts, count = self._zone_with(lines.zone), lines.parts, self.count
        starts = [start.replace(microsecond=0) for start in (self.start_time, lines.start) if start]
        if len({place(start, find_zone(name))[0] for start in starts}) > 1:
            raise InvalidInput("startTime", "The rule's DTSTART is another time. Keep one.")
        if rule.count and not starts:
            # With no start to count from, it counts the job's runs.
            parts = ";".join(part for part in parts.split(";") if not part.startswith("COUNT="))
            count = min(rule.count, count or rule.count)
        text, start = "\n".join((parts, *lines.exdates)), starts[0] if starts else None
        return self.model_copy(update={"rule": text, "start_time": start, "time_zone": name, "count": count})

    @property
    def timing(self) -> Hashable:
        from scheduling.schedules.rules.parts import parse_rule

        return parse_rule(self.rule), self.extent


@contextmanager
def _about(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InvalidInput(key, str(error)) from None


class RequestKind(Choice):
    """Logic Apps' kinds of Request trigger that need nothing but a caller."""

    HTTP = "Http"
    BUTTON = "Button"
    POWER_APP = "PowerApp"
    POWER_APP_V2 = "PowerAppV2"


class RequestInputs(Model):
    """Accepted from Logic Apps, and not kept: you start a run with POST, and its body is not validated."""

    ignored = EXPORT_KEYS | {"triggerauthenticationtype"}
    unsupported = {
        "relativepath": "relativePath is not supported. Remove it, and send those values in the request's body."
    }

    method: str | None = None
    body_schema: Any = Field(default=None, alias="schema")


class RequestTrigger(BaseTrigger):
    """Has no schedule. The job runs only when you start it."""

    type: Literal["Request"]
    kind: RequestKind | None = None
    inputs: RequestInputs | None = None

    @field_validator("kind", "inputs")
    @classmethod
    def _forget(cls, _: object) -> None:
        return None


AnyTrigger = (
    RecurrenceTrigger | SlidingWindowTrigger | OnceTrigger | CronTrigger | RRuleTrigger | RequestTrigger | HttpTrigger
)

_BY_TYPE: dict[str, type[AnyTrigger]] = by_type(AnyTrigger)
_TYPES = {name.lower(): name for name in _BY_TYPE}


def read_trigger(data: object) -> AnyTrigger:
    """The trigger of the type that `data` names. Raises InvalidInput, with paths from the trigger down."""
    if isinstance(data, AnyTrigger):
        return data
    if not isinstance(data, dict):
        _refuse_expressions(data, _ANY_EXPRESSION)
        raise InvalidInput("", f"It must be an object, not {shown(data)}.")
    fields = {key: value for key, value in data.items() if str(key).strip().lower() != "type"}
    name = _type_name([value for key, value in data.items() if key not in fields])
    # Conditions and a poll's inputs are evaluated when the job runs. Nothing else is.
    evaluated = ("conditions", "inputs") if name == "Http" else ("conditions",)
    try:
        trigger = _BY_TYPE[name].read({"type": name, **fields})
    except InvalidInput:
        passed_over = {*EXPORT_KEYS, *evaluated, *BaseTrigger.unsupported}
        fixed = {key: value for key, value in fields.items() if str(key).strip().lower() not in passed_over}
        _refuse_expressions(fixed, _ANY_EXPRESSION)
        raise
    return _refuse_arm_expressions(evaluated, trigger)


@judge
def _refuse_arm_expressions(evaluated: tuple[str, ...], trigger: AnyTrigger) -> AnyTrigger:
    if trigger.conditions or isinstance(trigger, HttpTrigger):
        _refuse_expressions(trigger.model_dump(mode="json", include=set(evaluated)), _ARM_EXPRESSION)
    return trigger


def _type_name(written: list[object]) -> str:
    if len(written) > 1:
        raise InvalidInput("type", GIVEN_TWICE)
    value = written[0] if written else None
    key = value.strip().lower() if isinstance(value, str) else value
    if key in (None, "", [], {}):
        return "Recurrence"
    if isinstance(key, str) and key in _TYPES:
        return _TYPES[key]
    _refuse_expressions({"type": value}, _ANY_EXPRESSION)
    if isinstance(key, str) and key.startswith(CONNECTORS):
        raise InvalidInput("type", f"{quoted(value)} is a connector, which cannot run here. Poll with type Http.")
    hint = did_you_mean(key, _BY_TYPE) if isinstance(key, str) else ""
    raise InvalidInput("type", f"{shown(value)} is not a supported trigger.{hint} Use {', '.join(_BY_TYPE)}.")


def _refuse_expressions(value: object, pattern: re.Pattern[str]) -> None:
    remedy = "Write its value here, or convert the template with `tickless import`, which fills in parameters."
    problems = [
        Problem(path, f"{quoted(text)} is an unresolved expression. {remedy}")
        for path, text in strings(value)
        if pattern.search(text)
    ]
    if problems:
        raise InvalidInput(*problems[0], *problems[1:20])


Trigger = Annotated[AnyTrigger, Field(discriminator="type"), BeforeValidator(read_trigger)]
