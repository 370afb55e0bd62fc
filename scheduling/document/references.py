"""Follows the expressions of a job's clean form to the values that they read, without running it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from scheduling.actions.base import Action, Computed
from scheduling.actions.http import HttpAction
from scheduling.actions.registry import class_of
from scheduling.actions.sending import connection_key
from scheduling.expressions.inspection import expressions_in, function_of, name_given, nodes_in, pieces_of
from scheduling.expressions.syntax import Access, FunctionCall, Literal, Node
from scheduling.model.paths import Path, at, leaves
from scheduling.model.readers import compact
from scheduling.model.regexes import regex
from scheduling.outbound.parts import read_url
from scheduling.secrets.search import Holds

# The keys that lead from what each function returns to a written value: a Compose's inputs, or the payload.
_WAYS = {"actions": ["outputs"], "trigger": ["outputs", "body"], "triggeroutputs": ["body"], "triggerbody": []}
_TRIGGER_READERS = _WAYS.keys() - {"actions"}
_ORIGIN = regex(r"(?:[^/?#]*//)?[^/?#]*")
_LONGEST_URL = 4096
_LONGEST_CHAIN = 60  # of values that are followed from one to the next, within the stack


class Reference(NamedTuple):
    call: FunctionCall
    path: Path  # of what it reads, as far as that is known
    is_written: bool = False  # it reads the value at the path, and not what a step made of it
    is_whole: bool = False  # and gives all of that value


def steps_of(document: dict[str, Any]) -> Iterator[tuple[Path, type[Action]]]:
    """Where each step's inputs stand, and its type."""
    if document["trigger"]["type"] == "Http":
        yield ("trigger", "inputs"), HttpAction
    for path, action in actions_in(document):
        if (kind := class_of(action["type"])).source in action:
            yield (*path, kind.source), kind


def actions_in(holder: dict[str, Any], path: Path = ()) -> Iterator[tuple[Path, dict[str, Any]]]:
    """At every depth."""
    for name, action in holder.get("actions", {}).items():
        yield (where := (*path, "actions", name)), action
        if "actions" in action:
            yield from actions_in(action, where)
        for branch in "else", "default":
            if branch in action:
                yield from actions_in(action[branch], (*where, branch))
        for case in action.get("cases", ()):
            yield from actions_in(action["cases"][case], (*where, "cases", case))


def assignments_in(document: dict[str, Any]) -> Iterator[tuple[str, Path]]:
    """Each variable's name, with where a value for it is written."""
    for path, action in actions_in(document):
        if action["type"].endswith("Variable"):
            many: list[Path] = [("inputs", "variables", n) for n in range(len(action["inputs"].get("variables", ())))]
            for where in many or [("inputs",)]:
                if "value" in at(action, where):
                    yield at(action, where)["name"], (*path, *where, "value")


