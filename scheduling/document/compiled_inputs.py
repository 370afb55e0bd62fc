"""A step's inputs made ready to run: expressions parsed, and constants read once."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from scheduling.actions.attempts import ItemsDone
from scheduling.document.parameters import Declaration, find_parameter
from scheduling.expressions import Context, ExpressionError, References, Template
from scheduling.expressions.inspection import pieces_of, whole_parameter
from scheduling.model.errors import InvalidInput
from scheduling.model.paths import below, shown_path
from scheduling.model.readers import Reader, compact, read_at
from scheduling.secrets.search import Holds, in_inputs

if TYPE_CHECKING:
    from scheduling.expressions.conditions import Condition

# A constant reads nothing from its context.
NO_CONTEXT = Context(datetime.min.replace(tzinfo=UTC), "", {}, {}, {}, {}, str)
LONGEST_SECONDS = 10  # of processor time, for all the items of one action


class CompiledInputs:
    """Raises InvalidInput with a path from the inputs down, on saving and at run time alike."""

    def __init__(
        self,
        source: dict[str, Any],
        readers: Mapping[str, Reader],
        parameters: Mapping[str, Declaration],
        holds: Mapping[str, Holds] | None = None,
        check: Callable[[Mapping[str, Any]], None] | None = None,
        conditions: frozenset[str] = frozenset(),
        per_item: frozenset[str] = frozenset(),
    ) -> None:
        self.source, self.holds, self.per_item, self._conditions = source, holds or {}, per_item, conditions
        self.templates: dict[str, Template | Condition] = {}
        self._readers, self._check = readers, check
        self._constants: dict[str, Any] = {}
        self._values: dict[str, Any] = {}
        for field, reader in readers.items():
            if field not in source:
                continue
            value = source[field]
            template = self._parse(field)
            if isinstance(template, Template) and template.is_constant and field not in per_item:
                self._constants[field] = template.evaluate(NO_CONTEXT)
                self._values[field] = read_at(field, reader, self._constants[field])
                continue
            self.templates[field] = template
            for name in sorted(template.references.parameters):
                read_at(field, lambda name: find_parameter(name, parameters), name)
            if (known := _known_part(self.holds.get(field), value, parameters)) is not None:
                read_at(field, reader, known)
        if check:
            check(self._values)

    def _parse(self, field: str) -> "Template | Condition":
        try:
            if field in self._conditions:
                from scheduling.expressions.conditions import Condition

                return Condition(self.source[field])
            return Template(self.source[field])
        except ExpressionError as error:
            target = below(field, error.path)
            for found in in_inputs(self.source, self.holds, source=True):
                # The reason may quote a word of the text, which here is a password that starts with @.
                if not found.part and shown_path(found.path) == target:
                    error.reason = (
                        "This is read as an expression, and is not a valid one. Write a plain leading @ as @@, "
                        "and @{ as @@{. To read a setting, write @appsetting('TICKLESS_SECRET_name')."
                    )
            raise InvalidInput(target, str(error)) from None

    def references(self) -> list[References]:
        return [template.references for template in self.templates.values()]

    def evaluate(self, context: Context) -> dict[str, Any]:
        """The inputs as JSON, but for those that are evaluated for each item."""
        fields = (field for field in self.templates if field not in self.per_item)
        return self._constants | {field: self._evaluate(field, context, "", context.item) for field in fields}

    def for_items(self, context: Context, earlier: ItemsDone | None = None) -> dict[str, Callable[[Any], Any]]:
        """Each of the other inputs, as a function of the item. Each call is added to `earlier`."""
        done = earlier or ItemsDone()

        def evaluate(field: str, item: Any) -> Any:
            value = self._evaluate(field, context, f"/{done.count}", item)
            done.count += 1
            done.size += len(compact(value))
            if done.size > context.limit or done.seconds > LONGEST_SECONDS:
                raise InvalidInput(
                    field, "The items make too much data, or take too long. Work on fewer items at once."
                )
            return read_at(field, self._readers[field], value)

        fields = self.per_item & self.templates.keys()
        return {field: partial(read_at, "inputs", partial(evaluate, field)) for field in fields}

    def _evaluate(self, field: str, context: Context, label: str, item: Any) -> Any:
        try:
            # A seed for each input, or guid() would give the same value in two of them.
            return self.templates[field].evaluate(context, f"{label}/{field}", item)
        except ExpressionError as error:
            raise InvalidInput(below(field, error.path), str(error)) from None

    def read(self, evaluated: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs as their readers give them. Callers must not change them."""
        if not self.templates:
            return self._values
        values = self._values | {
            field: read_at(field, self._readers[field], evaluated[field])
            for field in self.templates
            if field in evaluated
        }
        if self._check:
            self._check(values)
        return values


def _known_part(held: Holds | None, value: Any, parameters: Mapping[str, Declaration]) -> Any:
    """As much of a computed input as can be checked on saving, or None."""
    # Only a URL's reader never quotes what it refuses, and a parameter may be a secret restored from ***.
    if held is Holds.URL and (name := whole_parameter(value)):
        return parameters[find_parameter(name, parameters)].actual
    if held is Holds.NAMES and isinstance(value, dict):
        return {
            name: item if Template(item).is_constant else ""
            for name, item in value.items()
            if Template(name).is_constant
        }
    if held is Holds.URL and isinstance(start := pieces_of(value)[0], str):
        if start.count("/") >= 3:
            return f"{start}x"
        if not any(scheme.startswith(start[: len(scheme)].lower()) for scheme in ("http://", "https://")):
            return start
    return None
