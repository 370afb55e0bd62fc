import csv
import io
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduling.document.definition import Definition
from scheduling.expressions import Context
from tests.support.documents import NOW, action, call, define, job, refusal

PEOPLE = [{"name": "Ann", "age": 41}, {"name": "Bo", "age": 7, "pet": None}]
COLUMNS = [
    {"header": "Who", "value": "@toUpper(item().name)"},
    {"header": "Adult", "value": "@greater(item().age, 17)"},
]
PERSON = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 0}}, "required": ["age"]}


def result(written, data):
    definition, now = define(job(written)), NOW.replace(second=2)
    inputs = definition.inputs("A")
    context = Context(now, "seed", {"outputs": {"body": data}}, {}, {}, {}, str)
    values = inputs.read(inputs.evaluate(context)) | inputs.for_items(context)
    return definition.actions["A"].work_out(values, call())["body"]


def date(kind, **inputs):
    return {"type": "Expression", "kind": kind, "inputs": inputs}


def table(form, items="@triggerBody()", **more):
    return action("Table", {"from": items, "format": form, **more})


def parse(schema):
    return action("ParseJson", {"content": "@triggerBody()", "schema": schema})


def over(kind, **inputs):
    return action(kind, {"from": "@triggerBody()", **inputs})


@pytest.mark.parametrize(
    ("written", "data", "expected"),
    [
        (over("Select", select={"n": "@item().name"}), PEOPLE, [{"n": "Ann"}, {"n": "Bo"}]),
        (over("Select", select={"@{item().name}": "@item().age"}), PEOPLE, [{"Ann": 41}, {"Bo": 7}]),
        (over("Select", select=""), PEOPLE, ["", ""]),
        (over("Select", select="@item().absent"), [], []),
        (over("Query", where="@less(item().age, 18)"), PEOPLE, PEOPLE[1:]),
        (over("Query", where="@equals(1, 2)"), PEOPLE, []),
        (over("Join", joinWith=" "), [1, "a", 2.5], "1 a 2.5"),
        (over("Join", joinWith=""), ["a", "b"], "ab"),
        (table("csv"), PEOPLE, "name,age,pet\r\nAnn,41,\r\nBo,7,\r\n"),
        (table("CSV", columns=COLUMNS), PEOPLE, "Who,Adult\r\nANN,True\r\nBO,False\r\n"),
        (table("CSV"), [], ""),
        (table("HTML"), [], "<table><tbody></tbody></table>"),
        (table("HTML"), [{}], "<table><tbody><tr></tr></tbody></table>"),
        (
            table("CSV"),
            [{"a": {"$content-type": "text/plain", "$content": "PTE="}, "b": -1e-7}],
            "a,b\r\n'=1,-1E-07\r\n",
        ),
        (
            table("HTML"),
            [{"<a>": {"b": "&"}}],
            "<table><thead><tr><th>&lt;a&gt;</th></tr></thead>"
            "<tbody><tr><td>{&quot;b&quot;:&quot;&amp;&quot;}</td></tr></tbody></table>",
        ),
        (parse(PERSON), '{"age": 3}', {"age": 3}),
        (parse(PERSON), {"age": 3, "more": 1}, {"age": 3, "more": 1}),
        (parse(PERSON), {"$content-type": "application/octet-stream", "$content": "eyJhZ2UiOjN9"}, {"age": 3}),
        (parse({}), "[1]", [1]),
        (parse({"type": "Object", "properties": {"type": {"type": "any"}}, "required": []}), {"type": 1}, {"type": 1}),
        (parse({"$schema": "http://json-schema.org/draft-04/schema#", "format": "email"}), '"x"', "x"),
        (date("CurrentTime"), None, "2027-01-31T09:00:02.0000000Z"),
        (date("GetFutureTime", interval=1, timeUnit="Month"), None, "2027-02-28T09:00:02.0000000Z"),
        (date("getPastTime", interval="2", timeUnit="Day"), None, "2027-01-29T09:00:02.0000000Z"),
        (
            date("AddToTime", baseTime="@triggerBody()", interval=0, timeUnit="Hour"),
            "2027-03-01T00:00:00Z",
            "2027-03-01T00:00:00.0000000Z",
        ),
        (
            date("SubtractFromTime", baseTime="2027-03-01T00:00:00Z", interval=1, timeUnit="Week"),
            None,
            "2027-02-22T00:00:00.0000000Z",
        ),
        (
            date(
                "ConvertTimeZone",
                baseTime="@utcNow()",
                sourceTimeZone="UTC",
                destinationTimeZone="Tokyo Standard Time",
                formatString="HH:mm",
            ),
            None,
            "18:00",
        ),
    ],
)
def test_what_each_gives(written, data, expected):
    assert result(written, data) == expected
    saved = define(job(written))
    assert define(saved.dump()).dump() == Definition.decode(saved.encode()).dump() == saved.dump()


