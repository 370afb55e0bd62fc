"""JSON values as Logic Apps sees them: their types, their range and their text."""

import math
from collections.abc import Container, Mapping
from decimal import Decimal
from typing import Any

from pydantic_core import to_json

from scheduling.expressions.context import Unreadable
from scheduling.expressions.errors import ExpressionError
from scheduling.model.regexes import regex

_TYPES = {type(None): "null", bool: "a boolean", int: "an integer", float: "a float", str: "a string", list: "an array"}
_TYPES[Decimal] = "a decimal"  # only while an expression works on it
SCALARS = frozenset(_TYPES) - {list}
_NUMBER = regex(r"([-+]?)([0-9][0-9,]*+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,4})?\s*([-+]?)")


def type_of(value: object) -> str:
    """All that an error may say about a value."""
    return _TYPES.get(type(value), "an object")


def types_named(names: Container[str]) -> frozenset[type]:
    """Of the types of objects, it has only dict."""
    return frozenset(kind for kind, name in (_TYPES | {dict: type_of({})}).items() if name in names)


def is_structure(value: object) -> bool:
    return type(value) not in SCALARS


def is_number(value: object) -> bool:
    return type(value) in (int, float, Decimal)


def read_number(text: str) -> Decimal | None:
    """As .NET reads one: commas anywhere before the point, and the sign at either end."""
    match = _NUMBER.fullmatch(text.strip()) if len(text) < 1000 else None
    if not match or (match[1] and match[4]):
        return None
    return Decimal(f"{match[1] or match[4]}{match[2].replace(',', '')}{match[3] or ''}")


def as_decimal(number: Any) -> Decimal:
    """Of a float, .NET keeps 15 digits."""
    return Decimal(f"{number:.15g}" if isinstance(number, float) else number)


def alike(*values: Any) -> tuple[Any, ...]:
    """Beside a decimal, a float counts as one too."""
    for each in values:
        if type(each) is Decimal:
            return tuple(as_decimal(value) if isinstance(value, float) else value for value in values)
    return values


def as_json(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else value


def readable(value: Any) -> Any:
    if isinstance(value, Unreadable):
        raise ExpressionError(value.reason)
    return value


def in_range(number: int | float) -> int | float:
    if not (-(2**63) <= number < 2**63 if isinstance(number, int) else math.isfinite(number)):
        raise ExpressionError("The number does not fit in 64 bits.")
    return number


def as_text(value: Any) -> str:
    """What `@{...}` and string() make of a value: nothing for null, True and False, compact JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        # In .NET's style: the shortest digits that read back the same, no `.0`, and a capital E.
        return repr(value).removesuffix(".0").upper()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, Decimal):
        return f"{value:f}"
    return json_of(value).decode()


def json_of(value: Any) -> bytes:
    unreadable: list[Unreadable] = []

    def plain(part: Mapping[str, Any] | Unreadable) -> dict[str, Any] | None:
        if isinstance(part, Unreadable):
            unreadable.append(part)
            return None
        return dict(part)

    data = to_json(value, fallback=plain)
    if unreadable:
        raise ExpressionError(unreadable[0].reason)
    return data


def read_verdict(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    text = value.lower() if isinstance(value, str) else None
    if text not in ("true", "false"):
        raise ExpressionError("A condition must give true or false, and starts with @, as in @equals(1, 1).")
    return text == "true"
