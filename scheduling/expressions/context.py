"""What expressions can read, and which of it a template does read."""

from collections.abc import Callable, Mapping
from dataclasses import field
from datetime import datetime
from typing import Any, NamedTuple

from scheduling.model.classes import dataclass

MAX_RESULT = 10 * 1024 * 1024


class Spelling(NamedTuple):
    """An object's keys by their lower case. It holds the object too, so that no other can take its id."""

    properties: Mapping[str, Any]
    keys: dict[str, str]
    work: int


class Repeated(list[Any]):
    """An action as it is seen from outside its Foreach: one entry for each item."""


class Unreadable:
    """Stands for a value that was not kept. Only an expression that needs it fails, with `reason`."""

    __slots__ = ("reason",)

    def __init__(self, reason: str) -> None:
        self.reason = reason


_NO_ITEM = Unreadable("There is an item only inside a Foreach, Select, Query or Table.")
_NO_ACTION = Unreadable("There is a current action only in the condition of an Until.")


@dataclass(frozen=True, slots=True, repr=False)  # a repr would show secrets
class Context:
    """Its mappings may be lazy: an expression takes from them only the names that it gives."""

    now: datetime
    seed: str  # of guid() and rand(); two templates need different seeds to be sure of different values
    trigger: Mapping[str, Any]
    actions: Mapping[str, Mapping[str, Any]]
    parameters: Mapping[str, Any]
    workflow: Mapping[str, Any]
    setting: Callable[[str], str]  # raises KeyError for one that is not set
    variables: Mapping[str, Any] = field(default_factory=dict)
    items: Mapping[str, Any] = field(default_factory=dict)  # of each Foreach around the action, by its name
    indexes: Mapping[str, int] = field(default_factory=dict)  # of each loop around it, from 0
    results: Mapping[str, list[Any]] = field(default_factory=dict)  # of each finished scope or loop
    item: Any = _NO_ITEM  # of the innermost loop
    action: Any = _NO_ACTION
    limit: int = MAX_RESULT  # in bytes, of a value. The work allowed grows with it.
    # Of the last few large objects that were searched. Contexts that share it spare a loop from listing them again.
    spellings: dict[int, Spelling] = field(default_factory=dict)


class References(NamedTuple):
    """Each set has the names that are given to the functions which read that field of Context."""

    actions: frozenset[str] = frozenset()
    parameters: frozenset[str] = frozenset()
    settings: frozenset[str] = frozenset()
    trigger_body: bool = False
    trigger_outputs: bool = False  # any of them, the body included
    variables: frozenset[str] = frozenset()
    items: frozenset[str] = frozenset()
    indexes: frozenset[str] = frozenset()
    results: frozenset[str] = frozenset()
    item: bool = False
    action: bool = False
