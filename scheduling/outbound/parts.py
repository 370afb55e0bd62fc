"""Readers of a request's parts. Each checks a constant when a job is saved, and a computed value when it runs.

They raise ValueError, and never quote a value that could be a secret.
"""

import re
import unicodedata
from base64 import b64decode
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlencode

from yarl import URL

from scheduling.model.base import GIVEN_TWICE
from scheduling.model.errors import InvalidInput, quoted
from scheduling.model.readers import compact, read_at, wire_text
from scheduling.model.regexes import regex

URL_PARTS = regex(r"(https?)://(?:([^/?#]*)@)?([^/?#@]+)(/[^?#]*|)(?:\?([^#]*))?(?:#.*)?", re.I | re.DOTALL)
HOST = regex(r"(?:[a-z0-9_-]{1,63}\.)*([a-z0-9_-]{1,63})\.?")
NUMERIC_LABEL = regex(r"\d+|0x[0-9a-f]*")
CONTROL = regex(r"[\x00-\x08\x0a-\x1f\x7f]")
HEADER_NAME = regex(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
STRAY_PERCENT = regex(r"%(?![0-9A-Fa-f]{2})")
FULL_URL = regex(r"https?:|[a-z][a-z0-9+.-]*://|//", re.IGNORECASE)
# Two dots as a part of their own, or a dot or slash in an encoding that only a faulty server reads.
CLIMB = regex(r"(?:^|[/\\])\s*+\.\.[.\s]*+(?:$|[/\\;?#\0])|%c[01]|%[ef]0%80|%u00(?:2[ef]|5c)", re.IGNORECASE)
MOST_DECODINGS = 6
TRANSPORT_HEADERS = frozenset({"host", "transfer-encoding", "connection", "upgrade"})


class Address(NamedTuple):
    url: URL  # without the user and password
    origin: str  # all that errors and logs may say of it
    userinfo: str | None
    root: str | None = None  # the path of a target's baseUrl

    def covers(self, other: "Address") -> bool:
        """Whether credentials for this address may go to the other: the same origin, and below the same target."""
        if self.root is None or other.origin != self.origin:
            return other.origin == self.origin
        return f"{other.url.raw_path}/".startswith(f"{self.root}/") and not _climbs(other.url.raw_path)


def _refuse_controls(url: str) -> None:
    if CONTROL.search(url) or "\t" in url:
        raise ValueError("A URL cannot hold a line break or another control character.")


def read_url(value: Any) -> Address:
    if not isinstance(value, str) or not (parts := URL_PARTS.fullmatch(value.strip())):
        if isinstance(value, str) and value.startswith("["):
            raise ValueError("This is an ARM template's expression. Put in its value, or use `tickless import`.")
        raise ValueError("Give a full URL that starts with https:// or http://.")
    _refuse_controls(parts[0])
    scheme, userinfo, authority, path, query = parts.groups()
    origin = _origin(scheme, authority)
    # Escapes stay as written, since a signature may cover them.
    rest = quote(STRAY_PERCENT.sub("%25", f"{path}?{query}" if query else path), safe="%/?:@!$&'()*+,;=[]")
    return Address(URL(origin + rest, encoded=True), origin, unquote(userinfo) if userinfo else None)


def read_path(value: Any) -> str:
    """A path below a target's baseUrl, with any query, and without its first slash."""
    if not isinstance(value, str) or FULL_URL.match(text := value.strip()):
        raise ValueError("With a target, give a path below its baseUrl, such as /messages, and not a full URL.")
    _refuse_controls(text)
    text = text.partition("#")[0]
    if "\\" in (path := text.partition("?")[0]) or _climbs(path):
        raise ValueError("The path could leave the target's baseUrl. Remove each .. and backslash, encoded or not.")
    return text.removeprefix("/")


def _climbs(path: str) -> bool:
    """Whether a server could read a part of it as `..`. Some decode a path more than once, and in lax ways."""
    for _ in range(MOST_DECODINGS):
        if CLIMB.search(path := unicodedata.normalize("NFKC", path)):
            return True
        if path == (path := unquote(path)):
            return False
    return True


@lru_cache(maxsize=1024)
def _origin(scheme: str, authority: str) -> str:
    with suppress(ValueError):
        url = URL(f"{scheme.lower()}://{authority}")
        host = url.raw_host or ""
        name = HOST.fullmatch(host)
        # A socket would read 127.1 or 0x7f000001 as an address that no reader of the job sees in it.
        if not name or NUMERIC_LABEL.fullmatch(name[1]):
            ip_address(host)
        if url.port and len(host) <= 254 and "%" not in host:
            return str(url.origin())
    raise ValueError(
        "The URL's host or port is not valid. Give a host name or an IP address in its usual form, "
        "and percent-encode any / ? # in a password."
    )


def read_pairs(value: Any) -> list[tuple[str, Any]]:
    if value is None:
        return []
    if not isinstance(value, dict):
        raise ValueError('Give an object of names and values, such as {"name": "value"}.')
    return [(name, item) for name, item in value.items() if item is not None]


def read_header_value(value: Any) -> str:
    text = wire_text(value).strip()
    if CONTROL.search(text):
        raise ValueError("A header cannot hold a line break or another control character.")
    return text


def read_headers(value: Any) -> dict[str, str]:
    headers: dict[str, str] = {}
    seen: set[str] = set()
    for written, item in read_pairs(value):
        name = written.strip()
        if not HEADER_NAME.fullmatch(name):
            # A whole header line typed as a name may hold a secret, so only its first word is quoted.
            start = HEADER_NAME.match(name)
            raise ValueError(
                f"The name that starts with {quoted(start[0] if start else name[:1])} is not valid. "
                "Use letters, digits and hyphens."
            )
        if name.lower() in TRANSPORT_HEADERS:
            raise InvalidInput(name, "This header is managed by the HTTP client and cannot be set. Remove it.")
        if name.lower() in seen:
            raise InvalidInput(name[:80], GIVEN_TWICE)
        seen.add(name.lower())
        if name.lower() != "content-length":  # always counted from the body
            headers[name] = read_at(name[:80], read_header_value, item)
    return headers


def read_queries(value: Any) -> str:
    """The encoded query. A list repeats its name."""
    pairs = [
        (name, wire_text(each))
        for name, item in read_pairs(value)
        for each in (item if isinstance(item, list) else [item])
        if each is not None
    ]
    return urlencode(pairs, quote_via=quote)


class Content(NamedTuple):
    data: bytes
    type: str | None
    fields: dict[str, Any] | None = None  # of an object, which a header may ask to send as a form
    is_text: bool = True  # in UTF-8, unless a header asks for another charset


def read_content(value: Any) -> Content:
    if value is None:
        return Content(b"", None)
    if isinstance(value, str):
        return Content(value.encode(), "text/plain; charset=utf-8")
    if not isinstance(value, dict):
        return Content(compact(value).encode(), "application/json")
    if "$content-type" not in value:
        return Content(compact(value).encode(), "application/json", value)
    # Logic Apps' envelope for bytes, which is also how a binary reply reaches an expression.
    if value.keys() != {"$content-type", "$content"}:
        raise ValueError("Beside $content-type, only $content is supported; $multipart and $formdata are not.")
    try:
        data = b64decode(value["$content"], validate=True)
    except (TypeError, ValueError):
        raise InvalidInput("$content", "Give the bytes as base64.") from None
    return Content(data, read_at("$content-type", read_header_value, value["$content-type"]), is_text=False)
