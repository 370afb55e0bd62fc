"""Takes secrets out of text that a target wrote. Pure."""

import html
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from string import ascii_lowercase, ascii_uppercase
from typing import Any
from urllib.parse import quote, unquote

from scheduling.model.regexes import regex
from scheduling.secrets.credentials import MASK

# Any run of this many characters of a secret goes, so one that is cut off or partly changed goes too.
WINDOW = 12
LOOK_AHEAD = 30 * WINDOW  # room for a window whose every character is escaped twice
SHORTEST_WITHIN_WORDS = 4
SHORTEST_IN_DATA = 8
# Letter case, + for a space and base64's URL alphabet all disappear in this folding.
FOLD = str.maketrans(ascii_uppercase + "+-_", ascii_lowercase + "  /")
ESCAPE = regex(r"""(?:%[0-9A-Fa-f]{2})+|(?:\\u[0-9A-Fa-f]{4})+|\\["'\\/bfnrt]|&#?\w{2,8};""")
SCHEME = regex(r"(?:bearer|basic|token|apikey|sharedaccesssignature)\s+", re.IGNORECASE)

Origins = list[tuple[int, int]]  # for each character, the part of the first text that it stands for


def redact(text: str, secrets: Iterable[Any], limit: int) -> str:
    """The first `limit` characters, with *** for each secret that starts among them, however it is escaped.

    If that is not all of the text, the last of them is an ellipsis.
    """
    text = text[: limit + LOOK_AHEAD]
    forms = {form for secret in secrets for piece in _pieces(secret) for form in _forms(piece)}
    views = list(_views(text))
    windows = {window for view, _ in views for window in _windows(view)}
    leaked = windows.intersection(window for form in forms for window in _windows(form))
    short = [form for form in forms if len(form) < WINDOW and form.strip()]
    hidden = bytearray(len(text))
    for view, origins in views:
        for start, end in _matches(view, leaked, short):
            first, last = origins[start][0], origins[end - 1][1]
            hidden[first:last] = b"\1" * (last - first)
    runs = re.finditer(rb"\x00+|\x01+", hidden[:limit])
    shown = "".join(MASK if run[0][0] else text[run.start() : run.end()] for run in runs)
    return shown[: limit - 1] + "…" if max(len(text), len(shown)) > limit else shown


def without_echoes(value: Any, secrets: Iterable[Any]) -> Any:
    """This JSON with *** for each secret, or None if it holds none.

    It is data that may be sent on, so only a whole secret goes, and a short one only where it is the whole string.
    """
    pieces = {piece for secret in secrets for piece in _pieces(secret) if piece}
    forms = pieces | {form for each in pieces for form in (quote(each, safe=""), b64encode(each.encode()).decode())}
    text = json.dumps(value)
    found = sorted((form for form in forms if json.dumps(form)[1:-1] in text), key=len, reverse=True)

    def clean(item: Any) -> Any:
        if isinstance(item, dict):
            return {clean(key): clean(each) for key, each in item.items()}
        if isinstance(item, list):
            return [clean(each) for each in item]
        for form in found if isinstance(item, str) else ():
            item = item.replace(form, MASK) if len(form) >= SHORTEST_IN_DATA or item == form else item
        return item

    return cleaned if found and (cleaned := clean(value)) != value else None


def _pieces(secret: Any) -> Iterator[str]:
    """A secret, and the parts of it that a target may echo alone."""
    if isinstance(secret, dict | list):
        for item in secret.values() if isinstance(secret, dict) else secret:
            yield from _pieces(item)
    elif secret is not None and not isinstance(secret, bool):
        text = str(secret).strip()
        scheme = SCHEME.match(text)
        text = text[scheme.end() :] if scheme else text
        if scheme and scheme[0].lower().startswith("basic"):
            with suppress(ValueError):
                yield from b64decode(text).decode().split(":", 1)[1:]
        yield text
        yield unquote(text)
        yield from (part for part in re.split(r"[\s:;&=]", text) if len(part) >= 6)


def _forms(piece: str) -> Iterator[str]:
    yield piece.translate(FOLD)
    data = piece.encode(errors="replace")
    yield b64encode(data).decode().rstrip("=").translate(FOLD)
    # Within longer base64 it has one of three alignments, and its end characters depend on its neighbours.
    for shift in range(3):
        inner = b64encode(bytes(shift) + data).decode()[(0, 2, 3)[shift] : (shift + len(data)) * 4 // 3]
        if len(inner) >= SHORTEST_WITHIN_WORDS:
            yield inner.translate(FOLD)


def _views(text: str) -> Iterator[tuple[str, Origins]]:
    """The text as it stands, and with one and two layers of escapes undone."""
    origins = [(index, index + 1) for index in range(len(text))]
    yield text.translate(FOLD), origins
    for _ in range(2):
        if ESCAPE.search(text):
            text, origins = _unescaped(text, origins)
            yield text.translate(FOLD), origins


def _windows(text: str) -> Iterator[str]:
    return (text[start : start + WINDOW] for start in range(len(text) - WINDOW + 1))


def _matches(text: str, leaked: set[str], short: list[str]) -> Iterator[tuple[int, int]]:
    for start, window in enumerate(_windows(text) if leaked else ()):
        if window in leaked:
            yield start, start + WINDOW
    for form in short:
        start = text.find(form)
        while start >= 0:
            end = start + len(form)
            within_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
            if len(form) >= SHORTEST_WITHIN_WORDS or not within_word:
                yield start, end
            start = text.find(form, start + 1)


def _unescaped(text: str, origins: Origins) -> tuple[str, Origins]:
    pieces: list[str] = []
    new_origins: Origins = []
    done = 0
    for match in ESCAPE.finditer(text):
        plain = _plain(match[0])
        pieces += [text[done : match.start()], plain]
        new_origins += origins[done : match.start()]
        new_origins += [(origins[match.start()][0], origins[match.end() - 1][1])] * len(plain)
        done = match.end()
    return "".join(pieces) + text[done:], new_origins + origins[done:]


def _plain(escape: str) -> str:
    if escape[0] == "%":
        return unquote(escape)
    if escape[0] == "&":
        return html.unescape(escape)
    return "'" if escape == "\\'" else str(json.loads(f'"{escape}"'))