class References:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document, self._depth = document, 0
        self._read: dict[Path, set[Path]] = {}
        self._resolved: dict[Path, str] = {}
        self._names: dict[int, dict[str, str]] = {}

    @cached_property
    def _actions(self) -> dict[str, Path]:
        return {str(path[-1]).lower(): path for path, _ in actions_in(self._document)}

    @cached_property
    def _assigned(self) -> dict[str, list[Path]]:
        assigned = defaultdict[str, list[Path]](list)
        for name, path in assignments_in(self._document):
            assigned[name.lower()].append(path)
        return assigned

    def sources(self, values: Iterable[Any]) -> set[Path]:
        """The written values that these can come from, directly or through one another."""
        found: set[Path] = set()
        new = self._read_by(list(values))
        while new:
            found |= new
            for path in new - self._read.keys():
                self._read[path] = self._read_by(at(self._document, path)) if is_source(path) else set()
            new = set().union(*(self._read[path] for path in new)) - found
        return found

    def origins(self, step: Path, holds: Mapping[str, Holds]) -> tuple[str, ...]:
        """Where a step sends things. Two computed ones are equal only if all that they are computed from is."""
        inputs, origins = at(self._document, step), []
        for field, held in holds.items():
            if field not in inputs or held is Holds.NAMES:
                continue
            if held is Holds.URL and inputs.keys() & {"target", "host"}:
                origins.append(at_target(inputs.get("target") or connection_key(inputs["host"])))
                continue
            # A client secret goes to the authority, not to the target.
            url = inputs[field].get("authority") if isinstance(inputs[field], dict) else inputs[field]
            if url and (start := _ORIGIN.match(self._resolve(url).strip())):
                origins.append(_clean_origin(start[0]))
        return tuple(origins)

    def _read_by(self, value: Any) -> set[Path]:
        nodes = ((text, expression.node) for text in texts_in(value) for expression in expressions_in(text))
        return {found.path for text, node in nodes for found in self._references(node, text) if found.is_written}

    def _resolve(self, text: str) -> str:
        """The text with each expression replaced: by the text that it is known to give, or else by a digest."""
        if "@" not in text:
            return text
        resolved = ""
        for piece in pieces_of(text):
            if isinstance(piece, str):
                resolved += piece
                continue
            found, rest, done = self._references(piece.node, text), "", piece.span.start
            for reference in found:
                rest += (
                    text[done : reference.call.position] + reference.call.name + _digest(self._value(reference.path))
                )
                done = reference.call.end
            is_known = found and found[0].is_whole and found[0].call.position == piece.node.position
            known = self._value(found[0].path) if is_known else None
            fits = known is not None and len(resolved) + len(known) <= _LONGEST_URL
            resolved += str(known) if fits else _digest(rest + text[done : piece.span.stop])
        return resolved

    def _value(self, path: Path) -> str:
        if path not in self._resolved and self._depth > _LONGEST_CHAIN:
            return self._whole  # so any edit of the job counts as a change
        if path not in self._resolved:
            self._resolved[path] = ""  # a poll may read of its own trigger, and a variable of itself
            self._depth += 1
            value = at(self._document, path)
            resolve = self._resolve if is_source(path) else str
            if not isinstance(value, str):
                parts = [(*where, leaf) for where, leaf in leaves(value)]
                value = [[resolve(each) if isinstance(each, str) else each for each in part] for part in parts]
            self._resolved[path] = resolve(value) if isinstance(value, str) else _digest(compact(value))
            self._depth -= 1
        return self._resolved[path]

    @cached_property
    def _whole(self) -> str:
        return _digest(compact(self._document))

    def _references(self, node: Node, text: str) -> list[Reference]:
        calls: dict[int, list[Reference]] = {}
        for each in nodes_in(node):  # a call with selectors comes before the bare call
            if not isinstance(each, Literal) and each.position not in calls:
                call = each.target if isinstance(each, Access) else each
                made = [Reference(call, path, True) for path in self._made_from(call, text)]
                calls[each.position] = made or list(filter(None, [self._reference(each)]))
        return [reference for references in calls.values() for reference in references]

    def _made_from(self, call: FunctionCall, text: str) -> list[Path]:
        """Every written value that can end up in a variable, an item, or what is worked out from its inputs."""
        function = function_of(call)
        if function == "item":
            return self._lists.get(text, [])
        name = (name_given(call, "variables", "items", "result", "actions", "outputs", "body") or "").lower()
        if function == "variables":
            return self._assigned.get(name, [])
        if (path := self._actions.get(name)) is None:
            return []
        if function == "result":
            return [
                each for inner in self._actions.values() if inner[: len(path)] == path for each in self._given(inner)
            ]
        return [] if at(self._document, path)["type"] == "Compose" else self._given(path)

    def _given(self, path: Path) -> list[Path]:
        """The inputs of an action that calls nothing."""
        action = at(self._document, path)
        kind = class_of(action["type"])
        if action["type"].endswith("Variable"):
            return [each for paths in self._assigned.values() for each in paths if each[: len(path)] == path]
        if not issubclass(kind, Computed) or kind.source not in action:
            return []
        fields = [(field,) for field in kind.readers if field in action[kind.source]] if not kind.is_value else [()]
        return [(*path, kind.source, *field) for field in fields]

    @cached_property
    def _lists(self) -> dict[str, list[Path]]:
        """For each text, the lists from which an item() in it could come."""
        lists = defaultdict[str, list[Path]](list)
        for step, kind in steps_of(self._document):
            loops = [(*step[:end], "foreach") for end in range(2, len(step) - 1) if self._is_foreach(step[:end])]
            own = [(*step, "from")] if kind.per_item and "from" in at(self._document, step) else []
            for text in texts_in(at(self._document, step)):
                lists[text] += loops[-1:] + own
        return lists

    def _is_foreach(self, path: Path) -> bool:
        return self._actions.get(str(path[-1]).lower()) == path and "foreach" in at(self._document, path)

    def _reference(self, node: FunctionCall | Access) -> Reference | None:
        call, selectors = (node.target, node.selectors) if isinstance(node, Access) else (node, ())
        function, document = function_of(call), self._document
        keys: list[Any] = []
        for selector in selectors:
            if not isinstance(selector.key, Literal) or "/" in str(selector.key.value):  # a name, or a path
                break
            keys.append(selector.key.value)
        way = _WAYS.get(function, [])
        on_way = all(str(key).lower() == name for key, name in zip(keys, way, strict=False))
        is_whole = len(way) <= len(keys) == len(selectors)
        keys = ["body", *keys] if function == "body" else keys[len(way) :]
        path: Path
        if name := self._key(document.get("parameters"), name_given(call, "parameters")):
            declaration = document["parameters"][name]
            path = "parameters", name, "value" if "value" in declaration else "defaultValue"
            if path[2] not in declaration:
                return None
            if keys and declaration["type"].startswith("Secure"):
                return Reference(call, path, True)  # it is hidden as one
        elif action := self._actions.get((name_given(call, "actions", "outputs", "body") or "").lower()):
            if "inputs" not in at(document, action):
                return None
            path = *action, "inputs"
            if not (on_way and class_of(at(document, action)["type"]).is_value):
                return Reference(call, path)
        elif function in _TRIGGER_READERS and document["trigger"]["type"] == "Http":
            return Reference(call, ("trigger", "inputs"))
        elif function in _TRIGGER_READERS and on_way and "payload" in document:
            path = ("payload",)
        else:
            return None
        value = at(document, path)
        for written in keys:
            computed = isinstance(value, str) or (isinstance(value, dict) and "@" in "".join(value))
            if computed and is_source(path):
                return Reference(call, path, True)
            if (key := self._key(value, written)) is None:
                return None
            path, value = (*path, key), value[key]
        return Reference(call, path, True, is_whole)

    def _key(self, value: Any, written: Any) -> Any:
        """The key or index that a selector finds, as it would when the job runs."""
        if isinstance(value, list):
            return written if type(written) is int and 0 <= written < len(value) else None
        if not (isinstance(value, dict) and isinstance(written, str)):
            return None
        if id(value) not in self._names:
            self._names[id(value)] = {key.lower(): key for key in reversed(value)}
        return written if written in value else self._names[id(value)].get(written.lower())


@lru_cache(maxsize=64)  # many jobs call the same few hosts
def _clean_origin(written: str) -> str:
    with suppress(ValueError):
        return read_url(written if "//" in written else f"https://{written}").origin
    return written


def at_target(name: str) -> str:
    """What stands for the origin of a step that names a target."""
    return f"\0target {name}"


def texts_in(value: Any) -> set[str]:
    """The strings and keys that may hold an expression."""
    found = leaves(value) if "@" in compact(value) else ()
    return {text for path, leaf in found for text in (*path, leaf) if isinstance(text, str) and "@" in text}


def is_source(path: Path) -> bool:
    """Whether the value at this path of a job is evaluated."""
    return path[0] in ("actions", "trigger")


def _digest(text: str) -> str:
    return f"\0{sha256(text.encode()).hexdigest()}"  # no URL can hold the first character
