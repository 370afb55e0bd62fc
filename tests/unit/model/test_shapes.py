"""The quick schema of a stored dataclass, with pydantic's own as the oracle."""

import dataclasses
import json
from datetime import UTC, datetime, timedelta
from enum import Enum
from random import Random
from types import NoneType, UnionType
from typing import Annotated, Literal, get_args, get_origin

import pytest
from pydantic import ConfigDict, TypeAdapter, ValidationError

from scheduling.jobs.job import Job
from scheduling.model.shapes import Shape
from scheduling.runs.run import Run

PLAIN = {
    str: ["", "é\n"],
    int: [0, 1, -(2**62)],
    bool: [False, True],
    float: [0.0, 0.1],
    datetime: [datetime(2027, 1, 31, 9, 0, 0, 1, UTC)],
    timedelta: [timedelta(), timedelta(days=400, microseconds=1)],
    NoneType: [None],
}


def drawn(shape, random):
    origin, arguments = get_origin(shape), get_args(shape)
    if shape in PLAIN or origin is Literal or (not origin and issubclass(shape, Enum)):
        return random.choice(PLAIN.get(shape) or arguments or list(shape))
    if origin is UnionType:
        return drawn(random.choice(arguments), random)
    if origin is dict:
        return {drawn(arguments[0], random): drawn(arguments[1], random) for _ in range(random.randrange(3))}
    if origin is tuple:
        items = arguments[:1] * random.randrange(3) if ... in arguments else arguments
        return tuple(drawn(each, random) for each in items)
    if not dataclasses.is_dataclass(shape):
        return shape(*(drawn(each, random) for each in shape.__annotations__.values()))
    given = [
        field
        for field in dataclasses.fields(shape)
        if get_origin(field.type) is not Annotated and (field.default is field.default_factory or random.random() < 0.7)
    ]
    return shape(**{field.name: drawn(field.type, random) for field in given})


def damaged(data, random):
    if isinstance(data, dict | list) and data and random.random() < 0.9:
        key = random.choice(list(data) if isinstance(data, dict) else range(len(data)))
        if random.random() < 0.1:
            del data[key]
        else:
            data[key] = damaged(data[key], random)
        return data
    return random.choice([None, 1, 1.5, "1", "x", True, [], {}, {"unknown": 1}])


def read(adapter, text):
    try:
        return adapter.validate_json(text)
    except ValidationError:
        return None


@pytest.mark.parametrize("shape", [Job, Run])
def test_a_row_is_written_read_and_refused_as_by_pydantics_own_schema(shape, monkeypatch):
    ours, random, refused = TypeAdapter(shape), Random(0), 0
    monkeypatch.delattr(Shape, "__get_pydantic_core_schema__")
    theirs = TypeAdapter(shape | None, config=ConfigDict(arbitrary_types_allowed=True))
    for _ in range(200):
        value = drawn(shape, random)
        text = ours.dump_json(value, exclude_defaults=True)
        assert text == theirs.dump_json(value, exclude_defaults=True)
        assert ours.validate_json(text) == value
        text = json.dumps(damaged(json.loads(text), random))
        assert read(ours, text) == read(theirs, text)
        refused += read(ours, text) is None
    assert 50 < refused < 190


def test_an_unstored_field_is_neither_written_nor_read():
    adapter, now = TypeAdapter(Run), PLAIN[datetime][0]
    plain = Run(id="1", scheduled_time=now, run_time=now)
    data = adapter.dump_python(dataclasses.replace(plain, stored_definition="hunter2"), mode="json")
    assert "hunter2" not in str(data)
    assert adapter.validate_json(json.dumps(data | {"stored_definition": "planted"})) == plain
