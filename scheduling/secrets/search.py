"""Finds the credentials in a JSON value. Masking, restoring and redacting all start from here."""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from scheduling.expressions.inspection import expressions_in, literals_in, pieces_of
from scheduling.model.paths import Path, entries, leaves
from scheduling.model.regexes import regex
from scheduling.secrets.credentials import (
    MASK,
    SEPARATOR,
    Part,
    in_text,
    in_url,
    is_code,
    may_hold_credentials,
    names_credential,
)

ONLY_A_URL = regex(r"\s*+https?://(?:(?!://)[^;\n])*+", re.IGNORECASE)
FILLER = regex(r"\s*+(?:bearer|basic|token|apikey|sharedaccesssignature)?[\s:=&?/]*", re.IGNORECASE)
_VALUE_KEYS = frozenset(("value", "Value"))
_CONTAINERS = (dict, list)


class Holds(Enum):
    """What an action's input holds, which decides where its secrets are looked for."""

    DATA = auto()
    URL = auto()
    NAMES = auto()  # with a value each, as headers are
    AUTHENTICATION = auto()


class Credential(NamedTuple):
    path: Path
    value: Any
    source: bool  # whether an @ in it starts an expression
    part: Part | None = None  # unless it is the whole value at its path

    @property
    def is_secret(self) -> bool:
        """False for `Bearer @{appsetting('x')}`, which only says where a secret is."""
        return any(_is_written(leaf, self.source) for _, leaf in leaves(self.value))


def _is_written(value: Any, source: bool) -> bool:
    if not isinstance(value, str):
        return type(value) in (int, float)
    if not (source and "@" in value and (expressions := expressions_in(value))):
        return value.lower() not in ("", "true", "false")
    written = [piece for piece in pieces_of(value) if isinstance(piece, str)]
    written += [value[literal] for expression in expressions for literal in literals_in(expression)]
    return not all(FILLER.fullmatch(each) for each in written)


def all_in(value: Any, path: Path, *, source: bool) -> Iterator[Credential]:
    """Each part by itself, so that an object keeps its shape and can be edited."""
    return (Credential(where, leaf, source) for where, leaf in leaves(value, path))


def in_data(value: Any, path: Path = (), *, source: bool, name: str = "") -> Iterable[Credential]:
    """In the user's own data, at any depth. `name` is what the value is called."""
    if name and names_credential(name, in_data=True):
        return all_in(value, path, source=source)
    if isinstance(value, str):
        return _in_data_text(value, path, source)
    found: list[Credential] = []
    _look(value, path, source, set(), found)
    return found


def _look(holder: Any, where: Path, source: bool, plain_names: set[str | int], found: list[Credential]) -> None:
    """Records repeat their names, so those that name no credential are noted in `plain_names`."""
    for key, item in entries(holder):
        if key not in plain_names and isinstance(key, str):
            if names_credential(_label(holder) if key in _VALUE_KEYS else key, in_data=True):
                found.extend(all_in(item, (*where, key), source=source))
                continue
            plain_names.update({key} - _VALUE_KEYS)
        if isinstance(item, str):
            if SEPARATOR.search(item):
                found.extend(_in_data_text(item, (*where, key), source))
        elif isinstance(item, _CONTAINERS):
            _look(item, (*where, key), source, plain_names, found)


def _in_data_text(text: str, path: Path, source: bool) -> Iterable[Credential]:
    is_url = bool(ONLY_A_URL.fullmatch(text))
    return _in_string(text, path, source, is_url=is_url) if is_url or may_hold_credentials(text) else ()


def _label(pair: dict[str, Any]) -> str:
    """What the value is called in {"name": "password", "value": "hunter2"}."""
    return next((pair[key] for key in ("name", "Name", "key", "Key") if isinstance(pair.get(key), str)), "")


def in_inputs(
    inputs: dict[str, Any], holds: Mapping[str, Holds], path: Path = (), *, source: bool
) -> Iterator[Credential]:
    """In one step's inputs, as written or, without `source`, as evaluated."""
    for field, value in inputs.items():
        held, where = holds.get(field, Holds.DATA), (*path, field)
        if held is Holds.URL and isinstance(value, str):
            yield from _in_string(value, where, source, is_url=True)
        elif held is Holds.DATA:
            yield from in_data(value, where, source=source)
        elif not isinstance(value, dict):
            yield Credential(where, value, source)
        else:
            for name, item in value.items():
                is_named = (
                    names_credential(name, in_data=is_code(item)) if held is Holds.NAMES else _proves(name, value)
                )
                if is_named or item == MASK:
                    yield Credential((*where, name), item, source)
                elif held is Holds.NAMES:
                    yield from in_data(item, (*where, name), source=source)


def _proves(name: str, authentication: dict[str, Any]) -> bool:
    # Some services take their key as a user name with no password.
    as_key = name == "username" and authentication.get("password") == ""
    return as_key or name.strip().lower() in ("password", "secret", "value")


def _in_string(text: str, path: Path, source: bool, *, is_url: bool) -> Iterator[Credential]:
    """Looks in the text around the expressions, and then in the literals of those that are no part of a find."""
    search, expressions = in_url if is_url else in_text, expressions_in(text) if source and "@" in text else []
    outer = list(text) if expressions else []
    for _, span in expressions:
        outer[span] = "\0" * (span.stop - span.start)
    found = list(search("".join(outer) or text))
    covered = {index for _, start, stop in found for index in range(start, stop)} if expressions else ()
    for span in (span for each in expressions if each.span.start not in covered for span in literals_in(each)):
        found += [(name, span.start + start, span.start + stop) for name, start, stop in search(text[span])]
    for part in sorted(found, key=lambda part: part[1]):
        yield Credential(path, text[part[1] : part[2]], source, part)
