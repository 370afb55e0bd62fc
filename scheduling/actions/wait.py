"""The Wait action."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from scheduling.actions.attempts import Outcome, Result
from scheduling.actions.base import Action, Runtime
from scheduling.expressions.timestamps import add_to_time, parse_timestamp
from scheduling.model.dates import LAST_YEAR
from scheduling.model.errors import InvalidInput
from scheduling.model.fields import Section, Terse, parse_whole
from scheduling.model.readers import choice, read_at, unless_computed
from scheduling.model.times import format_time

TOO_FAR = f"The wait would end after the year {LAST_YEAR}. Shorten it."

read_delay_unit = choice("Second", "Minute", "Hour", "Day", "Week", "Month")


def _read_count(value: Any) -> int:
    if (count := parse_whole(value)) < 0:
        raise ValueError("It cannot be negative.")
    return count


class Delay(Terse):
    count: Annotated[int | str, unless_computed(_read_count)]
    unit: Annotated[str, unless_computed(read_delay_unit)]

    def end(self, start: datetime) -> datetime:
        try:
            end = add_to_time(start, int(self.count), self.unit)
        except ValueError:
            end = None
        if end is None or end.year > LAST_YEAR:
            raise InvalidInput("count", TOO_FAR)
        return end


def _read_delay(value: dict[str, Any]) -> Delay:
    delay = Delay.model_construct(
        count=read_at("count", _read_count, value["count"]), unit=read_at("unit", read_delay_unit, value["unit"])
    )
    delay.end(parse_timestamp("2000-01-01"))  # too long from here is too long from any day that it could run
    return delay


def _read_timestamp(value: Any) -> datetime:
    if not isinstance(value, str):
        raise ValueError("Give a time such as 2027-01-31T09:00:00Z.")
    if (instant := parse_timestamp(value)).year > LAST_YEAR:
        raise ValueError(TOO_FAR)
    return instant


class Until(Terse):
    timestamp: Annotated[str, unless_computed(lambda value: format_time(_read_timestamp(value)))]


class WaitInputs(Terse):
    interval: Section[Delay] = None
    until: Section[Until] = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.interval is None) == (self.until is None):
            raise ValueError("Give either interval: {count, unit} or until: {timestamp}.")
        return self


class WaitAction(Action):
    """Waits for an interval, or until a time."""

    repeats_request = False
    readers = {"interval": _read_delay, "until": lambda at: read_at("timestamp", _read_timestamp, at["timestamp"])}

    type: Literal["Wait"]
    inputs: WaitInputs

    async def perform(self, inputs: Mapping[str, Any], runtime: Runtime) -> Outcome:
        start = runtime.call.evaluation_time
        until = inputs.get("until") or read_at("inputs.interval", inputs["interval"].end, start)
        return Outcome(Result.WAITING, until=max(until, start))