@pytest.mark.parametrize(
    ("written", "data", "said"),
    [
        (over("Select", select="@item()"), {"a": 1}, "from: It must be a list, not an object"),
        (over("Select", select="@item().pet"), PEOPLE[::-1], "Did not find 'pet'"),
        (over("Query", where="@item().age"), PEOPLE, "true or false"),
        (over("Query", where=True), [0] * 100_001, "at most 100,000"),
        (over("Select", select=["x" * 50_000, "@item()"]), [0] * 100_000, "too much data"),
        (over("Select", select="x" * 1000), [0] * 20_000, "too much data"),
        (over("Join", joinWith="x" * 1000), [0] * 20_000, "larger than 10 MiB"),
        (table("CSV"), [{str(n): n} for n in range(20_000)], "too much data"),
        (table("HTML"), [{"a": "<" * 1000}] * 3000, "larger than 10 MiB"),
        (table("CSV"), [{}, 1], "from[1]: It is an integer"),
        (parse(PERSON), {"age": "hunter2"}, "content.age: It is a string, and the schema asks for integer"),
        (parse({"items": PERSON}), [{"age": 1}, {}], "content[1]: It lacks 'age'"),
        (parse(PERSON), {"age": -1}, "'minimum'"),
        (parse({"properties": {"a": {"required": True}}}), {}, "It lacks 'a'"),
        (parse({}), "hunter2", "content: "),
        (parse({}), None, "It is null"),
        (date("AddToTime", baseTime="@triggerBody()", interval=1, timeUnit="Day"), "hunter2", "baseTime"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_names_its_cause_and_quotes_no_data(written, data, said):
    with pytest.raises(ValueError) as caught:
        result(written, data)
    assert said in str(caught.value) and "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("written", "target"),
    [
        (action("Select", {"from": "@item()", "select": 1}), "from"),
        (action("Select", {"from": "text", "select": 1}), "from"),
        (over("Query", where="equals(1, 1)"), "where"),
        (table("PDF"), "format"),
        (table("CSV", columns=["a"]), "columns"),
        (parse({"type": "text"}), "schema.type"),
        (parse({"items": {"$ref": "#"}}), "schema.items.$ref"),
        (date("AddToTime", interval=1, timeUnit="Day"), "baseTime"),
        (date("CurrentTime", interval=1), "interval"),
        (date("GetPastTime", interval=1, timeUnit="Fortnight"), "timeUnit"),
    ],
)
def test_what_cannot_work_is_refused_on_saving(written, target):
    assert refusal(job(written)).target.startswith(f"actions.A.inputs.{target}")


def test_each_item_has_its_own_guid_and_a_repeat_gives_the_same():
    first, again = (result(over("Select", select="@guid()"), [0, 0, 0]) for _ in range(2))
    assert first == again and len(set(first)) == 3


@pytest.mark.parametrize(
    "cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r1", "\n=1", "\uff1d1", "-1-cmd|x"]
)
def test_a_spreadsheet_runs_no_cell(cell):
    assert list(csv.reader(io.StringIO(result(table("CSV"), [{cell: cell}]), newline=""))) == [[f"'{cell}"]] * 2


def test_a_number_stays_a_number():
    assert result(table("CSV"), [{"a": -5, "b": "-1.5e3", "c": "+47"}]) == "a,b,c\r\n-5,-1.5e3,+47\r\n"


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.text("ab<>&\"',;\r\n =", min_size=1), min_size=1, max_size=4))
def test_any_text_reads_back_from_its_own_cell(texts):
    rows = [{"a": text, "b": "end"} for text in texts]
    read = list(csv.reader(io.StringIO(result(table("CSV"), rows), newline="")))[1:]
    assert all(row in ([text, "end"], [f"'{text}", "end"]) for row, text in zip(read, texts, strict=True))
    parser, cells = HTMLParser(), []
    parser.handle_data = cells.append
    parser.feed(result(table("HTML"), rows))
    assert cells[2::2] == texts
