"""Lengths of time, written as .NET's TimeSpan writes them, and held as ticks of 100 nanoseconds."""

import re
from typing import Any

from scheduling.expressions import arguments as an
from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.evaluation import STEP
from scheduling.expressions.formats import MAX_FORMAT
from scheduling.expressions.functions.base import Function, plain
from scheduling.expressions.timestamps import Timestamp, ticks
from scheduling.model.regexes import regex

_SECOND = 10_000_000
_SPAN = regex(
    r"(-)?(?:(\d{1,7})|(?:(\d{1,7})(?:\.|:(?=\d+:\d+:)))?([01]?\d|2[0-3]):([0-5]?\d)(?::([0-5]?\d)(?:\.(\d{1,7}))?)?)",
    re.ASCII,
)
_PIECE = regex(
    r"""%?(d{1,8}(?!d)|hh?(?!h)|mm?(?!m)|ss?(?!s)|f{1,7}(?!f)|F{1,7}(?!F))|\\(.)|'([^']*)'|"([^"]*)\"""", re.DOTALL
)
_STANDARD = ("", "c", "t", "T", "g", "G")


def timespan(value: Any) -> int:
    if not (match := _SPAN.fullmatch(an.string(value).strip())):
        raise ExpressionError("Expected a time span such as 1.02:30:00, for a day and two and a half hours.")
    alone, days, hours, minutes, seconds = (int(digits or 0) for digits in match.group(2, 3, 4, 5, 6))
    seconds += (((alone + days) * 24 + hours) * 60 + minutes) * 60
    return (seconds * _SECOND + int((match[7] or "").ljust(7, "0"))) * (-1 if match[1] else 1)


def timespan_format(value: Any) -> str:
    text: str = an.string(value)
    if text not in _STANDARD and (not 1 < len(text) <= MAX_FORMAT or _PIECE.sub("", text)):
        raise ExpressionError(
            r"Expected c, g, G or a custom format of d, h, m, s, f and F, with \ before other characters, as in hh\:mm."
        )
    return text


def _write(span: int, pattern: str = "c", *_: object) -> str:
    seconds, rest = divmod(abs(span), _SECOND)
    days, hour, minute, second = seconds // 86_400, seconds // 3600 % 24, seconds // 60 % 60, seconds % 60
    sign, clock, fraction = "-" * (span < 0), f"{minute:02}:{second:02}", f"{rest:07}"

    def piece(match: re.Match[str]) -> str:
        if not (run := match[1]):
            return match[2] or match[3] or match[4] or ""
        if run[0] in "fF":
            return fraction[: len(run)].rstrip("0" if run[0] == "F" else "")
        return str({"d": days, "h": hour, "m": minute, "s": second}[run[0]]).zfill(len(run))

    if pattern == "G":
        return f"{sign}{days}:{hour:02}:{clock}.{fraction}"
    if pattern == "g":
        return f"{sign}{f'{days}:' * bool(days)}{hour}:{clock}{f'.{fraction}'.rstrip('0') * bool(rest)}"
    if pattern in _STANDARD:
        return f"{sign}{f'{days}.' * bool(days)}{hour:02}:{clock}{f'.{fraction}' * bool(rest)}"
    return _PIECE.sub(piece, pattern)


def _difference(start: Timestamp, end: Timestamp) -> str:
    return _write(ticks(end) - ticks(start))


FUNCTIONS: dict[str, Function] = {
    "dateDifference": plain(_difference, an.timestamp, an.timestamp, weight=STEP),
    "formatTimeSpan": plain(_write, timespan, timespan_format, an.locale, optional=1, weight=10 * STEP),
}
