"""What the expressions in a string say, without evaluating them."""

from collections.abc import Iterator

from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.functions import functions_taking_names
from scheduling.expressions.syntax import Access, Expression, FunctionCall, Literal, Node, parse_string

_ALIASES = {"actionbody": "body", "actionoutputs": "outputs"}
_FORM_READERS = ("formdatavalue", "formdatamultivalues", "multipartbody")


def pieces_of(text: str) -> list[str | Expression]:
    """Text that does not parse is one plain piece. Compiling it says what is wrong."""
    try:
        return parse_string(text)
    except ExpressionError:
        return [text]


def expressions_in(text: str) -> list[Expression]:
    return [piece for piece in pieces_of(text) if not isinstance(piece, str)]


def function_of(call: FunctionCall) -> str:
    """In lower case, and by one name where it has two."""
    return _ALIASES.get(call.name.lower(), call.name.lower())


def name_given(node: Node, *functions: str) -> str | None:
    """The x of parameters('x'), if the node is such a call of one of these functions."""
    match node:
        case FunctionCall(_, (Literal(str(name)),)) if function_of(node) in functions:
            return name
    return None


def nodes_in(node: Node) -> Iterator[Node]:
    """The node and all within it, except the literals that only name something: an action, a key or the like."""
    yield node
    if isinstance(node, Access):
        for inner in node.target, *(each.key for each in node.selectors if not isinstance(each.key, Literal)):
            yield from nodes_in(inner)
    elif isinstance(node, FunctionCall) and name_given(node, *functions_taking_names()) is None:
        for argument in _arguments(node):
            yield from nodes_in(argument)


def _arguments(call: FunctionCall) -> tuple[Node, ...]:
    """A function that reads a form is taken to call outputs() or triggerOutputs() for it."""
    function, inside = function_of(call), call.position + 1
    if function in _FORM_READERS and call.arguments:
        return FunctionCall("outputs", call.arguments[:1], inside, inside), *call.arguments[1:]
    if function.removeprefix("trigger") in _FORM_READERS:
        return FunctionCall("triggerOutputs", (), inside, inside), *call.arguments
    return call.arguments


def calls_in(text: str, function: str) -> Iterator[tuple[str, slice]]:
    """Each name that the text gives to the function, and where that call stands."""
    for node in (node for each in expressions_in(text) for node in nodes_in(each.node)):
        if isinstance(node, FunctionCall) and (name := name_given(node, function)) is not None:
            yield name, slice(node.position, node.end)


def keys_in(text: str) -> Iterator[str]:
    """The names of the properties that the text picks."""
    for node in (node for each in expressions_in(text) for node in nodes_in(each.node)):
        for selector in node.selectors if isinstance(node, Access) else ():
            if isinstance(selector.key, Literal) and isinstance(selector.key.value, str):
                yield selector.key.value


def literals_in(expression: Expression) -> Iterator[slice]:
    """Where the text between each pair of quotes stands."""
    for node in nodes_in(expression.node):
        if isinstance(node, Literal) and isinstance(node.value, str):
            yield slice(node.position + 1, node.position + 1 + len(node.value) + node.value.count("'"))


def whole_parameter(value: object) -> str | None:
    """The name, if the value is nothing but @parameters('name')."""
    pieces = [piece for piece in pieces_of(value.strip()) if piece] if isinstance(value, str) else []
    return name_given(pieces[0].node, "parameters") if len(pieces) == 1 and not isinstance(pieces[0], str) else None
