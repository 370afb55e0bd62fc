"""Tickless's `dataclass`, with the standard one as the oracle."""

import dataclasses
from contextlib import suppress
from dataclasses import field, replace
from itertools import product

import pytest

from scheduling.model import classes


def behaviour(dataclass, options):
    @dataclass(**options)
    class Point:
        x: float
        secret: str = field(default="", repr=False)
        notes: list = field(default_factory=list, compare=False)

    @dataclass(**options)
    class Tall(Point):
        z: int = 0

    one = Point(x=1)
    values = [one, Point(x=1), Point(x=2), replace(one, secret="s"), replace(one, notes=[1]), Tall(x=1), Tall(x=1, z=1)]
    values += [(1, ""), None]
    distinct = None
    with suppress(TypeError):
        distinct = len(set(values))
    return [a == b for a, b in product(values, values)], distinct, [repr(each).split(" at ")[0] for each in values]


@pytest.mark.parametrize("others", [{}, {"slots": True, "kw_only": True}, {"eq": False}, {"repr": False}])
@pytest.mark.parametrize("frozen", [False, True])
def test_values_compare_hash_and_print_as_the_standard_ones_do(frozen, others):
    options = {"frozen": frozen, **others}
    assert behaviour(classes.dataclass, options) == behaviour(dataclasses.dataclass, options)
