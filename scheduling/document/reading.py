"""Reads a job as a user sent it, and judges the whole of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field
from pydantic_core import to_json

from scheduling.actions.attempts import TRIGGER
from scheduling.actions.registry import WrittenAction
from scheduling.document.checks import check_actions
from scheduling.document.definition import Definition
from scheduling.document.envelopes import READ_ONLY, by_key, unwrap
from scheduling.document.kept_secrets import check_restored, restore
from scheduling.document.outline import MAX_ACTIONS
from scheduling.model.errors import InvalidInput, Problem, TooLarge
from scheduling.model.json_text import MAX_BYTES
from scheduling.model.readers import choice, read_at
from scheduling.model.regexes import regex
from scheduling.schedules.triggers import Trigger
from scheduling.secrets.credentials import MASK

QUOTED_URL = regex(r"'[^' ]*https?://[^']*'", re.IGNORECASE)

State = Literal["Active", "Paused"]
read_state = choice("Active", "Paused", "Completed", "Unreadable")


class JobDocument(Definition):
    """When a job runs, and what it does."""

    trigger: Trigger
    actions: Annotated[dict[str, WrittenAction], Field(min_length=1, max_length=MAX_ACTIONS)]
    state: Literal["Active", "Paused", "Completed"] | None = None


class Document(NamedTuple):
    definition: Definition
    state: State | None  # None keeps an existing job's state


def read_document(
    data: Any, *, need_actions: bool = True, stored: Definition | None = None, kept_secrets: bool = True
) -> Document:
    """A job as a user sent it. `stored` is the job that it replaces, whose secrets *** stands for.

    Without `kept_secrets`, *** is text like any other.
    """
    with without_urls():
        return _read_document(data, need_actions, stored, kept_secrets)


@contextmanager
def without_urls() -> Iterator[None]:
    """A URL put in the wrong field is quoted like any wrong value, and may hold a signature."""
    try:
        yield
    except InvalidInput as error:
        first, *more = (Problem(target, QUOTED_URL.sub("this URL", message)) for target, message in error.problems)
        raise type(error)(*first, *more) from None


def _read_document(data: Any, need_actions: bool, stored: Definition | None, kept_secrets: bool) -> Document:
    entries = by_key(data)
    _check_size(data, stored)
    entries = unwrap(entries)
    state = read_at("state", read_state, entries.pop("state")) if "state" in entries else None
    definition = Definition.read(entries)
    if need_actions and not definition.actions:
        raise InvalidInput("actions", "A job needs at least one action.")
    if definition.payload is not None and TRIGGER in definition.steps:
        raise InvalidInput(
            "payload", "With an Http trigger, triggerBody() is the reply to the poll. Put the data in a parameter."
        )
    restored = []
    if kept_secrets and MASK.encode() in definition.encode():
        document = definition.dump()
        if restored := restore(document, stored):
            definition = Definition.read(document)
    check_actions(definition)
    if restored and stored:
        check_restored(restored, definition, stored)
        if len(definition.encode()) > max(MAX_BYTES, len(stored.encode())):
            raise _too_large()
    return Document(definition, state if state in ("Active", "Paused") else None)


def _check_size(data: dict[str, Any], stored: Definition | None) -> None:
    size = _size({key: value for key, value in data.items() if key.strip().lower() not in {*READ_ONLY, "state"}})
    # Clean spellings and *** can make a job at the limit read back a little larger than it was sent.
    if size > MAX_BYTES and not (stored and size <= _size(stored.masked())):
        raise _too_large()


def _size(document: dict[str, Any]) -> int:
    return len(to_json(document))


def _too_large() -> TooLarge:
    return TooLarge("", f"The job is larger than the limit of {MAX_BYTES // 1024} KiB. Send links in place of data.")
