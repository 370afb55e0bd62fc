"""The parts of a URI, tidied as .NET's Uri tidies them."""

import re
from operator import attrgetter
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from scheduling.expressions import arguments as an
from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.evaluation import STEP
from scheduling.expressions.functions.base import plain
from scheduling.model.regexes import regex

_LONGEST = 65_519
_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443, "ftp": 21}
_ESCAPE = regex("%([0-9A-Fa-f]{2})?")


class Uri(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str
    query: str


def uri(value: Any) -> Uri:
    text = an.string(value).strip()
    try:
        if len(text) > _LONGEST or not (parts := urlsplit(text)).scheme or not (host := parts.hostname):
            raise ValueError
        port = _PORTS.get(parts.scheme, -1) if parts.port is None else parts.port
    except ValueError:
        raise ExpressionError("Expected a URI with a scheme and a host, such as https://example.com/a.") from None
    query = f"?{_escaped(parts.query)}" if "?" in text.partition("#")[0] else ""
    path = _without_dots(_escaped(parts.path.replace("\\", "/")))
    return Uri(parts.scheme, f"[{host}]" if ":" in host else host, port, path, query)


def _escaped(text: str) -> str:
    def tidy(escape: re.Match[str]) -> str:
        if not escape[1]:
            return "%25"
        character = chr(int(escape[1], 16))
        return character if quote(character, safe="") == character else escape[0]

    return quote(_ESCAPE.sub(tidy, text), safe="%!$&'()*+,/:;=?@[]")


def _without_dots(path: str) -> str:
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    return "/" + "/".join(kept + [""] * path.endswith(("/.", "/..")))


FUNCTIONS = {f"uri{part.title()}": plain(attrgetter(part), uri, weight=3 * STEP) for part in Uri._fields}
FUNCTIONS["uriPathAndQuery"] = plain(lambda parts: parts.path + parts.query, uri, weight=3 * STEP)
