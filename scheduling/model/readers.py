"""A reader takes a JSON value and gives its clean form, or raises ValueError."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

from pydantic import BeforeValidator, GetPydanticSchema
from pydantic_core import core_schema, to_json

from scheduling.model.choices import find_choice
from scheduling.model.errors import InvalidInput, did_you_mean, quoted
from scheduling.model.paths import below

Reader = Callable[[Any], Any]


def choice(*names: str) -> Callable[[Any], str]:
    """A reader of one of these names in any letter case."""
    by_lower = {name.lower(): name for name in names}

    def read(value: Any) -> str:
        if name := find_choice(value, by_lower):
            return name
        if not isinstance(value, str):
            raise ValueError(f"Use one of {', '.join(names)}.")
        raise ValueError(f"{quoted(value)} is not supported. Use {', '.join(names)}.{did_you_mean(value, names)}")

    return read


def one_of(*names: str) -> BeforeValidator:
    return BeforeValidator(choice(*names))


def unless_computed(read: Reader) -> BeforeValidator:
    """Gives a constant its clean spelling, and leaves an expression for later."""
    return BeforeValidator(lambda value: value if isinstance(value, str) and "@" in value else read(value))


def read_at(target: str, read: Reader, value: Any) -> Any:
    """Reads a value, and names the field in a refusal."""
    try:
        return read(value)
    except InvalidInput as error:
        first, *more = (problem._replace(target=below(target, problem.target)) for problem in error.problems)
        raise InvalidInput(*first, *more) from None
    except ValueError as error:
        raise InvalidInput(target, str(error)) from None


def compact(value: Any) -> str:
    return to_json(value).decode()


def wire_text(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)


def by_type(union: Any) -> dict[str, Any]:
    """Each model of a union, under the one name that its `type` takes."""
    return {get_args(model.model_fields["type"].annotation)[0]: model for model in get_args(union)}


def read_by(reader: Reader) -> GetPydanticSchema:
    """For a field whose reader picks one of many models. Only that one is built, but the field has no JSON Schema."""
    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(reader))


def key_of(data: Mapping[str, Any], name: str) -> str | None:
    """How a key is spelt in an object that no model has read yet."""
    if name in data:
        return name
    name = name.lower()
    for key in data:
        if key.strip().lower() == name:
            return key
    return None
