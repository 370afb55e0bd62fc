"""The actions that set variables. The run holds the values."""

from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from scheduling.actions.attempts import Call
from scheduling.actions.base import Computed
from scheduling.expressions.values import as_text
from scheduling.model.errors import InvalidInput
from scheduling.model.fields import Terse, parse_whole
from scheduling.model.readers import one_of

EMPTY: dict[str, Any] = {"Integer": 0, "Float": 0.0, "Boolean": False, "String": "", "Array": [], "Object": {}}
_TYPE_OF = {type(empty): name for name, empty in EMPTY.items()}


def typed(kind: str, value: Any) -> Any:
    """The value for a variable of this type. A refusal never quotes it."""
    found = _TYPE_OF.get(type(value), "null")
    with suppress(ValueError, OverflowError):
        if kind == "Integer" and -(2**63) <= (whole := parse_whole(value)) < 2**63:
            return whole
        if kind == "Float" and found in ("Integer", "Float", "String") and isfinite(float(value)):
            return float(value)
    if kind == "Boolean" and found == "String" and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if kind not in ("Integer", "Float") and (found == kind or (value is None and kind != "Boolean")):
        return value
    problem = "is out of its range" if found == kind else f"is of type {found}"
    raise InvalidInput("inputs.value", f"The variable is of type {kind}, and the value {problem}.")


def _constant(name: str) -> str:
    if name.startswith("@") or "@{" in name:
        raise ValueError("A variable's name cannot be computed. Write the name.")
    return name


Name = Annotated[str, Field(max_length=80), AfterValidator(_constant)]


class Variable(Terse):
    verbatim = frozenset({"value"})

    name: Name
    type: Annotated[Literal["Integer", "Float", "Boolean", "String", "Array", "Object"], one_of(*EMPTY)]
    value: Any = None


class InitializeInputs(Terse):
    variables: list[Variable]


def _read_variables(variables: list[dict[str, Any]]) -> dict[str, Any]:
    values = {}
    for number, each in enumerate(variables):
        kind, value = each["type"], each.get("value")
        try:
            values[each["name"]] = EMPTY[kind] if value is None or value == "" else typed(kind, value)
        except InvalidInput as refusal:
            raise InvalidInput(f"[{number}].value", refusal.problems[0].message) from None
    return values


class InitializeVariableAction(Computed):
    """Makes variables, for the whole run."""

    readers = {"variables": _read_variables}

    type: Literal["InitializeVariable"]
    inputs: InitializeInputs

    @property
    def variables_set(self) -> list[str]:
        return [each.name for each in self.inputs.variables]

    def work_out(self, inputs: Mapping[str, Any], call: Call) -> Any:
        return {"body": inputs["variables"]}


class ChangeInputs(Terse):
    verbatim = frozenset({"value"})

    name: Name
    value: Any = None


class Change(Computed):
    """Of one variable."""

    readers = {"value": lambda value: value}
    kinds: ClassVar[tuple[str, ...]] = tuple(EMPTY)  # of the variables that it can change
    sign: ClassVar[int] = 0  # if it adds to a number
    appends: ClassVar[bool] = False

    inputs: ChangeInputs

    @property
    def variables_set(self) -> list[str]:
        return [self.inputs.name]

    def work_out(self, inputs: Mapping[str, Any], call: Call) -> Any:
        return {"body": {"name": self.inputs.name, "value": inputs.get("value", 1 if self.sign else None)}}

    def operand(self, kind: str, value: Any) -> Any:
        """What is set, added or appended."""
        return typed(kind, value)

    def total(self, kind: str, before: Any, operand: Any) -> Any:
        return typed(kind, before + self.sign * operand)


class SetVariableAction(Change):
    """Gives a variable a new value."""

    type: Literal["SetVariable"]


class IncrementVariableAction(Change):
    """Adds to a number."""

    kinds, sign = ("Integer", "Float"), 1

    type: Literal["IncrementVariable"]


class DecrementVariableAction(Change):
    """Subtracts from a number."""

    kinds, sign = ("Integer", "Float"), -1

    type: Literal["DecrementVariable"]


class AppendToStringVariableAction(Change):
    """Adds text to the end of a variable."""

    kinds, appends = ("String",), True

    type: Literal["AppendToStringVariable"]

    def operand(self, kind: str, value: Any) -> Any:
        return as_text(value)


class AppendToArrayVariableAction(Change):
    """Adds one item to the end of a variable."""

    kinds, appends = ("Array",), True

    type: Literal["AppendToArrayVariable"]

    def operand(self, kind: str, value: Any) -> Any:
        if value is None or isinstance(value, list):
            raise InvalidInput("inputs.value", "Give one item that is not null or a list. To join lists, use union().")
        return [value]
