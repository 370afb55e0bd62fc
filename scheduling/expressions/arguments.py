"""What each kind of argument accepts. A literal is read when the job is saved, any other when it runs."""

import re
from collections.abc import Callable
from typing import Any
from zoneinfo import ZoneInfo

from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.formats import read_format
from scheduling.expressions.locales import LOCALES, Locale
from scheduling.expressions.timestamps import read_timestamp, read_unit
from scheduling.expressions.values import in_range, read_number, type_of, types_named
from scheduling.model.errors import quoted
from scheduling.schedules.zones import find_zone

Reader = Callable[[Any], Any]


def _one_of(*types: str) -> Reader:
    accepted = {*types, "a decimal"} if "a float" in types else set(types)
    usual = types_named(accepted)

    def read(value: Any) -> Any:
        if type(value) not in usual and type_of(value) not in accepted:
            raise ExpressionError(f"Expected {' or '.join(types)}, not {type_of(value)}.")
        return value

    return read


def _in_string(read: Callable[[str], Any]) -> Reader:
    return lambda value: read(string(value))


boolean = _one_of("a boolean")
integer = _one_of("an integer")
string = _one_of("a string")
array = _one_of("an array")
properties = _one_of("an object")
structure = _one_of("an array", "an object")
sequence = _one_of("a string", "an array")
collection = _one_of("a string", "an array", "an object")
collection_or_null = _one_of("a string", "an array", "an object", "null")
ordered = _one_of("an integer", "a float", "a string")
_numeric = _one_of("an integer", "a float")
timestamp = _in_string(read_timestamp)
unit = _in_string(read_unit)


def anything(value: Any) -> Any:
    return value


def number(value: Any) -> int | float:
    return in_range(_numeric(value))


def divisor(value: Any) -> int | float:
    if value == 0:
        raise ExpressionError("Cannot divide by zero.")
    return number(value)


def whole(value: Any) -> int:
    """A whole number, however it is written."""
    if isinstance(ordered(value), str):
        # Unlike .NET, this does not take 1,5 for fifteen.
        value = None if re.search(r",(?![0-9]{3}\b)", value[:1000]) else read_number(value)
    if value is None or in_range(value) != int(value):
        raise ExpressionError("Expected a whole number.")
    return int(in_range(int(value)))


def count(value: Any) -> Any:
    if integer(value) < 0:
        raise ExpressionError("The number cannot be negative.")
    return value


def date_format(value: Any) -> Any:
    read_format(string(value))
    return value


def sought(value: Any) -> Any:
    if string(value) == "":
        raise ExpressionError("The text to replace cannot be empty.")
    return value


def locale(value: Any) -> Locale:
    language, dash, region = string(value).strip().partition("-")
    if found := LOCALES.get(language.lower() + dash + region.upper()):
        return found
    known = f"The only locales are {', '.join(LOCALES)}."
    raise Unknown(known, f"Tickless has no locale {quoted(value)}. {known}")


def zone(value: Any) -> ZoneInfo:
    name = string(value)
    try:
        return find_zone(name)
    except ValueError as error:
        expected = "Expected a Windows or IANA time zone, such as Central Standard Time or Europe/Oslo."
        raise Unknown(expected, str(error)) from None


class Unknown(ExpressionError):
    def __init__(self, reason: str, for_literal: str) -> None:
        super().__init__(reason)
        self.for_literal = for_literal  # quotes the name, so is not for computed ones


def guid_format(value: Any) -> str:
    letter: str = string(value).upper() or "D"
    if letter not in ("N", "D", "B", "P", "X"):
        raise ExpressionError("Expected N, D, B, P or X.")
    return letter


def setting_name(value: Any) -> Any:
    if not re.fullmatch(r"TICKLESS_SECRET_[\w.:-]{1,200}", string(value), re.ASCII):
        raise ExpressionError("A job can read only settings named like TICKLESS_SECRET_name.")
    return value
