"""Pydantic's schema for a large stored dataclass, made several times faster than pydantic makes it.

A job's row holds some twenty dataclasses. Pydantic searches each field for validators and options, and these have
none. Any type that is not named here is left to pydantic.
"""

import dataclasses
from collections.abc import Callable
from datetime import datetime, timedelta
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from pydantic import Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema
from pydantic_core import core_schema as core

# For `Annotated`: the field is never written, and is read as its default.
UNSTORED = Field(exclude=True)

_PLAIN: dict[Any, Callable[[], CoreSchema]] = {
    str: core.str_schema,
    int: core.int_schema,
    bool: core.bool_schema,
    datetime: core.datetime_schema,
    timedelta: core.timedelta_schema,
}


class Shape:
    """The base of such a dataclass. Those that it holds need no base."""

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return _schema(cls, handler)


def _schema(shape: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    if shape in _PLAIN:
        return _PLAIN[shape]()
    origin, arguments = get_origin(shape), get_args(shape)
    if origin is UnionType and arguments[1:] == (NoneType,):
        return core.nullable_schema(_schema(arguments[0], handler))
    if origin is tuple and arguments[1:] == (...,):
        return core.tuple_schema([_schema(arguments[0], handler)], variadic_item_index=0)
    if origin is dict:
        return core.dict_schema(_schema(arguments[0], handler), _schema(arguments[1], handler))
    if isinstance(shape, type) and dataclasses.is_dataclass(shape):
        fields = [_field(field, handler) for field in dataclasses.fields(shape)]
        return core.dataclass_schema(
            shape,
            core.dataclass_args_schema(shape.__name__, fields),
            [field["name"] for field in fields],
            post_init=hasattr(shape, "__post_init__"),
            slots="__slots__" in vars(shape),
        )
    return handler.generate_schema(shape)


def _field(field: Any, handler: GetCoreSchemaHandler) -> core.DataclassField:
    is_stored = UNSTORED not in getattr(field.type, "__metadata__", ())
    schema = _schema(field.type, handler) if is_stored else core.any_schema()
    if field.default is not dataclasses.MISSING:
        schema = core.with_default_schema(schema, default=field.default)
    elif field.default_factory is not dataclasses.MISSING:
        schema = core.with_default_schema(schema, default_factory=field.default_factory)
    return core.dataclass_field(
        field.name, schema, kw_only=field.kw_only, init=is_stored, serialization_exclude=not is_stored
    )
