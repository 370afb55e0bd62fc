"""The Table action. A cell is always text: never markup, and never a formula."""

import csv
import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from types import NoneType, SimpleNamespace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from scheduling.actions.control import read_items
from scheduling.actions.data.base import DataAction, ItemsInputs
from scheduling.expressions.evaluation import STEP, Evaluation, size_of
from scheduling.expressions.values import as_text, type_of
from scheduling.model.errors import InvalidInput
from scheduling.model.judging import judge
from scheduling.model.readers import choice, key_of, unless_computed

# A spreadsheet passes over leading white space, and takes the full-width signs for the plain ones.
FORMULA = re.compile(r"[\t\r]|\s*+[=+\-@\uff1d\uff0b\uff0d\uff20]")
NUMBER = re.compile(r"\s*+[+-][0-9.,]++(?:[eE][+-]?[0-9]++)?%?\s*")

read_format = choice("CSV", "HTML")


def _read_row(columns: Any) -> dict[str, Any]:
    """Columns with the same header are one column."""
    if not isinstance(columns, list) or not all(isinstance(column, dict) for column in columns):
        raise ValueError('Give a list such as [{"header": "Name", "value": "@item().name"}].')
    return {as_text(_part(column, "header")): _part(column, "value") for column in columns}


def _part(column: dict[str, Any], name: str) -> Any:
    return column.get(key_of(column, name) or name)


@judge
def _columns(columns: Any) -> Any:
    if not isinstance(columns, str):
        _read_row(columns)
    return columns


class TableInputs(ItemsInputs):
    format: Annotated[str, unless_computed(read_format)]
    columns: Annotated[Any, AfterValidator(_columns)] = None


class TableAction(DataAction):
    """Makes a CSV or HTML table from an array."""

    per_item = frozenset({"columns"})
    readers = {"from": read_items, "format": read_format, "columns": _read_row}

    type: Literal["Table"]
    inputs: TableInputs

    def result(self, inputs: Mapping[str, Any], evaluation: Evaluation) -> Any:
        rows = list(map(inputs["columns"], inputs["from"])) if "columns" in inputs else inputs["from"]
        for number, row in enumerate(rows):
            if not isinstance(row, dict):
                raise InvalidInput(
                    f"inputs.from[{number}]",
                    f"It is {type_of(row)}. Each item must be an object, unless you give columns.",
                )
        headers = list(dict.fromkeys(chain.from_iterable(rows)))
        evaluation.spend(STEP * len(headers) * len(rows))
        write, escape = (_csv, _no_formula) if inputs["format"] == "CSV" else (_html, html.escape)
        # By a value's type. The text of a number, a boolean or null needs no escaping.
        texts = defaultdict[type, Callable[[Any], str]](lambda: lambda value: escape(evaluation.text(value)))
        texts.update({str: escape, int: str, bool: str, float: as_text, NoneType: lambda _: ""})
        cells = ([texts[type(value)](value) for value in map(row.get, headers)] for row in rows)
        pieces, size = [], 0
        for piece in write(list(map(escape, headers)), cells):
            evaluation.check_size(size := size + size_of(piece), "The table")
            pieces.append(piece)
        return "".join(pieces)


def _csv(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    writer = csv.writer(SimpleNamespace(write=str))  # writerow returns what `write` does: here, the line
    return map(writer.writerow, chain([headers], rows) if headers else ())


def _no_formula(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell


def _html(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield f"<table><thead>{_html_row('th', headers)}</thead><tbody>" if headers else "<table><tbody>"
    yield from (_html_row("td", row) for row in rows)
    yield "</tbody></table>"


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr><{tag}>{f'</{tag}><{tag}>'.join(cells)}</{tag}></tr>" if cells else "<tr></tr>"
