""".NET's standard and custom number formats."""

import re
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal, localcontext
from typing import Any

from scheduling.expressions import arguments as an
from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.evaluation import STEP, Evaluation
from scheduling.expressions.formats import MAX_FORMAT
from scheduling.expressions.functions.base import Function
from scheduling.expressions.locales import US, Locale
from scheduling.expressions.values import as_decimal
from scheduling.model.regexes import regex

_STANDARD = regex(r"([A-Za-z])([0-9]*)")
_TOKEN = regex(r"""[Ee][-+]?0+|\\.?|'[^']*'?|"[^"]*"?|.""", re.DOTALL)
_DIGITS = ("0", "#")
_SCALES = {"%": 2, "‰": 3}


def number_format(value: Any) -> str:
    text: str = an.string(value) or "G"
    if len(text) > MAX_FORMAT:
        raise ExpressionError(f"A number format can have at most {MAX_FORMAT} characters.")
    if (match := _STANDARD.fullmatch(text)) and (match[1].upper() not in "BCDEFGNPRX" or int(match[2] or 0) > 99):
        raise ExpressionError("A standard number format is one of B C D E F G N P R X, and then at most 99.")
    return text


def _format_number(evaluation: Evaluation, number: Any, pattern: str, locale: Locale = US) -> str:
    evaluation.spend(10 * STEP * (10 + len(pattern)))
    standard = _STANDARD.fullmatch(pattern)
    # A float's standard formats round its exact binary value. All else rounds as on paper.
    rounding = ROUND_HALF_EVEN if standard and isinstance(number, float) else ROUND_HALF_UP
    with localcontext(Context(prec=2000, rounding=rounding)):
        if not standard:
            return _custom(number, pattern, locale)
        letter, precision = standard[1], int(standard[2]) if standard[2] else None
        if letter in "BbDdXx":
            return _integer(number, letter, precision or 0)
        return _standard(number, letter, precision, locale)


def _integer(number: Any, letter: str, width: int) -> str:
    if not isinstance(number, int):
        raise ExpressionError("The formats B, D and X take only an integer.")
    if letter in "Dd":
        return "-" * (number < 0) + str(abs(number)).zfill(width)
    return format(number % 2**64, "b" if letter == "B" else letter).zfill(width)


def _standard(number: Any, letter: str, precision: int | None, locale: Locale) -> str:
    size, kind = abs(Decimal(number)), letter.upper()
    if kind == "E":
        exponent = (rounded := _significant(size, 1 + (places := 6 if precision is None else precision))).adjusted()
        text = f"{rounded.scaleb(-exponent):.{places}f}{letter}{exponent:+04}"
    elif kind in "GR":
        text = _general(
            number, None if kind == "R" and isinstance(number, float) else precision, "E" if letter.isupper() else "e"
        )
    else:
        text = f"{size * (100 if kind == 'P' else 1):.{2 if precision is None else precision}f}"
        whole, point, fraction = text.partition(".")
        if kind != "F":
            whole = "".join(_grouped(whole, locale))
        text = f"{locale.currency * (kind == 'C')}{whole}{point}{fraction}{'%' * (kind == 'P')}"
    return _signed(number, text, is_zero=not re.search("[1-9]", text))


def _significant(size: Decimal, digits: int) -> Decimal:
    return size.quantize(Decimal(1).scaleb(size.adjusted() + 1 - digits)) if size else Decimal(0)


def _general(number: Any, precision: int | None, letter: str) -> str:
    if not precision and not isinstance(number, float):
        return f"{abs(Decimal(number)) if precision is None else abs(Decimal(number)).normalize():f}"
    size = (_significant(abs(Decimal(number)), precision) if precision else abs(Decimal(repr(number)))).normalize()
    exponent = size.adjusted()
    if -5 < exponent < (precision or 17):
        return f"{size:f}"
    return f"{size.scaleb(-exponent):f}{letter}{exponent:+03}"


def _signed(number: Any, text: str, *, is_zero: bool) -> str:
    """Only a float has a negative zero."""
    return f"-{text}" if text and Decimal(number).is_signed() and (isinstance(number, float) or not is_zero) else text


def _grouped(digits: str, locale: Locale) -> list[str]:
    """Each digit, with the comma that follows it."""
    places = range(len(digits) - 1, -1, -1)
    return [
        digit + "," * (place >= 3 and (place - 3) % locale.group == 0)
        for digit, place in zip(digits, places, strict=True)
    ]


def _custom(number: Any, pattern: str, locale: Locale) -> str:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    positive, negative, zero = [*sections, [], []][:3]
    size = abs(as_decimal(number))
    section = negative if number < 0 and negative else positive
    text, is_zero = _section(size, section, locale)
    if is_zero:
        text, _ = _section(Decimal(0), section := zero or positive, locale)
    return _signed(number, text, is_zero=is_zero) if section is positive else text


def _section(size: Decimal, tokens: list[str], locale: Locale) -> tuple[str, bool]:
    """The text, and whether the number rounds to zero in it."""
    point = tokens.index(".") if "." in tokens else len(tokens)
    before = [index for index in range(point) if tokens[index] in _DIGITS]
    after = [index for index in range(point, len(tokens)) if tokens[index] in _DIGITS]
    commas = [index for index in range(before[0], point) if tokens[index] == ","] if before else []
    thousands = sum(index > before[-1] for index in commas)  # a comma after the last digit divides by 1,000
    size = size.scaleb(sum(_SCALES.get(token, 0) for token in tokens) - 3 * thousands)
    power = next((index for index, token in enumerate(tokens) if token[0] in "Ee" and len(token) > 1), None)
    exponent = 0
    if power is not None and size:
        size = _significant(size, len(before) + len(after))
        exponent = size.adjusted() + 1 - len(before)
    whole, _, fraction = f"{size.scaleb(-exponent):.{len(after)}f}".partition(".")
    is_zero = not (whole + fraction).strip("0")

    whole = whole.lstrip("0").zfill(len("".join(tokens[index] for index in before).lstrip("#" * (power is None))))
    fraction = fraction.rstrip("0").ljust(len("".join(tokens[index] for index in after).rstrip("#")), "0")
    digits = _grouped(whole, locale) if len(commas) > thousands else list(whole)
    written = [_literal(token) for token in tokens] + [""]
    for index in reversed(before[1:]):
        written[index] = digits.pop() if digits else ""
    written[point] = "." * bool(fraction)
    if before or point < len(tokens):
        first = before[0] if before else point
        written[first] = "".join(digits) + written[first]
    for index, digit in zip(after, fraction, strict=False):
        written[index] = digit
    if power is not None:
        token = tokens[power]
        sign = "-" if exponent < 0 else "+" * ("+" in token)
        written[power] = token[0] + sign + str(abs(exponent)).zfill(min(token.count("0"), 10))
    return "".join(written), is_zero


def _literal(token: str) -> str:
    if token[0] in "'\"":
        return token[1:].removesuffix(token[0])
    return token[1:] if token[0] in "\\0#.," else token


FUNCTIONS = {"formatNumber": Function(_format_number, (an.number, number_format, an.locale), optional=1)}
