"""Compiles a JSON value.

A part is either its final value or, being callable as no JSON value is, a Compiled that gives it.
"""

from typing import Any

from scheduling.expressions.compiler import Compiler
from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.evaluation import Evaluation
from scheduling.expressions.functions.base import Compiled
from scheduling.expressions.syntax import parse_string
from scheduling.model.paths import Path, shown_path


def compile_value(compiler: Compiler, value: Any, path: Path, *, is_result: bool = True) -> Any:
    """A string that is one expression, and no result, hands on its value at no cost for its size."""
    if isinstance(value, str):
        return _string(compiler, value, path, is_result=is_result)
    if isinstance(value, list):
        items = [compile_value(compiler, item, (*path, index)) for index, item in enumerate(value)]
        if any(map(callable, items)):
            return lambda evaluation: [item(evaluation) if callable(item) else item for item in items]
        return items
    if isinstance(value, dict):
        return _object(compiler, value, path)
    return value


def _object(compiler: Compiler, value: dict[str, Any], path: Path) -> Any:
    keys = [_string(compiler, key, (*path, key), is_key=True) for key in value]
    items = [compile_value(compiler, item, (*path, key)) for key, item in value.items()]

    pairs = list(zip(keys, items, strict=True))

    def build(evaluation: Any) -> dict[str, Any]:
        result = {}
        for key, item in pairs:
            name = key(evaluation) if callable(key) else key
            result[name] = item(evaluation) if callable(item) else item
        if len(result) < len(keys):
            raise error_at(path, ExpressionError("Two keys of this object evaluate to the same text."))
        return result

    return build if any(map(callable, keys + items)) else build(None)


def _string(
    compiler: Compiler, text: str, path: Path, *, is_key: bool = False, is_result: bool = True
) -> str | Compiled:
    if "@" not in text:
        return text
    try:
        parts = [
            piece if isinstance(piece, str) else (compiler.compile(piece.node, (path, is_key)), piece.node.position)
            for piece in parse_string(text)
        ]
    except ExpressionError as error:
        raise error_at(path, error) from None
    if all(isinstance(part, str) for part in parts):
        return "".join(map(str, parts))
    keeps_type = not isinstance(parts[0], str) and not is_key

    def result(compiled: Compiled, position: int) -> Compiled:
        def evaluate(evaluation: Evaluation) -> Any:
            try:
                value = compiled(evaluation)
                if keeps_type and not is_result:
                    return value
                return evaluation.emit(value if keeps_type else evaluation.text(value))
            except ExpressionError as error:
                error.locate(position)
                raise error_at(path, error) from None

        return evaluate

    pieces = [part if isinstance(part, str) else result(*part) for part in parts]
    if keeps_type:
        return pieces[0]
    return lambda evaluation: "".join([piece if isinstance(piece, str) else piece(evaluation) for piece in pieces])


def error_at(path: Path, error: ExpressionError) -> ExpressionError:
    error.path = shown_path(path)
    return error
