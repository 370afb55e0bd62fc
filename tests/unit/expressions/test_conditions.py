from random import Random

import pytest

from scheduling.expressions import ExpressionError, References
from scheduling.expressions.conditions import Condition

UNREADABLE = {"empty": "@body('Huge')"}


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("@equals(item(), 'b')", True),
        ("@{less(2, 1)}", False),
        (True, True),
        ({"and": [{"equals": ["@variables('total')", 5]}, {"greater": [2, "@1"]}]}, True),
        ({"AND": [{"Equals": ["@{variables('total')}", 5]}]}, False),
        ({"not": {"equals": ["@variables('nothing')", "@null"]}}, False),
        ({"not": [{"contains": ["@body('Get').lines", {"sku": "@item()"}]}]}, False),
        ({"equals": ["@outputs('Composed')", [1, 2]]}, True),
        ({"startsWith": ["@@odata", "@@OD"]}, True),
        ({"or": ["@true", UNREADABLE]}, True),
        ({"and": [{"empty": ["a"]}, UNREADABLE]}, False),
    ],
)
def test_a_condition_comes_out_true_or_false(context, condition, expected):
    assert Condition(condition).evaluate(context) is expected


@pytest.mark.parametrize(
    ("condition", "path", "reason"),
    [
        ("equals(1, 1)", "", "starts with @"),
        ({}, "", "one operator"),
        ({"and": [{"equals": [1, 1], "less": [1, 2]}]}, "and[0]", "one operator"),
        ({"and": [{"equal": [1, 1]}]}, "and[0].equal", "Did you mean 'equals'?"),
        ({"and": []}, "and", "takes 1 or more"),
        ({"or": [1]}, "or[0]", "true or false"),
        ({"not": {"equals": [1]}}, "not.equals", "takes 2 arguments, not 1"),
        ({"less": [None, 1]}, "less", "less(): Expected an integer"),
        ({"less": [1, "@nope()"]}, "less[1]", "At character 2: Tickless has no function"),
    ],
)
def test_a_mistake_is_refused_with_its_place(condition, path, reason):
    with pytest.raises(ExpressionError) as caught:
        Condition(condition)
    assert caught.value.path == path
    assert reason in str(caught.value)


@pytest.mark.parametrize(
    ("condition", "path", "start"),
    [
        ("@item()", "", "A condition must"),
        ({"and": [{"less": ["@item()", 1]}]}, "and[0].less", "less(): Cannot compare"),
        ({"and": [{"less": ["@body('Get').x", 1]}]}, "and[0].less[0]", "At character 13: Did not find"),
    ],
)
def test_a_failure_names_its_place(context, condition, path, start):
    with pytest.raises(ExpressionError) as caught:
        Condition(condition).evaluate(context)
    assert caught.value.path == path
    assert str(caught.value).startswith(start)


def test_references_cover_every_operand():
    condition = Condition({"or": [{"equals": ["@variables('a')", ["@items('B')"]]}, "@item()"]})
    assert condition.references == References(variables={"a"}, items={"B"}, item=True)


def test_both_forms_agree_with_python(context):
    random = Random(1)

    def draw(depth):
        if not depth:
            a, b = random.choices(range(3), k=2)
            name, truth = random.choice([("equals", a == b), ("less", a < b), ("greaterOrEquals", a >= b)])
            return {name: [f"@{a}", b]}, f"{name}({a}, {b})", truth
        name = random.choice(["and", "or", "not"])
        trees, texts, truths = zip(
            *(draw(random.randrange(depth)) for _ in range(1 + 2 * (name != "not"))), strict=True
        )
        truth = {"and": all(truths), "or": any(truths), "not": not truths[0]}[name]
        return {name: list(trees)}, f"{name}({', '.join(texts)})", truth

    for _ in range(200):
        tree, text, truth = draw(4)
        assert Condition(tree).evaluate(context) is Condition(f"@{text}").evaluate(context) is truth
