"""The expressions of Logic Apps' Workflow Definition Language. Pure: no clock, no I/O."""

from scheduling.expressions.context import Context, References, Unreadable
from scheduling.expressions.errors import ExpressionError
from scheduling.expressions.template import Template

__all__ = ["Context", "ExpressionError", "References", "Template", "Unreadable"]
