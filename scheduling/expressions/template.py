"""A JSON value whose strings may hold expressions."""

from typing import Any

from pydantic_core import to_json

from scheduling.expressions.context import Context, References
from scheduling.expressions.evaluation import MISSING, Evaluation

_NO_REFERENCES = References()


class Template:
    """Parsed and checked once. Results share their constant parts, so callers must not change them."""

    __slots__ = ("_part", "references")

    def __init__(self, value: Any) -> None:
        self._part = value
        self.references = _NO_REFERENCES
        if _may_hold_expressions(value):
            # A job with no expression never loads these, or the functions.
            from scheduling.expressions.compiler import Compiler
            from scheduling.expressions.parts import compile_value

            compiler = Compiler()
            self._part = compile_value(compiler, value, ())
            self.references = compiler.references

    @property
    def is_constant(self) -> bool:
        return not callable(self._part)

    def evaluate(self, context: Context, label: str = "", item: Any = MISSING) -> Any:
        return self._part(Evaluation(context, label, item)) if callable(self._part) else self._part


def _may_hold_expressions(value: Any) -> bool:
    # Several times quicker than walking the value, and most values hold none.
    text = to_json(value)
    return b"@" in text and (b'"@' in text or b"@{" in text)
