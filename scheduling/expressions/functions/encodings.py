"""Between text, bytes and JSON."""

import codecs
import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from scheduling.expressions import arguments as an
from scheduling.expressions.binary import OCTETS, Binary, from_base64
from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.evaluation import ITEM, SLOW, STEP, Evaluation, size_of
from scheduling.expressions.functions.base import Compiled, Function
from scheduling.expressions.functions.strings import concat
from scheduling.model.errors import InvalidInput
from scheduling.model.json_text import read_json
from scheduling.model.regexes import regex

_UNRESERVED = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"
_MARKS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE, codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_DATA_URI = regex(r"data:([^,]{0,1000}?)(;base64)?,", re.IGNORECASE)

# What bytes are read from


def content_of(evaluation: Evaluation, value: Any) -> Binary:
    content = evaluation.binary(value) or Binary(
        f"{'text/plain' if isinstance(value, str) else 'application/json'};charset=utf-8",
        evaluation.text(value).encode(),
    )
    evaluation.spend(len(content.data))
    return content


def _in_base64(_: Evaluation, text: str) -> Binary:
    return Binary(OCTETS, from_base64(text))


def in_uri_component(evaluation: Evaluation, text: str) -> Binary:
    evaluation.spend(2 * ITEM * text.count("%"))
    return Binary(OCTETS, unquote_to_bytes(text))


def _in_data_uri(evaluation: Evaluation, text: str) -> Binary:
    if not (start := _DATA_URI.match(text)):
        raise ExpressionError("Expected a data URI, such as data:text/plain;base64,aGk=.")
    content = (_in_base64 if start[2] else in_uri_component)(evaluation, text[start.end() :])
    return Binary(start[1] if start[1].partition(";")[0] else f"text/plain{start[1]}", content.data)


def _octets(evaluation: Evaluation, value: Any) -> Binary:
    return Binary(OCTETS, content_of(evaluation, value).data)


# What they are written as


def _to_base64(evaluation: Evaluation, content: Binary) -> str:
    evaluation.check_size((len(content.data) + 2) // 3 * 4)
    return b64encode(content.data).decode()


def to_envelope(evaluation: Evaluation, content: Binary) -> dict[str, str]:
    return {"$content-type": content.type, "$content": _to_base64(evaluation, content)}


def _to_data_uri(evaluation: Evaluation, content: Binary) -> str:
    return f"data:{content.type};base64,{_to_base64(evaluation, content)}"


def _to_text(evaluation: Evaluation, content: Binary) -> str:
    evaluation.check_size(size_of(text := content.text()))
    return text


def _to_json(evaluation: Evaluation, content: Binary) -> Any:
    return _json(evaluation, _to_text(evaluation, content))


def _conversion(read: Callable[..., Binary], write: Callable[..., Any], takes: an.Reader = an.string) -> Function:
    return Function(lambda evaluation, value: write(evaluation, read(evaluation, value)), (takes,))


def _uri_component(evaluation: Evaluation, *parts: Compiled) -> str:
    # Microsoft's own templates give it several arguments, to be joined.
    data = concat(evaluation, *parts).encode()
    reserved = len(data.translate(None, _UNRESERVED))
    evaluation.check_size(len(data) + 2 * reserved)
    evaluation.spend(len(data) * (2 * SLOW if reserved else 1))
    return quote(data, safe="")


def _trim_mark(evaluation: Evaluation, value: Any) -> Any:
    if not (content := evaluation.binary(value)):
        return "" if value is None else an.string(value).removeprefix("\ufeff")
    evaluation.spend(SLOW * len(content.data))
    mark = next(filter(content.data.startswith, _MARKS), b"")
    return to_envelope(evaluation, content._replace(data=content.data[len(mark) :]))


def _json(evaluation: Evaluation, value: Any) -> Any:
    if value is None:
        return {}
    if content := evaluation.binary(value):
        return _to_json(evaluation, content)
    if not isinstance(value, str):
        return value  # a reply that was JSON has been parsed already
    commas, data = value.count(","), value.encode()
    evaluation.spend(work := SLOW * len(value) + (ITEM + STEP) * (value.count("[") + value.count("{")) + ITEM * commas)
    with suppress(InvalidInput):  # whose message can quote the text
        return read_json(data, len(data))
    if commas or "/" in value:
        # Workflows that build JSON in a loop leave a comma at its end. Finding that is slow, so it is paid for apart.
        evaluation.spend(2 * work + STEP * (value.count('"') + 4 * value.count("/")))
        with suppress(InvalidInput):
            return read_json(data, len(data), comments=True)
    raise ExpressionError(
        "The string must be JSON, nested at most 32 deep, with no repeated key, NaN or half of a surrogate pair."
    )


FUNCTIONS = {
    name: function
    for names, function in {
        "json parse": Function(_json, (an.anything,), weight=0),
        "binary": _conversion(_octets, to_envelope, an.anything),
        "base64 encodeBase64": _conversion(content_of, _to_base64, an.anything),
        "base64ToString decodeBase64": _conversion(_in_base64, _to_text),
        "base64ToBinary": _conversion(_in_base64, to_envelope),
        "base64ToJson": _conversion(_in_base64, _to_json),
        "dataUri": _conversion(content_of, _to_data_uri, an.anything),
        "dataUriToString": _conversion(_in_data_uri, _to_text),
        "dataUriToBinary decodeDataUri": _conversion(_in_data_uri, to_envelope),
        "uriComponent encodeUriComponent": Function(_uri_component, (an.anything,), repeats=True, lazy=True),
        "uriComponentToString decodeUriComponent": _conversion(in_uri_component, _to_text),
        "uriComponentToBinary": _conversion(in_uri_component, to_envelope),
        "trimByteOrderMark": Function(_trim_mark, (an.anything,)),
    }.items()
    for name in names.split()
}
