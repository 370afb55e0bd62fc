import json
import tracemalloc
from dataclasses import replace

import pytest

from scheduling.expressions import ExpressionError, Template
from scheduling.expressions.conditions import Condition
from scheduling.expressions.context import MAX_RESULT

LIMIT = 256 * 1024
BIG = "parameters('big')"


@pytest.mark.parametrize("frame", ["@{}", "text @{{{}}} text"])
def test_an_expression_may_have_8192_characters_and_no_more(evaluate, frame):
    assert "a" * 8190 in evaluate(frame.format(repr("a" * 8190)))
    with pytest.raises(ExpressionError, match="longer than 8,192"):
        Template(frame.format(repr("a" * 8191)))


@pytest.mark.parametrize(("opening", "closing"), [("string(", ")"), ("json(null)?[", "]?.a")])
def test_an_expression_may_be_32_deep_and_no_more(opening, closing):
    assert not Template("@" + opening * 32 + "'a'" + closing * 32).is_constant
    with pytest.raises(ExpressionError, match="more than 32 deep"):
        Template("@" + opening * 33 + "'a'" + closing * 33)


def test_the_deepest_expression_runs_in_the_deepest_document(evaluate):
    template, expected = "@" + "concat(" * 32 + "'a'" + ")" * 32, "a"
    for _ in range(32):
        template, expected = {"k": template}, {"k": expected}
    assert evaluate(template) == expected


def test_a_long_chain_of_properties_is_not_depth(evaluate):
    assert evaluate("@trigger()" + "?.a" * 2700) is None


def test_plain_text_counts_against_neither_limit(evaluate):
    text = "a@b " * 60_000
    assert evaluate(f"{text}@{{{BIG}}}", big="x" * LIMIT) == text + "x" * LIMIT


