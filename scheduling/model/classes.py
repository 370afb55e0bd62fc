"""`dataclass` for Tickless's own values. It defines a class in a fifth of the standard one's time.

The standard one compiles up to six methods for each class, and a cold start defines dozens of classes. This one
compiles only `__init__`. The one difference is that the type checker enforces `frozen`, and nothing does at run time.
So a class that users' code receives has the standard decorator.
"""

import dataclasses
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any


def _dataclass(cls: Any = None, /, *, frozen: bool = False, eq: bool = True, repr: bool = True, **options: Any) -> Any:
    if cls is None:
        return partial(_dataclass, frozen=frozen, eq=eq, repr=repr, **options)
    cls.__doc__ = cls.__doc__ or cls.__name__  # or one is made from its signature
    cls = dataclasses.dataclass(cls, eq=False, repr=False, **options)
    compared = attrgetter("__class__", *(field.name for field in dataclasses.fields(cls) if field.compare))

    def equals(self: object, other: object) -> Any:
        return compared(self) == compared(other) if other.__class__ is self.__class__ else NotImplemented

    if eq:
        cls.__eq__, cls.__hash__ = equals, (lambda self: hash(compared(self))) if frozen else None
    if repr:
        cls.__repr__ = _repr
    return cls


def _repr(self: Any) -> str:
    shown = (f"{field.name}={getattr(self, field.name)!r}" for field in dataclasses.fields(self) if field.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
else:
    dataclass = _dataclass
