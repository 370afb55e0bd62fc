"""Checks a syntax tree against the functions, and turns it into a closure that evaluates it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from scheduling.expressions.arguments import Reader, Unknown
from scheduling.expressions.context import References, Unreadable
from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.evaluation import MISSING, Evaluation
from scheduling.expressions.functions import all_functions, find_function
from scheduling.expressions.functions.base import Compiled, Function
from scheduling.expressions.syntax import Access, FunctionCall, Literal, Node, Selector
from scheduling.expressions.values import readable, type_of
from scheduling.model.errors import did_you_mean, quoted

_CALL_WORK = 200  # a call on small values, in characters
_WAY_TO_TRIGGER_BODY = {"trigger": ("outputs", "body"), "triggerOutputs": ("body",)}  # from any other trigger...()
_NO_XML = "Tickless cannot read or build XML. Ask for JSON, or call a function that converts it."
_REFUSED = {"xml": _NO_XML, "xpath": _NO_XML, "listcallbackurl": "Tickless has no webhook triggers or actions."}


class Argument(NamedTuple):
    part: Any  # its value, or the Compiled that gives it
    position: int | None


class Compiler:
    """Compiles the expressions of one template and collects what they refer to."""

    def __init__(self) -> None:
        self._names: dict[str, set[str]] = {}
        self._reads: set[str] = set()

    @property
    def references(self) -> References:
        fields: dict[str, Any] = {field: frozenset(names) for field, names in self._names.items()}
        fields |= dict.fromkeys(self._reads, True)
        return References(**fields)

    def compile(self, node: Node, place: object) -> Compiled:
        """`place` tells the string that holds the expression from every other string of the template."""
        match node:
            case Literal(value):
                return lambda _: value
            case FunctionCall():
                return self._call(node, place)
            case Access():
                return self._access(node, place)

    def call(self, name: str, arguments: list[Argument]) -> Compiled:
        """A call that is not written in a string, of a function that reads nothing of the run."""
        return _bind(*_function(name, len(arguments), None), arguments, None, None)

    def _part(self, node: Node, place: object) -> Any:
        return node.value if isinstance(node, Literal) else self.compile(node, place)

    def _call(self, call: FunctionCall, place: object, selectors: tuple[Selector, ...] = ()) -> Compiled:
        name, function = _function(call.name, len(call.arguments), call.position)
        if function.names:
            if not isinstance(first := call.arguments[0], Literal):
                raise ExpressionError(f"{name}() takes a name in quotes, not a computed one.", first.position)
            self._names.setdefault(function.names, set()).add(str(first.value))
        elif name in ("item", "action"):
            self._reads.add(name)
        elif name.startswith("trigger"):
            way = _WAY_TO_TRIGGER_BODY.get(name, ())
            ways = {"trigger_body": way, "trigger_outputs": way[:-1]}
            self._reads.update(field for field in ways if _may_follow(selectors, ways[field]))
        arguments = [Argument(self._part(node, place), node.position) for node in call.arguments]
        return _bind(name, function, arguments, call.position, place)

    def _access(self, access: Access, place: object) -> Compiled:
        target = self._call(access.target, place, access.selectors)
        keys = [(selector, self._part(selector.key, place)) for selector in access.selectors]

        def evaluate(evaluation: Evaluation) -> Any:
            value = target(evaluation)
            for selector, key in keys:
                try:
                    if type(value) is dict and type(key) is str and key in value:  # nearly always
                        value = value[key]
                    else:
                        value = _select(evaluation, value, key(evaluation) if callable(key) else key, selector)
                    if type(value) is Unreadable:
                        readable(value)
                except ExpressionError as error:
                    error.locate(selector.position)
                    raise
            return value

        return evaluate


def call_function(name: str, evaluation: Evaluation, *values: Any) -> Any:
    """What a function gives for these values. They count as computed, so no error quotes one."""
    return Compiler().call(name, [Argument(lambda _, value=value: value, None) for value in values])(evaluation)


def _bind(name: str, function: Function, given: list[Argument], position: int | None, place: object) -> Compiled:
    arguments = [
        _argument(argument, function, function.takes[min(index, len(function.takes) - 1)], name)
        for index, argument in enumerate(given)
    ]
    if function.placed:
        arguments.insert(0, lambda evaluation: evaluation.random((place, position)))
    run = _applied(function, arguments)

    def evaluate(evaluation: Evaluation) -> Any:
        try:
            evaluation.spend(_CALL_WORK)
            value = run(evaluation)
            return readable(value) if type(value) is Unreadable else value
        except ExpressionError as error:
            error.locate(position, f"{name}()")
            raise

    return evaluate


def _applied(function: Function, arguments: list[Compiled]) -> Compiled:
    """Most calls have few arguments, and Python passes those several times quicker than a list of them."""
    run = function.run
    match arguments:
        case _ if function.lazy:
            return lambda evaluation: run(evaluation, *arguments)
        case []:
            return run
        case [only]:
            return lambda evaluation: run(evaluation, only(evaluation))
        case [first, second]:
            return lambda evaluation: run(evaluation, first(evaluation), second(evaluation))
    return lambda evaluation: run(evaluation, *[argument(evaluation) for argument in arguments])


def _argument(argument: Argument, function: Function, read: Reader, name: str) -> Compiled:
    part, position = argument
    if not callable(part):
        try:
            constant = read(part)
        except ExpressionError as error:
            reason = error.for_literal if isinstance(error, Unknown) else error.reason
            raise ExpressionError(f"{name}(): {reason}", position) from None
        return lambda _: constant
    weight = 0 if function.lazy else function.weight

    def evaluate(evaluation: Evaluation) -> Any:
        value = part(evaluation)
        try:
            if weight and isinstance(value, str):
                evaluation.spend(weight * len(value))
            return read(value)
        except ExpressionError as error:
            error.locate(position, f"{name}()")
            raise

    return evaluate


def why_no_function(written: str) -> str | None:
    if find_function(written):
        return None
    reason = _REFUSED.get(written.lower())
    hint = f" {reason}" if reason else did_you_mean(written, dict(all_functions()))
    return f"Tickless has no function {quoted(written)}.{hint}"


def _function(written: str, given: int, position: int | None) -> tuple[str, Function]:
    if (found := find_function(written)) is None:
        raise ExpressionError(str(why_no_function(written)), position)
    name, function = found
    most = len(function.takes)
    fewest = most - function.optional
    if given < fewest or (given > most and not function.repeats):
        wanted = f"{fewest} or more" if function.repeats else f"{fewest} to {most}" if fewest < most else f"{most}"
        noun = "argument" if wanted == "1" else "arguments"
        raise ExpressionError(f"{name}() takes {wanted} {noun}, not {given}.", position)
    return name, function


def _may_follow(selectors: tuple[Selector, ...], way: tuple[str, ...]) -> bool:
    """False only if a literal key turns off that way."""
    return all(
        not isinstance(selector.key, Literal) or str(selector.key.value).lower().partition("/")[0] == name
        for selector, name in zip(selectors, way, strict=False)
    )


def _select(evaluation: Evaluation, value: Any, key: Any, selector: Selector) -> Any:
    if value is None:
        found = MISSING
    elif isinstance(value, list) and type(key) is int:
        found = value[key] if 0 <= key < len(value) else MISSING
    elif isinstance(key, str) and isinstance(value, (dict, Mapping)):
        found = evaluation.find(value, key)
        if found is MISSING and "/" in key and isinstance(selector.key, Literal):
            found = _down_path(evaluation, value, key)
    else:
        raise ExpressionError(f"Cannot select {_key_words(key, selector)} from {type_of(value)}.")
    if found is not MISSING:
        return found
    if selector.optional:
        return None
    raise ExpressionError(
        f"Did not find {_key_words(key, selector)} in {type_of(value)}. Put ? before it to get null instead."
    )


def _down_path(evaluation: Evaluation, value: Any, path: str) -> Any:
    """The designer writes ['body/value'] for ['body']['value']."""
    for name in path.split("/"):
        value = evaluation.find(value, name) if isinstance(readable(value), Mapping) else MISSING
    return value


def _key_words(key: Any, selector: Selector) -> str:
    return quoted(key) if isinstance(selector.key, Literal) else f"the computed key ({type_of(key)})"
