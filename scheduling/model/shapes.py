"""Pydantic's schema for a large stored dataclass, made several times faster than pydantic makes it.

A job's row holds some twenty dataclasses. Pydantic searches each field for validators and options, and these have
none. Any type that is not named here is left to pydantic.
"""

import dataclasses
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from pydantic import Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema
from pydantic_core import core_schema as core

# For `Annotated`: the field is never written, and is read as its default.
UNSTORED = Field(exclude=True)


class Shape:
    """The base of such a dataclass. Those that it holds need no base."""

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return _Schemas(handler)[cls]


class _Schemas(dict[Any, CoreSchema]):
    """By type. Each is made once, since a job holds runs in several places."""

    def __init__(self, handler: GetCoreSchemaHandler) -> None:
        self._handler = handler

    def __missing__(self, shape: Any) -> CoreSchema:
        return self.setdefault(shape, self._make(shape))

    def _make(self, shape: Any) -> CoreSchema:
        origin, arguments = get_origin(shape), get_args(shape)
        if origin is UnionType and arguments[1:] == (NoneType,):
            return core.nullable_schema(self[arguments[0]])
        if origin is tuple and arguments[1:] == (...,):
            return core.tuple_schema([self[arguments[0]]], variadic_item_index=0)
        if origin is dict:
            return core.dict_schema(self[arguments[0]], self[arguments[1]])
        if isinstance(shape, type) and dataclasses.is_dataclass(shape):
            fields = [self._field(field) for field in dataclasses.fields(shape)]
            return core.dataclass_schema(
                shape,
                core.dataclass_args_schema(shape.__name__, fields),
                [field["name"] for field in fields],
                post_init=hasattr(shape, "__post_init__"),
                slots="__slots__" in vars(shape),
            )
        return self._handler.generate_schema(shape)

    def _field(self, field: Any) -> core.DataclassField:
        is_stored = UNSTORED not in getattr(field.type, "__metadata__", ())
        schema = self[field.type] if is_stored else core.any_schema()
        if field.default is not dataclasses.MISSING:
            schema = core.with_default_schema(schema, default=field.default)
        elif field.default_factory is not dataclasses.MISSING:
            schema = core.with_default_schema(schema, default_factory=field.default_factory)
        return core.dataclass_field(
            field.name, schema, kw_only=field.kw_only, init=is_stored, serialization_exclude=not is_stored
        )
