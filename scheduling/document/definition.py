"""A job's definition: what users save, what storage keeps, and what the engine asks of it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, Field
from pydantic_core import from_json, to_json

from scheduling.actions.attempts import TRIGGER
from scheduling.actions.base import Action, Computed, Rules
from scheduling.actions.http import HttpInputs, Poll
from scheduling.actions.ordering import in_order
from scheduling.actions.registry import StoredAction
from scheduling.document.compiled_inputs import CompiledInputs
from scheduling.document.masking import find_secrets, mask
from scheduling.document.outline import MAX_ACTIONS, Place, outline_of
from scheduling.document.parameters import Parameter
from scheduling.document.references import texts_in
from scheduling.expressions import References
from scheduling.expressions.inspection import keys_in
from scheduling.expressions.values import read_verdict
from scheduling.migrations import VERSION
from scheduling.migrations.definitions import upgrade
from scheduling.model.errors import InvalidInput, NewerFormat
from scheduling.model.fields import Terse
from scheduling.model.judging import as_stored
from scheduling.model.labels import Labels
from scheduling.model.paths import at
from scheduling.model.readers import read_at, read_by
from scheduling.schedules.options import Options
from scheduling.schedules.triggers import AnyTrigger, HttpTrigger, read_trigger
from scheduling.secrets.credentials import names_credential

NO_OPTIONS = Options.model_construct()


class Declared(NamedTuple):
    name: str
    type: str
    made_by: str


class Reads(NamedTuple):
    """What one step's expressions read, by the names as they are declared."""

    outputs: frozenset[str] = frozenset()  # of actions, and of TRIGGER
    results: frozenset[str] = frozenset()
    variables: frozenset[str] = frozenset()  # in lower case
    items: frozenset[str] = frozenset()  # the loops whose current item it reads


NO_READS = Reads()


def _variables_set_by(action: Action) -> set[str]:
    return {name.lower() for name in action.variables_set}


