"""A job's labels: short names and values by which jobs are chosen."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from scheduling.model.errors import quoted
from scheduling.model.ids import composed
from scheduling.model.regexes import regex

MOST_LABELS = 20
_NAME, _VALUE = regex(r"[\w./-]{1,63}"), regex(r"[^,]{1,200}")


def read_label(name: str, value: object) -> tuple[str, str]:
    """A whole number is read as its digits."""
    text = composed(str(value)).strip() if type(value) in (str, int) else ""
    if not _NAME.fullmatch(name := composed(name).strip()):
        raise ValueError(f"{quoted(name)} cannot be a label's name. Use up to 63 letters, digits and . / - _ only.")
    if not (_VALUE.fullmatch(text) and text.isprintable()):
        raise ValueError(f"Give the label {name} a text of 1 to 200 characters, with no comma.")
    return name, text


def read_wanted(text: object) -> dict[str, str]:
    """As a filter writes them: tenant:42,plan:pro."""
    pairs = [part.partition(":") for part in str(text).split(",")]
    if not all(colon for _, colon, _ in pairs):
        raise ValueError("Write a label as name:value, such as tenant:42, with commas between several.")
    return _gathered([(name, value) for name, _, value in pairs])


def _gathered(pairs: list[tuple[str, object]]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for name, value in (read_label(*pair) for pair in pairs):
        if labels.setdefault(name, value) != value:
            raise ValueError(f"The label {name} is given twice, with different values. Keep one.")
    return labels


Labels = Annotated[
    dict[str, str],
    Field(max_length=MOST_LABELS, description="Names and values by which to choose jobs."),
    BeforeValidator(lambda value: _gathered(list(value.items())) if isinstance(value, dict) else value),
]
