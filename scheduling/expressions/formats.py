""".NET's standard and custom date formats, in English."""

import re
from collections.abc import Callable
from functools import lru_cache

from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.locales import US, Locale
from scheduling.expressions.timestamps import Timestamp
from scheduling.model.dates import MONTH_NAMES, WEEKDAY_NAMES
from scheduling.model.regexes import regex

MAX_FORMAT = 200

# A specifier's letter and how often it is repeated, or plain text and 0.
Format = tuple[tuple[str, int], ...]

_STANDARD = {
    letter: custom
    for letters, custom in {
        "d": "{short}",
        "D": "{long}",
        "f": "{long} {hour}:mm{half}",
        "FU": "{long} {hour}:mm:ss{half}",
        "g": "{short} {hour}:mm{half}",
        "G": "{short} {hour}:mm:ss{half}",
        "mM": "{day}",
        "oO": "yyyy-MM-ddTHH:mm:ss.fffffffK",
        "rR": "ddd, dd MMM yyyy HH:mm:ss 'GMT'",
        "s": "yyyy-MM-ddTHH:mm:ss",
        "t": "{hour}:mm{half}",
        "T": "{hour}:mm:ss{half}",
        "u": "yyyy-MM-dd HH:mm:ssZ",
        "yY": "MMMM yyyy",
    }.items()
    for letter in letters
}
_PIECE = regex(
    r"""(?P<run>K|([dfFghHmMstyz])\2*)
      | %(?P<single>[^%'"\\])
      | \\(?P<escaped>.)
      | (?P<quoted>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")
      | (?P<broken>[%'"\\])
      | (?P<plain>.)""",
    re.VERBOSE | re.DOTALL,
)


def _padded(number: int, count: int) -> str:
    return str(number).zfill(min(count, 2))


def _number_or_name(number: int, name: str, count: int) -> str:
    return _padded(number, count) if count < 3 else name[:3] if count == 3 else name


def _fraction(stamp: Timestamp, count: int) -> str:
    return f"{stamp.time.microsecond:06}{stamp.tick}"[:count]


_SPECIFIERS: dict[str, Callable[[Timestamp, int], str]] = {
    "d": lambda stamp, count: _number_or_name(stamp.time.day, WEEKDAY_NAMES[stamp.time.weekday()], count),
    "f": _fraction,
    "F": lambda stamp, count: _fraction(stamp, count).rstrip("0"),
    "g": lambda stamp, count: "AD",
    "h": lambda stamp, count: _padded(stamp.time.hour % 12 or 12, count),
    "H": lambda stamp, count: _padded(stamp.time.hour, count),
    "K": lambda stamp, count: stamp.suffix,
    "m": lambda stamp, count: _padded(stamp.time.minute, count),
    "M": lambda stamp, count: _number_or_name(stamp.time.month, MONTH_NAMES[stamp.time.month - 1], count),
    "s": lambda stamp, count: _padded(stamp.time.second, count),
    "t": lambda stamp, count: ("AM" if stamp.time.hour < 12 else "PM")[:count],
    "y": lambda stamp, count: str(stamp.time.year % 100 if count < 3 else stamp.time.year).zfill(count),
    # The offset of the machine, not of the timestamp: Logic Apps runs in UTC.
    "z": lambda stamp, count: ("+0", "+00", "+00:00")[min(count, 3) - 1],
}


@lru_cache(maxsize=128)
def read_format(text: str, locale: Locale = US) -> Format:
    if len(text) > MAX_FORMAT:
        raise ExpressionError(f"A date format can have at most {MAX_FORMAT} characters.")
    if len(text) < 2:
        if (text or "G") not in _STANDARD:
            raise ExpressionError(
                f"A date format of one letter must be one of {' '.join(_STANDARD)}. "
                "For a custom specifier alone, put % before it, as in %H."
            )
        hour, half = ("h", " tt") if locale.has_halves else ("HH", "")
        day = "d MMMM" if locale.day_first else "MMMM d"
        text = _STANDARD[text or "G"].format(
            short=locale.short_date, long=locale.long_date, hour=hour, half=half, day=day
        )
    separator = "/" if "/" in locale.short_date else "-"
    return tuple((separator, 0) if match[0] == "/" else _piece(match) for match in _PIECE.finditer(text))


def _piece(match: re.Match[str]) -> tuple[str, int]:
    if run := match["run"]:
        if run[0] in "fF" and len(run) > 7:
            raise ExpressionError("A date format can show at most seven fractional digits.")
        return run[0], len(run)
    if single := match["single"]:
        return single, int(single in _SPECIFIERS)
    if quoted := match["quoted"]:
        return re.sub(r"(?s)\\(.)", r"\1", quoted[1:-1]), 0
    if match["broken"]:
        raise ExpressionError("The date format has an unclosed quote, or a % or \\ that applies to nothing.")
    return match["escaped"] or match["plain"], 0


ROUND_TRIP = read_format("o")


def write_timestamp(stamp: Timestamp, pieces: Format = ROUND_TRIP) -> str:
    text = ""
    for letters, count in pieces:
        written = _SPECIFIERS[letters](stamp, count) if count else letters
        # A fraction of zero under F takes its decimal point with it.
        text = text.removesuffix(".") if letters == "F" and not written else text + written
    return text
