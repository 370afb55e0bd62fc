"""The actions that hold other actions, and Terminate. The run carries them out."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from scheduling.actions.attempts import Call
from scheduling.actions.base import MOST_ITEMS, Action, Computed, Limit
from scheduling.actions.ordering import in_order
from scheduling.actions.registry import InnerAction
from scheduling.model.base import shown
from scheduling.model.errors import InvalidInput
from scheduling.model.fields import Section, Terse, Whole
from scheduling.model.paths import Path
from scheduling.model.readers import compact, one_of, wire_text

ROUNDS, MOST_ROUNDS = 60, 5_000
AT_ONCE = 20

Block = Annotated[dict[str, InnerAction], AfterValidator(in_order)]


class Container(Computed):
    """What it works out is the value that decides which of its actions run."""

    is_value = True
    readers = {"": lambda value: value}

    inputs: SkipJsonSchema[None] = None

    @property
    def blocks(self) -> dict[Path, Mapping[str, Action]]:
        return {("actions",): vars(self)["actions"]}

    def branch(self, value: Any) -> int:
        """Which of its blocks runs."""
        return 0

    def work_out(self, inputs: Mapping[str, Any], call: Call) -> Any:
        return inputs.get("")

    @model_validator(mode="after")
    def _no_limit(self) -> Self:
        if self.limit and not isinstance(self, UntilAction):
            raise InvalidInput("limit", f"A {self.type} has no limit of its own. Give one to the actions in it.")
        return self


class Branch(Terse):
    actions: Block = Field(default={})


class Case(Terse):
    verbatim = frozenset({"case"})

    case: Any
    actions: Block = Field(default={})


class ScopeAction(Container):
    """Runs its actions, and takes their status."""

    type: Literal["Scope"]
    actions: Block = Field(default={})


class IfAction(Container):
    """Runs one of two sets of actions."""

    source, conditions = "expression", frozenset({""})

    type: Literal["If"]
    expression: Any
    actions: Block = Field(default={})
    otherwise: Annotated[Section[Branch], Field(alias="else")] = None

    @property
    def blocks(self) -> dict[Path, Mapping[str, Action]]:
        return {("actions",): self.actions, ("else", "actions"): self.otherwise.actions if self.otherwise else {}}

    @property
    def branches(self) -> tuple[str, ...]:
        return "true", "false"

    def branch(self, value: Any) -> int:
        return 0 if value else 1


class SwitchAction(Container):
    """Runs the actions of the case that equals a value."""

    source = "expression"

    type: Literal["Switch"]
    expression: Any
    cases: dict[str, Case] = Field(default={})
    default: Section[Branch] = None

    @property
    def blocks(self) -> dict[Path, Mapping[str, Action]]:
        cases: dict[Path, Mapping[str, Action]] = {
            ("cases", name, "actions"): case.actions for name, case in self.cases.items()
        }
        return cases | {("default", "actions"): self.default.actions if self.default else {}}

    @property
    def branches(self) -> tuple[str, ...]:
        return *self.cases, "default"

    def branch(self, value: Any) -> int:
        equal = (each.case == value and not isinstance(value, bool) for each in self.cases.values())
        return next((number for number, is_equal in enumerate(equal) if is_equal), len(self.cases))

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        seen = set()
        for name, each in self.cases.items():
            if type(each.case) not in (str, int, float) or str(each.case).startswith("@"):
                raise InvalidInput(f"cases.{name}.case", "A case is plain text or a number. It cannot be computed.")
            if each.case in seen:
                raise InvalidInput(f"cases.{name}.case", "Another case has this value. Keep one.")
            seen.add(each.case)
        return self


def read_items(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"It must be a list, not {'text' if isinstance(value, str) else shown(value)}.")
    if len(value) > MOST_ITEMS:
        raise ValueError(f"The list has {len(value):,} items, and a loop takes at most {MOST_ITEMS:,}.")
    return value


class ForeachAction(Container):
    """Runs its actions for each item of a list."""

    source, is_loop = "foreach", True
    verbatim = frozenset({"foreach"})
    readers = {"": read_items}

    type: Literal["Foreach"]
    foreach: Any
    actions: Block = Field(default={})
    operation_options: Annotated[Literal["Sequential"], one_of("Sequential")] | None = None

    @property
    def at_once(self) -> int:
        concurrency = self.runtime_configuration and self.runtime_configuration.concurrency
        return 1 if self.operation_options else concurrency.repetitions if concurrency else AT_ONCE


class UntilLimit(Limit):
    count: Annotated[Whole, Field(ge=1, le=MOST_ROUNDS)] = ROUNDS


class UntilAction(Container):
    """Runs its actions again and again, until a condition is true."""

    source, conditions, is_loop = "expression", frozenset({""}), True

    type: Literal["Until"]
    expression: Any
    actions: Block = Field(default={})
    limit: Section[UntilLimit] = None
    operation_options: Annotated[Literal["FailWhenLimitsReached"], one_of("FailWhenLimitsReached")] | None = None

    @property
    def rounds(self) -> int:
        return self.limit.count if self.limit else ROUNDS

    @property
    def longest(self) -> timedelta:
        return (self.limit and self.limit.timeout) or timedelta(hours=1)


class RunError(Terse):
    code: Annotated[str, BeforeValidator(wire_text)] | None = None
    message: Any = None


class TerminateInputs(Terse):
    run_status: Annotated[Literal["Succeeded", "Failed", "Cancelled"], one_of("Succeeded", "Failed", "Cancelled")]
    run_error: Section[RunError] = None


class TerminateAction(Computed):
    """Ends the run at once."""

    readers = {"runError": lambda value: value}

    type: Literal["Terminate"]
    inputs: TerminateInputs

    def work_out(self, inputs: Mapping[str, Any], call: Call) -> Any:
        if self.inputs.run_status == "Failed":
            parts = [each if isinstance(each, str) else compact(each) for each in inputs.get("runError", {}).values()]
            raise InvalidInput("", ": ".join(parts) or "This Terminate action ended the run as Failed.")
