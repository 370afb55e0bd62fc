"""What saving checks across a job's actions: that each reads only what will be there when it runs."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, cast

from scheduling.actions.attempts import TRIGGER
from scheduling.document.compiled_inputs import CompiledInputs
from scheduling.document.definition import Definition
from scheduling.document.outline import Place, ancestors
from scheduling.document.references import texts_in
from scheduling.expressions import References
from scheduling.expressions.inspection import calls_in
from scheduling.model.errors import InvalidInput, did_you_mean, quoted
from scheduling.model.paths import below, shown_path
from scheduling.model.readers import read_at

if TYPE_CHECKING:
    from scheduling.actions.variables import Change

MOST_VARIABLES = 250


def check_actions(definition: Definition) -> None:
    """Parses every expression and reads every constant."""
    checks, outline = _Checks(definition), definition.outline
    if definition.trigger.conditions:
        checks.inputs(TRIGGER, "trigger", read_at("trigger", lambda _: definition.conditions, None))
    for name, place in outline.items():
        read_at(shown_path(place.path), checks.place, name)
    for step, action in definition.steps.items():
        target = "trigger.inputs" if step == TRIGGER else shown_path((*outline[step].path, action.source))
        inputs = read_at(target, definition.inputs, step)
        checks.inputs(step, target, inputs)
        for field, template in inputs.templates.items():
            if step == TRIGGER and template.references.trigger_body:
                raise InvalidInput(
                    below(target, field), "A poll cannot use triggerBody(), which is the reply to that same poll."
                )


def body_notes(definition: Definition) -> Iterator[str]:
    """A Compose has no body, unless its value has a property of that name."""
    values = {name.lower(): (name, it.inputs) for name, it in definition.steps.items() if it.type == "Compose"}
    for text in sorted(texts_in(definition.clean["actions"])) if values else ():
        for written, _ in calls_in(text, "body"):
            name, value = values.get(written.lower(), (None, None))
            if name and not (isinstance(value, dict) and "body" in map(str.lower, value)):
                yield f"body('{name}') is null unless that Compose makes an object with a body. Use outputs('{name}')."


class _Checks:
    def __init__(self, definition: Definition) -> None:
        self._definition, self._outline = definition, definition.outline
        self._before, self._declared = ancestors(self._outline), set[str]()

    def place(self, name: str) -> None:
        place = self._outline[name]
        action = place.action
        if self._definition.has_loops and "/" in name:
            raise ValueError("In a job with a loop, a name cannot hold a /, since that separates the parts of a path.")
        if action.type == "Terminate" and place.loops:
            raise ValueError("Terminate cannot be inside a loop. Set a variable there, and test it after the loop.")
        if action.type == "InitializeVariable":
            self._declare(place)
        elif action.variables_set:
            read_at("inputs.name", lambda variable: self._variable(name, variable), action.inputs.name)
            kind = self._definition.variables[action.inputs.name.lower()].type
            if kind not in cast("Change", action).kinds:
                raise InvalidInput("inputs.name", f"{action.type} cannot change a variable of type {kind}.")

    def inputs(self, step: str, target: str, inputs: CompiledInputs) -> None:
        for field, template in inputs.templates.items():
            has_item = field in inputs.per_item
            read_at(below(target, field), lambda it: self._references(step, *it), (template.references, has_item))

    def _declare(self, place: Place) -> None:
        if place.parent:
            raise ValueError("A variable is initialized at the top level of a job. Move this action there.")
        for variable in place.action.variables_set:
            if variable.lower() in self._declared:
                raise ValueError(f"The variable {quoted(variable)} is initialized twice. Use SetVariable.")
            self._declared.add(variable.lower())
        if len(self._declared) > MOST_VARIABLES:
            raise ValueError(f"A job can have at most {MOST_VARIABLES} variables.")

    def _variable(self, step: str, name: str) -> None:
        variables = self._definition.variables
        if (variable := variables.get(name.lower())) is None:
            hint = did_you_mean(name, (each.name for each in variables.values())) or " Use InitializeVariable."
            raise ValueError(f"No variable is named {quoted(name)}.{hint}")
        if variable.made_by not in self._before.get(step, ()):
            raise ValueError(f"It uses {quoted(name)}, but does not run after {quoted(variable.made_by)}.")

    def _references(self, step: str, references: References, has_item: bool) -> None:
        outline, place = self._outline, self._outline.get(step)
        earlier, loops = self._before.get(step, set()), place.loops if place else ()
        is_until = place is not None and place.action.type == "Until"
        if place and is_until:  # its condition is tested at the end of each round
            earlier, loops = earlier.union(place.within), (*loops, step)
        each = [loop for loop in loops if outline[loop].action.type == "Foreach"]
        for name in sorted(references.actions | references.results):
            if not (known := self._definition.named(name)):
                raise ValueError(f"No action is named {quoted(name)}.{did_you_mean(name, outline)}")
            if known not in earlier:
                raise ValueError(f"It reads {quoted(name)}, which it does not run after. Add that action to runAfter.")
            if name in references.results and not outline[known].blocks:
                raise ValueError(f"result() reads a scope or a loop, and {quoted(name)} is neither. Use actions().")
        for name in sorted(references.variables):
            self._variable(step, name)
        _check_inside(references.items, each, "items() reads a Foreach")
        _check_inside(references.indexes, loops, "iterationIndexes() reads a loop")
        if references.item and not (each or has_item):
            raise ValueError("item() has a value only inside a Foreach, or for the items of a Select, Query or Table.")
        if references.action and not is_until:
            raise ValueError("action() has a value only in the condition of an Until.")


def _check_inside(names: Iterable[str], loops: Iterable[str], reads: str) -> None:
    for name in sorted(names):
        if name.lower() not in map(str.lower, loops):
            raise ValueError(f"{reads} around the action, and {quoted(name)} is not one.{did_you_mean(name, loops)}")
