"""A blank stands where a template has a value that only Azure or the user knows."""

import re

from scheduling.model.paths import texts

# Of a job that is to call its old workflow. It is a URL, so that the job can be saved while it is paused.
UNFILLED_URL = "https://replace-with-the-workflow-url.invalid/"
OPENING = "<<fill in: "
BLANK = re.compile(f"{OPENING}(.*?)>>", re.DOTALL)


def blank(expression: str) -> str:
    text = expression if len(expression) <= 200 else expression[:197] + "..."
    return f"{OPENING}{text.replace('>', '')}>>"


def is_blank(value: object) -> bool:
    """Whether this is text that is not wholly known."""
    return isinstance(value, str) and OPENING in value


def blanks_in(value: object) -> list[tuple[str, str]]:
    """The path of each blank, and the expression that it stands for."""
    found = texts(value) if OPENING in repr(value) else ()  # far quicker than a walk, and most jobs have none
    return [(path, expression) for path, text in found for expression in BLANK.findall(text)]
