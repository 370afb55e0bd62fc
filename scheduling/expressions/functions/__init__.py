"""Every function that an expression can call. Each module is one family, and lists its own in FUNCTIONS."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

from scheduling.expressions.functions.base import Function

# A search loads no family after the one that answers it, so the most used come first.
_FAMILIES = (
    *("run", "logic", "strings", "dates", "collections", "encodings", "arithmetic", "objects"),
    *("number_formats", "date_parsing", "timespans", "uris", "forms", "xml_text"),
)


@cache
def _family(module: str) -> dict[str, tuple[str, Function]]:
    functions: dict[str, Function] = import_module(f"{__name__}.{module}").FUNCTIONS
    return {name.lower(): (name, function) for name, function in functions.items()}


def find_function(written: str) -> tuple[str, Function] | None:
    """Its proper spelling, and the function."""
    key = written.lower()
    for family in map(_family, _FAMILIES):
        if key in family:
            return family[key]
    return None


def all_functions() -> Iterator[tuple[str, Function]]:
    for family in map(_family, _FAMILIES):
        yield from family.values()


@cache
def functions_taking_names() -> list[str]:
    """In lower case: those whose argument is the name of an action, a parameter or the like."""
    return [key for key, (_, function) in _family("run").items() if function.names]
