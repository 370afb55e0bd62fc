"""Every type of action. To add one, write its module and name its class in `CLASSES`."""

from functools import cache, reduce
from operator import or_
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, GetCoreSchemaHandler, GetJsonSchemaHandler, GetPydanticSchema
from pydantic_core import CoreSchema, core_schema

from scheduling.actions.base import Action
from scheduling.model.base import CONNECTORS, shown
from scheduling.model.choices import find_choice
from scheduling.model.errors import InvalidInput, did_you_mean, quoted
from scheduling.model.readers import key_of, read_by

# A module is loaded when a job first uses it, so that a cold start does not wait for them all.
CLASSES = {
    "Http": "http:HttpAction",
    "ApiConnection": "connection:ConnectionAction",
    "Wait": "wait:WaitAction",
    "StorageQueue": "storage_queue:StorageQueueAction",
    "ServiceBus": "service_bus:ServiceBusAction",
    "Compose": "compose:ComposeAction",
    "Task": "task:TaskAction",
    "Job": "job:JobAction",
    "If": "control:IfAction",
    "Switch": "control:SwitchAction",
    "Scope": "control:ScopeAction",
    "Foreach": "control:ForeachAction",
    "Until": "control:UntilAction",
    "Terminate": "control:TerminateAction",
    "InitializeVariable": "variables:InitializeVariableAction",
    "SetVariable": "variables:SetVariableAction",
    "IncrementVariable": "variables:IncrementVariableAction",
    "DecrementVariable": "variables:DecrementVariableAction",
    "AppendToStringVariable": "variables:AppendToStringVariableAction",
    "AppendToArrayVariable": "variables:AppendToArrayVariableAction",
    "ParseJson": "data.parse_json:ParseJsonAction",
    "Select": "data.arrays:SelectAction",
    "Query": "data.arrays:QueryAction",
    "Join": "data.arrays:JoinAction",
    "Table": "data.table:TableAction",
    "Expression": "data.dates:DateAction",
}
_TYPES = {name.lower(): name for name in CLASSES}


@cache
def class_of(name: str) -> type[Action]:
    found: type[Action] = resolve_name(f"scheduling.actions.{CLASSES[name]}")
    return found


def type_named(action: dict[str, Any]) -> str | None:
    """The type of an action that no model has read yet, if it names a known one."""
    return find_choice(action.get(key_of(action, "type") or "type"), _TYPES)


def _read_action(data: Any) -> Action:
    if not isinstance(data, dict):
        raise ValueError(f"It must be an object with a type and inputs, not {shown(data)}.")
    key = key_of(data, "type") or "type"
    if name := type_named(data):
        return class_of(name).read({**data, key: name})
    raise InvalidInput("type", _why_unknown(data.get(key)))


def _why_unknown(written: Any) -> str:
    choices = f"Use {', '.join(CLASSES)}."
    if not isinstance(written, str) or not (key := written.strip().lower()):
        return f"Name the action's type. {choices}"
    if key.startswith(CONNECTORS):
        return f"{quoted(written)} is a kind of connector that cannot run here. Use an ApiConnection or Http action."
    return f"{quoted(written)} is not a supported action.{did_you_mean(key, CLASSES)} {choices}"


def _one_of_all(_: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    union = reduce(or_, map(class_of, CLASSES))
    return handler.generate_schema(Annotated[union, Field(discriminator="type"), BeforeValidator(_read_action)])


def _reference_to(name: str) -> CoreSchema:
    class_of(name).model_rebuild()
    schema = class_of(name).__pydantic_core_schema__
    own = schema["schema"] if schema["type"] == "definitions" else schema
    return core_schema.definition_reference_schema(own["ref"])


def _refer_to_all(_: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
    return handler(core_schema.tagged_union_schema({name: _reference_to(name) for name in CLASSES}, "type"))


# It loads only the type that it reads, and has no JSON Schema.
StoredAction = Annotated[Action, read_by(_read_action)]
# It loads every type, and defines each in the JSON Schema.
WrittenAction = Annotated[Action, GetPydanticSchema(_one_of_all)]
# In a container. It is read as a stored one, and its JSON Schema refers to those definitions.
InnerAction = Annotated[StoredAction, GetPydanticSchema(get_pydantic_json_schema=_refer_to_all)]
