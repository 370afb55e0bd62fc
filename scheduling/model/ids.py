"""A job's id and a target's name: what they may hold, and how an id is written in a path and in a header."""

import re
import unicodedata
from urllib.parse import quote, unquote

from scheduling.model.errors import InvalidInput, quoted
from scheduling.model.regexes import regex

MOST_BYTES = 200
_SIGNS = "._:@-+/|=#'"
# As much of the rule as a JSON schema can say. No id holds % or ~, so decoding one twice does no harm.
ID_PATTERN = regex(r"(?:[A-Za-z0-9+]|[^\x00-\xa0])(?:[A-Za-z0-9._:@+/|=#'-]|[^\x00-\xa0]){0,199}")
TARGET_NAME = regex(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
# Persian and Hindi words hold the two joiners, which are not printable. U+FFFD is what is left of a wrong encoding.
_EXCEPTIONS = {0x200C: None, 0x200D: None, 0xFFFD: 0}
# Whatever lies between a caller and the function may shorten these in a path, which would name another job.
_FOLDED = regex(r"/\.{1,2}/|/\.{0,2}$")


def composed(text: str) -> str:
    """One spelling for é, which a Mac may write as e and an accent."""
    return unicodedata.normalize("NFC", text)


def checked_id(text: str, target: str) -> str:
    """The id as it is stored. Raises InvalidInput about the field `target`."""
    job_id = composed(text[: 4 * MOST_BYTES])
    if len(job_id.encode(errors="replace")) > MOST_BYTES:
        rule = f"Use at most {MOST_BYTES} bytes. A letter outside A-Z takes two to four."
    elif not (ID_PATTERN.fullmatch(job_id) and job_id.translate(_EXCEPTIONS).isprintable()):
        rule = f"Use letters, digits and {' '.join(_SIGNS)} only, starting with a letter or digit, or with +."
    elif _FOLDED.search(job_id):
        rule = "Do not end it with /, and do not use . or .. as a part after a /."
    else:
        return job_id
    raise InvalidInput(target, f"{quoted(text)} cannot be a job's id. {rule}")


def read_target_name(text: str) -> str:
    if not TARGET_NAME.fullmatch(text):
        rule = "Use up to 100 letters, digits and . _ - starting with a letter or digit. It cannot be an expression."
        raise ValueError(f"{quoted(text)} cannot be a target's name. {rule}")
    return text


def is_id(text: str) -> bool:
    try:
        return bool(checked_id(text, ""))
    except InvalidInput:
        return False


def in_path(job_id: str) -> str:
    """Azure's front end turns %2F into a slash before the app sees it, so a slash is written ~2F."""
    return quote(job_id, safe=":@", errors="replace").replace("%2F", "~2F")


def from_path(part: str) -> str:
    return re.sub("~2[Ff]", "/", unquote(part))


def in_header(job_id: str) -> str:
    """A header holds only ASCII."""
    return quote(job_id, safe=_SIGNS)
