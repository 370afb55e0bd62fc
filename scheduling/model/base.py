"""Reads JSON as people really write it. Every model of user input stands on `Model`, and of output on `Reply`."""

import json
from collections.abc import Mapping
from functools import cache
from threading import RLock
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, ErrorDetails

from scheduling.model.errors import InvalidInput, Problem, did_you_mean, quoted
from scheduling.model.paths import below

EXPORT_KEYS = frozenset({"metadata", "evaluatedrecurrence", "description", "correlation"})
CONNECTORS = ("apiconnection", "openapiconnection", "serviceprovider")  # how their types start, in lower case
GIVEN_TWICE = "It is given twice, in different letter case. Keep one."

_BUILDING = RLock()
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
_EXPECTED = {
    "bool": "true or false",
    "dict": "an object",
    "float": "a number",
    "frozen_set": "a list",
    "int": "a whole number",
    "list": "a list",
    "model": "an object",
    "model_attributes": "an object",
    "set": "a list",
    "string": "text",
    "tuple": "a list",
}
_SENTENCES = {
    "missing": "It is required, but missing or empty.",
    "greater_than": "{input} is too small. Use more than {gt}.",
    "greater_than_equal": "{input} is too small. Use {ge} or more.",
    "less_than": "{input} is too large. Use less than {lt}.",
    "less_than_equal": "{input} is too large. Use {le} or less.",
    "too_long": "It has too many entries. Use at most {max_length}.",
    "string_too_long": "It is too long. Use at most {max_length} characters.",
    "enum": "{input} is not allowed here. Use {expected}.",
    "literal_error": "{input} is not allowed here. Use {expected}.",
}


class _BuiltOnFirstUse(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, serialize_by_alias=True, defer_build=True)

    @classmethod
    def model_rebuild(cls, **options: Any) -> bool | None:
        with _BUILDING:  # Before 2.14, pydantic has no lock of its own for this.
            return super().model_rebuild(**options)


class Model(_BuiltOnFirstUse):
    """Takes keys in any case, trims values, treats blanks as absent, and refuses unknown keys.

    A validator refuses a value by raising ValueError, or InvalidInput to name a field below it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    ignored: ClassVar[frozenset[str]] = EXPORT_KEYS  # lower-case keys that carry no meaning
    verbatim: ClassVar[frozenset[str]] = frozenset()  # keys whose value is the user's own data
    unsupported: ClassVar[Mapping[str, str]] = {}  # lower-case keys of Logic Apps, each with why it is refused

    @classmethod
    def read(cls, data: object) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise refusal(error) from None

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known, verbatim = _keys(cls), cls.verbatim
        tidy: dict[str, Any] = {}
        for written, value in data.items():
            key = known.get(written) or known.get(str(written).strip().lower())
            if key not in verbatim:
                if isinstance(value, str):
                    value = value.strip()
                if not value and value != 0:
                    continue
            if key is None:
                cls._refuse_unless_ignored(str(written))
            elif key in tidy:
                raise InvalidInput(key, GIVEN_TWICE)
            else:
                tidy[key] = value
        return tidy

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        json_schema = handler(schema)
        for field in handler.resolve_ref_schema(json_schema).get("properties", {}).values():
            field.pop("title", None)  # pydantic's own, such as "Starttime"
            _rename_bounds(field)
        return json_schema

    @classmethod
    def _refuse_unless_ignored(cls, written: str) -> None:
        key = written.strip().lower()
        if key in cls.ignored:
            return
        known = list(dict.fromkeys(_keys(cls).values()))
        hint = did_you_mean(written, known) or (f" Use {', '.join(known)}." if known else " Remove it.")
        raise InvalidInput(written[:80], cls.unsupported.get(key) or f"{quoted(written)} is not a known key.{hint}")


class Reply(_BuiltOnFirstUse):
    """What Tickless shows. Of the values that it is given, it keeps only those that it declares."""

    model_config = ConfigDict(validate_by_name=True)


def _rename_bounds(schema: dict[str, Any]) -> None:
    """Pydantic leaves a bound under its Python name when the number has a validator, as Whole has."""
    for python, standard in _BOUNDS.items():
        if python in schema:
            schema[standard] = schema.pop(python)
    for choice in schema.get("anyOf", ()):
        _rename_bounds(choice)


@cache
def _keys(model: type[Model]) -> dict[str, str]:
    aliases = [field.alias or to_camel(name) for name, field in model.model_fields.items()]
    return {spelling: alias for alias in aliases for spelling in (alias, alias.lower())}


def refusal(error: ValidationError) -> InvalidInput:
    """Pydantic's findings as paths and sentences."""
    problems: list[Problem] = []
    for finding in error.errors(include_url=False)[:20]:
        path = below("", *finding["loc"])
        cause = finding.get("ctx", {}).get("error")
        if isinstance(cause, InvalidInput):
            problems += [Problem(below(path, target), message) for target, message in cause.problems]
        else:
            problems.append(Problem(path, str(cause or _sentence(finding))))
    return InvalidInput(*problems[0], *problems[1:20])


def _sentence(finding: ErrorDetails) -> str:
    kind = finding["type"]
    if sentence := _SENTENCES.get(kind):
        return sentence.format(input=shown(finding["input"]), **finding.get("ctx", {}))
    if expected := _EXPECTED.get(kind.removesuffix("_type").removesuffix("_parsing")):
        return f"It must be {expected}, not {shown(finding['input'])}."
    return f"{finding['msg']}."


def shown(value: object) -> str:
    """A JSON value for a message. A list or an object is only named, since it may hold a secret."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list | tuple):
        return "a list"
    return json.dumps(value) if value is None or isinstance(value, bool) else quoted(value)