class Definition(Terse):
    verbatim = frozenset({"payload"})
    unsupported = {
        "outputs": "A workflow's outputs are not supported. Remove them, or send the values with an action.",
        "staticresults": "staticResults are not supported: the actions would really run. Remove them.",
        "resources": "This is an ARM template. Convert it with `tickless import`.",
    }

    description: str | None = None
    metadata: Annotated[Any, Field(description="Your own notes. They are kept, and nothing reads them.")] = None
    labels: Labels = Field(default_factory=dict)
    trigger: Annotated[AnyTrigger, read_by(read_trigger)]
    options: Options = Field(default_factory=lambda: NO_OPTIONS)
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    payload: Annotated[Any, Field(description="Data that is never evaluated. Actions read it as triggerBody().")] = None
    actions: Annotated[dict[str, StoredAction], Field(max_length=MAX_ACTIONS), AfterValidator(in_order)] = Field(
        default_factory=dict
    )

    def __repr__(self) -> str:
        return f"Definition({self.masked()})"

    __str__ = __repr__

    def dump(self) -> dict[str, Any]:
        """The clean form, with its secrets. The caller may change it."""
        document: dict[str, Any] = from_json(self._encoded)
        return document

    def encode(self) -> bytes:
        return self._encoded

    @cached_property
    def _encoded(self) -> bytes:
        return to_json(self.clean)

    @cached_property
    def clean(self) -> dict[str, Any]:
        """As `dump`, but shared, so not to be changed."""
        document = self.model_dump(mode="json", exclude={"options"} if self.options == NO_OPTIONS else None)
        if poll := self.steps.get(TRIGGER):
            document["trigger"]["inputs"] = poll.inputs.model_dump(mode="json")
        return document

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        """What was saved, upgraded and not judged again. Expressions are parsed later, when a step first runs."""
        clean = from_json(encoded)
        if not isinstance(clean, dict) or not isinstance(version := clean.pop("v", 1), int):
            raise ValueError("It is not a definition.")
        if version > VERSION:
            raise NewerFormat(f"It has format {version}, and this version of Tickless reads {VERSION}.")
        try:
            upgrade(clean, version)
        except (LookupError, TypeError, AttributeError):
            raise ValueError("It is not a definition.") from None
        with as_stored():
            definition = cls.read(clean)
            _ = definition.steps  # a poll's inputs are otherwise read, and judged, on first use
        if version == VERSION:
            vars(definition)["clean"] = clean
        return definition

    def masked(self) -> dict[str, Any]:
        return mask(self.dump())

    @cached_property
    def secrets(self) -> list[Any]:
        return [each.value for each in find_secrets(self.clean) if each.is_secret]

    @cached_property
    def private(self) -> frozenset[str]:
        """The actions with secureData, and all to which their data can flow."""
        return self._reached_from({name for name, action in self.steps.items() if action.secured})

    @cached_property
    def secured(self) -> frozenset[str]:
        """The actions whose data no history may show: the private ones, and all to which a credential can flow."""
        return self.private | self._reached_from(
            {
                name
                for name, place in self.outline.items()
                if any(names_credential(each, in_data=True) for each in _variables_set_by(place.action))
                or self._picks_credential(name)
            }
        )

    @cached_property
    def fed_by_trigger(self) -> frozenset[str]:
        """The actions to which the trigger's body can flow."""
        return self._reached_from({TRIGGER})

    def variables_set_by(self, names: Iterable[str]) -> set[str]:
        return {each for name in names if name != TRIGGER for each in _variables_set_by(self.steps[name])}

    def _reached_from(self, names: set[str]) -> frozenset[str]:
        while True:
            variables = self.variables_set_by(names)
            reached = {
                name
                for name, reads in self._reads.items()
                if reads.variables & variables or (reads.outputs | reads.items) & names
            }
            if reached <= names:
                return frozenset(names)
            names |= reached

    def _picks_credential(self, name: str) -> bool:
        """As body('Login')?['access_token'] does. Under its new name, no one could tell that it is one."""
        action = self.steps[name]
        written = at(self.clean, self.outline[name].path).get(action.source) if isinstance(action, Computed) else None
        keys = (key for text in texts_in(written) for path in keys_in(text) for key in path.split("/"))
        return any(names_credential(key, in_data=True) for key in keys)

    @cached_property
    def steps(self) -> Mapping[str, Action]:
        """An Http trigger's poll, and then the actions at every depth."""
        actions = {name: place.action for name, place in self.outline.items()}
        if not isinstance(self.trigger, HttpTrigger):
            return actions
        inputs = read_at("trigger.inputs", HttpInputs.read, self.trigger.inputs)
        return {TRIGGER: Poll.model_construct(type="Http", inputs=inputs), **actions}

    @cached_property
    def outline(self) -> Mapping[str, Place]:
        return outline_of(self.actions)

    @cached_property
    def has_loops(self) -> bool:
        return any(place.is_loop for place in self.outline.values())

    @cached_property
    def computes(self) -> bool:
        return any(isinstance(action, Computed) for action in self.actions.values())

    def name_at(self, path: str) -> str:
        """The action of the step at a path such as Each[3]/Send."""
        return path.rpartition("/")[2] if self.has_loops else path

    def named(self, written: str) -> str | None:
        return self._names.get(written.lower())

    @cached_property
    def _names(self) -> dict[str, str]:
        return {name.lower(): name for name in self.outline}

    @cached_property
    def variables(self) -> Mapping[str, Declared]:
        """By their names in lower case."""
        return {
            each.name.lower(): Declared(each.name, each.type, name)
            for name, action in self.actions.items()
            if action.type == "InitializeVariable"
            for each in action.inputs.variables
        }

    @property
    def only_task(self) -> str | None:
        """The task's name, if calling it is all that the job does."""
        first, *more = self.actions.values() or [None]
        return first.inputs.name if first and first.type == "Task" and not more else None

    def rules(self, path: str) -> Rules:
        return self._rules[self.name_at(path)]

    @cached_property
    def _rules(self) -> dict[str, Rules]:
        return {TRIGGER: Rules({})} | {step: action.rules() for step, action in self.steps.items()}

    @cached_property
    def targets(self) -> frozenset[str]:
        return frozenset(rules.target for rules in self._rules.values() if rules.target)

    def inputs(self, step: str) -> CompiledInputs:
        if step not in self._inputs:
            action = self.steps[step]
            written = self.clean["trigger"] if step == TRIGGER else at(self.clean, self.outline[step].path)
            source = {"": written.get(action.source)} if action.is_value else written["inputs"]
            self._inputs[step] = CompiledInputs(
                source,
                action.input_readers(),
                self.parameters,
                action.holds,
                action.check,
                action.conditions,
                action.per_item,
            )
        return self._inputs[step]

    @cached_property
    def _inputs(self) -> dict[str, CompiledInputs]:
        return {}

    @cached_property
    def conditions(self) -> CompiledInputs:
        """The trigger's conditions, each under its path from the trigger down."""
        source = {f"conditions[{n}].expression": each.expression for n, each in enumerate(self.trigger.conditions)}
        return CompiledInputs(source, dict.fromkeys(source, read_verdict), self.parameters)

    def needs(self, step: str) -> frozenset[str]:
        """The steps whose output this one's expressions read."""
        return self.reads(step).outputs

    def reads(self, step: str) -> Reads:
        return self._reads.get(step, NO_READS)

    @cached_property
    def _reads(self) -> dict[str, Reads]:
        references: dict[str, list[References]] = {TRIGGER: []}
        # What no longer compiles, as when a time zone is gone, reads nothing: its own attempt fails and says why.
        for step in self.steps:
            with suppress(InvalidInput):
                references[step] = self.inputs(step).references()
        if self.trigger.conditions:
            with suppress(InvalidInput):
                references[TRIGGER] += self.conditions.references()
        return {step: self._reads_of(step, found) for step, found in references.items()}

    def _reads_of(self, step: str, found: list[References]) -> Reads:
        place = self.outline.get(step)
        # A poll's status and headers are stored with its body.
        reads_trigger = any(each.trigger_outputs if TRIGGER in self.steps else each.trigger_body for each in found)
        if self.trigger.type in ("Request", "Http") and place:
            reads_trigger |= place.action.takes_trigger_body
        if not found:
            return Reads(frozenset([TRIGGER])) if reads_trigger else NO_READS
        outputs, results, items = (
            {self._names[name.lower()] for each in found for name in getattr(each, field)}
            for field in ("actions", "results", "items")
        )
        outputs.update(name for scope in results for block in self.outline[scope].blocks for name in block)
        if place and any(each.item for each in found):
            items.update([loop for loop in place.loops if self.steps[loop].type == "Foreach"][-1:])
        variables = frozenset(name.lower() for each in found for name in each.variables)
        return Reads(
            frozenset(outputs | {TRIGGER} if reads_trigger else outputs),
            frozenset(results),
            variables,
            frozenset(items),
        )

    @cached_property
    def needed(self) -> frozenset[str]:
        """The steps whose output any expression reads."""
        return frozenset().union(*(reads.outputs for reads in self._reads.values()))

    @cached_property
    def gathered(self) -> Mapping[str, list[str]]:
        """For each Foreach, its actions that are read from outside it."""
        gathered: dict[str, set[str]] = {}
        for step, reads in self._reads.items():
            inside = self.outline[step].loops if step in self.outline else ()
            for name in reads.outputs - {TRIGGER}:
                for loop in self.outline[name].loops:
                    if loop not in inside and self.steps[loop].type == "Foreach":
                        gathered.setdefault(loop, set()).add(name)
        return {loop: sorted(names) for loop, names in gathered.items()}