@pytest.mark.parametrize(
    ("expression", "unit", "most"),
    [
        (BIG, "a", LIMIT),
        (BIG, "😀", LIMIT // 4),
        (f"empty(concat({BIG}, {BIG}))", "é", LIMIT // 4),
        (f"empty(replace({BIG}, 'a', 'éé'))", "a", LIMIT // 4),
        (f"empty(base64({BIG}))", "a", LIMIT // 4 * 3),
        (f"empty(encodeUriComponent({BIG}))", "a ", LIMIT // 4),
        (f"empty(split({BIG}, ','))", "a,", LIMIT // 4 - 1),
        (f"empty(toUpper({BIG}))", "ɐ", LIMIT // 3),
        (f"empty(string({BIG}))", [0], LIMIT // 2 - 1),
    ],
    ids=repr,
)
def test_a_value_may_reach_256_kib_and_no_more(evaluate, failure, expression, unit, most):
    assert evaluate(f"@{expression}", big=unit * most) in (False, unit * most)
    assert "256 KiB" in str(failure(f"@{expression}", big=unit * (most + 1)))


@pytest.mark.parametrize(
    "template",
    [
        f"@replace({BIG}, 'a', {BIG})",
        "@" + "replace(" * 30 + "'a'" + f", 'a', '{'a' * 200}')" * 30,
        "@" + "base64(" * 30 + BIG + ")" * 30,
        f"@concat({', '.join([BIG] * 400)})",
        f"@{{{BIG}}}" * 500,
        [f"@{BIG}"] * 500,
        f"@createArray({', '.join([BIG] * 400)})",
        f"@join(range(0, 1000), {BIG})",
    ],
    ids=["squared", "nested replace", "nested base64", "concat", "one string", "many strings", "array", "join"],
)
def test_a_result_past_the_limit_is_refused_before_it_is_built(failure, template):
    tracemalloc.start()
    try:
        error = failure(template, big="a" * 200_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "256 KiB" in str(error)
    assert peak < 5_000_000


@pytest.mark.parametrize(
    ("expression", "big"),
    [
        (f"empty(replace({BIG}, 'a', 'b'))", "a" * 200_000),
        (f"empty(concat({BIG}))", "a" * 200_000),
        (f"empty(base64({BIG}))", "a" * 100_000),
        (f"empty(toUpper({BIG}))", "".join(map(chr, range(0x4E00, 0x6E00)))),
        (f"empty(json({BIG}))", str([[]] * 5000)),
        (f"empty(string({BIG}))", [0] * 100_000),
        (f"equals({BIG}, {BIG})", [0] * 100_000),
        (f"contains({BIG}, 1)", [0] * 100_000),
        (f"contains({BIG}, substring({BIG}, 1000))", "a" * 2400),
        (f"trigger()?[{BIG}]", "a" * 200_000),
        (f"empty(sort({BIG}))", [0] * 5000),
        (f"empty(union({BIG}, {BIG}))", [0] * 2000),
        (f"empty(chunk({BIG}, 1))", "a" * 10_000),
        (f"empty(join({BIG}, ''))", [0] * 5000),
        (f"empty(createArray({BIG}))", "a" * 200_000),
        (f"nthIndexOf({BIG}, 'a', 99999)", "a" * 20_000),
        (f"setProperty({BIG}, 'a', 1)?.b", {"k" * 100_000: 1}),
        (f"empty(string({BIG}))", {"$content-type": "", "$content": " " * 200_000}),
        (f"empty(json({BIG}))", {"$content-type": "", "$content": "!" * 200_000}),
    ],
    ids=lambda value: str(value)[:24] if BIG in value else "",
)
def test_small_results_cannot_hide_unbounded_work(evaluate, failure, expression, big):
    assert len(evaluate([f"@{expression}"] * 2, big=big)) == 2
    assert "too much data" in str(failure([f"@{expression}"] * 100, big=big))


def test_thousands_of_parts_of_a_large_body_can_be_picked(evaluate):
    template = [f"@{BIG}.KEY{n}" for n in range(3000)]
    assert evaluate(template, big={f"key{n}": n for n in range(15_000)}) == list(range(3000))


def test_values_of_ten_megabytes_can_be_read_and_made(context):
    rows = [{"id": n, "note": "x" * 470} for n in range(20_000)]
    context = replace(context, limit=MAX_RESULT, variables={"rows": rows, "text": json.dumps(rows)})
    assert Template("@json(variables('text'))").evaluate(context) == rows
    assert Template("@reverse(sort(variables('rows'), 'id'))").evaluate(context) == rows[::-1]
    with pytest.raises(ExpressionError, match="larger than 10 MiB"):
        Template("@concat(variables('text'), variables('text'))").evaluate(context)


@pytest.mark.parametrize(
    "expression",
    [
        "equals(length(variables('array')), 0)",
        "equals(variables('array'), json('[]'))",
        "empty(take(variables('array'), 2))",
        "empty(variables('array')[5])",
        "startsWith(variables('text'), 'b')",
        "endsWith(variables('text'), 'b')",
        "empty(substring(variables('text'), 5, 5))",
        "contains(variables('object'), 'absent')",
        "equals(variables('object')?['absent'], 1)",
        "empty(if(true, variables('text'), ''))",
        {"equals": ["@variables('array')", None]},
    ],
    ids=str,
)
def test_the_part_of_a_value_that_is_not_read_is_not_copied(context, expression):
    variables = {"array": ["a"] * 30_000, "text": "é" * 100_000, "object": {f"k{n}": n for n in range(5000)}}
    context = replace(context, variables=variables)
    condition = Condition(f"@{expression}" if isinstance(expression, str) else expression)
    condition.evaluate(context)
    tracemalloc.start()
    try:
        assert condition.evaluate(replace(context, item=1)) is False
        assert tracemalloc.get_traced_memory()[1] < 20_000
    finally:
        tracemalloc.stop()


def test_json_reads_32_levels_and_no_more(evaluate, failure):
    assert evaluate(f"@string(json({BIG}))", big="[" * 32 + "]" * 32) == "[" * 32 + "]" * 32
    for depth in (33, 50_000):
        assert "32 deep" in str(failure(f"@json({BIG})", big="[" * depth + "]" * depth))


def test_actions_cannot_wrap_each_others_results_without_end(evaluate, failure):
    value = 0
    for _ in range(65):
        value = evaluate([f"@{BIG}"], big=value)
    assert "more than 64 deep" in str(failure([f"@{BIG}"], big=value))
