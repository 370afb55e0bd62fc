"""A field's range also applies when a stored definition is read. So no later version may narrow it."""

import json
import math

import pytest

from tests.support.programs import ROOT

SAMPLE = ROOT / "tests" / "samples" / "ranges.json"
LEAST = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
MOST = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
HOW = (
    "Stored definitions may hold such a value. Keep the Field's range, and refuse new input with a validator that is"
    " marked @judge. If the field is new, or its model has a new name, add its range to tests/samples/ranges.json."
)


def ranges_in(schema, path=""):
    """Each bound in a JSON schema, by the names that lead to it."""
    for key, value in schema.items() if isinstance(schema, dict) else enumerate(schema):
        if key == "then":
            continue  # It describes a validator, and not a range of the field.
        if isinstance(value, dict | list):
            is_name = isinstance(key, str) and key not in ("$defs", "properties", "anyOf", "oneOf", "allOf")
            yield from ranges_in(value, f"{path}{key}." if is_name else path)
        elif key in (*LEAST, *MOST):
            yield f"{path}{key}", value


def narrowed(schema, accepted):
    def is_narrower(name, bound):
        sign = 1 if name.endswith(MOST) else -1
        return sign * bound < sign * accepted.get(name, sign * math.inf)

    return [(name, bound) for name, bound in ranges_in(schema) if is_narrower(name, bound)]


@pytest.mark.parametrize("document", ["job", "target"])
def test_no_range_is_narrower_than_one_that_has_been_stored(document):
    schema, accepted = json.loads((ROOT / f"{document}.schema.json").read_text()), json.loads(SAMPLE.read_text())
    assert narrowed(schema, accepted[document]) == [], HOW
    assert dict(ranges_in(schema)).items() <= accepted[document].items(), f"Write the wider range into {SAMPLE.name}."


@pytest.mark.parametrize("bound", [{"maximum": 4}, {"minimum": 2}, {"maxLength": 9}])
def test_a_narrower_range_and_a_new_one_are_noticed(bound):
    accepted = {"count.minimum": 1, "count.maximum": 5}
    assert len(narrowed({"properties": {"count": {"minimum": 0, "maximum": 5} | bound}}, accepted)) == 1
