"""Field types for what users type: numbers, names, lists, times and durations."""

from datetime import datetime, timedelta
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    WithJsonSchema,
    model_serializer,
)
from pydantic.alias_generators import to_camel

from scheduling.model.base import Model, shown
from scheduling.model.dates import ISO_TIME, is_end_of_day, parse_end, parse_instant, parse_time
from scheduling.model.regexes import regex
from scheduling.model.times import format_time

LONGEST = timedelta(days=36_500)

_WHOLE = regex(r"[+-]?[0-9]{1,18}")
_AMOUNT = r"([0-9]{1,15}(?:\.[0-9]{1,9})?)"
_DURATION = regex("P(?=.)(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?=.)(?:#H)?(?:#M)?(?:#S)?)?".replace("#", _AMOUNT))
_TIME_SPAN = regex(r"(?:([0-9]{1,8})\.)?([0-9]{1,8}):([0-5]?[0-9]):([0-5]?[0-9](?:\.[0-9]{1,9})?)")
_SECONDS_IN = (604_800, 86_400, 3_600, 60, 1)

T = TypeVar("T")


# A model that dumps without the fields that are at their defaults. (A docstring would enter the JSON Schema.)
class Terse(Model):
    spelt_out: ClassVar[frozenset[str]] = frozenset()  # fields that are dumped even so

    @model_serializer(mode="wrap")
    def _omit_defaults(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # A return type would replace the model's own JSON Schema.
        data, values = dump(self), self.__dict__
        for name, key, default in _defaults(type(self)):
            if values[name] == default:
                data.pop(key, None)
        return data


@cache
def _defaults(model: type[Terse]) -> list[tuple[str, str, Any]]:
    return [
        (name, field.alias or to_camel(name), field.get_default(call_default_factory=True))
        for name, field in model.model_fields.items()
        if not field.is_required() and name not in model.spelt_out
    ]


def parse_whole(value: object) -> int:
    if type(value) is int:
        return value
    if isinstance(value, str) and _WHOLE.fullmatch(value.strip()):
        return int(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return int(value)
    raise ValueError(f"It must be a whole number, not {shown(value)}.")


def parse_duration(value: object) -> timedelta:
    """An ISO 8601 duration of a fixed length, so not one in months or years, or a .NET TimeSpan."""
    text = format_duration(value) if isinstance(value, timedelta) else value
    if isinstance(text, str) and (span := _TIME_SPAN.fullmatch(text.strip())):
        hours = span[2]
        if int(hours) > 23:
            raise ValueError(f".NET reads the {hours} in {shown(value)} as days. Write PT{hours}H or P{hours}D.")
        text = "P{}DT{}H{}M{}S".format(*span.groups("0"))
    if not isinstance(text, str) or not (match := _DURATION.fullmatch(text.strip().upper())):
        raise ValueError(
            "It must be an ISO 8601 duration such as PT30S, PT5M, PT1H or P2D, or hours, minutes and seconds such as"
            f" 00:05:00, not {shown(value)}."
        )
    years, months, *amounts = map(float, match.groups("0"))
    if years or months:
        raise ValueError(
            f"{shown(value)} is in months or years, which have no fixed length."
            " Use days, such as P30D; minutes come after a T, as in PT1M."
        )
    seconds = sum(amount * unit for amount, unit in zip(amounts, _SECONDS_IN, strict=True))
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"{shown(value)} is too long. Use {format_duration(LONGEST)} or less.")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    minutes, seconds = divmod(duration.seconds, 60)
    hours, minutes = divmod(minutes, 60)
    exact = f"{seconds}.{duration.microseconds:06}".rstrip("0").rstrip(".")
    time = "".join(f"{amount}{unit}" for amount, unit in ((hours, "H"), (minutes, "M"), (exact, "S")) if float(amount))
    if not duration.days:
        return f"PT{time or '0S'}"
    return f"P{duration.days}DT{time}".removesuffix("T")


def as_list(value: object) -> list[Any]:
    """A list, a single value or a comma-separated string as a list, without blanks."""
    items: list[Any] = []
    for item in value if isinstance(value, list | tuple) else (value,):
        if isinstance(item, str):
            items += filter(None, map(str.strip, item.split(",")))
        elif item is not None:
            items.append(item)
    return items


def _absent_if_blank(model: Model | None) -> Model | None:
    if model is not None and all(getattr(model, name) in (None, ()) for name in model.model_fields_set):
        return None
    return model


def _text(pattern: str, example: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "pattern": f"^{pattern}$", "examples": [example]})


_as_text = PlainSerializer(format_time, when_used="json")
_FIXED = "P(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?".replace("#", _AMOUNT)

Whole = Annotated[int, BeforeValidator(parse_whole)]
Instant = Annotated[
    datetime, BeforeValidator(parse_instant), _as_text, WithJsonSchema({"type": "string", "format": "date-time"})
]
WrittenTime = Annotated[datetime, BeforeValidator(parse_time), _as_text, _text(ISO_TIME, "2027-01-31T09:00:00Z")]
EndTime = Annotated[
    datetime,
    BeforeValidator(parse_end),
    PlainSerializer(lambda end: str(end.date()) if is_end_of_day(end) else format_time(end), when_used="json"),
    _text(ISO_TIME, "2027-12-31"),
]
Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, when_used="json"),
    _text(_FIXED, "PT5M"),
]
Several = Annotated[tuple[T, ...], BeforeValidator(as_list), AfterValidator(lambda items: tuple(sorted(set(items))))]
# An object that may be left out. One whose own fields are all blank counts as left out.
Section = Annotated[T | None, AfterValidator(_absent_if_blank)]
