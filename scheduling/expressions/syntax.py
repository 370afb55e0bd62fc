"""Text to syntax trees. It knows no function, so it also reads the expressions of ARM templates."""

import re
from dataclasses import field
from typing import Any, NamedTuple

from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.values import in_range
from scheduling.model.classes import dataclass
from scheduling.model.regexes import regex

MAX_LENGTH = 8192
MAX_DEPTH = 32


@dataclass(slots=True)
class Literal:
    value: str | int | float | bool | None
    position: int


@dataclass(slots=True)
class FunctionCall:
    name: str  # as written
    arguments: tuple["Node", ...]
    position: int
    end: int = field(default=0, compare=False)


@dataclass(slots=True)
class Selector:
    """`.key` or `[key]`; optional after a `?`."""

    key: "Node"
    optional: bool
    position: int


@dataclass(slots=True)
class Access:
    target: FunctionCall
    selectors: tuple[Selector, ...]
    position: int
    end: int = field(default=0, compare=False)


Node = Literal | FunctionCall | Access


class Expression(NamedTuple):
    node: Node
    span: slice  # in its string, with the @ or @{ } around it


_TOKEN = regex(
    r"""\s*+(?:
        (?P<name>(?:[^\W\d]|\$)[\w$#-]*+)
      | (?P<string>'[^']*+(?:''[^']*+)*+')
      | (?P<number>[-+]?(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)
      | (?P<mark>.|\Z)
    )""",
    re.VERBOSE | re.DOTALL,
)
_WORDS = {"true": True, "false": False, "null": None}
_NOT_A_VALUE = {
    "'": "This string has no closing quote. Inside a string, write a quote twice.",
    '"': "Put strings in single quotes.",
    "@": "Leave out @ inside an expression.",
    "[": "Write an array as json('[1, 2]').",
    "{": "Write an object as json('{\"key\": 1}').",
}
_PLAIN_AT = regex(r"@(?!\s*+(?:[\w$]++\s*+\(|'))")


def parse_expression(text: str, start: int = 0) -> Node:
    """The one expression that fills `text` from `start`, without any @ or brackets around it."""
    parser = _Parser(text, start)
    node = parser.expression(1)
    parser.require("", "The expression should end here. To mix expressions and text, write @{...}.")
    return node


def parse_string(text: str) -> list[str | Expression]:
    """A JSON string as one expression (`@f()`), or else as the pieces to join (`a@{f()}b`), which start with text."""
    if text.startswith("@") and not text.startswith(("@@", "@{")):
        try:
            return [Expression(parse_expression(text, 1), slice(0, len(text)))]
        except ExpressionError:
            if _PLAIN_AT.match(text):
                raise ExpressionError(
                    "A leading @ starts an expression, such as @utcNow(). For a plain @, write @@.", 0
                ) from None
            raise
    pieces: list[str | Expression] = []
    done = 0
    if text.startswith("@@") and not text.startswith("@@{"):
        pieces.append("@")
        done = 2
    while (opening := text.find("@{", done)) >= 0:
        if opening > done and text[opening - 1] == "@":
            pieces.append(text[done:opening] + "{")
            done = opening + 2
        else:
            parser = _Parser(text, opening + 2)
            node = parser.expression(1)
            parser.require("}", "Expected } to close @{. For a plain @{, write @@{.")
            pieces += [text[done:opening], Expression(node, slice(opening, parser.end))]
            done = parser.end
    return [*pieces, text[done:]]


def escaped(value: Any) -> Any:
    """A JSON value, written so that it evaluates to itself."""
    if isinstance(value, str):
        # "@@{" at the start is "@{", so there the leading @ must not be doubled as well.
        lead = "@" if value.startswith("@") and not value.startswith("@{") else ""
        return lead + value.replace("@{", "@@{")
    if isinstance(value, dict):
        return {escaped(key): escaped(item) for key, item in value.items()}
    return [escaped(item) for item in value] if isinstance(value, list) else value


class _Parser:
    """Recursive descent, one token ahead."""

    def __init__(self, text: str, start: int) -> None:
        self.text = text
        self.start = self.end = start
        self.advance()

    def advance(self) -> None:
        if self.end - self.start > MAX_LENGTH:
            raise ExpressionError(f"The expression is longer than {MAX_LENGTH:,} characters.", self.start)
        match = _TOKEN.match(self.text, self.end)
        assert match and match.lastgroup  # any character is a mark, and so is the end
        self.kind = match.lastgroup
        self.token = match[self.kind]
        self.position, self.end = match.span(self.kind)

    def take(self, mark: str) -> bool:
        found = self.token == mark
        if found:
            self.advance()
        return found

    def require(self, mark: str, complaint: str) -> None:
        if self.token != mark:
            raise ExpressionError(complaint, self.position)

    def expression(self, depth: int) -> Node:
        kind, token, position = self.kind, self.token, self.position
        if kind == "mark":
            raise ExpressionError(_NOT_A_VALUE.get(token, "Expected a value or a function."), position)
        self.advance()
        if kind == "string":
            return Literal(token[1:-1].replace("''", "'"), position)
        if kind == "number":
            return Literal(_number(token, position), position)
        if self.token != "(":
            if token.lower() in _WORDS:
                return Literal(_WORDS[token.lower()], position)
            raise ExpressionError("Put a string in single quotes, or ( ) after a function.", position)
        if depth > MAX_DEPTH:
            raise ExpressionError(f"The expression is nested more than {MAX_DEPTH} deep.", position)
        call = FunctionCall(token, self.arguments(depth + 1), position, self.end)
        self.advance()
        selectors = []
        while self.token in ("?", ".", "["):
            selectors.append(self.selector(depth + 1))
        return Access(call, tuple(selectors), position, self.position) if selectors else call

    def arguments(self, depth: int) -> tuple[Node, ...]:
        self.advance()
        if self.token == ")":
            return ()
        arguments = [self.expression(depth)]
        while self.take(","):
            arguments.append(self.expression(depth))
        self.require(")", "Expected a comma or ).")
        return tuple(arguments)

    def selector(self, depth: int) -> Selector:
        position = self.position
        optional, dotted = self.take("?"), self.take(".")
        if self.take("["):
            key = self.expression(depth)
            self.require("]", "Expected ].")
        elif dotted and self.kind == "name":
            key = Literal(self.token, self.position)
        else:
            raise ExpressionError("Expected a property, as in .name or ['name'].", self.position)
        self.advance()
        return Selector(key, optional, position)


def _number(token: str, position: int) -> int | float:
    try:
        return in_range(int(token) if token.lstrip("+-").isdigit() else float(token))
    except ValueError:
        raise ExpressionError("The number does not fit in 64 bits.", position) from None
