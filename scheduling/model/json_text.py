"""Reads JSON text, if it has one meaning."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from sys import float_info
from typing import Any, NoReturn

from scheduling.model.errors import InvalidInput, TooLarge, quoted
from scheduling.model.regexes import regex

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
JOB_DEPTH = 64  # a Switch takes four levels, and eight of them can stand in each other

_HOLDERS, _PLAIN = (dict, list), frozenset({str, int, float, bool, type(None)})
_TOO_DEEP = "The JSON is nested more than {} deep. Flatten it."

# A string or comment that never ends is matched too, and left for the parser to report. That keeps the search linear.
_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?'
_COMMENT = regex(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_LAST_COMMA = regex(rf"{_STRING}|[\[{{:,]\s*+,|(,)(?=\s*+[\]}}])", re.DOTALL)


def read_json(body: bytes, limit: int = MAX_BYTES, *, comments: bool = False, depth: int = MAX_DEPTH) -> Any:
    """The value of a JSON text, if it has one meaning and can be written out again.

    `comments` is for what people write: it allows // and /* */, and a comma after the last item.
    """
    if len(body) > limit:
        raise TooLarge("", f"The JSON is larger than the limit of {limit // 1024} KiB. Make it smaller.")
    try:
        try:
            value = _parse(body)
        except json.JSONDecodeError:
            if not comments:
                raise
            value = _parse(without_comments(body))
    except RecursionError:
        raise InvalidInput("", _TOO_DEEP.format(depth)) from None
    except (UnicodeDecodeError, json.JSONDecodeError) as error:
        raise not_json(error) from None
    if body.count(b"{") + body.count(b"[") > depth and is_deeper(value, depth):
        raise InvalidInput("", _TOO_DEEP.format(depth))
    if not body.isascii() or b"\\" in body:
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError as error:
            half = quoted(error.object[error.start])
            raise InvalidInput("", f"The JSON holds {half}, a lone surrogate. Write the whole character.") from None
    return value


def without_comments(body: bytes) -> str:
    """Spaces take the place of comments and trailing commas, so that an error's line and column are the file's."""
    text = body.decode(json.detect_encoding(body))
    for extra in (_COMMENT, _LAST_COMMA):
        text = extra.sub(lambda found: re.sub(r"[^\n]", " ", found[1]) if found[1] else found[0], text)
    return text


def not_json(error: UnicodeDecodeError | json.JSONDecodeError) -> InvalidInput:
    if isinstance(error, UnicodeDecodeError):
        return InvalidInput("", "The JSON is not UTF-8 text. Save it as UTF-8.")
    cause = error.msg.removesuffix(" at")
    return InvalidInput("", f"It is not valid JSON: {cause} at line {error.lineno}, column {error.colno}.")


def is_deeper(value: object, depth: int) -> bool:
    level: Iterable[Any] = [value]
    for _ in range(depth + 1):
        holders = [
            item.values() if isinstance(item, dict) else item
            for item in level
            if type(item) not in _PLAIN and isinstance(item, _HOLDERS)  # isinstance is slow to say no
        ]
        if not holders:
            return False
        level = chain.from_iterable(holders)
    return True


def _parse(text: bytes | str) -> Any:
    return json.loads(
        text, object_pairs_hook=_object, parse_int=_integer, parse_float=_number, parse_constant=_constant
    )


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidInput("", f"The key {quoted(key)} is given twice in one object. Keep one.")
    return value


def _integer(text: str) -> int:
    if len(text) > float_info.max_10_exp:
        _number(text)
    return int(text)


def _number(text: str) -> float:
    if math.isinf(number := float(text)):
        raise InvalidInput("", f"The number {quoted(text)} is too large. Put it in quotes to keep it as text.")
    return number


def _constant(text: str) -> NoReturn:
    raise InvalidInput("", f"{text} is not a JSON number. Use a finite number, or null.")
