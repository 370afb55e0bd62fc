"""A test, written as an expression or in the object form: {"and": [{"equals": ["@item()", 1]}]}."""

from typing import Any

from scheduling.expressions.compiler import Argument, Compiler
from scheduling.expressions.context import Context
from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.evaluation import MISSING, Evaluation
from scheduling.expressions.functions.base import Compiled
from scheduling.expressions.parts import compile_value, error_at
from scheduling.expressions.values import read_verdict
from scheduling.model.errors import did_you_mean, quoted
from scheduling.model.paths import Path

_LOGICAL = ("and", "or", "not")
_TESTS = ("equals", "greater", "greaterOrEquals", "less", "lessOrEquals", "contains", "startsWith", "endsWith", "empty")
_OPERATORS = {name.lower(): name for name in _LOGICAL + _TESTS}


class Condition:
    """Parsed and checked once, like a Template."""

    __slots__ = ("_test", "references")

    def __init__(self, value: Any) -> None:
        compiler = Compiler()
        self._test = _compile(compiler, value, ())
        self.references = compiler.references

    def evaluate(self, context: Context, label: str = "", item: Any = MISSING) -> bool:
        return bool(self._test(Evaluation(context, label, item)))


def _compile(compiler: Compiler, value: Any, path: Path) -> Compiled:
    if not isinstance(value, dict):
        return _verdict(compile_value(compiler, value, path, is_result=False), path)
    if len(value) != 1:
        raise error_at(path, ExpressionError('A condition has one operator, as in {"equals": ["@item()", 1]}.'))
    [(written, operands)] = value.items()
    path = (*path, written)
    if (name := _OPERATORS.get(written.strip().lower())) is None:
        hint = did_you_mean(written, _OPERATORS.values()) or f" Use one of {', '.join(_OPERATORS.values())}."
        raise error_at(path, ExpressionError(f"A condition has no operator {quoted(written)}.{hint}"))
    if isinstance(operands, list):
        placed = [(operand, (*path, index)) for index, operand in enumerate(operands)]
    else:
        placed = [(operands, path)]
    parts = [
        _compile(compiler, *each) if name in _LOGICAL else compile_value(compiler, *each, is_result=False)
        for each in placed
    ]
    try:
        return _located(compiler.call(name, [Argument(part, None) for part in parts]), path)
    except ExpressionError as error:
        raise error_at(path, error) from None


def _verdict(part: Any, path: Path) -> Compiled:
    if callable(part):
        return _located(lambda evaluation: read_verdict(part(evaluation)), path)
    try:
        verdict = read_verdict(part)
    except ExpressionError as error:
        raise error_at(path, error) from None
    return lambda _: verdict


def _located(compiled: Compiled, path: Path) -> Compiled:
    def evaluate(evaluation: Evaluation) -> Any:
        try:
            return compiled(evaluation)
        except ExpressionError as error:
            raise (error if error.path else error_at(path, error)) from None

    return evaluate
